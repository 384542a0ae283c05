"""A list of languages that can be searched by typing."""

from collections.abc import Collection, Mapping

import qtawesome
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QComboBox, QCompleter, QLineEdit

from seqstudio.data.languages import known_code, language_name
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.basics import styled

_READY, _TO_DOWNLOAD = "On this computer", "Needs a download"


class LanguageBox(QComboBox):
    """Languages, with their codes as data: first those on this computer, then those to download.

    Part of a name, a code or a native name chooses one. Whatever else is typed is taken back.
    """

    def __init__(self, name: str) -> None:
        super().__init__(editable=True, maxVisibleItems=18)
        styled(self, "language").setAccessibleName(name)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(15)
        self._rows: list[tuple[str, str, str]] = []
        self._text = ""
        self._field = QLineEdit(placeholderText="Type to search")
        self._field.setStyleSheet("border: none; padding: 0; min-height: 0; background: none;")
        self.setLineEdit(self._field)
        self.setIconSize(QSize(16, 16))
        search = QCompleter(self.model(), self)
        search.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        search.setFilterMode(Qt.MatchFlag.MatchContains)
        self.setCompleter(search)
        self.currentIndexChanged.connect(lambda: self.show_text(self.itemText(self.currentIndex())))
        theme().changed.connect(self._mark_downloads)

    def fill(
        self, codes: Collection[str], ready: Collection[str], chosen: str, first: Mapping[str, str]
    ) -> None:
        """`first` has the titles of the entries that go before the languages, by their data."""
        ordered = sorted(codes, key=lambda code: (code not in ready, language_name(code)))
        rows = [(title, data, "") for data, title in first.items()]
        rows += [
            (language_name(code), code, _READY if code in ready else _TO_DOWNLOAD)
            for code in ordered
        ]
        if rows != self._rows:
            self._rows = rows
            self.clear()
            for title, data, _ in rows:
                self.addItem(title, data)
            self._mark_downloads()
        self.setCurrentIndex(self.findData(chosen))
        self.show_text(self.itemText(self.currentIndex()))

    def show_text(self, text: str) -> None:
        """Show this for the chosen entry, in place of its title."""
        self._text = text
        self._field.setText(text)
        self._field.setCursorPosition(0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_untouched = self._field.text() == self._text
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not is_untouched:
            self._take_typed()  # And no more: it must not also press a dialog's button.
            return
        if is_untouched and event.text().isalpha():
            self._field.selectAll()  # Typing starts a new search.
        super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._take_typed()
        super().focusOutEvent(event)

    def _take_typed(self) -> None:
        typed = self._field.text().strip()
        if (search := self.completer()) and (matches := search.popup()):
            matches.hide()
        places = (
            self.findData(known_code(typed) or None),
            self.findText(typed, Qt.MatchFlag.MatchStartsWith),
            self.findText(typed, Qt.MatchFlag.MatchContains),
        )
        place = next((place for place in places if place >= 0), None)
        if place is None or typed in ("", self._text):
            self.show_text(self._text)
            return
        self.setCurrentIndex(place)
        self.show_text(self.itemText(place))
        self.activated.emit(place)

    def _mark_downloads(self) -> None:
        colours = theme().colours
        absent = qtawesome.icon("mdi6.download-outline", color=colours.muted)
        ready = qtawesome.icon("mdi6.check", color=colours.accent)
        other = qtawesome.icon("mdi6.magnify", color=colours.muted)
        text = self._text
        for place, (_, _, state) in enumerate(self._rows):
            self.setItemIcon(place, {_TO_DOWNLOAD: absent, _READY: ready}.get(state, other))
            for role in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleDescriptionRole):
                self.setItemData(place, state, role)
        self.show_text(text)
