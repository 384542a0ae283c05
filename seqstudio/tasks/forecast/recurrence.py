"""Telling a one-off from what comes back: Christmas, Easter, a summer closure or a pay day."""

from datetime import date
from functools import cache

import numpy as np
from dateutil.easter import easter

from seqstudio.data.tables.calendars import Calendar, Months, Steps

_YEAR, _MONTH, _LUNAR_MONTH = 365.2425, 30.437, 29.5306
_TURNS = (-1, 1, -2, 2, -3, 3, -4, 4)
_CYCLES_COMPARED = 4
# A like swing in another cycle is at least this share of the one in question.
_ALIKE = 0.5
# From carnival to Corpus Christi, in days from Easter.
_EASTER_FEASTS = range(-52, 63)
_LUNAR_NEW_YEAR = (1, 15), (2, 28)
_FESTIVE_PEAKS, _FESTIVE_LULL = ((11, 18), (12, 26)), ((12, 19), (1, 6))
# The first quarter's feasts fall in one of two months.
_OTHER_MONTH = {1: 1, 2: -1, 3: 1, 4: -1}


@cache
def step_days(calendar: Calendar) -> float:
    """The mean length of a step in days. 0 with no dates."""
    if isinstance(calendar, Steps):
        return 0
    first = int(calendar.positions(np.array(["2020-01-06"], "M8[ms]"))[0])
    count = 120 if isinstance(calendar, Months) else 10_080
    times = calendar.times(np.array([first, first + count]))
    return float((times[1] - times[0]) / np.timedelta64(1, "D")) / count


class Recurrence:
    """Compares a span of a history with the same time in other years, months or seasons."""

    def __init__(
        self, values: np.ndarray, first: int, calendar: Calendar, season: int, flank: int
    ) -> None:
        """`values` still hold the yearly season. `first` is the position of the first."""
        self._values, self._first, self._calendar = values, first, calendar
        self._season, self._flank, self._days = season, flank, step_days(calendar)

    def swing(self, start: int, stop: int, lasting: bool) -> float:
        """How far a span is above the steps round it or, if `lasting`, above those before it."""
        return float(self._swings(start, stop, lasting, np.zeros(1, int))[0])

    def comes_back(self, start: int, stop: int, lasting: bool) -> bool | None:
        """Whether half of the other cycles swing alike. None if no other year shows this time."""
        own = self.swing(start, stop, lasting)
        yearly = self._alike(start, stop, lasting, own, self._other_years(start))
        if not yearly and 0 < self._days < 2 and (stop - start) * self._days < 7:
            months = [np.rint(turn * _MONTH) + np.arange(-2, 3) for turn in _TURNS]
            if self._alike(start, stop, lasting, own, [self._steps(each) for each in months]):
                return True
        return yearly

    def is_festive(self, start: int, stop: int, rises: bool) -> bool:
        """Whether it is a peak in the weeks before Christmas, or a lull in those round it."""
        if not self._days or self._days > _YEAR / 2:
            return False
        first, last = ((day.month, day.day) for day in map(self._date, (start, stop - 1)))
        if isinstance(self._calendar, Months):
            return rises and first[0] >= (11 if self._calendar.size == 1 else 10)
        opens, closes = _FESTIVE_PEAKS if rises else _FESTIVE_LULL
        if rises:
            return first <= closes and last >= opens
        return all(day >= opens or day <= closes for day in (first, last))

    def _alike(
        self, start: int, stop: int, lasting: bool, own: float, cycles: list[np.ndarray]
    ) -> bool | None:
        if not cycles or not own:
            return None
        shares = self._swings(start, stop, lasting, np.concatenate(cycles)) / own
        firsts = np.cumsum([0, *map(len, cycles[:-1])])
        best = np.fmax.reduceat(shares, firsts)
        best = best[~np.isnan(best)][:_CYCLES_COMPARED]
        return bool(np.mean(best >= _ALIKE) >= 0.5) if len(best) else None

    def _swings(self, start: int, stop: int, lasting: bool, offsets: np.ndarray) -> np.ndarray:
        around = np.arange(start - self._flank, start)
        if not lasting:
            around = np.append(around, np.arange(stop, stop + self._flank))
        return self._medians(np.arange(start, stop), offsets) - self._medians(around, offsets)

    def _medians(self, steps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The median of the known values at these steps, moved by each offset."""
        moved = offsets[:, None] + steps
        inside = (moved >= 0) & (moved < len(self._values))
        ordered = np.sort(np.where(inside, self._values.take(moved, mode="clip"), np.nan))
        counts, rows = (~np.isnan(ordered)).sum(axis=1), np.arange(len(offsets))
        return (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2

    def _other_years(self, index: int) -> list[np.ndarray]:
        """For each other year, nearest first, the offsets at which the same occasion may fall."""
        if not self._days or self._days > _YEAR / 2:
            return [np.array([turn * self._season]) for turn in _TURNS if self._season > 1]
        day, reach = self._date(index), len(self._values) * self._days / _YEAR + 0.1
        turns = [turn for turn in _TURNS if abs(turn) < reach and 1 < day.year + turn < 9999]
        if isinstance(self._calendar, Months):
            size = self._calendar.size
            moved = {0, _OTHER_MONTH.get(day.month, 0) if size == 1 else 0}
            return [np.array([round(turn * 12 / size) + each for each in moved]) for turn in turns]
        return [self._steps(_same_occasions(day, turn)) for turn in turns]

    def _steps(self, days: np.ndarray) -> np.ndarray:
        return np.rint(days / self._days).astype(int)

    def _date(self, index: int) -> date:
        day = self._calendar.times(np.array([self._first + index])).astype("M8[D]")
        return day.clip(np.datetime64(date.min), np.datetime64(date.max))[0].item()


def _same_occasions(day: date, years: int) -> np.ndarray:
    """How many days away the same occasion may be, so many years on: by date, weekday or moon."""
    exact = years * _YEAR
    days = [np.floor(exact), np.ceil(exact), *(7 * (round(exact / 7) + np.arange(-1, 2)))]
    if (day - (feast := easter(day.year))).days in _EASTER_FEASTS:
        days.append((easter(day.year + years) - feast).days)
    if _LUNAR_NEW_YEAR[0] <= (day.month, day.day) <= _LUNAR_NEW_YEAR[1]:
        moons = exact // _LUNAR_MONTH
        days += [round(moons * _LUNAR_MONTH), round((moons + 1) * _LUNAR_MONTH)]
    return np.array(days)
