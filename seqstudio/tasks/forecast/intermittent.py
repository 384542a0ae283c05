"""Intermittent demand: telling it apart, and forecasting the rate at which it comes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.adjustment import adjusted
from seqstudio.tasks.forecast.classical import with_smoothed_bands
from seqstudio.tasks.forecast.forecaster import ForecastCache, Forecaster
from seqstudio.tasks.forecast.groups import Group, group_of
from seqstudio.tasks.forecast.results import Bands, Case
from seqstudio.tasks.forecast.splits import seasons_seen

_RECENT_VALUES, _INTERMITTENT_SHARE, _SLOW_MOVING_SHARE = 1100, 0.4, 0.2
# Demand has a pattern if steps in a row are this alike, or a season explains this much of it.
_MAX_CORRELATION, _MAX_EXPLAINED, _SIGMAS = 0.7, 0.1, 3
_SMOOTHING = (0.3, 0.1, 0.03, 0.01)
_USUAL_MIX, _ERRORS_IN_THAT_BELIEF = np.array([0.15, 0.45, 0.25, 0.15]), 10
_FIRST_ORIGIN = 5
# An example from the start of the history counts this much of one from its end.
_OLDEST_WEIGHT = 0.03
_MIN_RATE = 0.2


def is_intermittent(case: Case) -> bool:
    """Whether it is often zero. The median is then zero, and useless for planning a total."""
    return _share_of_zeros(case) >= _INTERMITTENT_SHARE


def _share_of_zeros(case: Case) -> float:
    return float(np.mean(case.series.values[: case.origin][-_RECENT_VALUES:] == 0))


def comes_at_random(table: Table, case: Case) -> bool:
    """Whether it has many zeros and no pattern, unlike sales that stop each winter or night."""
    recent = case.history[-_RECENT_VALUES:]
    if _share_of_zeros(case) < _SLOW_MOVING_SHARE or recent.min() < 0 or not np.ptp(recent):
        return False
    roots = np.sqrt(recent / recent.max())  # So that one large order is not taken for a season.
    roots -= roots.mean()
    count, total = len(roots), roots @ roots
    for season in seasons_seen(table, count):
        phases = np.arange(count) % season
        explained = np.sum(np.bincount(phases, roots) ** 2 / np.bincount(phases)) / total
        beyond_chance = 1 - (1 - explained) * (count - 1) / (count - season)
        if beyond_chance > _MAX_EXPLAINED + _SIGMAS * np.sqrt(2 * season) / count:
            return False
    return bool(roots[1:] @ roots[:-1] < _MAX_CORRELATION * total)


@dataclass(frozen=True)
class SmoothedRate(Forecaster):
    """A mix of fast and slow moving averages: the one that has best foretold the group's totals."""

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        made = []
        for case in cases:
            history = adjusted(cache, case, "all")
            rate = _averages(history.values)[-1] @ _mix(cache, group_of(cache, case) or (case,))
            made.append(history.restored(np.full((5, case.horizon), rate)))
        return with_smoothed_bands(cache, cases, made)


def _averages(values: np.ndarray) -> np.ndarray:
    """The exponentially weighted means up to each step, as (steps, `_SMOOTHING`)."""
    return np.column_stack([pd.Series(values).ewm(alpha=each).mean() for each in _SMOOTHING])


def _mix(cache: ForecastCache, group: Group) -> np.ndarray:
    """Each average's weight, by least squares on the past means of one horizon."""
    from scipy.optimize import nnls

    if (key := (_mix, group)) not in cache.entries:
        belief = np.sqrt(_ERRORS_IN_THAT_BELIEF) * np.eye(len(_SMOOTHING))
        rows = [np.column_stack([belief, belief @ _USUAL_MIX])]
        for case in group:
            if comes_at_random(cache.table, case):
                rows.append(_examples(adjusted(cache, case, "all").values, case.horizon))
        examples = np.vstack(rows)
        cache.entries[key] = nnls(examples[:, :-1], examples[:, -1])[0]
    return cache.entries[key]


def _examples(values: np.ndarray, horizon: int) -> np.ndarray:
    """For each past origin since the first sale, the averages and then the mean that followed."""
    values, horizon = values / (values.mean() or 1), max(1, min(horizon, len(values) // 3))
    sums, averages = np.cumsum(values), _averages(values)[:-horizon]
    rows = np.column_stack([averages, (sums[horizon:] - sums[:-horizon]) / horizon])
    # Counts vary in proportion to their rate.
    weights = _OLDEST_WEIGHT ** np.linspace(1, 0, len(rows)) / (averages[:, 1].clip(0) + _MIN_RATE)
    return (rows * np.sqrt(weights * (averages[:, -1] > 0))[:, None])[_FIRST_ORIGIN:]
