"""What is proposed from a table's values, on files as people export them, and how it is changed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.reader import read_table

CASES = Path(__file__).parent / "cases" / "tables"
RANDOM = np.random.default_rng(0)
DAYS = pd.date_range("2024-01-01", periods=120)
MONTHS = pd.date_range("2021-01-01", periods=36, freq="MS")
LEVEL = (400 + RANDOM.normal(0, 2, 120).cumsum()).round(2)
NOISE = RANDOM.integers(100, 900, 120)
EVENTS = DAYS.repeat(RANDOM.integers(1, 5, 120))
AMOUNTS = RANDOM.lognormal(3, 1, len(EVENTS)).round(2)
UNEVEN = DAYS[0] + pd.to_timedelta(np.sort(RANDOM.choice(60 * 1440, 200, replace=False)), "min")


def case(name, **options):
    return read_table(next(CASES.glob(f"{name}*")), TableReading(**options), Monitor())


@pytest.fixture
def read(write):
    def read(content, **options):
        text = content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False)
        return read_table(write("t.csv", text), TableReading(**options), Monitor())

    return read


def values(table):
    return {each.name: each.values.tolist() for each in table.series}


def span(table):
    return table.calendar.labels(table.series[0].positions()[[0, -1]])


def says(table, text):
    return any(text in repair for repair in table.repairs)


def asks(read, *arguments, **options):
    with pytest.raises(UserError) as raised:
        read(*arguments, **options)
    return raised.value.question.setting


def daily(amounts):
    return pytest.approx(pd.Series(amounts).groupby(EVENTS).sum().tolist())


@pytest.mark.parametrize(
    ("name", "series", "first", "last", "note"),
    [
        ("bars-in-names", 1, "2022-01-01", "2024-06-01", None),
        ("currency-inr", 3, "2024-01-01", "2024-02-09", None),
        ("hourly-clock", 1, "2023-10-24T00:00:00", "2023-10-27T23:00:00", None),
        ("missing-code", 1, "2019-01-01", "2022-10-01", "-99.99 stood for no value"),
        ("monthly-then-annual", 2, "2019-01-01", "2022-12-01", "second table"),
        ("ons-years", 1, "2020-01-01", "2023-12-01", "16 quarters"),
        ("orders-unfinished", 1, "2026-01-26", "2026-03-30", "unfinished last period"),
        ("station-fixed", 5, "2021-01-01", "2023-12-01", "Flags"),
        ("stray-far-cell", 1, "2015-01-01", "2018-12-01", "CV1048576"),
        ("stray-far-column", 1, "2015-01-01", "2018-12-01", "XFD6000"),
        ("year-month-no-header", 1, "2019-01-01", "2022-12-01", "repeats the time"),
    ],
)
def test_real_exports(name, series, first, last, note):
    table = case(name)
    assert len(table.series) == series
    assert [time[: len(first)] for time in span(table)] == [first, last]
    assert not note or says(table, note)


def test_readings_are_not_summed_whatever_their_heading(read):
    assert asks(case, "readings-with-units") == "combine"
    assert np.nanmax(case("readings-with-units", combine="mean").series[0].values) < 125
    for heading in ("Units", "Amount", "Sales"):
        for readings in (RANDOM.normal(105, 5, 200), np.linspace(5, 900, 200)):
            assert asks(read, {"Time": UNEVEN, heading: readings.round(1)}) == "combine"


def test_readings_of_different_things_are_not_averaged_together(read):
    kinds = RANDOM.choice(["pulse", "weight"], 200)
    table = {"Time": UNEVEN, "Type": kinds, "Value": np.where(kinds == "pulse", 60.5, 82.5)}
    means = {each.name: np.nanmean(each.values) for each in read(table, combine="mean").series}
    assert means == {"pulse": 60.5, "weight": 82.5}


def test_a_day_of_unknown_amounts_is_missing_and_an_empty_debit_is_nothing(read):
    table = case("orders-with-na")
    assert np.flatnonzero(np.isnan(table.series[0].values)).tolist() == [3, 4]
    assert says(table, "3 rows with no amount")
    paid_in = np.arange(len(EVENTS)) % 9 == 0
    credit, debit = (np.where(way, AMOUNTS, np.nan) for way in (paid_in, ~paid_in))
    balance = 9000 + np.where(paid_in, AMOUNTS, -AMOUNTS).cumsum().round(2)
    table = read({"Date": EVENTS, "Debit": debit, "Credit": credit, "Balance": balance})
    assert values(table) == {"Debit": daily(debit), "Credit": daily(credit)}


@pytest.mark.parametrize("words", [("debit", "credit"), ("S", "H"), ("Af", "Bij"), ("EUR", "USD")])
def test_money_in_and_out_and_in_two_currencies_is_kept_apart(read, words):
    second = np.arange(len(EVENTS)) % 3 == 1
    table = read({"Date": EVENTS, "Amount": AMOUNTS, "Kind": np.array(words)[1 * second]})
    totals = {name: sum(own) for name, own in values(table).items()}
    assert totals == pytest.approx(
        {words[0]: sum(AMOUNTS[~second]), words[1]: sum(AMOUNTS[second])}
    )
    assert values(case("statement", step="month")) == {"debit": [2000] * 12, "credit": [2000] * 12}


def test_only_amounts_are_summed_and_an_orders_total_only_once(read):
    orders = np.arange(len(EVENTS))
    lines = np.repeat(orders, 1 + orders % 2)
    table = {"Order ID": 5000 + lines, "Date": EVENTS[lines], "Order total": AMOUNTS[lines]}
    found = values(read(table | {"Rating": RANDOM.integers(1, 6, len(lines))}))
    assert found["Order total"] == daily(AMOUNTS)
    assert max(found["Rating (average)"]) <= 5


def test_absent_rows_of_counts_are_zero_and_of_measurements_missing(read):
    assert sum(values(case("analytics"))["Email"]) == 20
    assert np.isnan(case("analytics", absent="missing").series[-1].values).sum() == 90
    rows = np.arange(120) % 11 != 5
    for column in (LEVEL, NOISE):
        [series] = read({"Date": DAYS[rows], "Visits": column[rows]}).series
        assert np.isnan(series.values).tolist() == (~rows).tolist()


def test_most_of_a_series_is_never_filled_in_unasked(read):
    rows = np.r_[0:120, 120:240:9]
    table = {"Date": np.tile(DAYS, 2)[rows], "Shop": np.repeat([*"AB"], 120)[rows]}
    table["Revenue"] = np.tile(LEVEL, 2)[rows]
    assert asks(read, table) == "absent"
    assert sum(values(read(table, absent="zero"))["B"]) == pytest.approx(LEVEL[::9].sum())
    sparse = np.where(np.arange(120) % 4, np.nan, LEVEL)
    assert asks(read, {"Date": DAYS, "B": sparse}) == "gaps"
    beside = {"Date": DAYS, "A": LEVEL, "B": sparse}
    assert says(read(beside), "mostly empty: B")
    assert list(values(read(beside, gaps="fill"))) == ["A", "B"]


def test_a_sum_that_lacks_many_of_its_days_is_missing(read):
    days = pd.date_range("2024-01-01", "2024-04-30")
    sales = np.where((days.month == 2) & (days.day > 9), np.nan, 10)
    [series] = read({"Date": days, "Sales": sales}, step="month", combine="sum").series
    assert series.values == pytest.approx([310, np.nan, 310, 300], nan_ok=True)


@pytest.mark.parametrize("code", [-99.99, -999, 9999, 999.9, -1, -32768, 1e30])
def test_a_repeated_code_is_missing_unless_the_user_says_otherwise(read, code):
    table = {"Date": DAYS, "x": np.where(np.arange(120) % 25 == 7, code, LEVEL)}
    assert np.flatnonzero(np.isnan(read(table).series[0].values)).tolist() == [7, 32, 57, 82, 107]
    assert values(read(table, missing="none"))["x"] == table["x"].tolist()


@pytest.mark.parametrize(
    ("usual", "odd"), [(LEVEL, 0), (LEVEL, 5000), (NOISE / 300 - 0.3, -0.1), (NOISE % 7, -1)]
)
def test_real_outliers_stay_unless_the_user_names_them(read, usual, odd):
    table = {"Date": DAYS, "x": np.where(np.arange(120) % 25 == 7, odd, usual.round(2))}
    assert values(read(table))["x"] == table["x"].tolist()
    assert np.isnan(read(table, missing=f"{odd}, -77").series[0].values).sum() >= 5


@pytest.mark.parametrize("name", ["INR", "NO", "ID", "Visitor number", "Order", "Total", "Day"])
def test_a_heading_alone_drops_no_column(read, name):
    for column in (LEVEL, NOISE):
        assert values(read({"Date": DAYS, "A": NOISE[::-1], name: column}))[name] == list(column)


def test_any_part_of_the_schema_can_be_changed(read):
    table = {"Y": MONTHS.year, "M": MONTHS.month, "ID": range(36), "A": NOISE[:36], "B": LEVEL[:36]}
    assert list(values(read(table))) == ["A", "B"]
    changed = read(table, time="M, Y", column="ID, B", step="year", combine="mean")
    assert values(changed)["ID"] == [5.5, 17.5, 29.5]
    assert (changed.detected["time"], changed.detected["combine"]) == ("Y, M", "Averaged")
    assert values(read(table, step="year", combine="count")) == {"Count": [12] * 3}


HOURS = pd.date_range("2023-12-30", periods=120, freq="h")
LATE = pd.date_range("2023-11-01", periods=120)
WEEKS = pd.date_range("2022-01-03", periods=120, freq="7D")


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    ("times", "parts"),
    [
        (MONTHS, {"vuosi": "%Y", "kk": "%m"}),
        (MONTHS, {"Month": "%B", "Year": "%Y"}),
        (MONTHS[::3], {"Year": "%Y", "Quarter": None}),
        (LATE, {"YR": "%Y", "MO": "%m", "DA": "%d"}),
        (LATE, {"d": "%d", "m": "%m", "y": "%Y"}),
        (LATE, {"YEAR": "%Y", "DOY": "%j"}),
        (LATE, {"Month": "%Y-%m", "Day": "%d"}),
        (WEEKS, {"Jahr": "%G", "KW": "%V"}),
        (HOURS, {"Date": "%Y%m%d", "HH": "%H"}),
        (
            pd.date_range("2023-12-31 10:00", periods=120, freq="30min"),
            {"#YY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"},
        ),
    ],
)
def test_a_date_split_over_columns(read, times, parts, header):
    frame = pd.DataFrame({n: times.strftime(f) if f else times.quarter for n, f in parts.items()})
    table = read(frame.assign(x=LEVEL[: len(times)]).to_csv(index=False, header=header, sep=";"))
    assert table.series[-1].values.tolist() == LEVEL[: len(times)].tolist()
    assert (table.calendar.times(table.series[-1].positions()) == times).all()
    assert len(table.series) == 1


@pytest.mark.parametrize(
    ("times", "down", "across", "header"),
    [
        (MONTHS, ["%Y"], "%-m", True),
        (MONTHS, ["%Y"], "M%m", True),
        (MONTHS, ["%Y"], "%-m", False),
        (MONTHS, ["%b"], "%Y", True),
        (MONTHS, ["%-m"], "%Y", True),
        (LATE, ["%Y", "%m"], "%-d", True),
        (LATE, ["%Y-%m"], "%-d", True),
        (LATE, ["%-d"], "%b %Y", True),
        (WEEKS, ["%G"], "W%V", True),
        (HOURS, ["%Y-%m-%d"], "%-H", True),
        (HOURS, ["%H:%M"], "%Y-%m-%d", True),
    ],
)
def test_a_date_laid_out_as_a_grid(read, times, down, across, header):
    def written(layout):
        texts = times.strftime(layout.replace("%-", "%"))  # Windows has no %-d.
        return texts.astype(int).astype(str) if "%-" in layout else texts

    keys = {f"k{i}": written(layout) for i, layout in enumerate(down)}
    cells = pd.DataFrame(keys | {"top": written(across), "x": LEVEL[: len(times)]})
    grid = cells.pivot_table("x", list(keys), "top", sort=False)
    table = read(grid.to_csv(header=header))
    assert list(values(table).values()) == [LEVEL[: len(times)].tolist()]
    assert (table.calendar.times(table.series[0].positions()) == times).all()


def test_numbered_shops_are_no_months_and_a_grid_keeps_its_keys(read):
    years = np.repeat([2020, 2021, 2022, 2023], 12)
    assert len(read({"Year": years, "Store": [*range(1, 13)] * 4, "x": NOISE[:48]}).series) == 12
    months = dict(zip(MONTHS.strftime("%b"), NOISE[:48].reshape(4, 12).T, strict=False))
    table = read({"Shop": [*"AABB"], "Year": [2022, 2023] * 2} | months)
    assert values(table) == {"A": NOISE[:24].tolist(), "B": NOISE[24:48].tolist()}


@pytest.mark.parametrize("language", ["de", "pl", "ru", "tr", "fi", "ja", "es"])
def test_dates_in_other_languages(read, language):
    from babel.dates import format_date

    for length in ("long", "full"):
        table = read({"t": [format_date(day, length, language) for day in DAYS], "x": LEVEL})
        assert span(table) == ["2024-01-01", "2024-04-29"]


def test_a_blank_in_a_fixed_width_table_does_not_move_the_cells_after_it(read):
    rows = [f"{day:%F}  {'' if day.day == 5 else 3.5:>6}  {day.day + 50:>5}" for day in DAYS[:20]]
    rain, sun = read("\n".join(["Date          rain    sun", *rows])).series
    assert (np.isnan(rain.values[4]), sun.values[4]) == (True, 55)


def test_rows_in_the_wrong_year_are_named(read):
    with pytest.raises(UserError, match=r"lines 64 to 69 .*6 rows"):
        case("wrong-year")
    for years in (-1, 1):
        typed = DAYS.where(np.arange(120) // 3 != 20, DAYS + pd.DateOffset(years=years))
        with pytest.raises(UserError, match="lines 62 to 64"):
            read({"Date": typed, "x": LEVEL})


def test_spellings_of_a_name_are_one_series_unless_they_share_times(read):
    table = {"Date": DAYS[:30].repeat(2), "Shop": ["north.", "South", *["North", "South"] * 29]}
    assert [len(own) for own in values(read(table | {"x": NOISE[:60]})).values()] == [30, 30]
    assert len(read(table | {"Shop": ["ab", "AB"] * 30, "x": NOISE[:60]}).series) == 2


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with xlsxwriter.Workbook(file := tmp_path / "t.xlsx") as book:
        book.add_worksheet("Plan").write_column("A1", ["Sales", 5, 9, 7])
        (hidden := book.add_worksheet("Old")).write_column("A1", ["Costs", *NOISE])
        hidden.hide()
    table = read_table(file, TableReading(), Monitor())
    assert (values(table), says(table, "Hidden sheets")) == ({"Sales": [5, 9, 7]}, True)
    assert list(values(read_table(file, TableReading(sheet="Old"), Monitor()))) == ["Costs"]


def test_a_table_that_would_not_fit_in_memory_is_refused_unread(write, monkeypatch):
    monkeypatch.setattr("seqstudio.data.files.free_memory", lambda: 12_000_000)
    with pytest.raises(UserError, match="of memory"):
        read_table(write("t.csv", "1,2\n" * 600_000), TableReading(), Monitor())


@given(
    st.lists(st.floats(-1e12, 1e12).map(lambda x: round(x, 4)), min_size=9, max_size=30),
    st.permutations(["Date", "Shop", "x"]),
    st.sampled_from(",;\t|"),
    st.randoms(use_true_random=False),
)
def test_no_order_of_rows_or_columns_changes_a_series(read, numbers, columns, delimiter, random):
    rows = [(day, shop, x) for shop in "AB" for day, x in zip(DAYS, numbers, strict=False)]
    random.shuffle(rows)
    text = pd.DataFrame(rows, columns=["Date", "Shop", "x"])[columns].to_csv(
        index=False, sep=delimiter
    )
    assert values(read(text, missing="none", decimal="point")) == {"A": numbers, "B": numbers}


def test_a_repeated_round_amount_may_be_real_and_so_is_asked_about(read):
    table = {"Month": MONTHS, "Net": np.where(MONTHS.month == 1, -12_000, NOISE[:36])}
    assert asks(read, table) == "missing"
    assert values(read(table, missing="none"))["Net"] == table["Net"].tolist()


def test_a_running_balance_shows_which_columns_are_amounts_in_any_language(read):
    paid_in = np.r_[True, np.diff(EVENTS) > np.timedelta64(0)]
    credit, debit = np.where(paid_in, LEVEL[EVENTS.dayofyear - 1], 0), np.where(paid_in, 0, AMOUNTS)
    table = {
        "Päivä": EVENTS,
        "Pano": credit,
        "Otto": debit,
        "Tili": (credit - debit).cumsum().round(2),
    }
    for rows in (slice(None), slice(None, None, -1)):
        found = values(read(pd.DataFrame(table)[rows]))
        assert found == {"Pano": daily(credit), "Otto": daily(debit)}


def test_cancelled_orders_and_balance_rows_are_no_sales(read):
    status = np.where(np.arange(len(EVENTS)) % 7 == 3, "Cancelled", "Completed").astype(object)
    status[1] = "Opening balance"
    receipts = [f"R{1001 + row}" for row in range(len(EVENTS))]
    table = {"Receipt No": receipts, "Date": EVENTS, "Status": status, "Amount": AMOUNTS}
    assert values(read(table)) == {"Amount": daily(AMOUNTS * (status == "Completed"))}
    assert values(read(table, cancelled="keep")) == {"Amount": daily(AMOUNTS)}


@pytest.mark.parametrize(
    ("positive", "negative"), [("{} Cr", "{} Dr"), ("{}", "{} CR"), ("{}", "▲{}"), ("${}", "(${})")]
)
def test_marks_for_money_in_and_out(read, positive, negative):
    signs = np.where(np.arange(len(EVENTS)) % 5, 1, -1)
    cells = [
        (positive if s > 0 else negative).format(a) for s, a in zip(signs, AMOUNTS, strict=True)
    ]
    assert values(read({"Date": EVENTS, "Amount": cells})) == {"Amount": daily(signs * AMOUNTS)}


def test_amounts_that_cannot_be_read_are_not_counted_instead(read):
    with pytest.raises(UserError, match="cannot be read"):
        read({"Date": EVENTS, "Amount": [f"about {amount}" for amount in AMOUNTS]})


def test_closed_days_and_a_long_pause_are_asked_about(read):
    table = {"Date": DAYS, "Cash": np.where(DAYS.dayofweek == 2, "closed", NOISE.astype(str))}
    assert asks(read, table) == "gaps"
    assert sum(values(read(table, gaps="zero"))["Cash"]) == NOISE[DAYS.dayofweek != 2].sum()
    both = pd.DataFrame({"Day": DAYS.repeat(2), "Ad": [*"AB"] * 120, "Clicks": NOISE.repeat(2)})
    assert asks(read, both[(both.Ad == "A") | ~both.index.isin(range(60, 140))]) == "absent"


def test_zeros_for_months_still_to_come_are_no_values(read):
    months = pd.date_range(end=pd.Timestamp.now() + pd.DateOffset(months=6), periods=36, freq="MS")
    sales = np.where(months < pd.Timestamp.now() - pd.DateOffset(days=3), NOISE[:36], 0)
    kept = values(read({"Month": months.date, "Sales": sales}))["Sales"]
    assert len(kept) <= 31
    assert kept[:29] == NOISE[:29].tolist()


@pytest.mark.parametrize(
    ("year", "months", "first"),
    [
        ("{}", "I II III IV V VI VII VIII IX X XI XII", "2021-01-01"),
        ("{}年度", "4月 5月 6月 7月 8月 9月 10月 11月 12月 1月 2月 3月", "2021-04-01"),
    ],
)
def test_roman_and_japanese_grids(read, year, months, first):
    grid = dict(zip(months.split(), NOISE[:36].reshape(3, 12).T, strict=True))
    table = read({"y": [year.format(2021 + row) for row in range(3)]} | grid)
    assert (span(table)[0], table.series[0].values.tolist()) == (first, NOISE[:36].tolist())
