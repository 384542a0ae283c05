"""An export destroys neither a file that was read nor a question that is waiting."""

import pytest
import xlsxwriter
from PySide6.QtWidgets import QFileDialog

from tests.ui.test_runs_panel import choose, forecaster


@pytest.fixture(autouse=True)
def agrees_to_replace(monkeypatch):
    show = QFileDialog.exec

    def unasked(dialog):
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        return show(dialog)

    monkeypatch.setattr(QFileDialog, "exec", unasked)


@pytest.fixture
def workbook(tmp_path):
    with xlsxwriter.Workbook(file := tmp_path / "reviews.xlsx") as book:
        book.add_worksheet("Jan").write_column(0, 0, ["review", "A dull mess", "It is superb"])
        book.add_worksheet("Feb").write_column(0, 0, ["comment", "A wonderful film"])
    return file


def export(user, page, action, file):
    user.save_as(file)
    page.exporter.menu.actions()[action].trigger()
    user.until(lambda: not page.exporter.runner.busy)
    return page.banner.text.text()


def test_labels_are_not_saved_over_their_workbook_by_any_path(user, workbook, tmp_path):
    page, before = user.go("classify"), workbook.read_bytes()
    user.drop(workbook)
    (tmp_path / "sub").mkdir()
    for target in (workbook, tmp_path / "sub" / ".." / workbook.name):
        assert "Nothing was saved" in export(user, page, 1, target)
    assert workbook.read_bytes() == before
    for _ in range(2):  # An earlier export can be replaced.
        assert export(user, page, 1, tmp_path / "out.xlsx") == "Saved out.xlsx."


def test_a_translation_is_not_saved_over_its_document(hub, user, write):
    page, file = user.go("translate"), write("brief.txt", "Ich habe einen Hund.")
    page.open_paths([file])
    user.until(lambda: page.text() and not page.busy)
    user.save_as(file)
    user.click(page.results.save_button)
    assert "Nothing was saved" in page.banner.text.text()
    assert file.read_text() == "Ich habe einen Hund."


def test_a_runs_metrics_are_not_saved_over_its_data(user, sales):
    forecaster("shop", sales)
    before = sales.read_bytes()
    user.go("runs")
    page = user.settle()
    user.save_as(sales)
    choose(page.commands.export_button, "Metrics as CSV…")
    user.until(page.banner.isVisible)
    assert sales.read_bytes() == before


@pytest.mark.parametrize("content", ["id,code\n1,superb1\n2,awful2\n3,fine3\n", ""])
def test_a_question_or_an_error_outlasts_an_export(user, workbook, write, tmp_path, content):
    page = user.go("classify")
    user.drop(workbook)
    user.drop(write("r.csv", content))
    said = page.banner.text.text()
    assert export(user, page, 0, tmp_path / "x.csv") == said
    report = page.banner.report
    assert (report.isVisible(), report.property("role")) == (True, "info")
    assert report.text.text() == "Saved x.csv."
    if content:
        user.press("code", within=page.banner)
        user.until(lambda: page.file_tab.result.data.items[0] == "superb1")
