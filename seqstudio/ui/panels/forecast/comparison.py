"""Scenarios beside the base: a table and a small plot of their forecasts by period."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtGui import QColor, QFont, QPixmap
from PySide6.QtWidgets import QHeaderView, QTableView

from seqstudio.data.export import csv_blocks
from seqstudio.ui.panels.forecast.entry import decimals_for, signed, written
from seqstudio.ui.theme import SERIES_COLOURS, Colours, theme
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.plot import Plot
from seqstudio.ui.widgets.table import COMPACT_ROW_HEIGHT, Index, make_plain, plain_tip

_Role = Qt.ItemDataRole
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_TOP = QModelIndex()
_PADDING, _SWATCH, _WIDEST_NAME = 20, 10, 120
_MOST_DOTS = 26


@dataclass(frozen=True, eq=False)
class Comparison:
    """The forecast of one series or total in the base, which comes first, and in each scenario."""

    names: Sequence[str]
    chosen: int
    """The one on show."""
    titles: Sequence[str]
    values: np.ndarray
    """(scenarios, periods)"""
    whole_title: str
    wholes: np.ndarray
    """Each scenario's figure for the whole horizon."""

    @cached_property
    def decimals(self) -> int:
        return decimals_for(self.values)

    def difference(self, value: float, base: float) -> str:
        """With its sign. Empty if it is too small to show."""
        return signed(value - base, self.decimals) if round(value - base, self.decimals) else ""

    def sentence(self, index: int) -> str:
        """How a scenario compares with the base over the whole horizon."""
        value, base = self.wholes[index], self.wholes[0]
        start = f"“{self.names[index]}” comes to {written(value, self.decimals)}"
        if not (difference := self.difference(value, base)):
            return f"{start}, the same as the base."
        share = f" ({abs(value / base - 1):.1%})" if base > 0 else ""
        way = "more" if value > base else "less"
        return f"{start}, which is {difference[1:]}{share} {way} than the base."


def _colour(index: int) -> str:
    return SERIES_COLOURS[(index - 1) % len(SERIES_COLOURS)] if index else theme().colours.muted


class _Model(QAbstractTableModel):
    """The whole horizon and then each period, by scenario. The one on show has its difference."""

    def __init__(self) -> None:
        super().__init__()
        self.shown = Comparison((), 0, (), np.zeros((0, 0)), "", np.zeros(0))

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.shown.titles) + 1

    def columnCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.shown.names) + bool(self.shown.chosen)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        shown, row = self.shown, index.row()
        scenario, is_difference = self._column(index.column())
        figures = shown.values[:, row - 1] if row else shown.wholes
        value, base = figures[scenario], figures[0]
        if role == _Role.DisplayRole:
            return (
                shown.difference(value, base) if is_difference else written(value, shown.decimals)
            )
        if role == _Role.ToolTipRole and scenario and base > 0:
            return f"{value / base - 1:+z.1%} against the base"
        if role == _Role.FontRole and not row:
            font = QFont()
            font.setWeight(QFont.Weight.DemiBold)
            return font
        if role == _Role.ForegroundRole and is_difference:
            return QColor(theme().colours.muted)
        return _RIGHT if role == _Role.TextAlignmentRole else None

    def headerData(self, section: int, side: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if side == Qt.Orientation.Vertical:
            title = self.shown.titles[section - 1] if section else self.shown.whole_title
            return title.replace(" (", "\n(") if role == _Role.DisplayRole else None
        scenario, is_difference = self._column(section)
        if role == _Role.DecorationRole and not is_difference:
            swatch = QPixmap(_SWATCH, _SWATCH)
            swatch.fill(QColor(_colour(scenario)))
            return swatch
        name = "Change" if is_difference else self.shown.names[scenario]
        answers: dict[int, Any] = {
            _Role.DisplayRole: name,
            _Role.ToolTipRole: "Against the base" if is_difference else plain_tip(name),
            _Role.TextAlignmentRole: _RIGHT,
        }
        return answers.get(role)

    def _column(self, column: int) -> tuple[int, bool]:
        """A column's scenario, and whether it holds the difference from the base."""
        chosen = self.shown.chosen
        return column - (0 < chosen < column), bool(chosen) and column == chosen + 1


class ComparisonTable(QTableView):
    """The scenarios' figures. Its headings are also the key to the plot."""

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model()
        self.setModel(self._model)
        make_plain(self, "Scenarios compared", selectable=False)
        self.verticalHeader().setDefaultSectionSize(COMPACT_ROW_HEIGHT)
        self.verticalHeader().show()  # So that the periods stay while the scenarios scroll.
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)

    def fill(self, comparison: Comparison) -> None:
        model, scrolled = self._model, self.verticalScrollBar().value()
        model.beginResetModel()
        model.shown = comparison
        model.endResetModel()
        for column in range(model.columnCount()):
            self.setColumnWidth(column, self._width_of(column))
        tall = COMPACT_ROW_HEIGHT + self.fontMetrics().lineSpacing()
        for row, title in enumerate(comparison.titles, 1):
            if "(" in title:
                self.setRowHeight(row, tall)
        bar = self.verticalScrollBar()
        sides = self.verticalHeader().sizeHint().width() + bar.sizeHint().width() + 4
        self.setMaximumWidth(self.horizontalHeader().length() + sides)
        self.scrollTo(model.index(0, comparison.chosen + bool(comparison.chosen)))
        bar.setValue(scrolled)

    def _width_of(self, column: int) -> int:
        model, measure = self._model, self.fontMetrics().horizontalAdvance
        heading = partial(model.headerData, column, Qt.Orientation.Horizontal)
        swatch = 2 * _SWATCH if heading(_Role.DecorationRole) else 0
        # The first row is bold, which takes about a digit more.
        cells = (model.index(row, column).data() + "0" for row in (0, 1, model.rowCount() - 1))
        return max(min(measure(heading()), _WIDEST_NAME) + swatch, *map(measure, cells)) + _PADDING


class ComparisonPlot(Plot):
    """A line for the base and for each scenario. That of the one on show is heavier."""

    def __init__(self, banner: Banner) -> None:
        super().__init__("Scenarios", banner, small=True)
        self._shown: Comparison | None = None
        self._curves: list[pg.PlotDataItem] = []
        self.item.getAxis("left").write = written
        self.item.setMouseEnabled(x=False, y=False)
        self.item.layout.setRowFixedHeight(0, _SWATCH)  # The table's headings are its legend.
        self.item.vb.sigResized.connect(self._label_periods)
        self.restyle()

    def fill(self, comparison: Comparison) -> None:
        self._shown = comparison
        while len(self._curves) < len(comparison.names):
            self._curves.append(self.item.plot())
        for index, curve in enumerate(self._curves):
            curve.setVisible(index < len(comparison.names))
            curve.setData(comparison.values[index] if index < len(comparison.names) else [])
        widest = written(np.abs(comparison.values).max(), comparison.decimals)
        self.item.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance(f"-{widest}00"))
        self._label_periods()
        self.paint_with(theme().colours)
        self.reset_zoom()

    def reset_zoom(self) -> None:
        super().reset_zoom()
        if self._shown:
            self.item.setXRange(-0.5, len(self._shown.titles) - 0.5, padding=0)
            if self._shown.values.min() > 0:  # Or a change of 1% would fill the plot.
                self.item.setYRange(0, self._shown.values.max())

    def _label_periods(self) -> None:
        """As many as there is room for, away from the edges, where they would be cut off."""
        if shown := self._shown:
            titles = [each.partition(" (")[0] for each in shown.titles]
            width, count = self.fontMetrics().horizontalAdvance(titles[0]) + _PADDING, len(titles)
            every = math.ceil(count / max(1, self.item.vb.width() // width))
            places = range(every // 2, count - (every - 1) // 2, every)
            self.item.getAxis("bottom").setTicks([[(at, titles[at]) for at in places]])

    def paint_with(self, colours: Colours) -> None:
        if not (shown := self._shown):
            return
        has_dots = len(shown.titles) <= _MOST_DOTS
        for index, curve in enumerate(self._curves):
            colour, is_chosen = _colour(index), index == shown.chosen
            style = Qt.PenStyle.SolidLine if index else Qt.PenStyle.DashLine
            heavy = self.pen(colour, 2.5 if is_chosen else 1.5, style)
            curve.setPen(
                heavy if len(shown.titles) <= 4 * _MOST_DOTS else self.hairline(colour, style)
            )
            curve.setSymbol("o" if has_dots else None)
            curve.setSymbolSize(6 if is_chosen else 4)
            curve.setSymbolBrush(colour)
            curve.setSymbolPen(None)
            curve.setZValue(is_chosen)

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not (shown := self._shown):
            return None
        at = min(max(round(x), 0), len(shown.titles) - 1)
        figures = (written(value, shown.decimals) for value in shown.values[:, at])
        lines = (f"{name}: {figure}" for name, figure in zip(shown.names, figures, strict=True))
        return at, "\n".join([shown.titles[at], *lines])

    def csv(self) -> str:
        assert self._shown
        periods = zip(self._shown.titles, *self._shown.values.tolist(), strict=True)
        return "".join(csv_blocks([("period", *self._shown.names), *periods]))
