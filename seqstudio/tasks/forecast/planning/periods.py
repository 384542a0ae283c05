"""Grouping a calendar's steps into days, weeks, months, quarters or years, and naming them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.data.tables.calendars import DAY, MONDAY, WEEK, Calendar, Fixed, Months, Steps
from seqstudio.tasks.forecast.planning.plan import Per
from seqstudio.tasks.forecast.recurrence import step_days

_CALENDARS: dict[Per, Calendar] = {
    "day": Fixed(DAY),
    "week": Fixed(WEEK, MONDAY),
    "month": Months(1),
    "quarter": Months(3),
    "year": Months(12),
}
_DAYS: dict[Per, float] = {"day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.2}
_FRIDAY = 4


@dataclass(frozen=True, eq=False)
class Periods:
    """Whole periods in a row. Each runs from its start up to its stop, as calendar positions."""

    starts: np.ndarray
    stops: np.ndarray
    calendar: Calendar
    """One with a step for each period."""
    numbers: np.ndarray
    """The periods' positions in that calendar."""

    @cached_property
    def labels(self) -> list[str]:
        """In ISO 8601, for files."""
        return self.calendar.labels(self.numbers)

    @cached_property
    def titles(self) -> list[str]:
        """For people: "Mar 2027", "Q1 2027"."""
        return step_titles(self.calendar, self.numbers)


def possible_periods(calendar: Calendar) -> list[Per]:
    """The calendar's own step, and the periods that hold several of them."""
    if isinstance(calendar, Steps):
        return ["step"]
    return ["step", *(per for per, days in _DAYS.items() if days > 1.5 * step_days(calendar))]


@lru_cache(maxsize=32)
def periods_between(calendar: Calendar, start: int, stop: int, per: Per = "step") -> Periods:
    """The periods that hold these positions. Those at the ends may reach past them."""
    if per == "step" or _is_own_step(calendar, per):
        steps = np.arange(start, stop)
        return Periods(steps, steps + 1, calendar, steps)
    if per not in possible_periods(calendar):
        raise UserError(f"Steps of {calendar.step} cannot be added up by {per}.")
    outer, margin = _CALENDARS[per], int(2 * _DAYS[per] / step_days(calendar)) + 2
    steps = np.arange(start - margin, stop + margin)
    numbers = outer.positions(_middles(calendar, steps))
    wanted = np.unique(numbers[margin:-margin])
    starts, stops = (steps[np.searchsorted(numbers, wanted + extra)] for extra in (0, 1))
    return Periods(starts, stops, outer, wanted)


def step_titles(calendar: Calendar, positions: np.ndarray) -> list[str]:
    """The steps' times as people write them."""
    if isinstance(calendar, Steps):
        return calendar.labels(positions)
    times = pd.DatetimeIndex(calendar.times(positions))
    if isinstance(calendar, Months):
        if calendar.size == 12 and set(times.month) <= {1, 12}:
            return [str(time.year) for time in times]
        if calendar.size == 3 and set(times.month % 3) <= {0, 1}:
            return [f"Q{time.quarter} {time.year}" for time in times]
        return [f"{time:%b %Y}" for time in times]
    days = step_days(calendar)
    weekday = "%a " if days < _DAYS["week"] else ""
    clock = "" if days >= 1 else " %H:%M:%S" if times.second.any() else " %H:%M"
    return [time.strftime(f"{weekday}{time.day} %b %Y{clock}") for time in times]


def _is_own_step(calendar: Calendar, per: Per) -> bool:
    return not isinstance(calendar, Steps) and 1 / 1.5 < _DAYS[per] / step_days(calendar) <= 1.5


def _middles(calendar: Calendar, positions: np.ndarray) -> np.ndarray:
    """The time that decides each step's period. A week goes to the month with most of its days."""
    times = calendar.times(positions)
    if isinstance(calendar, Fixed) and calendar.size % WEEK == 0:
        half = np.timedelta64(calendar.size // DAY // 2, "D")
        dated_by_last_day = times[0].item().weekday() >= _FRIDAY
        return times - half if dated_by_last_day else times + half
    return times
