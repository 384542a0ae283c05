"""A trained forecaster."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Batch, Course, Model, Parts, Split
from seqstudio.core.wording import figure
from seqstudio.nn.compiled import floats, graph
from seqstudio.readers.tables.calendars import Steps
from seqstudio.readers.tables.series import Series, Table
from seqstudio.tasks.forecast.forecaster import Forecaster
from seqstudio.tasks.forecast.network import ForecastNetwork
from seqstudio.tasks.forecast.results import Bands, normal_bands
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.tasks.forecast.windows import (
    SHAPE_FILE,
    Shape,
    count_examples,
    examples,
    future,
    past,
    scaled,
)

# Windows overlap almost wholly, so a fresh draw each epoch teaches as much as all of them.
_NUMBERS_PER_EPOCH = 5_000_000
_VALIDATION_WINDOWS = 1024
_LIVE_SCORE_SERIES = 3
_BAND_ORIGINS = 200
_LEAST_STEPS_PER_EPOCH = 4


class NetworkForecaster(Forecaster, Model[Table]):
    network: ForecastNetwork

    def __init__(self, settings: ForecastSettings, parts: Parts) -> None:
        self.settings = settings
        self.shape = Shape.model_validate_json(parts[SHAPE_FILE])
        self.network = ForecastNetwork(settings, self.shape)
        self._forecast = graph(self.network.forecast, floats(None, self.shape.window))

    def course(self, split: Split[Table], monitor: Monitor) -> Course:
        monitor.phase("Cutting the series into windows")
        shape, train = self.shape, split.train.series
        size = min(
            count_examples(train, shape), _NUMBERS_PER_EPOCH // (shape.window + shape.horizon)
        )
        rows = max(1, min(self.settings.batch_size, size // _LEAST_STEPS_PER_EPOCH))
        steps = size // rows
        held_out = examples(
            split.validation.series, shape, _VALIDATION_WINDOWS, np.random.default_rng(0)
        )

        def epoch(random: np.random.Generator) -> Iterator[Batch]:
            arrays = examples(train, shape, size, random)
            for chosen in random.permutation(len(arrays[0]))[: steps * rows].reshape(steps, rows):
                yield tuple(array[chosen] for array in arrays)

        def show(_monitor: Monitor) -> str:
            series = split.validation.series[0]
            origin = np.array([series.scored_from])
            steps = min(5, shape.horizon, len(series.values) - origin[0])
            rows = zip(
                split.validation.calendar.labels(series.first + origin + np.arange(steps)),
                self._points(past(series.values, origin, shape.window), steps)[0],
                future(series.values, origin, steps)[0],
                strict=True,
            )
            lines = (f"{t}  forecast {figure(f)}, actual {figure(a)}" for t, f, a in rows if a == a)
            return "\n".join([series.name, *lines])

        glimpse = [
            replace(
                each, scored_from=max(each.scored_from or 0, len(each.values) - 4 * shape.horizon)
            )
            for each in split.validation.series[:_LIVE_SCORE_SERIES]
        ]
        score = partial(self.evaluate, split.validation.only(glimpse))
        return Course(epoch, steps, lambda: [held_out], show, score, "values")

    def horizon(self, table: Table) -> int:
        return table.horizon or self.shape.horizon

    def unseen_from(self, table: Table, series: Series) -> int:
        dated = not isinstance(table.calendar, Steps)
        return max((seen.reach(series, dated) for seen in self.shape.seen), default=0)

    def predict(self, table: Table, series: Series, origin: int, horizon: int) -> Bands:
        if table.calendar.step != self.shape.step:
            raise UserError(
                f"This model was trained on steps of {self.shape.step}, and the table has steps "
                f"of {table.calendar.step}. Choose another model, or train one on this table."
            )
        values = series.values[:origin]
        # The bands are as wide as the network's own errors from recent origins were.
        stride = 1 + horizon // 50
        origins = np.arange(origin, min(self.shape.window, origin // 2), -stride)[:_BAND_ORIGINS]
        windows = past(values, origins, self.shape.window)
        points = self._points(windows, horizon)
        sizes = scaled(windows)[2]
        sizes = (sizes + sizes.mean()) / 2
        if not sizes.any():
            return normal_bands(points[0], np.zeros(horizon))
        misses = (future(values, origins, horizon) - points) / sizes
        # Errors on values that it trained on flatter it, so the others count if they are larger.
        unseen = misses[origins >= self.unseen_from(table, series)]
        deviation = np.fmax(_deviation(misses), _deviation(unseen))
        return normal_bands(points[0], sizes[0] * _extended(deviation))

    def _points(self, windows: np.ndarray, horizon: int) -> np.ndarray:
        """Beyond its own horizon, the network reads on from its forecasts."""
        length = self.shape.window
        while windows.shape[1] < length + horizon:
            inputs, centre, unit = scaled(windows[:, -length:])
            windows = np.hstack([windows, centre + unit * self._forecast(inputs).numpy()])
        return windows[:, length : length + horizon]


def _deviation(misses: np.ndarray) -> np.ndarray:
    """Root mean square for each step ahead; NaN where fewer than three errors are known."""
    counts = np.count_nonzero(~np.isnan(misses), axis=0)
    return np.where(
        counts >= 3, np.sqrt(np.nansum(misses**2, axis=0) / np.maximum(counts, 1)), np.nan
    )


def _extended(deviation: np.ndarray) -> np.ndarray:
    """Never narrower further ahead, and growing like a random walk where nothing is known."""
    known = np.flatnonzero(~np.isnan(deviation))
    reach = known[-1] + 1 if len(known) else 1
    widest = np.nan_to_num(np.fmax.accumulate(deviation), nan=1.0)
    return widest * np.sqrt(np.maximum(1, np.arange(1, len(deviation) + 1) / reach))
