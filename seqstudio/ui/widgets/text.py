"""Text boxes, and places and marks in their text."""

from itertools import accumulate

from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import (
    QPlainTextEdit,
    QTextEdit,
)

from seqstudio.ui.widgets.basics import styled


def text_box(
    name: str, placeholder: str, role: str = "prose", read_only: bool = False
) -> QPlainTextEdit:
    """A plain-text editor."""
    made = styled(QPlainTextEdit(), role)
    made.setAccessibleName(name)
    made.setPlaceholderText(placeholder)
    made.setReadOnly(read_only)
    made.setTabChangesFocus(True)
    return made


def text_of(box: QPlainTextEdit) -> str:
    """A box's text. `toPlainText` would turn no-break spaces into ordinary ones."""
    return box.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")


def utf16_length(text: str) -> int:
    """A text's length as a text box counts it, with an emoji as two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def places_in(text: str) -> list[int]:
    """Where each character starts in a text box, and where the last one ends."""
    return [0, *accumulate(map(utf16_length, text))]


def span(box: QPlainTextEdit, start: int, end: int) -> QTextCursor:
    """A cursor that selects from `start` to `end`."""
    cursor = QTextCursor(box.document())
    cursor.setPosition(start)
    cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
    return cursor


def marked(cursor: QTextCursor, look: QTextCharFormat) -> QTextEdit.ExtraSelection:
    """A mark that gives a selection a format."""
    mark = QTextEdit.ExtraSelection()
    mark.cursor, mark.format = cursor, look
    return mark


def shaded(cursor: QTextCursor, colour: QColor) -> QTextEdit.ExtraSelection:
    """A mark that gives a selection a background."""
    look = QTextCharFormat()
    look.setBackground(colour)
    return marked(cursor, look)
