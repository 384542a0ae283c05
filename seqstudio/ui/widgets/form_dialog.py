"""A dialog that asks for a few values, and stays open until they make sense."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from PySide6.QtWidgets import QDialog, QWidget

from seqstudio.core.jobs import Done, Failed, Monitor, run_job
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import STRETCH, button, column, label, row

T = TypeVar("T")


class FormDialog(QDialog):
    def __init__(
        self, parent: QWidget, title: str, about: str, parts: Sequence[QWidget], action: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(460)
        self.banner, self.accept_button = Banner(), button(action, self.accept, "primary")
        self.accept_button.setDefault(True)
        actions = row(STRETCH, button("Cancel", self.reject), self.accept_button)
        self.setLayout(
            column(self.banner, label(about, "muted", wrap=True), *parts, actions, margin=16)
        )

    def ask(self, conclude: Callable[[], T]) -> T | None:
        """What `conclude` makes of the values, or None if the user cancels."""
        outcome = None
        while self.exec() and isinstance(
            outcome := run_job(lambda _: conclude(), Monitor()), Failed
        ):
            self.banner.show_failure(outcome)
        self.deleteLater()
        return outcome.value if isinstance(outcome, Done) else None
