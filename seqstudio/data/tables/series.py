"""What reading a table gives: evenly spaced series, and their seasons."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from seqstudio.core.errors import Question, UserError
from seqstudio.core.wording import counted, listed
from seqstudio.data.dataset import Preview
from seqstudio.data.tables.calendars import Calendar

_LONGEST_SEASON = 400
_LEAST_CORRELATION = 0.3
_SERIES_TO_SAMPLE = 25
_HOURS_IN_A_DAY, _HOURS_IN_A_WEEK = 24, 168
# A mark on one month of all series must not bring back those that have stopped.
_MARKED_SHARE_OF_A_PAUSE = 0.75

Kind = Literal["amount", "stock", "running total", "reading"]
"""What values measure. Amounts, such as sales, add up over series and over time. Stocks and running
totals add up over series only. Readings, such as temperatures, prices and shares, never do."""


class MarkedSpan(NamedTuple):
    """Calendar positions that the user has said are not typical, or are."""

    start: int
    stop: int
    typical: bool = False
    as_it_is: bool = False
    """Whether a change of level well inside a typical span is left in the history too."""


@dataclass(frozen=True, eq=False)
class Covariate:
    """Values beside a series that help to forecast it, and may be known ahead."""

    name: str
    column: str
    """Where it comes from. A column of words gives a covariate for each word."""
    values: np.ndarray
    """They start where the series does, and are NaN where missing."""
    lead: int = 0
    """For how many steps past the series' end it is known. A backtest gets no more than that."""
    labels: Mapping[int, str] = field(default_factory=dict)
    """Of holidays, their names at each calendar position, with semicolons between several."""

    def as_of(self, origin: int, start: int, stop: int) -> np.ndarray:
        """The values from `start` to `stop` as they were known at `origin`."""
        known = self.values[start : min(stop, origin + self.lead)]
        return np.pad(known, (0, stop - start - len(known)), constant_values=np.nan)


@dataclass(frozen=True, eq=False)
class Series:
    """One evenly spaced series of values, with its covariates."""

    name: str
    values: np.ndarray
    """NaN where a value is missing. The first value is never missing."""
    first: int
    """The calendar position of the first value."""
    covariates: tuple[Covariate, ...] = ()
    scored_from: int | None = None
    """In held-out data, where it starts. Earlier values are only there as history."""
    column: str = ""
    """What it measures: its values' column, as a rule. Series add up only if they share this."""
    keys: tuple[str, ...] = ()
    """Its value in each of the table's key columns."""
    kind: Kind = "amount"
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """What it can never pass, such as 0 and 100 for a share."""
    gap: int = 0
    """The steps from its end to its first forecast, so that it covers the same dates as others."""
    stopped: bool = False
    """Whether its values ended, or turned to zeros, so long ago that no more is expected of it.

    Marking the time since then as not typical undoes that.
    """
    marks: tuple[MarkedSpan, ...] = ()
    """Where they overlap, the later one holds."""

    def __post_init__(self) -> None:
        if self.stopped and self.marks:
            pause = self.marked(self.active_length, len(self.values) + self.gap)[0]
            if pause.any() and pause.mean() >= _MARKED_SHARE_OF_A_PAUSE:
                object.__setattr__(self, "stopped", False)

    @property
    def active_length(self) -> int:
        """The number of its values, less the zeros that an amount ends in."""
        active = np.flatnonzero(np.nan_to_num(self.values))
        return int(active[-1]) + 1 if self.kind == "amount" and len(active) else len(self.values)

    @property
    def end(self) -> int:
        """The calendar position after the last value."""
        return self.first + len(self.values)

    def positions(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self.first + np.arange(start, len(self.values) if stop is None else stop)

    def history(self, stop: int | None = None) -> np.ndarray:
        """The values before `stop`, with gaps filled from those values alone."""
        return interpolated(self.values[:stop])

    def marked(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """For the steps between two indices, which are marked as not typical, and which as so."""
        state = np.zeros(stop - start, np.int8)
        for mark in self.marks:
            first, last = (max(at - self.first - start, 0) for at in (mark.start, mark.stop))
            state[first:last] = 1 if mark.typical else -1
        return state < 0, state > 0

    def typical_values(self) -> np.ndarray:
        """The values, with NaN for those that are marked as not typical."""
        if not self.marks:
            return self.values
        return np.where(self.marked(0, len(self.values))[0], np.nan, self.values)


def varies(values: np.ndarray) -> bool:
    """Whether the values that are not missing differ at all."""
    known = values[~np.isnan(values)]
    return len(known) > 0 and bool(np.ptp(known))


def interpolated(values: np.ndarray) -> np.ndarray:
    """The values with their gaps filled linearly."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) in (0, len(values)):
        return values
    return np.interp(np.arange(len(values)), known, values[known])


@dataclass(frozen=True, eq=False)
class Table:
    """The series of one file, on one calendar, with all that was decided in reading them."""

    series: Sequence[Series]
    calendar: Calendar
    seasons: tuple[int, ...]
    time_column: str
    repairs: Sequence[str] = ()
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    detected: Mapping[str, str] = field(default_factory=dict)
    """For the settings that can be left to the reader, what it made of them."""
    excerpt: Sequence[Sequence[str]] = ((),)
    """Headings that say what each column was taken for, and the first rows under them."""
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The columns in use, by the setting that names them."""
    planned: int = 0
    """How many of the steps to forecast have their covariates filled in."""
    horizon: int = 0
    """How far ahead the user wants to look, in steps; 0 if they have not said."""
    keys: tuple[str, ...] = ()
    """The columns that tell series apart or gather them, in the file's order."""

    @property
    def usual_horizon(self) -> int:
        return self.planned or self.calendar.usual_horizon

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
            for covariate in each.covariates:
                digest.update(covariate.name.encode() + covariate.values.tobytes())
        return digest.hexdigest()

    def preview(self) -> Preview:
        rows = []
        for each in self.series[:50]:
            start, end = self.calendar.labels(each.positions()[[0, -1]])
            missing = int(np.isnan(each.values).sum())
            rows.append((each.name, start, end, f"{len(each.values) - missing:,}", f"{missing:,}"))
        timing = f"by “{self.time_column}”" if self.time_column else "with no times"
        season = f"season {listed(self.seasons)}" if self.seasons else "no season"
        summary = f"{self.size()} {timing}; step {self.calendar.step}; {season}"
        covariates = dict.fromkeys(c.name for each in self.series[:50] for c in each.covariates)
        summary += f"; drivers {listed(covariates)}." if covariates else "."
        return Preview(
            summary, ["Series", "From", "To", "Values", "Missing"], rows, choices=self.choices
        )


class UnreadTableError(UserError):
    """A question or refusal about a file whose cells could be parsed, with a preview of them."""

    # Unpickling passes the message alone, and then restores the attributes.
    def __init__(
        self,
        message: str,
        question: Question | None = None,
        excerpt: Sequence[Sequence[str]] = (),
        columns: Sequence[str] = (),
    ) -> None:
        super().__init__(message, question)
        self.excerpt, self.columns = excerpt, columns


def usable_seasons(seasons: Sequence[int], length: int) -> tuple[int, ...]:
    """The seasons that a series can show: the first, and others that it holds about twice."""
    return tuple(s for index, s in enumerate(seasons) if not index or length >= 1.9 * s)


def find_seasons(series: Sequence[Series]) -> tuple[int, ...]:
    """The season that most of the series show, for a table with no dates to suggest one."""
    sample = series[:: 1 + len(series) // _SERIES_TO_SAMPLE]
    votes = Counter(season for each in sample for season in _find_season(each.history()))
    seasons = [season for season, count in votes.most_common(1) if 5 * count >= len(sample)]
    if seasons == [_HOURS_IN_A_DAY]:
        seasons.append(_HOURS_IN_A_WEEK)
    return usable_seasons(seasons, max(len(each.values) for each in series))


def _find_season(values: np.ndarray) -> tuple[int, ...]:
    """The first lag at which the series' changes clearly repeat, if there is one."""
    changes = np.diff(values[-10 * _LONGEST_SEASON :])
    changes = changes - changes.mean() if len(changes) else changes
    longest = min(_LONGEST_SEASON, len(changes) // 3)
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
