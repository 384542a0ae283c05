"""The effects of drivers and holidays, and what new products borrow."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import holidays
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seqstudio.core.jobs import Monitor, Notice
from seqstudio.data.tables.calendars import Months
from seqstudio.data.tables.series import Covariate, MarkedSpan, Series, Table
from seqstudio.tasks.forecast.auto import Auto
from seqstudio.tasks.forecast.drivers import RIVALS
from seqstudio.tasks.forecast.effects import (
    NO_CLEAR_EFFECT,
    describe_effects,
    effects_at,
    estimate_effects,
    rival_prices,
)
from seqstudio.tasks.forecast.forecaster import ForecastCache
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.new_products import borrowed_season
from seqstudio.tasks.forecast.results import HI80, LO80, POINT, Case, ForecastRequest
from seqstudio.tasks.forecast.steady_level import steady_share
from seqstudio.tasks.forecast.task import TASK

CASES = Path(__file__).parent / "forecast_cases"
MONTHS, AHEAD = 60, 6


def product(seed, lift=0.4, elasticity=-1.5, peak=0, age=MONTHS, keys=(), level=500, price=5.0):
    """Monthly sales with a plan, and what they are expected to come to."""
    random, steps = np.random.default_rng(seed), np.arange(MONTHS + AHEAD)
    promotion = (random.random(len(steps)) < 0.2) * 1.0
    promotion[MONTHS:] = [0, 1, 0, 0, 1, 0]
    prices = price * random.choice([0.9, 1, 1, 1.1], len(steps))
    expected = level * np.exp(0.4 * np.cos(2 * np.pi * (steps - peak) / 12))
    expected *= (1 + lift * promotion) * (prices / price) ** elasticity
    values, first = expected * np.exp(random.normal(0, 0.05, len(steps))), MONTHS - age
    drivers = {"Promotion": promotion, "Price": prices}
    covariates = tuple(Covariate(name, name, own[first:], AHEAD) for name, own in drivers.items())
    keys = keys or (f"P{seed}",)
    series = Series(" / ".join(keys), values[first:MONTHS], first, covariates, keys=keys)
    return series, expected[MONTHS:]


def table_of(*series):
    return Table(series, Months(1), (12,), "Month", horizon=AHEAD, keys=("Product",))


def rows(series, *siblings):
    effects = estimate_effects(table_of(series, *siblings), AHEAD)[series]
    return {each.name: each for each in effects.drivers}


def forecast(table, series=None, monitor=None, method="classical"):
    request = ForecastRequest(table, False, [series or table.series[0]])
    return ready_method(method).predict(request, monitor or Monitor())[0].bands


def error(points, expected):
    return np.abs(points - expected).sum() / expected.sum()


def with_driver(series, name, values, lead=AHEAD):
    return replace(series, covariates=(*series.covariates, Covariate(name, name, values, lead)))


def test_effects_are_found_through_stock_outs_and_a_spike():
    series, _ = product(1)
    series.values[[20, 21, 22, 58, 59]] *= [0, 0, 0.1, 0.05, 0.05]
    series.values[40] *= 6
    promotion, price = rows(series).values()
    assert promotion.size == pytest.approx(0.4, abs=0.07)
    assert promotion.text == f"A promotion adds {promotion.size:.0%}"
    assert price.size == pytest.approx(1.1**-1.5 - 1, abs=0.025)
    assert price.text == f"10% dearer sells {-price.size:.0%} less"
    assert (promotion.is_flag, price.is_flag, price.assumed) == (True, False, "")


def test_ranges_hold_the_truth_and_no_effect_is_called_none():
    real = [rows(product(seed)[0])["Promotion"] for seed in range(40)]
    assert np.mean([each.low < 0.4 < each.high for each in real]) >= 0.85
    assert np.median([each.high - each.low for each in real]) < 0.2
    idle = [row for seed in range(40) for row in rows(product(seed, 0, 0)[0]).values()]
    assert np.mean([each.text == NO_CLEAR_EFFECT for each in idle]) >= 0.85


def test_the_weather_gets_no_credit_for_the_season():
    texts = []
    for seed in range(20):
        warmth = 8 * np.cos(2 * np.pi * np.arange(MONTHS + AHEAD) / 12)
        warmth += np.random.default_rng(seed + 99).normal(0, 1, len(warmth))
        texts.append(rows(with_driver(product(seed)[0], "Temperature", warmth))["Temperature"].text)
    assert texts.count(NO_CLEAR_EFFECT) >= 16


def test_a_price_that_is_cut_at_every_promotion_keeps_their_joint_effect():
    series, expected = product(2, elasticity=0)
    promotion = series.covariates[0]
    series = with_driver(replace(series, covariates=(promotion,)), "Price", 5 - promotion.values)
    assert error(forecast(table_of(series))[POINT], expected) < 0.05
    assert "far from sure" in rows(series)["Promotion"].text


def test_values_below_zero_get_a_shift():
    series, _ = product(3, 0, 0)
    promoted = series.values - 500 + 300 * series.covariates[0].values[:MONTHS]
    promotion = rows(replace(series, values=promoted))["Promotion"]
    assert not promotion.proportional and promotion.size == pytest.approx(300, abs=30)


def test_marked_months_say_nothing_of_an_effect():
    series, _ = product(4, 0, 0)
    event = (np.arange(MONTHS + AHEAD) == 30) * 1.0
    series = with_driver(
        replace(series, values=series.values * (1 + event[:MONTHS])), "Fair", event
    )
    assert rows(series)["Fair"].size > 0.7
    assert rows(replace(series, marks=(MarkedSpan(30, 31),)))["Fair"].text == NO_CLEAR_EFFECT


def test_a_scenario_is_what_the_table_would_have_given():
    series, _ = product(5)
    promotion, price = series.covariates
    changed = {"Promotion": np.ones(AHEAD), "Price": price.values[MONTHS:] * 1.2}
    edited = tuple(
        replace(each, values=np.append(each.values[:MONTHS], changed[each.name]))
        for each in (promotion, price)
    )
    table = table_of(series)
    applied = estimate_effects(table, AHEAD)[series].apply(forecast(table)[POINT], changed)
    assert applied == pytest.approx(forecast(table_of(replace(series, covariates=edited)))[POINT])


def test_drivers_act_on_what_a_running_total_gains():
    series, expected = product(6)
    series = replace(series, values=series.values.cumsum(), kind="running total")
    table = table_of(series)
    points = forecast(table)[POINT]
    assert error(np.diff(points, prepend=series.values[-1]), expected) < 0.06
    added = estimate_effects(table, AHEAD)[series].apply(points, {"Promotion": np.ones(AHEAD)})
    assert (added - points)[:2] == pytest.approx(0.4 * expected[0], rel=0.25)


def test_with_no_plan_the_regular_price_and_the_usual_promotions_are_assumed():
    series, _ = product(7)
    past = tuple(replace(each, values=each.values[:MONTHS], lead=0) for each in series.covariates)
    unplanned = replace(series, covariates=past)
    promotion, price = rows(unplanned).values()
    assert price.planned == pytest.approx(5) and "regular level, 5" in price.assumed
    assert 0.05 < promotion.planned.mean() < 0.4 and promotion.is_flag
    planned, assumed = (forecast(table_of(each)) for each in (series, unplanned))
    widths = [np.mean((each[HI80] - each[LO80]) / each[POINT]) for each in (planned, assumed)]
    assert widths[1] > 1.5 * widths[0]


def test_an_outcome_known_in_the_past_only_takes_no_credit_from_a_promotion():
    series, expected = product(8)
    visitors = series.values * np.random.default_rng(0).normal(3, 0.02, MONTHS)
    table = table_of(with_driver(series, "Visitors", visitors, lead=0))
    assert error(forecast(table)[POINT], expected) < 0.06


def test_a_series_takes_after_the_same_product_elsewhere():
    lifts = {"Tea": 1.0, "Soap": 0.1, "Rice": 0.1}
    places = [(region, name) for region in ("N", "S", "E", "W") for name in lifts]
    old = [product(i, lifts[keys[1]], keys=keys)[0] for i, keys in enumerate(places)]
    for name, lift in lifts.items():
        new, _ = product(50, age=4, keys=("Online", name))
        assert rows(new, *old)["Promotion"].size == pytest.approx(lift, abs=0.1)


def test_a_total_weighs_its_series_by_size():
    table = table_of(product(1, 1.0, level=100)[0], product(2, 0.2, level=900)[0])
    promotion, _ = describe_effects(list(estimate_effects(table, AHEAD).values()))
    assert promotion.size == pytest.approx(0.28, abs=0.05)
    assert promotion.planned.tolist() == [0, 1, 0, 0, 1, 0]


def test_a_dearer_rival_sells_more_of_the_other_product():
    made = [
        [product(10 * i + j, keys=(f"Shop {i}", f"P{j}"), price=3 + 4 * j)[0] for j in (0, 1)]
        for i in range(4)
    ]
    for own, rival in made:
        own.values[:] *= rival.covariates[1].values[:MONTHS] / 7
    (own, rival), effects = made[0], estimate_effects(table_of(*chain(*made)), AHEAD)
    assert RIVALS not in [each.name for each in effects[rival].drivers]
    dearer = {rival: {"Price": 1.1 * effects[rival].planned()["Price"]}}
    moved = rival_prices(effects, dearer)
    assert list(moved) == [own]
    assert effects[own].apply(np.ones(AHEAD), {RIVALS: moved[own]}) == pytest.approx(1.1, abs=0.03)


@pytest.mark.parametrize("age", [MONTHS, 20])
def test_a_backtest_sees_nothing_of_any_series_from_its_origin_on(age):
    series = [product(0, age=age)[0], *(product(seed)[0] for seed in (1, 2, 3))]
    noise = np.random.default_rng(0).uniform(0, 5, 12)
    altered = [replace(s, values=np.append(s.values[:-12], s.values[-12:] * noise)) for s in series]
    first, second = (
        ForecastCache(table_of(*each), Monitor(), {}).forecasts(
            ready_method("classical"), [Case(each[0], age - 12, AHEAD)]
        )[0]
        for each in (series, altered)
    )
    assert first == pytest.approx(second)


def test_a_series_with_no_drivers_and_a_full_history_is_left_to_auto():
    table = table_of(*(replace(product(seed)[0], covariates=()) for seed in range(3)))
    cache, case = ForecastCache(table, Monitor(), {}), Case(table.series[0], MONTHS, AHEAD)
    assert ready_method("auto").members(cache, case) == Auto().members(cache, case)


def test_a_new_product_follows_its_siblings_season_and_its_own_promotions(monitor):
    new, expected = product(9, age=5)
    table = table_of(new, *(product(seed)[0] for seed in range(4)))
    bands = forecast(table, monitor=monitor)
    assert error(bands[POINT], expected) < 0.1 < error(forecast(table_of(new))[POINT], expected)
    older = forecast(table, table.series[1])
    assert ((bands[HI80] / bands[LO80]) > (older[HI80] / older[LO80])).all()
    notes = " ".join(each.text for each in monitor.of(Notice))
    assert "borrows the season and the effects of drivers" in notes
    assert "cannot be seen" not in notes


def test_a_new_product_with_no_drivers_gets_the_season_once():
    new, expected = product(9, 0, 0, age=9)
    series = [new, *(product(seed, 0, 0)[0] for seed in range(10))]
    table = table_of(*(replace(each, covariates=()) for each in series))
    assert error(forecast(table)[POINT], expected) < 0.08


def test_no_season_is_borrowed_that_siblings_do_not_share_or_the_series_belies():
    def is_followed(new, peaks):
        table = table_of(new, *(product(seed, peak=peak)[0] for seed, peak in enumerate(peaks)))
        cache = ForecastCache(table, Monitor(), {})
        season = borrowed_season(cache, Case(new, len(new.values), AHEAD))
        return bool(season and season.is_followed)

    assert is_followed(product(9, age=14)[0], [0, 0, 0, 0])
    assert not is_followed(product(9, age=5)[0], [0, 3, 6, 9])
    assert not is_followed(product(9, age=14, peak=6)[0], [0, 0, 0, 0])


def test_the_steady_level_is_for_noise_and_not_for_a_level_that_wanders():
    steps = np.random.default_rng(0).normal(0, 0.35, 120)
    shares = []
    for logs in (steps, steps / 10, steps.cumsum()):
        series = Series("Sales", 100 * np.exp(logs), 0)
        cache = ForecastCache(replace(table_of(series), seasons=()), Monitor(), {})
        shares.append(steady_share(cache, Case(series, 120, AHEAD)))
    assert shares[0] > 0.5 and shares[1:] == [0, 0]


@pytest.mark.parametrize("covariates", ["", "none"])
def test_christmas_day_is_quiet_with_or_without_temperatures(covariates):
    options = TASK.read_options_type(
        column="Calls", covariates=covariates, holidays="US", horizon=168
    )
    points = forecast(TASK.read([CASES / "calls.csv"], options, Monitor()))[POINT]
    actual = pd.read_csv(CASES / "calls-truth.csv")["Calls"].to_numpy()[-168:]
    assert points.reshape(7, 24).sum(1) == pytest.approx(actual.reshape(7, 24).sum(1), rel=0.3)


def test_each_holiday_keeps_its_own_effect_and_so_do_the_days_beside_it(tmp_path):
    days, known = pd.date_range("2025-01-01", "2026-12-31"), holidays.US(years=(2025, 2026))
    names = np.array([known.get(day, "") for day in days])
    expected = np.where(names == "", 1000.0, 1200)
    expected[names == "Christmas Day"] = 0
    expected[np.roll(names == "Thanksgiving Day", 1)] = 2500
    sales = np.round(expected * np.random.default_rng(0).normal(1, 0.04, len(days)))
    pd.DataFrame({"Date": days, "Sales": sales})[:-40].to_csv(tmp_path / "shop.csv", index=False)
    options = TASK.read_options_type(holidays="US", horizon=40)
    table = TASK.read([tmp_path / "shop.csv"], options, Monitor())
    assert forecast(table)[POINT] == pytest.approx(expected[-40:], rel=0.12, abs=60)
    [row] = estimate_effects(table, 40)[table.series[0]].drivers
    assert row.size == pytest.approx(0.2, abs=0.06) and not row.editable


def test_the_demand_plan_comes_close_to_what_happened():
    table = TASK.read([CASES / "demand-plan.csv"], TASK.read_options_type(), Monitor())
    truth = pd.read_csv(CASES / "demand-truth.csv").groupby(["Region", "Product"])["Units"]
    for keys, most in ((("North", "Oat Latte"), 0.2), (("North", "Espresso Beans"), 0.15)):
        [series] = [each for each in table.series if each.keys == keys]
        assert error(forecast(table, series)[POINT], truth.get_group(keys).to_numpy()[-6:]) < most


_COLUMNS = st.sampled_from(["flag", "steady", "positive", "signed", "sparse", "gaps", "huge"])


def column(kind, random, length):
    values = random.lognormal(0, 1, length)
    return {
        "flag": (values > 2) * 1.0,
        "steady": np.full(length, 3.0),
        "positive": values,
        "signed": values - 1,
        "sparse": np.floor(values / 4),
        "gaps": np.append(1, np.where(values < 0.7, np.nan, values)[1:]),
        "huge": values * 1e15,
    }[kind]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(1, 50), _COLUMNS, st.lists(_COLUMNS, min_size=1, max_size=3), st.integers(0, 8))
def test_any_table_gives_finite_effects_that_can_be_undone(length, values, drivers, lead):
    random, series = np.random.default_rng(length), []
    for index, size in enumerate((length, 40, 50)):
        named = zip(("Price", "Promotion", "Weather"), drivers, strict=False)
        own = tuple(Covariate(n, n, column(kind, random, size + lead), lead) for n, kind in named)
        keys = (f"P{index}",)
        series.append(Series(keys[0], column(values, random, size), 50 - size, own, keys=keys))
    cache, case = ForecastCache(table_of(*series), Monitor(), {}), Case(series[0], length, AHEAD)
    effects, season = effects_at(cache, case), borrowed_season(cache, case)
    assert np.isfinite(effects.restored(np.ones((5, AHEAD)))).all()
    assert not season or np.isfinite([*season.factors, season.doubt]).all()
    assert effects.apply(np.ones(AHEAD), effects.planned()) == pytest.approx(1)
    assert all(row.low <= row.high and np.isfinite(row.planned).all() for row in effects.drivers)
    if not effects.proportional or effects.by_step.min() >= 0.5:
        undone = effects.put_back(effects.take_out(case.history), 0)
        assert undone == pytest.approx(case.history, abs=1e-9 * np.abs(case.history).max())


@pytest.mark.parametrize("promoted", [[5, 6], [8, 9]])
def test_marking_ordinary_months_of_a_new_product_changes_little(promoted):
    promotion = np.isin(np.arange(11 + AHEAD), promoted) * 1.0
    values = 170 * (1 + 0.4 * promotion[:11]) * np.random.default_rng(0).normal(1, 0.03, 11)
    drivers = (Covariate("Promotion", "Promotion", promotion, AHEAD),)
    new = Series("New", values, MONTHS - 11, drivers, keys=("New",))
    marked = replace(new, marks=(MarkedSpan(MONTHS - 4, MONTHS),))
    siblings = [product(seed, peak=3 * seed)[0] for seed in range(4)]
    assert forecast(table_of(marked, *siblings))[POINT] == pytest.approx(170, rel=0.08)
