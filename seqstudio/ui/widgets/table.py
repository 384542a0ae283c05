"""Read-only tables."""

from collections.abc import Sequence
from functools import partial
from html import escape
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QHeaderView, QTableView, QTableWidget, QTableWidgetItem, QWidget

from seqstudio.ui.widgets.basics import delayed

ROW_HEIGHT, COMPACT_ROW_HEIGHT = 28, 25
Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_TOP = QModelIndex()
_RESORT_MILLISECONDS, _ROW_PADDING = 200, 8


def plain_tip(*lines: str) -> str:
    """A tooltip that wraps, and in which nothing that a user wrote is taken for HTML."""
    text = "\n".join(filter(None, lines))
    return f'<p style="white-space: pre-wrap">{escape(text)}</p>' if text else ""


def make_plain(table: QTableView, name: str, selectable: bool) -> None:
    """Make a table read-only, with whole-row selection and no grid."""
    table.setAccessibleName(name)
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.setTabKeyNavigation(False)
    table.setEditTriggers(QTableView.EditTrigger.NoEditTriggers)
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    modes = QTableView.SelectionMode
    table.setSelectionMode(modes.SingleSelection if selectable else modes.NoSelection)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
    table.horizontalHeader().setHighlightSections(False)


def sort_actions(view: QWidget, header: QHeaderView, headings: Sequence[str]) -> None:
    """Give a view a menu that sorts as a click on a heading does, for the keyboard."""

    def sort_by(column: int) -> None:
        up, down = Qt.SortOrder.AscendingOrder, Qt.SortOrder.DescendingOrder
        again = (header.sortIndicatorSection(), header.sortIndicatorOrder()) == (column, up)
        header.setSortIndicator(column, down if again else up)

    for index, heading in enumerate(headings):
        view.addAction(f"Sort by {' '.join(heading.split())}", partial(sort_by, index))
    view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)


class TextTable(QTableWidget):
    """A small table of text."""

    def __init__(self, name: str, selectable: bool = False) -> None:
        super().__init__()
        make_plain(self, name, selectable)
        self._numeric: Sequence[int] = ()

    def fill(
        self,
        headings: Sequence[str],
        rows: Sequence[Sequence[str]],
        wide: Sequence[int] | None = None,
        numeric: Sequence[int] = (),
    ) -> None:
        """The `wide` columns (by default all) share the room that the others leave."""
        self._numeric = numeric
        self.setRowCount(0)
        self.setColumnCount(len(headings))
        modes = QHeaderView.ResizeMode
        for index, heading in enumerate(headings):
            self.setHorizontalHeaderItem(index, self._item(heading, index))
            stretches = wide is None or index in wide
            mode = modes.Stretch if stretches else modes.ResizeToContents
            self.horizontalHeader().setSectionResizeMode(index, mode)
        for cells in rows:
            self.append(cells)

    def append(self, cells: Sequence[str]) -> None:
        self.insertRow(self.rowCount())
        for index, cell in enumerate(cells):
            self.setItem(self.rowCount() - 1, index, self._item(cell, index))

    def _item(self, text: str, index: int) -> QTableWidgetItem:
        item = QTableWidgetItem(text)
        side = Qt.AlignmentFlag.AlignRight if index in self._numeric else Qt.AlignmentFlag.AlignLeft
        item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
        return item


class Column(NamedTuple):
    """A column of a `SortableTable`."""

    heading: str
    help: str = ""
    width: int = 0
    """For numbers. A column with none holds text, and shares the spare room."""


class Cell(NamedTuple):
    """A cell of a `SortableTable`."""

    text: str
    order: float | None = None
    """What a column of numbers is sorted by. Cells with none come last."""
    help: str = ""


class _Rows(QAbstractTableModel):
    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__()
        self.columns = columns
        self.rows: list[Sequence[Cell]] = []
        self.bold = -1
        self.order: list[int] = []
        """The rows, as they are on show."""

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(self.columns)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.DisplayRole:
            return self.rows[self.order[index.row()]][index.column()].text
        if role == _Role.ToolTipRole:
            return plain_tip(self.rows[self.order[index.row()]][index.column()].help)
        if role == _Role.FontRole and self.order[index.row()] == self.bold:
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

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Here, and not in a proxy model, which would call back for every comparison."""
        self.layoutAboutToBeChanged.emit()
        held, before = self.persistentIndexList(), self.order
        self.order = self.ordered(column, order)
        moved = [self.index(self.order.index(before[i.row()]), i.column()) for i in held]
        self.changePersistentIndexList(held, moved)
        self.layoutChanged.emit()

    def ordered(self, column: int, order: Qt.SortOrder) -> list[int]:
        if not 0 <= column < len(self.columns):
            return list(range(len(self.rows)))
        cells = list(enumerate(row[column] for row in self.rows))
        reverse = order == Qt.SortOrder.DescendingOrder
        numbers = {row: cell.order for row, cell in cells if cell.order is not None}
        texts = {row: cell.text.casefold() for row, cell in cells if cell.order is None}
        return [
            *sorted(numbers, key=numbers.__getitem__, reverse=reverse),
            *sorted(texts, key=texts.__getitem__, reverse=reverse),
        ]

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        flags = Qt.AlignmentFlag
        return flags.AlignVCenter | (
            flags.AlignRight if self.columns[column].width else flags.AlignLeft
        )


class SortableTable(QTableView):
    """A table that sorts by any column, and stays quick with thousands of rows.

    Rows are known by their place in what was given, whatever the order on show.
    """

    chosen = Signal(int)
    opened = Signal(int)

    def __init__(self, name: str, columns: Sequence[Column]) -> None:
        super().__init__()
        self._rows = _Rows(columns)
        self._resort = delayed(
            self, _RESORT_MILLISECONDS, lambda: self._rows.sort(*self._sorting())
        )
        self._choosing = False
        self.setModel(self._rows)
        make_plain(self, name, selectable=True)
        header = self.horizontalHeader()
        for index, column in enumerate(columns):
            modes = QHeaderView.ResizeMode
            header.setSectionResizeMode(index, modes.Interactive if column.width else modes.Stretch)
            header.resizeSection(index, column.width)
        sort_actions(self, header, [column.heading for column in columns])
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.selectionModel().selectionChanged.connect(self._selected)
        self.activated.connect(lambda index: self.opened.emit(self._rows.order[index.row()]))

    def wrap(self) -> None:
        """Show long cells whole. Only the rows in view are measured, as there can be thousands."""
        self.setWordWrap(True)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        fitting, rows = delayed(self, 0, self._fit_rows), self._rows
        changes = rows.modelReset, rows.layoutChanged, self.horizontalHeader().sectionResized
        for signal in (*changes, self.verticalScrollBar().valueChanged):
            signal.connect(lambda *_: fitting.start())

    def _fit_rows(self) -> None:
        for place in range(max(self.rowAt(0), 0), self._rows.rowCount()):
            if self.rowViewportPosition(place) > self.screen().size().height():
                break
            self.setRowHeight(place, max(self.sizeHintForRow(place) + _ROW_PADDING, ROW_HEIGHT))

    def fill(self, rows: Sequence[Sequence[Cell]], bold: int = -1) -> None:
        self._rows.beginResetModel()
        self._rows.rows, self._rows.bold = list(rows), bold
        self._rows.order = self._rows.ordered(*self._sorting())
        self._rows.endResetModel()

    def rename(self, column: int, heading: str) -> None:
        columns = self._rows.columns = list(self._rows.columns)
        columns[column] = columns[column]._replace(heading=heading)
        self._rows.headerDataChanged.emit(Qt.Orientation.Horizontal, column, column)

    def replace(self, row: int, cells: Sequence[Cell]) -> None:
        self._rows.rows[row] = cells
        self.viewport().update()
        if not self._resort.isActive():
            self._resort.start()

    def choose(self, *rows: int) -> None:
        """Select rows without firing `chosen`."""
        self._choosing, selection, flags = (
            True,
            self.selectionModel(),
            QItemSelectionModel.SelectionFlag,
        )
        selection.clearSelection()
        for row in rows:
            place = self._rows.index(self._rows.order.index(row), 0)
            selection.setCurrentIndex(place, flags.Select | flags.Rows)
        self._choosing = False

    def chosen_rows(self) -> list[int]:
        return [self._rows.order[each.row()] for each in self.selectionModel().selectedRows()]

    def texts(self) -> list[list[str]]:
        """The rows as they are on show."""
        return [[cell.text for cell in self._rows.rows[row]] for row in self._rows.order]

    def _sorting(self) -> tuple[int, Qt.SortOrder]:
        header = self.horizontalHeader()
        return header.sortIndicatorSection(), header.sortIndicatorOrder()

    def _selected(self) -> None:
        if (rows := self.chosen_rows()) and not self._choosing:
            self.chosen.emit(rows[0])
