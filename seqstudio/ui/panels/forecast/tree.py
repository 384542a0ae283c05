"""The tree of a plan's totals and series, in which one is chosen."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem

from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.plan import Node
from seqstudio.tasks.forecast.wording import error_title
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import PlanView
from seqstudio.ui.panels.forecast.tree_rows import (
    CHANGE,
    ERROR,
    NAME,
    PLAN,
    SIGNS,
    SIGNS_SIZE,
    TreeCells,
    TreeItem,
)
from seqstudio.ui.widgets.basics import column, combo, frame, label, row
from seqstudio.ui.widgets.table import plain_tip, sort_actions

_TITLES = ("Series", "Signs", "Plan", "Change on last year", "Error")
_HELP = (
    "",
    "Signs for your changes, and for an assumption or unusual values that you have yet to check",
    "Over the whole horizon, with your overrides and scenario",
    "The plan against the same period a year earlier. Of a longer horizon, its first year",
    "How far forecasts of the past were off, as a share of what happened. Point at one for MASE",
)
_CELL_PADDING, _MIN_NAME_WIDTH = 22, 130
_MAX_MATCHES = 300
_Align = Qt.AlignmentFlag


class SeriesTree(PlanView):
    """Every total and series with its plan and error. A total gets its rows when opened."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self._cells: TreeCells | None = None
        self._state: object = None
        self._nodes: list[Node] = []
        self._names: list[tuple[Node, str]] = []
        self._items: dict[Node, TreeItem] = {}
        self._expanded: set[Node] = set()
        self._chosen: Node | None = None
        self._was_final = False
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the series")
        self.found = label(role="muted", wrap=True)
        self.found.hide()
        self.grouping = combo("Group by")
        self.grouping.setMinimumContentsLength(14)
        self.view = QTreeWidget(columnCount=len(_TITLES))
        self.view.setUniformRowHeights(True)
        self.view.setIndentation(14)
        self.view.setAccessibleName("Totals and series")
        self.view.setAllColumnsShowFocus(True)
        self.view.setIconSize(SIGNS_SIZE)
        self._set_up_header()
        tools = frame(row((self.search, 1), self.grouping, gap=6), "tools")
        self.setLayout(column(tools, (self.view, 1), self.found, gap=2))
        self.search.textChanged.connect(self._rearrange)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search.setFocus)
        self.search.returnPressed.connect(self._choose_first)
        self.grouping.activated.connect(self._rearrange)
        self.view.itemExpanded.connect(self._opened)
        self.view.itemCollapsed.connect(lambda item: self._expanded.discard(item.node))
        self.view.itemSelectionChanged.connect(self._choose)

    def refresh(self) -> None:
        plan, hierarchy = self.open_plan, self._hierarchy
        if (state := (hierarchy, plan.forecast, plan.plan)) != self._state:
            self._state, self._cells = state, None
        # Rows that moved at each new figure would slip from under the pointer.
        is_final = plan.complete and not plan.busy
        is_sorted_anew = is_final and not self._was_final and self._sorting()[0] > NAME
        self._was_final = is_final
        if hierarchy.nodes != self._nodes:
            self._start(hierarchy)
        elif is_sorted_anew:
            self._build()
        if plan.node != self._chosen:
            self._reveal(plan.node)
        title = error_title(hierarchy.table.calendar).capitalize().replace(" past", "\npast")
        self.view.headerItem().setText(ERROR, title)
        self._fit_columns()
        self.view.viewport().update()

    def texts(self) -> list[list[str]]:
        """The rows that are open, from the top: name, plan, change and error."""
        rows, item = [], self.view.topLevelItem(0)
        while item:
            rows.append([item.text(at) for at in (NAME, PLAN, CHANGE, ERROR)])
            item = self.view.itemBelow(item)
        return rows

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.open_plan.hierarchy and self._nodes == self.open_plan.hierarchy.nodes:
            self._fit_columns()

    @property
    def _hierarchy(self) -> Hierarchy:
        assert self.open_plan.hierarchy
        return self.open_plan.hierarchy

    def _current_cells(self) -> TreeCells:
        self._cells = self._cells or TreeCells(self.open_plan)
        return self._cells

    def _set_up_header(self) -> None:
        header, titles = self.view.header(), self.view.headerItem()
        for at, title in enumerate(_TITLES):
            titles.setText(at, "" if at == SIGNS else title.replace(" last", "\nlast"))
            titles.setToolTip(at, plain_tip(_HELP[at]))
            side = _Align.AlignRight if at >= PLAN else _Align.AlignLeft
            titles.setTextAlignment(at, side | _Align.AlignBottom)
        header.setStretchLastSection(False)
        header.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        header.setSectionsMovable(False)
        header.setSectionsClickable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        header.sortIndicatorChanged.connect(self._build)
        sort_actions(self.view, header, _TITLES)

    def _fit_columns(self) -> None:
        """Where there is little room, the last columns give way to the names."""
        cells, titles, measure = self._current_cells(), self.view.headerItem(), self.fontMetrics()
        roots = self._hierarchy.roots()[:20]
        used = self.view.iconSize().width() + 12
        self.view.setColumnWidth(SIGNS, used)
        for at in (PLAN, CHANGE, ERROR):
            texts = [*titles.text(at).split("\n"), *(cells.text(node, at) for node in roots)]
            texts.append("000,000")
            width = max(map(measure.horizontalAdvance, texts)) + _CELL_PADDING
            used += width
            self.view.setColumnHidden(at, at > PLAN and used + _MIN_NAME_WIDTH > self.width())
            self.view.setColumnWidth(at, width)

    def _start(self, hierarchy: Hierarchy) -> None:
        """Take another set of series."""
        self._nodes, self._names, chosen = hierarchy.nodes, [], self.grouping.currentData()
        self.grouping.clear()
        keys = hierarchy.table.keys if hierarchy.totals else ()
        for key in keys:
            self.grouping.addItem(f"Group by {key}", key)
        self.grouping.setCurrentIndex(max(self.grouping.findData(chosen), 0))
        self.grouping.setVisible(len(keys) > 1)
        roots = hierarchy.roots()
        self._expanded |= set(roots) if len(roots) == 1 else set()
        # Blocking its signals would leave its clear button on show.
        self.search.textChanged.disconnect(self._rearrange)
        self.search.clear()
        self.search.textChanged.connect(self._rearrange)
        self._chosen = None
        self._build()

    def _rearrange(self) -> None:
        self._build()
        self._reveal(self.open_plan.node)

    def _build(self) -> None:
        if not self._nodes:
            return
        self._items = {}
        with QSignalBlocker(self.view):
            self.view.clear()
        words = self.search.text().casefold().split()
        nodes = self._matches(words) if words else self._hierarchy.roots()
        shown = nodes[:_MAX_MATCHES] if words else nodes
        self._add(self.view.invisibleRootItem(), shown, self._hierarchy.name)
        more = f"The first {_MAX_MATCHES} of {len(nodes):,} matches. Type more to narrow them."
        self.found.setText(more if nodes else "No series has that in its name.")
        self.found.setVisible(not nodes or len(shown) < len(nodes))
        self.view.setRootIsDecorated(bool(self._hierarchy.totals) and not words)
        if self._chosen:
            self._mark_chosen(self._chosen)

    def _matches(self, words: Sequence[str]) -> list[Node]:
        hierarchy = self._hierarchy
        self._names = self._names or [
            (each, hierarchy.name(each).casefold()) for each in self._nodes
        ]
        return [node for node, name in self._names if all(word in name for word in words)]

    def _add(
        self, parent: QTreeWidgetItem, nodes: Iterable[Node], title: Callable[[Node], str]
    ) -> None:
        titles, is_flat = {node: title(node) for node in nodes}, bool(self.search.text().strip())
        items = [TreeItem(node, titles[node], self._current_cells) for node in self._sorted(titles)]
        totals = [] if is_flat else [item for item in items if item.node.is_total]
        for item in totals:
            item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
        parent.addChildren(items)
        self._items |= {item.node: item for item in items}
        for item in totals:
            if item.node in self._expanded:
                item.setExpanded(True)

    def _sorting(self) -> tuple[int, bool]:
        header = self.view.header()
        is_descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        return header.sortIndicatorSection(), is_descending

    def _sorted(self, titles: dict[Node, str]) -> list[Node]:
        """In the order of the chosen column, with unknown figures last."""
        column, is_descending = self._sorting()
        if column < NAME:
            return list(titles)
        if column == NAME:
            return sorted(titles, key=lambda node: titles[node].casefold(), reverse=is_descending)
        nodes, cells = list(titles), self._current_cells()
        numbers = np.array([cells.number(node, column) for node in nodes])
        return [nodes[at] for at in np.argsort(-numbers if is_descending else numbers, stable=True)]

    def _opened(self, item: TreeItem) -> None:
        self._expanded.add(item.node)
        if not item.childCount():
            first = [self.grouping.currentData()] if self.grouping.count() else []
            children = self._hierarchy.children(item.node, first)
            self._add(item, children, partial(_title_within, item.node))

    def _reveal(self, node: Node) -> None:
        """Open the totals above a node that was chosen elsewhere."""
        opened: set[Node] = set()
        while node not in self._items:
            above = (each for each in self._items if each not in opened and each.holds(node))
            if (total := next(above, None)) is None:
                break
            opened.add(total)
            if not self.search.text().strip():
                self._items[total].setExpanded(True)
        self._mark_chosen(node)
        if item := self._items.get(node):
            self.view.scrollToItem(item)

    def _mark_chosen(self, node: Node) -> None:
        self._chosen = node
        if item := self._items.get(node):
            self.view.setCurrentItem(item)
        else:
            self.view.selectionModel().clear()

    def _choose(self) -> None:
        for item in self.view.selectedItems():
            assert isinstance(item, TreeItem)
            self._chosen = item.node
            self.open_plan.select(item.node)

    def _choose_first(self) -> None:
        if first := self.view.topLevelItem(0):
            self.view.setCurrentItem(first)
            self.view.setFocus()


def _title_within(total: Node, part: Node) -> str:
    """The keys that tell a part from the others of its total."""
    pairs = zip(total.keys, part.keys, strict=True)
    return " / ".join(key or "(blank)" for outer, key in pairs if outer is None and key is not None)
