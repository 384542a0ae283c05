"""What-if: future prices and promotions under named scenarios, and what they do to the forecast."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit, QStackedLayout

from seqstudio.core.wording import listed
from seqstudio.data.tables.options import HOLIDAYS
from seqstudio.tasks.forecast.effects import DriverEffect, describe_effects
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.periods import step_titles
from seqstudio.tasks.forecast.planning.plan import DriverEdit, Node
from seqstudio.tasks.forecast.planning.scenario_edits import (
    BASE,
    Change,
    with_changes,
    with_new_scenario,
    with_scenario_renamed,
    without_scenario,
)
from seqstudio.tasks.forecast.results import POINT
from seqstudio.ui.panels.forecast.comparison import Comparison, ComparisonPlot, ComparisonTable
from seqstudio.ui.panels.forecast.driver_entry import DriverRow
from seqstudio.ui.panels.forecast.driver_grid import DriverGrid
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import PlanView
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    combo,
    frame,
    glyph,
    icon_button,
    label,
    row,
)
from seqstudio.ui.widgets.form import FormDialog

_NO_DRIVERS = (
    "No prices or promotions to try out",
    "Add a column such as Price or Promotion to the table, or choose one in Options, under "
    "Drivers. Then change its future values here, and see what that does to the forecast.",
)
_NO_EFFECTS = (
    "No driver to change for this series",
    "Its history is too short, or its prices and promotions have never varied, so their effect "
    "cannot be estimated.",
)
_WHOLE_TITLES = {"amount": "Total", "reading": "Average"}


class ScenariosView(PlanView):
    """The drivers of the selected series or total, over a comparison of the plan's scenarios."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self._scenarios: dict[tuple[DriverEdit, ...], PlanForecast] = {}
        self._effects: dict[Node, list[DriverEffect]] = {}
        self._known: PlanForecast | None = None
        """The forecast that those two were worked out from."""
        self.banner = Banner()
        self.choice = combo("Scenario in use")
        self.choice.setToolTip("The scenario in use. The base has the table’s own values.")
        self.choice.activated.connect(self._use)
        self.new_button = icon_button("New scenario", self._add, "plus")
        self.duplicate_button = icon_button("Duplicate", self._duplicate, "content-copy")
        self.rename_button = icon_button("Rename", self._rename, "pencil-outline")
        self.delete_button = icon_button("Delete", self._delete, "trash-can-outline")
        self.percent = QDoubleSpinBox(minimum=-99, maximum=999, decimals=1, suffix="%", value=5)
        self.percent.setFixedWidth(92)
        self.percent.setAccessibleName("Change by")
        self.percent.setToolTip("For the selected cells or, with none selected, for every price.")
        self.apply_button = button("Apply", self._change_by)
        self.percent.lineEdit().returnPressed.connect(self._change_by)
        self.grid = DriverGrid()
        self.grid.requested.connect(self._change)
        self.grid.refused.connect(self.banner.show_error)
        self.hint, self.outcome = label(role="muted", wrap=True), label(role="heading", wrap=True)
        self.table, self.plot = ComparisonTable(), ComparisonPlot(self.banner)
        self.plot.setMinimumWidth(200)
        self.message, self.advice = label(role="lead", wrap=True), label(role="muted", wrap=True)
        self._lay_out()

    def refresh(self) -> None:
        opened, forecast, node = self.open_plan, self.open_plan.forecast, self.open_plan.node
        assert opened.hierarchy
        members = opened.hierarchy.series(node)
        if all(c.column == HOLIDAYS for each in members for c in each.covariates):
            self._show_message(*_NO_DRIVERS)
        elif not (forecast and opened.has(node) and forecast.effects):
            self._show_message("Scenarios need the forecast", opened.status or "It is being made.")
        elif not any(each.editable for each in self._effects_of(forecast, node)):
            self._show_message(*_NO_EFFECTS)
        else:
            self._show_choices()
            self._show_drivers(forecast, node)
            self._show_comparison(forecast, node)
            self._pages.setCurrentIndex(1)

    def _lay_out(self) -> None:
        tools = self.new_button, self.duplicate_button, self.rename_button, self.delete_button
        scenario = (self.choice, 2), row(*tools, gap=0)
        top = row(*scenario, STRETCH, label("Change by"), self.percent, self.apply_button, gap=6)
        compared = row((self.table, 100), (self.plot, 1), gap=4)
        drivers = column(self.grid, self.hint, gap=3)
        work = column(top, self.banner, drivers, self.outcome, (compared, 1), gap=8)
        for line in (self.message, self.advice):
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
        icon = row(STRETCH, glyph("tag-outline", 40), STRETCH)
        self.advice.setFixedWidth(440)
        advice = row(STRETCH, self.advice, STRETCH)
        empty = column(STRETCH, icon, self.message, advice, STRETCH, gap=8)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(frame(empty))
        self._pages.addWidget(frame(work))

    def _show_message(self, message: str, advice: str) -> None:
        self.message.setText(message)
        self.advice.setText(advice)
        self._pages.setCurrentIndex(0)

    def _show_choices(self) -> None:
        plan = self.open_plan.plan
        names = ["", *(each.name for each in plan.scenarios)]
        if names != [self.choice.itemData(index) for index in range(self.choice.count())]:
            self.choice.clear()
            for name in names:
                self.choice.addItem(name or BASE, name)
        self.choice.setCurrentIndex(names.index(plan.scenario))
        for tool in (self.duplicate_button, self.rename_button, self.delete_button):
            tool.setEnabled(bool(plan.scenario))

    def _show_drivers(self, forecast: PlanForecast, node: Node) -> None:
        values, calendar = forecast.drivers(node), forecast.table.calendar
        effects = sorted(self._effects_of(forecast, node), key=lambda each: not each.editable)
        rows = [DriverRow(each, values[each.name], node.is_total) for each in effects]
        steps = forecast.forecasts[node].positions
        self.grid.fill(rows, calendar.labels(steps), step_titles(calendar, steps))
        for tool in (self.percent, self.apply_button):
            tool.setEnabled(any(each.takes_percent for each in rows))
        hints = []
        if assumed := [each.name for each in effects if each.assumed]:
            hints.append(f"Usual values are assumed where the table has none: {listed(assumed)}.")
        if node.is_total:
            count = len(forecast.hierarchy.members[node])
            hints.insert(0, f"Averages of {count:,} series; a change applies to each.")
        typing = "Type a value or a change such as +10%, or paste cells. Space switches yes and no."
        self.hint.setText(" ".join(hints) or typing)
        self.grid.setAccessibleDescription(typing)

    def _show_comparison(self, forecast: PlanForecast, node: Node) -> None:
        plan, per = self.open_plan.plan, self.open_plan.per
        every = [(), *(each.edits for each in plan.scenarios)]
        known = self._scenarios | {plan.edits: forecast}
        self._scenarios = {
            edits: known.get(edits) or forecast.adjusted(forecast.overrides, edits)
            for edits in every
        }
        forecasts = [self._scenarios[edits] for edits in every]
        figures = [each.figures(node, per) for each in forecasts]
        values = np.array([each.plan[POINT] for each in figures])
        kind = forecast.forecasts[node].series.kind
        # A period that has begun includes what has happened, so a total is that of the periods.
        wholes = values.sum(axis=1) if kind == "amount" else [f.outline(node)[0] for f in forecasts]
        comparison = Comparison(
            [BASE, *(each.name for each in plan.scenarios)],
            self.choice.currentIndex(),
            figures[0].titles,
            values,
            _WHOLE_TITLES.get(kind, "At the end"),
            np.array(wholes),
        )
        self.table.fill(comparison)
        self.plot.fill(comparison)
        if comparison.in_use:
            outcome = comparison.sentence(comparison.in_use)
        elif plan.scenarios:
            outcome = "The base is in use."
        else:
            outcome = "Change a value above to start a scenario."
        if any(node.holds(each.node) or each.node.holds(node) for each in plan.overrides):
            outcome += " Your overrides hold in every scenario."
        self.outcome.setText(outcome)

    def _effects_of(self, forecast: PlanForecast, node: Node) -> list[DriverEffect]:
        """A node's drivers. Also forgets all that came from another forecast than this one."""
        known, self._known = self._known, forecast
        if not known or known.forecasts is not forecast.forecasts:
            self._effects, self._scenarios = {}, {}
        elif known.overrides != forecast.overrides:
            self._scenarios = {}
        if node not in self._effects:
            own = [forecast.effects[each] for each in forecast.hierarchy.series(node)]
            self._effects[node] = describe_effects(own)
        return self._effects[node]

    def _change(self, changes: Sequence[Change], title: str) -> None:
        self.banner.clear()
        self.open_plan.edit(with_changes(self.open_plan.plan, self.open_plan.node, changes), title)

    def _change_by(self) -> None:
        self.percent.interpretText()
        self.grid.change_by(self.percent.value())

    def _use(self, index: int) -> None:
        name = self.choice.itemData(index)
        self.open_plan.edit(
            replace(self.open_plan.plan, scenario=name), f"Use {name or 'the base'}"
        )

    def _add(self) -> None:
        self.open_plan.edit(with_new_scenario(self.open_plan.plan), "New scenario")
        self.grid.setFocus()

    def _duplicate(self) -> None:
        plan = self.open_plan.plan
        copied = with_new_scenario(plan, plan.edits, f"{plan.scenario}, copy")
        self.open_plan.edit(copied, f"Duplicate {plan.scenario}")

    def _rename(self) -> None:
        old = self.open_plan.plan.scenario
        name = QLineEdit(old, maxLength=60)
        name.setAccessibleName("Name")
        name.selectAll()
        about = "A name that says what it tries, such as “Spring price rise”."
        dialog = FormDialog(self, "Rename the scenario", about, [name], "Rename")
        if plan := dialog.ask(lambda: with_scenario_renamed(self.open_plan.plan, name.text())):
            self.open_plan.edit(plan, f"Rename {old}")

    def _delete(self) -> None:
        name = self.open_plan.plan.scenario
        self.open_plan.edit(without_scenario(self.open_plan.plan), f"Delete {name}")
        self.choice.setFocus()
