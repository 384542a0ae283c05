"""`forecast` with totals, periods, marks, anomalies and reports."""

import csv
import io
import subprocess
import sys
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import openpyxl
import pandas as pd
import pytest

from seqstudio.cli.commands import forecast
from seqstudio.core.jobs import Monitor
from seqstudio.tasks.forecast import chronos
from seqstudio.tasks.forecast.methods import ready_method

CASES = Path(__file__).parents[1] / "tasks/forecast_cases"
USUAL = ["series", "time", "forecast", "lo80", "hi80", "lo95", "hi95"]
QUICK = "--model", "seasonal-naive"
MONTHS = pd.date_range("2021-01-01", periods=40, freq="MS").strftime("%Y-%m-%d")


def sales(seed):
    rng = np.random.default_rng(seed)
    wave = 1 + 0.2 * np.sin(np.arange(len(MONTHS)) * np.pi / 6)
    return (rng.uniform(100, 900) * wave * rng.normal(1, 0.03, len(MONTHS))).round(2)


@pytest.fixture
def shops(write):
    def shops(keys=("Region", "Product"), regions=("North", "South")):
        pairs = [(region, product) for region in regions for product in ("Tea", "Coffee")]
        rows = [
            (month, *pair, value)
            for seed, pair in enumerate(pairs)
            for month, value in zip(MONTHS, sales(seed), strict=True)
        ]
        frame = pd.DataFrame(rows, columns=["Month", *keys, "Units"])
        return write("shops.csv", frame.to_csv(index=False))

    return shops


def frame(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out), keep_default_na=False)


def assert_adds_up(rows, keys):
    parts = rows[(rows[keys] != "All").all(axis=1)]
    totals = rows.drop(parts.index)
    assert len(totals)
    for _, total in totals.iterrows():
        kept = ["time", *(key for key in keys if total[key] != "All")]
        own = parts[(parts[kept] == total[kept]).all(axis=1)]
        assert own.forecast.sum() == pytest.approx(total.forecast, rel=1e-8)


@pytest.mark.parametrize("per", [[], ["--per", "quarter"]])
def test_totals_have_a_column_for_each_key_and_add_up(run, shops, per):
    rows = frame(run("forecast", shops(), "--model", "theta", "--totals", "--horizon", 5, *per))
    assert list(rows) == [*USUAL, "Region", "Product", *(["period"] if per else [])]
    assert rows.series.nunique() == 9
    assert_adds_up(rows, ["Region", "Product"])


def test_keys_are_not_mistaken_for_our_columns_a_total_or_a_formula(run, shops):
    file = shops(("forecast", "=Product"), ("All", "=1+1", "West"))
    result = run("forecast", file, *QUICK, "--totals", "--horizon", 1, "--column", "Units")
    rows = frame(result)
    assert list(rows)[7:] == ["forecast (key)", "'=Product"]
    assert set(rows["forecast (key)"]) == {"All", "All (not a total)", "'=1+1", "West"}
    assert rows.series.is_unique
    assert_adds_up(rows, list(rows)[7:])
    cells = (cell for row in csv.reader(result.out.splitlines()) for cell in row)
    assert not [cell for cell in cells if cell.startswith("=")]


def test_totals_add_the_columns_of_a_wide_table_even_from_a_pipe(run, monkeypatch):
    text = pd.DataFrame({"Month": MONTHS, "North": sales(0), "South": sales(1)}).to_csv(index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    result = run("forecast", "-", *QUICK, "--totals")
    rows = frame(result)
    assert list(rows.series.unique()) == ["All", "North", "South"]
    assert_adds_up(rows, list(rows)[7:])


def test_different_measures_are_not_added_up_unless_asked(run, write):
    table = pd.DataFrame({"Month": MONTHS, "Revenue": sales(0), "Cost": sales(1)})
    words = "forecast", write("a.csv", table.to_csv(index=False)), *QUICK, "--totals"
    result = run(*words)
    assert (frame(result).series.nunique(), "--set parts=yes" in result.err) == (2, True)
    assert frame(run(*words, "--set", "parts=yes")).series.nunique() == 3


def test_totals_of_one_series_say_why_there_are_none(run):
    result = run("forecast", CASES / "web.csv", *QUICK, "--totals")
    assert list(frame(result)) == USUAL
    assert "no totals, as the table has one series" in result.err


def test_periods_are_whole_and_include_what_has_happened(run, write):
    values = sales(0)
    file = write("a.csv", pd.DataFrame({"Month": MONTHS, "Units": values}).to_csv(index=False))
    result = run("forecast", file, "--model", "theta", "--horizon", 3, "--per", "quarter")
    quarters = frame(result)
    months = frame(run("forecast", file, "--model", "theta", "--horizon", 5))
    assert (list(quarters), list(quarters.time)) == (
        [*USUAL, "period"],
        ["2024-04-01", "2024-07-01"],
    )
    assert list(quarters.period) == ["Q2 2024 (incl. Apr actual)", "Q3 2024"]
    expected = [values[-1] + months.forecast[:2].sum(), months.forecast[2:].sum()]
    assert list(quarters.forecast) == pytest.approx(expected)
    widths = months.hi80[2:] - months.lo80[2:]
    assert widths.max() < quarters.hi80[1] - quarters.lo80[1] < widths.sum()
    assert "5 steps, not 3" in result.err
    assert "Q2 2024, has begun" in result.err


def test_a_stock_out_is_listed_and_the_advice_gives_the_other_reading(run):
    file, model = CASES / "stockout.csv", ("--model", "theta")
    found = frame(run("forecast", file, "--anomalies"))
    assert list(found) == ["series", "time", "value", "expected"]
    assert (found.value < found.expected / 5).sum() == 4
    assumed = run("forecast", file, *model)
    [advice] = [line for line in assumed.err.splitlines() if "--keep" in line]
    other = run("forecast", file, *model, *advice[advice.index("--keep") :].split())
    assert frame(other).forecast.sum() < frame(assumed).forecast.sum() / 2


def test_excluded_spans_play_no_part(run, write):
    def forecast(bump, *words):
        values = sales(0)
        values[[29, 30, 33]] *= bump
        text = pd.DataFrame({"Month": MONTHS, "Units": values}).to_csv(index=False)
        return list(frame(run("forecast", write("a.csv", text), *QUICK, *words)).forecast)

    spans = "--exclude", "2023-06..2023-07", "--exclude", "2023-10-01..2023-10-31"
    assert forecast(1.05) != pytest.approx(forecast(1))
    assert forecast(1.05, *spans) == pytest.approx(forecast(1, *spans))


def test_the_printed_forecast_agrees_with_the_report(run, shops, tmp_path):
    report = tmp_path / "plan.XLSX"
    words = "--model", "theta", "--per", "quarter", "--horizon", 5, "--report", report
    rows = frame(run("forecast", shops(), *words))
    assert (list(rows), rows.series.nunique()) == ([*USUAL, "period"], 4)
    book = openpyxl.load_workbook(report)
    _, *details = book["Details"].values
    assert [row[3] for row in details] == pytest.approx(list(rows.forecast))
    assert book["Plan"][2][-1].value == pytest.approx(rows.forecast.sum())


def test_a_report_can_be_written_beside_the_anomalies(run, tmp_path):
    report, output = tmp_path / "web.html", tmp_path / "unusual.csv"
    words = "--anomalies", "--per", "week", "--report", report, "--output", output
    assert run("forecast", CASES / "web.csv", *QUICK, *words)[:2] == (0, "")
    assert 42000 in list(pd.read_csv(output).value)
    assert "42,000" in report.read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--report", "taken.html"], "exists"),
        (["--report", "a.pdf"], ".html or .xlsx"),
        (["--report", "absent/a.html"], "no folder"),
        (["--report", "a.xlsx", "--output", "./a.xlsx"], "the same file"),
        (["--anomalies", "--per", "year"], "Leave out one"),
    ],
)
def test_bad_options_are_refused_before_the_table_is_read(run, write, monkeypatch, words, cause):
    taken = write("taken.html", "mine")
    monkeypatch.chdir(taken.parent)
    status, out, err = run("forecast", "no-such-table.csv", *words)
    assert (status, out, cause in err, taken.read_text()) == (1, "", True, "mine")


@pytest.mark.parametrize(
    ("case", "per", "cause"),
    [("stockout.csv", "week", "cannot be added up by week"), ("hours", "year", "the most is")],
)
def test_a_period_that_does_not_suit_the_steps_is_refused(run, write, case, per, cause):
    hours = "".join(f"2024-01-01 {hour:02}:00,{hour % 5}\n" for hour in range(24))
    file = write("hours.csv", "Time,Calls\n" + hours) if case == "hours" else CASES / case
    status, out, err = run("forecast", file, *QUICK, "--per", per)
    assert (status, out, cause in err) == (1, "", True)


def test_a_plain_forecast_imports_nothing_for_plans_or_reports():
    words = "-X", "importtime", "-m", "seqstudio", "forecast", CASES / "web.csv", *QUICK
    log = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    modules = {line.split("|")[-1].strip() for line in log.stderr.splitlines()}
    assert not modules & {"jinja2", "xlsxwriter", "seqstudio.tasks.forecast.planning.planner"}


@pytest.mark.usefixtures("chronos_weights")
@pytest.mark.parametrize("model", ["auto", "chronos-2"])
def test_the_graph_that_is_preloaded_is_the_one_that_the_method_uses(run, monkeypatch, model):
    preloaded, used = SimpleQueue(), set()
    monkeypatch.setattr(forecast, "load", lambda spec, _monitor: preloaded.put(spec.name))
    monkeypatch.setattr(chronos, "load", lambda spec, _monitor: used.add(spec.name))
    assert run("forecast", "no-such-table.csv", "--model", model)[0] == 1
    ready_method(model).prepared(Monitor())
    assert used == {preloaded.get(timeout=60)}
