"""The `chronos-2` method: a pretrained network that needs no training."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import varies
from seqstudio.models.chronos import (
    CHRONOS_NETWORK,
    MAX_CONTEXT,
    MAX_HORIZON,
    PATCH,
    QUANTILES,
    QUANTISED_CHRONOS,
    Chronos,
)
from seqstudio.models.loader import load
from seqstudio.tasks.forecast.forecaster import ForecastCache, Forecaster
from seqstudio.tasks.forecast.results import LEVELS, POINT, Bands, Case

# With many covariates the context is shortened, so that a forecast takes seconds at most.
_MAX_VALUES_READ, _MIN_CONTEXT = 16_384, 512
_VALUES_IN_A_BATCH = 8192


@dataclass(frozen=True)
class ChronosForecaster(Forecaster):
    """Chronos-2 on a series and its covariates."""

    covariates_used = "all"

    with_step_number: bool = False
    """Given the step number as a covariate, it carries trends on further."""
    use_mean: bool = False
    """Whether its forecast is the mean, in place of the median."""
    quantised: bool = False

    def network(self, monitor: Monitor) -> Chronos:
        return load(QUANTISED_CHRONOS if self.quantised else CHRONOS_NETWORK, monitor)

    def prepared(self, monitor: Monitor) -> Forecaster:
        self.network(monitor)
        return self

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        network = self.network(cache.monitor)
        by_shape: dict[tuple[int, int, int], list[Case]] = defaultdict(list)
        for case in cases:
            width = len(case.series.covariates) + (2 if self.with_step_number else 1)
            most = min(MAX_CONTEXT, max(_MIN_CONTEXT, _MAX_VALUES_READ // width))
            # Lengths are rounded up to share a batch. Each case has its own, whatever the others.
            rounded = -(-case.origin // PATCH) * PATCH
            by_shape[width, min(rounded, most), case.horizon].append(case)
        made: dict[Case, Bands] = {}
        for (width, context, horizon), group in by_shape.items():
            size = max(1, _VALUES_IN_A_BATCH // (width * (context + horizon)))
            for start in range(0, len(group), size):
                batch = group[start : start + size]
                values = np.array(
                    [_aligned(case, context, self.with_step_number) for case in batch]
                )
                bands = _forecast(network, values, horizon, self.use_mean, cache.monitor)
                made.update(zip(batch, bands, strict=True))
        return [made[case] for case in cases]

    def together(
        self, group: Sequence[Case], others: Mapping[Case, int], monitor: Monitor
    ) -> list[Bands]:
        """The bands of cases that inform each other, and then of `others`, with no covariates.

        Each of those is read in place of the case with that number, and informs none.
        """
        context, horizon = max(case.origin for case in group), group[0].horizon
        own, copies = ([_aligned(c, context, False) for c in each] for each in (group, others))
        steps = [np.arange(context + horizon, dtype=np.float64)[None]] * self.with_step_number
        values = np.concatenate([*own, *steps, *copies])[None]
        monitor.check()
        past, future = values[..., :context], values[..., context:]
        [quantiles] = self.network(monitor).quantiles(past, future, list(others.values()))
        bands = list(_interpolation(self.use_mean) @ quantiles)
        return bands[: len(own)] + bands[len(own) + len(steps) :]


def _aligned(case: Case, context: int, with_step_number: bool) -> np.ndarray:
    """The series and its covariates from `context` steps before the origin to the horizon."""
    series, origin, horizon = case
    start, stop = max(0, origin - context), origin + horizon
    rows = [np.append(series.values[start:origin], np.full(horizon, np.nan))]
    for covariate in series.covariates:
        row = covariate.as_of(origin, start, stop)
        # A first change in what never varied would be scaled up without limit.
        if not varies(past := row[:-horizon]):
            row[-horizon:] += np.fmax.reduce(past) - row[-horizon:]
        rows.append(row)
    if with_step_number:
        rows.append(np.arange(start, stop, dtype=np.float64))
    return np.pad(rows, ((0, 0), (context - origin + start, 0)), constant_values=np.nan)


def _interpolation(mean: bool) -> np.ndarray:
    """The matrix that takes the network's quantiles to bands."""
    matrix = np.array([np.interp(LEVELS, QUANTILES, row) for row in np.eye(len(QUANTILES))]).T
    if mean:
        # The outermost quantiles are left out: on sparse demand they would add half as much again.
        matrix[POINT] = np.pad(np.full(len(QUANTILES) - 2, 1 / (len(QUANTILES) - 2)), 1)
    return matrix


def _forecast(
    network: Chronos, values: np.ndarray, horizon: int, mean: bool, monitor: Monitor
) -> np.ndarray:
    """A batch's bands. Past its own horizon the network reads on from its median."""
    pieces: list[np.ndarray] = []
    for origin in range(values.shape[-1] - horizon, values.shape[-1], MAX_HORIZON):
        past, future = values[..., :origin], values[..., origin : origin + MAX_HORIZON]
        monitor.check()
        bands = _interpolation(mean) @ network.quantiles(past[..., -MAX_CONTEXT:], future)[:, 0]
        future[:, 0] = bands[:, POINT]
        if pieces:
            point, before = bands[:, :1], pieces[-1][..., -1:]
            spread = np.hypot(bands - point, before - before[:, :1])
            bands = point + np.sign(np.array(LEVELS) - 0.5)[:, None] * spread
        pieces.append(bands)
    return np.concatenate(pieces, axis=-1)
