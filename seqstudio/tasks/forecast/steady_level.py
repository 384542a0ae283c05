"""A member of `auto` for the noisy baseline that is left of heavily promoted sales."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seqstudio.tasks.forecast.adjustment import adjusted
from seqstudio.tasks.forecast.forecaster import ForecastCache, Forecaster
from seqstudio.tasks.forecast.results import LEVELS, POINT, Bands, Case

# The share of the steady level rises to this, as the noise (in logarithms) goes over this range.
_MAX_SHARE, _NOISES = 0.8, (0.12, 0.25)
_SMOOTHING, _MIN_VALUES = 0.07, 20
_NOISE_IN_A_MEDIAN_CHANGE, _LEAST_REVERSAL = 1.05, 0.15


def steady_share(cache: ForecastCache, baseline: Case) -> float:
    """The weight of the steady level: none, unless the baseline is positive and very noisy."""
    if baseline.origin < _MIN_VALUES or baseline.history.min() <= 0:
        return 0
    logs, _ = _logs_and_cycle(cache, baseline)
    changes = np.diff(logs)
    # Noise undoes itself at the next step. A level that wanders does not, and must be followed.
    is_noise = changes[1:] @ changes[:-1] < -_LEAST_REVERSAL * (changes @ changes)
    return float(np.interp(_noise(logs), _NOISES, (0, _MAX_SHARE))) if is_noise else 0


def _logs_and_cycle(cache: ForecastCache, case: Case) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of a positive history less its season; and of that, to the horizon's end."""
    history = adjusted(cache, case, "none")
    level = history.values.mean()
    logs = np.log(history.values.clip(level / 100) * history.unit)
    ahead = np.exp(history.shift) if history.in_logs else 1 + history.shift / level
    return logs, np.append(np.log(case.history[-len(logs) :]) - logs, np.log(ahead.clip(0.01)))


def _noise(logs: np.ndarray) -> float:
    return float(np.median(np.abs(np.diff(logs)))) * _NOISE_IN_A_MEDIAN_CHANGE


@dataclass(frozen=True)
class SteadyLevel(Forecaster):
    """A long, weighted geometric mean, with the season.

    What promotions leave behind is skewed noise, which the other members take for news.
    """

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        return [self._bands(cache, case) for case in cases]

    def _bands(self, cache: ForecastCache, case: Case) -> Bands:
        logs, cycle = _logs_and_cycle(cache, case)
        # A season from two or three noisy cycles is mostly their noise.
        doubt = (2 * _noise(logs) * cache.table.season / case.origin) ** 2
        past, ahead = np.split(cycle, [len(logs)])
        share = past.var() / (past.var() + doubt or 1)
        logs = logs + (1 - share) * past
        levels = pd.Series(logs).ewm(alpha=_SMOOTHING).mean().to_numpy()
        lags = np.arange(1, case.horizon + 1).clip(max=len(logs) // 4)
        errors = {lag: np.quantile(logs[lag:] - levels[:-lag], LEVELS) for lag in set(lags)}
        widths = np.array([errors[lag] - errors[lag][POINT] for lag in lags]).T
        return np.exp(levels[-1] + share * ahead + widths)
