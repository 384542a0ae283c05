"""Finding a history's stock-outs, spikes, dips and changes of level, and how to read its end."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from seqstudio.data.tables.options import HOLIDAYS
from seqstudio.data.tables.series import Series, Table, interpolated, varies
from seqstudio.tasks.forecast.expected import Fit, fit_expected, quantile
from seqstudio.tasks.forecast.recurrence import Recurrence, step_days

MIN_VALUES = 10
# In standard deviations: for a value to join a run, and for a run to be unusual.
_JOINS, _JOINS_NEAR_ZERO, _UNUSUAL, _UNUSUAL_NEAR_ZERO = 2.5, 1.5, 4.1, 3.2
_NEAR_ZERO = 0.25
# More runs one way than this, and than this share of the steps, are the series' own habit.
_FEW_RUNS, _HABIT_SHARE = 4, 0.05
_SHIFT_SIGMAS, _MIN_SHIFT = 4.5, 0.15
# At a time of year that was seen only once, a swing of under this factor may be the season.
_BEYOND_A_SEASON = 2.5
_INTERMITTENT_SHARE = 0.3
# A level is steady if it moves little more in half a window than in one step.
_STEADY = 1.5
# From this factor, or this many deviations about a steady level, a run is more than slight.
_LARGE, _VERY_UNUSUAL = 1.45, 7
# A run is sudden if it jumps by this share of its depth, between so many steps each side.
_SUDDEN, _EDGE = 0.6, 3


class Pace(NamedTuple):
    """How many steps things take, on a table's calendar."""

    window: int
    """The level is the median of so many."""
    stock_out: int
    """A fall to near zero is taken to pass, up to this length."""
    swing: int
    """So is any other rise or fall."""
    leap: float = 1.6
    """At the end of a series that wanders, the least factor that is not one more of its moves."""


class Run(NamedTuple):
    """Unusual steps in a row, by their indices."""

    start: int
    stop: int
    rises: bool
    near_zero: bool = False
    strength: float = 0
    slight: bool = False
    """Whether it is only worth a mention. Forecasts are better with such values left in."""


@dataclass(frozen=True, eq=False)
class Detection:
    """What is unusual in a history."""

    fit: Fit
    passing: list[Run]
    shifts: list[Run]
    """Changes of level, each with the first steps at its new level."""
    ending: Run | None
    """The one of either kind that reaches the end and could be the other."""


def pace_of(table: Table) -> Pace:
    """The pace of a table, from the length of its steps."""
    days = step_days(table.calendar)
    if not days:
        return Pace(max(13, min(2 * table.season + 1, 73)), 3, 1)
    if days < 0.9:
        day = min(round(1 / days), 288)
        return Pace(max(3 * day | 1, 29), 3 * day, day)
    for longest, pace in ((2, Pace(29, 28, 4)), (20, Pace(17, 8, 2)), (45, Pace(13, 3, 1))):
        if days < longest:
            return pace
    return Pace(9, 1, 1, 2 if days < 200 else 4)


@dataclass(frozen=True, eq=False)
class Detector:
    """Judges the values of a series from index `start` to `stop`, and looks at no later one."""

    table: Table
    series: Series
    start: int
    stop: int
    excluded: np.ndarray
    """For each of those steps, whether the user marked it as not typical."""
    typical: np.ndarray

    def detect(self) -> Detection:
        fit = self.fit(self.excluded)
        if not self._can_judge(fit):
            return Detection(fit, [], self._marked_shift(), None)
        shifts = self._shifts(fit)
        if long := self._long_stock_outs(fit, shifts):
            fit = self.fit(self.excluded | _mask(long, len(self.values)))
            shifts = self._shifts(fit, _mask(long, len(self.values)))
        steady = _is_steady(fit, self._pace.window // 2)
        runs = [self._weighed(fit, run, steady) for run in self._runs(fit)]
        shifts = [
            shift._replace(slight=not steady and shift.strength < self._pace.leap)
            for shift in _unpaired(shifts, runs)
        ]
        return self._with_ending(fit, runs, [shift for shift in shifts if not shift.slight])

    def fit(self, left_out: np.ndarray) -> Fit:
        # Zeros before a launch are no part of the level.
        unborn = np.arange(len(self.values)) < np.argmax(np.nan_to_num(self.values) != 0)
        if (np.isnan(self.values) | left_out | unborn).all():
            unborn[:] = False
        fit = fit_expected(
            self.values, self._season, self._pace.window, self._drivers, left_out | unborn
        )
        return replace(fit, quiet=fit.quiet | unborn, scores=np.where(unborn, 0, fit.scores))

    @cached_property
    def values(self) -> np.ndarray:
        return self.series.values[self.start : self.stop]

    @cached_property
    def _pace(self) -> Pace:
        return pace_of(self.table)

    @cached_property
    def _season(self) -> int:
        """The longest that was seen twice. The level follows a year of days by itself."""
        days, seen = step_days(self.table.calendar), len(self.values)
        seasons = [s for s in self.table.seasons if not (days < 2 and s * days > 300)]
        return max((season for season in seasons if seen >= 2 * season), default=1)

    @cached_property
    def _drivers(self) -> np.ndarray:
        columns = [each.as_of(self.stop, self.start, self.stop) for each in self.series.covariates]
        varied = [interpolated(each) for each in columns if varies(each)]
        return np.array(varied).T.reshape(len(self.values), len(varied))

    @cached_property
    def _holidays(self) -> np.ndarray:
        """Whole steps of holiday, on which anything may happen."""
        found = np.zeros(len(self.values), bool)
        for each in self.series.covariates:
            if each.column == HOLIDAYS and step_days(self.table.calendar) < 2:
                found |= each.as_of(self.stop, self.start, self.stop) > 0
        return found

    def _can_judge(self, fit: Fit) -> bool:
        """Not with few values, nor with intermittent demand, where zeros and lumps are usual."""
        known = ~np.isnan(self.values) & ~self.excluded
        own = self.values[known & ~fit.quiet]
        if len(own) < MIN_VALUES or not np.ptp(own) or _is_often_zero(own):
            return False
        # In a few cycles of a slow mover, chance alone makes many steps seem quiet.
        since_launch = np.where(known, self.values, np.nan)[np.argmax(~fit.quiet & known) :]
        often_zero = _is_often_zero(since_launch[~np.isnan(since_launch)])
        return not often_zero or _zeros_recur(since_launch, self._season)

    def _near_zero(self, fit: Fit) -> np.ndarray:
        if np.nanmin(self.values) < 0:
            return np.zeros(len(self.values), bool)
        return self.values <= _NEAR_ZERO * fit.expected

    def _runs(self, fit: Fit) -> list[Run]:
        """The runs that are far from what was expected, start and end sharply, and are one-offs."""
        scores, low = fit.scores, self._near_zero(fit)
        sides = np.sign(scores) * (np.abs(scores) > np.where(low, _JOINS_NEAR_ZERO, _JOINS))
        # A run carries on over a gap, a night or a holiday.
        skipped = np.isnan(self.values) | self.excluded | self._holidays | fit.quiet & (sides == 0)
        rows = np.flatnonzero(~skipped)
        if not sides[rows].any():
            return []
        scores, sides, low = scores[rows], sides[rows], low[rows]
        memory = _persistence(np.where(np.abs(scores) < _UNUSUAL, scores, 0))
        # Few values leave the noise in doubt, and many give chance more tries.
        caution, found = 1 + 3 / len(rows) + 0.06 * np.log(max(len(rows) / 100, 1)), []
        edges = [0, *(np.flatnonzero(np.diff(sides)) + 1).tolist(), len(rows)]
        leaning = [(start, stop) for start, stop in pairwise(edges) if sides[start]]
        for start, stop in chain(*(_parts(scores, low, *each) for each in leaning)):
            own, length = np.abs(scores[start:stop]), stop - start
            near_zero = bool(2 * np.count_nonzero(low[start:stop]) > length)
            together = own.mean() * np.sqrt(length / (1 + (length - 1) * max(memory, 0.15)))
            strength = max(float(own.max()), 0.9 * together)
            if strength > caution * (_UNUSUAL_NEAR_ZERO if near_zero else _UNUSUAL):
                run = Run(int(rows[start]), int(rows[stop - 1]) + 1, sides[start] > 0, near_zero)
                if _is_sharp(scores, start, stop) and not _is_gradual(fit, rows, start, stop):
                    found.append(run._replace(strength=strength))
        return _beyond_habit([run for run in found if self._is_one_off(fit, run)], len(rows))

    def _weighed(self, fit: Fit, run: Run, steady: bool) -> Run:
        """The run, marked as slight if the forecast should keep it."""
        known = np.flatnonzero(~np.isnan(self.values[run.start : run.stop])) + run.start
        factor = _factor(self.values[known].mean(), fit.expected[known].mean())
        # A factor means nothing of readings such as degrees, whose zero is arbitrary.
        if np.nanmin(self.values) < 0 or self.series.kind == "reading":
            large = run.strength > _VERY_UNUSUAL * (1 if steady else 2)
        elif steady:
            large = factor > _LARGE or (factor > 1.15 and run.strength > _VERY_UNUSUAL)
        else:
            large = factor > (self._pace.leap if run.stop == len(self.values) else _LARGE)
        return run._replace(slight=not large)

    def _is_one_off(self, fit: Fit, run: Run, lasting: bool = False) -> bool:
        """Whether it stands out from the steps round it, as that time of other years does not."""
        days, span = step_days(self.table.calendar), slice(run.start, run.stop)
        yearly = not days or self._season * days > 300
        plain = fit.link(self.values) - fit.effects if yearly else fit.adjusted
        flank = max(self._pace.window // 4, 2)
        first = self.series.first + self.start
        others = Recurrence(plain, first, self.table.calendar, self._season, flank)
        swing = others.swing(run.start, run.stop, lasting)
        if np.isnan(swing):  # Only a quiet time, such as the night, has nothing to compare with.
            return True
        if (swing > 0) != run.rises:
            return False
        if not lasting and yearly:
            # A peak that came a week later than last year leaves no dip behind.
            error = np.nanmean(fit.link(self.values[span]) - fit.link(fit.expected[span]))
            if abs(swing) < 0.4 * abs(error):
                return False
        if (comes_back := others.comes_back(run.start, run.stop, lasting)) is not None:
            return not comes_back
        if 0 < (run.stop - run.start) * days < 0.2:  # No feast or weekend is over in a few hours.
            return True
        # Left in, one busy day of the last week would lift the forecast, feast or not.
        just_now = run.rises and run.stop - run.start == 1 and run.start >= len(self.values) - 7
        if others.is_festive(run.start, run.stop, run.rises) and not (just_now and days < 2):
            return False
        if 0 < days < 0.9 and len(self.values) * days < 14:  # It may be the weekend.
            return False
        if days > 2 and self.table.seasons and np.nanmin(self.values) >= 0:
            before = fit.link.inverse(np.nanmedian(plain[span]) - swing + fit.effects[span])
            pair = np.nanmean(self.values[span]), before.mean()
            return bool(max(pair) > (_BEYOND_A_SEASON if days > 20 else 1.6) * min(pair))
        return True

    def _shifts(self, fit: Fit, left_out: np.ndarray | None = None) -> list[Run]:
        """The sharp steps from one level to another that last for half a window or more."""
        adjusted, half = fit.adjusted, self._pace.window // 2 | 1
        unused = np.isnan(adjusted) | self.excluded | self._holidays
        rows = np.flatnonzero(~unused if left_out is None else ~unused & ~left_out)
        if len(rows) < 3 * half:
            return []
        own = adjusted[rows]
        medians = median_filter(own, half)[half // 2 : len(own) - half // 2]
        before, after = medians[:-half], medians[half:]
        steps = after - before - quantile(after - before)
        noise = 1.05 * quantile(np.abs(np.diff(own)))
        least = max(_SHIFT_SIGMAS * 1.48 * quantile(np.abs(steps), 0.45), 3 * noise, 1e-9)
        sizes, found = np.abs(steps), []
        while sizes[peak := int(sizes.argmax())] > least:
            sizes[max(peak - half + 1, 0) : peak + half] = 0
            # The cut that leaves the values nearest to the level on their side of it.
            near = own[peak : peak + 2 * half]
            costs = np.cumsum(np.abs(near - before[peak]) - np.abs(near - after[peak]))
            cut = peak + 1 + int(costs[:-1].argmin())
            jump = own[cut : cut + 2].mean() - own[max(cut - 2, 0) : cut].mean()
            old, new = fit.link.inverse(np.array([before[peak], after[peak]]))
            large = abs(new - old) > _MIN_SHIFT * max(abs(old), abs(new))
            if large and jump / steps[peak] > 0.7:
                stop = int(rows[min(cut + half, len(rows)) - 1]) + 1
                near_zero = np.nanmin(self.values) >= 0 and new <= _NEAR_ZERO * old
                found.append(
                    Run(int(rows[cut]), stop, bool(new > old), bool(near_zero), _factor(old, new))
                )
        return sorted(run for run in found if self._is_one_off(fit, run, lasting=True))

    def _long_stock_outs(self, fit: Fit, shifts: list[Run]) -> list[Run]:
        """Falls to near zero that are too long for the level to ignore, and that ended or may."""
        found, end = [], len(self.values)
        for fall, rise in pairwise([*shifts, Run(end, end, True)]):
            length = rise.start - fall.start
            longest = self._pace.stock_out * (4 if rise.start < end else 1)
            if fall.near_zero and rise.rises and length <= min(longest, end // 3):
                found.append(fall._replace(stop=rise.start))
        return found

    def _marked_shift(self) -> list[Run]:
        """The last steps, if the user marked them as typical."""
        others = np.flatnonzero(~self.typical & ~np.isnan(self.values))
        if not self.typical[-1] or not len(others) or others[-1] + 1 == len(self.values):
            return []
        return [Run(int(others[-1]) + 1, len(self.values), False)]

    def _is_left_as_it_is(self, change: Run) -> bool:
        """Whether the user kept a span that holds the change and begins well before it."""
        position = self.series.first + self.start + change.start
        # A span that begins about where the change does says that this is the new level.
        before = max(position - max(self._pace.window // 4, 3), self.series.first)
        own = (each for each in self.series.marks if each.as_it_is)
        return any(each.start <= before and position < each.stop for each in own)

    def _with_ending(self, fit: Fit, runs: list[Run], shifts: list[Run]) -> Detection:
        """Decide whether what the series ends in will pass. The user's marks come first."""
        end = len(self.values)
        telling = ~np.isnan(fit.adjusted) & ~self.excluded & ~self._holidays
        ending = runs.pop() if runs and not telling[runs[-1].stop :].any() else None
        if kept := [each for each in (*shifts, ending) if each and self._is_left_as_it_is(each)]:
            others = [each for each in shifts if each not in kept]
            if self.typical[kept[-1].start :].all():
                return Detection(fit, [*runs, ending] if ending else runs, others, None)
            shifts = others
        if ending and self.typical[ending.start : ending.stop].any():
            ending = ending._replace(slight=False)
            return Detection(fit, runs, [*shifts, ending], ending)
        if marked := self._marked_shift():
            earlier = [each for each in shifts if each.stop <= marked[0].start]
            return Detection(fit, runs, earlier + marked, None)
        if ending and self._will_pass(fit, ending, runs):
            return Detection(fit, [*runs, ending], shifts, None if ending.slight else ending)
        if ending and not ending.slight:
            return Detection(fit, runs, [*shifts, ending], ending)
        in_doubt = max(2 * self._pace.stock_out, self._pace.window // 2)
        if not shifts or end - shifts[-1].start > in_doubt:
            return Detection(fit, runs, shifts, None)
        ending = shifts[-1]._replace(stop=end)
        return Detection(fit, runs, [*shifts[:-1], ending], ending)

    def _will_pass(self, fit: Fit, ending: Run, runs: list[Run]) -> bool:
        """Whether it is short enough to pass, going by those like it that did."""
        alike = (r for r in runs if (r.rises, r.near_zero) == (ending.rises, ending.near_zero))
        longest = 1.5 * max((run.stop - run.start for run in alike), default=0)
        usual = self._pace.stock_out if ending.near_zero else self._pace.swing
        span = slice(ending.start, ending.stop)
        height = _factor(np.nanmean(self.values[span]), fit.expected[span].mean())
        usual += ending.rises and height > _BEYOND_A_SEASON
        return ending.stop - ending.start <= max(usual, longest)


def _mask(runs: list[Run], length: int) -> np.ndarray:
    mask = np.zeros(length, bool)
    for run in runs:
        mask[run.start : run.stop] = True
    return mask


def spans(mask: np.ndarray) -> list[tuple[int, int]]:
    """The start and stop of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _is_often_zero(values: np.ndarray) -> bool:
    zeros = values == 0
    spells = np.count_nonzero(zeros[1:] & ~zeros[:-1])
    return bool(zeros.mean() >= _INTERMITTENT_SHARE and spells > 2)


def _zeros_recur(values: np.ndarray, season: int) -> bool:
    """Whether a zero is far likelier a season after a zero than after any other value."""
    before, after = values[:-season], values[season:]
    paired = ~np.isnan(before + after)
    was_zero, is_zero = before[paired] == 0, after[paired] == 0
    if was_zero.all() or not was_zero.any():
        return False
    return bool(is_zero[was_zero].mean() - is_zero[~was_zero].mean() > 0.5)


def _persistence(scores: np.ndarray) -> float:
    """The correlation of each error with the next."""
    return float(scores[1:] @ scores[:-1] / (scores @ scores or 1))


def _factor(one: float, other: float) -> float:
    """The larger of two amounts over the smaller. 1 if either is negative."""
    least, most = sorted((one, other))
    return float(most / least) if least > 0 else np.inf if least == 0 < most else 1


def _is_steady(fit: Fit, reach: int) -> bool:
    """Whether values keep returning to their trend, unlike a random walk."""
    own = fit.adjusted[~np.isnan(fit.adjusted)]
    changes = [own[lag:] - own[:-lag] for lag in (1, reach)]
    near, far = (quantile(np.abs(each - quantile(each)), 0.6) for each in changes)
    return far <= _STEADY * near


def _parts(scores: np.ndarray, low: np.ndarray, start: int, stop: int) -> list[tuple[int, int]]:
    """Steps that lean one way, cut into the strongest stretch and the weaker ones beside it."""
    if start == stop:
        return []
    own = np.abs(scores[start:stop])
    kept = start + np.flatnonzero((own >= 0.4 * own.max()) | low[start:stop])
    first, last = int(kept[0]), int(kept[-1]) + 1
    return [*_parts(scores, low, start, first), (first, last), *_parts(scores, low, last, stop)]


def _is_sharp(scores: np.ndarray, start: int, stop: int) -> bool:
    """Whether a run is entered and left at a jump, unlike a heat wave or a boom."""
    beside = np.append(scores[max(start - 2, 0) : start][:1], scores[stop : stop + 2][-1:])
    shares = beside / scores[start:stop].mean()
    return bool(((shares < 0.5) | (shares > 2)).all())


def _is_gradual(fit: Fit, rows: np.ndarray, start: int, stop: int) -> bool:
    """Whether the values slid into `rows[start:stop]`, as in a decline that the level lags.

    If the history opens with it, whether they slid out of it, as after a launch.
    """
    inside, outside = rows[start:stop], rows[:start][-_EDGE:]
    if start < _EDGE:
        inside, outside = inside[::-1], rows[stop : stop + _EDGE]
    adjusted, (inside, outside) = fit.adjusted, (at[~fit.quiet[at]] for at in (inside, outside))
    if not (len(inside) and len(outside)):
        return False
    jump = quantile(adjusted[inside[:_EDGE]]) - quantile(adjusted[outside])
    depth = quantile(adjusted[inside] - fit.level[inside])
    return bool(jump * np.sign(depth) < _SUDDEN * abs(depth))


def _beyond_habit(runs: list[Run], steps: int) -> list[Run]:
    """Where a series often jumps one way, as with unlisted promotions, only the largest runs."""
    kept = []
    for rises in (False, True):
        own = [run for run in runs if run.rises == rises]
        often = len(own) > max(_FEW_RUNS, _HABIT_SHARE * steps)
        least = 2.5 * quantile(np.array([run.strength for run in own])) if often else 0
        kept += [run for run in own if run.strength > least]
    return sorted(kept)


def _unpaired(shifts: list[Run], runs: list[Run]) -> list[Run]:
    """The changes of level, if they all go one way. A level that comes and goes has no one step."""
    own = [s for s in shifts if not any(r.start <= s.start <= r.stop for r in runs)]
    return own if len({shift.rises for shift in own}) == 1 else []
