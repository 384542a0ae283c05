"""The default method: a weighted combination of Chronos-2 and the classical methods."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast import classical
from seqstudio.tasks.forecast.chronos import ChronosForecaster
from seqstudio.tasks.forecast.cross_learning import (
    OnChanges,
    OnLevels,
    OnLogarithms,
    PooledRegression,
)
from seqstudio.tasks.forecast.forecaster import (
    SEASONAL_NAIVE,
    ForecastCache,
    Forecaster,
    naive,
)
from seqstudio.tasks.forecast.groups import group_of
from seqstudio.tasks.forecast.intermittent import SmoothedRate, comes_at_random, is_intermittent
from seqstudio.tasks.forecast.off_season import off_season, repeats_exactly
from seqstudio.tasks.forecast.results import POINT, Bands, Case, Fallback, mase_scale, normal_bands
from seqstudio.tasks.forecast.splits import seasons_seen

_SHORT_HISTORY = 150
# Chronos-2 gains far more from a long history than the others do. Its share, by length:
_LENGTHS, _CHRONOS_SHARES = (16, 50, 150, 300, 600), (0.3, 0.42, 0.58, 0.74, 0.9)
# Weighing takes most of the time, for a gain of about 0.2%, so a table this large goes without.
_MANY_SERIES = 24
_MIN_SERIES_TO_POOL = 8
_SHARE_FOR_COVARIATES = 1 / 3
_STEPS_IN_A_DAY = 24
_STEPS_TO_WEIGH, _MAX_WINDOWS = 16, 6
# A method's weight falls with this power of its error, given endless evidence. In a short
# history, a method's luck in one window says less about the next.
_ERROR_POWER, _ERROR_POWER_IF_SHORT = 6, 2.5
# Evidence counts half at this many windows, each of at least this many steps.
_HALF_EVIDENCE, _STEPS_IN_A_FULL_WINDOW = 2, 8
# Errors this small, as a share of the series' usual change, are all as good as none.
_NEGLIGIBLE = 0.1
# At each step this much weight is dropped from the highest forecasts, and from the lowest.
_TRIM = 0.15
_WIDENING = 1.05


class Member(NamedTuple):
    """A method in the combination, and the weight that it starts with."""

    name: str
    method: Forecaster
    weight: float


@dataclass(frozen=True)
class Auto(Forecaster):
    """A weighted combination. Only windows before a forecast's origin set its weights."""

    with_chronos: bool = True

    @property
    def covariates_used(self) -> Literal["known ahead", "all"]:
        return "all" if self.with_chronos else "known ahead"

    def prepared(self, monitor: Monitor) -> "Auto":
        try:
            if self.with_chronos:
                ChronosForecaster(quantised=True).prepared(monitor)
        except (UserError, OSError) as error:
            monitor.notice(f"Auto is using the classical methods only. {error}")
            return replace(self, with_chronos=False)
        return self

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        classical.start_loading(cache)  # It goes on while Chronos-2, the first member, runs.
        needed: dict[Forecaster, list[Case]] = defaultdict(list)
        for case in cases:
            for member in self.members(cache, case):
                needed[member.method] += [case, *_validation_cases(cache.table, case)]
        for method, own in needed.items():
            cache.forecasts(method, own)
        return [self._combined(cache, case) for case in cases]

    def members(self, cache: ForecastCache, case: Case) -> list[Member]:
        """The methods to combine. A constant history needs none."""
        if not np.ptp(case.history):
            return []
        if repeats_exactly(cache.table, case):
            return [Member("seasonal naive", SEASONAL_NAIVE, 1)]
        if case.origin >= classical.MIN_VALUES and comes_at_random(cache.table, case):
            members = [
                Member("IMAPA", classical.IMAPA, 1),
                Member("smoothed rate", SmoothedRate(), 1),
            ]
            # Chronos-2 adds nothing to these, but for what covariates tell it.
            share = _SHARE_FOR_COVARIATES if case.series.covariates else 0
        else:
            members = _classical_members(cache, case)
            share = float(np.interp(np.log(case.origin), np.log(_LENGTHS), _CHRONOS_SHARES))
        if not (self.with_chronos and share):
            return members
        return _sharing(share, _chronos_members(cache.table, case)) + _sharing(1 - share, members)

    def weights(self, cache: ForecastCache, case: Case) -> Mapping[str, float]:
        """Each member's share. That of one that could not be fitted goes to its fallback."""
        if not (members := self.members(cache, case)):
            return {"naive": 1.0}
        points = np.array([cache.get(member.method, case)[POINT] for member in members])
        used = _trimmed(points, _weights(cache, case, members)).mean(axis=1)
        shares: dict[str, float] = defaultdict(float)
        for member, weight in zip(members, used, strict=True):
            fallbacks = member.method.fallbacks(cache, case)
            shares[fallbacks[0].rule if fallbacks else member.name] += float(weight)
        return dict(shares)

    def fallbacks(self, cache: ForecastCache, case: Case) -> list[Fallback]:
        return [
            each._replace(is_member=True)
            for member in self.members(cache, case)
            if isinstance(member.method, classical.Classical)
            for each in member.method.fallbacks(cache, case)
        ]

    def _combined(self, cache: ForecastCache, case: Case) -> Bands:
        if not (members := self.members(cache, case)):
            return naive(case.history, 1, case.horizon)
        made = np.array([cache.get(member.method, case) for member in members])
        bands = combine(made, _weights(cache, case, members))
        return np.where(off_season(cache.table, case), 0, bands)


def _classical_members(cache: ForecastCache, case: Case) -> list[Member]:
    table = cache.table
    many_a_day = table.season >= _STEPS_IN_A_DAY and len(table.seasons) > 1
    # Searching among Theta's variants only pays where a short series is mostly trend.
    searched = not table.seasons and case.origin <= _SHORT_HISTORY
    members = [
        Member("ETS", classical.ADJUSTED_ETS, 0.8 if table.seasons else 1.2),
        Member("Theta", classical.THETA, 1.6)
        if searched
        else Member("Theta", classical.STANDARD_THETA, 1),
        Member("CES", classical.QUICK_CES, 1.3 if table.seasons else 0.5),
        Member("MSTL", classical.MSTL, 1) if many_a_day else Member("ARIMA", classical.ARIMA, 1),
        Member("seasonal naive" if table.seasons else "naive", SEASONAL_NAIVE, 0.5),
    ]
    if case.origin <= _SHORT_HISTORY and len(group_of(cache, case)) >= _MIN_SERIES_TO_POOL:
        members.append(Member("pooled regression", PooledRegression(), 1 if table.seasons else 1.6))
    return members


def _chronos_members(table: Table, case: Case) -> list[Member]:
    if (intermittent := is_intermittent(case)) or case.origin > _SHORT_HISTORY:
        network = ChronosForecaster(use_mean=intermittent, quantised=True)
        return [Member("Chronos-2", OnLevels(network), 1)]
    with_steps = ChronosForecaster(with_step_number=True, quantised=True)
    return [
        Member("Chronos-2", OnLevels(with_steps), 1),
        Member("Chronos-2", OnLogarithms(with_steps), 1.3 if table.seasons else 1),
        Member(
            "Chronos-2", OnChanges(ChronosForecaster(quantised=True)), 1 if table.seasons else 1.5
        ),
    ]


def _sharing(share: float, members: Sequence[Member]) -> list[Member]:
    total = sum(member.weight for member in members)
    return [member._replace(weight=share * member.weight / total) for member in members]


def _weights(cache: ForecastCache, case: Case, members: Sequence[Member]) -> np.ndarray:
    window_errors = []
    for past in _validation_cases(cache.table, case):
        outcome = past.outcome[: case.origin - past.origin]
        points = np.array([cache.get(member.method, past)[POINT] for member in members])
        errors = (points[:, : len(outcome)] - outcome)[:, ~np.isnan(outcome)]
        if is_intermittent(case):  # The mean error would favour a forecast of nothing.
            rmse = np.hypot.reduce(errors, 1, keepdims=True) / np.sqrt(errors.shape[1])
            errors = np.broadcast_to(rmse, errors.shape)
        window_errors.append(np.abs(errors))
    prior = np.array([member.weight for member in members])
    change = mase_scale(case.history, cache.table.season)
    return weigh(prior / prior.sum(), window_errors, change, short=case.origin <= _SHORT_HISTORY)


def _validation_cases(table: Table, case: Case) -> list[Case]:
    """The latest windows before the origin, or else a shorter one, that see the same seasons."""
    if len(table.series) >= _MANY_SERIES:
        return []
    series, origin, horizon = case
    least = 2 if origin > _SHORT_HISTORY else 1
    windows = min(max(-(-_STEPS_TO_WEIGH // horizon), least), _MAX_WINDOWS)

    def comparable(start: int) -> bool:
        return (
            start >= classical.MIN_VALUES
            and seasons_seen(table, start) == seasons_seen(table, origin)
            and not np.isnan(series.values[start : min(start + horizon, origin)]).all()
        )

    starts = [origin - horizon * back for back in range(1, windows + 1)]
    if not (starts := list(filter(comparable, starts))) and horizon > origin // 4 > 0:
        starts = list(filter(comparable, [origin - origin // 4]))
    return [Case(series, start, horizon) for start in starts]


def weigh(
    prior: np.ndarray, window_errors: list[np.ndarray], scale: float, short: bool
) -> np.ndarray:
    """Each method's weight, from its absolute errors: (methods, steps) for each past window.

    With few or short windows the weights stay near `prior`.
    """
    if not window_errors:
        return prior
    errors = np.mean([window.mean(axis=1) for window in window_errors], axis=0)
    errors += _NEGLIGIBLE * scale
    if not errors.min() > 0:
        return prior
    evidence = sum(min(1, np.sqrt(w.shape[1] / _STEPS_IN_A_FULL_WINDOW)) for w in window_errors)
    power = _ERROR_POWER_IF_SHORT if short else _ERROR_POWER
    weights = prior * (errors.min() / errors) ** (power * evidence / (evidence + _HALF_EVIDENCE))
    return weights / weights.sum()


def _trimmed(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of each of (methods, horizon) points, once the extremes have lost theirs."""
    order = np.argsort(points, axis=0)
    reached = np.cumsum(weights[order], axis=0)
    kept = reached.clip(_TRIM, 1 - _TRIM) - (reached - weights[order]).clip(_TRIM, 1 - _TRIM)
    return np.take_along_axis(kept, np.argsort(order, axis=0), axis=0) / kept.sum(axis=0)


def combine(members: np.ndarray, weights: np.ndarray) -> Bands:
    """A trimmed weighted mean of (methods, 5, horizon). Disagreement widens the bands."""
    points = members[:, POINT]
    by_step = _trimmed(points, weights)
    point, weights = np.sum(by_step * points, axis=0), by_step.mean(axis=1)
    own = np.tensordot(weights, members - points[:, None], axes=1)
    spread = np.hypot.reduce(np.sqrt(weights)[:, None] * (points - point), axis=0)
    between = normal_bands(np.zeros_like(point), spread)
    sides = np.sign(normal_bands(np.zeros(1), np.ones(1)))
    return point + _WIDENING * sides * np.hypot(own, between)
