"""Finding a cycle in a series that has no dates to suggest one."""

import numpy as np

_LONGEST = 400
_LEAST_CORRELATION = 0.3


def find_season(values: np.ndarray) -> tuple[int, ...]:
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
