"""ETS and Theta, from statsforecast, and their average."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from statsforecast.models import AutoETS, AutoTheta
from statsmodels.tsa.seasonal import MSTL

from seqstudio.readers.tables.series import Series, Table
from seqstudio.tasks.forecast.forecaster import Forecaster, repeat_last, rms
from seqstudio.tasks.forecast.results import POINT, Bands, normal_bands

Build = Callable[[int], Any]
Cycles = dict[int, np.ndarray]

# Fewer values than this cannot settle a trend, let alone a season.
_LEAST_VALUES = 8
# With less, or under three cycles, ETS and Theta overlook even a glaring season.
_LEAST_VALUES_TO_FIND_A_SEASON = 16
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
        seasons = [season for season in table.seasons if len(history) >= 2 * season]
        history = history[-max(_RECENT_VALUES, _RECENT_CYCLES * max(seasons, default=1)) :]
        if len(history) < _LEAST_VALUES or np.ptp(history) == 0:
            return repeat_last(history, 1, horizon)
        # The optimisers expect numbers of an everyday size.
        unit = np.abs(history).max() / 100
        history = history / unit
        first = seasons[0] if seasons else 1
        if seasons and len(history) < max(3 * first, _LEAST_VALUES_TO_FIND_A_SEASON):
            cycles = {first: _mean_cycle(history, first)}
        elif len(seasons) > 1 or first > _LONGEST_DIRECT_SEASON:
            cycles = _stl_cycles(history, [s for s in seasons if len(history) > 2 * s])
        else:
            return self._average(history, first, horizon) * unit
        return self._without_cycles(history, cycles, horizon) * unit

    def _average(self, history: np.ndarray, season: int, horizon: int) -> Bands:
        return np.mean([_fit(build, history, season, horizon) for build in self._builds], axis=0)

    def _without_cycles(self, history: np.ndarray, cycles: Cycles, horizon: int) -> Bands:
        """Forecast what is left without the cycles, and put their last turns back."""
        bands = self._average((history - sum(cycles.values()))[-_RECENT_VALUES:], 1, horizon)
        for season, cycle in cycles.items():
            bands += repeat_last(cycle, season, horizon)[POINT]
        # The cycles soak up noise, which leaves those bands far too narrow. They are widened to
        # what the better of the two naive rules has missed by, that many steps ahead.
        lags = np.minimum(np.arange(1, horizon + 1), len(history) // 2)
        naive = [rms(history[lag:] - history[:-lag]) for lag in lags]
        seasonal = min(rms(history[season:] - history[:-season]) for season in cycles)
        floor = normal_bands(bands[POINT], _SHARE_OF_NAIVE_ERROR * np.minimum(naive, seasonal))
        return np.where(abs(floor - bands[POINT]) > abs(bands - bands[POINT]), floor, bands)


def _stl_cycles(history: np.ndarray, seasons: list[int]) -> Cycles:
    # Smoothing every tenth of a window, as R does, is many times faster and hardly differs.
    jump = 1 + seasons[0] // 10
    fit = MSTL(
        history, periods=seasons, stl_kwargs={"trend_jump": jump, "low_pass_jump": jump}
    ).fit()
    cycles = dict(zip(seasons, fit.seasonal.reshape(len(history), -1).T, strict=True))
    # Each day of the year is estimated from a handful of values. Unsmoothed, that is mostly noise.
    for season in seasons[1:]:
        if season > _LONGEST_DIRECT_SEASON * seasons[0]:
            smooth = pd.Series(cycles[season]).rolling(2 * seasons[0] + 1, 1, center=True).mean()
            cycles[season] = smooth.to_numpy()
    return cycles


def _mean_cycle(history: np.ndarray, season: int) -> np.ndarray:
    """The mean of each phase, shrunk by as much of it as noise alone would explain."""
    steps = np.arange(len(history))
    level = history - steps * np.mean(history[season:] - history[:-season]) / season
    phases = steps % season
    cycle = (np.bincount(phases, level) / np.bincount(phases))[phases]
    within = np.sum((level - cycle) ** 2) / (len(history) - season)
    cycle -= cycle.mean()
    between = np.sum(cycle**2) / (season - 1)
    return cycle * (1 - within / between if between > within else 0)


def _fit(build: Build, history: np.ndarray, season: int, horizon: int) -> Bands:
    result = build(season).forecast(y=history, h=horizon, level=[80, 95])
    bands = np.array([result[row] for row in _ROWS], np.float64)
    if not np.isfinite(bands).all():
        return repeat_last(history, season, horizon)
    # Theta's bands are simulated, and can land out of order round the forecast.
    point, lo80, hi80, lo95, hi95 = bands
    lo80, hi80 = np.minimum(lo80, point), np.maximum(hi80, point)
    return np.array([point, lo80, hi80, np.minimum(lo95, lo80), np.maximum(hi95, hi80)])
