"""Recordings of any length, as rows of one length."""

import numpy as np

_SEGMENTS, _BANDS = 4, 4


def stretched(readings: np.ndarray, length: int) -> np.ndarray:
    if len(readings) == length:
        return readings
    places = np.linspace(0, len(readings) - 1, length)
    low, past = places.astype(int), (places % 1)[:, None]
    return readings[low] * (1 - past) + readings[np.minimum(low + 1, len(readings) - 1)] * past


def summary(readings: np.ndarray) -> np.ndarray:
    """For each channel: its level, spread, roughness, course, and power from slow to fast."""
    mean, spread = readings.mean(axis=0), readings.std(axis=0)
    changes = np.abs(np.diff(readings, axis=0, prepend=readings[:1])).mean(axis=0)
    course = stretched(readings, 4 * _SEGMENTS).reshape(_SEGMENTS, 4, -1).mean(axis=1)
    rows = [mean, spread, changes, *np.quantile(readings, (0, 0.25, 0.75, 1), axis=0), *course]
    power = np.abs(np.fft.rfft(readings - mean, axis=0)) ** 2 / len(readings) ** 2
    octaves = np.split(power, [len(power) >> shift for shift in range(_BANDS - 1, 0, -1)])
    return np.concatenate([*rows, *(np.sqrt(band.sum(axis=0)) for band in octaves)])
