"""What is found in a history and set aside, and the bounds of forecasts."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.forecast_anomalies import FORMS, PACES, generate, with_anomalies
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.calendars import DAY, HOUR, WEEK, Fixed, Months
from seqstudio.data.tables.series import Covariate, MarkedSpan, Series, Table
from seqstudio.data.tables.spans import with_marked_spans
from seqstudio.tasks.forecast.cleaning import RECENT_VALUES, Cleaner, find_anomalies
from seqstudio.tasks.forecast.forecaster import ForecastCache
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.results import HI80, HI95, LO80, LO95, POINT, Case, ForecastRequest

MONTHS = 60
USUAL = 1000 + 200 * np.sin(np.arange(MONTHS) * np.pi / 6)
RULES = st.sampled_from(["naive", "seasonal-naive", "drift", "moving-average"])
SEEDS = st.integers(0, 10_000)


def sales(where=slice(0), factor=1, seed=0, name="Units", **more):
    """Five years of months from a January, with some of them multiplied."""
    values = USUAL * np.random.default_rng(seed).normal(1, 0.04, MONTHS)
    values[where] *= factor
    return Series(name, values, 0, column=name, **more)


def monthly(*series):
    return Table(series, Months(1), (12,), "Month", horizon=6)


def daily(values):
    return Table([Series("Units", values, 0)], Fixed(DAY), (7,), "Day")


def clean(table):
    return Cleaner(table, {}).clean(table.series[0])


def found(table):
    return [(each.start, each.stop, each.kind) for each in clean(table).findings.anomalies]


def forecast(table, method="moving-average"):
    return ready_method(method).predict(ForecastRequest(table), Monitor())[0]


def test_ordinary_series_are_left_as_they_are():
    tables = [monthly(sales(seed=seed)) for seed in range(40)]
    assert sum(clean(each).cleaned is each.series[0] for each in tables) >= 39


@pytest.mark.parametrize(
    ("start", "stop", "factor", "kind"),
    [(30, 33, 0, "stock-out"), (20, 21, 4, "spike"), (41, 42, 0.4, "dip")],
)
def test_an_unusual_run_gets_the_values_of_its_season(start, stop, factor, kind):
    table = monthly(sales(slice(start, stop), factor))
    assert found(table) == [(start, stop, kind)]
    assert clean(table).cleaned.values == pytest.approx(USUAL, rel=0.13)


@pytest.mark.parametrize(
    ("name", "kind"), [("UnitsSold", "stock-out"), ("Sessions", "drop"), ("Value", "drop")]
)
def test_only_things_that_are_sold_can_be_out_of_stock(name, kind):
    findings = clean(monthly(sales(slice(58, 60), 0.05, name=name))).findings
    assert [each.kind for each in findings.anomalies] == [kind]
    assert f"taken to be a {kind} that will" in findings.assumption.text


def test_a_peak_in_every_december_or_at_every_promotion_is_usual():
    assert found(monthly(sales(slice(11, None, 12), 3))) == []
    promoted = np.isin(np.arange(MONTHS), [5, 19, 27, 44])
    driver = Covariate("Promotion", "Promotion", promoted * 1.0)
    assert len(found(monthly(sales(promoted, 2.5)))) == 4
    assert found(monthly(sales(promoted, 2.5, covariates=(driver,)))) == []


def test_one_busy_hour_is_a_spike_even_in_the_weeks_before_christmas():
    first = 24 * 300  # Late in October, so that the 40 days end in December.
    values = np.random.default_rng(0).normal(200, 10, 24 * 40)
    values[-1] *= 4
    table = Table([Series("Calls", values, first)], Fixed(HOUR), (24, 168), "Time")
    assert found(table) == [(first + len(values) - 1, first + len(values), "spike")]


def test_a_busy_day_before_christmas_is_set_aside_only_if_it_has_just_been():
    values = np.random.default_rng(0).normal(200, 10, 345)
    values[[328, 343]] *= 4
    assert found(daily(values)) == [(343, 344, "spike")]


def test_the_zeros_of_intermittent_demand_and_those_before_a_launch_are_usual():
    assert found(daily(np.random.default_rng(0).poisson(0.4, 300) * 3.0)) == []
    assert not any(kind == "stock-out" for *_, kind in found(monthly(sales(slice(14), 0))))


@given(SEEDS, st.sampled_from([104, 156]), st.floats(0.2, 0.6))
def test_nothing_is_unusual_in_a_slow_mover_whose_zeros_coincide_by_chance(seed, weeks, rate):
    series = Series("Units", np.random.default_rng(seed).poisson(rate, weeks) * 1.0, 0)
    assert found(Table([series], Fixed(WEEK), (52,), "Week")) == []


def test_a_change_of_level_never_expects_negative_sales():
    values = np.append(np.zeros(40), np.full(60, 50.0))
    values[0] = 1
    values[40:] += np.tile([0, 20], 30)
    table = Table([Series("Units", values, 0)], Fixed(DAY), (2,), "Day")
    [change] = clean(table).findings.anomalies
    assert change.kind == "change of level" and change.expected.min() >= 0


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([150, 187, 167, 167, 185, 242, 326], [190, 190, 190]),
        ([100, 111, 119, 130, 141, 150, 159], [170, 180, 190]),
    ],
)
def test_marked_steps_of_a_short_series_follow_only_a_sure_trend(values, expected):
    series = Series("Units", np.array([*values, 0, 0, 0], float), 0, marks=(MarkedSpan(7, 10),))
    assert clean(monthly(series)).cleaned.values[7:] == pytest.approx(expected, rel=0.15)


def test_marked_weeks_out_of_season_stay_zero():
    weeks = np.arange(156) % 52
    values = np.random.default_rng(0).poisson(300 * np.sin((weeks - 13) * np.pi / 26).clip(0))
    series = Series("Units", values * 1.0, 0, marks=(MarkedSpan(150, 156),))
    assert not clean(Table([series], Fixed(WEEK), (52,), "Week")).cleaned.values[150:].any()


def test_a_lasting_change_of_level_is_followed():
    table = monthly(sales(slice(44, None), 0.6))
    assert found(table) == [(44, 45, "change of level")]
    assert clean(table).cleaned.values == pytest.approx(0.6 * USUAL, rel=0.15)


@pytest.mark.parametrize(
    ("change", "span", "rescaled"),
    [
        (44, "1900..2100", False),
        (44, "1972..1974", False),
        (44, "1973-01..1973-12", False),
        (57, "1974", False),
        (44, "1971", True),
        (57, "1974-10..1974-12", True),
    ],
)
def test_a_kept_span_that_holds_a_change_of_level_is_taken_as_it_is(change, span, rescaled):
    [series], _ = with_marked_spans([sales(slice(change, None), 0.6)], Months(1), span, True)
    cleaning = clean(monthly(series))
    assert (cleaning.cleaned is not series) == rescaled
    assert any(each.kind == "change of level" for each in cleaning.findings.anomalies) == rescaled


@pytest.mark.parametrize("seed", range(4))
def test_a_slow_decline_is_no_stock_out(seed):
    bell = 90 * np.exp(-(((np.arange(120) - 50) / 22) ** 2)) + 1
    table = daily(np.random.default_rng(seed).poisson(bell) * 1.0)
    for origin in range(70, 120, 3):
        ending = Cleaner(table, {}).clean(table.series[0], origin).findings.assumption
        assert not ending or ending.lasting or ending.stop - ending.start < 3


@pytest.mark.parametrize(("start", "factor", "lasting"), [(58, 0.05, False), (56, 0.6, True)])
def test_one_mark_gives_the_other_reading_of_the_end(start, factor, lasting):
    series = sales(slice(start, None), factor)
    assumed = forecast(monthly(series))
    assert assumed.assumption[:3] == (start, MONTHS, lasting)
    other = forecast(monthly(replace(series, marks=(MarkedSpan(start, MONTHS, not lasting),))))
    followed, passed = (assumed, other) if lasting else (other, assumed)
    assert followed.bands[POINT] == pytest.approx(1000 * factor, rel=0.15)
    assert passed.bands[POINT] == pytest.approx(1000, rel=0.08)


def test_the_last_month_is_unfinished_only_if_the_other_series_fall_too():
    def shops(fallen):
        return monthly(*(sales(-1, 0.1 if i < fallen else 1, i, f"Units {i}") for i in range(5)))

    assert found(shops(5)) == [(59, 60, "part period")]
    assert found(shops(1)) == [(59, 60, "stock-out")]


def test_what_is_set_aside_is_not_scored_and_the_naive_rules_keep_it():
    table = monthly(sales(slice(58, 60), 0))
    assert forecast(table).backtest.unscored == 2
    naive = forecast(table, "naive")
    assert not naive.bands[POINT].any() and not naive.anomalies[0].set_aside


def test_the_list_covers_a_history_of_any_length():
    values = np.random.default_rng(0).normal(100, 3, RECENT_VALUES + 5000)
    spikes = [100, 4990, 5010, RECENT_VALUES]
    values[spikes] *= 4
    [findings] = find_anomalies(daily(values), Monitor())
    assert [each.start for each in findings.anomalies] == spikes


@given(st.sampled_from(list(PACES)), st.sampled_from(FORMS), SEEDS, st.floats(0.1, 0.99), RULES)
def test_nothing_from_the_origin_on_changes_a_cleaning_or_a_forecast(pace, form, seed, part, rule):
    random = np.random.default_rng(seed)
    made = generate(pace, form, random)
    values, _ = with_anomalies(made, pace, random)
    origin, seen = int(part * len(values)), []
    for later in (values[origin:], random.choice([0, -5, 1e6], len(values) - origin)):
        table = made.with_values(np.append(values[:origin], later))
        cache, case = ForecastCache(table, Monitor(), {}), Case(table.series[0], origin, 3)
        cleaned = cache.cleaner.clean(case.series, origin).cleaned.values[:origin]
        seen.append(np.append(cleaned, cache.final_forecasts(ready_method(rule), [case])))
    np.testing.assert_array_equal(*seen)


def histories(low, high):
    cells = st.one_of(st.floats(low, high, width=32), st.sampled_from([0, high, np.nan]))
    return arrays(float, st.integers(1, 70), elements=cells).map(lambda own: np.append(1, own))


def assert_in_order(bands):
    assert np.isfinite(bands).all()
    assert (np.diff(bands[[LO95, LO80, POINT, HI80, HI95]], axis=0) >= 0).all()


@given(histories(0, 100), RULES)
def test_a_share_stays_within_its_bounds(values, rule):
    table = monthly(Series("Share", values, 0, kind="reading", bounds=(0, 100)))
    bands = forecast(table, rule).bands
    assert_in_order(bands)
    assert 0 <= bands.min() <= bands.max() <= 100


@given(histories(0, 1000), RULES)
def test_a_running_total_never_falls(gains, rule):
    values = np.where(np.isnan(gains), np.nan, np.nancumsum(gains))
    bands = forecast(monthly(Series("Total", values, 0, kind="running total")), rule).bands
    assert_in_order(bands)
    assert (np.diff(bands, prepend=np.nanmax(values)) >= 0).all()


@given(st.one_of(histories(0, 1000), histories(-1000, 1000)), st.integers(0, 70), st.booleans())
def test_any_history_is_cleaned_without_new_gaps_or_signs(values, start, typical):
    marks = (MarkedSpan(start, start + 3, typical),)
    cleaning = clean(monthly(Series("Units", values, 0, marks=marks)))
    cleaned = cleaning.cleaned.values[~np.isnan(values)]
    assert np.isfinite(cleaned).all()
    assert cleaned.min() >= 0 or np.nanmin(values) < 0
    assert all(0 <= each.start < each.stop <= len(values) for each in cleaning.findings.anomalies)
