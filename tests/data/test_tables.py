from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.numbers import parse_numbers
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.reader import read_table

VALUES = [1200.5, 980.25, -1340.0, 1100.75] * 4
MONTHS = [date(2022 + i // 12, i % 12 + 1, 1) for i in range(16)]


@pytest.fixture
def read(write):
    def read(content, **options):
        return read_table(write("t.csv", content), TableReading(**options), Monitor())

    return read


def table_of(layout, header="Month,Sales\n", number=str):
    return header + "".join(
        layout.format(d, number(v)) for d, v in zip(MONTHS, VALUES, strict=True)
    )


def next_times(table, count=2):
    series = table.series[0]
    return table.calendar.labels(series.positions(len(series.values), len(series.values) + count))


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


CLEAN = table_of("{},{}\n")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        table_of("{:%d.%m.%Y};{} €\r\n", "Monat;Umsatz\r\n", german),
        table_of("{:%m/%d/%Y}\t {} \n", "Month\tSales\n"),
        table_of('{:%b-%y},"{}"\n', number=lambda v: f"${v:,.2f}" if v > 0 else f"(${-v:,.2f})"),
        table_of('"{:%B %d, %Y}",{},,\n', "Report,,,\nMade,2024-05-06,,\n,,,\nMONTH,SALES,,\n"),
        table_of("{:%Y%m},{}\n") + "\nTotal,7766\nSource: the shop\n",
        table_of("{:%Y-%m},{}\n", header=""),
        table_of("{0:%Y},{0:%b},{1}\n", "Year,Month,Sales\n"),
        table_of("{1},{0:%d %b %Y} 00:00\n", "sep=,\nSales,When\n"),
        "Month,Sales\n" + "\n".join(reversed(CLEAN.splitlines()[1:])),
        ",Month,Sales\n" + "".join(f"{i},{row}\n" for i, row in enumerate(CLEAN.splitlines()[1:])),
        "Shop," + ",".join(map(str, MONTHS)) + ",Total\nSales," + ",".join(map(str, VALUES)) + ",9",
    ],
)
def test_any_way_of_saving_gives_the_same_series(read, content):
    table = read(content)
    assert [series.values.tolist() for series in table.series] == [VALUES]
    assert next_times(table) == ["2023-05-01", "2023-06-01"]
    assert table.seasons == (12,)


def test_a_workbook_gives_the_same_series_and_a_choice_of_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write("A1", "Read me")
        sheet, as_date = book.add_worksheet("Data"), book.add_format({"num_format": "mmm yy"})
        sheet.write_row("B3", ["Month", "Sales"])
        sheet.write_column("B4", MONTHS, as_date)
        sheet.write_column("C4", VALUES)
    table = read_table(tmp_path / "t.xlsx", TableReading(), Monitor())
    assert table.series[0].values.tolist() == VALUES
    assert next_times(table, 1) == ["2023-05-01"]
    with pytest.raises(UserError, match="Notes, Data"):
        read_table(tmp_path / "t.xlsx", TableReading(sheet="Other"), Monitor())


@pytest.mark.parametrize("form", ["%d. %B %Y", "%d %b %Y", "%Y-%m-%d %H", "%b %d %Y"])
def test_a_space_in_the_dates_does_not_split_a_csv_file(read, form):
    days = pd.date_range("2024-01-01", periods=len(VALUES))
    rows = (f"{day:{form}},{value}\n" for day, value in zip(days, VALUES, strict=True))
    (series,) = read("Date,Sales\n" + "".join(rows)).series
    assert (series.name, series.values.tolist()) == ("Sales", list(VALUES))


def test_a_year_before_a_comma_starts_no_decimal(read):
    (series,) = read("".join(f"{day} Jan 2024,{100 + day % 7}\n" for day in range(1, 21))).series
    assert series.values.tolist() == [100 + day % 7 for day in range(1, 21)]


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ("2023-11-30 2023-12-31 2024-01-31", ["2024-02-29", "2024-03-31"]),
        ("2023-Q3 2023-Q4 2024-Q1", ["2024-04-01", "2024-07-01"]),
        ("2023KW03 2023KW04 2024KW01", ["2024-04-01", "2024-07-01"]),
        ("2023KW51 2023KW52 2024KW01", ["2024-01-08", "2024-01-15"]),
        ("2024-KW01 2024-KW02 2024-KW03", ["2024-01-22", "2024-01-29"]),
        ("2024-W50 2024-W51 2024-W52", ["2024-12-30", "2025-01-06"]),
        ("2010/11 2011/12 2012/13", ["2013-01-01", "2014-01-01"]),
        ("29-Jan 30-Jan 31-Jan 1-Feb", ["5", "6"]),
        (
            "2024-03-06T16:00 2024-03-07T16:00 2024-03-08T16:00 2024-03-11T16:00 "
            "2024-03-12T16:00 2024-03-14T16:00 2024-03-15T16:00",
            ["2024-03-18T16:00:00", "2024-03-19T16:00:00"],
        ),
        (
            "2023-10-29T00:00 2023-10-29T01:00 2023-10-29T02:00 2023-10-29T02:00 2023-10-29T03:00",
            ["2023-10-29T04:00:00", "2023-10-29T05:00:00"],
        ),
        (
            " ".join(f"2024-01-{day:02}" for day in range(1, 13) if day != 6),
            ["2024-01-13", "2024-01-14"],
        ),
        ("1998 1999 2000", ["2001-01-01", "2002-01-01"]),
        ("1700000000 1700003600 1700007200", ["2023-11-15T01:13:20", "2023-11-15T02:13:20"]),
        (
            "2024-03-04 2024-03-05 2024-03-06 2024-03-07 2024-03-08 2024-03-11 2024-03-13 "
            "2024-03-14 2024-03-15",
            ["2024-03-18", "2024-03-19"],
        ),
        (
            "2023-10-29T01:00+02:00 2023-10-29T02:00+02:00 2023-10-29T02:00+01:00",
            ["2023-10-29T03:00:00+01:00", "2023-10-29T04:00:00+01:00"],
        ),
    ],
)
def test_forecast_times_continue_the_calendar(read, times, following):
    table = read("When,Value\n" + "".join(f"{time},5.5\n" for time in times.split()))
    assert np.count_nonzero(~np.isnan(table.series[0].values)) == len(times.split())
    assert next_times(table) == following


def test_a_bare_column_gets_step_numbers_and_its_season(read):
    table = read("Wert\n" + "".join(f"{v},5\n" for v in [1, 9, 4, 2, 7] * 12))
    assert table.series[0].values[:2].tolist() == [1.5, 9.5]
    assert (next_times(table), table.seasons) == (["61", "62"], (5,))


def test_gaps_are_kept_as_missing_and_reported(read):
    table = read("Day,V\n2024-01-01,1\n2024-01-02,NA\n2024-01-04,4\n2024-01-05,5\n")
    assert table.series[0].history().tolist() == [1, 2, 3, 4, 5]
    assert np.isnan(table.series[0].values).tolist() == [False, True, True, False, False]
    assert "2 missing values" in table.repairs[0]


def test_history_is_never_filled_from_the_future(read):
    [series] = read("Day,V\n2024-01-01,1\n2024-01-02,2\n2024-01-03,\n2024-01-04,100\n").series
    assert series.history(3).tolist() == [1, 2, 2]


@pytest.mark.parametrize("shops", [("North", "South"), ("7", "12")])
def test_a_label_column_tells_series_apart(read, shops):
    rows = [f"{d},{shop},{v}" for d in MONTHS for v, shop in enumerate(shops, start=1)]
    table = read("\n".join(["Month,outlet_nbr,Sales", *rows]))
    assert {s.name: s.values.sum() for s in table.series} == {shops[0]: 16, shops[1]: 32}


def test_a_date_and_a_clock_column_are_one_time_and_kilowatts_are_not_weeks(read):
    table = read(
        "Date,Time,kW\n" + "".join(f"1/13/2024,{hour}:00,{hour % 3}\n" for hour in range(9))
    )
    assert (table.series[0].name, next_times(table, 1)) == ("kW", ["2024-01-13T09:00:00"])


def test_week_numbers_that_start_over_are_a_season_and_not_a_series(read):
    table = read("Week,Sales,Costs\n" + "".join(f"{i % 52 + 1},{i * i},1\n" for i in range(104)))
    assert [(s.name, len(s.values)) for s in table.series] == [("Sales", 104), ("Costs", 104)]
    assert table.seasons == (52,)


def test_one_repeated_row_does_not_merge_the_shops(read):
    rows = [f"{d},{shop},1" for d in MONTHS for shop in "AB"]
    table = read("\n".join(["Month,Shop,Sales", *rows, rows[0]]), combine="sum")
    assert {s.name: s.values.sum() for s in table.series} == {"A": 17, "B": 16}


def test_a_quantity_is_not_taken_for_a_series_name(read):
    rows = [f"2024-01-{i // 2 + 1:02},{i % 9 + 1},{i}.5" for i in range(56)]
    with pytest.raises(UserError, match="several rows"):
        read("\n".join(["date,quantity,amount", *rows]))


def test_ids_and_totals_are_not_forecast(read):
    rows = [f"{i * 7 % 16},{d},{i},{i * i},{i + i * i}" for i, d in enumerate(MONTHS)]
    assert [s.name for s in read("\n".join(["ID,Month,A,B,Total", *rows])).series] == ["A", "B"]


def test_years_by_months_are_one_series(read):
    header = "Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec\n"
    table = read(header + "2020" + ",1" * 12 + "\n2021" + ",2" * 11 + ",\n")
    assert table.series[0].values.tolist() == [1] * 12 + [2] * 11
    assert next_times(table, 1) == ["2021-12-01"]


def test_transactions_are_summed_with_zeros_and_without_the_unfinished_period(read):
    days = ["01-03", "01-28", "01-28", "03-09", "03-30", "04-27", "05-02"]
    table = read(
        "Date,Paid\n" + "".join(f"2024-{d},10\n" for d in days), step="month", combine="sum"
    )
    assert table.series[0].values.tolist() == [30, 0, 20, 10]


@pytest.mark.parametrize(
    ("content", "setting", "answer", "expected"),
    [
        (
            "D,V\n01/02/2024,1\n01/03/2024,2\n01/04/2024,3\n",
            "date_order",
            "day-first",
            "2024-05-01",
        ),
        ("D;V\n2021;1.234\n2022;2.345\n2023;3.456\n", "decimal", "comma", "2024-01-01"),
        (
            "D,V\n2024-01-01,1\n2024-01-01,2\n2024-01-02,3\n2024-01-03,3",
            "combine",
            "mean",
            "2024-01-04",
        ),
    ],
)
def test_a_truly_ambiguous_file_gets_a_question(read, content, setting, answer, expected):
    with pytest.raises(UserError) as refusal:
        read(content)
    assert refusal.value.question.setting == setting
    assert answer in refusal.value.question.answers
    assert next_times(read(content, **{setting: answer}), 1) == [expected]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("Name,Town\nAnn,Rome\nBo,Oslo\n", {}, "no numbers"),
        ("Month,Sales\n2024-01,1\n2024-02,2\n", {}, "too little data"),
        (CLEAN, {"column": "Profit"}, "no column “Profit”.*Month, Sales"),
        (CLEAN.replace("2022-06-01", "2022-13-01"), {}, "line 7"),
        (CLEAN.replace("2022-06-01", "2202-06-01"), {}, "line 7 is far"),
        (CLEAN.replace("980.25", "980,25"), {}, "Line 3 has 3 cells"),
    ],
)
def test_a_bad_table_gets_its_cause(read, content, options, message):
    with pytest.raises(UserError, match=message):
        read(content, **options)


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_numbers_survive_any_locale(cents, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert parse_numbers("V", cells, "", "").tolist() == [value / 100 for value in cents]


@given(
    st.dates(date(1975, 1, 1), date(2020, 1, 1)),
    st.sampled_from([1, 7, 14]),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d %B %Y", "%a %b %d %Y"]),
)
def test_dates_survive_any_format(read, start, step, layout):
    days = [start + timedelta(step * index) for index in range(41)]
    table = read("Day;V\n" + "".join(f"{day:{layout}};3\n" for day in days[:-1]))
    assert next_times(table, 1) == [days[-1].isoformat()]


@pytest.mark.parametrize(
    "content",
    [
        table_of("{:%Y-%m} {}\n", "Month Sales\n"),
        table_of("{:%b %Y} {}\n", "Month Sales\n"),
        table_of("{:%d %B %Y}    {:>9}\n", "Month of sale    Sales\n"),
        table_of("{0.year}年{0.month}月\t{1}円\n", "月\t売上\n"),
        table_of("{:%d.%m.%Y} 00:00 Uhr;{} kg\n", "Zeit;Menge\n", german),
        CLEAN.replace("2022-04-01", f"Q1,{sum(VALUES[:3])}\n2022-04-01"),
        table_of(",,{},{}\n", ",,Sales by month\n,,Month,Sales\n"),
    ],
)
def test_text_layouts_and_subtotals_give_the_same_series(read, content):
    table = read(content)
    assert [series.values.tolist() for series in table.series] == [VALUES]
    assert next_times(table, 1) == ["2023-05-01"]


def workbook(tmp_path, rows, *merged):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for span in merged:
            sheet.merge_range(span, "")
        for line, cells in enumerate(rows):
            sheet.write_row(line, 0, cells)
    return read_table(tmp_path / "t.xlsx", TableReading(), Monitor())


@pytest.mark.parametrize("corner", [("Month", ""), ("", "Month")])
def test_merged_headers_name_each_column(tmp_path, corner):
    header = [[corner[0], "North", "", "South", ""], [corner[1], *["Sales", "Costs"] * 2]]
    table = workbook(tmp_path, [*header, *([str(d), 1, 2, 3, 4] for d in MONTHS)], "B1:C1", "D1:E1")
    assert {series.name: series.values[0] for series in table.series} == {
        "North Sales": 1,
        "North Costs": 2,
        "South Sales": 3,
        "South Costs": 4,
    }
    assert table.time_column == "Month"


def test_years_merged_over_quarters_are_dates(tmp_path):
    rows = [
        ["", 2022, "", "", "", "", 2023, "", "", "", ""],
        ["Product", *["Q1", "Q2", "Q3", "Q4", "Total"] * 2],
        ["Tea", 1, 2, 3, 4, 10, 5, 6, 7, 8, 26],
        ["Cake", *[1, 1, 1, 1, 4] * 2],
    ]
    table = workbook(tmp_path, rows, "B1:F1", "G1:K1")
    assert table.series[0].values.tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert ([s.name for s in table.series], next_times(table, 1)) == (
        ["Tea", "Cake"],
        ["2024-01-01"],
    )


def test_labels_merged_down_rows_name_series_and_totals_are_left_out(tmp_path):
    shops = {"North": 1.5, "South": 2.5, "Total": 4}
    rows = [[shop * (d == MONTHS[0]), str(d), v] for shop, v in shops.items() for d in MONTHS]
    table = workbook(tmp_path, [["Region", "Month", "Sales"], *rows], "A2:A17")
    assert {series.name: series.values.sum() for series in table.series} == {
        "North": 24,
        "South": 40,
    }


def test_twice_a_month_is_a_calendar(read):
    table = read(
        "Day,V\n" + "".join(f"{d:%Y-%m}-{day},2\n" for d in MONTHS for day in ("01", "15"))
    )
    assert (next_times(table), table.seasons) == (["2023-05-01", "2023-05-15"], (24,))


@pytest.mark.parametrize(("busy", "step"), [(3, "1 day"), (0.3, "1 week"), (0.08, "1 month")])
def test_transactions_are_added_up_without_being_asked(read, busy, step):
    counts = np.random.default_rng(1).poisson(busy, 745)
    days = np.repeat(np.datetime64("2022-01-03") + np.arange(745), counts)
    rows = (f"{9000 + i},{day},{'AB'[i % 2]},2.5,10" for i, day in enumerate(days))
    table = read("\n".join(["Order ID,Date,Product,Unit price,Amount", *rows]))
    [series] = table.series
    places = table.calendar.positions(days.astype("datetime64[ms]"))
    assert (series.name, table.calendar.step) == ("Amount", step)
    assert series.values.tolist() == [10 * np.sum(places == p) for p in series.positions()]


def test_uneven_readings_are_never_added_up_unasked(read):
    days = np.datetime64("2022-01-03") + np.cumsum(np.random.default_rng(1).integers(1, 30, 40))
    with pytest.raises(UserError, match="not evenly spaced"):
        read("Date,Weight\n" + "".join(f"{day},80.5\n" for day in days))


@pytest.mark.parametrize(("start", "length"), [("2023", 4), ("2022-12", 5), ("15 Jan 2022", 15)])
def test_early_history_can_be_left_out(read, start, length):
    assert read(CLEAN, start=start).series[0].values.tolist() == VALUES[-length:]


@pytest.mark.parametrize("start", ["soon", "01/02/2022", "2031"])
def test_an_unusable_start_is_refused(read, start):
    with pytest.raises(UserError, match=start):
        read(CLEAN, start=start)


def test_the_preview_says_what_each_column_was_taken_for(read):
    rows = [f"{i},{d},{shop},{i}" for i, d in enumerate(MONTHS) for shop in "AB"]
    table = read("\n".join(["ID,Month,Shop,Sales", *rows]))
    assert table.excerpt[0] == [
        "ID\n(not used)",
        "Month\n(time)",
        "Shop\n(series)",
        "Sales\n(values)",
    ]
    assert (table.detected["id"], table.detected["season"]) == ("Shop", "12")
