from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.readers.tables.calendars import Months, Steps
from seqstudio.readers.tables.series import Series, Table
from seqstudio.tasks.forecast.forecaster import walk_forward_origins
from seqstudio.tasks.forecast.results import ForecastRequest
from seqstudio.tasks.models import open_model
from seqstudio.tasks.registry import get_task
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

TASK = get_task("forecast")
NOISE = np.random.default_rng(0).normal(size=400)


def table_of(values, season=12, horizon=6):
    series = Series("v", np.array(values, float), 0)
    return Table([series], Months(1), (season,), "t", horizon=horizon)


def forecast(name, table):
    return open_model(name, "forecast", Monitor()).apply(ForecastRequest(table), Monitor())[0]


def test_seasonal_naive_and_its_errors_match_a_hand_calculation():
    result = forecast("seasonal-naive", table_of([1, 5, 2, 6, 3, 7, 5, 11], season=2, horizon=2))
    assert result.bands[0].tolist() == [5, 11]
    errors = result.backtest.errors
    assert (result.backtest.origins, errors.mae, errors.mase) == ([6], 3, 3)
    assert errors.rmse == pytest.approx(10**0.5)
    assert "no better than" in result.verdict()


@pytest.mark.parametrize(
    ("name", "season"), [("ets", 12), ("theta", 12), ("auto", 12), ("auto", 52)]
)
def test_classical_methods_follow_trend_and_season(name, season):
    steps = np.arange(7 * season + 6)
    truth = 200 + steps + 20 * np.sin(2 * np.pi * steps / season)
    result = forecast(name, table_of(truth[:-6] + NOISE[: 7 * season], season))
    assert result.bands[0] == pytest.approx(truth[-6:], rel=0.03)
    assert "lower than seasonal naive" in result.verdict()


@pytest.mark.parametrize("length", [24, 30])
def test_a_yearly_peak_is_forecast_and_fairly_tested_from_two_years(length):
    truth = np.where(np.arange(length + 12) % 12 == 11, 450, 100)
    result = forecast("auto", table_of(truth[:length] + 3 * NOISE[:length], horizon=12))
    assert result.bands[0] == pytest.approx(truth[length:], rel=0.1)
    assert "too short" in result.verdict() if length == 24 else result.backtest.errors.mae < 6


@pytest.mark.parametrize("name", ["auto", "seasonal-naive"])
@pytest.mark.parametrize(
    "values",
    [
        [7] * 30,
        [0] * 30,
        [0] * 20 + [3] + [0] * 9,
        [30, 20, 10],
        np.arange(30, 0, -1),
        -50 + NOISE[:30],
        1e200 * (9 + NOISE[:30]),
    ],
)
def test_odd_series_get_finite_ordered_bands(name, values):
    bands = forecast(name, table_of(values)).bands
    assert np.isfinite(bands).all()
    assert (np.diff(bands[[3, 1, 0, 2, 4]], axis=0) >= 0).all()
    assert (bands.min() >= 0) == (min(values) >= 0)


@given(st.integers(3, 300), st.integers(1, 50), st.integers(1, 30), st.integers(0, 300))
def test_test_windows_never_overlap_each_other_or_what_was_seen(length, horizon, season, seen):
    origins = walk_forward_origins(Series("v", np.ones(length), 0), horizon, season, seen)
    assert all(max(seen, 6) <= origin < length for origin in origins)
    assert (np.diff(origins) == horizon).all()


def test_a_trained_lstm_beats_seasonal_naive_on_unseen_values_only(sales, tiny, monitor):
    scores = train(
        TASK, [sales], "m", Recipe("forecast", tiny("forecast", steps=300)), monitor
    ).card.scores
    assert scores["mase"] < scores["seasonal_naive_mase"] / 2
    table = TASK.read([sales], TASK.reading_type(), monitor)
    [series] = table.series
    unseen = TASK.split(table, TASK.settings_type(), monitor).test.series[0].scored_from
    result = forecast("m", table)
    assert min(result.backtest.origins) >= unseen

    spoilt = replace(series, values=np.where(np.arange(96) >= 84, 1e6, series.values))
    again = forecast("m", table.only([spoilt]))
    assert again.backtest.forecasts[-1] == pytest.approx(result.backtest.forecasts[-1])
    older = table.only([replace(series, values=series.values[:60])])
    assert "trained on all" in forecast("m", older).verdict()
    renamed = forecast("m", table.only([replace(series, name="Other")]))
    assert renamed.backtest.origins == result.backtest.origins
    assert len(forecast("m", table.only([replace(series, first=0)])).backtest.origins) == 3
    further = forecast("m", replace(table, horizon=100)).bands
    assert further.shape == (5, 100)
    assert np.isfinite(further).all()
    with pytest.raises(UserError, match="steps of 1 month"):
        forecast("m", replace(table, calendar=Steps()))
