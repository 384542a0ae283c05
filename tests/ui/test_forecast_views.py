"""The tree, the plot, the table of numbers and the lists, driven on a plan with no page."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QLocale, QPoint, QPointF, Qt
from PySide6.QtGui import QTextDocumentFragment, QWheelEvent
from PySide6.QtWidgets import QApplication, QLabel, QToolButton

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.calendars import HOUR, Fixed, Months
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.planning.plan import Mark, Node, Override, Plan, Scenario
from seqstudio.tasks.forecast.planning.planner import forecast_plan, series_plan
from seqstudio.tasks.forecast.results import ForecastRequest
from seqstudio.tasks.forecast.settings import ForecastReadOptions
from seqstudio.tasks.forecast.task import TASK
from seqstudio.ui.panels.forecast import tree_rows as tree
from seqstudio.ui.panels.forecast.figures_model import LAST_YEAR, MODEL, NOTE, PERIOD, PLAN, RANGE
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.results import Results
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.banner import Banner

CASES = Path(__file__).parents[1] / "tasks" / "forecast_cases"
Key, Role, LEFT = Qt.Key, Qt.ItemDataRole, Qt.MouseButton.LeftButton
SHIFT, CTRL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
PLAIN = Qt.KeyboardModifier.NoModifier
JAN_2023 = 53 * 12
EVERYTHING, NORTH = Node("Units", (None, None)), Node("Units", ("North", None))
NORTH_TEA = Node("Units", ("North", "Tea"))


def shop():
    """Four years to Dec 2026, each the same: month m of a series sells its level + 10 m."""
    levels = {("North", "Tea"): 100, ("North", "<b>Cake"): 300, ("South", "Tea"): 1000}
    levels["South", "<b>Cake"] = 500
    season = 10.0 * (np.arange(48) % 12 + 1)
    series = [
        Series(" / ".join(keys), level + season, JAN_2023, column="Units", keys=keys)
        for keys, level in levels.items()
    ]
    return Table(series, Months(1), (12,), "Month", horizon=6, keys=("Region", "Product"))


class Planner:
    """The tabs on an open plan, with a person's mouse and keys."""

    def __init__(self, qtbot, table, method="seasonal-naive", run=True):
        self.qtbot, self.method, self.open = qtbot, ready_method(method), OpenPlan()
        theme().set_mode("light")
        self.results = Results(self.open, Banner(), QLabel())
        qtbot.addWidget(self.results)
        self.results.resize(1020, 520)
        with qtbot.waitActive(self.results):
            self.results.show()
            self.results.activateWindow()
        self.grid, self.plot = self.results.numbers.grid, self.results.plot
        self.open.open(Plan("Test"), table)
        if run:
            self.run()

    def run(self):
        self.open.set_forecast(
            forecast_plan(self.method, ForecastRequest(self.open.table), Monitor())
        )
        QApplication.processEvents()

    def keys(self, *keys, modifier=PLAIN):
        for key in keys:
            for each in key if isinstance(key, str) else [key]:
                self.qtbot.keyClick(QApplication.focusWidget(), each, modifier)
                QApplication.processEvents()

    def click(self, view, row, column=0, modifier=PLAIN):
        self.click_at(view, view.visualRect(view.model().index(row, column)).center(), modifier)

    def click_at(self, view, place, modifier=PLAIN):
        view.setFocus()
        self.qtbot.mouseClick(view.viewport(), LEFT, modifier, place)

    def press(self, button):
        assert button.isVisible()
        self.qtbot.mouseClick(button, LEFT)

    def choose(self, box, text):
        box.setFocus()
        self.keys(Key.Key_Home)
        for _ in range(box.findText(text)):
            self.keys(Key.Key_Down)
        assert box.currentText() == text

    def tab(self, tabs, index):
        self.qtbot.mouseClick(tabs.tabBar(), LEFT, pos=tabs.tabBar().tabRect(index).center())
        QApplication.processEvents()

    def column(self, column):
        model = self.grid.model()
        return [model.index(row, column).data() for row in range(model.rowCount())]

    def cell(self, row, column, role):
        return self.grid.model().index(row, column).data(role)

    def place(self, time):
        x = self.plot.x_of(np.array([self.open.table.calendar.position(time)]))[0]
        box = self.plot.item.vb
        return self.plot.view.mapFromScene(
            box.mapViewToScene(QPointF(x, box.viewRect().center().y()))
        )

    def drag(self, start, end, modifier=PLAIN):
        viewport, start, end = self.plot.view.viewport(), self.place(start), self.place(end)
        self.qtbot.mousePress(viewport, LEFT, modifier, start)
        for share in (0.3, 0.6, 1):
            self.qtbot.mouseMove(viewport, start + (end - start) * share, delay=20)
        self.qtbot.mouseRelease(viewport, LEFT, modifier, end)
        QApplication.processEvents()

    @property
    def message(self):
        return self.results.numbers.message.text()


@pytest.fixture(autouse=True)
def english():
    before = QLocale()
    QLocale.setDefault(QLocale("en_US"))
    yield
    QLocale.setDefault(before)


@pytest.fixture
def planner(qtbot):
    return Planner(qtbot, shop())


def plain(tip):
    return QTextDocumentFragment.fromHtml(tip).toPlainText()


def test_the_tree_is_browsed_regrouped_sorted_and_searched(planner):
    view, rows = planner.results.tree.view, planner.results.tree.texts
    assert rows() == [
        ["All", "12,240", "0%", "0.0%"],
        ["North", "2,820", "0%", "0.0%"],
        ["Tea", "810", "0%", "0.0%"],
        ["<b>Cake", "2,010", "0%", "0.0%"],
        ["South", "9,420", "0%", "0.0%"],
    ]
    assert view.headerItem().text(tree.ERROR) == "Error on\npast months"
    planner.click_at(view, view.visualItemRect(view.currentItem()).center())
    planner.keys(Key.Key_Down)
    assert plain(view.currentItem().toolTip(tree.NAME)) == "North / <b>Cake"
    assert "same as last year" in view.currentItem().toolTip(tree.ERROR)
    assert "MAE" in view.currentItem().toolTip(tree.ERROR)
    planner.keys(Key.Key_Down, Key.Key_Right, Key.Key_Down)
    assert planner.results.headline.name.text() == "South / Tea"
    assert planner.column(PLAN)[:2] == ["6,210", "1,010"]

    planner.choose(planner.results.tree.grouping, "Group by Product")
    header = view.header()
    for _ in ("up", "down"):
        planner.click_at(header, QPoint(header.sectionViewportPosition(tree.PLAN) + 20, 15))
    assert [row[:2] for row in rows()] == [
        ["All", "12,240"],
        ["Tea", "7,020"],
        ["South", "6,210"],
        ["North", "810"],
        ["<b>Cake", "5,220"],
    ]

    planner.keys(Key.Key_F, modifier=CTRL)
    planner.keys("cake")
    assert [row[0] for row in rows()] == ["All / <b>Cake", "South / <b>Cake", "North / <b>Cake"]
    planner.keys(" nor", Key.Key_Return)
    assert planner.open.node == Node("Units", ("North", "<b>Cake"))


def test_the_tree_fills_in_as_forecasts_arrive_and_a_total_shows_its_history_meanwhile(qtbot):
    planner = Planner(qtbot, shop(), run=False)
    table = planner.open.table
    request = ForecastRequest(table, backtest=False, series=table.series[:1])
    planner.open.busy = True
    planner.open.set_forecast(series_plan(table, planner.method.predict(request, Monitor())), False)
    assert [row[1::2] for row in planner.results.tree.texts()[1:4]] == [
        ["…", "…"],
        ["810", "…"],
        ["…", "…"],
    ]
    planner.open.select(NORTH)
    assert planner.plot.curve.getOriginalDataset()[1][:2].tolist() == [420, 440]
    assert (planner.results.verdict.text(), planner.column(PLAN)) == ("Forecasting…", [])


def test_a_horizon_of_two_years_is_compared_with_last_year_over_its_first(qtbot):
    planner = Planner(qtbot, replace(shop(), horizon=24))
    planner.click(planner.grid, 1, PLAN)
    planner.keys("+198", Key.Key_Return)
    assert planner.results.tree.texts()[2][:3] == ["Tea", "4,158", "+10%"]


def test_a_cell_is_overridden_noted_and_cleared_by_keyboard(planner):
    planner.click(planner.grid, 2, PERIOD)
    planner.keys("1,500", Key.Key_Return, "+10%", Key.Key_Tab, "<i>Fair", Key.Key_Return)
    assert planner.open.plan.overrides == (
        Override(NORTH_TEA, "2027-02-01", "2027-02-01", 1500),
        Override(NORTH_TEA, "2027-03-01", "2027-03-01", 143, "<i>Fair", 0.1),
    )
    assert [each.title for each in planner.open.undoable] == [
        "Override Feb 2027",
        "Override Mar 2027",
        "Note on Mar 2027",
    ]
    assert planner.column(PLAN)[:4] == ["2,203", "110", "1,500", "143"]
    assert planner.column(MODEL)[:4] == ["810", "110", "120", "130"]
    assert planner.plot.line.getData()[1][1:4].tolist() == pytest.approx([110, 1500, 143])
    assert planner.plot.model.isVisible()
    assert planner.plot.model.getData()[1][1:4].tolist() == pytest.approx([110, 120, 130])
    assert planner.results.tree.texts()[0][:3] == ["All", "13,633", "+11%"]
    assert "Has overrides" in planner.results.tree.view.topLevelItem(0).toolTip(tree.SIGNS)
    assert plain(planner.cell(3, NOTE, Role.ToolTipRole)) == "<i>Fair"

    planner.keys(Key.Key_Up, Key.Key_Delete)
    assert (planner.column(NOTE)[3], planner.column(PLAN)[3]) == ("", "143")
    planner.click(planner.grid, 2, PLAN)
    planner.keys(Key.Key_Down, modifier=SHIFT)
    planner.keys(Key.Key_Delete)
    assert (planner.open.plan.overrides, planner.plot.model.isVisible()) == ((), False)


def test_overridden_and_moved_cells_differ_by_more_than_colour(planner):
    planner.open.select(NORTH)
    planner.click(planner.grid, 1, PLAN)
    planner.keys("500", Key.Key_Return, Key.Key_Up, Key.Key_Up, "-20%", Key.Key_Return)
    assert planner.column(PLAN)[:2] == ["2,320", "500"]
    assert planner.open.plan.overrides[1] == Override(
        NORTH,
        "2027-01-01",
        "2027-06-01",
        pytest.approx(2320),
        change=-0.2,
    )
    own, moved = (planner.cell(row, PLAN, Role.FontRole) for row in (1, 2))
    assert (own.bold(), own.italic(), moved.bold(), moved.italic()) == (True, False, False, True)
    icons = [planner.cell(row, PLAN, Role.DecorationRole).pixmap(13).toImage() for row in (1, 2)]
    assert icons[0] != icons[1]
    for at in range(NOTE):
        assert planner.grid.columnWidth(at) >= planner.grid.sizeHintForColumn(at)
    planner.keys(Key.Key_Down)
    assert planner.message == "Moved by an override elsewhere. The model has 440."
    planner.keys(Key.Key_Delete)
    assert (len(planner.open.plan.overrides), "see Changes" in planner.message) == (2, True)


def test_bad_input_stays_in_the_cell_with_a_message_and_outlasts_a_new_forecast(planner):
    planner.click(planner.grid, 1, PLAN)
    planner.keys("12x", Key.Key_Return)
    assert "“12x” is not a number" in planner.message
    planner.run()
    assert (QApplication.focusWidget().text(), planner.open.plan.overrides) == ("12x", ())
    planner.keys(
        Key.Key_Backspace, Key.Key_Return, "99", Key.Key_Escape, Key.Key_F2, Key.Key_Return
    )
    assert [each.value for each in planner.open.plan.overrides] == [12]
    planner.keys("77")
    view = planner.results.tree.view
    planner.click_at(view, view.visualItemRect(view.topLevelItem(0)).center())
    assert planner.open.node == EVERYTHING
    assert planner.open.plan.overrides[1] == Override(NORTH_TEA, "2027-03-01", "2027-03-01", 77)


def test_a_share_cannot_be_overridden_past_its_bounds(qtbot):
    share = Series(
        "Full", 80 + np.arange(30.0) % 7, JAN_2023, column="Full", kind="reading", bounds=(0, 100)
    )
    planner = Planner(qtbot, Table([share], Months(1), (12,), "Month", horizon=3))
    assert (planner.results.tree.isVisible(), planner.column(PERIOD)[0]) == (False, "Average")
    planner.click(planner.grid, 1, PLAN)
    planner.keys("+50%", Key.Key_Return)
    assert "between 0 and 100" in planner.message
    planner.keys(Key.Key_Escape, "95%", Key.Key_Return)
    assert planner.column(PLAN)[1] == "95.0%"


def test_a_running_total_cannot_be_set_below_what_it_has_reached(qtbot):
    total = Series("Sum", np.arange(10.0, 310, 10), JAN_2023, column="Sum", kind="running total")
    planner = Planner(qtbot, Table([total], Months(1), (12,), "Month", horizon=3), "drift")
    planner.click(planner.grid, 2, PLAN)
    planner.keys("250", Key.Key_Return)
    assert ("already reached 300" in planner.message, planner.open.plan.overrides) == (True, ())


def test_a_percentage_and_the_plans_scenario_are_shown_as_such(planner):
    planner.click(planner.grid, 1, PLAN)
    planner.keys("+10%", Key.Key_Return, Key.Key_Up)
    assert planner.message == "Your override: +10% on the model’s figure. The model has 110."
    assert "both the model’s own range" in planner.cell(1, RANGE, Role.ToolTipRole)
    headline, changes = planner.results.headline, planner.results.changes
    assert not headline.scenario.isVisible()
    planner.open.edit(replace(planner.open.plan, scenarios=(Scenario("A"),), scenario="A"), "Use")
    planner.tab(planner.results.side, 2)
    assert changes.table.texts()[0][2] == "+10%\nto 121"
    assert (headline.scenario.isVisible(), "“A”" in headline.scenario.text()) == (True, True)
    assert changes.scope.text() == "All changes in the whole plan, which uses the scenario “A”"


def test_the_tree_and_the_total_agree_with_the_rows_when_a_period_has_begun(qtbot):
    table = shop()
    shorter = [replace(each, values=each.values[:-2]) for each in table.series]
    planner = Planner(qtbot, replace(table, series=shorter, horizon=5))
    planner.choose(planner.results.period, "By quarter")
    assert planner.column(PERIOD) == ["Total", "Q4 2026 (incl. Oct actual)", "Q1 2027"]
    assert planner.column(PLAN) == ["990", "630", "360"]
    assert planner.results.tree.texts()[2][:2] == ["Tea", "990"]
    planner.click(planner.grid, 0, PLAN)
    planner.keys("1200", Key.Key_Return)
    assert planner.column(PLAN)[0] == "1,200"
    planner.choose(planner.results.period, "By month")
    assert planner.column(PLAN)[0] == planner.results.tree.texts()[2][1] == "1,000"


def test_the_table_goes_to_a_spreadsheet_and_back_and_only_what_changed_is_overridden(planner):
    QLocale.setDefault(QLocale("de_DE"))
    clipboard = QApplication.clipboard()
    planner.open.select(Node("Units", ("South", "Tea")))
    planner.click(planner.grid, 1, PLAN)
    planner.keys(Key.Key_A, Key.Key_C, Key.Key_V, modifier=CTRL)
    lines = clipboard.text().split("\n")
    assert lines[0].startswith("Period\tPlan\tModel") and lines[2].startswith(
        "Jan 2027\t1010\t1010"
    )
    assert planner.open.plan.overrides == ()

    lines[3] = lines[3].replace("\t1020", "\t1.250", 1) + "Messe"
    clipboard.setText("\r\n".join(lines) + "\r\n")
    planner.keys(Key.Key_V, modifier=CTRL)
    [override] = planner.open.plan.overrides
    assert (override.first, override.value, override.note) == ("2027-02-01", 1250, "Messe")

    for row, text, message in (
        (1, "900\nviel", "Nothing was changed. Feb 2027: “viel” is not a number"),
        (0, "\n".join("900" for _ in range(7)), "a row too many"),
    ):
        clipboard.setText(text)
        planner.click(planner.grid, row, PLAN)
        planner.keys(Key.Key_V, modifier=CTRL)
        assert message in planner.message
    assert planner.open.plan.overrides == (override,)
    clipboard.clear()


def test_the_table_and_the_plot_follow_the_period(planner):
    planner.choose(planner.results.period, "By quarter")
    assert planner.column(PERIOD) == ["Total", "Q1 2027", "Q2 2027"]
    assert planner.plot.curve.getOriginalDataset()[1].tolist() == [360, 450, 540, 630] * 4
    planner.click(planner.grid, 1, PLAN)
    planner.keys("720", Key.Key_Return)
    assert planner.plot.overrides.getData()[1].tolist() == pytest.approx([720])
    planner.choose(planner.results.period, "By year")
    assert planner.plot.part.getData()[1].tolist() == pytest.approx([1170])
    assert planner.plot.same_part.getData()[1].tolist() == pytest.approx([810] * 4 + [1170])
    assert planner.plot.legend.getLabel(planner.plot.part).text == planner.column(PERIOD)[1]
    assert planner.plot.legend.getLabel(planner.plot.part).isVisible()
    planner.choose(planner.results.period, "By month")
    assert planner.column(PLAN)[1:5] == ["220", "240", "260", "140"]


def test_all_changes_are_listed_visited_and_removed(planner):
    quarter = Override(NORTH, "2027-04-01", "2027-06-01", 3000, "New store")
    gone = Override(Node("Units", ("East", "Tea")), "2027-01-01", "2027-01-01", 500)
    marks = (Mark(NORTH_TEA, "2025-03-01", "2025-03-01", note="Flood"),)
    planner.open.edit(replace(planner.open.plan, overrides=(quarter, gone), marks=marks), "Edit")
    planner.run()
    planner.tab(planner.results.side, 2)
    table = planner.results.changes.table
    assert table.texts() == [
        ["North / All", "Q2 2027", "+1,500\nto 3,000", "New store"],
        ["East / Tea", "Jan 2027", "to 500", "(not in this forecast)"],
        ["North / Tea", "Mar 2025", "Not typical", "Flood"],
    ]
    planner.click(table, 1)
    planner.keys(Key.Key_Down, modifier=SHIFT)
    planner.keys(Key.Key_Delete)
    assert (planner.open.plan.overrides, planner.open.plan.marks) == ((quarter,), ())
    planner.click(table, 0)
    planner.keys(Key.Key_Return)
    assert (planner.open.node, planner.open.per) == (NORTH, "quarter")
    assert planner.grid.hasFocus()
    assert planner.grid.currentIndex().data() == "3,000"


def test_dragging_over_history_marks_it_and_a_click_on_the_mark_edits_or_removes_it(planner):
    view, before = planner.results.plot_view, planner.plot.item.viewRange()[0]
    planner.drag("2025-09-01", "2025-06-01")
    assert planner.plot.item.viewRange()[0] == before
    assert (view.span.text(), planner.open.plan.marks) == ("Jun 2025 to Sep 2025", ())
    planner.keys("Road works")
    planner.press(view.mark_button)
    assert planner.open.plan.marks == (
        Mark(NORTH_TEA, "2025-06-01", "2025-09-01", note="Road works"),
    )
    assert (len(planner.plot.spans.marked), view.bar.isVisible()) == (1, False)

    planner.drag("2025-07-01", "2025-07-01")
    assert view.span.text() == "Not typical: Jun 2025 to Sep 2025"
    planner.keys(" again", Key.Key_Return)
    assert [each.note for each in planner.open.plan.marks] == ["Road works again"]
    planner.drag("2025-07-01", "2025-07-01")
    planner.press(view.remove_button)
    assert (planner.open.plan.marks, planner.plot.spans.marked) == ((), [])

    planner.drag("2026-11-01", "2027-04-01")
    assert view.span.text() == "Nov 2026 to Dec 2026"
    planner.keys(Key.Key_Escape)
    assert (view.bar.isVisible(), planner.open.plan.marks) == (False, ())


def test_a_totals_quarters_are_marked_by_keyboard_and_shaded_on_its_series(planner):
    planner.open.select(NORTH)
    planner.open.set_per("quarter")
    planner.plot.view.setFocus()
    planner.keys(Key.Key_Left, modifier=SHIFT)
    planner.keys(Key.Key_Return)
    assert "in every series of North / All" in planner.results.plot_view.span.text()
    planner.keys(Key.Key_Return)
    assert planner.open.plan.marks == (Mark(NORTH, "2026-07-01", "2026-12-01"),)
    assert planner.plot.view.hasFocus()
    for node, count in ((NORTH_TEA, 1), (Node("Units", ("South", "Tea")), 0)):
        planner.open.select(node)
        assert len(planner.plot.spans.marked) == count


def test_pan_and_zoom_stay_near_the_data_outlast_an_edit_and_are_reset(planner):
    item, day = planner.plot.item, 86_400
    framed = item.viewRange()
    planner.drag("2025-01-01", "2025-06-01", SHIFT)
    assert item.viewRange()[0][0] < framed[0][0] - 100 * day
    assert not planner.results.plot_view.bar.isVisible()

    def scroll(angle):
        place = QPointF(planner.place("2025-06-01"))
        viewport = planner.plot.view.viewport()
        for _ in range(30):
            event = QWheelEvent(
                place,
                viewport.mapToGlobal(place),
                QPoint(),
                QPoint(0, angle),
                Qt.MouseButton.NoButton,
                PLAIN,
                Qt.ScrollPhase.NoScrollPhase,
                False,
            )
            QApplication.sendEvent(viewport, event)
        return np.ptp(item.viewRange()[0]) / day

    assert 4.4 * 365 < scroll(-480) < 5 * 365
    assert 60 < scroll(480) < 120
    zoomed = item.viewRange()[0]
    planner.click(planner.grid, 1, PLAN)
    planner.keys("+1", Key.Key_Return)
    assert item.viewRange()[0] == pytest.approx(zoomed)
    planner.press(planner.plot.tools[0])
    assert item.viewRange()[0] == pytest.approx(framed[0])


@pytest.fixture
def stockout(qtbot):
    """A stock-out in Feb and Mar 2026, and another that is still on, beside an ordinary series."""
    table = TASK.read([CASES / "demand-plan.csv"], ForecastReadOptions.parse({}), Monitor())
    return Planner(qtbot, table.only(table.series[:2]), "theta")


def test_the_other_assumption_is_one_click_away_and_so_is_the_way_back(stockout):
    lines, signs = stockout.results.assumptions, stockout.results.tree.view.topLevelItem(0)
    assert "stock-out" in lines.assumption.text.text()
    assert "assumption" in signs.toolTip(tree.SIGNS)
    assert (
        stockout.plot.anomalies.getData()[1].max()
        < 150
        < 800
        < stockout.plot.expected.getData()[1].min()
    )
    before = stockout.column(PLAN)
    stockout.press(lines.assumption.button)
    assert "Nov 2026 to Dec 2026 as typical" in lines.answer.text.text()
    stockout.run()
    assert stockout.open.shown.bands[0].mean() < 500
    assert not lines.assumption.isVisible()
    assert "assumption" not in signs.toolTip(tree.SIGNS)
    assert "marks" in signs.toolTip(tree.SIGNS)
    stockout.press(lines.answer.button)
    stockout.run()
    assert (stockout.open.plan.marks, stockout.column(PLAN)) == ((), before)
    assert (lines.assumption.isVisible(), lines.answer.isVisible()) == (True, False)


def test_an_assumption_is_confirmed_with_one_click_that_changes_no_figure(stockout):
    lines, signs = stockout.results.assumptions, stockout.results.tree.view.topLevelItem(0)
    before = stockout.open.shown.bands.tolist()
    stockout.press(lines.confirm_button)
    assert stockout.open.complete
    stockout.run()
    assert stockout.open.shown.bands.tolist() == before
    assert "assumption" not in signs.toolTip(tree.SIGNS)
    assert (lines.assumption.isVisible(), lines.answer.isVisible()) == (False, True)
    assert lines.answer.text.text().endswith("You confirmed this.")
    stockout.press(lines.answer.button)
    stockout.run()
    assert "assumption" in signs.toolTip(tree.SIGNS)
    stockout.open.undo()
    stockout.run()
    assert "assumption" not in signs.toolTip(tree.SIGNS)


def test_a_range_that_is_longer_than_the_totals_is_not_cut(planner):
    model = planner.grid.model()
    plan = np.ones_like(model.sheet.plan)
    plan[:, 0], plan[:, 3] = [24_118, 5, 9, 38_983, 40_000], 24_023
    model.show_sheet(replace(model.sheet, plan=plan))
    assert max(map(len, model.widest(RANGE))) == max(map(len, planner.column(RANGE)))


def test_another_table_empties_the_search_box_of_its_clear_button_too(planner):
    search = planner.results.tree.search
    [clear] = search.findChildren(QToolButton)
    search.setText("tea")
    planner.qtbot.waitUntil(clear.isVisible)
    planner.open.open(Plan("Other"), (table := shop()).only(table.series[:3]))
    planner.qtbot.waitUntil(lambda: not search.text() and not clear.isVisible())


def test_a_totals_unusual_values_are_shown_in_turn_and_kept_or_set_aside(stockout):
    unusual, series = stockout.results.unusual, stockout.open.node
    stockout.open.select(stockout.open.hierarchy.roots()[0])
    stockout.tab(stockout.results.side, 1)
    name, when, what, value, expected, use = unusual.table.texts()[1]
    assert (name, when, what, value, use) == (
        "North / Espresso Beans",
        "Feb 2026",
        "Stock-out,\n2 months",
        "87",
        "Set aside",
    )
    assert int(expected.replace(",", "")) > 800
    stockout.click(unusual.table, 1, 1)
    assert (stockout.open.node, unusual.table.isColumnHidden(0)) == (series, False)
    left, right = stockout.plot.spans.selected
    assert left < np.datetime64("2026-02-01", "s").astype(int) < right

    stockout.press(unusual.button)
    assert stockout.open.plan.marks == (Mark(series, "2026-02-01", "2026-03-01", typical=True),)
    assert (unusual.table.texts()[1][5], unusual.button.text()) == ("Kept", "Set it aside")
    stockout.run()
    assert stockout.plot.kept.getData()[1].tolist() == [100, 74]
    stockout.keys(Key.Key_Return)
    assert stockout.open.plan.marks == (Mark(series, "2026-02-01", "2026-03-01"),)


def test_thousands_of_series_and_steps_cost_only_the_rows_on_show(qtbot, monkeypatch):
    hours = 100 + np.arange(48.0) % 24
    series = [
        Series(f"S{n}", hours + n, 500_000, column="Calls", keys=(f"S{n}",)) for n in range(1000)
    ]
    table = Table(series, Fixed(HOUR), (24,), "Time", horizon=2000, keys=("Line",))
    planner = Planner(qtbot, table, run=False)
    request = ForecastRequest(table, backtest=False, series=series[:1])
    [first] = planner.method.predict(request, Monitor())
    forecast = series_plan(table, [replace(first, series=each) for each in series])
    planner.open.set_forecast(forecast)
    asked, outline = [], type(forecast).outline
    monkeypatch.setattr(
        type(forecast), "outline", lambda own, node: asked.append(node) or outline(own, node)
    )
    planner.click(planner.grid, 1, PLAN)
    planner.keys("+5", Key.Key_Return)
    assert (planner.grid.model().rowCount(), planner.cell(1, PLAN, Role.DisplayRole)) == (
        2001,
        "105",
    )
    assert 0 < len(set(asked)) < 50

    planner.tab(planner.results, planner.results.indexOf(planner.results.data))
    sheet, curves = planner.results.numbers.model.sheet, planner.plot.curves
    planner.open.undo()
    assert (planner.results.numbers.model.sheet, planner.plot.curves) == (sheet, curves)
    planner.tab(planner.results, 0)
    assert planner.cell(1, PLAN, Role.DisplayRole) == "100"


def test_the_tree_stays_at_hand_on_the_other_tabs_and_diagnostics_wait_to_be_wanted(planner):
    results, wanted = planner.results, []
    results.diagnostics_wanted.connect(lambda: wanted.append(planner.open.node))
    height = results.tree.height()
    planner.tab(results, 1)
    assert results.tree.geometry().right() < results.scenarios.geometry().left()
    assert (results.tree.isVisible(), wanted) == (True, [])
    planner.tab(results, 3)
    planner.open.select(NORTH)
    assert (wanted, results.evidence.for_total.isVisible()) == ([NORTH_TEA, NORTH], True)
    planner.tab(results, 0)
    assert results.tree.height() == pytest.approx(height, abs=3)


def monthly(*series, horizon=3):
    return Table(list(series), Months(1), (12,), "Month", horizon=horizon)


def test_a_part_period_after_whole_ones_is_in_the_table_but_not_the_plot(qtbot):
    planner = Planner(qtbot, replace(shop(), horizon=7))
    planner.choose(planner.results.period, "By quarter")
    assert planner.column(PERIOD)[-1].startswith("Q3 2027")
    assert planner.plot.line.getData()[1].tolist() == pytest.approx([630, 360, 450])
    assert planner.plot.item.viewRange()[1][0] > 300
    assert not planner.plot.same_part.isVisible()


def test_a_forecast_near_zero_has_the_decimals_of_its_history(qtbot):
    values = np.append(900 + np.arange(34.0), [0.4, 0.4])
    series = Series("Cola", values, JAN_2023, column="Cola")
    planner = Planner(qtbot, monthly(series), "naive", run=False)
    ending = Mark(planner.open.node, "2025-11-01", "2025-12-01", typical=True)
    planner.open.edit(replace(planner.open.plan, marks=(ending,)), "Mark")
    planner.run()
    assert planner.column(PLAN) == ["1", "0", "0", "0"]
    assert planner.column(LAST_YEAR)[1] == "924"


def test_a_share_keeps_its_sign_and_changes_by_points(qtbot):
    values = np.linspace(82.4, 99.9, 36)
    share = Series("Online", values, JAN_2023, column="Online", kind="reading", bounds=(0, 100))
    orders = Series("Orders", 5000 + np.arange(36.0), JAN_2023, column="Orders")
    planner = Planner(qtbot, monthly(share, orders), "naive")
    rows = {name: cells for name, *cells in planner.results.tree.texts()}
    assert rows["Online"][:2] == ["99.9%", "+5.0 points"]
    assert rows["Orders"][0] == "15,105"
    assert planner.plot.item.getAxis("left").tickStrings([90, 100], 1, 10) == ["90%", "100%"]
    assert " · 99.9% · " in planner.plot.read_at(planner.plot.item.viewRange()[0][1])[1]


def test_the_tree_and_the_verdict_give_the_same_error(qtbot):
    table = shop()
    noise = np.random.default_rng(0).normal(1, 0.02, 48)
    series = [replace(each, values=each.values * noise) for each in table.series]
    planner = Planner(qtbot, replace(table, series=series))
    [error] = [row[-1] for row in planner.results.tree.texts() if row[0] == "Tea"]
    assert f"or {error} of a typical month" in planner.results.verdict.text()


@pytest.mark.parametrize("width", [780, 1060, 1220])
def test_the_numbers_fit_their_width_with_room_for_a_note(qtbot, width):
    table = shop()
    large = [replace(each, values=10 * each.values) for each in table.series]
    planner = Planner(qtbot, replace(table, series=large, horizon=7))
    planner.open.select(EVERYTHING)
    planner.choose(planner.results.period, "By quarter")
    planner.results.resize(width, 520)
    QApplication.processEvents()
    grid = planner.grid
    assert grid.columnViewportPosition(NOTE) + 50 <= grid.viewport().width()
    assert grid.horizontalScrollBar().maximum() == 0
    assert grid.rowHeight(3) > grid.rowHeight(2)
    assert grid.isColumnHidden(MODEL) == (width < 1000)


def test_focus_on_the_tabs_tints_only_the_current_one(planner):
    bar = planner.results.tabBar()
    planner.grid.setFocus()
    before = planner.results.grab().toImage()
    bar.setFocus()
    after = planner.results.grab().toImage()
    current, other = (bar.tabRect(at).topLeft() + QPoint(4, 4) for at in (0, 1))
    assert after.pixel(current) != before.pixel(current)
    assert after.pixel(other) == before.pixel(other)
