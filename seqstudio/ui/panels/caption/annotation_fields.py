"""The fields for a photo's keywords and alt text, which follow its caption."""

from functools import partial
from typing import Generic, TypeVar

from PySide6.QtCore import QMimeData, QRect, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from seqstudio.tasks.caption.entry import Entry
from seqstudio.tasks.caption.prompted import ALT_TEXT_LIMIT
from seqstudio.ui.panels.caption.photo_list import PhotoList
from seqstudio.ui.widgets.basics import button, column, frame, icon_button, label, row, text_of

_MOST_LINES, _PADDING, _SIDES = 3, 15, 24


class WrappingLine(QPlainTextEdit):
    """A field like `QLineEdit`, whose text wraps and makes it taller."""

    textEdited = Signal(str)  # noqa: N815

    def __init__(self) -> None:
        super().__init__(tabChangesFocus=True)
        self.document().setDocumentMargin(2)
        self.textChanged.connect(lambda: self.textEdited.emit(self.text()))
        self.textChanged.connect(self._fit)
        self._fit()

    def text(self) -> str:
        return text_of(self)

    def setText(self, text: str) -> None:  # noqa: N802
        with QSignalBlocker(self):
            self.setPlainText(text)
        self._fit()

    def insertFromMimeData(self, source: QMimeData) -> None:
        self.insertPlainText(" ".join(source.text().splitlines()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        metrics, room = self.fontMetrics(), QRect(0, 0, self.width() - _SIDES, 0)
        height = metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, self.text()).height()
        lines = min(max(round(height / metrics.lineSpacing()), 1), _MOST_LINES)
        self.setFixedHeight(lines * (metrics.lineSpacing() + 1) + _PADDING)


Field = TypeVar("Field", QLineEdit, WrappingLine)


class _AnnotationField(QWidget, Generic[Field]):
    """A field that is saved as it is typed, with a button that goes back to what is suggested."""

    def __init__(self, photo_list: PhotoList, key: str, title: str, field: Field) -> None:
        super().__init__()
        self._photo_list, self._key = photo_list, key
        self._entry: Entry | None = None
        self.field: Field = field
        self.field.setAccessibleName(title)
        self.reset_button = icon_button(
            f"Go back to the suggested {title.lower()}", self._reset, "restore"
        )
        self.field.textEdited.connect(self._save)

    def _show(self, entry: Entry, text: str) -> None:
        in_use = entry is self._entry and self.field.hasFocus()
        self._entry = entry
        if text != self.field.text() and not (in_use and self.field.text()):
            self.field.setText(text)
            if isinstance(self.field, QLineEdit):
                self.field.setCursorPosition(0)
            if in_use:
                self.field.selectAll()
        self.reset_button.setVisible(getattr(entry.annotations, self._key) is not None)

    def _save(self, text: str | None, entry: Entry | None = None) -> None:
        if entry := entry or self._entry:
            self._photo_list.annotate(entry, **{self._key: text})

    def _reset(self) -> None:
        if not (entry := self._entry):
            return
        typed, title = self.field.text(), self.field.accessibleName().lower()
        self.field.setText("")
        self.field.setFocus()
        self._save(None)
        undo = partial(self._undo_reset, typed, entry)
        self._photo_list.noted.emit(f"Discarded your {title}: “{typed}”.", {"Undo": undo})

    def _undo_reset(self, typed: str, entry: Entry) -> None:
        self.field.clearFocus()
        self._save(typed, entry)


class KeywordsField(_AnnotationField[QLineEdit]):
    """The keywords, on one line."""

    def __init__(self, photo_list: PhotoList) -> None:
        super().__init__(photo_list, "keywords", "Keywords", QLineEdit())
        self.field.setPlaceholderText("With commas between them")
        self.setLayout(row((self.field, 1), self.reset_button, gap=2))

    def show_entry(self, entry: Entry) -> None:
        self._show(entry, entry.keyword_line)


class AltTextField(_AnnotationField[WrappingLine]):
    """The alt text with its length, and a notice if it was typed for another caption."""

    def __init__(self, photo_list: PhotoList) -> None:
        super().__init__(photo_list, "alt_text", "Alt text", WrappingLine())
        self.field.setPlaceholderText("For screen readers")
        self.count = label(role="muted")
        self.count.setToolTip(f"Characters. Alt text is best kept within {ALT_TEXT_LIMIT}.")
        still_right = button("Still right", lambda: self._save(self.field.text()), "quiet")
        stale = label("You wrote this for an earlier caption.", wrap=True)
        self.notice = frame(row((stale, 1), still_right))
        self.notice.hide()
        line = row((self.field, 1), self.count, self.reset_button, gap=6)
        self.setLayout(column(line, self.notice, gap=2))

    def show_entry(self, entry: Entry) -> None:
        self._show(entry, entry.alt_text)
        length = len(self.field.text().strip())
        self.count.setText(f"{length:,}/{ALT_TEXT_LIMIT}")
        self.notice.setVisible(entry.alt_text_is_stale)
