"""The methods that `auto` combines, and the weight that each starts with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast import classical, rules
from seqstudio.tasks.forecast.adjustment import adjusted
from seqstudio.tasks.forecast.chronos import Pretrained
from seqstudio.tasks.forecast.forecaster import SEASONAL_NAIVE, Bench, Forecaster
from seqstudio.tasks.forecast.results import POINT, Bands, Case

SHORT_HISTORY = 150
# Chronos-2 gains far more from a long history than the others do, so past a short one their
# share falls with the length.
_CLASSICAL_SHARE, _LEAST_CLASSICAL_SHARE = 0.63, 0.1
_STEPS_IN_A_DAY = 24
_RECENT_VALUES, _MOSTLY = 500, 0.4


class Member(NamedTuple):
    name: str
    method: Forecaster
    weight: float


def is_intermittent(case: Case) -> bool:
    """Mostly zero. The likeliest value is then always zero, and useless for planning a total."""
    return bool(np.mean(case.series.values[: case.origin][-_RECENT_VALUES:] == 0) >= _MOSTLY)


def members(table: Table, case: Case, with_chronos: bool) -> list[Member]:
    length, intermittent = case.origin, is_intermittent(case)
    many_a_day = table.season >= _STEPS_IN_A_DAY and len(table.seasons) > 1
    found = [
        Member("ETS", classical.ETS, 1),
        Member("Theta", classical.THETA, 1),
        Member("CES", classical.CES, 1),
        Member("MSTL", classical.MSTL, 1) if many_a_day else Member("ARIMA", classical.ARIMA, 1),
        Member("seasonal naive" if table.seasons else "naive", SEASONAL_NAIVE, 0.7),
    ]
    if not with_chronos:
        return found
    share = max(_CLASSICAL_SHARE * min(1, SHORT_HISTORY / length) ** 1.3, _LEAST_CLASSICAL_SHARE)
    weight = sum(member.weight for member in found) * (1 - share) / share
    if length > SHORT_HISTORY or intermittent:
        return [
            Member("Chronos-2", _OnLevels(Pretrained(gives_the_mean=intermittent)), weight),
            *found,
        ]
    return [
        Member("Chronos-2", _OnLevels(Pretrained(told_the_time=True)), 0.64 * weight),
        Member("Chronos-2", _OnChanges(), 0.36 * weight),
        *found,
    ]


@dataclass(frozen=True)
class _OnLevels(Forecaster):
    """Chronos-2 flattens a peak that it has seen two or three times, so those go round it."""

    network: Pretrained

    def predict_cases(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        plain = [adjusted(bench, case, "short") for case in cases]
        asked = []
        for (series, origin, horizon), found in zip(cases, plain, strict=True):
            if found.peaks.any():
                series = replace(series, values=found.without_peaks(series.values[:origin]))
            asked.append(Case(series, origin, horizon))
        made = bench.forecasts(self.network, asked)
        return [found.with_peaks(bands) for found, bands in zip(plain, made, strict=True)]


@dataclass(frozen=True)
class _OnChanges(Forecaster):
    """Chronos-2 on the changes from one season to the next. It errs differently, which helps."""

    def predict_cases(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        plain = [adjusted(bench, case, "short") for case in cases]
        lags = [min(found.seasons, default=1) for found in plain]
        asked = []
        for found, lag, case in zip(plain, lags, cases, strict=True):
            changes = found.values[lag:] - found.values[:-lag] if case.origin > lag else np.zeros(1)
            asked.append(Case(Series("", changes, 0), len(changes), case.horizon))
        made = []
        for found, lag, changes, like in zip(
            plain,
            lags,
            Pretrained().predict_cases(bench, asked),
            bench.forecasts(classical.ETS, cases),
            strict=True,
        ):
            horizon = changes.shape[1]
            summed = np.pad(changes[POINT], (0, -horizon % lag)).reshape(-1, lag).cumsum(axis=0)
            points = rules.seasonal_naive(found.values, lag, horizon) + summed.ravel()[:horizon]
            made.append(found.restored(points)[POINT] + like - like[POINT])
        return made
