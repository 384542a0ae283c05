"""The tab that shows earlier forecasts and overrides against what happened."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker

from seqstudio.data.export import to_csv
from seqstudio.data.tables.calendars import Calendar
from seqstudio.tasks.forecast.planning.tracking import (
    BEFORE_OVERRIDE,
    IN_BAND,
    Outcome,
    OverrideOutcome,
    TrackRecord,
    by_period,
    happened,
    period_title,
    track_record,
    usable_issues,
)
from seqstudio.tasks.forecast.wording import step_noun
from seqstudio.ui.panels.forecast.entry import decimals_for, written
from seqstudio.ui.panels.forecast.moving import MOVE_TITLE, ask_to_move, movable_nodes
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import PlanView
from seqstudio.ui.theme import Colours, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import DropZone, button, column, combo, frame, label, row
from seqstudio.ui.widgets.plot import Plot
from seqstudio.ui.widgets.table import ROW_HEIGHT, Cell, Column, SortableTable

_OUTCOMES = (
    Column("Period"),
    Column(
        "Data up to", "The last period that was known when the forecast was made, and its scenario"
    ),
    Column("Model", "The model’s own forecast", 84),
    Column("Plan", "With your overrides and your scenario", 84),
    Column("Happened", "", 92),
    Column("Miss", "Above zero if the plan was too high", 84),
    Column("In band", "Whether what happened was inside the 80% band", 76),
)
_OVERRIDES = (
    Column("Override of"),
    Column("Note"),
    Column(BEFORE_OVERRIDE, "The model’s figure, with the scenario and narrower overrides", 92),
    Column("Yours", "", 84),
    Column("Happened", "", 92),
    Column("Gain", "How much nearer the plan came with it", 84),
    Column("Result", "", 76),
)
_PERIODS_OF_CONTEXT, _MOST_DOTS, _MOST_TICKS, _MOST_ROWS = 12, 60, 5, 4


class TrackRecordView(PlanView):
    """The track record of the selected series or total, by the period on show."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self._shown: object = None
        self.record = TrackRecord()
        self.banner = Banner()
        self.summary = label(wrap=True)
        self.name = label(role="heading", wrap=True)
        self.issue = combo("Which forecast")
        self.issue.setMinimumWidth(250)
        self.move_button = button(MOVE_TITLE, lambda: ask_to_move(self, open_plan))
        self.outcomes = SortableTable("Forecasts against what happened", _OUTCOMES)
        self.overrides = SortableTable("Overrides against what happened", _OVERRIDES)
        advice = (
            "When newer figures have come, press Refresh or drop the new file here. This forecast "
            "and your overrides are then compared with what happened."
        )
        self._nothing, self._room = DropZone("history", "No track record yet", advice), column()
        parts = row((self.name, 1), self.move_button, self.issue), self.summary, (self._room, 1)
        self._record = frame(column(self.banner, *parts, self.outcomes, self.overrides, gap=6))
        self.setLayout(column(self._nothing, self._record))
        self.issue.currentIndexChanged.connect(lambda: self.invalidate())

    @cached_property
    def plot(self) -> "TrackPlot":
        plot = TrackPlot(self.banner)
        self._room.addWidget(plot, 1)
        self._room.addStretch()
        return plot

    def refresh(self) -> None:
        plan, node, per = self.open_plan, self.open_plan.node, self.open_plan.per
        assert plan.table
        assert plan.hierarchy
        forecast = plan.forecast if plan.has(node) else None
        state = plan.table, node, per, plan.complete, not forecast, plan.plan.moves
        if (state, self.issue.currentData()) == self._shown:
            return
        issues = usable_issues(plan.issues, plan.table)
        self._nothing.setVisible(not issues)
        self._record.setVisible(bool(issues))
        self._list_issues(plan.table.calendar, [each.until for each in issues])
        self._shown = state, (until := self.issue.currentData())
        chosen = [each for each in issues if until in ("", each.until)]
        record, lead = TrackRecord(), ""
        if forecast and chosen:
            record = track_record(chosen, forecast, [node], per, plan.plan.moves)
            if per != "step" and not record.outcomes:
                noun = step_noun(plan.table.calendar)
                lead = f"No whole {per} has passed since a forecast, so this is by {noun}."
                record, per = (
                    track_record(chosen, forecast, [node], "step", plan.plan.moves),
                    "step",
                )
        self.record, name = record, plan.hierarchy.name(node)
        if not issues:
            return
        self.name.setText(name)
        self.move_button.setVisible(bool(forecast and not record.outcomes and movable_nodes(plan)))
        nothing = f"No earlier forecast of {name} covers a period that has happened since."
        summary = (lead if record.outcomes else nothing, record.summary())
        self.summary.setText(" ".join(summary).strip() if forecast else plan.status)
        past = by_period(forecast, node, per, happened(forecast, node)) if forecast else ()
        self.plot.show_record(record, list(past))
        decimals = decimals_for(np.array([each.actual for each in record.outcomes], float))
        _fill(self.outcomes, [_outcome_cells(each, decimals) for each in record.outcomes[::-1]])
        _fill(self.overrides, [_override_cells(each, name) for each in record.overrides[::-1]])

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
        self.item.getAxis("left").write = written
        self.band = pg.BarGraphItem(x=[0], y0=[0], y1=[0], width=0.5)
        self.item.addItem(self.band)
        self.actual, self.model, self.plan = (self.item.plot() for _ in range(3))
        keys = "What happened", "Model", "Plan", "80% band"
        for item, name in zip((self.actual, self.model, self.plan, self.band), keys, strict=True):
            self.add_key(item, name)
        self.restyle()

    def show_record(self, record: TrackRecord, past: Sequence[tuple[int, str, float]]) -> None:
        """`past` has the start, the title and the value of each period that has happened."""
        self._record, outcomes = record, record.outcomes
        self.setVisible(bool(outcomes))
        if not outcomes:
            return
        at = np.array([each.position for each in outcomes])
        model, plan, low, high = np.array([(o.model, o.plan, o.lo80, o.hi80) for o in outcomes]).T
        first, last = np.searchsorted([each[0] for each in past], at[[0, -1]])
        starts, titles, values = zip(
            *past[max(first - _PERIODS_OF_CONTEXT, 0) : last + 1], strict=True
        )
        widest = written(np.nanmax(np.abs([*values, *plan, *model, *high])))
        self.item.getAxis("left").setWidth(self.fontMetrics().horizontalAdvance(f"-{widest}00"))
        few = len(starts) <= _MOST_DOTS
        self.actual.setData(starts, values, symbol="o" if few else None)
        self.plan.setData(at, plan, symbol="d" if few else None)
        self.model.setData(at, model, symbol="s" if few else None)
        if has_band := not np.isnan(high).any():
            self.band.setOpts(x=at, y0=low, y1=high, width=0.4 if few else 1)
        self.show_key(self.band, has_band)
        self.show_key(self.model, not np.array_equal(model, plan))
        ticks = list(zip(starts, titles, strict=True))[:: -(1 + len(starts) // _MOST_TICKS)]
        self.item.getAxis("bottom").setTicks([ticks])
        margin = 0.08 * (starts[-1] - starts[0] + 1)
        self._range = starts[0] - margin / 4, starts[-1] + margin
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
        numbers = f"planned {written(near.plan)}, happened {written(near.actual)}"
        return near.position, f"{near.period}: {numbers}"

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
    made = f"{each.issued}, “{each.scenario}”" if each.scenario else each.issued
    return [
        Cell(each.period, each.position),
        Cell(made, each.position, help=made),
        *_numbers(decimals, each.model, each.plan, each.actual, each.miss),
        Cell(IN_BAND[each.in_band]),
    ]


def _override_cells(each: OverrideOutcome, selected: str) -> list[Cell]:
    decimals = decimals_for(np.array([each.before, each.override, each.actual]))
    numbers = _numbers(decimals, each.before, each.override, each.actual, each.gain)
    what = each.period if each.series == selected else f"{each.period}, {each.series}"
    return [*(Cell(text, help=text) for text in (what, each.note)), *numbers, Cell(each.verdict)]
