"""Recognising the values that a model was trained on, so that no backtest scores them."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from seqstudio.readers.tables.series import Series

_RUN = 8
_MIXERS = np.random.RandomState(0).randint(1, 2**62, _RUN, np.uint64) | np.uint64(1)


class Seen(BaseModel):
    """The stretch of a series that shaped the weights, in calendar positions."""

    name: str
    first: int
    until: int
    opening: int
    closing: int
    """Hashes of its first and last values, by which it is known under any name or dates."""

    @classmethod
    def of(cls, series: Series) -> "Seen":
        opening, closing = _hashes(series.values)[[0, -1]].tolist()
        return cls(
            name=series.name, first=series.first, until=series.end, opening=opening, closing=closing
        )


def reach(seen: Sequence[Seen], series: Series, dated: bool) -> int:
    """How many of `series`' first values may have been seen."""
    hashes = _hashes(series.values)
    wanted = np.array([mark for each in seen for mark in (each.opening, each.closing)], np.uint64)
    places = np.flatnonzero(np.isin(hashes, wanted) & (hashes > 0))[::-1]
    found = dict(zip(hashes[places].tolist(), places.tolist(), strict=True))
    ends = [0]
    for each in seen:
        # Under its own name and dates it is the same series, even if figures were revised.
        if dated and each.name == series.name and each.first < series.end:
            ends.append(each.until - series.first)
        if each.opening in found:
            ends.append(found[each.opening] + each.until - each.first)
        if each.closing in found:
            ends.append(found[each.closing] + _RUN)
    return max(ends)


def _hashes(values: np.ndarray) -> np.ndarray:
    """One for each run of values, rounded since saving again may. 0 if they are all alike."""
    mantissas, exponents = np.frexp(np.nan_to_num(np.pad(values, (0, max(0, _RUN - len(values))))))
    rounded = (np.rint(mantissas * 2**20).astype(np.int64) * 4096 + exponents).view(np.uint64)
    runs = np.lib.stride_tricks.sliding_window_view(rounded, _RUN)
    return (runs @ _MIXERS >> np.uint64(12)) * (runs.min(axis=1) < runs.max(axis=1))
