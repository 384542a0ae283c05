"""The tab that shows earlier forecasts and overrides against what happened."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from seqstudio.data.export import to_csv
from seqstudio.data.tables.calendars import Calendar
from seqstudio.tasks.forecast.planning.periods import step_titles
from seqstudio.tasks.forecast.planning.tracking import (
    Outcome,
    OverrideOutcome,
    TrackRecord,
    happened,
    period_title,
    track_record,
    usable_issues,
)
from seqstudio.ui.panels.forecast.entry import decimals_for, written
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.theme import Colours, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import DropZone, column, combo, frame, label, row
from seqstudio.ui.widgets.plot import Plot
from seqstudio.ui.widgets.table import ROW_HEIGHT, Cell, Column, SortableTable

_OUTCOMES = (
    Column("Period"),
    Column("Data up to", "The last period that was known when the forecast was made"),
    Column("Model", "The model’s own forecast", 84),
    Column("Plan", "With your overrides and your scenario", 84),
    Column("Happened", "", 92),
    Column("Miss", "Above zero if the plan was too high", 84),
    Column("In band", "Whether what happened was inside the 80% band", 76),
)
_OVERRIDES = (
    Column("Override of"),
    Column("Note"),
    Column("Model", "The figure that it replaced", 84),
    Column("Yours", "", 84),
    Column("Happened", "", 92),
    Column("Gain", "How much nearer it was than the model", 84),
    Column("Result", "", 76),
)
_STEPS_OF_CONTEXT, _MOST_DOTS, _MOST_TICKS, _MOST_ROWS = 12, 60, 5, 4


class TrackRecordView(QStackedWidget):
    """The track record of the selected series or total. It is only worked out while on show."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__()
        self._open = open_plan
        self._shown: object = None
        self.record = TrackRecord()
        self.banner = Banner()
        self.summary = label(wrap=True)
        self.name = label(role="heading", wrap=True)
        self.issue = combo("Which forecast")
        self.issue.setMinimumWidth(250)
        self.plot = TrackPlot(self.banner)
        self.outcomes = SortableTable("Forecasts against what happened", _OUTCOMES)
        self.overrides = SortableTable("Overrides against what happened", _OVERRIDES)
        advice = (
            "When newer figures have come, press Refresh or drop the new file here. This forecast "
            "and your overrides are then compared with what happened."
        )
        self.addWidget(DropZone("history", "No track record yet", advice))
        parts = row((self.name, 1), self.issue), self.summary, (self.plot, 1)
        self.addWidget(frame(column(self.banner, *parts, self.outcomes, self.overrides, gap=6)))
        self.issue.currentIndexChanged.connect(lambda: self._show())
        open_plan.changed.connect(self._show)
        open_plan.selected.connect(self._show)

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def _show(self) -> None:
        plan, node = self._open, self._open.node
        forecast = plan.forecast if plan.has(node) else None
        state = plan.table, id(plan.issues), node, plan.complete, not forecast
        if not self.isVisible() or (state, self.issue.currentData()) == self._shown:
            return
        issues = usable_issues(plan.issues, plan.table) if plan.table else []
        self.setCurrentIndex(int(bool(issues)))
        if not (issues and plan.table and plan.hierarchy):
            return
        calendar = plan.table.calendar
        self._list_issues(calendar, [each.until for each in issues])
        self._shown = state, (until := self.issue.currentData())
        issues = [each for each in issues if until in ("", each.until)]
        self.record = record = track_record(issues, forecast, [node]) if forecast else TrackRecord()
        self.name.setText(plan.hierarchy.name(node))
        nothing = "No earlier forecast covers what has happened to it since."
        self.summary.setText(record.summary() or (nothing if forecast else plan.status))
        self.plot.show_record(calendar, record, happened(forecast, node) if forecast else {})
        decimals = decimals_for(np.array([each.actual for each in record.outcomes], float))
        _fill(self.outcomes, [_outcome_cells(each, decimals) for each in record.outcomes[::-1]])
        _fill(self.overrides, list(map(_override_cells, record.overrides[::-1])))

    def _list_issues(self, calendar: Calendar, times: list[str]) -> None:
        chosen = self.issue.currentData()
        with QSignalBlocker(self.issue):
            self.issue.clear()
            self.issue.addItem("The last forecast of each period", "")
            for each in reversed(times):
                self.issue.addItem(f"With data up to {period_title(calendar, each, each)}", each)
            self.issue.setCurrentIndex(max(self.issue.findData(chosen), 0))
        self.issue.setVisible(len(times) > 1)


class TrackPlot(Plot):
    """What happened, with the plan, its band and the model's own forecast."""

    def __init__(self, banner: Banner) -> None:
        super().__init__("Track record", banner, small=True)
        self._record, self._range = TrackRecord(), (0.0, 1.0)
        self.item.setMouseEnabled(False, False)
        self.band = pg.BarGraphItem(x=[0], y0=[0], y1=[0], width=0.5)
        self.item.addItem(self.band)
        self.actual, self.model, self.plan = (self.item.plot() for _ in range(3))
        keys = "What happened", "Model", "Plan", "80% band"
        for item, name in zip((self.actual, self.model, self.plan, self.band), keys, strict=True):
            self.add_key(item, name)
        self.restyle()

    def show_record(
        self, calendar: Calendar, record: TrackRecord, actuals: dict[int, float]
    ) -> None:
        self._record, outcomes = record, record.outcomes
        self.setVisible(bool(outcomes))
        if not outcomes:
            return
        at = np.array([each.position for each in outcomes])
        model, plan, low, high = np.array([(o.model, o.plan, o.lo80, o.hi80) for o in outcomes]).T
        span = np.arange(max(at[0] - _STEPS_OF_CONTEXT, min(actuals)), at[-1] + 1)
        values = np.array([actuals.get(each, np.nan) for each in span.tolist()])
        few = len(span) <= _MOST_DOTS
        self.actual.setData(span, values, connect="finite", symbol="o" if few else None)
        self.plan.setData(at, plan, symbol="d" if few else None)
        self.model.setData(at, model, symbol="s" if few else None)
        self.band.setOpts(x=at, y0=low, y1=high, width=0.4 if few else 1)
        self.show_key(self.model, not np.array_equal(model, plan))
        ticks = span[:: -(1 + len(span) // _MOST_TICKS)]
        self.item.getAxis("bottom").setTicks(
            [list(zip(ticks.tolist(), step_titles(calendar, ticks), strict=True))]
        )
        margin = 0.08 * len(span)
        self._range = span[0] - margin / 4, span[-1] + margin
        self.reset_zoom()

    def reset_zoom(self) -> None:
        super().reset_zoom()
        self.item.setXRange(*self._range, padding=0)

    def paint_with(self, colours: Colours) -> None:
        self.band.setOpts(brush=tinted(colours.accent, 56), pen=pg.mkPen(None))
        for curve, colour, size in (
            (self.actual, colours.text, 5),
            (self.model, colours.contrast, 7),
            (self.plan, colours.accent, 10),
        ):
            curve.setPen(self.hairline(colour))
            curve.setSymbolPen(None)
            curve.setSymbolBrush(colour)
            curve.setSymbolSize(size)

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not self._record.outcomes:
            return None
        near = min(self._record.outcomes, key=lambda each: abs(each.position - x))
        return near.position, (
            f"{near.period}: planned {written(near.plan)} ({written(near.lo80)} to "
            f"{written(near.hi80)}), happened {written(near.actual)}"
        )

    def csv(self) -> str:
        return to_csv(self._record.rows())


def _fill(table: SortableTable, rows: list[list[Cell]]) -> None:
    table.fill(rows)
    table.setVisible(bool(rows))
    header = table.horizontalHeader().sizeHint().height()
    table.setFixedHeight(header + ROW_HEIGHT * min(len(rows), _MOST_ROWS) + 4)


def _numbers(decimals: int, *values: float) -> list[Cell]:
    """The last is a difference, and has its sign."""
    cells = [Cell(written(value, decimals), value) for value in values]
    sign = "+" if round(values[-1], decimals) > 0 else ""
    return [*cells[:-1], Cell(sign + cells[-1].text, values[-1])]


def _outcome_cells(each: Outcome, decimals: int) -> list[Cell]:
    return [
        Cell(each.period, each.position),
        Cell(each.issued, each.position),
        *_numbers(decimals, each.model, each.plan, each.actual, each.miss),
        Cell("Yes" if each.in_band else "No"),
    ]


def _override_cells(each: OverrideOutcome) -> list[Cell]:
    decimals = decimals_for(np.array([each.model, each.override, each.actual]))
    numbers = _numbers(decimals, each.model, each.override, each.actual, each.gain)
    return [Cell(f"{each.series}, {each.period}"), Cell(each.note), *numbers, Cell(each.verdict)]
