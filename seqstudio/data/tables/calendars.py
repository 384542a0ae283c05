"""Calendars, which map times to evenly spaced positions, and finding the one that times follow."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from seqstudio.core.wording import counted

SECOND, MINUTE, HOUR, DAY, WEEK = 1000, 60_000, 3_600_000, 86_400_000, 604_800_000
MONDAY = 4 * DAY  # 1970 began on a Thursday.
_DAYS_IN_A_YEAR = 365.2425
_LEAST_DAYS_IN_A_YEAR = 100
_MONTH_STARTS = np.cumsum([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_LAST_DAY = 31
_LEAST_FILLED_SHARE, _LEAST_PERIODS = 0.7, 8


class Calendar(ABC):
    """A map between times and the evenly spaced positions that models work on.

    Times are `datetime64[ms]`, except in `Steps`, where they are plain numbers.
    """

    @abstractmethod
    def positions(self, times: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def times(self, positions: np.ndarray) -> np.ndarray: ...

    @property
    @abstractmethod
    def step(self) -> str:
        """The length of a step, in words: "1 month"."""

    def unit(self, count: int) -> str:
        """The word that follows a number of steps: "months", or "× 10 minutes"."""
        number, _, name = self.step.partition(" ")
        if number != "1" or " " in name:
            return f"× {self.step.partition(', ')[0]}"
        return name if count == 1 else f"{name}s"

    def holding(self, times: np.ndarray) -> np.ndarray:
        """The positions of the steps whose periods hold these times."""
        return self.positions(times)

    @property
    def seasons(self) -> tuple[int, ...]:
        """The cycles to expect, in steps, shortest first."""
        return ()

    def cycle_length(self, season: int) -> float:
        """A season in steps, exactly: a year is not a whole number of days or weeks."""
        return season

    def phases(self, positions: np.ndarray, season: int, origin: int) -> np.ndarray:
        """Each step's index in the season.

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
        """The positions' times in ISO 8601."""
        return np.datetime_as_string(self.times(positions), unit="D").tolist()

    def position(self, label: str) -> int:
        """The position of the step that holds a time, written as `labels` writes them."""
        wall_clock = re.sub(r"[+-]\d\d:\d\d$", "", label)
        return int(self.positions(np.array([wall_clock], "datetime64[ms]"))[0])


@dataclass(frozen=True)
class Steps(Calendar):
    """Numbered rows, for a table with no dates."""

    origin: float = 1
    size: float = 1

    def positions(self, times: np.ndarray) -> np.ndarray:
        return np.rint((times - self.origin) / self.size).astype(np.int64)

    def times(self, positions: np.ndarray) -> np.ndarray:
        return self.origin + positions * self.size

    @property
    def step(self) -> str:
        return "1 row"

    def unit(self, count: int) -> str:
        return "step" if count == 1 else "steps"

    def year_before(self, position: int) -> None:
        return None

    def labels(self, positions: np.ndarray) -> list[str]:
        return [f"{time:.12g}" for time in self.times(positions)]

    def position(self, label: str) -> int:
        return int(self.positions(np.array([float(label)]))[0])


@dataclass(frozen=True)
class Months(Calendar):
    """Steps of `size` months, each dated on `day` of its first month, or on its last day."""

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

    def holding(self, times: np.ndarray) -> np.ndarray:
        # A week is dated by its first day if that is a Monday, and by its last if Friday to Sunday.
        by_last_day = self.size % WEEK == 0 and (self.phase - MONDAY) % WEEK >= 4 * DAY
        start = self.phase - self.phase % DAY if self.size >= DAY else self.phase
        return (times.astype(np.int64) - start + by_last_day * (self.size - DAY)) // self.size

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

    def unit(self, count: int) -> str:
        return "working day" if count == 1 else "working days"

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
    """Each time's day of the month, from 1."""
    return (times.astype("datetime64[D]") - times.astype("datetime64[M]")).astype(np.int64) + 1


def period_calendar(name: str, offset_minutes: int | None) -> Calendar:
    """The calendar whose positions are whole hours, days, weeks and so on."""
    months = {"month": 1, "quarter": 3, "year": 12}
    if name in months:
        return Months(months[name])
    size, phase = {"hour": (HOUR, 0), "day": (DAY, 0), "week": (WEEK, MONDAY)}[name]
    return Fixed(size, phase, offset_minutes)


def find_calendar(times: np.ndarray, offset_minutes: int | None) -> Calendar | None:
    """The calendar that these times follow, gaps allowed. None if they follow none."""
    distinct = sorted_distinct(times)
    if times.dtype.kind != "M":
        size = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 1
        return Steps(float(distinct[0]), size)
    if len(distinct) < 2:
        return Fixed(DAY)
    gaps = np.diff(distinct).view(np.int64)
    usual = _mode(gaps)
    in_whole_weeks = usual % WEEK == 0 and len(gaps) > 1 and (gaps % usual == 0).all()
    if gaps.min() >= 25 * DAY and not in_whole_weeks:
        return _monthly_calendar(distinct)
    if gaps.min() >= 12 * DAY and (halves := _half_monthly_calendar(distinct)):
        return halves
    clocks = sorted_distinct(distinct.view(np.int64) % DAY)
    if usual == DAY and len(clocks) == 1:
        seen = np.bincount((distinct.astype(np.int64) - MONDAY) // DAY % 7, minlength=7)
        mask = "".join("1" if days else "0" for days in seen)
        # One absence is a gap. A weekday is left out if it is absent twice, or is the weekend.
        least_days = 7 if mask == "1111100" else 14
        if "0" in mask and distinct[-1] - distinct[0] >= np.timedelta64(least_days, "D"):
            return Weekdays(mask, Fixed(DAY, int(clocks[0]), offset_minutes))
    if usual < DAY and (hours := _opening_hours_calendar(distinct, clocks, usual, offset_minutes)):
        return hours
    return _fixed_calendar(distinct.view(np.int64), gaps, usual, offset_minutes)


def is_uneven(distinct: np.ndarray) -> bool:
    """Whether sorted times follow no calendar, or miss most of its steps."""
    if not (calendar := find_calendar(distinct, None)):
        return True
    return len(distinct) > 1 and bool(np.mean(np.diff(calendar.positions(distinct)) == 1) < 0.5)


def is_periodic(times: np.ndarray) -> bool:
    """Whether the times already name weeks, months or years."""
    distinct = sorted_distinct(times)
    return not (np.diff(distinct).astype(np.int64) < WEEK).any() and not is_uneven(distinct)


def resampling_period(times: np.ndarray) -> str:
    """The shortest period in which something usually happens, if that leaves enough of them."""
    span = np.ptp(times).astype(np.int64)
    if span < WEEK and (times.astype(np.int64) % DAY).any():
        return "hour"
    next_lengths = {"day": WEEK, "week": 30 * DAY, "month": 91 * DAY, "quarter": 365 * DAY}
    for name, longer in next_lengths.items():
        positions = period_calendar(name, None).positions(times)
        busy = len(sorted_distinct(positions)) >= _LEAST_FILLED_SHARE * (np.ptp(positions) + 1)
        if busy or span < _LEAST_PERIODS * longer:
            return name
    return "year"


def _monthly_calendar(times: np.ndarray) -> Calendar | None:
    months = times.astype("datetime64[M]")
    steps = np.diff(months).astype(np.int64)
    if not steps.all():
        return None
    size = int(np.gcd.reduce(steps))
    days = day_of_month(times)
    at_end = (times + np.timedelta64(4, "D")).astype("datetime64[M]") > months
    day = _LAST_DAY if at_end.all() and len(set(days)) > 1 else _mode(days)
    phase = int(months[0].astype(np.int64)) % size
    return Months(size, phase, _LAST_DAY if _on_last_day(times).all() else day)


def _opening_hours_calendar(
    times: np.ndarray, clocks: np.ndarray, usual: int, offset: int | None
) -> Calendar | None:
    if DAY % usual or (np.diff(clocks) % usual).any() or len(clocks) > 0.9 * DAY / usual:
        return None
    dates = sorted_distinct(times.astype("datetime64[D]")).astype("datetime64[ms]")
    if len(dates) < 3 or len(times) < 0.7 * len(dates) * len(clocks):
        return None
    days = find_calendar(dates, None)
    if days != Fixed(DAY, slack=DAY // 2) and not isinstance(days, Weekdays):
        return None
    within = Fixed(usual, int(clocks[0]) % usual, offset)
    open_days = days if isinstance(days, Weekdays) else Fixed(DAY)
    return OpeningHours(open_days, tuple(clocks.tolist()), within)


def _half_monthly_calendar(times: np.ndarray) -> Calendar | None:
    days = np.unique(np.where(_on_last_day(times), _LAST_DAY, day_of_month(times))).tolist()
    return HalfMonths((days[0], days[1])) if len(days) == 2 and len(times) > 4 else None


def _on_last_day(times: np.ndarray) -> np.ndarray:
    return day_of_month(times + np.timedelta64(1, "D")) == 1


def _fixed_calendar(
    times: np.ndarray, gaps: np.ndarray, usual: int, offset: int | None
) -> Calendar | None:
    if np.mean(gaps % usual == 0) < 0.9:
        # A logger's clock jitters: look for a round step near the typical gap.
        typical = float(np.median(gaps))
        unit = next((u for u in (WEEK, DAY, HOUR, MINUTE, SECOND) if typical >= 0.9 * u), 1)
        usual = round(typical / unit) * unit
    phase = _mode(times % usual)
    calendar = Fixed(usual, phase, offset, slack=usual // 2)
    positions = calendar.positions(times)
    on_time = np.mean((times - phase + usual // 5) % usual <= 2 * (usual // 5))
    steps = np.diff(positions)
    filled = (1 + np.count_nonzero(steps)) / (positions[-1] - positions[0] + 1)
    return calendar if on_time >= 0.9 and (filled >= 0.2 or np.mean(steps == 1) >= 0.8) else None


def _mode(values: np.ndarray) -> int:
    if 2 * np.count_nonzero(values == (middle := values[len(values) // 2])) > len(values):
        return int(middle)  # With no sorted copy of a million values.
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def sorted_distinct(values: np.ndarray) -> np.ndarray:
    """The distinct values in order. `np.unique` takes twenty times as long on a million times."""
    if (values[1:] > values[:-1]).all():
        return values
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]
