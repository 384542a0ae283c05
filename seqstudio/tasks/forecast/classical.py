"""ETS and Theta, from statsforecast, and their average."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from statsforecast.models import AutoETS, AutoTheta
from statsmodels.tsa.seasonal import MSTL

from seqstudio.readers.tables.series import Series, Table
from seqstudio.tasks.forecast.forecaster import Forecaster, repeat_last, rms
from seqstudio.tasks.forecast.results import POINT, Bands, normal_bands

Build = Callable[[int], Any]

# Fewer values than this cannot settle a trend, let alone a season.
_LEAST_VALUES = 8
# ETS estimates a state for each step of a season. Longer seasons are split off first.
_LONGEST_DIRECT_SEASON = 24
# Smoothing forgets, so older history adds time and nothing else.
_RECENT_VALUES, _RECENT_CYCLES = 600, 6
# A fitted model's errors are typically a little smaller than a naive rule's.
_SHARE_OF_NAIVE_ERROR = 0.85
_ROWS = ("mean", "lo-80", "hi-80", "lo-95", "hi-95")

warnings.filterwarnings("ignore", module=r"stats(forecast|models)\.")


def ets(season: int) -> Any:
    return AutoETS(season_length=season, model="ZZZ" if season > 1 else "ZZN")


def theta(season: int) -> Any:
    return AutoTheta(season_length=season)


class Classical(Forecaster):
    """The average of one or more statsforecast models."""

    def __init__(self, *builds: Build) -> None:
        self._builds = builds

    def predict(self, table: Table, series: Series, origin: int, horizon: int) -> Bands:
        history = series.history(origin)
        seasons = [season for season in table.seasons if _can_estimate(season, len(history))]
        history = history[-max(_RECENT_VALUES, _RECENT_CYCLES * max(seasons, default=1)) :]
        if len(history) < _LEAST_VALUES or np.ptp(history) == 0:
            return repeat_last(history, 1, horizon)
        # The optimisers expect numbers of an everyday size.
        unit = np.abs(history).max() / 100
        history = history / unit
        if len(seasons) > 1 or (seasons and seasons[0] > _LONGEST_DIRECT_SEASON):
            return self._without_seasons(history, seasons, horizon) * unit
        return self._average(history, seasons[0] if seasons else 1, horizon) * unit

    def _average(self, history: np.ndarray, season: int, horizon: int) -> Bands:
        return np.mean([_fit(build, history, season, horizon) for build in self._builds], axis=0)

    def _without_seasons(self, history: np.ndarray, seasons: list[int], horizon: int) -> Bands:
        """Take the cycles out with STL, forecast the rest, and put their last turns back."""
        # Smoothing every tenth of a window, as R does, is many times faster and hardly differs.
        jump = 1 + seasons[0] // 10
        fitted = MSTL(
            history, periods=seasons, stl_kwargs={"trend_jump": jump, "low_pass_jump": jump}
        )
        cycles = fitted.fit().seasonal.reshape(len(history), -1).T
        bands = self._average((history - cycles.sum(axis=0))[-_RECENT_VALUES:], 1, horizon)
        for cycle, season in zip(cycles, seasons, strict=True):
            bands += repeat_last(cycle, season, horizon)[POINT]
        # The cycles soak up noise, which leaves those bands far too narrow. They are widened to
        # what the better of the two naive rules has missed by, that many steps ahead.
        lags = np.minimum(np.arange(1, horizon + 1), len(history) // 2)
        naive = [rms(history[lag:] - history[:-lag]) for lag in lags]
        seasonal = min(rms(history[season:] - history[:-season]) for season in seasons)
        floor = normal_bands(bands[POINT], _SHARE_OF_NAIVE_ERROR * np.minimum(naive, seasonal))
        return np.where(abs(floor - bands[POINT]) > abs(bands - bands[POINT]), floor, bands)


def _can_estimate(season: int, length: int) -> bool:
    """Two whole cycles; statsmodels' MSTL wants one value more."""
    return length >= 2 * season + (season > _LONGEST_DIRECT_SEASON)


def _fit(build: Build, history: np.ndarray, season: int, horizon: int) -> Bands:
    result = build(season).forecast(y=history, h=horizon, level=[80, 95])
    bands = np.array([result[row] for row in _ROWS], np.float64)
    if not np.isfinite(bands).all():
        return repeat_last(history, season, horizon)
    # Theta's bands are simulated, and can land out of order round the forecast.
    point, lo80, hi80, lo95, hi95 = bands
    lo80, hi80 = np.minimum(lo80, point), np.maximum(hi80, point)
    return np.array([point, lo80, hi80, np.minimum(lo95, lo80), np.maximum(hi95, hi80)])
