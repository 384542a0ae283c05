"""A recurrent network that forecasts all steps at once, as a correction to simple rules."""

import keras
import numpy as np
from keras import ops

from seqstudio.core.task import Batch
from seqstudio.nn.network import Dense, Kit, Measure, Network, State, Tensor, built
from seqstudio.nn.recurrent import RecurrentStack
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.tasks.forecast.windows import Shape


class ForecastNetwork(Network):
    """Reads and writes values scaled by their own window: its mean is 0."""

    def __init__(self, settings: ForecastSettings, shape: Shape) -> None:
        super().__init__()
        kit = Kit(settings.random_seed)
        self.season = shape.season if shape.season <= shape.window else 1
        self.last_season = shape.window - self.season + np.arange(shape.horizon) % self.season
        self.recurrent = RecurrentStack(
            kit, settings.cell, 2, settings.width, settings.layers, settings.dropout
        )
        self.correction = kit.dense(settings.width, shape.horizon, gain=0.1)
        # It starts as seasonal naive, and learns how far to trust each rule.
        start = keras.initializers.Constant(np.array([[1.0], [0.0], [0.0], [0.0]]))
        self.rules = built(Dense(1, kernel_initializer=start), 4)

    def measure(self, batch: Batch, state: State, training: bool) -> Measure:
        windows, targets, known = batch
        loss = ops.sum(ops.abs(self.forecast(windows, training) - targets) * known)
        return Measure(loss, loss, ops.sum(known))

    def forecast(self, windows: Tensor, training: bool = False) -> Tensor:
        season = self.season
        change = ops.pad(windows[:, season:] - windows[:, :-season], ((0, 0), (season, 0)))
        hidden, _ = self.recurrent.run(ops.stack([windows, change], axis=-1), None, training)
        seasonal = ops.take(windows, self.last_season, axis=1)
        levels = (
            windows[:, -1:],
            ops.mean(windows[:, -season:], axis=1, keepdims=True),
            ops.mean(change[:, -season:], axis=1, keepdims=True),
        )
        rules = ops.stack([seasonal, *(ops.zeros_like(seasonal) + level for level in levels)], -1)
        return self.rules(rules)[:, :, 0] + self.correction(hidden[:, -1])
