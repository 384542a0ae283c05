"""A read-only table of text."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTableView, QTableWidget, QTableWidgetItem

ROW_HEIGHT = 28


def make_plain(table: QTableView, name: str, selectable: bool) -> None:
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


class TextTable(QTableWidget):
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
