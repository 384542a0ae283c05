"""The bands of sums over steps and over series, which allow for errors that go together.

How errors go together is measured on the past errors of exponential smoothing, which costs
nothing beside a forecast. How large they are is taken from the forecast's own bands. Histories
come without their drivers' effects, which a forecast foresees and smoothing would not.
"""

from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from seqstudio.data.tables.series import interpolated
from seqstudio.tasks.forecast.results import (
    HI80,
    HI95,
    LO80,
    LO95,
    POINT,
    Bands,
    sort_bands,
)

_MAX_VALUES, _MAX_ORIGINS = 3000, 200
_SMOOTHING = (0.03, 0.1, 0.25, 0.5, 0.9)
_LONG_PERIOD = 24
_NEXT_TO_NOTHING = 0.25
_Z80 = NormalDist().inv_cdf(0.9)
_OPPOSITE = [POINT, HI80, LO80, HI95, LO95]
# The correlation of errors at two steps where a history is too short to tell, and the number of
# separate periods at which a history counts as much as that.
_USUAL_CORRELATION, _HALF_EVIDENCE = 0.4, 10
# The same for the errors of two series.
_USUAL_CROSS_CORRELATION, _HALF_CROSS_EVIDENCE = 0.1, 10
# Drivers' effects were fitted to the past, so their error shows only in the future, where steps
# and series share it.
_UNSEEN_WITH_DRIVERS = 0.2


def sum_bands(bands: np.ndarray, correlation: float) -> Bands:
    """The bands of the sum of (parts, 5, steps), whose errors have this correlation in pairs."""
    offsets = bands - bands[:, POINT, None]
    # A band that was cut off at zero counts as it was before: as wide below as above.
    cut = (bands == 0) & (offsets < 0)
    offsets = np.where(cut, np.minimum(offsets, -offsets[:, _OPPOSITE]), offsets)
    together, apart = offsets.sum(axis=0), np.hypot.reduce(offsets, axis=0, initial=0)
    spread = np.sign(together) * np.hypot(
        np.sqrt(correlation) * together, np.sqrt(1 - correlation) * apart
    )
    # A sum is less lopsided than its parts.
    width, skew = (spread - spread[_OPPOSITE]) / 2, (spread + spread[_OPPOSITE]) / 2
    kept = correlation + (1 - correlation) / len(bands)
    # The points are medians, and a sum's median is nearer to the sum of the means.
    shift = (1 - kept) * (together[LO80] + together[HI80]) / 2 / _Z80**2
    point = bands[:, POINT].sum(axis=0)
    total = point + width + np.sqrt(kept) * skew + shift
    # Where every part may well be nothing, a small fraction of one of them is nothing too.
    total[cut.all(axis=0) & (total < _NEXT_TO_NOTHING * np.abs(offsets).max(axis=(0, 1)))] = 0
    total[POINT] = point
    return sort_bands(total)


class PastErrors:
    """The errors that exponential smoothing made in a history, with its season taken out."""

    def __init__(
        self, history: np.ndarray, seasons: Sequence[int], with_drivers: bool = False
    ) -> None:
        self._history, self._seasons = history[-_MAX_VALUES:], seasons
        self._unseen = _UNSEEN_WITH_DRIVERS if with_drivers else 0

    @cached_property
    def _values(self) -> np.ndarray:
        values = pd.Series(interpolated(self._history))
        values /= values.abs().max() or 1
        for season in self._seasons:
            if len(values) >= 3 * season:
                level = values.rolling(season, 1, center=True).mean()
                values -= (values - level).groupby(values.index % season).transform("mean")
        return values.to_numpy()

    @cached_property
    def _levels(self) -> np.ndarray:
        values = pd.Series(self._values)
        levels = [values.ewm(alpha=alpha).mean().to_numpy() for alpha in _SMOOTHING]
        return min(levels, key=lambda own: np.abs(self._values[1:] - own[:-1]).sum())

    def ahead(self, lead: int) -> np.ndarray:
        """The errors this many steps ahead, or as far as the history allows. The last is newest."""
        lead = max(1, min(lead, len(self._values) // 4))
        return self._values[lead:] - self._levels[:-lead]

    def correlation(self, start: int, stop: int) -> float:
        """The mean correlation between errors from `start` up to `stop` steps ahead."""
        return self.in_future(self._past_correlation(start, stop))

    def _past_correlation(self, start: int, stop: int) -> float:
        reach = min(stop, len(self._values) // 3)
        count, usual = min(stop - start, reach), _USUAL_CORRELATION
        if count < 2:
            return usual
        if count > _LONG_PERIOD:
            # Few such periods fit in a history, and errors far apart agree no more than near ones.
            usual = min(usual, self._past_correlation(stop - count // 4, stop))
        stride = 1 + len(self._values) // _MAX_ORIGINS
        outcomes = sliding_window_view(self._values[1:], reach)[::stride, -count:]
        errors = outcomes - self._levels[:-reach:stride, None]
        evidence = (len(self._values) - reach) / count
        weight = evidence / (evidence + _HALF_EVIDENCE)
        return weight * _mean_correlation(errors.T) + (1 - weight) * usual

    def in_future(self, correlation: float) -> float:
        """A correlation of past errors, with the shared errors that they do not show."""
        return correlation + (1 - correlation) * self._unseen


def cross_correlation(errors: Sequence[np.ndarray], widths: np.ndarray) -> float:
    """The mean correlation between series' latest errors. Those with wide bands count most."""
    length = int(np.median([len(each) for each in errors]))
    rows = np.zeros((len(errors), length))
    for row, own, width in zip(rows, errors, widths, strict=True):
        recent = own[len(own) - min(len(own), length) :]
        if recent.any():
            row[length - len(recent) :] = width * recent / np.linalg.norm(recent)
    weight = length / (length + _HALF_CROSS_EVIDENCE)
    return weight * _mean_correlation(rows) + (1 - weight) * _USUAL_CROSS_CORRELATION


def _mean_correlation(rows: np.ndarray) -> float:
    """The one correlation, from 0 to 1, that would give the rows' sum the size that it has."""
    sizes = np.linalg.norm(rows, axis=1)
    apart, together = np.sum(sizes**2), sizes.sum() ** 2
    if together - apart <= 1e-9 * together:
        return 0
    return float(np.clip((np.sum(rows.sum(axis=0) ** 2) - apart) / (together - apart), 0, 1))
