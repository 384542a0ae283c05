"""What the reader tells a plan: keys, drivers, kinds, common ends, marks, holidays and horizons."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.calendars import DAY, MONDAY, WEEK, Fixed, Months
from seqstudio.data.tables.holidays import find_place, places
from seqstudio.data.tables.series import MarkedSpan, Series
from seqstudio.data.tables.spans import with_marked_spans
from seqstudio.tasks.forecast.settings import ForecastReadOptions, ForecastSettings
from seqstudio.tasks.forecast.task import TASK

CASES = Path(__file__).parents[1] / "tasks" / "forecast_cases"
COUNT = 36
MONTHS = pd.date_range("2022-01-01", periods=COUNT, freq="MS")
OPEN = (-np.inf, np.inf)


def noise(seed, level=100, count=COUNT):
    return np.random.default_rng(seed).integers(level // 2, 3 * level // 2, count)


SET_PRICES = np.repeat([2.5, 2.0, 2.5, 3.0, 2.0, 3.0], 6)
DEALS = np.arange(COUNT) % 5 // 4
WALK = (100 + np.random.default_rng(0).normal(0.5, 1, COUNT).cumsum()).round(2)


@pytest.fixture
def read(write):
    def read(frame, **options):
        path = frame if isinstance(frame, Path) else write("t.csv", frame.to_csv(index=False))
        return TASK.read([path], ForecastReadOptions.parse(options), Monitor())

    return read


def wide(columns, times=MONTHS):
    return pd.DataFrame({"Date": times, **columns})


def long(headings, rows, value="Units"):
    return pd.concat(
        wide({**dict(zip(headings, labels, strict=True)), value: noise(seed)})
        for seed, labels in enumerate(rows)
    )


def grid(headings, rows):
    values = [[*labels, *noise(seed)] for seed, labels in enumerate(rows)]
    return pd.DataFrame(values, columns=[*headings, *MONTHS.strftime("%Y-%m")])


def identities(table):
    return [(each.column, *each.keys) for each in table.series]


def drivers(table):
    return [each.name for each in table.series[0].covariates]


PRODUCTS = [("Tea", "A1", "Green"), ("Tea", "A2", "Black"), ("Coffee", "B1", "Beans")]


@pytest.mark.parametrize("layout", [long, grid])
def test_a_category_is_a_key_and_a_description_is_not(read, layout):
    table = read(layout(["Category", "SKU", "Description"], PRODUCTS))
    assert table.keys == ("Category", "SKU")
    assert [each.keys for each in table.series] == [row[:2] for row in PRODUCTS]
    assert len({each.column for each in table.series}) == 1


def test_a_group_changes_no_name_and_takes_its_latest_label(read):
    frame = long(["SKU", "Category"], [(f"P{n}", "Tea" if n < 3 else "Coffee") for n in range(6)])
    frame.loc[(frame.SKU == "P0") & (frame.Date > "2024"), "Category"] = "Coffee"
    frame.loc[frame.SKU == "P2", "Category"] = "tea"
    table = read(frame.iloc[::-1])
    assert {each.name: each.keys[1] for each in table.series if each.name < "P3"} == {
        "P0": "Coffee",
        "P1": "tea",
        "P2": "tea",
    }


def test_keys_have_one_spelling_and_fill_merged_cells(read):
    frame = long(["Region", "Product"], [("North", "A"), ("north", "B"), ("South", "A")])
    assert [each.keys[0] for each in read(frame).series] == ["North", "North", "South"]
    merged = grid(["Region", "Product"], [("North", "A"), ("", "B"), ("South", "A"), ("", "B")])
    assert identities(read(merged))[1] == ("Value", "North", "B")


def test_a_numbered_category_is_a_key_and_a_date_is_not(read):
    rows = [(f"P{n}", 10 + n // 2, f"2020-0{1 + n % 2}-15") for n in range(4)]
    table = read(long(["SKU", "Category", "Launched"], rows))
    assert identities(table) == [("Units", sku, str(category)) for sku, category, _ in rows]


def test_rows_for_all_are_not_counted_twice(read):
    frame = long(["Region"], [("North",), ("South",)])
    whole = frame.groupby("Date", as_index=False).Units.sum().assign(Region="All")
    assert [each.name for each in read(pd.concat([frame, whole])).series] == ["North", "South"]


@pytest.mark.parametrize("layout", [long, grid])
@pytest.mark.parametrize(
    ("heading", "labels"),
    [("Item", ["Revenue", "Cost"]), ("Metric", ["Alpha", "Beta"]), ("Currency", ["EUR", "USD"])],
)
def test_different_measures_never_share_a_column(read, layout, heading, labels):
    table = read(layout(["Shop", heading], [(shop, each) for shop in "AB" for each in labels]))
    assert table.keys == ("Shop",)
    assert len({each.column for each in table.series}) == 2
    assert len(set(identities(table))) == 4


def test_columns_add_up_only_if_a_total_or_the_user_says_so(read):
    parts = {"North": noise(1), "South": noise(2)}
    keyed = [("Value", "North"), ("Value", "South")]
    assert read(wide(parts)).keys == ()
    for setting in ("yes", "alike"):
        assert identities(read(wide(parts), parts=setting)) == keyed
    totalled = wide({**parts, "Total": sum(parts.values()), "Price": SET_PRICES})
    assert identities(read(totalled)) == identities(read(totalled, column="North, South")) == keyed
    assert read(totalled, parts="no").keys == ()
    assert read(wide({"Revenue": noise(1), "Cost": noise(2)}), parts="alike").keys == ()


def test_unheaded_rows_add_up_if_a_total_row_shows_it(read):
    frame = grid([""], [("North",), ("South",)])
    assert read(frame).keys == ()
    frame.loc[2] = ["Total", *frame.iloc[:, 1:].sum()]
    assert identities(read(frame)) == [("Value", "North"), ("Value", "South")]


def test_prices_and_promotions_are_drivers_without_future_rows(read):
    table = read(CASES / "demand.csv")
    assert len(table.series) == 24
    assert [(c.name, c.lead) for c in table.series[0].covariates] == [
        ("Price", 0),
        ("Promotion", 0),
    ]
    for options, count, expected in [
        ({"covariates": "none"}, 24, []),
        ({"covariates": "all"}, 24, ["Price", "Promotion"]),
        ({"column": "Units, Price"}, 48, ["Promotion"]),
        ({"prices": "values"}, 72, []),
    ]:
        table = read(CASES / "demand.csv", **options)
        assert (len(table.series), drivers(table)) == (count, expected)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"units": noise(1), "price": WALK, "deal": DEALS, "feature": DEALS / 2}, ["units"]),
        ({"Volume": noise(1), "Sales price": SET_PRICES, "Discount %": 10 * DEALS}, ["Volume"]),
        ({"Absatz": noise(1), "Preis": SET_PRICES, "Holiday_Flag": DEALS}, ["Absatz"]),
        ({"Price": SET_PRICES}, None),
        ({"Keyboard": noise(1), "Display": noise(2), "Discounters": noise(3)}, None),
        ({"Petrol price": WALK, "Diesel price": SET_PRICES}, None),
        ({"Price": WALK, "Volume": noise(1)}, None),
        ({"Open price": SET_PRICES, "Close price": SET_PRICES + 1, "Volume": noise(1)}, None),
        ({"Sales": noise(1), "Promo sales": noise(2), "Deals won": noise(3)}, None),
    ],
)
def test_what_is_forecast_beside_prices(read, columns, expected):
    table, expected = read(wide(columns)), expected or list(columns)
    assert [each.name for each in table.series] == expected
    assert drivers(table) == [name for name in columns if name not in expected]


@pytest.mark.parametrize("across", [True, False])
def test_rows_of_prices_drive_the_product_that_they_are_for(read, across):
    frame = long(
        ["Product", "Measure"], [(p, m) for p in "AB" for m in ("Units", "Price")], "Value"
    )
    frame.loc[(frame.Measure == "Units") & (frame.Date > "2024-08"), "Value"] = np.nan
    if across:
        frame["Date"] = frame.Date.dt.strftime("%Y-%m")
        frame = frame.pivot(
            index=["Product", "Measure"], columns="Date", values="Value"
        ).reset_index()
    table = read(frame)
    assert (identities(table), table.planned) == ([("Units", "A"), ("Units", "B")], 4)
    prices = [[c.values.tolist() for c in each.covariates] for each in table.series]
    assert prices == [[noise(1).tolist()], [noise(3).tolist()]]


def test_a_column_of_features_does_not_hide_the_future_rows(read):
    units = np.where(np.arange(COUNT) < 30, noise(1), np.nan)
    table = read(wide({"units": units, "price": SET_PRICES, "feature": DEALS / 2}))
    assert (len(table.series), table.planned, drivers(table)) == (1, 6, ["price", "feature"])


def test_settings_stored_without_the_new_options_read_as_they_did():
    stored = ForecastSettings(holidays="UK").model_dump(exclude={"prices"})
    table = TASK.read([CASES / "demand.csv"], ForecastSettings.parse(stored), Monitor())
    assert len(table.series) == 72
    assert "Easter Monday" not in str(table.series[0].covariates[-1].labels)


@pytest.mark.parametrize(
    ("heading", "values", "kind", "bounds"),
    [
        ("Coverage", [f"{v}%" for v in noise(1, 60)], "reading", (0, 100)),
        ("market_share", noise(1, 60) / 100, "reading", (0, 1)),
        ("Occupancy", noise(1, 60), "reading", (0, 100)),
        ("Growth", [f"{v}%" for v in noise(1, 10)], "reading", OPEN),
        ("% of target", noise(1, 60), "reading", OPEN),
        ("Exchange rate", noise(1, 60) / 100, "reading", OPEN),
        ("Share price", noise(1, 60), "reading", OPEN),
        ("Temperature", noise(1, 20), "reading", OPEN),
        ("Avg basket", noise(1), "reading", OPEN),
        ("StockOnHand", noise(1), "stock", OPEN),
        ("Headcount", noise(1), "stock", OPEN),
        ("Sales YTD", noise(1).reshape(3, 12).cumsum(axis=1).ravel(), "stock", OPEN),
        ("Cumulative sales", 5000 + noise(1).cumsum(), "running total", OPEN),
        ("Downloads", noise(1).cumsum(), "running total", OPEN),
        ("Population", 9000 + noise(1).cumsum(), "stock", OPEN),
        ("GDP", noise(1).cumsum(), "amount", OPEN),
        ("y", noise(1).cumsum(), "amount", OPEN),
        ("Total sales", 900 + noise(1).cumsum(), "amount", OPEN),
        ("New subscribers", noise(1), "amount", OPEN),
        ("Attempts", noise(1, 60) / 100, "amount", OPEN),
    ],
)
def test_kinds_come_from_headings_and_values_together(read, heading, values, kind, bounds):
    table = read(wide({heading: values}))
    assert (table.series[0].kind, table.series[0].bounds) == (kind, bounds)
    assert any(heading in note for note in table.repairs) == (kind != "amount")


def test_the_user_can_say_what_values_are(read):
    frame = wide({"Alpha": noise(1, 60), "Stock, kg": noise(2), "Temp": noise(3)})
    table = read(frame, kind="alpha: share, Stock, kg = running-total, amounts")
    assert [each.kind for each in table.series] == ["reading", "running total", "amount"]
    assert table.series[0].bounds == (0, 100)
    for kind, cause in [("flow", "not a kind"), ("Beta: stock", "“Beta”"), ("share", "no share")]:
        with pytest.raises(UserError, match=cause):
            read(frame, kind=kind)


def ending(lengths, key="Product", value="Units"):
    parts = (wide({key: f"P{i}", value: noise(i)}).head(n) for i, n in enumerate(lengths))
    return pd.concat(parts)


def test_series_cover_the_same_dates_and_the_plan_counts_from_there(read):
    table = read(CASES / "stockout-blanked.csv")
    assert [(each.gap, each.covariates[0].lead) for each in table.series] == [(2, 8), (0, 6)]
    assert table.planned == 6


@pytest.mark.parametrize("covariates", ["all", "none"])
def test_a_column_that_is_filled_in_ahead_does_not_move_the_forecast_of_the_rest(read, covariates):
    calls, temperature = read(CASES / "calls.csv", covariates=covariates).series
    assert (temperature.end - calls.end, calls.gap, temperature.gap) == (168, 0, 0)


def test_a_product_with_a_column_of_its_own_is_forecast_for_the_same_dates(read):
    beans = np.where(np.arange(COUNT) < 34, noise(1), np.nan)
    assert [each.gap for each in read(wide({"Beans": beans, "Tea": noise(2)})).series] == [2, 0]


def test_one_product_with_a_short_plan_does_not_shorten_the_horizon(read):
    frame = pd.read_csv(CASES / "demand-plan.csv")
    assert read(frame[(frame.Product != "Grinder") | (frame.Month < "2027-03")]).planned == 6


def test_a_series_that_ended_long_ago_has_stopped(read):
    table = read(ending([36, 36, 33, 20]))
    ends = [(each.gap, each.stopped) for each in table.series]
    assert ends == [(0, False), (0, False), (3, False), (16, True)]
    assert any("have stopped: P3." in note for note in table.repairs)


def test_unrelated_series_keep_their_own_ends(read):
    actual = np.where(np.arange(COUNT) < 24, noise(1), np.nan)
    for table in (
        read(ending([36, 28, 24, 20, 14])),
        read(ending([36, 36, 36, 34, 20], "unique_id", "y")),
        read(ending([36, 36, 30]), time="none", id="Product"),
        read(wide({"Actual": actual, "Target": noise(2)})),
    ):
        assert not any(each.gap or each.stopped for each in table.series)


@pytest.mark.parametrize(
    ("step", "text", "expected"),
    [
        ("MS", "2022-03..2022-05", ["2022-03-01", "2022-05-01"]),
        ("ME", "2022-03, 2022-06-15", ["2022-03-31", "2022-03-31", "2022-06-30", "2022-06-30"]),
        ("MS", "2022-Q2", ["2022-04-01", "2022-06-01"]),
        ("MS", "2022-03-15..2022-05-10", ["2022-03-01", "2022-05-01"]),
        ("MS", "Nov 2024 to 2030", ["2024-11-01", "2024-12-01"]),
        ("D", "2022-01", ["2022-01-01", "2022-01-31"]),
        ("W-SUN", "2022-01-12", ["2022-01-16", "2022-01-16"]),
        ("W-MON", "2022-01-15", ["2022-01-10", "2022-01-10"]),
        ("B", "2022-01-08..2022-01-16", ["2022-01-10", "2022-01-14"]),
        ("h", "2022-01-01", ["2022-01-01T00:00:00", "2022-01-01T23:00:00"]),
        (
            "h",
            "2022-01-01T18:00:00..2022-01-01 20:00",
            ["2022-01-01T18:00:00", "2022-01-01T20:00:00"],
        ),
    ],
)
def test_an_excluded_span_includes_both_ends(read, step, text, expected):
    times = pd.date_range("2022-01-01", periods=COUNT, freq=step)
    table = read(wide({"A": noise(1), "B": noise(2)}, times), exclude=text)
    for series in table.series:
        ends = [end for mark in series.marks for end in (mark.start, mark.stop - 1)]
        assert table.calendar.labels(np.array(ends)) == expected


def test_steps_are_marked_by_number_where_there_are_no_dates(read):
    [series] = read(pd.DataFrame({"Sales": noise(1)}), exclude="3..5", keep="9").series
    assert series.marks == (MarkedSpan(2, 5), MarkedSpan(8, 9, typical=True, as_it_is=True))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2022-05..2022-03", "ends before it starts"),
        ("2022-04..2022-03", "ends before it starts"),
        ("2019-01", "runs from 2022-01-01 to 2024-12-01"),
        ("2022..2024", "all of the history"),
        ("2022-03..", "FROM..TO"),
        ("Easter", "not a clear date"),
        ("01/02/2023", "not a clear date"),
        ("2022-13", "not a clear date"),
        ("3..5", "not a clear date"),
    ],
)
def test_a_span_that_makes_no_sense_gets_its_cause(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(wide({"Sales": noise(1)}), exclude=text)


@settings(max_examples=40)
@given(
    st.sampled_from([Months(1), Months(3, 2, 31), Fixed(WEEK, MONDAY + 5 * DAY), Fixed(600_000)]),
    st.integers(1, 40),
    st.integers(0, 40),
)
def test_a_calendars_own_labels_mark_exactly_their_steps(calendar, start, length):
    text = "..".join(calendar.labels(np.array([start, start + length])))
    [series], _ = with_marked_spans([Series("x", np.ones(90), 0)], calendar, text, False)
    assert series.marks == (MarkedSpan(start, start + length + 1),)


@pytest.mark.parametrize(
    ("names", "country", "region"),
    [
        (["United Kingdom", "UK", "gb", "England", "GB-ENG"], "GB", "ENG"),
        (["Scotland", "scotland, uk"], "GB", "SCT"),
        (["Bavaria", "Bayern", "DE-BY", "Bavaria, Germany"], "DE", "BY"),
        (["California", "US-CA"], "US", "CA"),
        (["USA", "U.S.", "the United States"], "US", ""),
        (["Zurich", "Zürich"], "CH", "ZH"),
        (["Georgia"], "GE", ""),
        (["Georgia, USA"], "US", "GA"),
        (["CA"], "CA", ""),
    ],
)
def test_countries_and_regions_are_found_by_name_or_code(names, country, region):
    assert {find_place(name)[0][1:3] for name in names} == {(country, region)}


def test_each_place_on_offer_is_found_and_a_namesake_is_mentioned():
    assert all(find_place(each.title)[0].title == each.title for each in places())
    assert "United States: Georgia" in find_place("Georgia")[1]
    assert find_place("US")[1] == "Public holidays: United States."
    with pytest.raises(UserError, match="several places") as caught:
        find_place("WA")
    assert "United States: Washington" in caught.value.question.answers


def test_holidays_have_names_and_the_united_kingdom_has_easter_monday(read):
    days = pd.date_range("2022-04-01", periods=COUNT)
    for place, name in [("United Kingdom", "Easter Monday"), ("Scotland", None)]:
        table = read(wide({"Calls": noise(1)}, days), holidays=place)
        [holidays], monday = table.series[0].covariates, table.calendar.position("2022-04-18")
        assert (holidays.labels.get(monday), holidays.values[17]) == (name, bool(name))
        assert any(place in note for note in table.repairs)


@pytest.mark.parametrize(
    ("step", "horizon", "steps", "unit"),
    [
        ("MS", "6", 6, "months"),
        ("MS", "2 years", 24, "months"),
        ("ME", "1 quarter", 3, "months"),
        ("W", "1 year", 52, "weeks"),
        ("D", "13 weeks", 91, "days"),
        ("B", "2w", 10, "working days"),
        ("h", "2 days", 48, "hours"),
        ("10min", "1 hour", 6, "× 10 minutes"),
    ],
)
def test_a_horizon_can_be_a_length_of_time(read, step, horizon, steps, unit):
    times = pd.date_range("2022-01-01", periods=COUNT, freq=step)
    table = read(wide({"Sales": noise(1)}, times), horizon=horizon)
    assert (table.horizon, table.calendar.unit(steps)) == (steps, unit)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"horizon": "2 days"}, "less than one step"),
        ({"horizon": "900 years"}, "over 5,000 steps"),
        ({"horizon": "3 fortnights"}, "not fortnights"),
        ({"horizon": "2 years", "time": "none"}, "no dates"),
    ],
)
def test_a_horizon_that_does_not_fit_gets_its_cause(read, options, cause):
    with pytest.raises(UserError, match=cause):
        read(wide({"Sales": noise(1)}), **options)


def order_log(seed=0):
    """Sixty days of orders between 10:00 and 18:00."""
    random = np.random.default_rng(seed)
    days = pd.date_range("2025-01-01", periods=60).repeat(14)
    times = days + pd.to_timedelta(random.integers(600, 1080, len(days)), "min")
    quantities = random.integers(1, 10, len(days))
    return pd.DataFrame(
        {
            "Order no": [f"SO-{row}" for row in range(len(days))],
            "Date": times.sort_values(),
            "Region": random.choice(["North", "South"], len(days)),
            "Qty": quantities,
            "Amount": quantities * random.choice([40, 120, 300], len(days)),
            "Status": random.choice(["Shipped", "Cancelled"], len(days), p=[0.9, 0.1]),
        }
    )


def sum_of(table):
    return sum(each.values.sum() for each in table.series)


@pytest.mark.parametrize(
    ("options", "kept", "note"),
    [
        ({"id": "Region"}, False, "Left out"),
        ({"id": "none"}, False, "Left out"),
        ({"id": "Region, Status"}, True, ""),
        ({"id": "Region", "cancelled": "keep"}, True, "The sums"),
    ],
)
def test_cancelled_orders_stay_out_unless_asked_for(read, options, kept, note):
    log = order_log()
    table = read(log, column="Amount", **options)
    assert sum_of(table) == log.Amount[kept | (log.Status == "Shipped")].sum()
    assert "".join(each[:8] for each in table.repairs if "marked Cancelled" in each) == note


def test_stored_settings_read_an_order_log_as_they_did(write):
    log = order_log().drop(range(2))
    path = write("t.csv", log.to_csv(index=False))
    settings = ForecastSettings(id="Region", column="Amount")
    stored = settings.model_dump(exclude={"cancelled", "opening_hours"})
    table = TASK.read([path], ForecastSettings.parse(stored), Monitor())
    assert sum_of(table) == log.Amount[log.Date >= "2025-01-02"].sum()
    assert ForecastSettings.parse(settings.model_dump()) == settings


def test_a_first_day_is_whole_if_it_covers_the_usual_hours(read):
    def lost_first_day(log):
        return any("unfinished first" in each for each in read(log, id="none").repairs)

    logs = [order_log(seed) for seed in range(10)]
    assert sum(map(lost_first_day, logs)) <= 1
    assert all(lost_first_day(log[log.Date >= "2025-01-01 14:00"]) for log in logs)


@pytest.mark.parametrize(
    ("headings", "added"),
    [
        (["Qty", "Amount"], False),
        (["sales_qty", "sales_value"], False),
        (["Bestellmenge", "Nettoumsatz"], False),
        (["Sales", "Footfall"], False),
        (["Sales (EUR)", "Sales (USD)"], False),
        (["Online sales", "Shop sales"], True),
        (["Costa Rica", "Peru"], True),
    ],
)
def test_only_columns_of_one_measure_are_alike(read, headings, added):
    frame = wide({name: noise(seed) for seed, name in enumerate(headings)})
    assert bool(read(frame, parts="alike").keys) == added


def test_money_and_plain_numbers_are_not_alike(read):
    assert not read(wide({"A": noise(1), "B": [f"€{n}" for n in noise(2)]}), parts="alike").keys
    assert not read(order_log(), parts="alike").keys


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%b %d, %Y", "%Y-%m-%d"])
def test_typed_dates_can_be_written_as_in_the_table(read, form):
    days = pd.date_range("2024-01-01", periods=200).strftime(form)
    frame = wide({"Sales": noise(0, count=200)}, days)
    span, one = f"{days[32]}..{days[64]}", days[100]
    [series] = read(frame, exclude=f"{span}, 2024-05-01", keep=one, start=days[2]).series
    excluded, kept = (np.flatnonzero(each) + 2 for each in series.marked(0, 198))
    assert (excluded.tolist(), kept.tolist()) == ([*range(32, 65), 121], [100])


@pytest.mark.parametrize("seed", range(8))
def test_subtotal_rows_become_keys(read, seed):
    random, rows, expected = np.random.default_rng(seed), [], []

    def with_total(label, own, total):
        return [[label, *total], *own] if seed % 2 else [*own, [label, *total]]

    for division in ("East", "West"):
        inner, whole = [], 0
        for team in (f"{division} sales", f"{division} costs"):
            values = random.integers(1, 900, (random.integers(1, 4), COUNT))
            own = [[f"{team} {index}", *each] for index, each in enumerate(values)]
            inner += with_total(f"Subtotal {team}", own, values.sum(axis=0))
            expected += [(division, team, row[0]) for row in own]
            whole += values.sum(axis=0)
        rows += with_total(f"{division} total", inner, whole)
    table = read(pd.DataFrame(rows, columns=["Account", *MONTHS.strftime("%Y-%m")]))
    assert table.keys == ("Group", "Group 2", "Account")
    assert identities(table) == [("Value", *keys) for keys in expected]


def test_a_bare_subtotal_takes_its_heading_and_a_wrong_one_makes_no_group(read):
    frame = grid(["Item"], [(name,) for name in "-ab-cd-"]).astype(object)
    frame.loc[0] = ["Fruit", *[""] * COUNT]
    frame.loc[3] = ["Subtotal", *frame.iloc[1:3, 1:].sum()]
    frame.loc[6, "Item"] = "Subtotal"
    assert [each.keys[0] for each in read(frame).series] == ["Fruit"] * 2 + ["(blank)"] * 2


def test_subtotals_do_not_repeat_a_key(read):
    frame = grid(["Region", "Shop"], [(r, shop) for r in "NS" for shop in ("a", "b", "Total")])
    for row in (2, 5):
        frame.iloc[row, 2:] = frame.iloc[row - 2 : row, 2:].sum()
    assert read(frame).keys == ("Region", "Shop")


@pytest.mark.parametrize("mark", ",.")
@pytest.mark.parametrize("across", [True, False])
@pytest.mark.parametrize("evidence", ["total", "small numbers"])
def test_other_cells_settle_the_decimal_mark(read, write, mark, across, evidence):
    def table(frame):
        cells = frame.map("{:,}".format).map(lambda cell: cell.replace(",", mark))
        return read(write("t.tsv", (cells.T if across else cells).to_csv(sep="\t")))

    frame = pd.DataFrame({"Rent": noise(0, 50_000)}, MONTHS.strftime("%Y-%m"))
    with pytest.raises(UserError, match="decimal mark"):
        table(frame)
    if evidence == "total":
        frame.loc["Total"] = frame.sum()
    else:
        frame["Post"] = noise(1, 1000)
    assert table(frame).series[0].values.tolist() == frame.Rent[:COUNT].tolist()
