"""What the reader finds in the values: discontinued products, and whose holidays they follow."""

from dataclasses import replace

import holidays
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.calendars import DAY, Fixed, Months
from seqstudio.data.tables.ends import with_discontinued
from seqstudio.data.tables.holiday_detection import detect_holidays
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.reader import read_table
from seqstudio.data.tables.series import MarkedSpan, Series

STEPS = np.arange(48)
SUMMER = (STEPS % 12 >= 1) & (STEPS % 12 < 4)
DAYS = pd.date_range("2023-01-01", "2025-12-31")


def beside_a_steady_one(values):
    series = [Series("Own", values * 1.0, 0), Series("Steady", np.full(48, 9.0), 0)]
    return with_discontinued(series, Months(1))[0]


@pytest.mark.parametrize(
    ("sold", "stopped"),
    [
        (STEPS < 39, True),
        (STEPS < 43, False),
        (SUMMER, False),
        ((STEPS > 32) & (STEPS < 40), False),
        ((STEPS % 12 < 6) & (STEPS < 24), True),
        (np.isin(STEPS, [0, 3, 4, 8, 11, 15, 16, 20, 24, 27, 31, 35]), False),
    ],
    ids=["gone", "paused", "seasonal", "first season", "seasonal and gone", "slow"],
)
def test_a_product_has_stopped_after_far_more_zeros_than_ever(sold, stopped):
    assert beside_a_steady_one(sold * 250).stopped == stopped


@given(st.floats(0.05, 2), st.integers(0, 10_000))
def test_slow_movers_that_go_on_selling_have_not_stopped(rate, seed):
    assert not beside_a_steady_one(np.random.default_rng(seed).poisson(rate, 48)).stopped


def test_a_slow_mover_never_stops():
    sold = (STEPS < 24) & (STEPS % 3 > 0)
    assert beside_a_steady_one(sold * 250).stopped and not beside_a_steady_one(sold * 2).stopped


def test_alone_only_goods_stop():
    for column, stopped in (("Units sold", True), ("Rain", False)):
        series = Series(column, (STEPS < 39) * 250.0, 0, column=column)
        assert with_discontinued([series], Months(1))[0].stopped == stopped


@pytest.mark.parametrize(
    ("mark", "stopped"),
    [(MarkedSpan(39, 48), False), (MarkedSpan(47, 48), True), (MarkedSpan(39, 48, True), True)],
)
def test_marking_the_gap_as_not_typical_brings_a_product_back(mark, stopped):
    with_zeros = beside_a_steady_one((STEPS < 39) * 250)
    with_no_rows = replace(with_zeros, values=with_zeros.values[:39], gap=9)
    for each in (with_zeros, with_no_rows):
        assert replace(each, marks=(mark,)).stopped == stopped


def days_off(country, region=None):
    return np.isin(DAYS.date, list(holidays.country_holidays(country, region, range(2023, 2026))))


def orders(odd, factor=0.4, seed=0):
    usual = np.random.default_rng(seed).normal(600, 30, len(DAYS))
    return (usual * np.where(DAYS.dayofweek > 4, 0.7, 1) * np.where(odd, factor, 1)).round()


@pytest.fixture
def read(write):
    def read(columns, times=DAYS, **options):
        file = write("t.csv", pd.DataFrame({"Date": times, **columns}).to_csv(index=False))
        return read_table(file, TableReading(**options), Monitor())

    return read


@pytest.mark.parametrize(
    ("place", "factor", "title"),
    [
        (("GB", "ENG"), 0.4, "United Kingdom: England"),
        (("DE",), 0, "Germany"),
        (("DE", "BY"), 0.5, "Germany: Bavaria (Bayern)"),
        (("US",), 1.8, "United States"),
    ],
)
def test_the_holidays_that_fit_are_used_and_named(read, place, factor, title):
    columns = {"Orders": orders(days_off(*place), factor)}
    table = read(columns)
    assert table.detected["holidays"] == title and title in table.repairs[0]
    assert table.fingerprint() == read(columns, holidays=title).fingerprint()
    assert not read(columns, holidays="none").series[0].covariates


def test_holidays_are_found_in_hours_and_in_weekdays(read):
    daily, open_ = orders(days_off("FR")), DAYS.dayofweek < 5
    hours = pd.date_range(DAYS[0], periods=24 * 400, freq="h")
    by_hour = np.outer(daily[:400], 1.1 + np.sin(np.arange(24) / 4)).ravel().round()
    assert read({"Calls": by_hour}, hours).detected["holidays"] == "France"
    assert read({"Calls": daily[open_]}, DAYS[open_]).detected["holidays"] == "France"


def test_days_that_a_driver_explains_get_no_holidays(read):
    closed = days_off("US")
    table = read({"Orders": orders(closed), "Shut": closed * 1}, covariates="Shut")
    assert table.detected["holidays"] == "None"


@settings(max_examples=25)
@given(st.floats(0, 0.15), st.sampled_from([0, 0.4, 3]), st.booleans(), st.integers(0, 10_000))
def test_christmas_paydays_and_chance_suggest_no_place(share, factor, paydays, seed):
    odd = np.random.default_rng(seed).random(len(DAYS)) < share
    odd |= DAYS.strftime("%m%d").isin(["1225", "1226", "0101"]) | paydays & (DAYS.day == 1)
    series = Series("Orders", orders(odd, factor, seed), (DAYS[0] - pd.Timestamp(0)).days)
    assert detect_holidays([series], Fixed(DAY)) is None
