"""A forecasting network: differencing, a reader of the window, and a forecast of all steps."""

import keras
import numpy as np
from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.encoders import READERS, recurrent
from seqstudio.layers.network import Dense, LayerFactory, LossOutput, Network, State, Tensor, built
from seqstudio.tasks.forecast.networks.shape import Shape
from seqstudio.tasks.forecast.settings import ForecastSettings

# The output starts near zero, and so the network starts as a naive rule.
_OUTPUT_GAIN = 0.1


class ForecastNetwork(Network):
    """Reads a window of scaled values, and the other inputs before and after its end."""

    def __init__(self, settings: ForecastSettings, shape: Shape) -> None:
        super().__init__()
        kit = LayerFactory(settings.random_seed)
        self.horizon = shape.horizon
        self.season = shape.season if shape.season < shape.window else 1
        self.last_season = shape.window - self.season + np.arange(shape.horizon) % self.season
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
        channels = shape.inputs + (2 if self.rules else 1)
        self.reader = READERS[settings.network](kit, settings, shape.window, channels)
        # Each step ahead gets its own inputs, those of a season earlier, and how far off it is.
        per_step, size = 2 * shape.inputs + 1, self.reader.size
        self.direct = kit.dense(per_step, 1, _OUTPUT_GAIN)
        self.decoder = self.mixer = self.correction = None
        if settings.network == "encoder-decoder":
            self.decoder = recurrent(kit, settings, "lstm", size + per_step)
        else:
            self.correction = kit.dense(size, shape.horizon, _OUTPUT_GAIN)
            if settings.network != "linear":
                self.mixer = kit.dense(size + per_step, settings.width)
        if self.decoder or self.mixer:
            self.step_output = kit.dense(settings.width, 1, _OUTPUT_GAIN)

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
