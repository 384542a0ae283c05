"""What reading a table gives: evenly spaced series."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from seqstudio.core.task import Preview
from seqstudio.core.wording import counted, listed
from seqstudio.readers.tables.calendars import Calendar


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    values: np.ndarray
    """NaN where a value is missing. The first value is never missing."""
    first: int
    """The calendar position of the first value."""
    scored_from: int | None = None
    """In held-out data, where it starts. Earlier values are only there as history."""

    def positions(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self.first + np.arange(start, len(self.values) if stop is None else stop)

    def history(self, stop: int | None = None) -> np.ndarray:
        """The values before `stop`, with gaps filled from those values alone."""
        values = self.values[:stop]
        known = np.flatnonzero(~np.isnan(values))
        if len(known) == len(values):
            return values
        return np.interp(np.arange(len(values)), known, values[known])


@dataclass(frozen=True, eq=False)
class Table:
    series: Sequence[Series]
    calendar: Calendar
    seasons: tuple[int, ...]
    time_column: str
    repairs: Sequence[str] = ()
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    horizon: int = 0
    """How far ahead the user wants to look, in steps; 0 if they have not said."""

    @property
    def season(self) -> int:
        return self.seasons[0] if self.seasons else 1

    def only(self, series: Sequence[Series]) -> "Table":
        return replace(self, series=series, repairs=())

    def size(self) -> str:
        values = sum(np.count_nonzero(~np.isnan(each.values)) for each in self.series)
        return f"{counted(int(values), 'value')} in {counted(len(self.series), 'series', 'series')}"

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for each in self.series:
            digest.update(f"{each.name}\t{each.first}".encode() + each.values.tobytes())
        return digest.hexdigest()

    def preview(self) -> Preview:
        rows = []
        for each in self.series[:50]:
            start, end = self.calendar.labels(each.positions()[[0, -1]])
            missing = int(np.isnan(each.values).sum())
            rows.append((each.name, start, end, f"{len(each.values) - missing:,}", f"{missing:,}"))
        timing = f"by “{self.time_column}”" if self.time_column else "with no times"
        season = f"season {listed(self.seasons)}" if self.seasons else "no season"
        summary = f"{self.size()} {timing}; step {self.calendar.step}; {season}."
        return Preview(
            summary, ["Series", "From", "To", "Values", "Missing"], rows, choices=self.choices
        )
