"""The times at which a series is always zero: out of season, closed, or between payments."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.intermittent import comes_at_random
from seqstudio.tasks.forecast.results import Case
from seqstudio.tasks.forecast.splits import seasons_seen

_RECENT_VALUES = 1100
_MIN_CYCLES, _MIN_STEPS = 2, 3
# With more stray zeros than this leaves, a few may well fall on the same step by chance.
_SHARE_OF_ZEROS = 0.85
# A season may open or close a fortnight off its usual date.
_FORTNIGHTS_IN_A_YEAR = 26


def off_season(table: Table, case: Case) -> np.ndarray:
    """For each step ahead, whether that time of every past cycle was zero, and not by chance."""
    series, origin, horizon = case
    ahead, start = np.zeros(horizon, bool), max(origin - _RECENT_VALUES, 0)
    active = start + np.flatnonzero(np.nan_to_num(series.values[start:origin]))
    if series.kind != "amount" or len(active) < _MIN_STEPS:
        return ahead
    values = series.values[active[0] : origin]
    zeros, known = values == 0, ~np.isnan(values)
    if zeros.sum() < _MIN_STEPS or comes_at_random(table, case):
        return ahead
    positions, explained = series.positions(active[0], origin + horizon), np.zeros_like(zeros)
    for season in seasons_seen(table, len(values)):
        phases = table.calendar.phases(positions, season, series.first + origin)
        past, count = phases[: len(values)], phases.max() + 1
        seen = np.bincount(past, known, count)
        empty = np.bincount(past, zeros, count) == seen
        always = empty & (seen >= _MIN_CYCLES)
        explained |= empty[past]
        width = 2 * (season // _FORTNIGHTS_IN_A_YEAR) + 1
        ahead |= (always & minimum_filter1d(empty, width, mode="wrap"))[phases[len(values) :]]
    return ahead & (explained[zeros].mean() >= _SHARE_OF_ZEROS)


def repeats_exactly(table: Table, case: Case) -> bool:
    """Whether it has an off season and every cycle is the same, as with a fixed yearly payment."""
    history, season = case.history, table.season
    if not np.array_equal(history[season:], history[:-season]):
        return False
    return bool(off_season(table, case._replace(horizon=season)).any())
