"""What-if: future prices and promotions under named scenarios, and what they do to the forecast."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit, QStackedLayout

from seqstudio.core.wording import listed
from seqstudio.data.tables.options import HOLIDAYS
from seqstudio.tasks.forecast.effects import DriverEffect
from seqstudio.tasks.forecast.planning.absorption import describe_absorption
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.periods import step_titles
from seqstudio.tasks.forecast.planning.plan import DriverEdit, Node, Plan
from seqstudio.tasks.forecast.planning.scenario_edits import (
    BASE,
    Change,
    with_changes,
    with_new_scenario,
    with_scenario_renamed,
    without_scenario,
)
from seqstudio.tasks.forecast.planning.scenarios import driver_effects, live_members
from seqstudio.tasks.forecast.results import POINT
from seqstudio.ui.panels.forecast.comparison import Comparison, ComparisonPlot, ComparisonTable
from seqstudio.ui.panels.forecast.driver_entry import DriverRow
from seqstudio.ui.panels.forecast.driver_grid import DriverGrid
from seqstudio.ui.panels.forecast.entry import written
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
_NARROWEST_PLOT = 220


class ScenariosView(PlanView):
    """The drivers of the selected series or total, over a comparison of the plan's scenarios."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self._scenarios: dict[tuple[DriverEdit, ...], PlanForecast] = {}
        self._effects: dict[Node, list[DriverEffect]] = {}
        self._known: PlanForecast | None = None
        """The forecast that those two were worked out from."""
        self.banner = Banner()
        self._chosen: str | None = None
        """The scenario that the user chose to see, which need not be the plan's."""
        self.choice = combo("Scenario on show")
        self.choice.setToolTip("The scenario to see and edit. The base has the table’s own values.")
        self.choice.activated.connect(self._choose)
        self.use_button = button("Use in the plan", self._use)
        open_plan.edited.connect(self._follow_edit)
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
        self.plot.setMinimumWidth(1)
        self.absorbed = label(wrap=True)
        self.message, self.advice = label(role="lead", wrap=True), label(role="muted", wrap=True)
        self._lay_out()

    @property
    def shown(self) -> str:
        """The name of the scenario on show: until the user chooses, the one in use."""
        plan = self.open_plan.plan
        names = ["", *(each.name for each in plan.scenarios)]
        return self._chosen if self._chosen is not None and self._chosen in names else plan.scenario

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_plot()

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
            forecasts = self._under_each(forecast)
            self._show_drivers(forecasts[self.choice.currentIndex()], node)
            self._show_comparison(forecasts, node)
            self._pages.setCurrentIndex(1)

    def _lay_out(self) -> None:
        tools = self.new_button, self.duplicate_button, self.rename_button, self.delete_button
        scenario = (self.choice, 2), row(*tools, gap=0)
        top = row(*scenario, STRETCH, label("Change by"), self.percent, self.apply_button, gap=6)
        compared = row((self.table, 100), (self.plot, 1), gap=4)
        compared.addStretch()
        drivers = column(self.grid, self.hint, gap=3)
        outcome = row((column(self.outcome, self.absorbed, gap=2), 1), self.use_button)
        work = column(top, self.banner, drivers, outcome, (compared, 1), gap=8)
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
        self.choice.setCurrentIndex(names.index(self.shown))
        is_in_use = self.shown == plan.scenario
        self.use_button.setText("In the plan" if is_in_use else "Use in the plan")
        self.use_button.setEnabled(not is_in_use)
        self.use_button.setVisible(bool(plan.scenarios))
        for tool in (self.duplicate_button, self.rename_button, self.delete_button):
            tool.setEnabled(bool(self.shown))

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
            count = len(live_members(forecast.hierarchy, node))
            hints.insert(0, f"Averages of {count:,} series; a change applies to each.")
        typing = "Type a value or a change such as +10%, or paste cells. Space switches yes and no."
        self.hint.setText(" ".join(hints) or typing)
        self.grid.setAccessibleDescription(typing)

    def _under_each(self, forecast: PlanForecast) -> list[PlanForecast]:
        """The forecast under the base and under each scenario."""
        plan = self.open_plan.plan
        every = [(), *(each.edits for each in plan.scenarios)]
        known = self._scenarios | {plan.edits: forecast}
        self._scenarios = {
            edits: known.get(edits) or forecast.adjusted(forecast.overrides, edits)
            for edits in every
        }
        return [self._scenarios[edits] for edits in every]

    def _show_comparison(self, forecasts: Sequence[PlanForecast], node: Node) -> None:
        plan, per, at = self.open_plan.plan, self.open_plan.per, self.choice.currentIndex()
        figures = [each.figures(node, per) for each in forecasts]
        values = np.array([each.plan[POINT] for each in figures])
        kind = forecasts[0].forecasts[node].series.kind
        comparison = Comparison(
            [BASE, *(each.name for each in plan.scenarios)],
            at,
            figures[0].titles,
            values,
            _WHOLE_TITLES.get(kind, "At the end"),
            np.array([each.outline(node)[0] for each in forecasts]),
        )
        self.table.fill(comparison)
        self.plot.fill(comparison)
        self._fit_plot()
        in_use = f"“{plan.scenario}”" if plan.scenario else "the base"
        outcome = comparison.sentence(at) if at else ""
        if not plan.scenarios:
            outcome = "Change a value above to start a scenario."
        elif not at or self.shown != plan.scenario:
            outcome += f" The plan uses {in_use}."
        self.outcome.setText(outcome.strip())
        write = partial(written, decimals=comparison.decimals)
        self.absorbed.setText(describe_absorption(forecasts[at], node, write))
        self.absorbed.setVisible(bool(self.absorbed.text()))

    def _fit_plot(self) -> None:
        """The numbers come first, and the plot is left out if they leave it too little room."""
        self.plot.setVisible(self.width() - self.table.maximumWidth() >= _NARROWEST_PLOT)

    def _effects_of(self, forecast: PlanForecast, node: Node) -> list[DriverEffect]:
        """A node's drivers. Also forgets all that came from another forecast than this one."""
        known, self._known = self._known, forecast
        if not known or known.forecasts is not forecast.forecasts:
            self._effects, self._scenarios = {}, {}
        elif (known.overrides, known.per) != (forecast.overrides, forecast.per):
            self._scenarios = {}
        if node not in self._effects:
            self._effects[node] = driver_effects(forecast.hierarchy, forecast.effects, node)
        return self._effects[node]

    def _change(self, changes: Sequence[Change], title: str) -> None:
        self.banner.clear()
        opened = self.open_plan
        opened.edit(with_changes(opened.plan, self.shown, opened.node, changes), title)

    def _change_by(self) -> None:
        self.percent.interpretText()
        self.grid.change_by(self.percent.value())

    def _choose(self, index: int) -> None:
        self._chosen = self.choice.itemData(index)
        self.invalidate()

    def _follow_edit(self, before: Plan, after: Plan) -> None:
        """Show the scenario that was made or changed, also by Undo."""
        if changed := [each for each in after.scenarios if each not in before.scenarios]:
            self._chosen = changed[-1].name

    def _use(self) -> None:
        name = self._chosen = self.shown
        self.open_plan.edit(
            replace(self.open_plan.plan, scenario=name), f"Use {name or 'the base'}"
        )
        self.choice.setFocus()

    def _add(self) -> None:
        self.open_plan.edit(with_new_scenario(self.open_plan.plan), "New scenario")
        self.grid.setFocus()

    def _duplicate(self) -> None:
        plan, name = self.open_plan.plan, self.shown
        copied = with_new_scenario(plan, plan.edits_of(name), f"{name}, copy")
        self.open_plan.edit(copied, f"Duplicate {name}")

    def _rename(self) -> None:
        old = self.shown
        name = QLineEdit(old, maxLength=60)
        name.setAccessibleName("Name")
        name.selectAll()
        about = "A name that says what it tries, such as “Spring price rise”."
        dialog = FormDialog(self, "Rename the scenario", about, [name], "Rename")
        if plan := dialog.ask(lambda: with_scenario_renamed(self.open_plan.plan, old, name.text())):
            self.open_plan.edit(plan, f"Rename {old}")

    def _delete(self) -> None:
        name = self.shown
        self.open_plan.edit(without_scenario(self.open_plan.plan, name), f"Delete {name}")
        self.choice.setFocus()
