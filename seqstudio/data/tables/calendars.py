"""Calendars: the link between times and the evenly spaced positions that models work on."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from seqstudio.core.wording import counted

SECOND, MINUTE, HOUR, DAY, WEEK = 1000, 60_000, 3_600_000, 86_400_000, 604_800_000
MONDAY = 4 * DAY  # 1970 began on a Thursday.
_DAYS_IN_A_YEAR = 365.2425
_LEAST_DAYS_IN_A_YEAR = 100
_MONTH_STARTS = np.cumsum([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])


class Calendar(ABC):
    """Times are `datetime64[ms]`, except in `Steps`, where they are plain numbers."""

    @abstractmethod
    def positions(self, times: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def times(self, positions: np.ndarray) -> np.ndarray: ...

    @property
    @abstractmethod
    def step(self) -> str:
        """In words: "1 month"."""

    @property
    def seasons(self) -> tuple[int, ...]:
        """The cycles to expect, in steps, shortest first."""
        return ()

    def cycle_length(self, season: int) -> float:
        """A season in steps, exactly: a year is not a whole number of days or weeks."""
        return season

    def phases(self, positions: np.ndarray, season: int, origin: int) -> np.ndarray:
        """Each step's place in the season.

        In a year of days that is its date. A year of weeks is a little over 52, so each earlier
        year is lined up with the one from `origin` on, to the nearest week.
        """
        length = self.cycle_length(season)
        if length == season or season < _LEAST_DAYS_IN_A_YEAR:
            turns = np.floor((positions - origin + 0.5) / length)
            return (positions - origin - np.rint(turns * length).astype(int)).clip(0, season - 1)
        times = self.times(positions)
        return _MONTH_STARTS[times.astype("M8[M]").astype(int) % 12] + day_of_month(times) - 1

    def year_before(self, position: int) -> int | None:
        """The position a year earlier; for weeks and less, on the same day of the week."""
        then = self.times(np.array([position])) - np.timedelta64(52 * WEEK, "ms")
        return int(self.positions(then)[0])

    @property
    def usual_horizon(self) -> int:
        first = self.seasons[0] if self.seasons else 10
        return 2 * first if first < 10 else min(first, 144)

    def labels(self, positions: np.ndarray) -> list[str]:
        """ISO 8601."""
        return np.datetime_as_string(self.times(positions), unit="D").tolist()


@dataclass(frozen=True)
class Steps(Calendar):
    origin: float = 1
    size: float = 1

    def positions(self, times: np.ndarray) -> np.ndarray:
        return np.rint((times - self.origin) / self.size).astype(np.int64)

    def times(self, positions: np.ndarray) -> np.ndarray:
        return self.origin + positions * self.size

    @property
    def step(self) -> str:
        return "1 row"

    def year_before(self, position: int) -> None:
        return None

    def labels(self, positions: np.ndarray) -> list[str]:
        return [f"{time:.12g}" for time in self.times(positions)]


@dataclass(frozen=True)
class Months(Calendar):
    size: int
    phase: int = 0
    day: int = 1

    def positions(self, times: np.ndarray) -> np.ndarray:
        return (times.astype("datetime64[M]").astype(np.int64) - self.phase) // self.size

    def times(self, positions: np.ndarray) -> np.ndarray:
        months = (positions * self.size + self.phase).astype("datetime64[M]")
        last = (months + 1).astype("datetime64[D]") - 1
        return np.minimum(months.astype("datetime64[D]") + self.day - 1, last).astype("M8[ms]")

    @property
    def step(self) -> str:
        if self.size % 12 == 0:
            return counted(self.size // 12, "year")
        return "1 quarter" if self.size == 3 else counted(self.size, "month")

    @property
    def seasons(self) -> tuple[int, ...]:
        return (12 // self.size,) if self.size < 12 and 12 % self.size == 0 else ()

    @property
    def usual_horizon(self) -> int:
        return super().usual_horizon if self.seasons else 5

    def year_before(self, position: int) -> int | None:
        return position - self.seasons[0] if self.seasons else None


@dataclass(frozen=True)
class HalfMonths(Calendar):
    """Two days in each month, such as the 1st and the 15th."""

    days: tuple[int, int]

    def positions(self, times: np.ndarray) -> np.ndarray:
        return 2 * Months(1).positions(times) + (day_of_month(times) > self.days[0])

    def times(self, positions: np.ndarray) -> np.ndarray:
        first, second = (Months(1, day=day).times(positions // 2) for day in self.days)
        return np.where(positions % 2, second, first)

    @property
    def step(self) -> str:
        return "half a month"

    @property
    def seasons(self) -> tuple[int, ...]:
        return (24,)

    def year_before(self, position: int) -> int:
        return position - 24


@dataclass(frozen=True)
class Fixed(Calendar):
    """Steps of `size` milliseconds. With an `offset`, times are wall-clock times at that offset."""

    size: int
    phase: int = 0
    offset_minutes: int | None = None
    slack: int = 0
    """How early a reading may be and still belong to a step."""

    def positions(self, times: np.ndarray) -> np.ndarray:
        return (times.astype(np.int64) - self.phase + self.slack) // self.size

    def times(self, positions: np.ndarray) -> np.ndarray:
        return (positions * self.size + self.phase).astype("datetime64[ms]")

    @property
    def step(self) -> str:
        units = {WEEK: "week", DAY: "day", HOUR: "hour", MINUTE: "minute", SECOND: "second"}
        unit = next((unit for unit in units if self.size % unit == 0), 1)
        return counted(self.size // unit, units.get(unit, "millisecond"))

    @property
    def seasons(self) -> tuple[int, ...]:
        if self.size >= DAY:
            return {DAY: (7, 365), WEEK: (52,), 2 * WEEK: (26,)}.get(self.size, ())
        cycles = (cycle // self.size for cycle in (DAY, WEEK) if cycle % self.size == 0)
        return tuple(steps for steps in cycles if steps <= 1440)

    def cycle_length(self, season: int) -> float:
        year = _DAYS_IN_A_YEAR * DAY / self.size
        return year if abs(year - season) < 1 else season

    def labels(self, positions: np.ndarray) -> list[str]:
        offset = self.offset_minutes
        if offset is None and self.size % DAY == 0 and self.phase % DAY == 0:
            return super().labels(positions)
        whole_seconds = self.size % SECOND == 0 and self.phase % SECOND == 0
        texts = np.datetime_as_string(self.times(positions), unit="s" if whole_seconds else "ms")
        if offset is None:
            return texts.tolist()
        zone = f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"
        return [text + zone for text in texts.tolist()]


@dataclass(frozen=True)
class Weekdays(Calendar):
    """Only some days of each week, such as Monday to Friday: "1111100"."""

    mask: str
    daily: Fixed
    """All days, at the same time of day."""

    def positions(self, times: np.ndarray) -> np.ndarray:
        return np.busday_count("1000-01-01", times.astype("datetime64[D]"), self.mask)

    def times(self, positions: np.ndarray) -> np.ndarray:
        return self.daily.times(self._days(positions))

    def labels(self, positions: np.ndarray) -> list[str]:
        return self.daily.labels(self._days(positions))

    def _days(self, positions: np.ndarray) -> np.ndarray:
        return np.busday_offset("1000-01-01", positions, "forward", self.mask).astype(np.int64)

    @property
    def step(self) -> str:
        return f"1 day, {self.mask.count('1')} days a week"

    @property
    def seasons(self) -> tuple[int, ...]:
        days = self.mask.count("1")
        return days, round(days * _DAYS_IN_A_YEAR / 7)

    def cycle_length(self, season: int) -> float:
        return self.seasons[0] * _DAYS_IN_A_YEAR / 7 if season == self.seasons[1] else season


@dataclass(frozen=True)
class OpeningHours(Calendar):
    """The same few times of day, in milliseconds, on each of `days`."""

    days: Calendar
    clocks: tuple[int, ...]
    within: Fixed
    """All times at this step, closed hours too."""

    def positions(self, times: np.ndarray) -> np.ndarray:
        slots = np.searchsorted(self.clocks, times.astype(np.int64) % DAY)
        return self.days.positions(times) * len(self.clocks) + slots

    def times(self, positions: np.ndarray) -> np.ndarray:
        days, slots = np.divmod(positions, len(self.clocks))
        return self.days.times(days) + np.array(self.clocks, "timedelta64[ms]")[slots]

    def labels(self, positions: np.ndarray) -> list[str]:
        return self.within.labels(self.within.positions(self.times(positions)))

    @property
    def step(self) -> str:
        return f"{self.within.step}, {len(self.clocks)} times a day"

    @property
    def seasons(self) -> tuple[int, ...]:
        return len(self.clocks), len(self.clocks) * self.days.seasons[0]


def day_of_month(times: np.ndarray) -> np.ndarray:
    return (times.astype("datetime64[D]") - times.astype("datetime64[M]")).astype(np.int64) + 1


def period_calendar(name: str, offset_minutes: int | None) -> Calendar:
    """The calendar whose positions are whole hours, days, weeks and so on."""
    months = {"month": 1, "quarter": 3, "year": 12}
    if name in months:
        return Months(months[name])
    size, phase = {"hour": (HOUR, 0), "day": (DAY, 0), "week": (WEEK, MONDAY)}[name]
    return Fixed(size, phase, offset_minutes)
