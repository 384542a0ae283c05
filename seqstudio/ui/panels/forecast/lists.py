"""The lists beside the plot: unusual values, and the user's overrides and marks."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QHeaderView, QTableView

from seqstudio.core.wording import counted, listed
from seqstudio.data.tables.calendars import Calendar
from seqstudio.tasks.forecast.planning.corrections import (
    mark_on,
    mark_over,
    steps_of,
    with_mark,
    without,
)
from seqstudio.tasks.forecast.planning.edits import gone_nodes, node_name
from seqstudio.tasks.forecast.planning.outlook import anomaly_means, in_percent, percent_change
from seqstudio.tasks.forecast.planning.periods import step_titles
from seqstudio.tasks.forecast.planning.plan import Mark, Node, Override
from seqstudio.tasks.forecast.planning.tracking import period_title
from seqstudio.tasks.forecast.results import Anomaly
from seqstudio.tasks.forecast.wording import span_title, step_noun
from seqstudio.ui.panels.forecast.entry import decimals_for, signed, written
from seqstudio.ui.panels.forecast.moving import MOVE_TITLE, ask_to_move
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import PlanView
from seqstudio.ui.widgets.basics import button, column, frame, label, row
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

_MAX_LISTED = 1000
_WHEN_WIDTH, _KIND_WIDTH = 92, 84
_UNUSUAL = (
    Column("Series"),
    Column("When"),
    Column("What"),
    Column("Value", "For a run of values, their mean", 60),
    Column(
        "Expected", "What the season, holidays and drivers would have given; of a run, the mean", 78
    ),
    Column(
        "Status", "One that is set aside is replaced by the expected value, for the forecast", 60
    ),
)
_CHANGES = (
    Column("Series"),
    Column("When"),
    Column("Change", "What it adds to the plan, and what that comes to", 104),
    Column("Note"),
)
_period_title = lru_cache(maxsize=4096)(period_title)


def _two_line_table(name: str, columns: Sequence[Column]) -> SortableTable:
    """A table for a narrow place: its texts wrap once."""
    table = SortableTable(name, columns)
    table.setWordWrap(True)
    table.verticalHeader().setDefaultSectionSize(2 * table.fontMetrics().lineSpacing() + 10)
    return table


def _words(text: str) -> Cell:
    """A cell whose whole text is in its tooltip."""
    return Cell(text, help=text)


class Found(NamedTuple):
    """An unusual run of values, and the series that has it."""

    node: Node
    anomaly: Anomaly

    @property
    def steps(self) -> range:
        return range(self.anomaly.start, self.anomaly.stop)

    @property
    def is_settled(self) -> bool:
        """Whether it is a change of level that has lasted, which leaves nothing to set aside."""
        return self.anomaly.kind == "change of level" and len(self.steps) == 1


class UnusualValues(PlanView):
    """Those of the selected series, or of all under a total. Each can be kept or set aside."""

    chosen = Signal(object)
    """The steps to show, once their series is selected."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self.listed: list[Found] = []
        self._state: object = None
        self._scope = self._visited = open_plan.node
        self.table = _two_line_table("Unusual values", _UNUSUAL)
        self.about = label(role="muted", wrap=True)
        self.button = button("Keep it", self._toggle)
        self.setLayout(
            column((self.table, 1), frame(row((self.about, 1), self.button), "tools"), gap=4)
        )
        self.table.chosen.connect(self._choose)
        self.table.opened.connect(self._toggle)

    def found(self) -> list[Found]:
        """Going through a total's list selects its series in turn, and the list stays as it is."""
        plan = self.open_plan
        if not plan.forecast or not (hierarchy := plan.hierarchy):
            return []
        if plan.node != self._visited or self._scope not in hierarchy.index:
            self._scope = self._visited = plan.node
        leaves, forecasts = hierarchy.leaves, plan.forecast.forecasts
        nodes = (leaves[at] for at in hierarchy.members[self._scope].tolist())
        return [
            Found(node, each)
            for node in nodes
            if node in forecasts
            for each in forecasts[node].anomalies
        ]

    def refresh(self) -> None:
        plan, found = self.open_plan, self.found()
        assert plan.hierarchy
        if (state := (found, plan.plan.marks)) != self._state:
            self._state = state
            self._fill(sorted(found, key=lambda each: -each.anomaly.start)[:_MAX_LISTED])
        self.table.setColumnHidden(0, not self._scope.is_total)
        modes = QHeaderView.ResizeMode
        mode = modes.Interactive if self._scope.is_total else modes.Stretch
        for at, width in ((1, _WHEN_WIDTH), (2, _KIND_WIDTH)):
            self.table.horizontalHeader().setSectionResizeMode(at, mode)
            self.table.setColumnWidth(at, width)
        self.table.setColumnWidth(len(_UNUSUAL) - 1, 62 if self._scope.is_total else 84)
        if len(found) > _MAX_LISTED:
            self.about.setText(
                f"The latest {_MAX_LISTED:,} of {len(found):,}. Export has them all."
            )
        elif found:
            self.about.setText("Choose one to see it on the plot.")
        else:
            name = plan.hierarchy.name(self._scope)
            done = plan.has(plan.node)
            self.about.setText(
                f"Nothing unusual was found in {name}." if done else "No forecast yet."
            )
        self._name_button()

    @property
    def _calendar(self) -> Calendar:
        assert self.open_plan.table
        return self.open_plan.table.calendar

    def _fill(self, found: list[Found]) -> None:
        hierarchy, before = self.open_plan.hierarchy, self._current()
        assert hierarchy
        self.listed = found
        times = step_titles(self._calendar, np.array([each.anomaly.start for each in found], int))
        means = np.array([anomaly_means(each.anomaly) for each in found])
        decimals, noun, rows = decimals_for(means), step_noun(self._calendar), []
        for each, time, numbers in zip(found, times, means.tolist(), strict=True):
            length = f",\n{counted(len(each.steps), noun)}" if len(each.steps) > 1 else ""
            rows.append(
                [
                    _words(hierarchy.name(each.node)),
                    Cell(time, each.anomaly.start),
                    _words(each.anomaly.kind.capitalize() + length),
                    *(Cell(written(number, decimals), number) for number in numbers),
                    Cell("Set aside" if self._is_set_aside(each) else "Kept"),
                ]
            )
        place = self.table.verticalScrollBar().value()
        self.table.fill(rows)
        if before:
            same = (
                at
                for at, each in enumerate(found)
                if each.node == before.node and before.steps.start in each.steps
            )
            self.table.choose(*list(same)[:1])
            self.table.verticalScrollBar().setValue(place)

    def _is_set_aside(self, found: Found) -> bool:
        """By the user's word if there is one, which the forecast may not have caught up with."""
        mark = mark_on(self.open_plan.plan, self._calendar, found.node, found.steps)
        return not mark.typical if mark else found.anomaly.set_aside

    def _current(self) -> Found | None:
        rows = self.table.chosen_rows()
        return self.listed[rows[0]] if rows else None

    def _name_button(self) -> None:
        found = self._current()
        self.button.setVisible(bool(self.listed))
        self.button.setEnabled(found is not None and not found.is_settled)
        title = "Set it aside" if found and not self._is_set_aside(found) else "Keep it"
        self.button.setText(title)
        self.button.setAccessibleName(title)

    def _choose(self, index: int) -> None:
        found = self.listed[index]
        self._visited = found.node
        self.open_plan.select(found.node)
        self._name_button()
        self.chosen.emit(found.steps)

    def _toggle(self) -> None:
        if not (found := self._current()) or found.is_settled:
            return
        plan, keep = self.open_plan, self._is_set_aside(found)
        mark = mark_over(self._calendar, found.node, found.steps, typical=keep)
        when = span_title(self._calendar, found.steps.start, found.steps.stop)
        plan.edit(
            with_mark(plan.plan, self._calendar, mark), f"{'Keep' if keep else 'Set aside'} {when}"
        )


class Changes(PlanView):
    """All of the plan's overrides and marks, with their notes. Any can be removed."""

    chosen = Signal(object)
    """A mark's steps, once its node is selected."""
    opened = Signal(object)
    """An override to go to."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self.listed: Sequence[Override | Mark] = ()
        self._state: object = None
        self.table = _two_line_table("Overrides and marks", _CHANGES)
        self.table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        delete = self.table.addAction("Remove", QKeySequence.StandardKey.Delete, self._remove)
        delete.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self.about = label(role="muted", wrap=True)
        self.scope = label(role="heading", wrap=True)
        self.button = button("Remove", self._remove)
        self.move_button = button(MOVE_TITLE, lambda: ask_to_move(self, open_plan))
        tools = frame(row((self.about, 1), self.move_button, self.button), "tools")
        self.setLayout(column(self.scope, (self.table, 1), tools, gap=4))
        self.table.chosen.connect(self._choose)
        self.table.opened.connect(lambda index: self.opened.emit(self.listed[index]))
        self.table.selectionModel().selectionChanged.connect(self._enable)

    def refresh(self) -> None:
        plan = self.open_plan
        assert plan.table
        assert plan.hierarchy
        changes: list[Override | Mark] = [*plan.plan.overrides, *plan.plan.marks]
        if (state := (changes, plan.hierarchy, plan.complete, plan.plan.edits)) != self._state:
            self._state, self.listed = state, changes
            self.table.fill(self._rows(plan.table.calendar))
        self.table.setColumnHidden(0, len(plan.table.series) == 1)
        scenario = f", which uses the scenario “{name}”" if (name := plan.plan.scenario) else ""
        self.scope.setText(f"All changes in the whole plan{scenario}")
        gone = gone_nodes(plan.plan, plan.hierarchy)
        self.move_button.setVisible(bool(gone))
        about = "Overrides typed in Numbers, and marks made on the plot, are listed here."
        if gone:
            about = f"No longer in the table: {listed(map(node_name, gone), 2)}."
        self.about.setText(about if gone or not changes else "")
        self._enable()

    def _rows(self, calendar: Calendar) -> list[list[Cell]]:
        plan, rows = self.open_plan, []
        spans = [steps_of(calendar, each) for each in self.listed]
        starts = step_titles(calendar, np.array([steps.start for steps in spans], int))
        unmet = set(plan.forecast.unmet if plan.forecast else ())
        for each, steps, title in zip(self.listed, spans, starts, strict=True):
            if len(steps) > 1:
                title = _period_title(calendar, each.first, each.last)
            if isinstance(each, Mark):
                change, remark = Cell("Typical" if each.typical else "Not typical"), ""
            else:
                change = self._change(each)
                remark = self._remark(each, unmet)
            when = _words(title if steps else each.first)._replace(order=steps.start)
            rows.append(
                [
                    _words(node_name(each.node, plan.hierarchy)),
                    when,
                    change,
                    _words(f"{each.note} {remark}".strip()),
                ]
            )
        return rows

    def _remark(self, override: Override, unmet: set[Override]) -> str:
        forecast = self.open_plan.forecast
        if override in unmet:
            return "(not met)"
        if not (self.open_plan.complete and forecast) or forecast.is_current(override):
            return ""
        return "(in the past)" if forecast.is_past(override) else "(not in this forecast)"

    def _change(self, override: Override) -> Cell:
        """By how much it changes the figure that it replaces, and to what."""
        forecast, share = self.open_plan.forecast, override.change
        if not (forecast and forecast.is_current(override)):
            return Cell(f"to {written(override.value)}" if share is None else percent_change(share))
        before, wanted = forecast.figure_before(override), forecast.wanted(override)
        decimals = decimals_for(np.array([before, wanted]))
        is_share = in_percent(forecast.forecasts[override.node].series)
        by = signed(wanted - before, decimals) + " points" * is_share
        to = written(wanted, decimals) + "%" * is_share
        return Cell(f"{by if share is None else percent_change(share)}\nto {to}", wanted - before)

    def _enable(self) -> None:
        self.button.setEnabled(self.table.selectionModel().hasSelection())

    def _choose(self, index: int) -> None:
        plan, change = self.open_plan, self.listed[index]
        if plan.table and plan.hierarchy and change.node in plan.hierarchy.index:
            plan.select(change.node)
            if steps := steps_of(plan.table.calendar, change):
                self.chosen.emit(steps)

    def _remove(self) -> None:
        if gone := [self.listed[index] for index in self.table.chosen_rows()]:
            plan = self.open_plan
            plan.edit(without(plan.plan, gone), f"Remove {counted(len(gone), 'change')}")
