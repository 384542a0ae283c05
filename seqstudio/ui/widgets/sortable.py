"""A table that sorts by any column, and stays quick with thousands of rows that fill in late."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QSortFilterProxyModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QHeaderView, QTableView

from seqstudio.ui.widgets.table import make_plain

Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_TOP = QModelIndex()


class Column(NamedTuple):
    heading: str
    help: str = ""
    width: int = 0
    """For numbers. A column with none holds text, and shares the spare room."""


class Cell(NamedTuple):
    text: str
    order: float | None = None
    """What a column of numbers is sorted by. Cells with none come last."""


class _Rows(QAbstractTableModel):
    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__()
        self.columns = columns
        self.rows: list[Sequence[Cell]] = []
        self.bold = -1

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(self.columns)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.DisplayRole:
            return self.rows[index.row()][index.column()].text
        if role == _Role.FontRole and index.row() == self.bold:
            font = QFont()
            font.setWeight(QFont.Weight.DemiBold)
            return font
        return self._alignment(index.column()) if role == _Role.TextAlignmentRole else None

    def headerData(self, section: int, side: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if side != Qt.Orientation.Horizontal:
            return None
        column = self.columns[section]
        answers: dict[int, Any] = {
            _Role.DisplayRole: column.heading,
            _Role.ToolTipRole: column.help,
            _Role.TextAlignmentRole: self._alignment(section),
        }
        return answers.get(role)

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        flags = Qt.AlignmentFlag
        return flags.AlignVCenter | (
            flags.AlignRight if self.columns[column].width else flags.AlignLeft
        )


class _Sorted(QSortFilterProxyModel):
    def __init__(self, rows: _Rows) -> None:
        super().__init__()
        self._rows = rows
        self.setSourceModel(rows)

    def lessThan(self, left: Index, right: Index) -> bool:
        one, other = (self._rows.rows[index.row()][index.column()] for index in (left, right))
        if one.order is not None and other.order is not None:
            return one.order < other.order
        if one.order is None and other.order is None:
            return one.text.casefold() < other.text.casefold()
        return (other.order is None) == (self.sortOrder() == Qt.SortOrder.AscendingOrder)


class SortableTable(QTableView):
    """Rows are known by their place in what was given, whatever the order on show."""

    chosen = Signal(int)
    opened = Signal(int)

    def __init__(self, name: str, columns: Sequence[Column]) -> None:
        super().__init__()
        self._rows = _Rows(columns)
        self._sorted = _Sorted(self._rows)
        self._choosing = False
        self.setModel(self._sorted)
        make_plain(self, name, selectable=True)
        header = self.horizontalHeader()
        for index, column in enumerate(columns):
            modes = QHeaderView.ResizeMode
            header.setSectionResizeMode(index, modes.Interactive if column.width else modes.Stretch)
            header.resizeSection(index, column.width)
            self.addAction(f"Sort by {column.heading}", partial(self._sort_by, index))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.selectionModel().selectionChanged.connect(self._selected)
        self.activated.connect(
            lambda index: self.opened.emit(self._sorted.mapToSource(index).row())
        )

    def fill(self, rows: Sequence[Sequence[Cell]], bold: int = -1) -> None:
        self._rows.beginResetModel()
        self._rows.rows, self._rows.bold = list(rows), bold
        self._rows.endResetModel()

    def replace(self, row: int, cells: Sequence[Cell]) -> None:
        self._rows.rows[row] = cells
        self._rows.dataChanged.emit(self._rows.index(row, 0), self._rows.index(row, len(cells) - 1))

    def choose(self, *rows: int) -> None:
        """Select rows without firing `chosen`."""
        self._choosing, selection, flags = (
            True,
            self.selectionModel(),
            QItemSelectionModel.SelectionFlag,
        )
        selection.clearSelection()
        for row in rows:
            place = self._sorted.mapFromSource(self._rows.index(row, 0))
            selection.setCurrentIndex(place, flags.Select | flags.Rows)
        self._choosing = False

    def chosen_rows(self) -> list[int]:
        return [
            self._sorted.mapToSource(each).row() for each in self.selectionModel().selectedRows()
        ]

    def texts(self) -> list[list[str]]:
        """The rows as they are on show."""
        places = (self._sorted.index(row, 0) for row in range(self._sorted.rowCount()))
        rows = (self._rows.rows[self._sorted.mapToSource(place).row()] for place in places)
        return [[cell.text for cell in row] for row in rows]

    def _sort_by(self, column: int) -> None:
        """As a click on its heading does."""
        header, orders = self.horizontalHeader(), Qt.SortOrder
        now = header.sortIndicatorSection(), header.sortIndicatorOrder()
        again = now == (column, orders.AscendingOrder)
        self.sortByColumn(column, orders.DescendingOrder if again else orders.AscendingOrder)

    def _selected(self) -> None:
        if (rows := self.chosen_rows()) and not self._choosing:
            self.chosen.emit(rows[0])
