"""Rules of thumb that any method worth using must beat."""

import numpy as np

from seqstudio.tasks.forecast.results import Bands, normal_bands
from seqstudio.tasks.forecast.walk_forward import rms

_AVERAGED_WITH_NO_SEASON = 4


def naive(history: np.ndarray, season: int, horizon: int) -> Bands:
    return seasonal_naive(history, 1, horizon)


def seasonal_naive(history: np.ndarray, season: int, horizon: int) -> Bands:
    """Repeat the last season, or the last value where there is not a whole season yet."""
    season = season if len(history) >= season else 1
    lag = season if len(history) > season + 1 else 1
    deviation = rms(history[lag:] - history[:-lag])
    steps = np.arange(horizon)
    return normal_bands(history[-season:][steps % season], deviation * np.sqrt(steps // season + 1))


def drift(history: np.ndarray, season: int, horizon: int) -> Bands:
    """Carry on along the line from the first value to the last."""
    changes, steps = np.diff(history), np.arange(1, horizon + 1)
    count = max(len(changes), 1)
    slope = changes.sum() / count
    deviation = rms(changes - slope) * np.sqrt(steps * (1 + steps / count))
    return normal_bands(history[-1] + slope * steps, deviation)


def moving_average(history: np.ndarray, season: int, horizon: int) -> Bands:
    """The mean of the last season, with bands as wide as that rule's own past errors."""
    length = max(1, min(season if season > 1 else _AVERAGED_WITH_NO_SEASON, len(history) // 2))
    recent = history[-20 * max(length, horizon, 50) :]
    means = np.convolve(recent, np.full(length, 1 / length), "valid")
    reach = max(1, min(horizon, len(means) // 2))
    misses = [rms(recent[length - 1 + lag :] - means[:-lag]) for lag in range(1, reach + 1)]
    further = max(misses) * np.sqrt(np.arange(reach + 1, horizon + 1) / reach)
    return normal_bands(np.full(horizon, means[-1]), np.append(misses, further))
