"""Tables as exports and reports lay them out."""

import numpy as np
import pandas as pd
import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.reader import read_table

VALUES = np.random.default_rng(0).integers(100, 900, 72).tolist()
V24, V40 = VALUES[:24], VALUES[:40]
MONTHS = pd.date_range("2022-01-01", periods=24, freq="MS")
NAMES = list(MONTHS[:12].strftime("%b"))
DAYS = pd.date_range("2024-01-01", periods=40)
ISO = list(DAYS.strftime("%F"))


@pytest.fixture
def read(write):
    def read(rows, **options):
        text = "\n".join("\t".join(map(str, row)) for row in rows)
        return read_table(write("t.tsv", text), TableReading(**options), Monitor())

    return read


def columns(header, *cells):
    return [header, *zip(*cells, strict=False)]


def summary(table):
    return [(table.calendar.labels(s.positions()[:1])[0], s.values.tolist()) for s in table.series]


def with_quarter_totals(labels, values):
    for at in range(0, 24, 3):
        yield from zip(labels[at : at + 3], values[at : at + 3], strict=True)
        yield f"Q{at % 12 // 3 + 1} {2022 + at // 12}", sum(values[at : at + 3])


SUBTOTALLED = [("Month", "Sales"), *with_quarter_totals(MONTHS.strftime("%b %Y"), V24)]
MONTHLY = {
    "dotted": columns(["Month", "x"], MONTHS.strftime("%Y.%m"), V24),
    "statistics office": columns(
        ["Updated", "Period", "x"],
        ["15/03/24 23:00"] * 24,
        MONTHS.strftime("%Y-M%m"),
        [f"{v} p" for v in V24],
    ),
    "coded months": columns(["Year", "Period", "x"], MONTHS.year, MONTHS.strftime("M%m"), V24),
    "parts with decimals": columns(
        ["Year", "Month", "x"], 1.0 * MONTHS.year, 1.0 * MONTHS.month, V24
    ),
    "subtotal rows": SUBTOTALLED,
    "subtotal columns": list(zip(*SUBTOTALLED, strict=True)),
    "months down": columns(["Month", 2022, 2023], NAMES, V24[:12], V24[12:]),
    "outline": [
        *(["Row Labels", "Sum"], [2022, sum(V24[:12])], *zip(NAMES, V24[:12], strict=True)),
        *([2023, sum(V24[12:])], *zip(NAMES, V24[12:], strict=True), ["Grand Total", sum(V24)]),
    ],
    "day numbers across": [["Shop", *(MONTHS - pd.Timestamp("1899-12-30")).days], ["A", *V24]],
    "order numbers like years": columns(
        ["Order ID", "Date", "x"],
        range(1001, 1025),
        (MONTHS - pd.Timestamp("1899-12-30")).days,
        V24,
    ),
    "a note beside the header": [
        ["Month", "x", "", "Target", 5000],
        *zip(MONTHS, V24, strict=True),
    ],
    "a second table": columns(["Month", "x"], MONTHS, V24)
    + columns(["Month", "y"], MONTHS, V40[1:]),
    "two levels of names": [
        ["Price", "Close"],
        ["Ticker", "A"],
        *columns(["Date", ""], MONTHS, V24),
    ],
}


@pytest.mark.parametrize("layout", MONTHLY)
def test_each_layout_gives_the_same_months(read, layout):
    assert summary(read(MONTHLY[layout])) == [("2022-01-01", V24)]


@pytest.mark.parametrize(
    ("heading", "times", "first"),
    [
        ("Datum", [f"Mo. {day:%d.%m.%Y}" for day in DAYS], "2024-01-01"),
        ("Date", DAYS.strftime("%a %b %d %Y 00:00:00 GMT+0100 (CET)"), "2024-01-01T00:00:00+01:00"),
        ("Quartal", [f"{i % 4 + 1}. Quartal {2010 + i // 4}" for i in range(40)], "2010-01-01"),
        ("Quarter", [f"{i % 4 + 1}Q{10 + i // 4}" for i in range(40)], "2010-01-01"),
        ("Week", pd.date_range("2024-09-02", periods=40, freq="7D").strftime("%G%V"), "2024-09-02"),
        ("Period", [f"{day} 00:00 - {day} 23:59" for day in ISO], "2024-01-01"),
    ],
)
def test_less_usual_times_are_read(read, heading, times, first):
    assert summary(read(columns([heading, "x"], times, V40))) == [(first, V40)]


def test_grids_of_quarters_hours_and_fiscal_years_are_one_series(read):
    quarters = [
        ["Year", "Q1", "Q2", "Q3", "Q4"],
        *([2018 + i, *V24[4 * i :][:4]] for i in range(6)),
    ]
    assert summary(read(quarters)) == [("2018-01-01", V24)]
    fiscal = [["Year", *NAMES[3:], *NAMES[:3]], [2022, *V24[:12]], [2023, *V24[12:]]]
    assert summary(read(fiscal)) == [("2022-04-01", V24)]
    hours = [["Date", *(f"{hour}:00" for hour in range(24))]]
    hours += [[ISO[day], *VALUES[24 * day :][:24]] for day in range(3)]
    assert summary(read(hours)) == [("2024-01-01T00:00:00", VALUES)]


def test_rows_are_named_by_codes_and_merged_labels(read):
    years = [f"{year} [YR{year}]" for year in range(2001, 2025)]
    rows = [["Region", "Code", *years], ["North", 7, *V24], ["", 8, *V24], ["South", 7, *V24]]
    assert [each.name for each in read(rows).series] == ["North / 7", "North / 8", "South / 7"]


def test_tables_side_by_side_keep_their_own_times(read):
    table = read(columns(["Date", "A", "Date", "B"], ISO, V40, ISO[16:], V24))
    assert summary(table) == [("2024-01-01", V24), ("2024-01-17", V24)]


def test_merged_dates_and_a_new_shop_give_separate_series(read):
    rows = [row for day, v in zip(ISO, V40, strict=True) for row in ([day, "A", v], ["", "B", v])]
    assert summary(read([["Date", "Shop", "x"], *rows])) == [("2024-01-01", V40)] * 2
    rows = columns(["Date", "Shop", "x"], ISO + ISO[-4:], "A" * 40 + "B" * 4, VALUES)
    assert summary(read(rows)) == [("2024-01-01", V40), ("2024-02-06", VALUES[40:44])]


def test_a_measure_is_not_lost_to_its_name(read):
    header = ["Date", "Weekday", "Day", "Consumer Price Index"]
    table = read(columns(header, ISO, DAYS.weekday, V40, V40))
    assert [each.name for each in table.series] == header[2:]


def test_abbreviated_and_accounting_numbers(read):
    [series] = read(columns(["Date", "x"], ISO, ["1.5M", "$ -", "20k", "(3K)"])).series
    assert series.values.tolist() == [1_500_000, 0, 20_000, -3000]


def test_euro_amounts_are_not_taken_for_decimals_unasked(write):
    file = write(
        "t.csv", "Datum,Umsatz\n2024-01-01,4.346 €\n2024-01-02,5.928 €\n2024-01-03,7.020 €"
    )
    with pytest.raises(UserError, match="4346 or about"):
        read_table(file, TableReading(), Monitor())


@pytest.mark.parametrize(("order", "meters"), [(-1, "A"), (1, "AB")])
def test_the_repeated_hour_is_kept_in_any_order_and_for_each_meter(read, order, meters):
    hours = pd.date_range("2024-10-26", periods=72, freq="h", tz="Europe/Berlin").strftime("%F %R")
    rows = [(name, *pair) for name in meters for pair in zip(hours, VALUES, strict=True)]
    table = read([["Meter", "Time", "kWh"], *rows[::order]])
    assert [each.values.tolist() for each in table.series] == [VALUES] * len(meters)


def test_opening_hours_are_a_calendar(read):
    hours = pd.date_range("2024-01-01 09:00", periods=72, freq="bh")
    table = read(columns(["Time", "x"], hours, VALUES))
    assert summary(table) == [("2024-01-01T09:00:00", VALUES)]
    assert table.calendar.labels(table.series[0].positions(79, 81)) == [
        "2024-01-12T16:00:00",
        "2024-01-15T09:00:00",
    ]
    assert table.season == 8
    [series] = read(columns(["Time", "x"], hours, VALUES), holidays="DE").series
    assert series.covariates[0].values[:10].tolist() == [1] * 8 + [0] * 2


COUNTS = [1 + value % 4 for value in V40]
SALES = np.repeat(ISO, COUNTS)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (["Date", "Money Out", "Solde"], [[5] * len(SALES), range(9000, 0, -3)]),
        (["Date", "Unit Price", "Total Price"], [range(50, 999, 3), [5] * len(SALES)]),
        (["Date", "Customer", "Amount"], [[f"C{i % 15}" for i in range(999)], [5] * len(SALES)]),
    ],
)
def test_only_amounts_are_added_up(read, header, cells):
    assert summary(read(columns(header, SALES, *cells))) == [(ISO[0], [5 * n for n in COUNTS])]


def test_transactions_without_amounts_are_counted(read):
    table = read(columns(["Ticket ID", "Date"], range(5000, 6000), SALES))
    assert summary(table) == [(ISO[0], COUNTS)]


@pytest.mark.parametrize(
    "rows",
    [
        columns(["Date", "Sales"], ISO[:25] + ISO[15:], V40[:25] + V40[15:]),
        columns(["Date", "Meter total"], DAYS[0] + pd.to_timedelta(np.cumsum(V40) // 70, "D"), V40),
    ],
)
def test_overlapping_exports_and_readings_are_not_added_up_unasked(read, rows):
    with pytest.raises(UserError) as raised:
        read(rows)
    assert raised.value.question


@pytest.mark.parametrize(
    ("name", "cells"),
    [("Temperature", V40), ("Discount", ["" if day % 6 else "10%" for day in range(40)])],
)
def test_a_plan_is_known_to_its_last_row(read, name, cells):
    [series] = read(columns(["Date", "Sales", name], ISO, V40[:33] + [""] * 7, cells)).series
    assert [(each.name, each.lead) for each in series.covariates] == [(name, 7)]


def test_planned_rows_do_not_finish_a_week(read):
    rows = columns(["Date", "Sales", "Promo"], ISO, V40[:31] + [""] * 9, [0, 1] * 20)
    weeks = [sum(V40[day : day + 7]) for day in range(0, 28, 7)]
    assert summary(read(rows, step="week", combine="sum")) == [(ISO[0], weeks)]


def test_a_column_of_step_numbers_gives_the_times(write, monitor):
    rows = "".join(f"{2 * n},{n * n % 17}\n" for n in range(1, 30))
    table = read_table(write("t.csv", f"period,sales\n{rows}"), TableReading(), monitor)
    [series] = table.series
    assert table.calendar.labels(series.positions())[:3] == ["2", "4", "6"]


def test_a_header_that_repeats_after_a_page_break_is_left_out(write, monitor):
    pages = (
        "date,sales\n" + "".join(f"2023-01-{day:02},{day * day}\n" for day in days)
        for days in (range(1, 10), range(10, 20))
    )
    table = read_table(write("t.csv", "".join(pages)), TableReading(), monitor)
    assert table.series[0].values.tolist() == [day * day for day in range(1, 20)]
    assert "Left out repeats of the header." in table.repairs
