"""Which cycles a table can show, and finding one where there are no dates to suggest it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from seqstudio.data.tables.series import Series

_LONGEST = 400
_LEAST_CORRELATION = 0.3
_SERIES_TO_ASK = 25
_HOURS_IN_A_DAY, _HOURS_IN_A_WEEK = 24, 168


def usable_seasons(seasons: Sequence[int], length: int) -> tuple[int, ...]:
    """A second, longer cycle counts once it has come round about twice."""
    return tuple(s for index, s in enumerate(seasons) if not index or length >= 1.9 * s)


def find_seasons(series: Sequence[Series]) -> tuple[int, ...]:
    """The cycle that most of the series show."""
    asked = series[:: 1 + len(series) // _SERIES_TO_ASK]
    votes = Counter(season for each in asked for season in _find_season(each.history()))
    seasons = [season for season, count in votes.most_common(1) if 5 * count >= len(asked)]
    if seasons == [_HOURS_IN_A_DAY]:
        seasons.append(_HOURS_IN_A_WEEK)
    return usable_seasons(seasons, max(len(each.values) for each in series))


def _find_season(values: np.ndarray) -> tuple[int, ...]:
    """The first lag at which the series' changes clearly repeat, if there is one."""
    changes = np.diff(values[-10 * _LONGEST :])
    changes = changes - changes.mean() if len(changes) else changes
    longest = min(_LONGEST, len(changes) // 3)
    if longest < 3 or not changes.any():
        return ()
    changes /= np.abs(changes).max()
    lags = np.arange(1, longest + 2)
    correlation = np.array([changes[lag:] @ changes[:-lag] for lag in lags]) / (changes @ changes)
    middle = correlation[1:-1]
    peaks = (middle > correlation[:-2]) & (middle >= correlation[2:])
    # Chance alone gives correlations of about 1 / sqrt(n), at each of many lags.
    needed = max(
        _LEAST_CORRELATION, 3.5 / np.sqrt(len(changes)), 0.9 * middle[peaks].max(initial=0)
    )
    return tuple(int(lag) for lag in lags[1:-1][peaks & (middle >= needed)][:1])
