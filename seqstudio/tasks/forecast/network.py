"""The Keras forecasting network, and how it is trained. Only worker processes import this."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import ops

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import figure
from seqstudio.data.dataset import Batch, Split
from seqstudio.data.tables.series import Table
from seqstudio.layers.encoders import ENCODERS, recurrent
from seqstudio.layers.network import (
    Dense,
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    built,
    floats,
)
from seqstudio.models import store
from seqstudio.models.spec import Evaluation, Scores
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.tasks.forecast.trained import NetworkForecaster
from seqstudio.tasks.forecast.windows import SeriesInfo, future
from seqstudio.training.task import DataLoaders, KerasModel

# The output starts near zero, and so the network starts as a naive rule.
_OUTPUT_GAIN = 0.1
# Windows overlap almost wholly, so a fresh draw each epoch teaches as much as all of them.
_NUMBERS_PER_EPOCH = 5_000_000
_VALIDATION_WINDOWS = 1024
_LIVE_SCORE_SERIES = 3
_MIN_STEPS_PER_EPOCH = 4


class ForecastNetwork(Network):
    """Forecasts all steps at once, from a scaled window and the inputs before and after its end."""

    def __init__(self, settings: ForecastSettings, info: SeriesInfo) -> None:
        super().__init__()
        factory = LayerFactory(settings.random_seed)
        self.window, self.horizon, self.channels = info.window, info.horizon, info.inputs
        self.season = info.season if info.season < info.window else 1
        self.last_season = info.window - self.season + np.arange(info.horizon) % self.season
        self.lags = {
            "ordinary": (1,),
            "seasonal": (self.season,),
            "both": (self.season, 1),
        }.get(settings.differencing, ())
        self.rules = None
        if settings.differencing == "learned":
            # It starts as seasonal naive, and learns how far to trust each rule.
            start = keras.initializers.Constant(np.array([[1.0], [0.0], [0.0], [0.0]]))
            self.rules = built(Dense(1, kernel_initializer=start), 4)
        channels = info.inputs + (2 if self.rules else 1)
        self.reader = ENCODERS[settings.network](factory, settings, info.window, channels)
        # Each step ahead gets its own inputs, those of a season earlier, and how far off it is.
        per_step, size = 2 * info.inputs + 1, self.reader.size
        self.direct = factory.dense(per_step, 1, _OUTPUT_GAIN)
        self.decoder = self.mixer = self.correction = None
        if settings.network == "encoder-decoder":
            self.decoder = recurrent(factory, settings, "lstm", size + per_step)
        else:
            self.correction = factory.dense(size, info.horizon, _OUTPUT_GAIN)
            if settings.network != "linear":
                self.mixer = factory.dense(size + per_step, settings.width)
        if self.decoder or self.mixer:
            self.step_output = factory.dense(settings.width, 1, _OUTPUT_GAIN)

    def signatures(self) -> dict[str, tuple[Any, ...]]:
        inputs = (floats(None, steps, self.channels) for steps in (self.window, self.horizon))
        return {"forecast": (floats(None, self.window), *inputs)}

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        *inputs, targets, known = batch
        loss = ops.sum(ops.abs(self.forecast(*inputs, training=training) - targets) * known)
        return LossOutput(loss, loss, ops.sum(known))

    def forecast(
        self, windows: Tensor, before: Tensor, after: Tensor, *, training: bool = False
    ) -> Tensor:
        levels = [windows]
        for lag in self.lags:
            levels.append(_differenced(levels[-1], lag))
        channels = [windows, _differenced(windows, self.season)] if self.rules else levels[-1:]
        read = ops.concatenate([ops.stack(channels, axis=-1), before], axis=-1)
        output = self._steps(self.reader.read(read, training), before, after, training)
        if self.rules:
            return output + self.rules(self._rules(*channels))[:, :, 0]
        for lag, level in zip(reversed(self.lags), reversed(levels[:-1]), strict=True):
            output = _summed(output, level[:, -lag:])
        return output

    def _steps(self, summary: Tensor, before: Tensor, after: Tensor, training: bool) -> Tensor:
        distance = np.arange(self.horizon, dtype=np.float32)[:, None] / self.horizon
        blank = ops.zeros_like(summary[:, None, :1]) + np.zeros_like(distance)
        earlier = ops.take(before, self.last_season, axis=1)
        per_step = ops.concatenate([after, earlier, blank + distance], axis=-1)
        output = self.direct(per_step)[:, :, 0]
        if self.correction:
            output += self.correction(summary)
        both = ops.concatenate([blank + summary[:, None], per_step], axis=-1)
        if self.decoder:
            output += self.step_output(self.decoder.run(both, None, training)[0])[:, :, 0]
        elif self.mixer:
            output += self.step_output(ops.relu(self.mixer(both)))[:, :, 0]
        return output

    def _rules(self, windows: Tensor, changes: Tensor) -> Tensor:
        """Last season, the last value, and last season's mean and mean change."""
        seasonal = ops.take(windows, self.last_season, axis=1)
        means = (ops.mean(x[:, -self.season :], axis=1, keepdims=True) for x in (windows, changes))
        flat = (ops.zeros_like(seasonal) + level for level in (windows[:, -1:], *means))
        return ops.stack([seasonal, *flat], axis=-1)


def _differenced(values: Tensor, lag: int) -> Tensor:
    return ops.pad(values[:, lag:] - values[:, :-lag], ((0, 0), (lag, 0)))


def _summed(changes: Tensor, last: Tensor) -> Tensor:
    """Undo differencing, given the last value at each phase."""
    horizon, lag = changes.shape[1], last.shape[1]
    cycles = -(-horizon // lag)
    padded = ops.pad(changes, ((0, 0), (0, cycles * lag - horizon)))
    summed = ops.cumsum(ops.reshape(padded, (-1, cycles, lag)), axis=1) + last[:, None]
    return ops.reshape(summed, (-1, cycles * lag))[:, :horizon]


class KerasForecaster(KerasModel[Table]):
    """The network in training, and the forecaster that runs on its current weights."""

    network: ForecastNetwork

    def __init__(self, settings: ForecastSettings, info: SeriesInfo) -> None:
        self._settings, self.network = settings, ForecastNetwork(settings, info)
        self._graph = self.network.graphs()["forecast"]
        self.forecaster = NetworkForecaster(info, settings.scaling, self._graph)

    def evaluate(self, data: Table, monitor: Monitor) -> Evaluation:
        return self.forecaster.evaluate(data, monitor)

    def warm_start(self, name: str) -> None:
        self.network.load_state_dict(store.find(name).weights())

    def data_loaders(self, split: Split[Table], monitor: Monitor) -> DataLoaders:
        self.forecaster.require_compatible(split.train)
        monitor.phase("Cutting the series into windows")
        info, windows, train = self.forecaster.info, self.forecaster.windows, split.train.series
        numbers = (info.window + info.horizon) * (1 + info.inputs)
        size = min(windows.count(train), max(_NUMBERS_PER_EPOCH // numbers, _VALIDATION_WINDOWS))
        rows = max(1, min(self._settings.batch_size, size // _MIN_STEPS_PER_EPOCH))
        steps = size // rows
        held_out = windows.examples(
            split.validation.series, _VALIDATION_WINDOWS, np.random.default_rng(0)
        )

        def epoch(random: np.random.Generator) -> Iterator[Batch]:
            arrays = windows.examples(train, size, random)
            for chosen in random.permutation(len(arrays[0]))[: steps * rows].reshape(steps, rows):
                yield tuple(array[chosen] for array in arrays)

        def sample(_monitor: Monitor) -> str:
            series = split.validation.series[0]
            series = replace(series, values=series.typical_values())
            origin = np.array([series.scored_from])
            steps = min(5, info.horizon, len(series.values) - origin[0])
            rows = zip(
                split.validation.calendar.labels(series.first + origin + np.arange(steps)),
                self.forecaster.points(series, origin, steps)[0],
                future(series.values, origin, steps)[0],
                strict=True,
            )
            lines = (
                f"{time}  forecast {figure(point)}, actual {figure(actual)}"
                for time, point, actual in rows
                if not np.isnan(actual)
            )
            return "\n".join([series.name, *lines])

        recent = []
        for each in split.validation.series[:_LIVE_SCORE_SERIES]:
            start = max(each.scored_from or 0, len(each.values) - 4 * info.horizon)
            recent.append(replace(each, scored_from=start))
        # The live score is of validation data, which counts as seen only once training is over.
        untrained = info.model_copy(update={"seen": info.inherited})
        live = NetworkForecaster(untrained, self._settings.scaling, self._graph)
        table = split.validation.only(recent)

        def score(monitor: Monitor) -> Scores:
            testable = any(live.backtest_cases(table, each) for each in recent)
            return live.evaluate(table, monitor.quiet()).scores if testable else {}

        return DataLoaders(epoch, steps, lambda: [held_out], sample, score, "values")
