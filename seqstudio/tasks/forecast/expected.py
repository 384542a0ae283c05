"""A robust fit of level, season and drivers, which says what each value should have been.

The level is a running median, so it keeps its edges. A step's season comes from the other cycles
alone, so that no value can explain itself. Outliers are left out, and the fit is made again.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d, median_filter, uniform_filter1d

_ROUNDS = 3
_SUSPECT = 3.2
_SIGMAS_IN_A_MEAN = 1.2533
# Added before taking logarithms, as a share of the mean, so that zero is not endlessly far.
_OFFSET = 0.03
# A part of the season with less than this share of the mean says nothing of the level.
_QUIET = 0.12
_CYCLE_WEIGHTS = np.array([1.0, 1, 2, 2, 3, 3, 4, 4, 0, 4, 4, 3, 3, 2, 2, 1, 1])
_VALUES_PER_DRIVER, _VALUES_PER_BAND, _MAX_BANDS = 5, 60, 6
_MIN_EVENTS = 3
_SMALL_COUNT = 100


class Link(NamedTuple):
    """The scale on which level, season and drivers add up: logarithms, or the values themselves."""

    offset: float | None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values if self.offset is None else np.log(values + self.offset)

    def inverse(self, linked: np.ndarray) -> np.ndarray:
        return linked if self.offset is None else np.exp(linked) - self.offset


@dataclass(frozen=True, eq=False)
class Fit:
    """A history taken apart. `level`, `season` and `effects` are on the scale of `link`."""

    values: np.ndarray
    link: Link
    level: np.ndarray
    season: np.ndarray
    effects: np.ndarray
    expected: np.ndarray
    scores: np.ndarray
    """How many standard deviations each value is above what was expected. 0 if it is missing."""
    quiet: np.ndarray
    """Where the season leaves next to nothing, as at night or on a closing day."""

    @property
    def adjusted(self) -> np.ndarray:
        """The values less season and drivers. NaN where they say nothing of the level."""
        return np.where(self.quiet, np.nan, self.link(self.values) - self.season - self.effects)


def fit_expected(
    values: np.ndarray, season: int, window: int, drivers: np.ndarray, left_out: np.ndarray
) -> Fit:
    """Fit the known values that are not `left_out`. `drivers` is (steps, drivers), with no gaps.

    The level is the median of `window` steps, so it ignores any run of under half as many.
    """
    usable = ~np.isnan(values) & ~left_out
    link = _choose_link(values, usable, season)
    linked, quiet = link(values), _quiet_steps(values, usable, season)
    cycle = effects = np.zeros(len(values))
    if season > 1:
        rough = running_level(linked, usable & ~quiet, max(window, season | 1))
        cycle = _phase_medians(np.where(usable, linked - rough, np.nan), season)
    level = running_level(linked - cycle, usable & ~quiet, window)
    sizes = np.abs(linked - cycle - level)
    # A median of two or three cycles fits many values exactly, so the usual size is taken high.
    trusted = usable & ~(sizes > _SUSPECT * quantile(sizes[usable & ~quiet], 0.75) + 1e-9)
    for _ in range(_ROUNDS):
        telling = trusted & ~quiet
        if drivers.size:
            # Judged without its driver, every promotion would be an outlier.
            fitted = telling if effects.any() else usable & ~quiet
            effects = _driver_effects(linked - level, drivers, fitted, season, window)
            level = running_level(linked - cycle - effects, telling, window)
        if season > 1:
            cycle = _other_cycles(linked - level - effects, trusted, cycle * quiet, season)
        level = running_level(linked - cycle - effects, telling, window)
        expected = link.inverse(level + cycle + effects)
        scores = _scores(values, expected, trusted, window)
        errors = linked - level - cycle - effects
        scores *= _unexplained(errors, effects, drivers) * ((scores > 0) | ~quiet)
        before, trusted = trusted, usable & (np.abs(scores) < _SUSPECT)
        if (trusted == before).all() and not drivers.size:
            break
    if np.nanmin(values) >= 0:
        expected = np.maximum(expected, 0)
    return Fit(values, link, level, cycle, effects, expected, scores, quiet)


def quantile(values: np.ndarray, share: float = 0.5) -> float:
    """A quantile of values with no gaps, or 0 of none. NumPy's takes ten times as long on few."""
    if not len(values):
        return 0.0
    ordered, place = np.sort(values), share * (len(values) - 1)
    return float(ordered[int(place)] + ordered[-int(-place // 1)]) / 2


def running_level(values: np.ndarray, used: np.ndarray, window: int) -> np.ndarray:
    """The running median of the values in use, at every step. It keeps to the trend at the ends."""
    steps, where = np.arange(len(values)), np.flatnonzero(used)
    if not len(where):
        return np.zeros(len(values))
    own, half = values[where], min(window, len(where)) // 2
    lag = max(half // 2, 1)
    slope = quantile((own[lag:] - own[:-lag]) / (where[lag:] - where[:-lag]))
    flat = own - slope * where
    first, last = quantile(flat[: 2 * half + 1]), quantile(flat[-2 * half - 1 :])
    padded = np.concatenate([np.full(half, first), flat, np.full(half, last)])
    medians = median_filter(padded, 2 * half + 1)[half : half + len(own)]
    return np.interp(steps, where, medians) + slope * steps.clip(where[0] - half, where[-1] + half)


def cautious_level(values: np.ndarray, window: int) -> np.ndarray:
    """At each step, the median of the nearest known values, with only the trend that is sure."""
    steps, where = np.arange(len(values)), np.flatnonzero(~np.isnan(values))
    own, count = values[where], len(where)
    first, second = np.triu_indices(count, 1)
    slopes = (own[second] - own[first]) / (where[second] - where[first])
    # Sen's 95% range of the slope. Of all in it, the one nearest to zero is taken.
    reach = np.sqrt(count * (count - 1) * (2 * count + 5) / 18) / max(len(slopes), 1)
    slope = 0.0
    if reach < 0.5:
        slope = float(np.clip(0, quantile(slopes, 0.5 - reach), quantile(slopes, 0.5 + reach)))
    nearest = np.argsort(np.abs(steps[:, None] - where), axis=1)[:, :window]
    trend = slope * steps.clip(where[0] - count // 2, where[-1] + count // 2)
    return np.median((own - slope * where)[nearest], axis=1) + trend


def _choose_link(values: np.ndarray, usable: np.ndarray, season: int) -> Link:
    """Logarithms, unless a value is negative or changes are clearly steadier as differences."""
    known = values[usable]
    if np.nanmin(values) < 0 or not known.any():
        return Link(None)
    logs = Link(_OFFSET * float(known.mean()) + 0.5 * _are_counts(known))
    changes, ratios = (each[season:] - each[:-season] for each in (values, logs(values)))
    paired = usable[season:] & usable[:-season] & (changes != 0)
    if not paired.any():
        return logs

    def roughness(each: np.ndarray) -> float:
        sizes = np.abs(each - quantile(each))
        return float(np.minimum(sizes, 3 * quantile(sizes)).mean())

    size = np.exp(logs(values[season:][paired]).mean())
    return (
        Link(None) if 1.1 * roughness(changes[paired]) < size * roughness(ratios[paired]) else logs
    )


def _are_counts(known: np.ndarray) -> bool:
    return bool(known.min() >= 0 and (known == np.rint(known)).all())


def _by_cycle(values: np.ndarray, season: int, fill: float) -> np.ndarray:
    """The values as (cycles, season)."""
    return np.append(values, np.full(-len(values) % season, fill)).reshape(-1, season)


def _phase_medians(values: np.ndarray, season: int) -> np.ndarray:
    """At each step, the median of the known values at its place in the season."""
    ordered = np.sort(_by_cycle(values, season, np.nan), axis=0)
    counts, phases = (~np.isnan(ordered)).sum(axis=0), np.arange(season)
    medians = (ordered[(counts - 1) // 2, phases] + ordered[counts // 2, phases]) / 2
    return np.where(counts > 0, medians, 0)[np.arange(len(values)) % season]


def _quiet_steps(values: np.ndarray, usable: np.ndarray, season: int) -> np.ndarray:
    if season == 1 or np.nanmin(values) < 0:
        return np.zeros(len(values), bool)
    usual = _phase_medians(np.where(usable, values, np.nan), season)
    return usual < _QUIET * usual.mean()


def _other_cycles(
    swings: np.ndarray, used: np.ndarray, unseen: np.ndarray, season: int
) -> np.ndarray:
    """Each step's mean swing in the cycles round it, shrunk by as much as noise would explain."""

    def summed(each: np.ndarray) -> np.ndarray:
        totals = correlate1d(_by_cycle(each, season, 0), _CYCLE_WEIGHTS, 0, mode="constant")
        return totals.ravel()[: len(each)]

    own = np.where(used, swings, 0)
    weights = summed(used.astype(float))
    seen = weights > 0
    means = summed(own) / np.where(seen, weights, 1)
    paired = means * used
    share = min(max(paired @ own / (paired @ paired or 1), 0), 1)
    # With no other cycle to go by, a step is like those beside it.
    steps = np.arange(len(swings))
    beside = np.interp(steps, steps[seen], means[seen]) if seen.any() else means
    return np.where(seen | (unseen == 0), share * beside, unseen)


def _driver_effects(
    swings: np.ndarray, drivers: np.ndarray, used: np.ndarray, season: int, window: int
) -> np.ndarray:
    """The drivers' effect at each step, by a robust regression on what level and season leave."""
    rows = np.flatnonzero(used)
    if len(rows) < _VALUES_PER_DRIVER * (drivers.shape[1] + 1):
        return np.zeros(len(swings))
    inputs = (drivers - np.median(drivers, axis=0)) / np.ptp(drivers, axis=0)
    table = np.column_stack([swings, inputs])[rows]
    phases, weights = rows % season, np.ones(len(rows))
    for _ in range(4):
        weighed = table * weights[:, None]
        local = uniform_filter1d(weighed, window, 0) / uniform_filter1d(weights, window)[:, None]
        centred = table - local
        if len(rows) >= 3 * season > 3:
            totals = np.array([np.bincount(phases, each * weights) for each in centred.T]).T
            centred -= totals[phases] / np.bincount(phases, weights)[phases, None]
        outcome, design = centred[:, 0], centred[:, 1:]
        moments = design.T * weights
        sizes = np.linalg.solve(moments @ design + 0.02 * np.eye(len(moments)), moments @ outcome)
        errors = np.abs(outcome - design @ sizes)
        weights = 1 / (1 + (errors / (3 * quantile(errors) + 1e-12)) ** 2) + 1e-6
    return inputs @ sizes


def _unexplained(errors: np.ndarray, effects: np.ndarray, drivers: np.ndarray) -> np.ndarray:
    """The share of each error that an event on that step could not explain.

    One promotion falls flat and the next does twice as well. A rare event may do anything.
    """
    reach = np.zeros(len(errors))
    for driver in drivers.T:
        active = driver != quantile(driver)
        if 2 * (count := np.count_nonzero(active)) < len(driver):
            rare = count < _MIN_EVENTS
            size = np.inf if rare else abs(effects[active].mean() - effects[~active].mean())
            reach[active] = np.maximum(reach[active], 0.5 * size)
    return np.fmax(1 - reach / (np.abs(errors) + 1e-12), 0)


def _scores(
    values: np.ndarray, expected: np.ndarray, trusted: np.ndarray, window: int
) -> np.ndarray:
    """The errors in standard deviations, which may depend on the level and on the time."""
    known = ~np.isnan(values)
    positive = values[known].min() >= 0
    size = float(np.abs(values[trusted]).mean()) if trusted.any() else 0
    if positive:
        expected = np.maximum(expected, 0)
    # Nothing, where nothing was expected, would make the noise look smaller than it is.
    active = known & ~((values == 0) & (np.abs(expected) <= _OFFSET * size))
    if not size or not (measured := trusted & active).any():
        return np.zeros(len(values))
    values = np.where(known, values, expected)
    errors = (values - expected) / size
    counts = _are_counts(values[known])
    if counts and size < _SMALL_COUNT:
        # Their noise grows with the square root. Left to choose, a spike would pick logarithms.
        errors = 2 * (np.sqrt(values / size + _OFFSET) - np.sqrt(expected / size + _OFFSET))
    elif positive:
        errors = _steadiest(values / size + _OFFSET, expected / size + _OFFSET, measured)
    scores = errors / _deviations(errors, expected, active, window)
    if counts:
        # Small counts jump about by chance, even where a few of them happen to agree.
        chance = 2 * (np.sqrt(values + 3 / 8) - np.sqrt(expected + 3 / 8))
        spread = min(max(2 * _SIGMAS_IN_A_MEAN * np.abs(chance[measured]).mean(), 0.25), 1)
        scores = np.sign(scores) * np.minimum(np.abs(scores), np.abs(chance) / spread)
    return scores


def _steadiest(values: np.ndarray, expected: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """The errors as differences, of square roots or of logarithms: whichever are most even."""
    logs = np.log(values)
    middle = np.exp(logs[measured].mean())
    options = (
        values - expected,
        2 * (np.sqrt(values) - np.sqrt(expected)) * np.sqrt(middle),
        (logs - np.log(expected)) * middle,
    )
    return min(options, key=lambda errors: float(np.square(errors[measured]).sum()))


def _deviations(
    errors: np.ndarray, expected: np.ndarray, active: np.ndarray, window: int
) -> np.ndarray:
    """The errors' usual size at each step: that of its level, or that of its time if larger."""
    rows = np.flatnonzero(active)
    sizes = np.abs(errors[rows])
    usual = _SIGMAS_IN_A_MEAN * np.minimum(sizes, 2.2 * quantile(sizes, 0.75)).mean()
    ordinary = sizes <= 1.2 * _SUSPECT * usual
    usual = max(float(np.sqrt(np.square(sizes[ordinary]).mean())), 1e-3)
    if (bands := min(len(rows) // _VALUES_PER_BAND, _MAX_BANDS)) < 2:
        return np.full(len(errors), usual)
    capped = _SIGMAS_IN_A_MEAN * np.minimum(sizes, 3 * usual)
    order = np.argsort(expected[rows])[: len(rows) // bands * bands].reshape(bands, -1)
    by_level = np.interp(expected, expected[rows][order].mean(axis=1), capped[order].mean(axis=1))
    by_time = np.interp(np.arange(len(errors)), rows, uniform_filter1d(capped, 5 * window))
    return np.maximum(np.maximum(by_level, by_time), 0.7 * usual)
