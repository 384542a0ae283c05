"""The what-if tab, driven by keyboard and mouse, and the form fields that a plan uses."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QLineEdit

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.calendars import Months
from seqstudio.data.tables.holidays import places
from seqstudio.models.registry import open_model
from seqstudio.tasks.forecast.planning.plan import Node, Override, Plan, Scenario
from seqstudio.tasks.forecast.planning.planner import forecast_plan
from seqstudio.tasks.forecast.planning.scenario_edits import Change, with_changes
from seqstudio.tasks.forecast.results import POINT, ForecastRequest
from seqstudio.tasks.forecast.settings import ForecastReadOptions
from seqstudio.tasks.forecast.task import TASK
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.scenarios import ScenariosView
from seqstudio.ui.widgets.form import SettingsForm

CASES = Path(__file__).parents[1] / "tasks" / "forecast_cases"
BEANS, NORTH = Node("Units", ("North", "Espresso Beans")), Node("Units", ("North", None))
PRICE, PROMOTION = 0, 1
Key, CONTROL, SHIFT = Qt.Key, Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


@cache
def forecast_of(name):
    table = TASK.read([CASES / name], ForecastReadOptions(), Monitor())
    method = open_model("theta", TASK, Monitor())
    return forecast_plan(method, ForecastRequest(table, False), Monitor())


class Planner:
    """Does to the tab what a person would."""

    def __init__(self, qtbot, name):
        self.qtbot, self.opened, forecast = qtbot, OpenPlan(), forecast_of(name)
        self.view = ScenariosView(self.opened)
        self.grid = self.view.grid
        qtbot.addWidget(self.view)
        self.opened.open(Plan("Plan"), forecast.table)
        self.opened.set_forecast(forecast)
        self.view.resize(690, 480)
        with qtbot.waitActive(self.view):
            self.view.show()

    def click(self, row, step, modifier=Qt.KeyboardModifier.NoModifier):
        place = self.grid.visualRect(self.grid.model().index(row, step)).center()
        self.qtbot.mouseClick(self.grid.viewport(), Qt.MouseButton.LeftButton, modifier, place)
        return place

    def press(self, *key):
        self.qtbot.keyClick(QApplication.focusWidget(), *key)
        QApplication.processEvents()

    def type(self, text):
        for each in (*text, Key.Key_Return):
            self.press(each)

    def paste(self, text):
        QApplication.clipboard().setText(text)
        self.press(Key.Key_V, CONTROL)

    @property
    def tried(self):
        return self.opened.forecast.under(self.opened.plan, self.view.choice.currentData())

    def drivers(self, name, node=BEANS):
        return self.tried.drivers(node)[name].round(6).tolist()

    def sales(self, node=BEANS):
        return self.tried.forecast(node).bands[POINT]

    def compared(self, row):
        model = self.view.table.model()
        cells = (model.index(row, column).data() for column in range(model.columnCount()))
        return [model.headerData(row, Qt.Orientation.Vertical), *cells]


@pytest.fixture
def planner(qtbot):
    return Planner(qtbot, "demand-plan.csv")


def test_the_first_edit_starts_a_scenario_that_moves_one_month_and_can_be_undone(planner):
    base, prices = planner.sales(), planner.drivers("Price")
    planner.click(PRICE, 1)
    planner.type("20")
    assert planner.view.choice.currentText() == "Scenario 1"
    assert planner.drivers("Price") == [prices[0], 20, *prices[2:]]
    assert np.sign(planner.sales() - base).round(6).tolist() == [0, -1, 0, 0, 0, 0]
    assert f"{prices[1]}" in planner.grid.model().index(PRICE, 1).data(Qt.ItemDataRole.ToolTipRole)
    lost = f"{base.sum() - planner.sales().sum():,.0f}"
    totals = [f"{each.sum():,.0f}" for each in (base, planner.sales())]
    assert planner.compared(0) == ["Total", *totals, f"−{lost}"]
    assert f"{lost} (" in planner.view.outcome.text()
    assert planner.opened.undoable[-1].title == "Change Price in Feb 2027"
    planner.opened.undo()
    assert (planner.view.choice.count(), planner.drivers("Price")) == (1, prices)


def test_typing_fills_a_selection_and_delete_restores_it(planner):
    prices = planner.drivers("Price")
    planner.click(PRICE, 0)
    planner.press(Key.Key_Right, SHIFT)
    planner.type("+10%")
    assert planner.drivers("Price") == pytest.approx(
        [1.1 * prices[0], 1.1 * prices[1], *prices[2:]]
    )
    planner.click(PRICE, 3)
    planner.type("9")
    planner.press(Key.Key_R, CONTROL)
    assert planner.drivers("Price")[2:] == [prices[2], 9, 9, 9]
    planner.press(Key.Key_A, CONTROL)
    planner.press(Key.Key_Delete)
    assert (planner.drivers("Price"), planner.tried.edits) == (prices, ())


def test_opening_a_cell_and_leaving_it_changes_nothing(planner):
    planner.opened.select(NORTH)
    planner.click(PRICE, 0)
    planner.press(Key.Key_Return)
    assert isinstance(QApplication.focusWidget(), QLineEdit)
    planner.press(Key.Key_Return)
    assert not planner.opened.undoable


def test_a_promotion_is_switched_by_space_a_double_click_or_a_word(planner):
    base, step = planner.sales(), planner.drivers("Promotion").index(0)
    place = planner.click(PROMOTION, step)
    planner.press(Key.Key_Space)
    assert planner.sales()[step] > 1.1 * base[step]
    planner.qtbot.mouseDClick(planner.grid.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert planner.drivers("Promotion")[step] == 0
    planner.type("yes")
    assert planner.drivers("Promotion")[step] == 1


@pytest.mark.parametrize(
    "text",
    [
        "11\t12\t13\r\n1\t0\t1\r\n",
        "11\t1\n12\t0\n13\t1",
        "Month\tPromotion\tPrice\nJan\tyes\t$11\nFeb\tno\t$12\nMar\tyes\t$13",
    ],
)
def test_cells_are_pasted_across_down_or_under_their_names(planner, text):
    planner.click(PRICE, 0)
    planner.paste(text)
    assert (planner.drivers("Price")[:3], planner.drivers("Promotion")[:3]) == (
        [11, 12, 13],
        [1, 0, 1],
    )
    assert len(planner.opened.undoable) == 1
    planner.click(PROMOTION, 1, SHIFT)
    planner.press(Key.Key_C, CONTROL)
    assert QApplication.clipboard().text() == "11.00\t12.00\n1\t0"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("11\tdear", "not a number"),
        ("11\t0", "more than zero"),
        ("11\n7", "on or off"),
        ("\t".join("1234567"), "room for 2 drivers by 6 steps"),
    ],
)
def test_a_bad_paste_changes_nothing_and_says_why(planner, text, cause):
    planner.click(PRICE, 0)
    planner.paste(text)
    assert cause in planner.view.banner.text.text()
    assert not planner.opened.plan.scenarios


def test_a_change_to_a_total_keeps_each_series_in_proportion(planner):
    other = Node("Units", ("South", "Espresso Beans"))
    untouched = planner.drivers("Price", other)
    planner.click(PRICE, 0)
    planner.type("20")
    prices = planner.drivers("Price")
    planner.opened.select(NORTH)
    planner.grid.clearSelection()
    planner.view.percent.setValue(10)
    planner.view.apply_button.click()
    assert planner.drivers("Price") == pytest.approx(1.1 * np.array(prices))
    planner.click(PRICE, 0)
    average = planner.drivers("Price", NORTH)[0]
    planner.type("30")
    assert planner.drivers("Price", NORTH)[0] == pytest.approx(30)
    assert planner.drivers("Price")[0] == pytest.approx(22 * 30 / average)
    assert planner.drivers("Price", other) == untouched


def test_scenarios_are_duplicated_renamed_chosen_and_deleted(planner):
    view, base = planner.view, planner.sales()
    view.new_button.click()
    view.apply_button.click()
    dearer = planner.sales()
    view.duplicate_button.click()
    view.apply_button.click()

    def rename(name, then=None):
        dialog = QApplication.activeModalWidget()
        if then:
            QTimer.singleShot(50, lambda: rename(then))
        dialog.findChild(QLineEdit).setText(name)
        dialog.accept()

    QTimer.singleShot(0, lambda: rename("scenario 1", then="<b>Dearer"))
    view.rename_button.click()
    assert [each.name for each in planner.opened.plan.scenarios] == ["Scenario 1", "<b>Dearer"]
    totals = [f"{each.sum():,.0f}" for each in (base, dearer, planner.sales())]
    assert [planner.compared(0)[column] for column in (1, 2, 3)] == totals
    assert view.plot.csv().startswith("period,Base,Scenario 1,<b>Dearer")
    planner.qtbot.keyClick(view.choice, Key.Key_Up)
    assert planner.sales().tolist() == dearer.tolist()
    view.delete_button.click()
    assert (view.choice.count(), planner.sales().tolist()) == (2, base.tolist())


def test_the_comparison_follows_the_period_and_the_overrides(planner):
    planner.view.apply_button.click()
    planner.opened.set_per("quarter")
    override = Override(BEANS, "2027-01-01", "2027-03-01", 5000)
    planner.opened.edit(replace(planner.opened.plan, overrides=(override,)), "Override")
    assert planner.compared(1) == ["Q1 2027", "5,000", "5,000", ""]
    free = planner.tried.adjusted((), planner.tried.edits).outline(BEANS)[0]
    lost = planner.tried.adjusted(()).outline(BEANS)[0] - free
    assert planner.view.absorbed.text() == (
        "The override of North / Espresso Beans in Q1 2027 is fixed. Without it, the scenario "
        f"would take off {lost:,.0f}."
    )


def test_an_override_that_leaves_the_effect_alone_is_not_mentioned(planner):
    planner.click(PRICE, 0)
    planner.type("+10%")
    elsewhere = Override(BEANS, "2027-04-01", "2027-04-01", 5000)
    relative = Override(NORTH, "2027-01-01", "2027-03-01", 0, change=0.1)
    planner.opened.edit(replace(planner.opened.plan, overrides=(elsewhere, relative)), "Override")
    assert not planner.view.absorbed.isVisible()
    assert "override" not in planner.view.outcome.text()


def test_only_the_button_puts_a_scenario_in_the_plan(planner):
    view, opened, base = planner.view, planner.opened, planner.sales().tolist()
    view.new_button.click()
    view.apply_button.click()
    view.duplicate_button.click()
    planner.qtbot.keyClick(view.choice, Key.Key_Up)
    assert (opened.plan.scenario, opened.shown.bands[POINT].tolist()) == ("", base)
    assert view.outcome.text().endswith("less than the base. The plan uses the base.")
    view.use_button.click()
    dearer = planner.sales().tolist()
    assert (opened.plan.scenario, opened.shown.bands[POINT].tolist()) == ("Scenario 1", dearer)
    assert (dearer != base, view.use_button.isEnabled()) == (True, False)
    planner.qtbot.keyClick(view.choice, Key.Key_Down)
    view.delete_button.click()
    assert opened.shown.bands[POINT].tolist() == dearer


def test_three_scenarios_fit_a_small_window(planner):
    for _ in range(3):
        planner.view.new_button.click()
        planner.view.apply_button.click()
    QApplication.processEvents()
    assert planner.view.table.horizontalScrollBar().maximum() == 0


def test_it_leaves_room_for_the_tree_and_the_options(planner):
    for _ in range(4):
        planner.view.new_button.click()
    least = planner.view.minimumSizeHint()
    assert (least.width() <= 500, least.height() <= 400) == (True, True)


def test_without_future_rows_it_says_what_is_assumed(qtbot):
    planner = Planner(qtbot, "demand.csv")
    assert "assumed" in planner.view.hint.text()
    effect = planner.grid.model().headerData(
        PRICE, Qt.Orientation.Vertical, Qt.ItemDataRole.ToolTipRole
    )
    assert "dearer" in effect


def test_it_says_how_to_get_drivers_or_that_it_waits(qtbot, planner):
    planner.opened.set_forecast(None, status="Stopped.")
    assert (planner.grid.isVisible(), planner.view.advice.text()) == (False, "Stopped.")
    view = Planner(qtbot, "unfinished-last-month.csv").view
    assert not view.grid.isVisible()
    assert "Add a column" in view.advice.text()


NODES = [Node("Units", (a, b)) for a in ("N", "S", None) for b in ("x", "y", None)]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(NODES),
            st.sampled_from(["set", "scale", "reset"]),
            st.sampled_from([0.5, 2]),
        ),
        max_size=8,
    )
)
def test_edits_to_crossing_totals_come_to_what_each_change_did(changes):
    table = {node: 3.0 + index for index, node in enumerate(NODES) if not node.is_total}
    plan, expected, found = (
        Plan("Plan", scenarios=(Scenario("Try"),), scenario="Try"),
        dict(table),
        dict(table),
    )
    for node, how, value in changes:
        plan = with_changes(plan, "Try", node, [Change("Price", "2027-01-01", how, value)])
        for leaf in filter(node.holds, table):
            expected[leaf] = {"set": value, "scale": value * expected[leaf], "reset": table[leaf]}[
                how
            ]
    for edit in plan.edits:
        for leaf in filter(edit.node.holds, table):
            found[leaf] = edit.value * (table[leaf] if edit.relative else 1)
    assert found == expected
    assert len({edit.node for edit in plan.edits}) == len(plan.edits)


@pytest.fixture
def form(qtbot):
    form = SettingsForm(ForecastReadOptions, ["holidays", "horizon"])
    qtbot.addWidget(form)
    form.offer({"holidays": [each.title for each in places()]})
    with qtbot.waitActive(form):
        form.show()
    return form


@pytest.mark.parametrize(
    ("typed", "keys", "chosen"),
    [
        ("ayern", [Key.Key_Down], "Germany: Bavaria (Bayern)"),
        ("states geor", [Key.Key_Down], "United States: Georgia"),
        ("zurich", [Key.Key_Down, Key.Key_Down], "Switzerland: Zürich"),
        ("UK", [], "UK"),
    ],
)
def test_holidays_are_searched_by_any_part_of_a_name(qtbot, form, typed, keys, chosen):
    field, values = form.editors["holidays"], []
    form.changed.connect(lambda: values.append(form.values()["holidays"]))
    field.setFocus()
    for key in (*typed, *keys, Key.Key_Return):
        qtbot.keyClick(QApplication.activePopupWidget() or field, key)
    assert set(values) == {chosen}


def test_the_horizon_has_its_unit(qtbot, form):
    field = form.editors["horizon"]
    form.show_unit("horizon", Months(1).unit)
    form.set_values({"horizon": 1})
    assert field.text() == "1 month"
    field.selectAll()
    qtbot.keyClicks(field, "18")
    assert (form.values()["horizon"], field.text()) == (18, "18 months")


def test_an_hours_heading_takes_two_short_lines(planner):
    grid, across, roles = planner.grid, Qt.Orientation.Horizontal, Qt.ItemDataRole
    title = "Mon 4 Jan 2027 13:00"
    grid.fill(grid.model().rows, ["2027-01-04 13:00"], [title])
    assert grid.model().headerData(0, across) == "Mon 4 Jan\n13:00"
    assert grid.model().headerData(0, across, roles.ToolTipRole) == title
    assert grid.columnWidth(0) < grid.fontMetrics().horizontalAdvance(title)
    assert grid.viewport().height() >= grid.rowHeight(0) * grid.model().rowCount()
