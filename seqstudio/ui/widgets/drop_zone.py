"""An empty page that says what to drop on it. The window itself takes the drop."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QPushButton

from seqstudio.ui.widgets.basics import STRETCH, column, glyph, label, row, styled


class DropZone(QFrame):
    def __init__(self, icon: str, invitation: str, detail: str, *buttons: QPushButton) -> None:
        super().__init__()
        styled(self, "drop")
        lines = label(invitation, "lead", wrap=True), label(detail, "muted", wrap=True)
        for line in lines:
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(
            column(
                STRETCH,
                row(STRETCH, glyph(icon, 44, "accent"), STRETCH),
                *lines,
                row(STRETCH, *buttons, STRETCH),
                STRETCH,
                gap=10,
                margin=20,
            )
        )
