"""The dialogs that list, edit, import and export the corrections and the glossary."""

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QHeaderView, QLayout, QLineEdit, QTableView, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.data.files import TABLE_SUFFIXES
from seqstudio.data.languages import Pair, direction, language_name
from seqstudio.tasks.translate.glossary import GlossaryStore, export_glossary, read_glossary
from seqstudio.tasks.translate.memory import (
    CorrectionStore,
    ImportResult,
    PairStore,
    export_corrections,
    one_line,
    read_corrections,
)
from seqstudio.ui.dialogs import choose_files, choose_target, file_filter
from seqstudio.ui.panels.translate.bitext import update
from seqstudio.ui.widgets.activity import Activity
from seqstudio.ui.widgets.basics import button, column, frame, label, row
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.form import FormDialog
from seqstudio.ui.widgets.table import Index, make_plain

Changes = Mapping[str, str | None]

_Role, _TOP = Qt.ItemDataRole, QModelIndex()
_KEPT = "Keep as it is"
_TWO_LINES = 46


class _Entries(QAbstractTableModel):
    edited = Signal(str, int, str)
    """An entry, a column, and what was typed there."""

    def __init__(self, languages: Pair, unchanged: str) -> None:
        super().__init__()
        self._headings = language_name(languages[0]), language_name(languages[1])
        self._unchanged = unchanged
        self.rows: list[tuple[str, str]] = []

    def fill(self, rows: list[tuple[str, str]]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 2

    def flags(self, index: Index) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        entry = self.rows[index.row()]
        if role == _Role.DisplayRole and index.column() and entry[0] == entry[1]:
            return self._unchanged or entry[1]
        return entry[index.column()] if role in (_Role.DisplayRole, _Role.EditRole) else None

    def setData(self, index: Index, value: Any, role: int = _Role.EditRole) -> bool:  # noqa: N802
        self.edited.emit(self.rows[index.row()][0], index.column(), one_line(value))
        return True

    def headerData(self, section: int, side: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if side == Qt.Orientation.Horizontal and role == _Role.DisplayRole:
            return self._headings[section] or ("Source", "Translation")[section]
        return Qt.AlignmentFlag.AlignLeft if role == _Role.TextAlignmentRole else None


class EntriesDialog(JobDialog):
    """A searchable table of one direction's entries, which are edited in place."""

    changed = Signal(object)
    """The `Changes` that have been stored."""

    title: str
    noun: str
    about: str
    unchanged = ""
    """What is shown for a translation that is the same as its source."""
    store_type: type[PairStore]
    opens: str
    saves: Mapping[str, str]
    read: Callable[[Path, Pair, str, Monitor], Mapping[str, str]]
    export: Callable[[Path, Pair, Monitor], None]

    def __init__(self, parent: QWidget, languages: Pair) -> None:
        super().__init__(parent, f"{self.title}: {direction(*languages)}")
        self.setWindowModality(Qt.WindowModality.WindowModal)
        self.resize(860, 560)
        self._languages, self._store = languages, self.store_type()
        self._entries: dict[str, str] = {}
        self._importing = Path()
        self.search = _field("Search", "Search")
        self.count = label(role="muted")
        self.model, self.table = _Entries(languages, self.unchanged), QTableView()
        self.table.setModel(self.model)
        make_plain(self.table, self.title, selectable=True)
        triggers = QTableView.EditTrigger
        self.table.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self.table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.addAction("Remove", QKeySequence.StandardKey.Delete, self._remove)
        self.edit_button = button("Edit", self._edit)
        self.remove_button = button("Remove", self._remove)
        self.import_button = button("Import…", self._choose_import)
        self.export_button = button("Export…", self._export)
        actions = row(
            *(self.edit_button, self.remove_button, (Activity(self.runner), 1)),
            *(self.import_button, self.export_button, button("Close", self.close, "primary")),
        )
        table = column(row((self.search, 1), self.count, gap=12), (self.table, 1), margin=10, gap=6)
        about = label(self.about, "muted", wrap=True)
        self.setLayout(
            column(self.banner, about, *self.form(), (frame(table, "card"), 1), actions, margin=14)
        )
        self.search.textChanged.connect(self._list)
        self.table.selectionModel().selectionChanged.connect(self._enable)
        # Queued, as the table is refilled and its editor must have closed by then.
        self.model.edited.connect(self._edited, Qt.ConnectionType.QueuedConnection)
        self.banner.answered.connect(
            lambda _, encoding: self.import_file(self._importing, encoding)
        )
        self.finished.connect(self._store.close)
        self._list()
        self.runner.run(lambda _monitor: self._stored(), self._show)

    def form(self) -> list[QLayout]:
        """What goes above the table."""
        return []

    def store(self, changes: Changes) -> None:
        self._store.save(self._languages, changes)
        update(self._entries, changes)
        self._list()
        self.changed.emit(changes)

    def import_file(self, path: Path, encoding: str = "") -> None:
        def work(monitor: Monitor) -> tuple[ImportResult, dict[str, str]]:
            incoming = self.read(path, self._languages, encoding, monitor)
            with closing(self.store_type()) as store:
                return store.merge(self._languages, incoming), store.entries(self._languages)

        def show(found: tuple[ImportResult, dict[str, str]]) -> None:
            (result, entries), before = found, self._entries
            self._show(entries)
            self.changed.emit({text: entries[text] for text in entries.keys() - before.keys()})
            replace = partial(self._replace, result.conflicts, "Replaced")
            actions = {"Use the file’s instead": replace} if result.conflicts else {}
            self.banner.add_notes(result.describe(self.noun), actions=actions)

        self._importing = path
        self.banner.clear()
        self.runner.run(work, show)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter in a field would otherwise also press the first button.
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)

    def _stored(self) -> dict[str, str]:
        with closing(self.store_type()) as store:
            return store.entries(self._languages)

    def _show(self, entries: dict[str, str]) -> None:
        self._entries = entries
        self._list()

    def _list(self) -> None:
        sought, total = self.search.text().strip().casefold(), len(self._entries)
        newest = reversed(self._entries.items())
        rows = [each for each in newest if not sought or sought in "\n".join(each).casefold()]
        scrolled = self.table.verticalScrollBar().value()
        self.model.fill(rows)
        self.table.verticalScrollBar().setValue(scrolled)
        whole = counted(total, self.noun)
        self.count.setText(f"{len(rows):,} of {whole}" if sought else whole)
        self.export_button.setEnabled(bool(total))
        self._enable()

    def _enable(self) -> None:
        for each in (self.edit_button, self.remove_button):
            each.setEnabled(self.table.selectionModel().hasSelection())

    def _edit(self) -> None:
        self.table.edit(self.table.currentIndex().siblingAtColumn(1))

    def _edited(self, text: str, side: int, typed: str) -> None:
        if (translation := self._entries.get(text)) is None or typed == (text, translation)[side]:
            return
        if side and (typed or self.unchanged):
            self.store({text: typed or text})
        elif not typed:
            self._replace({text: None}, "Removed")
        elif typed in self._entries:
            self.banner.show_error(f"“{typed}” is in the list already.")
        else:
            kept = self.unchanged and translation == text
            self.store({text: None, " ".join(typed.split()): typed if kept else translation})

    def _remove(self) -> None:
        ranges = self.table.selectionModel().selection()
        rows = [self.model.rows[i] for r in ranges.toList() for i in range(r.top(), r.bottom() + 1)]
        if rows:
            self._replace({text: None for text, _ in rows}, "Removed")

    def _replace(self, changes: Changes, verb: str) -> None:
        before = {text: self._entries.get(text) for text in changes}
        self.store(changes)
        note = f"{verb} {counted(len(changes), self.noun)}."
        self.banner.show_note(note, {"Undo": partial(self.store, before)})

    def _choose_import(self) -> None:
        if paths := choose_files(self, "Import", self.opens):
            self.import_file(paths[0])

    def _export(self) -> None:
        name = f"{self.title.lower()}-{'-'.join(self._languages)}{next(iter(self.saves))}"
        if not (file := choose_target(self.banner, name, self.saves)):
            return

        def work(monitor: Monitor) -> None:
            if file.suffix.lower() not in self.saves:
                raise UserError(f"The name {file.name} must end in {' or '.join(self.saves)}.")
            self.export(file, self._languages, monitor)

        self.runner.run(work, lambda _: self.banner.report_saved(f"Saved {file.name}."))


class CorrectionsDialog(EntriesDialog):
    """The corrected sentences."""

    title, noun, store_type = "Corrections", "correction", CorrectionStore
    about = (
        "A sentence here always gets your translation, and a similar one gets it as a suggestion. "
        "To add one, type over the translation on the page."
    )
    opens = file_filter("Translation memories", [".tmx", ".tmx.gz"])
    saves = {".tmx": "Translation memory"}  # noqa: RUF012
    read, export = staticmethod(read_corrections), staticmethod(export_corrections)

    def form(self) -> list[QLayout]:
        self.table.setWordWrap(True)
        self.table.verticalHeader().setDefaultSectionSize(_TWO_LINES)
        return []


class GlossaryDialog(EntriesDialog):
    """The forced terms and protected names."""

    title, noun, store_type, unchanged = "Glossary", "term", GlossaryStore, _KEPT
    about = "A term always gets the translation given here. With none, it is kept, as for a name."
    opens = file_filter("Tables", [*TABLE_SUFFIXES, ".txt"])
    saves = {".csv": "CSV", ".xlsx": "Excel workbook"}  # noqa: RUF012
    export = staticmethod(export_glossary)

    @staticmethod
    def read(path: Path, languages: Pair, encoding: str, monitor: Monitor) -> Mapping[str, str]:
        return read_glossary(path, *languages, monitor, encoding)

    def form(self) -> list[QLayout]:
        self.term, self.translation = _term_fields()
        for field in (self.term, self.translation):
            field.returnPressed.connect(self._add)
        self.term.setFocus()
        return [row((self.term, 1), (self.translation, 1), button("Add", self._add, icon="plus"))]

    def _add(self) -> None:
        if self.term.text().strip():
            self.store(_term_in(self.term, self.translation))
            for field in (self.search, self.term, self.translation):
                field.clear()
        self.term.setFocus()


def ask_for_term(parent: QWidget, languages: Pair, term: str, translation: str) -> bool:
    """Ask for one term, and add it to the glossary. False if the user cancels."""
    fields = _term_fields()
    with closing(GlossaryStore()) as store:
        fields[0].setText(term)
        fields[1].setText(store.get(languages, term) or translation)
        dialog = FormDialog(parent, "Add to the glossary", GlossaryDialog.about, fields, "Add")
        fields[bool(term)].setFocus()
        fields[1].selectAll()

        def add() -> bool:
            store.save(languages, _term_in(*fields))
            return True

        return bool(dialog.ask(add))


def _term_fields() -> tuple[QLineEdit, QLineEdit]:
    return _field("Term", "Term or name"), _field("Translation", "Its translation, if it has one")


def _term_in(term: QLineEdit, translation: QLineEdit) -> Changes:
    if not (text := " ".join(term.text().split())):
        raise UserError("Type the term or the name.")
    return {text: one_line(translation.text()) or text}


def _field(name: str, placeholder: str) -> QLineEdit:
    field = QLineEdit(placeholderText=placeholder)
    field.setAccessibleName(name)
    return field
