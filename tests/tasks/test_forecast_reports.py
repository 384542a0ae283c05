"""A plan's exported rows, its workbook and its page."""

import re
import zipfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import lxml.html
import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.calendars import DAY, HOUR, MONDAY, WEEK, Fixed, Months, Steps
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.effects import DriverEffect
from seqstudio.tasks.forecast.forecaster import SEASONAL_NAIVE
from seqstudio.tasks.forecast.planning import workbook
from seqstudio.tasks.forecast.planning.outlook import Outlook, Share, row_decimals, table_decimals
from seqstudio.tasks.forecast.planning.periods import possible_periods
from seqstudio.tasks.forecast.planning.plan import DriverEdit, Mark, Node, Override, Plan, Scenario
from seqstudio.tasks.forecast.planning.planner import forecast_plan, with_marks
from seqstudio.tasks.forecast.planning.report import write_report
from seqstudio.tasks.forecast.planning.rows import key_headings, plan_rows
from seqstudio.tasks.forecast.planning.scenarios import driver_sentences
from seqstudio.tasks.forecast.planning.tracking import Outcome, OverrideOutcome, TrackRecord
from seqstudio.tasks.forecast.results import ForecastRequest
from seqstudio.tasks.forecast.task import TASK

CASES = Path(__file__).parent / "forecast_cases"
HOSTILE = '=HYPERLINK("x")<script>alert(1)</script>'
WHOLE, NORTH = Node("Units", (None, None)), Node("Units", ("North", None))
BEANS = Node("Units", ("North", "Espresso Beans"))
JANUARY_2020 = 600


def forecast_of(table, backtest=True):
    return forecast_plan(SEASONAL_NAIVE, ForecastRequest(table, backtest), Monitor())


def monthly(*series, horizon=6, keys=()):
    return Table(series, Months(1), (12,), "Month", horizon=horizon, keys=keys)


@pytest.fixture(scope="module")
def planned():
    """A forecast with all that a user can add to it, its plan and a track record."""
    dearer = tuple(DriverEdit(WHOLE, "Price", f"2027-0{m}-01", 1.1, True) for m in range(1, 7))
    plan = Plan(
        HOSTILE,
        marks=(Mark(BEANS, "2024-03-01", "2024-04-01", note="Warehouse fire"),),
        overrides=(
            Override(BEANS, "2027-03-01", "2027-03-01", 2500, HOSTILE),
            Override(NORTH, "2027-04-01", "2027-06-01", 9000, "New shop"),
            Override(BEANS, "2026-03-01", "2026-03-01", 1, "Long past"),
        ),
        scenarios=(Scenario("Dearer", dearer),),
    )
    table = TASK.read([CASES / "demand-plan.csv"], TASK.read_options_type.parse({}), Monitor())
    record = TrackRecord(
        [Outcome("All", "Oct 2026", "Nov 2026", 682, 9100.0, 9500.0, 9000.0, 9900.0, 9400.0)],
        [OverrideOutcome("All", "Nov 2026", "Trade fair", 9100.0, 9500.0, 9400.0)],
    )
    return forecast_of(with_marks(table, plan.marks)).adjusted(plan.overrides), plan, record


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    def report(suffix, forecast, plan=None, record=None, per="step"):
        file = tmp_path_factory.mktemp("report") / f"plan{suffix}"
        write_report(file, forecast, plan or Plan("Plan"), per, Monitor(), record)
        return file

    return report


def test_rows_give_the_models_figure_and_the_note_beside_an_override(planned):
    forecast = planned[0]
    header, *rows = plan_rows(forecast)
    assert header[7:11] == ("Region", "Product", "model_forecast", "override_note")
    beans = {row[1]: row for row in rows if row[7:9] == BEANS.keys}
    own = forecast.forecasts[BEANS].bands[0]
    assert (beans["2027-03-01"][2], *beans["2027-03-01"][9:11]) == (2500, own[2], HOSTILE)
    assert [beans[time][10] for time in ("2027-01-01", "2027-05-01")] == [None, "New shop"]
    assert not set(header[7:11]) & set(next(plan_rows(forecast.adjusted(()), totals=False)))


def test_rows_by_period_say_which_it_is_and_name_the_scenario():
    table = monthly(Series("Units", np.arange(37.0), JANUARY_2020, column="Units"), horizon=4)
    plan = Plan("Plan", scenarios=(Scenario("Deal"),), scenario="Deal")
    assert [row[-2:] for row in plan_rows(forecast_of(table).under(plan), "quarter")] == [
        ("period", "note"),
        ("Q1 2023 (incl. Jan actual)", "Scenario “Deal”."),
        ("Q2 2023 (to May 2023)", "Scenario “Deal”."),
    ]


def page_text(file):
    return lxml.html.fromstring(file.read_text("utf-8")).text_content()


def test_a_reports_headline_is_the_sum_of_its_periods_when_one_has_begun(report):
    series = Series("Units", np.full(37, 100.0), JANUARY_2020, column="Units")
    forecast = forecast_of(monthly(series, horizon=5))
    text = page_text(report(".html", forecast, per="quarter"))
    assert "600 units from Jan to Jun 2023" in text
    assert "It includes what has already happened, in Jan 2023." in text
    book = openpyxl.load_workbook(report(".xlsx", forecast, per="quarter"))
    assert book["Plan"]["B1"].value == book["Details"]["B2"].value == "Q1 2023 (incl. Jan actual)"


def test_a_stopped_series_does_not_make_planned_drivers_assumed(report, write):
    rng, lines = np.random.default_rng(0), ["Month,Product,Units,Promo"]
    for name, months in (("Cola", 39), ("Tea", 39), ("Gone", 24)):
        for at in range(months):
            on = at % 5 == 2
            units = round(100 + 50 * on + rng.normal()) if at < 36 else ""
            lines.append(f"{2020 + at // 12}-{at % 12 + 1:02}-01,{name},{units},{int(on)}")
    file = write("a.csv", "\n".join(lines))
    table = TASK.read([file], TASK.read_options_type.parse({}), Monitor())
    forecast = forecast_of(table, backtest=False)
    assert forecast.drivers(Node("Units", (None,)))["Promo"].tolist() == [0, 1, 0]
    text = page_text(report(".html", forecast))
    assert ("A promotion adds" in text, "ssumed to" in text) == (True, False)
    longer = forecast_of(replace(table, horizon=5), backtest=False)
    assert "Where the table has no value for it, it is assumed" in page_text(
        report(".html", longer)
    )


def test_a_share_keeps_its_sign_and_decimals_and_changes_in_points(report):
    values = np.full(36, 90.9)
    share = Series("Full", values, JANUARY_2020, column="Full", kind="reading", bounds=(0, 100))
    higher = Override(Node("Full"), "2023-01-01", "2023-01-01", 99.9)
    forecast = forecast_of(monthly(share, horizon=1)).adjusted([higher])
    text = page_text(report(".html", forecast))
    assert "to average 99.9% for Jan 2023, 9.0 points more than a year earlier" in text
    assert "90.9%99.9%+9.0 points" in text
    assert "covers both the model’s own range" in text
    cell = openpyxl.load_workbook(report(".xlsx", forecast))["Plan"]["B2"]
    assert (cell.value, "%" in cell.number_format) == (pytest.approx(99.9), True)


@given(st.floats(-0.1, 0), st.floats(0, 0.1))
def test_a_drivers_range_has_no_signed_zero(low, high):
    effect = DriverEffect("Heat", False, np.zeros(1), "No clear effect", 0, low, high, True)
    assert not re.search(r"[-+]0(\.0)?%", " ".join(driver_sentences(effect)))


def test_an_unusual_run_is_reported_per_step_as_in_the_window(planned, report):
    header, *rows = openpyxl.load_workbook(report(".xlsx", *planned))["Unusual values"].values
    [row] = [dict(zip(header, row, strict=True)) for row in rows if "Warehouse fire" in row]
    [run] = [each for each in planned[0].forecasts[BEANS].anomalies if each.kind == "marked"]
    assert (len(run.values), row["Expected"]) == (2, pytest.approx(run.expected.mean()))


@given(st.lists(st.sampled_from(["time", "time (key)", "note", "Shop"]), unique=True))
def test_no_two_columns_share_a_heading(keys):
    headings = ["time", "note", *key_headings(keys, ("time", "note"))]
    assert len(set(headings)) == len(keys) + 2


@pytest.mark.parametrize(
    ("column", "kind", "expected"),
    [
        ("Units", "amount", "600 units from Jan to Jun 2023, about the same as a year earlier."),
        ("Revenue", "amount", "Revenue to total 600 from Jan to Jun 2023"),
        ("Heat", "reading", "Heat to average 100 from Jan to Jun 2023"),
        ("Stock", "stock", "Stock to stand at 100 by Jun 2023"),
    ],
)
def test_the_headline_suits_what_is_measured(column, kind, expected):
    series = Series(column, np.full(36, 100.0), JANUARY_2020, column=column, kind=kind)
    headline = Outlook(forecast_of(monthly(series)), Node(column)).headline()
    assert headline.startswith(f"We expect {expected}")


def test_the_workbook_has_the_plan_as_a_tree_with_dates_across(planned, report):
    sheet = openpyxl.load_workbook(report(".xlsx", *planned))["Plan"]
    header, *rows = sheet.values
    months = [datetime(2027, month, 1) for month in range(1, 7)]
    assert list(header) == ["Region", "Product", "Row", *months, "Total"]
    assert [row[:2] for row in rows[:3]] == [("All", "All"), ("North", "All"), BEANS.keys]
    assert [sheet.row_dimensions[line].outlineLevel for line in (2, 3, 4)] == [0, 1, 2]
    assert [sheet.cell(line, 4).font.b for line in (2, 3, 4)] == [True, True, False]
    assert len(rows) == len(planned[0].hierarchy.nodes)
    parts = np.array([row[3:] for row in rows if row[2] == "Series"])
    assert parts.sum(axis=0) == pytest.approx(rows[0][3:], rel=1e-12)
    assert (sheet["F4"].value, HOSTILE in sheet["F4"].comment.text) == (2500, True)
    assert (sheet.freeze_panes, sheet.auto_filter.ref[:4]) == ("D2", "A1:J")


def test_the_workbook_has_a_native_chart_each_topic_and_no_formula(planned, report):
    file = report(".xlsx", *planned, per="quarter")
    book = openpyxl.load_workbook(file)
    topics = {"Overrides", "Unusual values", "Drivers", "Scenarios", "Past errors", "Track record"}
    assert book.sheetnames[:2] == ["Summary", "Plan"]
    assert topics < set(book.sheetnames)
    assert not [c for sheet in book for row in sheet.rows for c in row if c.data_type == "f"]
    chart = zipfile.ZipFile(file).read("xl/charts/chart1.xml")
    assert (b"<c:areaChart>" in chart, b"<c:lineChart>" in chart) == (True, True)
    header, *rows = book["Overrides"].values
    overrides = {row[header.index("Why")]: dict(zip(header, row, strict=True)) for row in rows}
    own = planned[0].forecasts[NORTH].bands[0, 3:].sum()
    assert (overrides["New shop"]["Model"], overrides[HOSTILE]["Override"]) == pytest.approx(
        (own, 2500)
    )
    assert ("Long past" in overrides, "Does not hold" in header) == (False, False)
    assert "1 earlier override is for a period now in the past." in next(
        book["Summary"].iter_cols(values_only=True)
    )
    _, base, dearer = book["Scenarios"].values
    assert dearer[1] < base[1]


def test_a_sheet_past_excels_limit_is_left_out_and_named(planned, tmp_path, monitor, monkeypatch):
    monkeypatch.setattr(workbook, "WORKBOOK_ROWS", 100)
    write_report(file := tmp_path / "a.xlsx", *planned[:2], "step", monitor)
    book = openpyxl.load_workbook(file)
    assert ("Plan" in book, "Details" in book) == (True, False)
    assert any("“Details” is left out" in str(row[0]) for row in book["Summary"].values)


def test_the_page_is_one_file_that_shows_users_text_as_text(planned, report):
    source = report(".html", *planned).read_text("utf-8")
    page = lxml.html.fromstring(source)
    assert not page.xpath("//script | //link | //img | //*[@src or @href]")
    assert not re.search(r"url\(|@import|https?:", source)
    assert page.findtext(".//h1") == HOSTILE
    text = page.text_content()
    first = planned[0].figures(WHOLE).plan[0, 0]
    wanted = ("from Jan to Jun 2027", f"{first:,.0f}", "New shop", "Warehouse fire", "Dearer")
    wanted += ("A promotion adds", "Same as last year", "Trade fair", "By Region", "By Product")
    assert [each for each in wanted if each not in text] == []


def test_reports_with_little_to_say_stay_short(report):
    values = 100 + np.random.default_rng(0).normal(size=36)
    forecast = forecast_of(monthly(Series("Units", values, JANUARY_2020, column="Units")))
    book = openpyxl.load_workbook(report(".xlsx", forecast))
    assert book.sheetnames == ["Summary", "Plan", "Details", "Chart data"]
    assert len(lxml.html.parse(report(".html", forecast)).xpath("//section")) == 2


@pytest.mark.parametrize("keys", [(), ("Item",)])
def test_the_page_stays_small_for_many_series(report, keys):
    rng = np.random.default_rng(1)
    series = [
        Series(f"N{i}", rng.poisson(20 + i, 30).astype(float), JANUARY_2020, column=f"N{i}")
        for i in range(200)
    ]
    if keys:
        series = [replace(each, column="Units", keys=(each.name,)) for each in series]
    file = report(".html", forecast_of(monthly(*series, keys=keys), backtest=False))
    assert file.stat().st_size < 50_000
    assert "188 more" in file.read_text("utf-8")


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    calendar=st.sampled_from(
        [Months(1), Months(12), Fixed(WEEK), Fixed(DAY), Fixed(HOUR, 0, 60), Steps()]
    ),
    kind=st.sampled_from(["amount", "reading", "stock"]),
    scale=st.sampled_from([0, 1e-5, 1, -40, 1e13]),
    length=st.sampled_from([2, 9, 70]),
    horizon=st.sampled_from([1, 7, 60]),
    data=st.data(),
)
def test_any_series_gets_both_reports(report, calendar, kind, scale, length, horizon, data):
    values = scale * np.random.default_rng(length).gamma(9, size=length)
    values[3:5] = np.nan
    series = Series("Load", values, 5, column="Load", kind=kind)
    times = "" if calendar == Steps() else "Time"
    forecast = forecast_of(Table([series], calendar, calendar.seasons[:1], times, horizon=horizon))
    per = data.draw(st.sampled_from(possible_periods(calendar)))
    assert not re.search(
        r"\b(nan|inf|None)\b", report(".html", forecast, per=per).read_text("utf-8")
    )
    _, *rows = openpyxl.load_workbook(report(".xlsx", forecast, per=per))["Details"].values
    assert [row[2] for row in rows] == pytest.approx(forecast.figures(Node("Load"), per).plan[0])


def test_another_kind_of_file_is_refused(planned, report):
    with pytest.raises(UserError, match=r"\.html or \.xlsx"):
        report(".pdf", *planned)


def test_a_column_shares_its_decimals_unless_a_row_would_vanish():
    rows = [["Beans", 5400.0, Share(0.001)], ["Tea", 79.0], ["Gasket", 0.4]]
    assert [row_decimals(row, table_decimals(rows)) for row in rows] == [0, 0, 2]


def test_a_percentage_is_of_the_total_with_its_scenario_and_narrower_overrides(planned, report):
    march, south = ("2027-03-01", "2027-03-01"), Node("Units", ("South", None))
    fixed, more = Override(BEANS, *march, 5000), Override(WHOLE, *march, 0, "Cold", 0.1)
    deal = Scenario("Deal", (DriverEdit(BEANS, "Price", march[0], 0.5, True),))
    plan = Plan("Plan", overrides=(fixed, more), scenarios=(deal,), scenario="Deal")
    tried, base = planned[0].under(plan), planned[0].under(plan, "")
    without = tried.adjusted([fixed], deal.edits).forecast(WHOLE).bands[0, 2]
    assert tried.forecast(WHOLE).bands[0, 2] == pytest.approx(1.1 * without)
    assert tried.forecast(BEANS).bands[0, 2] == pytest.approx(5000)
    assert tried.forecast(south).bands[0] == pytest.approx(base.forecast(south).bands[0])

    book = openpyxl.load_workbook(report(".xlsx", tried, plan))
    header, *rows = book["Overrides"].values
    [row] = [dict(zip(header, row, strict=True)) for row in rows if "Cold" in row]
    assert (row["Set as"], row["Change"]) == ("+10%", pytest.approx(0.1))
    assert book["Overrides"].cell(2, header.index("Change") + 1).number_format.endswith("_0_0_)")
    model = tried.figures(WHOLE).model[0, 2]
    assert (row["Model"], row["Without it"]) == pytest.approx((model, without))
    assert "in Mar 2027 is fixed" in report(".html", tried, plan).read_text("utf-8")


def test_months_made_of_weeks_are_named_and_explained(report):
    calendar = Fixed(WEEK, MONDAY)
    first = calendar.position("2027-01-04") - 60
    series = Series("Units", np.arange(60.0), first, column="Units")
    forecast = forecast_of(Table([series], calendar, (52,), "Week", horizon=13))
    text = report(".html", forecast, per="month").read_text("utf-8")
    assert ("Apr 2027 (week of 29 Mar)" in text, "the same weeks a year" in text) == (True, True)


def test_a_forecast_that_was_not_tested_does_not_read_as_perfect(report):
    forecast = forecast_of(monthly(Series("Units", np.array([3.0, 5]), 600, column="Units")))
    text = report(".html", forecast).read_text("utf-8")
    assert ("could not be tested on past months" in text, "No error" in text) == (True, False)


@pytest.mark.parametrize(("sizes", "layout"), [((5400, 79, 3), "#,##0"), ((540, 79, 0), "#,##0.0")])
def test_the_plan_sheets_numbers_share_their_decimals(report, sizes, layout):
    series = [Series(f"N{n}", np.full(30, n + 0.25), 600, column=f"N{n}") for n in sizes]
    sheet = openpyxl.load_workbook(report(".xlsx", forecast_of(monthly(*series))))["Plan"]
    assert {cell.number_format for cell in sheet["B"][1:]} == {layout}
