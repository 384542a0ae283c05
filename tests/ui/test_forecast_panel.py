import csv
import threading
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QLabel, QPushButton
from python_calamine import CalamineWorkbook

from seqstudio.core.jobs import Monitor
from seqstudio.models.registry import get_task
from seqstudio.tasks.forecast.forecaster import Rule
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train
from seqstudio.ui import workers

pytestmark = pytest.mark.usefixtures("chronos_weights")


def use(user, model):
    page = user.go("forecast")
    page.picker.select(model)
    return user.settle()


def show_tab(user, title):
    bar = user.window.page.results.tabBar()
    [index] = [index for index in range(bar.count()) if bar.tabText(index) == title]
    user.qtbot.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(index).center())


def pick(field, text):
    [action] = [action for action in field.choices.actions() if action.text() == text]
    action.trigger()


def export(user, title, path):
    exporter = user.window.page.editor.exporter
    [action] = [each for each in exporter.menu.actions() if each.text().startswith(title)]
    user.save_as(path)
    action.trigger()
    user.settle()
    user.until(lambda: not exporter.runner.busy)


def test_a_dropped_table_gets_a_draft_then_a_forecast_and_its_evidence(
    user, sales, write, tmp_path
):
    page, verdicts = use(user, "auto"), []
    results = page.results
    page.open_plan.changed.connect(lambda: verdicts.append(results.verdict.text()))
    user.drop(sales)
    assert any("quick forecast" in text for text in verdicts)
    assert results.verdict.text() == page.open_plan.shown.verdict()
    assert page.open_plan.shown.backtest.gain > 0
    assert results.leaderboard.texts() == []

    show_tab(user, "Diagnostics")
    user.settle()
    assert "Chronos-2" in results.evidence.mixture.text()
    assert results.evidence.patterns.histogram.heights.sum() == 96
    assert {"Auto", "Chronos-2", "SARIMA"} <= {row[0] for row in results.leaderboard.texts()}
    show_tab(user, "Forecast")

    user.drop(write("empty.csv", ""))
    assert "empty.csv is empty" in page.banner.text.text()
    export(user, "Forecasts as CSV", tmp_path / "out")
    saved = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["forecast"]) for row in saved] == pytest.approx(
        results.plot.forecast.bands[0]
    )
    export(user, "Plot as PNG", tmp_path / "plot.png")
    assert QImage(str(tmp_path / "plot.png")).width() > 300
    export(user, "Plot as SVG", tmp_path / "plot.svg")
    assert "Past forecasts" in "".join(
        ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()
    )


def test_many_series_are_listed_and_exported(user, write, tmp_path):
    rows = [f"{2000 + i},{i},{100 - i if i != 4 else ''},{7 if i < 8 else ''}" for i in range(12)]
    page = use(user, "naive")
    user.drop(write("t.csv", "\n".join(["Year,Tea,=Cake,Soup", *rows])))
    user.type(page.source.horizon.editors["horizon"], "2\r")
    rows = user.settle().results.tree.texts()
    assert [row[:2] for row in rows[:2]] == [["Tea", "22"], ["=Cake", "178"]]

    export(user, "Repaired series as Excel", tmp_path / "repaired.xlsx")
    cells = (
        CalamineWorkbook.from_path(tmp_path / "repaired.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [(row[0], row[2]) for row in cells if row[3] == "yes"] == [("=Cake", 96)]


def test_pasted_cells_are_previewed_and_their_reading_overridden(user):
    page = use(user, "naive")
    QApplication.clipboard().setText(
        "D\tA\tB\n01/02/2024\t1\t7\n01/03/2024\t5\t9\n01/04/2024\t3\t8\n"
    )
    user.press("Paste")
    user.settle()
    QApplication.clipboard().clear()
    user.press("1 February 2024")
    user.settle()
    show_tab(user, "Data")
    editors = page.source.reading.editors
    assert editors["time"].isVisible()
    assert (editors["time"].placeholderText(), editors["step"].currentText()) == ("D", "1 month")
    pick(editors["column"], "B")
    user.settle()
    show_tab(user, "Forecast")
    assert "B,2024-05-01,8" in page.results.plot.csv()

    user.type(editors["start"], "2030\r")
    assert "nothing from 2030" in user.settle().banner.text.text()
    assert (editors["start"].text(), editors["column"].text()) == ("", "B")


def test_declining_chronos_leaves_a_classical_auto_that_says_so(user, write, no_chronos):
    no_chronos.status = 503
    page = user.drop(write("t.csv", "V\n" + "".join(f"{i * i % 17}\n" for i in range(14))))
    assert "classical methods only" in page.editor.offer.banner.text.text()
    assert "478 MB, Apache 2.0" in page.editor.offer.banner.text.text()
    assert (no_chronos.starts, "Chronos-2" in page.open_plan.shown.weights) == ([], False)
    user.press("Not now")
    user.type(page.source.horizon.editors["horizon"], "3\r")
    assert user.settle().editor.offer.isHidden()
    assert "without Chronos-2" in page.editor.without_chronos.text()
    user.click(page.editor.options_button)
    user.press("Get Chronos-2…")
    user.press("Download")
    user.until(lambda: "503" in page.editor.offer.banner.text.text())
    assert page.results.plot.forecast.backtest


def test_a_saved_model_brings_its_covariates_and_a_holiday_is_one_choice(
    user, promotions, write, tiny
):
    file = write("past.csv", "\n".join(promotions[0].read_text().splitlines()[:30]))
    recipe = Recipe("forecast", tiny("forecast", network="linear", covariates="Promo", horizon=2))
    train(get_task("forecast"), [file], "mine", recipe, Monitor())
    page = use(user, "naive")
    user.drop(file)
    use(user, "mine")
    assert user.settle().source.inputs.values()["covariates"] == "Promo"
    assert page.results.plot.forecast.bands.shape == (5, 2)
    use(user, "naive")
    page.editor.options_button.click()
    user.type(page.source.inputs.editors["holidays"], "Germany\r")
    assert "ignores drivers: Promo, Public holidays" in user.settle().banner.text.text()

    user.drop(write("plain.csv", "V\n1\n4\n2\n8\n"))
    use(user, "mine")
    assert "no column “Promo”" in user.settle().banner.text.text()
    assert (page.results.plot.forecast, page.results.leaderboard.texts()) == (None, [])


def test_a_question_left_unanswered_leaves_the_earlier_file_in_charge(user, write):
    page = use(user, "naive")
    sales = write("sales.csv", "Year,Sales\n2021,5\n2022,7\n2023,6\n2024,9\n2025,8\n")
    user.drop(sales)
    user.drop(write("t.csv", "D,V\n01/02/2024,1\n01/03/2024,2\n01/04/2024,3\n"))
    user.type(page.source.horizon.editors["horizon"], "3\r")
    assert user.settle().source.file_name.text() == "sales.csv"
    assert page.open_plan.shown.bands.shape == (5, 3)


def test_the_schema_is_shown_and_a_columns_role_is_changed_from_its_heading(user, write):
    page = use(user, "naive")
    rows = [f"{2000 + i},{i},{-99.99 if i % 7 == 3 else 400 + i * i % 11}" for i in range(24)]
    user.drop(write("t.csv", "\n".join(["Year,ID,Level", *rows])))
    show_tab(user, "Data")
    source = page.source
    assert source.reading.editors["missing"].placeholderText() == "-99.99"

    def use_as(index, title):
        header = source.rows.horizontalHeader()
        place = QPoint(header.sectionViewportPosition(index) + 15, 10)
        user.qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=place)
        [action] = [each for each in source.role_menu.actions() if each.text() == title]
        action.trigger()
        source.role_menu.close()
        return [series.name for series in user.settle().open_plan.table.series]

    assert use_as(1, "Values") == ["Level", "ID"]
    assert use_as(2, "Driver") == ["ID"]
    assert [each.name for each in page.open_plan.table.series[0].covariates] == ["Level"]
    assert use_as(0, "Not used") == ["ID"]
    assert page.open_plan.table.calendar.step == "1 row"


def test_a_question_comes_with_the_rows_that_it_is_about(user, write):
    page = use(user, "naive")
    source, sales = page.source, write("sales.csv", "Year,Sales\n2021,5\n2022,7\n2023,6\n")
    unclear = write("t.csv", "D,V\n01/02/2024,1\n01/03/2024,2\n01/04/2024,3\n")
    for _ in ("in a new window", "beside another table"):
        user.drop(unclear)
        assert (source.rows.isVisible(), source.rows.item(0, 0).text()) == (True, "01/02/2024")
        assert [each.text() for each in source.reading.editors["time"].choices.actions()][1:] == [
            "D",
            "V",
        ]
        if not page.open_plan.table:
            user.drop(sales)
    page.banner.dismissed.emit()
    assert (source.file_name.text(), source.rows.item(0, 0).text()) == ("sales.csv", "2021")


def shelf(write):
    """Cola ends in a stock-out, Juice had a spike, Beer has stopped and Energy is new."""
    rows = ["Month,Product,Units"]
    for name, months in (
        ("Water", range(48)),
        ("Juice", range(48)),
        ("Cola", range(48)),
        ("Beer", range(30)),
        ("Energy", range(43, 48)),
    ):
        for at in months:
            odd = {("Cola", 46): 0, ("Cola", 47): 0, ("Juice", 30): 6000}
            units = odd.get((name, at), 1000 + at * 37 % 50)
            rows.append(f"{2023 + at // 12}-{at % 12 + 1:02}-01,{name},{units}")
    return write("shelf.csv", "\n".join(rows))


def test_the_banner_leads_with_the_assumption_and_lists_the_rest_once(user, write):
    page = use(user, "classical")
    user.drop(shelf(write))
    banner, top = page.banner, page.stack.y()
    assert banner.text.text().startswith("Cola: Nov 2026 to Dec 2026 came to 0")
    assert banner.text.text().endswith("a stock-out that will end, and set aside.")
    assert banner.notes[-1].startswith("Juice: Set aside")
    for word, count in (("Cola", 1), ("stopped", 1), ("stood in", 0)):
        assert sum(word.lower() in note.lower() for note in banner.notes) == count

    user.qtbot.mouseClick(banner.more, Qt.MouseButton.LeftButton)
    listed = [each.text() for each in banner.list.findChildren(QLabel) if each.wordWrap()]
    assert (listed, banner.list.isVisible(), page.stack.y()) == (banner.notes, True, top)
    user.qtbot.keyClick(banner.list, Qt.Key.Key_Escape)
    assert not banner.list.isVisible()

    page.open_plan.select(page.open_plan.hierarchy.leaves[-1])
    show_tab(user, "Diagnostics")
    assert "In this forecast: Naive stood in" in user.settle().results.evidence.fallbacks.text()


def test_a_dismissed_banner_stays_away_and_its_notes_stay_at_hand(user, write):
    page = use(user, "classical")
    banner, shown = page.banner, []
    [close] = [each for each in banner.findChildren(QPushButton) if each.toolTip() == "Dismiss"]

    def dismiss(_event):
        if banner.isVisible():
            shown.append(banner.text.text())
            user.click(close)

    page.runner.reported.connect(dismiss)
    user.drop(shelf(write))
    assert len(shown) == 1
    assert (banner.isVisible(), banner.opener.isVisible()) == (False, True)
    assert banner.notes[0].startswith("Cola")
    assert banner.opener.text().strip() == f"{len(banner.notes)} notes"


def test_the_notes_follow_each_answer_to_an_assumption(user, write):
    page = use(user, "theta")
    user.drop(shelf(write))
    banner, lines, notes = page.banner, page.results.assumptions, page.banner.notes
    assert "stock-out" in banner.text.text()
    page.open_plan.select(page.open_plan.hierarchy.leaves[2])
    for answer in (lines.assumption.button, lines.confirm_button):
        user.until(answer.isVisible)
        user.click(answer)
        for _ in ("at once", "after the work"):
            assert not any("stock-out" in each for each in (banner.text.text(), *banner.notes))
            user.settle()
        assert len(banner.notes) == len(notes) - 1
        user.click(lines.answer.button)
        assert sorted(user.settle().banner.notes) == sorted(notes)


def test_a_reopened_plan_has_its_notes_and_its_confirmed_assumption(user, write, monkeypatch):
    monkeypatch.setattr(workers, "warm_up", lambda _monitor: "Running on nothing")
    page = use(user, "theta")
    user.drop(shelf(write))
    page.open_plan.select(page.open_plan.hierarchy.leaves[2])
    user.until(page.results.assumptions.confirm_button.isVisible)
    user.press("That’s right")
    notes = user.settle().banner.notes
    for words in ("have stopped: Beer", "under a year of history", "Juice: Set aside"):
        assert any(words in note for note in notes)
    user.quit()
    user.launch()
    page = user.settle()
    assert sorted(page.banner.notes) == sorted(notes)
    assert (page.banner.isVisible(), page.banner.opener.isVisible()) == (False, True)
    assert "You confirmed this" in page.results.assumptions.answer.text.text()


def test_a_series_that_ends_in_years_of_zeros_is_named_in_the_notes(user, write):
    rows = [
        f"{2020 + at // 12}-{at % 12 + 1:02}-01,{name},{(100 + at * 7 % 5) * (at < months)}"
        for name, months in (("Tea", 72), ("Chips", 36))
        for at in range(72)
    ]
    page = use(user, "naive")
    user.drop(write("t.csv", "\n".join(["Month,Product,Units", *rows])))
    note = "Stopped long ago, and so forecast as zero: Chips."
    assert note in page.banner.notes
    page.open_plan.select(page.open_plan.hierarchy.leaves[1])
    user.until(page.results.assumptions.assumption.isVisible)
    user.press("Treat it as temporary")
    assert note not in user.settle().banner.notes


def test_after_stop_nothing_is_said_to_be_under_way(user, write, monkeypatch):
    page, forecast, is_held = use(user, "naive"), Rule.forecast, threading.Event()

    def held(rule, cache, cases):
        while any(each.series.name != "Water" for each in cases):
            is_held.set()
            cache.monitor.sleep(0.01)
        return forecast(rule, cache, cases)

    monkeypatch.setattr(Rule, "forecast", held)
    page.open_paths([shelf(write)])
    user.until(lambda: is_held.is_set() and page.activity.isVisible())
    user.until(lambda: "Forecasting the other series" in page.results.verdict.text())
    page.editor.jobs.series_runner.run(lambda monitor: monitor.sleep(600))
    user.press("Stop")
    assert "were not finished" in user.settle().results.verdict.text()
