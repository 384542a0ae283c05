"""The rows of the tree: what is said of each total and series."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QTreeWidgetItem

from seqstudio.tasks.forecast.planning.outlook import in_percent
from seqstudio.tasks.forecast.planning.plan import Node
from seqstudio.tasks.forecast.results import POINT
from seqstudio.tasks.forecast.wording import rule_title
from seqstudio.ui.panels.forecast.assumptions import is_marked, open_assumption
from seqstudio.ui.panels.forecast.entry import decimals_for, written
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.units import with_unit
from seqstudio.ui.theme import Colours, glyph_icon, theme
from seqstudio.ui.widgets.table import plain_tip

NAME, SIGNS, PLAN, CHANGE, ERROR = range(5)
_SIGNS = (
    ("pencil", "own", "Has overrides or marks"),
    ("help-circle", "accent", "Has an assumption to check"),
    ("close-thick", "error", "Has unusual values"),
)
_SIGN_SIZE = 13
SIGNS_SIZE = QSize(_SIGN_SIZE * len(_SIGNS), _SIGN_SIZE)
_Role, _Align = Qt.ItemDataRole, Qt.AlignmentFlag


class TreeCells:
    """What the tree says of each node, worked out only when it is asked for."""

    def __init__(self, open_plan: OpenPlan) -> None:
        assert open_plan.hierarchy
        self._plan, self._hierarchy = open_plan, open_plan.hierarchy
        self._forecast = forecast = open_plan.forecast
        self._forecasts = forecast.forecasts if forecast else {}
        self._numbers: dict[tuple[Node, int], float] = {}
        self._changed = {each.node for each in open_plan.plan.marks}
        for each in open_plan.plan.overrides:
            if each.node not in self._changed and (not forecast or forecast.is_current(each)):
                self._changed.add(each.node)
        plan, leaves = open_plan.plan, self._hierarchy.leaves
        self._assumed, self._unusual = np.zeros((2, len(leaves)), bool)
        for at, node in enumerate(leaves):
            if made := self._forecasts.get(node):
                self._assumed[at] = open_assumption(plan, node, made) is not None
                self._unusual[at] = any(
                    not is_marked(plan, made.calendar, node, run) for run in made.anomalies
                )
        sample = [self.number(node, PLAN) for node in leaves[:: 1 + len(leaves) // 20]]
        self._decimals = decimals_for(np.array(sample))

    def _written(self, node: Node, value: float) -> str:
        """A share has decimals of its own, as it can stand beside far larger numbers."""
        series = self._forecasts[node].series
        if in_percent(series):
            return with_unit(series, value, 1)
        return written(value, None if series.bounds[1] == 1 else self._decimals)

    def number(self, node: Node, column: int) -> float:
        """What a column is sorted by. NaN if it is not known."""
        if (node, column) not in self._numbers:
            self._numbers[node, column] = self._number(node, column)
        return self._numbers[node, column]

    def _number(self, node: Node, column: int) -> float:
        if column == SIGNS:
            return sum(is_on / 2**at for at, is_on in enumerate(self.signs(node)))
        if not self._forecast or node not in self._forecasts:
            return math.nan
        if column == ERROR:
            test = self._forecasts[node].backtest
            return math.nan if not test or test.share is None else test.share
        if column == PLAN:
            return self._forecast.outline(node)[0]
        plan, last_year = self._beside_last_year(node)
        if in_percent(self._forecasts[node].series):
            return (plan - last_year) / 100
        return plan / last_year - 1 if last_year > 0 else math.nan

    def _beside_last_year(self, node: Node) -> tuple[float, float]:
        """The plan and last year. Of a horizon longer than a year, its first year is compared."""
        assert self._forecast
        plan, last_year = self._forecast.outline(node)
        own = self._forecasts[node]
        start = own.series.end + own.series.gap
        if not math.isnan(last_year) or (before := own.calendar.year_before(start)) is None:
            return plan, last_year
        if before < own.series.first or own.series.kind != "amount" or own.series.gap:
            return plan, math.nan
        first_year = self._forecast.forecast(node).bands[POINT, : start - before]
        return float(first_year.sum()), float(
            own.series.history()[before - start :][: len(first_year)].sum()
        )

    def text(self, node: Node, column: int) -> str:
        forecast = self._forecasts.get(node)
        if not forecast or (column == ERROR and not forecast.tested):
            return "…" if self._plan.busy else "–"
        if math.isnan(number := self.number(node, column)):
            return "–"
        if column == PLAN:
            return self._written(node, number)
        if column == ERROR:
            return f"{written(100 * number, 1)}%"
        decimals, unit = (1, " points") if in_percent(forecast.series) else (0, "%")
        sign = "+" if round(100 * number, decimals) > 0 else ""
        return f"{sign}{written(100 * number, decimals)}{unit}"

    def remark(self, node: Node) -> str:
        """What must not be missed about a series, to go after its name."""
        remarks = (
            ["stopped"] if not node.is_total and self._hierarchy.series(node)[0].stopped else []
        )
        if (forecast := self._forecasts.get(node)) and (rule := forecast.replaced):
            title = rule_title(rule.rule, forecast.calendar, self._hierarchy.table.season)
            remarks.append(f"{title}, not {rule.method}")
        return f" ({'; '.join(remarks)})" if remarks else ""

    def signs(self, node: Node) -> tuple[bool, bool, bool]:
        """Those of a total are those of anything in it."""
        members = self._hierarchy.members[node]
        changed = node in self._changed or (node.is_total and any(map(node.holds, self._changed)))
        return changed, bool(self._assumed[members].any()), bool(self._unusual[members].any())

    def explanation(self, node: Node, column: int) -> list[str]:
        forecast = self._forecasts.get(node)
        if column == NAME:
            return [self._hierarchy.name(node) + self.remark(node)]
        if column == SIGNS:
            return [sign[2] for sign, is_on in zip(_SIGNS, self.signs(node), strict=True) if is_on]
        if column == ERROR:
            return [forecast.verdict(), forecast.details()] if forecast and forecast.tested else []
        if column == CHANGE and not math.isnan(self.number(node, CHANGE)):
            plan, last = (self._written(node, each) for each in self._beside_last_year(node))
            return [f"{plan}, against {last} a year earlier"]
        return []


class TreeItem(QTreeWidgetItem):
    """A row that asks for its cells when it is drawn, so that thousands cost little."""

    def __init__(self, node: Node, title: str, cells: Callable[[], TreeCells]) -> None:
        super().__init__()
        self.node, self._title, self._cells = node, title, cells

    def data(self, column: int, role: int) -> Any:
        match role:
            case _Role.DisplayRole if column == NAME:
                return self._title + self._cells().remark(self.node)
            case _Role.DisplayRole if column != SIGNS:
                return self._cells().text(self.node, column)
            case _Role.DecorationRole if column == SIGNS:
                return _signs_icon(self._cells().signs(self.node), theme().colours)
            case _Role.AccessibleTextRole if column == SIGNS:
                return ". ".join(self._cells().explanation(self.node, column))
            case _Role.ToolTipRole:
                return plain_tip(*self._cells().explanation(self.node, column))
            case _Role.TextAlignmentRole if column >= PLAN:
                return _Align.AlignRight | _Align.AlignVCenter
            case _Role.ForegroundRole if column > PLAN:
                return QColor(theme().colours.muted)
        return None


@cache
def _signs_icon(signs: tuple[bool, ...], colours: Colours) -> QIcon | None:
    """The signs side by side, each in a place of its own."""
    if not any(signs):
        return None
    size = 2 * _SIGN_SIZE  # Sharp at 200%.
    picture = QPixmap(size * len(signs), size)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        for at, (name, colour, _) in enumerate(_SIGNS):
            if signs[at]:
                icon = glyph_icon(name, getattr(colours, colour))
                icon.paint(painter, at * size, 0, size, size)
    both = QIcon(picture)
    both.addPixmap(picture, QIcon.Mode.Selected)
    return both
