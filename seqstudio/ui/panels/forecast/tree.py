"""The tree of a plan's totals and series, in which one is chosen."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem

from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.plan import Node
from seqstudio.tasks.forecast.wording import error_title
from seqstudio.ui.panels.forecast.entry import decimals_for, written
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import PlanView
from seqstudio.ui.theme import glyph_icon, theme
from seqstudio.ui.widgets.basics import column, combo, frame, row
from seqstudio.ui.widgets.table import plain_tip, sort_actions

NAME, SIGNS, PLAN, CHANGE, ERROR = range(5)
_TITLES = ("Series", "Signs", "Plan", "Change on last year", "Error")
_HELP = (
    "",
    "Signs for overrides, for an assumption to check, and for unusual values",
    "Over the whole horizon, with your overrides and scenario",
    "The plan against the same period a year earlier",
    "How far forecasts of the past were off, as a share of what happened. Point at one for MASE",
)
_SIGNS = (
    ("pencil", "own", "Has overrides"),
    ("help-circle", "accent", "Has an assumption to check"),
    ("close-thick", "error", "Has unusual values"),
)
_SIGN_SIZE = 13
_CELL_PADDING, _MIN_NAME_WIDTH = 22, 150
_Role, _Align = Qt.ItemDataRole, Qt.AlignmentFlag


class _Cells:
    """What the tree says of each node, worked out only when it is asked for."""

    def __init__(self, open_plan: OpenPlan) -> None:
        assert open_plan.hierarchy
        self._plan, self._hierarchy = open_plan, open_plan.hierarchy
        self._forecast = forecast = open_plan.forecast
        self._forecasts = forecast.forecasts if forecast else {}
        self._overridden = {each.node for each in open_plan.plan.overrides}
        series = self._hierarchy.leaves
        made = [self._forecasts.get(node) for node in series]
        self._assumed = np.array([bool(each and each.assumption) for each in made])
        self._unusual = np.array([bool(each and each.anomalies) for each in made])
        sample = [self.number(node, PLAN) for node in series[:: 1 + len(series) // 20]]
        self._decimals = decimals_for(np.array(sample))

    def number(self, node: Node, column: int) -> float:
        """What a column is sorted by. NaN if it is not known."""
        if column == SIGNS:
            return sum(is_on / 2**at for at, is_on in enumerate(self.signs(node)))
        if not self._forecast or node not in self._forecasts:
            return math.nan
        if column == ERROR:
            test = self._forecasts[node].backtest
            return math.nan if not test or test.share is None else test.share
        plan, last_year = self._forecast.outline(node)
        if column == PLAN:
            return plan
        return plan / last_year - 1 if last_year > 0 else math.nan

    def text(self, node: Node, column: int) -> str:
        forecast = self._forecasts.get(node)
        if not forecast or (column == ERROR and not forecast.tested):
            return "…" if self._plan.busy else "–"
        if math.isnan(number := self.number(node, column)):
            return "–"
        if column == PLAN:
            return written(number, self._decimals)
        sign = "+" if column == CHANGE and round(100 * number) > 0 else ""
        return f"{sign}{written(100 * number, 0)}%"

    def remark(self, node: Node) -> str:
        """What must not be missed about a series, to go after its name."""
        remarks = (
            ["stopped"] if not node.is_total and self._hierarchy.series(node)[0].stopped else []
        )
        if (forecast := self._forecasts.get(node)) and (rule := forecast.replaced):
            remarks.append(f"{rule.rule}, not {rule.method}")
        return f" ({'; '.join(remarks)})" if remarks else ""

    def signs(self, node: Node) -> tuple[bool, bool, bool]:
        """Those of a total are those of anything in it."""
        members = self._hierarchy.members[node]
        overridden = node in self._overridden or (
            node.is_total and any(map(node.holds, self._overridden))
        )
        return overridden, bool(self._assumed[members].any()), bool(self._unusual[members].any())

    def explanation(self, node: Node, column: int) -> list[str]:
        forecast = self._forecasts.get(node)
        if column == NAME:
            return [self._hierarchy.name(node) + self.remark(node)]
        if column == SIGNS:
            return [sign[2] for sign, is_on in zip(_SIGNS, self.signs(node), strict=True) if is_on]
        if column == ERROR:
            return [forecast.verdict(), forecast.details()] if forecast and forecast.tested else []
        if self._forecast and forecast and not math.isnan(last := self._forecast.outline(node)[1]):
            return [f"Same period last year: {written(last, self._decimals)}"]
        return []


class _Item(QTreeWidgetItem):
    """A row that asks for its cells when it is drawn, so that thousands cost little."""

    def __init__(self, node: Node, title: str, cells: Callable[[], _Cells]) -> None:
        super().__init__()
        self.node, self._title, self._cells = node, title, cells

    def data(self, column: int, role: int) -> Any:
        match role:
            case _Role.DisplayRole if column == NAME:
                return self._title + self._cells().remark(self.node)
            case _Role.DisplayRole if column != SIGNS:
                return self._cells().text(self.node, column)
            case _Role.DecorationRole if column == SIGNS:
                return _signs_icon(self._cells().signs(self.node))
            case _Role.AccessibleTextRole if column == SIGNS:
                return ". ".join(self._cells().explanation(self.node, column))
            case _Role.ToolTipRole:
                return plain_tip(*self._cells().explanation(self.node, column))
            case _Role.TextAlignmentRole if column >= PLAN:
                return _Align.AlignRight | _Align.AlignVCenter
            case _Role.ForegroundRole if column > PLAN:
                return QColor(theme().colours.muted)
        return None


def _signs_icon(signs: Sequence[bool]) -> QIcon | None:
    """The signs side by side, each in a place of its own."""
    if not any(signs):
        return None
    size = 2 * _SIGN_SIZE  # Sharp at 200%.
    picture = QPixmap(size * len(signs), size)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        for at, (name, colour, _) in enumerate(_SIGNS):
            if signs[at]:
                icon = glyph_icon(name, getattr(theme().colours, colour))
                icon.paint(painter, at * size, 0, size, size)
    both = QIcon(picture)
    both.addPixmap(picture, QIcon.Mode.Selected)
    return both


class SeriesTree(PlanView):
    """Every total and series with its plan and error. A total gets its rows when opened."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self._cells: _Cells | None = None
        self._nodes: list[Node] = []
        self._names: list[tuple[Node, str]] = []
        self._items: dict[Node, _Item] = {}
        self._expanded: set[Node] = set()
        self._chosen: Node | None = None
        self._was_final = False
        self.search = QLineEdit(placeholderText="Search the series", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the series")
        self.grouping = combo("Group by")
        self.grouping.setMinimumContentsLength(14)
        self.view = QTreeWidget(columnCount=len(_TITLES), uniformRowHeights=True, indentation=16)
        self.view.setAccessibleName("Totals and series")
        self.view.setAllColumnsShowFocus(True)
        self.view.setIconSize(QSize(_SIGN_SIZE * len(_SIGNS), _SIGN_SIZE))
        self._set_up_header()
        tools = frame(row((self.search, 1), self.grouping, gap=6), "tools")
        self.setLayout(column(tools, (self.view, 1), gap=2))
        self.search.textChanged.connect(self._build)
        self.search.returnPressed.connect(self._choose_first)
        self.grouping.activated.connect(self._build)
        self.view.itemExpanded.connect(self._opened)
        self.view.itemCollapsed.connect(lambda item: self._expanded.discard(item.node))
        self.view.currentItemChanged.connect(lambda item: item and self._choose(item.node))

    def refresh(self) -> None:
        plan, hierarchy = self.open_plan, self._hierarchy
        self._cells = None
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
        if self._nodes and self._nodes == self._hierarchy.nodes:
            self._fit_columns()

    @property
    def _hierarchy(self) -> Hierarchy:
        assert self.open_plan.hierarchy
        return self.open_plan.hierarchy

    def _current_cells(self) -> _Cells:
        self._cells = self._cells or _Cells(self.open_plan)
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
        largest = [cells.text(node, PLAN) for node in self._hierarchy.roots()[:20]]
        used = self.view.iconSize().width() + 14
        self.view.setColumnWidth(SIGNS, used)
        for at in (PLAN, CHANGE, ERROR):
            texts = [*titles.text(at).split("\n"), *([*largest, "000,000"] if at == PLAN else [])]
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
        with QSignalBlocker(self.search):
            self.search.clear()
        self._chosen = None
        self._build()

    def _build(self) -> None:
        if not self._nodes:
            return
        self._items = {}
        with QSignalBlocker(self.view):
            self.view.clear()
        if words := self.search.text().casefold().split():
            self._add(self.view.invisibleRootItem(), self._matches(words), self._hierarchy.name)
        else:
            self._add(self.view.invisibleRootItem(), self._hierarchy.roots(), self._hierarchy.name)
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
        items = [_Item(node, titles[node], self._current_cells) for node in self._sorted(titles)]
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

    def _opened(self, item: _Item) -> None:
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

    def _choose(self, node: Node) -> None:
        self._chosen = node
        self.open_plan.select(node)

    def _choose_first(self) -> None:
        if first := self.view.topLevelItem(0):
            self.view.setCurrentItem(first)
            self.view.setFocus()


def _title_within(total: Node, part: Node) -> str:
    """The keys that tell a part from the others of its total."""
    pairs = zip(total.keys, part.keys, strict=True)
    return " / ".join(key or "(blank)" for outer, key in pairs if outer is None and key is not None)
