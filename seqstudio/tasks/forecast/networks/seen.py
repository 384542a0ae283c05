"""Recognising the values and the period that a model was trained on, so that none is scored."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import BaseModel

from seqstudio.data.tables.calendars import Steps
from seqstudio.data.tables.series import Series, Table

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


class SeenIndex:
    """Finds how many of a series' first values are from a period that a model may have seen."""

    def __init__(self, seen: Sequence[Seen]) -> None:
        self._firsts = np.array([each.first for each in seen], np.int64)
        self._ends = np.array([each.until for each in seen], np.int64)
        # For each hash, how many steps from its place on were seen, in whichever series.
        self._lengths: dict[int, int] = {}
        latest = max((each.until for each in seen), default=0)
        for each in seen:
            for mark, place in ((each.opening, each.first), (each.closing, each.until - _RUN)):
                self._lengths[mark] = max(self._lengths.get(mark, 0), latest - place)
        self._lengths.pop(0, None)
        self._marks = np.array(list(self._lengths), np.uint64)
        self._undated_ends = WeakKeyDictionary[Table, int | None]()

    def reach(self, table: Table, series: Series) -> int:
        if not isinstance(table.calendar, Steps):
            return max(self.reach_by_date(series), self._reach_by_values(series))
        # Step numbers mean nothing in another file, unless its values show that it is the same.
        if table not in self._undated_ends:
            found = ((each.first, self._reach_by_values(each)) for each in table.series)
            ends = (first + count for first, count in found if count)
            self._undated_ends[table] = max(ends, default=None)
        end = self._undated_ends[table]
        return 0 if end is None else max(0, end - series.first)

    def reach_by_date(self, series: Series) -> int:
        """Up to the end of each stretch that overlaps it, of whichever series."""
        return int(self._ends[self._firsts < series.end].max(initial=series.first)) - series.first

    def _reach_by_values(self, series: Series) -> int:
        hashes = _hashes(series.values)
        places = np.flatnonzero(np.isin(hashes, self._marks))[::-1]
        earliest = dict(zip(hashes[places].tolist(), places.tolist(), strict=True))
        return max((place + self._lengths[mark] for mark, place in earliest.items()), default=0)


def _hashes(values: np.ndarray) -> np.ndarray:
    """One for each run of values, rounded since saving again may. 0 if they are all alike."""
    mantissas, exponents = np.frexp(np.nan_to_num(np.pad(values, (0, max(0, _RUN - len(values))))))
    rounded = (np.rint(mantissas * 2**20).astype(np.int64) * 4096 + exponents).view(np.uint64)
    runs = np.lib.stride_tricks.sliding_window_view(rounded, _RUN)
    return (runs @ _MIXERS >> np.uint64(12)) * (runs.min(axis=1) < runs.max(axis=1))
