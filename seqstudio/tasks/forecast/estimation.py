"""Estimating a series' effects from its own history and its siblings', all before one date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Protocol

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import Series, Table, interpolated, varies
from seqstudio.tasks.forecast import regression
from seqstudio.tasks.forecast.bounds import increments
from seqstudio.tasks.forecast.drivers import RIVALS, Driver, Term, all_terms, read_drivers
from seqstudio.tasks.forecast.regression import Evidence
from seqstudio.tasks.forecast.results import Case
from seqstudio.tasks.forecast.siblings import Siblings, pool

_MAX_VALUES = 20_000
_MIN_VALUES, _VALUES_PER_DRIVER = 8, 2
_MIN_CYCLES = 1.5
_MAX_YEARLY_PHASES = 53
# A fit that is not proportional is used only if its errors are this much smaller, in logarithms.
_CLEARLY_BETTER = 0.05
# An effect is clear from this many standard errors on.
_CLEAR = 2
# A term that the table does not name needs twice the evidence.
_UNNAMED = 2
_ENTANGLED = 0.7
_RECENT_STEPS = 12


class TableCache(Protocol):
    """A table and the work already done on it, as a `ForecastCache` holds them."""

    table: Table
    monitor: Monitor
    entries: dict[Any, Any]


@dataclass(frozen=True, eq=False)
class Estimate:
    """The sizes of a series' terms: logarithms of factors if `proportional`, or else shifts."""

    drivers: Sequence[Driver]
    sizes: Mapping[Term, float]
    """Those of a driver with no clear effect are zero."""
    likeliest: np.ndarray
    covariance: np.ndarray
    """Like `likeliest`, in the order of `sizes` and with no driver left out."""
    proportional: bool
    baseline: np.ndarray
    """The history as the level and the seasons alone would have made it."""
    sums: np.ndarray
    """All the effects together, at each step to the end of the horizon."""
    doubt: np.ndarray
    """The standard deviation of that sum at each step ahead, with that of what was assumed."""
    typical_holiday: Mapping[Term, float]
    """The terms of the past holiday whose effect is the median."""
    is_borrowed: bool
    """Whether the history was too short to say anything, so that all is from siblings."""
    rivals: Sequence[str]
    """The names of the series whose prices move it."""

    @property
    def level(self) -> float:
        return float(self.baseline[-_RECENT_STEPS:].mean())

    def sum(self, columns: Mapping[Term, Any]) -> Any:
        """The effect of some terms with these values."""
        return sum(self.sizes.get(term, 0) * column for term, column in columns.items())

    def spread(self, change: Mapping[Term, float]) -> tuple[float, float]:
        """The likeliest effect of a change in some terms, clear or not, and its standard error."""
        row = np.array([change.get(term, 0) for term in self.sizes])
        return float(row @ self.likeliest), float(np.sqrt(max(row @ self.covariance @ row, 0)))


@dataclass(frozen=True, eq=False)
class _Fit:
    """One series' own evidence."""

    terms: Sequence[Term]
    evidence: Evidence

    @cached_property
    def estimates(self) -> dict[Term, tuple[float, float]]:
        """The size and variance of each term that the history says something about."""
        priors = self.evidence.prior_variances
        sizes, covariance = self.evidence.posterior(np.zeros(len(priors)), priors)
        kept = 1 - np.diag(covariance) / priors  # Dividing by it undoes the prior's pull.
        return {
            term: (sizes[index] / kept[index], covariance[index, index] / kept[index])
            for index, term in enumerate(self.terms)
            if kept[index] > 0.05
        }


def siblings_of(cache: TableCache) -> Siblings:
    """The siblings in the cache's table."""
    if (key := (Siblings, cache.table)) not in cache.entries:
        cache.entries[key] = Siblings(cache.table)
    return cache.entries[key]


def typical_values(series: Series, stop: int) -> np.ndarray:
    """The values before `stop`, less those that the user has marked as not typical.

    Drivers and seasons act on what a running total gains, so of one it gives the increments.
    """
    series = increments(series) if series.kind == "running total" else series
    return series.typical_values()[:stop].copy()


def estimate(cache: TableCache, case: Case) -> Estimate | None:
    """The effects of the case's drivers, or None if it has none."""
    series, origin = siblings_of(cache).original(case.series), case.origin
    case = case._replace(series=series)
    rivals = siblings_of(cache).rivals(series)
    if not (drivers := read_drivers(cache.table, case, rivals)):
        return None
    columns = all_terms(cache.table, case, drivers)
    terms, by_name = list(columns), {each.name: each for each in drivers}
    evidence = _evidence(cache, case, terms, by_name)
    means, variances = _prior(cache, case, terms, evidence)
    likeliest, covariance = evidence.posterior(means, variances)

    kept = _clear_terms(terms, by_name, likeliest, covariance, evidence.prior_variances)
    inputs = np.array(list(columns.values())).reshape(len(terms), origin + case.horizon).T
    sizes, _ = _given_zero(likeliest, covariance, ~kept)
    # A guess at an outcome would be no better than the forecast.
    outcomes = np.array([by_name[term.driver].is_outcome for term in terms], bool)
    used, kept_covariance = _given_zero(likeliest, covariance, ~kept | outcomes)
    sizes = np.where(outcomes, sizes, used)
    unit = 1 if evidence.proportional else evidence.unit
    # The level has learned the effect of the drivers' recent values, whatever it is.
    ahead = inputs[origin:] - inputs[:origin][-4 * _RECENT_STEPS :].mean(axis=0)
    doubt = np.sum(ahead @ kept_covariance * ahead, axis=1).clip(0)
    doubt += _variance_of_assumptions(terms, by_name, inputs[:origin] * used, case.horizon)
    return Estimate(
        drivers,
        dict(zip(terms, sizes * unit, strict=True)),
        likeliest * unit,
        covariance * unit**2,
        evidence.proportional,
        evidence.baseline,
        inputs @ used * unit,
        np.sqrt(doubt) * unit,
        _typical_holiday(terms, by_name, inputs[:origin], sizes),
        _is_too_short(typical_values(series, origin), drivers),
        [each.name for each in rivals if Term(RIVALS, "") in compress(terms, kept)],
    )


def _typical_holiday(
    terms: Sequence[Term], drivers: Mapping[str, Driver], inputs: np.ndarray, sizes: np.ndarray
) -> dict[Term, float]:
    own = np.array([drivers[term.driver].role == "holiday" for term in terms], bool)
    if not own.any():
        return {}
    main = int(own.argmax())
    days = inputs[inputs[:, main] == 1] * own
    if not len(days):
        return {terms[main]: 1}
    median = days[np.argsort(days @ sizes)[len(days) // 2]]
    return {term: float(value) for term, value in zip(terms, median, strict=True) if value}


def _evidence(
    cache: TableCache, case: Case, terms: Sequence[Term], drivers: Mapping[str, Driver]
) -> Evidence:
    """The series' own evidence for these terms. It has none for those that it has not met."""
    count, history = (
        len(terms),
        np.nan_to_num(interpolated(typical_values(case.series, case.origin))),
    )
    precision, weighted = np.zeros((count, count)), np.zeros(count)
    priors = np.array([0 if t.family else drivers[t.driver].prior_variance(t) for t in terms])
    if not (own := _fit(cache, case.series, case.origin)):
        baseline, unit = np.full(len(history), history.mean()), float(np.abs(history).max()) or 1
        proportional = _can_be_proportional(history)
        return Evidence(precision, weighted, priors + 1e-8, proportional, unit, baseline, 0)
    found = own.evidence
    learned = dict(zip((t.family for t in own.terms), found.prior_variances, strict=True))
    priors += [learned.get(term.family, 1e-8) if term.family else 0 for term in terms]
    at = [terms.index(term) for term in own.terms]
    precision[np.ix_(at, at)], weighted[at] = found.precision, found.weighted
    baseline = np.pad(found.baseline, (case.origin - len(found.baseline), 0), "edge")
    return Evidence(precision, weighted, priors, found.proportional, found.unit, baseline, 0)


def _is_too_short(values: np.ndarray, drivers: Sequence[Driver]) -> bool:
    return int(np.sum(~np.isnan(values))) < _MIN_VALUES + _VALUES_PER_DRIVER * len(drivers)


def _can_be_proportional(values: np.ndarray) -> bool:
    return bool(np.nanmin(values) >= 0)


def _fit(cache: TableCache, series: Series, origin: int) -> _Fit | None:
    if (key := (_fit, series, origin)) not in cache.entries:
        cache.monitor.check()
        cache.entries[key] = _fit_afresh(
            cache.table, series, origin, siblings_of(cache).rivals(series)
        )
    return cache.entries[key]


def _fit_afresh(table: Table, series: Series, origin: int, rivals: Sequence[Series]) -> _Fit | None:
    start, case = max(0, origin - _MAX_VALUES), Case(series, origin, 0)
    values, drivers = typical_values(series, origin)[start:], read_drivers(table, case, rivals)
    known = ~np.isnan(values)
    if _is_too_short(values, drivers) or not varies(values):
        return None
    columns = {t: column[start:] for t, column in all_terms(table, case, drivers).items()}
    if not (terms := [term for term, column in columns.items() if np.ptp(column[known])]):
        return None
    inputs, by_name = np.array([columns[t] for t in terms]).T, {d.name: d for d in drivers}
    roles = np.array([by_name[term.driver].role for term in terms])
    variances = np.array([by_name[term.driver].prior_variance(term) for term in terms])
    positions, calendar = series.positions(start, origin), table.calendar
    phases = {
        season: calendar.phases(positions, season, series.first + origin)
        for season in table.seasons
        # The level follows a year of days well enough.
        if len(values) >= _MIN_CYCLES * season
        and (season <= _MAX_YEARLY_PHASES or calendar.cycle_length(season) == season)
    }
    families, trusted = [term.family for term in terms], inputs @ (roles == "holiday") > 0
    ways = [True] if _can_be_proportional(values) else []
    if not ways or series.kind == "reading" or ("number" in roles and "price" not in roles):
        ways.append(False)

    def regress(used: np.ndarray, proportional: bool) -> Evidence:
        own = list(compress(families, used))
        return regression.fit(
            values, inputs[:, used], variances[used], own, phases, trusted, proportional
        )

    fits = [regress(np.ones(len(terms), bool), proportional) for proportional in ways]
    margin = _CLEARLY_BETTER + 1 / np.sqrt(known.sum())
    best = min(fits, key=lambda each: each.loss - margin * each.proportional)
    planned = {each.name for each in series.covariates if each.lead}
    outcomes = np.array([by_name[t.driver].is_outcome and t.driver not in planned for t in terms])
    if outcomes.any() and not outcomes.all():
        # A promotion brings visitors, so beside their count it would seem to do nothing.
        best = best.with_part(regress(~outcomes, best.proportional), ~outcomes)
    return _Fit(terms, best)


def _prior(
    cache: TableCache, case: Case, terms: Sequence[Term], own: Evidence
) -> tuple[np.ndarray, np.ndarray]:
    """What its siblings suggest. Of the groups that share a key, the most alike counts."""
    date = case.series.first + case.origin

    def pooled(group: Sequence[Series], wide: np.ndarray) -> np.ndarray:
        older = (each for each in group if each.covariates and each.first < date)
        fits = (_fit(cache, each, min(date, each.end) - each.first) for each in older)
        alike = [f.estimates for f in fits if f and f.evidence.proportional == own.proportional]
        rows = zip(terms, wide, strict=True)
        return np.array([pool([e[t] for e in alike if t in e], tuple(row)) for t, row in rows])

    if not terms:
        return np.zeros(0), np.zeros(0)
    *by_key, column = siblings_of(cache).groups(case.series)
    wide = pooled(column, np.column_stack([np.zeros(len(terms)), own.prior_variances]))
    main = [not term.family for term in terms]
    # A near group wins a tie: few siblings that agree are a better guide than many that do not.
    candidates = [pooled(group, wide) for group in by_key if group] or [wide]
    best = min(candidates, key=lambda each: np.log(each[main, 1]).sum())
    return best[:, 0], best[:, 1]


def _given_zero(
    sizes: np.ndarray, covariance: np.ndarray, dropped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sizes and their covariance, once some are known to be zero."""
    gain = np.linalg.solve(covariance[np.ix_(dropped, dropped)], covariance[dropped]).T
    sizes, covariance = sizes - gain @ sizes[dropped], covariance - gain @ covariance[dropped]
    return sizes * ~dropped, covariance * np.outer(~dropped, ~dropped)


def _clear_terms(
    terms: Sequence[Term],
    drivers: Mapping[str, Driver],
    sizes: np.ndarray,
    covariance: np.ndarray,
    priors: np.ndarray,
) -> np.ndarray:
    """Which terms to keep. The least clear column goes first, which may make another clear."""
    keys = [(drivers[term.driver].column, term.flag) for term in terms]
    groups = np.array([keys.index(key) for key in keys], int)
    unnamed = np.array([bool(term.flag) or term.driver == RIVALS for term in terms], bool)
    dropped = np.zeros(len(terms), bool)
    while True:
        own, spread = _given_zero(sizes, covariance, dropped)
        scores = np.full(len(terms), np.inf)
        for group in set(groups[~dropped]):
            scores[groups == group] = _score(own, spread, priors, groups == group)
        scores[unnamed] /= _UNNAMED
        deviations = np.sqrt(np.diag(spread).clip(1e-30))
        entangled = np.abs(spread / np.outer(deviations, deviations)) > _ENTANGLED
        for index in sorted(np.flatnonzero(scores < 1), key=lambda i: (not unnamed[i], scores[i])):
            # A price that is cut at every promotion is only clear together with it.
            together = np.isin(groups, groups[entangled[index]]) & (scores < 1)
            if unnamed[index] or _score(own, spread, priors, together) < 1:
                dropped |= groups == groups[index]
                break
        else:
            return ~dropped


def _score(
    sizes: np.ndarray, covariance: np.ndarray, priors: np.ndarray, among: np.ndarray
) -> float:
    """Wald's statistic for some terms, over what it must reach for their effect to be clear."""
    own, spread = sizes[among], covariance[np.ix_(among, among)]
    freedom = max(
        np.sum(1 - np.diag(spread) / priors[among], where=np.diag(spread) < priors[among]), 1
    )
    return float(own @ np.linalg.solve(spread, own) / (np.sqrt(freedom) + _CLEAR - 1) ** 2)


def _variance_of_assumptions(
    terms: Sequence[Term], drivers: Mapping[str, Driver], past: np.ndarray, horizon: int
) -> np.ndarray:
    """At each step ahead, how much the effects of the drivers with no plan have varied of late."""
    assumed = np.array([drivers[term.driver].assumed for term in terms]).reshape(-1, horizon)
    recent = past[-4 * _RECENT_STEPS :]
    recent = recent - recent.mean(axis=0)
    return np.sum(recent.T @ recent @ assumed * assumed, axis=0) / len(recent)
