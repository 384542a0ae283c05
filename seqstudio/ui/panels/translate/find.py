"""Finding words in the source and in its translation."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QTextCursor, QTextDocument
from PySide6.QtWidgets import QFrame, QLineEdit

from seqstudio.ui.panels.translate.panes import Panes
from seqstudio.ui.panels.translate.text_boxes import TextBox
from seqstudio.ui.widgets.basics import delayed, icon_button, label, row, span, styled, text_of

_PAUSE_MILLISECONDS = 150


class FindBar(QFrame):
    """A field whose words are marked on both sides. Enter goes through one side, then the other."""

    def __init__(self, panes: Panes) -> None:
        super().__init__()
        styled(self, "card")
        self._panes = panes
        self._box: TextBox = panes.source
        """Where the last match was."""
        self.field = QLineEdit(placeholderText="Find in the text and its translation")
        self.field.setAccessibleName("Find")
        self.count = label(role="muted")
        buttons = (
            icon_button("Previous match (Shift+Enter)", lambda: self.go(-1), "chevron-up"),
            icon_button("Next match (Enter)", lambda: self.go(1), "chevron-down"),
            icon_button("Close (Esc)", self.dismiss, "close"),
        )
        self.setLayout(row((self.field, 1), self.count, *buttons, margin=6))
        self._counting = delayed(self, _PAUSE_MILLISECONDS, self._count)
        self.field.textChanged.connect(self._search)
        for box in (panes.source, panes.target):
            box.textChanged.connect(self._counting.start)
        self.hide()

    def open(self) -> None:
        self._box = self._panes.target if self._panes.target.hasFocus() else self._panes.source
        self.show()
        self.field.setText(self._box.selected_text()[:100] or self.field.text())
        self.field.selectAll()
        self.field.setFocus()
        self._search()

    def dismiss(self) -> None:
        self.hide()
        self._panes.highlight("")
        self._box.setFocus()

    def go(self, step: int) -> None:
        """Select the next match, or with a `step` of -1 the previous, going round."""
        here, flags = self._box, QTextDocument.FindFlag
        other = self._panes.target if here is self._panes.source else self._panes.source
        way = flags.FindBackward if step < 0 else flags(0)
        edges = [span(box, *[box.length * (step < 0)] * 2) for box in (other, here)]
        starts: list[QTextCursor] = [here.textCursor(), *edges]
        for box, start in zip((here, other, here), starts, strict=True):
            if not (found := box.document().find(self.field.text(), start, way)).isNull():
                here.setTextCursor(span(here, *[here.textCursor().position()] * 2))
                self._box = box
                box.setTextCursor(found)
                return

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.go(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)

    def _search(self) -> None:
        """From the start of the match so far, which may still be one."""
        box = self._box
        box.setTextCursor(span(box, *[box.textCursor().selectionStart()] * 2))
        self._panes.highlight(self.field.text())
        self.go(1)
        self._counting.start()

    def _count(self) -> None:
        if self.isHidden() or not (words := self.field.text().lower()):
            self.count.clear()
            return
        boxes = self._panes.source, self._panes.target
        own, other = (text_of(box).replace("\xa0", " ").lower().count(words) for box in boxes)
        found = f"{own:,} in the text, {other:,} in the translation"
        self.count.setText(found if own or other else "Not found")
