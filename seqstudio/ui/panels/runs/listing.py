"""The table of runs."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QHeaderView, QTableView

from seqstudio.core.wording import duration, listed
from seqstudio.training.resume import score_of
from seqstudio.training.runs import Damaged, Run, all_runs
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

Entry = Run | Damaged
Listing = list[tuple[Entry, list[Cell]]]

_COLUMNS = (
    Column("Name"),
    Column("Task"),
    Column("Status"),
    Column("Data"),
    Column("Test score"),
    Column("Time", width=70),
    Column("Started", width=128),
)
_TEXT_WIDTHS = {1: 138, 2: 104, 4: 196}
_STATUSES = {"converged": "Ended early"}


def read_listing() -> Listing:
    return [(entry, cells_of(entry)) for entry in all_runs()]


def cells_of(entry: Entry) -> list[Cell]:
    if isinstance(entry, Damaged):
        return [Cell(text) for text in (entry.folder.name, "", "Cannot be read", "", "", "", "")]
    record = entry.record
    kind = "" if record.kind == "training" else f", {record.kind}"
    return [
        Cell(record.name),
        Cell(record.task.capitalize() + kind),
        Cell(_STATUSES.get(record.status, record.status.capitalize())),
        Cell(listed((path.name for path in entry.paths), most=2)),
        Cell(score_of(entry)),
        Cell(duration(record.seconds), record.seconds) if record.seconds else Cell(""),
        Cell(f"{record.started:%Y-%m-%d %H:%M}", record.started.timestamp()),
    ]


class RunTable(SortableTable):
    def __init__(self) -> None:
        super().__init__("Runs", _COLUMNS)
        self.entries: list[Entry] = []
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.setMinimumHeight(84)
        for place, width in _TEXT_WIDTHS.items():
            self.horizontalHeader().setSectionResizeMode(place, QHeaderView.ResizeMode.Interactive)
            self.horizontalHeader().resizeSection(place, width)

    @property
    def selected(self) -> list[Entry]:
        return [self.entries[row] for row in self.chosen_rows()]

    def show_listing(self, listing: Listing, wanted: Sequence[Path]) -> None:
        """Selects the runs in the `wanted` folders or, failing those, the newest."""
        self.entries = [entry for entry, _ in listing]
        rows = [row for row, entry in enumerate(self.entries) if entry.folder in wanted]
        with QSignalBlocker(self):
            self.fill([cells for _, cells in listing])
            self.choose(*(rows or range(len(listing))[:1]))
