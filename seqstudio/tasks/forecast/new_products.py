"""Series that are too young to show a season: the one that they borrow, and how far they move."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqstudio.data.tables.series import Series, interpolated
from seqstudio.tasks.forecast.adjustment import mean_cycle
from seqstudio.tasks.forecast.effects import Baseline, effects_at
from seqstudio.tasks.forecast.estimation import TableCache, siblings_of, typical_values
from seqstudio.tasks.forecast.regression import error_inflation
from seqstudio.tasks.forecast.results import Case
from seqstudio.tasks.forecast.splits import seasons_seen

_RECENT_CYCLES = 6
_MAX_ZEROS = 0.35
# Before logarithms are taken, a value counts as at least this share of the mean.
_FLOOR = 0.03
# Siblings share a season if this many of them have one that correlates this well with the others'.
_LEAST_SHARE, _LEAST_CORRELATION = 0.7, 0.5
# A wave lower than this, in logarithms, is not worth a note.
_LEAST_WAVE = 0.02
# One sibling cannot show that a season is shared, so the series' own values mostly decide.
_ODDS_IF_LONE = 0.7
# How strong the siblings' cycle may seem in a series that has a different season.
_CHANCE_STRENGTH = 0.8
_LEAST_DOUBT, _LONE_DOUBT, _LEAST_STRENGTH, _MAX_STRENGTH = 0.15, 0.3, 0.45, 1.5
# A young series may well grow or shrink by this much over one cycle, in logarithms.
_USUAL_TREND = 0.4
# The first steps show the launch, and not the season.
_LAUNCH_STEPS = 2
_USUAL_NOISE, _VALUES_IN_THAT_BELIEF = 0.1, 2
# In logarithms: the usual change from step to step, and how much of its variance may last.
_USUAL_CHANGE, _LASTING_SHARES = 0.25, (0.1, 0.5)


class BorrowedSeason(NamedTuple):
    """A season from other series."""

    factors: np.ndarray
    """From the series' first step to the end of the horizon. All 1 if none is shared."""
    doubt: float
    """How far a sibling's own season is from it, as the standard deviation of a logarithm."""

    @property
    def is_followed(self) -> bool:
        return bool(np.ptp(self.factors))


class _SharedCycle(NamedTuple):
    """The median of some siblings' cycles, and how well each is told by the others'."""

    logs: np.ndarray
    explained: float
    odds: float
    """That one more sibling follows it."""
    strength: float
    """How much of it one more sibling is likely to have, give or take `strength_doubt`."""
    strength_doubt: float
    doubt: float


def borrowed_season(cache: TableCache, case: Case) -> BorrowedSeason | None:
    """The siblings' seasons that the history is too short for, if they really share them.

    Seasons that they have but do not share still say how far a young series may move.
    """
    seen = seasons_seen(cache.table, case.origin)
    unseen = [season for season in cache.table.seasons if season not in seen]
    if not unseen or isinstance(case.series, Baseline):
        return None
    if (key := (borrowed_season, case)) not in cache.entries:
        cache.entries[key] = _borrow(cache, case, unseen, max(seen, default=1))
    return cache.entries[key]


def widest_deviation(history: np.ndarray, horizon: int) -> np.ndarray:
    """How far a few positive values may move by each step ahead, in logarithms.

    Changes that undo each other are noise, which does not pile up as a rise after a launch does.
    """
    changes = np.diff(np.log(history))
    squares = changes @ changes + _VALUES_IN_THAT_BELIEF * _USUAL_CHANGE**2
    lasting = np.clip(1 + 2 * (changes[1:] @ changes[:-1]) / squares, *_LASTING_SHARES)
    variance = squares / (len(changes) + _VALUES_IN_THAT_BELIEF)
    return np.sqrt(variance * (1 + lasting * np.arange(horizon)))


def _borrow(cache: TableCache, case: Case, seasons: list[int], lag: int) -> BorrowedSeason | None:
    series, date = case.series, case.series.first + case.origin
    positions = series.positions(0, case.origin + case.horizon)
    logs, variance = np.zeros(len(positions)), 0.0
    if np.nanmin(series.values[: case.origin]) < 0:
        return None
    for season in seasons:
        groups = siblings_of(cache).groups(series)
        found = [cycle for group in groups if (cycle := _shared_cycle(cache, group, season, date))]
        if shared := max(found, key=lambda each: each.explained, default=None):
            cycle = shared.logs[cache.table.calendar.phases(positions, season, date)]
            own = _logs(cache, case) - logs[: case.origin]
            strength = _strength(shared, cycle[: case.origin], own, lag, season)
            if strength >= _LEAST_STRENGTH:
                logs += strength * cycle
                variance += shared.doubt**2
                continue
        if case.origin < season and len(cycles := _cycles(cache, groups[-1], season, date)):
            variance += np.median(cycles.var(axis=1)) * (1 - case.origin / season)
    if not logs.any() and variance < _LEAST_WAVE**2:
        return None
    return BorrowedSeason(np.exp(logs), float(np.sqrt(variance)))


def _logs(cache: TableCache, case: Case) -> np.ndarray:
    """The logarithms of the history, with the effects of drivers taken out."""
    values = effects_at(cache, case).take_out(typical_values(case.series, case.origin))
    values = np.nan_to_num(interpolated(values))
    return np.log(np.maximum(values, _FLOOR * values.mean() or 1))


def _shared_cycle(
    cache: TableCache, group: Sequence[Series], season: int, date: int
) -> _SharedCycle | None:
    if not len(own := _cycles(cache, group, season, date)):
        return None
    if (median := np.median(own, axis=0)).std() < _LEAST_WAVE:
        return None
    if len(own) == 1:
        doubt = _LONE_DOUBT * float(median.std())
        return _SharedCycle(median, 0, _ODDS_IF_LONE, 1, _LONE_DOUBT, doubt)
    others = np.array([np.median(np.delete(own, index, 0), axis=0) for index in range(len(own))])
    missed, sizes = np.mean((own - others) ** 2, axis=1), np.mean(own**2, axis=1)
    products, others_sizes = np.mean(own * others, axis=1), np.mean(others**2, axis=1)
    follows = products > _LEAST_CORRELATION * np.sqrt(sizes * others_sizes)
    if follows.mean() < _LEAST_SHARE:
        return None
    explained = float(np.median(1 - missed[follows] / sizes[follows]) * follows.mean())
    odds, strengths = (
        follows.sum() / ((~follows).sum() + 0.5),
        products[follows] / others_sizes[follows],
    )
    strength, spread = min(float(np.median(strengths)), 1), max(strengths.std(), _LEAST_DOUBT)
    doubt = float(np.sqrt(np.median(missed)))
    return _SharedCycle(median, explained, odds, strength, spread, doubt)


def _cycles(cache: TableCache, group: Sequence[Series], season: int, date: int) -> np.ndarray:
    found = (_cycle(cache, each, season, date) for each in group)
    return np.array([cycle for cycle in found if cycle is not None])


def _cycle(cache: TableCache, series: Series, season: int, date: int) -> np.ndarray | None:
    """A sibling's season before a date, as the logarithm of a factor for each phase."""
    origin = min(date, series.end) - series.first
    if season not in seasons_seen(cache.table, origin):
        return None
    if (key := (_cycle, series, season, date)) not in cache.entries:
        cache.entries[key] = None
        values = series.values[:origin][-_RECENT_CYCLES * season :]
        if not (values < 0).any() and np.mean(~(values > 0)) <= _MAX_ZEROS:
            logs = _logs(cache, Case(series, origin, 1))[-len(values) :]
            # Enough steps past the end for every phase, the 29th of February included.
            positions = series.positions(origin - len(logs), origin + 4 * season + 4)
            for each in cache.table.seasons[: cache.table.seasons.index(season) + 1]:
                phases = cache.table.calendar.phases(positions, each, date)
                cycle = mean_cycle(logs, phases, each).whole
                logs = logs - cycle[: len(logs)]
            cache.entries[key] = np.zeros(phases.max() + 1)
            cache.entries[key][phases] = cycle
    return cache.entries[key]


def _strength(
    shared: _SharedCycle, cycle: np.ndarray, own: np.ndarray, lag: int, season: int
) -> float:
    """How much of the cycle the series has: as much as its siblings, or none, by how it has run.

    Each `lag` steps are averaged first, which takes out the shorter season.
    """
    count, odds, strength = max(len(own) - _LAUNCH_STEPS, 0) // lag, shared.odds, shared.strength
    if count > 1:
        columns = np.array([own, cycle, np.arange(len(own)) / season])[:, -count * lag :]
        columns = columns.reshape(3, count, lag).mean(axis=2)
        own, cycle, trend = columns - columns.mean(axis=1, keepdims=True)
        inputs = np.column_stack([cycle, trend])
        errors = own - inputs @ np.linalg.lstsq(inputs, own)[0]
        squares = errors @ errors + _VALUES_IN_THAT_BELIEF * _USUAL_NOISE**2
        noise = squares / (max(count - 3, 0) + _VALUES_IN_THAT_BELIEF) * error_inflation(errors)
        # The part of the cycle that a likely trend could not have made.
        apart = cycle - trend * (trend @ cycle) / (trend @ trend + noise / _USUAL_TREND**2)
        variance = noise / max(apart @ cycle, 1e-12)
        slope, spread = apart @ own / noise * variance, variance + shared.strength_doubt**2
        other = np.logaddexp(
            _log_density(slope, variance), _log_density(slope, variance + _CHANCE_STRENGTH**2)
        )
        odds *= 2 * np.exp(min(_log_density(slope - strength, spread) - other, 50))
        strength += (slope - strength) * shared.strength_doubt**2 / spread
    return min(strength * odds / (1 + odds), _MAX_STRENGTH)


def _log_density(error: float, variance: float) -> float:
    return -(error**2 / variance + np.log(variance)) / 2
