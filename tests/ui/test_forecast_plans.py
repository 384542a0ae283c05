import csv
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QComboBox, QLineEdit

from seqstudio.core.jobs import Monitor
from seqstudio.models import store
from seqstudio.tasks.forecast import forecaster
from seqstudio.tasks.forecast.forecaster import Rule
from seqstudio.tasks.forecast.planning.plan import Mark, Node, Override, Scenario
from seqstudio.tasks.forecast.planning.rows import plan_rows
from seqstudio.tasks.forecast.planning.store import PlanStore
from seqstudio.tasks.forecast.task import TASK
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train
from seqstudio.ui import workers
from seqstudio.ui.app import create_window
from seqstudio.ui.panels.forecast.figures_model import PLAN
from seqstudio.ui.panels.forecast.track_record import TrackRecordView
from tests.ui.test_forecast_panel import export, show_tab, use

CASES = Path(__file__).parents[1] / "tasks/forecast_cases"
A, B, TOTAL = (Node("Units", (key,)) for key in ("A", "B", None))


@pytest.fixture(autouse=True)
def no_tensorflow(monkeypatch):
    """Each launch would wait for it."""
    monkeypatch.setattr(workers, "warm_up", lambda _monitor: "Running on nothing")


class Calls:
    """The series that the naive rules are asked to forecast. With `hold`, one has to wait."""

    def __init__(self, monkeypatch):
        self.names, self.hold, self.is_held = [], None, threading.Event()
        forecast = Rule.forecast

        def watched(rule, cache, cases):
            names = [each.series.name for each in cases if each.origin == len(each.series.values)]
            while self.hold in names:
                self.is_held.set()
                cache.monitor.sleep(0.01)
            self.names += names
            return forecast(rule, cache, cases)

        monkeypatch.setattr(Rule, "forecast", watched)


@pytest.fixture
def calls(monkeypatch):
    return Calls(monkeypatch)


def shops(months=24, names="AB"):
    rows = [
        f"{2024 + at // 12}-{at % 12 + 1:02}-01,{name},{100 * (place + 1) + at * 7 % 5}"
        for at in range(months)
        for place, name in enumerate(names)
    ]
    return "\n".join(["Month,Shop,Units", *rows])


def change(page, **fields):
    page.open_plan.edit(replace(page.open_plan.plan, **fields), "Change")


def january(node, value, note=""):
    return Override(node, "2026-01-01", "2026-01-01", value, note)


def type_figure(user, row, text):
    grid = user.window.page.results.numbers.grid
    grid.setFocus()
    grid.setCurrentIndex(grid.model().index(row, PLAN))
    user.qtbot.keyClick(grid, Qt.Key.Key_F2)
    user.type(editor := grid.findChildren(QLineEdit)[-1], text)
    user.qtbot.keyClick(editor, Qt.Key.Key_Return)
    user.until(lambda: not grid.is_editing)


def from_menu(user, title):
    menu = user.window.page.editor.bar.plans.menu()
    menu.aboutToShow.emit()
    [action] = [each for each in menu.actions() if each.text() == title]
    action.trigger()
    return user.settle()


def plan_names(page):
    return [each.plan.name for each in page.editor.library.store.recent()]


def relaunch(user):
    user.quit()
    user.launch()
    return user.settle()


def notice(page):
    return page.editor.notices.banner.text.text()


def test_a_plan_comes_back_as_it_was_left_with_no_file_and_no_model_run(user, write, calls):
    page, file = use(user, "naive"), write("shops.csv", shops())
    user.drop(file)
    user.type(page.source.horizon.editors["horizon"], "6\r")
    user.settle().open_plan.select(B)
    type_figure(user, 1, "250")
    change(page, marks=(Mark(B, "2025-12-01", "2025-12-01", note="Flood"),))
    change(user.settle(), scenarios=(Scenario("Deal"),), scenario="Deal")
    page.open_plan.set_per("quarter")
    show_tab(user, "Data")
    plan, rows = page.open_plan.plan, list(plan_rows(page.open_plan.forecast))
    assert plan.overrides == (january(B, 250),)
    file.unlink()
    calls.names.clear()

    page = relaunch(user)
    assert (page.open_plan.plan, list(plan_rows(page.open_plan.forecast))) == (plan, rows)
    assert (page.open_plan.node, page.open_plan.per, calls.names) == (B, "quarter", [])
    assert page.results.currentWidget() is page.results.data
    assert page.source.horizon.editors["horizon"].text() == "6 months"

    change(page, marks=())
    user.settle()
    assert "B" in calls.names
    assert "A" not in calls.names
    user.press("Refresh")
    assert "has been moved or deleted" in user.settle().banner.text.text()
    user.type(page.source.reading.editors["start"], "2025\r")
    assert len(user.settle().open_plan.shown.series.values) == 12

    user.drop(write("moved.csv", shops()))
    assert plan_names(page) == ["shops"]
    assert page.open_plan.plan.sources == (str(file.with_name("moved.csv")),)


def test_undo_and_redo_go_through_overrides_and_marks_and_are_saved(user, write):
    page = use(user, "naive")
    user.drop(write("shops.csv", shops()))
    plan, before = page.open_plan, page.open_plan.shown.bands
    type_figure(user, 1, "150")
    plan.select(B)
    change(page, marks=(Mark(B, "2025-12-01", "2025-12-01"),))
    assert (plan.complete, plan.has(TOTAL), "Updating" in plan.status) == (False, True, True)
    assert "marked" in [each.kind for each in user.settle().open_plan.shown.anomalies]
    for _ in range(3):
        user.qtbot.keyClick(QApplication.focusWidget(), "Z", Qt.KeyboardModifier.ControlModifier)
    user.settle()
    assert (plan.plan.marks, plan.plan.overrides, plan.node, plan.complete) == ((), (), A, True)
    np.testing.assert_allclose(plan.shown.bands, before)
    user.click(page.editor.bar.redo_button)
    assert relaunch(user).open_plan.plan.overrides == (january(A, 150),)


def test_next_months_export_refreshes_the_plan_and_gives_a_track_record(user, tmp_path):
    page = use(user, "seasonal-naive")
    user.drop(CASES / "demand-plan.csv")
    node, february = page.open_plan.node, "2027-02-01"
    mine = (
        Override(node, "2027-01-01", "2027-01-01", 1400, "Trade fair"),
        Override(node, february, february, 1234),
    )
    change(page, overrides=mine)
    user.drop(CASES / "demand-plan-feb.csv")
    assert "The plan “demand-plan” has the same columns" in notice(page)
    user.press("Refresh that plan")
    assert "up to Jan 2027. Kept, though now in the past: 1 override" in (
        user.settle().banner.text.text()
    )
    assert (plan_names(page), page.open_plan.plan.overrides) == (["demand-plan"], mine)
    assert page.open_plan.shown.bands[0, 0] == pytest.approx(1234)
    user.press("Track record")

    view = relaunch(user).results.track_record
    assert view.summary.text().startswith("For Jan 2027 the plan was 9 (1%) too high.")
    [outcome], [override] = view.outcomes.texts(), view.overrides.texts()
    assert outcome[:2] + outcome[3:] == ["Jan 2027", "Dec 2026", "1,400", "1,391", "+9", "Yes"]
    assert (override[:2], override[-1]) == (["Jan 2027", "Trade fair"], "Helped")
    assert "planned 1,400, happened 1,391" in view.plot.read_at(1e9)[1]
    view.open_plan.set_per("quarter")
    assert view.summary.text().startswith("No whole quarter has passed since a forecast, so this")
    assert (view.plot.isVisible(), view.outcomes.texts()) == (True, [outcome])
    assert view.plot.item.getAxis("left").tickStrings([1200], 1, 200) == ["1,200"]
    export(user, "Report as web page", tmp_path / "report.html")
    assert "override helped" in (tmp_path / "report.html").read_text()


def test_a_changed_file_is_offered_and_a_failed_refresh_loses_nothing(user, write):
    page, file = use(user, "naive"), write("shops.csv", shops())
    user.drop(file)
    change(page, overrides=(january(B, 5), Override(B, "2026-06-01", "2026-06-01", 7, "Closing")))
    plan, rows = page.open_plan.plan, list(plan_rows(page.open_plan.forecast))
    for text in ("Dear Sir", shops(names="XY")):
        file.write_text(text)
        user.until(lambda: page.editor.notices.look() or "has changed" in notice(page))
        user.press("Refresh", page.editor.notices.banner)
        assert "The plan is as it was" in user.settle().banner.text.text()
        assert (page.open_plan.plan, list(plan_rows(page.open_plan.forecast))) == (plan, rows)

    file.write_text(shops(25, "AC"))
    user.drop(file)
    assert (plan_names(page), page.open_plan.plan) == (["shops"], plan)
    assert "2 overrides (the series is no longer in the table)" in notice(page)
    file.write_text(shops(27))
    user.press("Refresh")
    assert user.settle().open_plan.forecast.forecast(B).bands[0, 2] == pytest.approx(7)
    assert [each.until for each in page.open_plan.issues] == ["2025-12-01", "2026-01-01"]
    page.open_plan.set_per("quarter")
    show_tab(user, "Track record")
    assert [row[:2] for row in page.results.track_record.outcomes.texts()] == [
        ["Q1 2026", "Dec 2025"]
    ]

    page.editor.library.refresh(write("old.csv", shops(20)))
    assert "old.csv ends earlier" in user.settle().banner.text.text()
    user.drop(write("shops.csv", shops(28, "BA")))  # The same names, with other histories.
    assert plan_names(page) == ["shops 2", "shops"]


def test_another_reading_puts_edits_aside_until_the_old_one_is_back(user, write):
    page = use(user, "naive")
    user.drop(write("shops.csv", shops()))
    change(page, overrides=(january(A, 5, "Fair"),), marks=(Mark(B, "2025-01-01", "2025-01-01"),))
    plan, form = user.settle().open_plan.plan, page.source.reading
    step = form.editors["step"]
    step.setCurrentIndex(step.findData("quarter"))
    user.press("Add them up", user.settle().banner)
    assert user.settle().open_plan.table.calendar.step == "1 quarter"
    assert (page.open_plan.plan.overrides, page.open_plan.plan.marks) == ((), ())
    assert "1 override, 1 mark (the step was 1 month then)" in notice(page)

    def remove_the_mark(dialog):
        assert dialog.table.texts()[0][:4] == ["Override: 5", "A", "2026-01-01", "Fair"]
        dialog.table.choose(1)
        dialog.accept()

    user.answer_dialog(remove_the_mark)
    user.press("Show", page.editor.notices.banner)
    step.setCurrentIndex(0)
    assert (user.settle().open_plan.plan.overrides, page.open_plan.plan.marks) == (
        plan.overrides,
        (),
    )

    change(page, overrides=(january(A, 5), january(B, 5), january(TOTAL, 99)))
    assert notice(page).startswith("All cannot come to 99 in Jan 2026")
    user.click(page.editor.options_button)
    user.qtbot.keyClick(page.editor.totals, Qt.Key.Key_Space)
    assert not user.settle().open_plan.has(TOTAL)
    assert "1 override (totals are switched off)" in notice(page)


def test_an_override_stays_on_its_own_sheet(user, tmp_path):
    with xlsxwriter.Workbook(file := tmp_path / "regions.xlsx") as book:
        for name, months in (("North", 24), ("South", 23)):
            sheet = book.add_worksheet(name)
            for at, line in enumerate(shops(months).splitlines()):
                sheet.write_row(at, 0, line.split(","))
    page = use(user, "naive")
    change(user.drop(file), overrides=(january(A, 5),))
    user.type(page.source.reading.editors["sheet"], "South\r")
    assert user.settle().open_plan.plan.overrides == ()
    assert "another sheet was read then" in notice(page)


def test_a_stopped_forecast_is_resumed_and_an_export_waits_for_it(
    user, write, calls, tmp_path, monkeypatch
):
    monkeypatch.setattr(forecaster, "_MAX_BATCH", 25)  # So that two batches precede the held one.
    page, names = use(user, "naive"), [f"S{at}" for at in range(60)]
    calls.hold = names[-1]
    page.open_paths([write("many.csv", shops(names=names))])
    user.until(lambda: calls.is_held.is_set() and page.activity.isVisible())
    starts = []
    page.runner.started.connect(lambda: starts.append(1))
    page.open_plan.select(node := Node("Units", ("S1",)))
    user.until(lambda: page.open_plan.has(node))
    type_figure(user, 1, "7")
    assert (starts, page.open_plan.busy) == ([], True)

    def ask_for(file):
        user.save_as(tmp_path / file)
        menu = page.editor.exporter.menu
        next(each for each in menu.actions() if each.text() == "Forecasts as CSV…").trigger()

    ask_for("early.csv")
    user.press("Stop")
    assert "early.csv was not saved" in user.settle().banner.text.text()
    assert "not finished" in page.results.verdict.text()
    done = set(calls.names)
    calls.names.clear()
    user.press("Resume")
    ask_for("whole.csv")
    calls.hold = None
    user.until((tmp_path / "whole.csv").exists)
    assert names[-1] in calls.names
    assert done == set(names[:50])
    assert not done & set(calls.names)
    assert not user.settle().editor.resume_button.isVisible()
    saved = list(csv.DictReader((tmp_path / "whole.csv").read_text("utf-8-sig").splitlines()))
    assert len({row["series"] for row in saved}) == 61
    assert next(float(row["forecast"]) for row in saved if row["Shop"] == "S1") == 7
    assert not (tmp_path / "early.csv").exists()


def test_plans_are_renamed_duplicated_listed_and_deleted(user, write, home):
    page = use(user, "naive")
    QApplication.clipboard().setText(shops().replace(",", "\t"))
    user.press("Paste")
    change(user.settle(), overrides=(january(A, 5),))

    def rename(dialog):
        dialog.findChild(QLineEdit).setText("R&D <b>")
        dialog.accept()

    user.answer_dialog(rename)
    from_menu(user, "Rename…")
    from_menu(user, "Duplicate")
    change(page, overrides=())
    assert from_menu(user, "R&&D <b>").open_plan.plan.overrides == (january(A, 5),)

    asked = []
    for answer in ("Cancel", "Delete", "Delete"):
        if not page.open_plan.table:
            from_menu(user, "R&&D <b> copy")
        user.answer_dialog(
            lambda box, answer=answer: (
                asked.append(box.informativeText()),
                user.press(answer, box),
            )
        )
        from_menu(user, "Delete…")
    assert ["1 override" in each for each in asked] == [True, True, False]
    assert page.sample_button.isVisible()
    assert [each for each in (home / "plans").rglob("*") if each.is_file()] == []


def test_two_windows_on_one_plan_keep_each_others_work(user, write):
    page, file = use(user, "naive"), write("shops.csv", shops())
    user.drop(file)
    first, user.window = user.window, create_window()
    user.window.show()
    other = user.settle()
    change(page, overrides=(january(A, 1),))
    change(other, overrides=(january(B, 2),))
    assert other.open_plan.plan.overrides == (january(A, 1), january(B, 2))
    page.undo()
    assert page.open_plan.plan.overrides == (january(B, 2),)

    file.write_text(shops(25))
    user.press("Refresh")
    user.settle()
    user.quit()
    user.window = first
    user.until(lambda: page.editor.notices.look() or page.open_plan.issues)
    assert len(user.settle().open_plan.table.series[0].values) == 25


def test_a_change_that_could_not_be_saved_outlasts_a_refresh_and_is_saved_later(user, write):
    page, file = use(user, "naive"), write("shops.csv", shops())
    user.drop(file)
    library, mine = page.editor.library, (Override(A, "2026-03-01", "2026-03-01", 5, "Fair"),)
    database = library.store._database
    refusal = "CREATE TRIGGER full BEFORE INSERT ON edits BEGIN SELECT RAISE(ABORT, 'full'); END"
    database.execute(refusal)
    change(page, overrides=mine)
    assert "has not been saved" in page.banner.text.text()
    file.write_text(shops(25))
    library.refresh(file)
    assert "still cannot be saved" in user.settle().banner.text.text()
    assert page.open_plan.plan.overrides == mine

    database.execute("DROP TRIGGER full")
    library.catch_up()
    assert "have now been saved" in page.banner.text.text()
    assert library.store.plan(library.number, library.layout).overrides == mine


def test_plans_of_a_newer_version_are_left_alone_with_a_message(user, write, home):
    use(user, "naive")
    user.drop(write("shops.csv", shops()))
    user.quit()
    with closing(sqlite3.connect(home / PlanStore.file_name)) as database:
        database.execute(f"PRAGMA user_version = {PlanStore.version + 1}")
        before = list(database.iterdump())
        user.launch()
        assert "saved by a newer SeqStudio" in user.settle().banner.text.text()
        assert "newer SeqStudio" in user.drop(write("other.csv", shops(20))).banner.text.text()
        assert list(database.iterdump()) == before


def test_a_refresh_issues_the_saved_forecast_though_another_model_is_now_chosen(user, write):
    page = use(user, "naive")
    user.drop(write("shops.csv", shops()))
    library, plan = page.editor.library, page.open_plan.plan
    number, layout = library.number, library.layout
    user.drop(write("plain.csv", "V\n1\n4\n2\n8\n"))
    library.store.save(number, layout, plan, replace(plan, model="drift"))
    user.drop(write("shops.csv", shops(25)))
    assert [each.until for each in page.open_plan.issues] == ["2025-12-01"]


def test_an_override_that_sales_have_passed_leaves_no_negative_month(user, write, tmp_path):
    page = use(user, "naive")
    user.drop(write("shops.csv", shops(26)))
    quarter = Override(A, "2026-01-01", "2026-03-01", 150)
    odd_span = Override(B, "2026-02-01", "2026-04-01", 900)
    change(page, overrides=(quarter, odd_span))
    forecast = page.open_plan.forecast
    assert (forecast.forecast(A).bands[0, 0], forecast.unmet) == (0, [quarter])
    assert "what has already happened" in notice(page)
    export(user, "Report as Excel", tmp_path / "report.xlsx")
    rows = openpyxl.load_workbook(tmp_path / "report.xlsx")["Overrides"].values
    assert ("B", "Feb 2026 to Apr 2026", 600, 900) in [row[:4] for row in rows]


def test_the_changes_of_a_renamed_series_are_moved_to_its_new_name(user, write):
    page, file = use(user, "naive"), write("shops.csv", shops(names=["A", "Cola"]))
    user.drop(file)
    old, new = (Node("Units", (name,)) for name in ("Cola", "Cola Zero"))
    march = Override(old, "2026-03-01", "2026-03-01", 7, "Fair")
    change(page, overrides=(january(A, 5), march))
    file.write_text(shops(25, ["A", "Cola Zero"]))
    user.press("Refresh")
    assert [each.edit for each in user.settle().editor.notices.unused] == [march]

    def accept(dialog):
        names = [each.currentText() for each in dialog.findChildren(QComboBox)]
        dialog.accept()
        assert names == ["Cola", "Cola Zero"]

    user.answer_dialog(accept)
    user.press("Move changes…")
    assert page.open_plan.forecast.forecast(new).bands[0, 1] == pytest.approx(7)
    assert (page.open_plan.plan.overrides[1], notice(page)) == (replace(march, node=new), "")
    assert page.open_plan.plan.moves == ((old, new),)
    page.open_plan.select(new)
    view = page.findChild(TrackRecordView)
    view.refresh()
    assert [each.period for each in view.record.outcomes] == ["Jan 2026"]
    page.undo()
    view.refresh()
    assert (view.record.outcomes, view.move_button.isHidden()) == ([], False)
    page.results.side.setCurrentIndex(2)
    assert page.results.changes.move_button.isVisible()


def test_a_model_trained_again_under_its_name_does_not_reopen_with_its_old_forecast(
    user, sales, tiny
):
    def make(steps):
        train(TASK, [sales], "mine", Recipe("forecast", tiny("forecast", steps=steps)), Monitor())

    make(1)
    use(user, "mine")
    before = user.drop(sales).open_plan.shown.bands
    np.testing.assert_array_equal(relaunch(user).open_plan.shown.bands, before)
    store.remove("mine")
    make(20)
    page = relaunch(user)
    assert page.open_plan.plan.model == "mine"
    assert not np.allclose(page.open_plan.shown.bands, before)
