"""The default method: Chronos-2 and the classical methods, weighted by backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.readers.tables.series import Table
from seqstudio.tasks.forecast import rules
from seqstudio.tasks.forecast.adjustment import adjusted, seasons_seen
from seqstudio.tasks.forecast.chronos import Pretrained, load_chronos
from seqstudio.tasks.forecast.classical import CES, DRIFTING_ARIMA, ETS, LEAST_VALUES, THETA
from seqstudio.tasks.forecast.forecaster import Bench, Forecaster
from seqstudio.tasks.forecast.results import POINT, Bands, Case
from seqstudio.tasks.forecast.weighing import combine, weigh

_CLASSICAL = {"ETS": ETS, "Theta": THETA, "CES": CES, "ARIMA": DRIFTING_ARIMA}
# Chronos-2 starts with about a third of the weight. It gains far more from a long history than
# the others do, so past this many values their share falls in step with the length.
_CLASSICAL_SHARE, _SHORT_HISTORY, _LEAST_CLASSICAL_SHARE = 0.65, 150, 0.1
_STEPS_TO_WEIGH, _LEAST_WINDOWS, _MOST_WINDOWS = 12, 2, 6


@dataclass(frozen=True)
class _GuidedChronos(Forecaster):
    """Chronos-2, helped where it is weak: short trends, and peaks that come once a year."""

    def predict(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        plain = {case: adjusted(bench, case, "short") for case in cases}
        asked = {}
        for case, found in plain.items():
            series = case.series
            if found.peaks.any():
                series = replace(series, values=found.without_peaks(series.values[: case.origin]))
            asked[case] = case._replace(series=series)
        made: dict[Case, Bands] = {}
        for short in (True, False):
            own = [case for case in cases if (case.origin <= _SHORT_HISTORY) == short]
            bands = bench.forecasts(Pretrained(told_the_time=short), [asked[case] for case in own])
            made.update(zip(own, bands, strict=True))
        return [plain[case].with_peaks(made[case]) for case in cases]


@dataclass(frozen=True)
class Auto(Forecaster):
    """A forecast is weighted only by windows before its own origin, so its backtest is fair."""

    with_chronos: bool = True

    @property
    def reads_covariates(self) -> str:
        return "all" if self.with_chronos else "known ahead"

    @property
    def _members(self) -> dict[str, Forecaster]:
        return (
            {"Chronos-2": _GuidedChronos(), **_CLASSICAL} if self.with_chronos else {**_CLASSICAL}
        )

    def predict(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        varied = [case for case in cases if np.ptp(case.history)]
        needed = [each for case in varied for each in (case, *_weighing_cases(bench.table, case))]
        made = [bench.forecasts(member, needed) for member in self._members.values()]
        members = dict(zip(needed, zip(*made, strict=True), strict=True))
        return [
            combine(np.array(members[case]), self._weights(bench, case))
            if case in members
            else rules.naive(case.history, 1, case.horizon)
            for case in cases
        ]

    def weights(self, bench: Bench, case: Case) -> Mapping[str, float]:
        if not np.ptp(case.history):
            return {}
        return dict(zip(self._members, self._weights(bench, case).tolist(), strict=True))

    def ready(self, monitor: Monitor) -> "Auto":
        try:
            if self.with_chronos:
                load_chronos(monitor)
        except (UserError, OSError) as error:
            monitor.notice(f"Auto is using the classical methods only. {error}")
            return Auto(with_chronos=False)
        return self

    def _weights(self, bench: Bench, case: Case) -> np.ndarray:
        prior = np.full(len(_CLASSICAL), 1 / len(_CLASSICAL))
        if self.with_chronos:
            share = _CLASSICAL_SHARE * min(1, _SHORT_HISTORY / case.origin)
            share = max(share, _LEAST_CLASSICAL_SHARE)
            prior = np.append(1 - share, share * prior)
        misses = []
        for past in _weighing_cases(bench.table, case):
            outcome = past.outcome[: case.origin - past.origin]
            points = [bench.made(member, past)[POINT] for member in self._members.values()]
            errors = np.abs(np.array(points)[:, : len(outcome)] - outcome)
            misses.append(errors[:, ~np.isnan(outcome)])
        history = case.history
        lag = bench.table.season if len(history) > bench.table.season else 1
        return weigh(prior, misses, np.abs(history[lag:] - history[:-lag]).mean())


def _weighing_cases(table: Table, case: Case) -> list[Case]:
    """The latest windows before the origin, or else a shorter one, that see the same seasons."""
    series, origin, horizon = case
    windows = min(max(_STEPS_TO_WEIGH // horizon, _LEAST_WINDOWS), _MOST_WINDOWS)

    def comparable(start: int) -> bool:
        same = seasons_seen(table, start) == seasons_seen(table, origin)
        known = not np.isnan(series.values[start : min(start + horizon, origin)]).all()
        return start >= LEAST_VALUES and same and known

    starts = [origin - horizon * back for back in range(1, windows + 1)]
    if not (starts := list(filter(comparable, starts))) and horizon > origin // 4 > 0:
        starts = list(filter(comparable, [origin - origin // 4]))
    return [Case(series, start, horizon) for start in starts]
