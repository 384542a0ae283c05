"""The default method: Chronos-2 and the classical methods, weighted by backtest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast import rules
from seqstudio.tasks.forecast.chronos import load_chronos
from seqstudio.tasks.forecast.classical import LEAST_VALUES, Classical
from seqstudio.tasks.forecast.forecaster import Bench, Forecaster
from seqstudio.tasks.forecast.members import SHORT_HISTORY, Member, is_intermittent, members
from seqstudio.tasks.forecast.results import POINT, Bands, Case, Fallback
from seqstudio.tasks.forecast.walk_forward import seasons_seen, usual_change
from seqstudio.tasks.forecast.weighing import combine, trimmed, weigh

_STEPS_TO_WEIGH, _MOST_WINDOWS = 16, 6


@dataclass(frozen=True)
class Auto(Forecaster):
    """A forecast is weighted only by windows before its own origin, so its backtest is fair."""

    with_chronos: bool = True

    @property
    def reads_covariates(self) -> str:
        return "all" if self.with_chronos else "known ahead"

    def ready(self, monitor: Monitor) -> "Auto":
        try:
            if self.with_chronos:
                load_chronos(monitor)
        except (UserError, OSError) as error:
            monitor.notice(f"Auto is using the classical methods only. {error}")
            return Auto(with_chronos=False)
        return self

    def predict_cases(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        needed: dict[Forecaster, list[Case]] = defaultdict(list)
        for case in cases:
            for member in self._members(bench.table, case):
                needed[member.method] += [case, *_weighing_cases(bench.table, case)]
        for method, own in needed.items():
            bench.forecasts(method, own)
        return [self._combined(bench, case) for case in cases]

    def weights(self, bench: Bench, case: Case) -> Mapping[str, float]:
        """The share of a member that could not be fitted goes to the rule that stood in."""
        if not (team := self._members(bench.table, case)):
            return {"naive": 1.0}
        points = np.array([bench.made(member.method, case)[POINT] for member in team])
        used = trimmed(points, _weights(bench, case, team)).mean(axis=1)
        shares: dict[str, float] = defaultdict(float)
        for member, weight in zip(team, used, strict=True):
            fallbacks = member.method.fallbacks(bench, case)
            shares[fallbacks[0].rule if fallbacks else member.name] += float(weight)
        return dict(shares)

    def fallbacks(self, bench: Bench, case: Case) -> list[Fallback]:
        return [
            each._replace(is_member=True)
            for member in self._members(bench.table, case)
            if isinstance(member.method, Classical)
            for each in member.method.fallbacks(bench, case)
        ]

    def _members(self, table: Table, case: Case) -> list[Member]:
        """None for a constant history, which needs no model."""
        return members(table, case, self.with_chronos) if np.ptp(case.history) else []

    def _combined(self, bench: Bench, case: Case) -> Bands:
        if not (team := self._members(bench.table, case)):
            return rules.naive(case.history, 1, case.horizon)
        made = np.array([bench.made(member.method, case) for member in team])
        return combine(made, _weights(bench, case, team))


def _weights(bench: Bench, case: Case, team: Sequence[Member]) -> np.ndarray:
    misses = []
    for past in _weighing_cases(bench.table, case):
        outcome = past.outcome[: case.origin - past.origin]
        points = np.array([bench.made(member.method, past)[POINT] for member in team])
        errors = (points[:, : len(outcome)] - outcome)[:, ~np.isnan(outcome)]
        if is_intermittent(case):  # The mean error would favour a forecast of nothing.
            errors = (
                np.hypot.reduce(errors, 1, keepdims=True) / np.sqrt(errors.shape[1]) + 0 * errors
            )
        misses.append(np.abs(errors))
    prior = np.array([member.weight for member in team])
    change = usual_change(case.history, bench.table.season)
    return weigh(prior / prior.sum(), misses, change, short=case.origin <= SHORT_HISTORY)


def _weighing_cases(table: Table, case: Case) -> list[Case]:
    """The latest windows before the origin, or else a shorter one, that see the same seasons."""
    series, origin, horizon = case
    least = 2 if origin > SHORT_HISTORY else 1
    windows = min(max(-(-_STEPS_TO_WEIGH // horizon), least), _MOST_WINDOWS)

    def comparable(start: int) -> bool:
        return (
            start >= LEAST_VALUES
            and seasons_seen(table, start) == seasons_seen(table, origin)
            and not np.isnan(series.values[start : min(start + horizon, origin)]).all()
        )

    starts = [origin - horizon * back for back in range(1, windows + 1)]
    if not (starts := list(filter(comparable, starts))) and horizon > origin // 4 > 0:
        starts = list(filter(comparable, [origin - origin // 4]))
    return [Case(series, start, horizon) for start in starts]
