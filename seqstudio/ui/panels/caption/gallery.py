"""The list of photos, with its search, filter and sort, and Replace all."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListView, QMenu, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted
from seqstudio.models.shared import MINILM
from seqstudio.tasks.caption.entry import Entry
from seqstudio.tasks.caption.meaning import meaning_available
from seqstudio.tasks.caption.search import SearchIndex
from seqstudio.ui.panels.caption.photo_list import PhotoList
from seqstudio.ui.panels.caption.rows import (
    FILTERS,
    SORTS,
    TRANSLATION_FILTER,
    GalleryModel,
    RowDelegate,
)
from seqstudio.ui.panels.caption.searching import Found, PhotoSearch
from seqstudio.ui.panels.caption.session import GalleryView, Place
from seqstudio.ui.panels.caption.translation_checker import TranslationChecker
from seqstudio.ui.widgets.activity import DownloadOffer
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import (
    button,
    column,
    combo,
    delayed,
    frame,
    icon_button,
    label,
    menu_button,
    row,
    styled,
)

_REFRESH_MILLISECONDS = 1000
_MOST_FOLDERS, _LIST_MARGIN = 30, 24
_SEARCH_HELP = (
    "Words in any order: cat camera\n"
    'Words that follow each other: "red car"\n'
    "Only in keywords or file names: keyword:beach, name:2024"
)


class _ListView(QListView):
    check_pressed = Signal()
    edit_pressed = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self.check_pressed.emit()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_F2):
            self.edit_pressed.emit()
        else:
            super().keyPressEvent(event)


class Gallery(QWidget):
    """The list of the open photos, or of those that a search found.

    An edit or a check takes no row away, so that it can be undone. Choosing the filter does.
    """

    chosen = Signal()
    """Another photo is the chosen one, or none is."""
    view_changed = Signal()
    search_left = Signal()

    def __init__(
        self,
        photo_list: PhotoList,
        finder: PhotoSearch,
        checker: TranslationChecker,
        banner: Banner,
    ) -> None:
        super().__init__()
        self._photo_list, self._finder, self._banner = photo_list, finder, banner
        self._checker = checker
        self.entry: Entry | None = None
        self._found: Found | None = None
        self._before_search: Place | None = None
        self._on_arrival: Place | None = None
        """Where to go when a new search has its result. None to stay, as for a repeated one."""
        self._meaning_declined = False
        self.model = GalleryModel(self, checker.problems)
        self.list = styled(_ListView(), "plain")
        self.list.setAccessibleName("Photos")
        self.list.setUniformItemSizes(True)
        self.list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.list.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setModel(self.model)
        self.list.setItemDelegate(RowDelegate(self.list, self.model))
        self.search, self.replacement = _field("Search"), _field("Replace with")
        self.search.setToolTip(_SEARCH_HELP)
        self.search.installEventFilter(self)
        self.scope, self.filter, self.sort = map(combo, ("Where to search", "Show", "Sort by"))
        self.scope.addItems(["In these photos", "In all captioned folders"])
        for box, names in ((self.filter, FILTERS), (self.sort, SORTS)):
            for name in names:
                box.addItem(name, name)
        self.replace_button = button("Replace all", self._replace_all)
        self.meaning_offer, self.count = DownloadOffer(), label(role="muted", wrap=True)
        self.search_menu = menu_button("More", role="quiet")
        self.search_menu.setAccessibleName("More about searching")
        self._refresher = delayed(self, _REFRESH_MILLISECONDS, self._refresh)
        self._lay_out()
        self._connect()
        self._offer_translation_filter()

    def _lay_out(self) -> None:
        self._replacing = frame(row((self.replacement, 1), self.replace_button, gap=6))
        self._replacing.hide()
        self._scoping = frame(row((self.scope, 1), self.search_menu, gap=4))
        opener = icon_button("Replace", self._toggle_replacing, "find-replace")
        tools = column(
            row((self.search, 1), opener, gap=4),
            self._replacing,
            self._scoping,
            row((self.filter, 6), (self.sort, 5), gap=6),
            gap=6,
        )
        self.setLayout(column(frame(tools, "tools"), (self.list, 1), self.count, gap=6))

    def _connect(self) -> None:
        self.list.selectionModel().currentChanged.connect(self._current_changed)
        self.list.check_pressed.connect(self.toggle_check)
        self.list.verticalScrollBar().valueChanged.connect(self.view_changed)
        self.search.textChanged.connect(self._query_changed)
        self.scope.currentIndexChanged.connect(self._query_changed)
        self.search.returnPressed.connect(self.list.setFocus)
        self.replacement.returnPressed.connect(self.replace_button.click)
        self.filter.currentIndexChanged.connect(self._filter_chosen)
        self.filter.activated.connect(self._filter_chosen)  # Also when it is the same one.
        self._checker.changed.connect(self._translations_checked)
        self.sort.currentIndexChanged.connect(lambda: self._arrange(Place()))
        menu = self.search_menu.menu()
        menu.aboutToShow.connect(partial(self._fill_search_menu, menu))
        self.meaning_offer.arrived.connect(self._finder.add_meanings)
        self.meaning_offer.declined.connect(self._decline_meaning)
        self._photo_list.changed.connect(self._recount)
        self._photo_list.captioned.connect(self._refresh_soon)
        self._finder.found.connect(self._show_found)
        self._finder.forgotten.connect(self._show_forgotten)
        self._finder.outdated.connect(self._refresh_soon)

    @property
    def everywhere(self) -> bool:
        return self.scope.currentIndex() == 1

    @property
    def is_searching(self) -> bool:
        return bool(self.search.text().strip())

    def view(self) -> GalleryView:
        return GalleryView(
            place=self._on_arrival or self._place(),
            before_search=self._before_search,
            sort=self.sort.currentData(),
            filter=self.filter.currentData(),
            search=self.search.text(),
            everywhere=self.everywhere,
        )

    def start(self, view: GalleryView) -> None:
        """Show the photos that were just opened."""
        is_empty = not self._photo_list.entries
        for box, index in (
            (self.scope, int(view.everywhere or is_empty)),
            (self.filter, self.filter.findData(view.filter)),
            (self.sort, self.sort.findData(view.sort)),
        ):
            with QSignalBlocker(box):
                box.setCurrentIndex(max(index, 0))
        # Blocking the field's signals would leave its clear button as it was.
        self.search.textChanged.disconnect(self._query_changed)
        self.search.setText(view.search)
        self.search.textChanged.connect(self._query_changed)
        self._checker.set_translating(False)
        self.scope.setEnabled(not is_empty)
        self.model.forget()
        self.model.set_photos([])
        self._show_rows([], Place())
        self._before_search = (view.before_search or Place()) if self.is_searching else None
        self._show_query(view.place)

    def show_doubtful(self) -> None:
        self.search.clear()
        self.filter.setCurrentIndex(self.filter.findData("Doubtful"))
        self.list.setFocus()

    def toggle_check(self) -> None:
        if entry := self.entry:
            self._photo_list.check(entry, not entry.checked)
            if entry.checked:
                self.advance()

    def advance(self) -> None:
        """Go on to the next photo."""
        at = self.list.currentIndex().row() + 1
        if at < len(self.model.shown):
            self.list.setCurrentIndex(self.model.index(at))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn:
            self._finder.prepare()
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        if event.key() == Qt.Key.Key_Escape:
            self.search.clear()
            self.search_left.emit()
        elif event.key() != Qt.Key.Key_Down:
            return False
        self.list.setFocus()
        return True

    def _place(self) -> Place:
        return self._chosen_place(self.list.verticalScrollBar().value())

    def _chosen_place(self, scroll: int | None = None) -> Place:
        return Place(chosen=str(self.entry.photo.path) if self.entry else "", scroll=scroll)

    def _filter_chosen(self) -> None:
        self._checker.set_translating(self.filter.currentData() == TRANSLATION_FILTER)
        self._arrange(self._chosen_place())

    def _offer_translation_filter(self) -> None:
        """List it only while captions are translated."""
        at = self.filter.findData(TRANSLATION_FILTER)
        if self._checker.language and at < 0:
            self.filter.addItem(TRANSLATION_FILTER, TRANSLATION_FILTER)
        elif not self._checker.language and at >= 0:
            if self.filter.currentIndex() == at:
                self.filter.setCurrentIndex(0)
            self.filter.removeItem(at)

    def _translations_checked(self) -> None:
        self._offer_translation_filter()
        if self.filter.currentData() == TRANSLATION_FILTER:
            self._arrange(None)
            if not self.entry:
                self.chosen.emit()  # What stands in its place says whether the check has ended.
        self._recount(())

    def _query_changed(self) -> None:
        if self.is_searching:
            self._before_search = self._before_search or self._place()
            self._show_query(Place())
        else:
            place, self._before_search = self._before_search or self._place(), None
            self._show_query(place)

    def _show_query(self, place: Place) -> None:
        searching = self.is_searching
        self._scoping.setVisible(searching or not self._photo_list.entries)
        self.search.setPlaceholderText(
            "Search all captioned folders" if self.everywhere else "Search"
        )
        self.sort.setItemText(0, "Best match" if searching else "By name")
        self.replace_button.setEnabled(searching and not self.everywhere)
        self.replace_button.setToolTip("Whole words, in the captions of the open photos")
        if searching:
            self._on_arrival = place
            self._finder.search(self.search.text(), self.everywhere)
            self.view_changed.emit()
        else:
            self._finder.stop()
            self._found = self._on_arrival = None
            self.meaning_offer.withdraw()
            self.model.set_photos(self._photo_list.entries)
            self._arrange(place)

    def _show_found(self, found: Found) -> None:
        place, self._on_arrival, self._found = self._on_arrival, None, found
        entries = found.entries
        if place is None and self.entry and self.entry not in entries:
            at = self.list.currentIndex().row()
            entries = [*entries[:at], self.entry, *entries[at:]]
        self.model.set_photos(entries, found.similar)
        self._arrange(place)
        if not found.entries and not self._meaning_declined:
            self._offer_meaning()

    def _refresh_soon(self) -> None:
        if not self._refresher.isActive():
            self._refresher.start()

    def _refresh(self) -> None:
        """Take in the captions that have arrived, and keep the chosen photo where it is."""
        if not self.is_searching:
            self._arrange(None)
        elif self._finder.busy:
            self._refresh_soon()
        else:
            self._finder.search(self.search.text(), self.everywhere)

    def _arrange(self, place: Place | None) -> None:
        kept = self.entry if place is None else None
        wanted, order = self.filter.currentData(), self.sort.currentData()
        self._show_rows(self.model.arranged(wanted, order, kept), place)

    def _show_rows(self, rows: list[Entry], place: Place | None) -> None:
        """Show these rows at a place. With None, the chosen one stays where it is on the screen."""
        if place is not None or rows != self.model.shown:
            bar, chosen = self.list.verticalScrollBar(), self.entry
            was_at, scroll = self.list.currentIndex().row(), bar.value()
            if place is not None:
                chosen = self._photo_list.entry_at(Path(place.chosen))
            at = rows.index(chosen) if chosen in rows else 0
            self.model.show(rows)
            self.list.setCurrentIndex(self.model.index(at))
            self.list.executeDelayedItemsLayout()
            if place is None:
                bar.setValue(scroll + (at - max(was_at, 0)) * self.list.sizeHintForRow(0))
            elif place.scroll is not None and chosen in rows:
                bar.setValue(place.scroll)
            else:
                self.list.scrollTo(self.model.index(at))
            self._current_changed()
        self._show_counts()

    def _current_changed(self) -> None:
        index = self.list.currentIndex()
        entry = self.model.shown[index.row()] if index.isValid() else None
        if entry is not self.entry or entry is None:
            self.entry = entry
            self.chosen.emit()
        self.view_changed.emit()

    def _recount(self, changed: Sequence[Entry]) -> None:
        self.model.recount(changed)
        self.list.viewport().update()
        self._show_counts()

    def _show_counts(self) -> None:
        count, total = self.model.count, len(self._photo_list.entries)
        for at in range(self.filter.count()):
            name = self.filter.itemData(at)
            self.filter.setItemText(at, f"{name} ({count(name):,})")
        for box in (self.filter, self.sort):
            box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + _LIST_MARGIN)
        if not (found := self._found):
            parts = [f"{count('Checked'):,} of {total:,} checked"] if total else []
        elif not self.everywhere:
            parts = [f"{found.total:,} of {total:,} found"]
        elif found.total > len(found.entries):
            parts = [f"The best {len(found.entries):,} of {found.total:,} found"]
        else:
            parts = [f"{found.total:,} found in all folders"]
        if found and found.similar:
            parts.append(f"{len(found.similar):,} by meaning")
        elif doubtful := count("Doubtful"):
            parts.append(f"{doubtful:,} doubtful")
        if self._checker.translates and self._checker.busy:
            parts.append("translating…")
        elif to_check := count(TRANSLATION_FILTER):
            parts.append(f"{counted(to_check, 'translation')} to check")
        self.count.setText(" · ".join(parts))

    def _offer_meaning(self) -> None:
        if not meaning_available():
            reason = "With MiniLM, a search also finds captions that say it in other words."
            self.meaning_offer.offer(reason, *MINILM.files)

    def _decline_meaning(self) -> None:
        self._meaning_declined = True

    def _fill_search_menu(self, menu: QMenu) -> None:
        menu.clear()
        if not meaning_available():
            menu.addAction("Search by meaning too…", self._offer_meaning)
        try:
            with closing(SearchIndex()) as index:
                folders = Counter(index.folders()).most_common(_MOST_FOLDERS)
        except UserError as error:
            self._banner.show_error(str(error))
            return
        forgetting = menu.addMenu("Leave a folder out of searches")
        forgetting.setEnabled(bool(folders))
        for folder, count in sorted(folders):
            title = f"{folder} ({count:,})".replace("&", "&&")
            forgetting.addAction(title, partial(self._finder.forget, folder))

    def _show_forgotten(self, folder: Path, count: int) -> None:
        self._banner.show_note(
            f"Searches leave out the {counted(count, 'photo')} in {folder} until you open it "
            "again. Their captions are kept."
        )
        self._query_changed()

    def _toggle_replacing(self) -> None:
        self._replacing.setVisible(self._replacing.isHidden())
        (self.replacement if self.search.text() else self.search).setFocus()

    def _replace_all(self) -> None:
        # Whole words, or replacing “man” would spoil “woman”.
        old, new = self.search.text().strip(), self.replacement.text().strip()
        start, end = (
            r"\b" if edge.isascii() and edge.isalnum() else "" for edge in (old[0], old[-1])
        )
        count, undo = self._photo_list.replace_all(
            re.compile(start + re.escape(old) + end, re.I), new
        )
        if count:
            note = f"Replaced “{old}” in {counted(count, 'caption')}."
            self._banner.show_note(note, {"Undo": undo})
        else:
            self._banner.show_note(f"No caption has “{old}” as whole words.")


def _field(name: str) -> QLineEdit:
    field = QLineEdit(placeholderText=name, clearButtonEnabled=True)
    field.setAccessibleName(name)
    return field
