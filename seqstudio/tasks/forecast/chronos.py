"""The `chronos-2` method: a pretrained network that needs no training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import varies
from seqstudio.models.chronos import LONGEST_CONTEXT, LONGEST_HORIZON, PATCH, QUANTILES, Chronos
from seqstudio.models.loader import load
from seqstudio.models.pinned import CHRONOS
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.forecast.forecaster import Bench, Forecaster
from seqstudio.tasks.forecast.results import LEVELS, POINT, Bands, Case

# With many covariates the context is shortened, so that a forecast takes seconds at most.
_MOST_VALUES_READ, _LEAST_CONTEXT = 16_384, 512
_VALUES_IN_A_BATCH = 8192


NETWORK = ModelSpec(
    name="Chronos-2", files=(CHRONOS,), memory=480_000_000, load=lambda _: Chronos(CHRONOS.path)
)
load_chronos = partial(load, NETWORK)


@dataclass(frozen=True)
class Pretrained(Forecaster):
    reads_covariates = "all"

    told_the_time: bool = False
    """Given the step number as a covariate, it carries trends on further."""
    gives_the_mean: bool = False
    """As its forecast, in place of the median."""

    def ready(self, monitor: Monitor) -> Forecaster:
        load_chronos(monitor)
        return self

    def predict_cases(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        network = load_chronos(bench.monitor)
        alike: dict[tuple[int, int, int], list[Case]] = defaultdict(list)
        for case in cases:
            width = 1 + self.told_the_time + len(case.series.covariates)
            most = min(LONGEST_CONTEXT, max(_LEAST_CONTEXT, _MOST_VALUES_READ // width))
            # Lengths are rounded up to share a batch. The padding changes nothing.
            rounded = -(-case.origin // (2 * PATCH)) * 2 * PATCH
            alike[width, min(rounded, most), case.horizon].append(case)
        made: dict[Case, Bands] = {}
        for (width, context, horizon), group in alike.items():
            size = max(1, _VALUES_IN_A_BATCH // (width * (context + horizon)))
            for start in range(0, len(group), size):
                batch = group[start : start + size]
                used = min(context, max(case.origin for case in batch))
                values = np.array([_aligned(case, used, self.told_the_time) for case in batch])
                bands = _forecast(network, values, horizon, self.gives_the_mean, bench.monitor)
                made.update(zip(batch, bands, strict=True))
        return [made[case] for case in cases]


def _aligned(case: Case, context: int, with_time: bool) -> np.ndarray:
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
    rows += [np.arange(start, stop, dtype=np.float64)] * with_time
    return np.pad(rows, ((0, 0), (context - origin + start, 0)), constant_values=np.nan)


def _forecast(
    network: Chronos, values: np.ndarray, horizon: int, mean: bool, monitor: Monitor
) -> np.ndarray:
    """Past the network's own horizon it reads on from its median, and the bands add up."""
    between = np.array([np.interp(LEVELS, QUANTILES, row) for row in np.eye(len(QUANTILES))]).T
    if mean:
        between[POINT] = np.diff([0, *(QUANTILES[1:] + QUANTILES[:-1]) / 2, 1])
    pieces: list[np.ndarray] = []
    for origin in range(values.shape[-1] - horizon, values.shape[-1], LONGEST_HORIZON):
        past, future = values[..., :origin], values[..., origin : origin + LONGEST_HORIZON]
        bands = between @ network.quantiles(past[..., -LONGEST_CONTEXT:], future, monitor)
        future[:, 0] = bands[:, POINT]
        if pieces:
            point, before = bands[:, :1], pieces[-1][..., -1:]
            spread = np.hypot(bands - point, before - before[:, :1])
            bands = point + np.sign(np.array(LEVELS) - 0.5)[:, None] * spread
        pieces.append(bands)
    return np.concatenate(pieces, axis=-1)
