import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Notice
from seqstudio.data.tables.calendars import DAY, HOUR, WEEK, Fixed, Months
from seqstudio.data.tables.series import Covariate, Series, Table
from seqstudio.models.registry import get_task
from seqstudio.tasks.forecast.adjustment import adjusted
from seqstudio.tasks.forecast.analysis import diagnose, leaderboard
from seqstudio.tasks.forecast.auto import combine, weigh
from seqstudio.tasks.forecast.forecaster import ForecastCache
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.notices import covariate_notes
from seqstudio.tasks.forecast.off_season import off_season
from seqstudio.tasks.forecast.results import Case, ForecastRequest, normal_bands
from seqstudio.tasks.forecast.splits import backtest_cases

pytestmark = pytest.mark.usefixtures("chronos_weights")

TASK = get_task("forecast")
NOISE = np.random.default_rng(0).normal(size=1200)
RULES = ["naive", "seasonal-naive", "drift", "moving-average"]
CLASSICAL = ["ets", "theta", "ces", "sarima", "mstl", "classical"]


def table_of(values, season=12, horizon=6):
    series = Series("v", np.array(values, float), 0)
    return Table([series], Months(1), (season,), "t", horizon=horizon)


def forecast(name, table, backtest=True, monitor=None):
    return ready_method(name).predict(ForecastRequest(table, backtest), monitor or Monitor())[0]


def test_seasonal_naive_and_its_errors_match_a_hand_calculation():
    result = forecast(
        "seasonal-naive", table_of([0, 4, 1, 5, 2, 6, 3, 7, 5, 11], season=2, horizon=2)
    )
    assert result.bands[0].tolist() == [5, 11]
    assert result.backtest.origins == [6, 8]
    errors = result.backtest.errors
    assert (errors.mae, errors.mase) == (2, 2)
    assert errors.rmse == pytest.approx(5.5**0.5)
    assert errors.mape == pytest.approx(25 * (1 / 3 + 1 / 7 + 2 / 5 + 4 / 11))
    assert errors.smape == pytest.approx(50 * (1 / 5 + 1 / 13 + 2 / 8 + 4 / 18))
    assert "no better than “same as last season”" in result.verdict()


def test_drift_and_the_moving_average_match_a_hand_calculation():
    table = table_of([1, 5, 2, 6, 3, 7, 5, 15], season=2, horizon=2)
    assert forecast("drift", table).bands[0].tolist() == [17, 19]
    assert forecast("moving-average", table).bands[0].tolist() == [10, 10]


def test_a_method_is_judged_against_the_better_naive_rule():
    result = forecast("seasonal-naive", table_of(np.arange(60), horizon=1))
    assert "worse than “same as last month” (1)." in result.verdict()


@pytest.mark.parametrize(
    ("name", "season"), [*((name, 12) for name in (*CLASSICAL, "auto")), ("auto", 52), ("ces", 52)]
)
def test_methods_follow_trend_and_season(name, season):
    steps = np.arange(7 * season + 6)
    truth = 200 + steps + 20 * np.sin(2 * np.pi * steps / season)
    result = forecast(name, table_of(truth[:-6] + NOISE[: 7 * season], season), name != "sarima")
    assert result.bands[0] == pytest.approx(truth[-6:], rel=0.03)
    assert name == "sarima" or "lower than" in result.verdict()


@pytest.mark.parametrize("name", ["mstl", "classical"])
def test_a_day_and_a_week_are_both_followed(name):
    hours = np.arange(5 * 168 + 24)
    truth = 100 + 20 * np.sin(2 * np.pi * hours / 24) + 30 * (hours % 168 < 48)
    series = Series("v", truth[:-24] + NOISE[:840], 0)
    result = forecast(name, Table([series], Fixed(HOUR), (24, 168), "t"), backtest=False)
    assert np.abs(result.bands[0] - truth[-24:]).mean() < 4


@pytest.mark.parametrize("length", [24, 30])
def test_a_yearly_peak_is_forecast_from_two_years_of_months(length):
    truth = np.where(np.arange(length + 12) % 12 == 11, 450, 100)
    result = forecast("auto", table_of(truth[:length] + 3 * NOISE[:length], horizon=12))
    assert result.bands[0] == pytest.approx(truth[length:], rel=0.12)


@pytest.mark.parametrize("name", ["auto", "classical"])
@pytest.mark.parametrize(("step", "length"), [(WEEK, 104), (WEEK, 156), (DAY, 740)])
def test_christmas_is_forecast_and_tested_a_year_earlier(name, step, length):
    calendar, horizon = Fixed(step, 4 * DAY % step), 8
    end = int(calendar.positions(np.array(["2023-12-27"], "datetime64[ms]"))[0]) + 1
    days = pd.DatetimeIndex(calendar.times(np.arange(end - horizon - length, end)))
    peak = days.isocalendar().week == 51 if step == WEEK else days.strftime("%m%d") == "1224"
    truth = (100 + np.arange(len(days)) * step / WEEK / 5) * np.where(peak, 2.5, 1)
    series = Series("v", (truth * (1 + 0.04 * NOISE[: len(days)]))[:length], end - len(days))
    result = forecast(name, Table([series], calendar, calendar.seasons, "t", horizon=horizon))
    assert result.bands[0] == pytest.approx(truth[length:], rel=0.17)
    assert length - 52 * WEEK // step in result.backtest.origins


@pytest.mark.parametrize(("length", "most"), [(715, 0), (1100, 4)])
def test_a_day_that_was_busy_by_chance_is_no_yearly_peak(length, most):
    # In three years, some date is now and then very busy twice.
    open_days, with_peaks = np.arange(length) % 7 < 5, 0
    for seed in range(20):
        series = Series("v", np.random.default_rng(seed).gamma(6, 1600, length) * open_days, 0)
        cache = ForecastCache(Table([series], Fixed(DAY), (7, 365), "t"), Monitor(), {})
        with_peaks += adjusted(cache, Case(series, length, 365), "short").peaks.any()
    assert with_peaks <= most


def test_a_fixed_yearly_payment_is_repeated_exactly():
    payments = 24_000 * (np.arange(48) % 12 == 0)
    assert (forecast("auto", table_of(payments[:36], horizon=12)).bands == payments[36:]).all()


def test_a_product_is_zero_out_of_season_but_not_at_its_edge():
    weeks = np.arange(156) % 52
    values = np.where((weeks >= 14) & (weeks < 38), 300 + 30 * NOISE[:156], 0)
    table = Table([Series("v", values, 0)], Fixed(WEEK), (52,), "t", horizon=20)
    bands = forecast("auto", table, False).bands
    assert not bands[:, :11].any() and bands[:, 13].any()
    assert bands[0, 16:] == pytest.approx(300, rel=0.2)


@given(st.integers(0, 10_000), st.floats(0.3, 3))
def test_zeros_that_come_at_random_are_no_off_season(seed, rate):
    table = table_of(np.random.default_rng(seed).poisson(rate, 48))
    assert not off_season(table, Case(table.series[0], 48, 12)).any()


def test_only_a_running_series_is_said_to_lack_a_plan():
    def notes(**more):
        planned = Series("Tea", NOISE[:30], 0, (Covariate("Price", "Price", NOISE[:36], 6),))
        other = Series("Chips", NOISE[:30], 0, (Covariate("Price", "Price", NOISE[:30]),), **more)
        return " ".join(covariate_notes([planned, other], 6, "known ahead"))

    assert notes(stopped=True) == ""
    assert "no plan for Price in Chips," in notes()


@pytest.mark.parametrize(("length", "words"), [(10, "under a year"), (18, "under two"), (30, "")])
def test_too_little_history_to_see_a_year_is_said(length, words, monitor):
    forecast("naive", table_of(NOISE[:length]), monitor=monitor)
    assert [words in notice.text for notice in monitor.of(Notice)] == [True] * bool(words)


@pytest.mark.parametrize("name", [*RULES, "auto", "chronos-2", "mstl"])
@pytest.mark.parametrize(
    "values",
    [
        [7] * 30,
        [0] * 30,
        [0] * 20 + [3] + [0] * 9,
        [30, 20, 10],
        [5, *[np.nan] * 25, 6, 7],
        np.arange(30, 0, -1),
        -50 + NOISE[:30],
        1e200 * (9 + NOISE[:30]),
    ],
)
def test_odd_series_get_finite_ordered_bands(name, values):
    table = table_of(values)
    bands = forecast(name, table, backtest=name != "auto").bands
    assert np.isfinite(bands).all()
    assert (np.diff(bands[[3, 1, 0, 2, 4]], axis=0) >= 0).all()
    assert (bands.min() >= 0) == (np.nanmin(values) >= 0)
    assert np.abs(bands[0]).max() <= 2 * np.nanmax(np.abs(values)) + 0.01
    found = diagnose(table, table.series[0])
    assert found.trend + found.season + found.remainder == pytest.approx(table.series[0].history())


@given(st.integers(3, 300), st.integers(1, 50), st.integers(1, 30), st.integers(0, 300))
def test_windows_start_after_what_was_seen_and_end_with_the_series(length, horizon, season, seen):
    table = table_of(np.ones(length), season)
    origins = [case.origin for case in backtest_cases(table, table.series[0], horizon, seen)]
    assert all(max(seen, 6) <= origin < length for origin in origins)
    assert (np.diff(origins) >= horizon).all()
    assert not origins or origins[-1] + horizon >= length


def test_auto_is_scored_on_windows_that_did_not_set_its_weights():
    values = 100 + np.arange(60) + 5 * NOISE[:60]
    honest = forecast("auto", table_of(values, horizon=12)).backtest
    values[honest.origins[-1] :] *= 3
    spoilt = forecast("auto", table_of(values, horizon=12)).backtest
    assert np.array(spoilt.forecasts) == pytest.approx(np.array(honest.forecasts), rel=1e-4)


def test_weights_follow_the_backtest_and_stay_near_equal_on_little_evidence():
    prior, window = np.full(2, 0.5), np.array([[1.0] * 8, [2.0] * 8])
    shares = [
        weigh(prior, windows, 1, short=True)[0] for windows in ([], [window[:, :1]], [window] * 6)
    ]
    assert 0.5 == shares[0] < shares[1] < 0.6 < 0.75 < shares[2]


@given(
    arrays(float, (5, 3), elements=st.floats(-99, 99)),
    arrays(float, 5, elements=st.floats(0.01, 1)),
)
def test_a_combination_lies_among_its_members(points, weights):
    bands = combine(
        np.array([normal_bands(row, np.ones(3)) for row in points]), weights / weights.sum()
    )
    assert (points.min(axis=0) - 1e-9 <= bands[0]).all()
    assert (bands[0] <= points.max(axis=0) + 1e-9).all()
    assert (bands[2] - bands[1] > 2 * 1.28).all()


@pytest.mark.parametrize("name", ["auto", "chronos-2", "ets"])
def test_planned_promotions_are_forecast(name, promotions, monitor):
    file, truth = promotions
    table = TASK.read([file], TASK.read_options_type(), monitor)
    blind = table.only([replace(table.series[0], covariates=())])
    told, untold = (abs(forecast(name, each, False).bands[0] - truth) for each in (table, blind))
    assert told.mean() < untold.mean() / 2


def test_a_method_that_ignores_covariates_says_so(promotions, monitor):
    forecast("drift", TASK.read(promotions[:1], TASK.read_options_type(), monitor), monitor=monitor)
    assert "ignores drivers: Promo" in monitor.of(Notice)[0].text


def test_without_chronos_auto_uses_the_rest_and_says_so(no_chronos, monitor):
    no_chronos.status, table = 503, table_of(NOISE[:40])
    result = forecast("auto", table, False, monitor)
    assert "classical methods only" in monitor.of(Notice)[0].text
    assert result.bands == pytest.approx(forecast("classical", table, False).bands)
    with pytest.raises(UserError, match="503"):
        forecast("chronos-2", table)


def test_chronos_forecasts_beyond_its_own_horizon():
    bands = forecast("chronos-2", table_of(9 + NOISE[:64], horizon=1100), False).bands
    assert bands.shape == (5, 1100)
    assert (bands[4, 1024:] - bands[0, 1024:] >= bands[4, 1023] - bands[0, 1023]).all()


def test_many_series_in_processes_get_the_forecasts_that_they_get_when_asked_for_alone():
    series = [Series(str(i), 50 + NOISE[i : i + 20 + i].cumsum(), 0) for i in range(24)]
    table = Table(series, Months(12), (), "t")
    together = ready_method("auto").predict(ForecastRequest(table, False), Monitor())
    for index in (0, 23):
        request = ForecastRequest(table, False, [series[index]])
        [alone] = ready_method("auto").predict(request, Monitor())
        assert together[index].bands == pytest.approx(alone.bands, rel=1e-6)


def test_the_leaderboard_scores_each_method_as_it_scores_alone():
    table = table_of(100 + np.arange(40) + 5 * NOISE[:40], season=4, horizon=8)
    cache, method = ForecastCache(table, Monitor(), {}), ready_method("theta")
    rows = {each.name: each for each in leaderboard(cache, table.series[0], "theta", method, False)}
    assert {*RULES, "auto", "chronos-2", "ets", "theta", "ces", "mstl"} <= rows.keys()
    for name in ("drift", "classical"):
        assert rows[name].backtest.errors == forecast(name, table).backtest.errors


def test_a_spike_is_an_anomaly_and_a_yearly_peak_is_not():
    values = 100 + 80 * (np.arange(96) % 12 == 11) + 2 * NOISE[:96]
    values[40] += 60
    table = table_of(values)
    found = diagnose(table, table.series[0])
    assert found.anomalies.tolist() == [40]
    assert found.autocorrelation.argmax() + 1 == 12
    assert found.histogram[0].sum() == 96


def test_two_years_of_weeks_are_not_judged_worse_than_naive_for_missing_christmas():
    calendar = Fixed(WEEK, 4 * DAY)
    end = int(calendar.positions(np.array(["2023-10-16"], "datetime64[ms]"))[0])
    weeks = pd.DatetimeIndex(calendar.times(np.arange(end - 110, end))).isocalendar().week
    series = Series("v", 100 + 150.0 * (weeks == 51).to_numpy(bool) + 3 * NOISE[:110], end - 110)
    result = forecast("auto", Table([series], calendar, (52,), "t", horizon=13))
    assert result.backtest.forecasts[0][0].max() > 220
    assert "lower than" in result.verdict()
    assert "2 of 4 tests had too little history" in result.verdict()


def test_intermittent_demand_gets_a_useful_total():
    demand = np.where(NOISE[:400] > 0.55, np.ceil(3 + 2 * np.abs(NOISE[400:800])), 0)
    total = forecast("auto", table_of(demand, season=7, horizon=28), False).bands[0].sum()
    assert total == pytest.approx(28 * demand.mean(), rel=0.35)


def test_a_covariate_that_never_varied_is_pointed_out_and_does_no_harm(monitor):
    table = table_of(200 + 5 * NOISE[:200], horizon=6)
    price = Covariate("Price", "Price", np.append(np.full(203, 10.0), [9, 9, 9]), 6)
    priced = table.only([replace(table.series[0], covariates=(price,))])
    assert np.ptp(forecast("auto", priced, False, monitor).bands) < 30
    assert "cannot be learned: Price" in monitor.of(Notice)[0].text


def test_a_year_and_a_bit_is_tested_on_whole_windows():
    table = Table([Series("", np.arange(54.0), 0)], Fixed(WEEK), (52,), "Week")
    assert [len(case.outcome) for case in backtest_cases(table, table.series[0], 6)] == [6] * 4


_IMPORTS_OF_A_FORECAST = """
import sys
from seqstudio.__main__ import main
assert main(["forecast", sys.argv[1], "--model", sys.argv[2]]) == 0
print(*{"tensorflow", "dask", "statsmodels.api", "statsforecast"} & sys.modules.keys(), end=".")
"""


@pytest.mark.parametrize(("name", "imported"), [("classical", "statsforecast."), ("naive", ".")])
def test_a_command_imports_only_the_libraries_that_it_uses(name, imported, sales):
    line = [sys.executable, "-c", _IMPORTS_OF_A_FORECAST, sales, name]
    done = subprocess.run(line, capture_output=True, encoding="utf-8", check=True)
    assert done.stdout.splitlines()[-1] == imported
    assert "stood in" not in done.stderr
