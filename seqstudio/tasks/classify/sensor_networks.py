"""The forecasting networks, with a head for classes."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from seqstudio.core.errors import ModelFileError
from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Batch
from seqstudio.layers.encoders import READERS
from seqstudio.layers.network import LayerFactory, Tensor
from seqstudio.tasks.classify.neural import Classifying, NeuralModel
from seqstudio.tasks.classify.predictor import Lesson, Stored
from seqstudio.tasks.classify.settings import ClassifySettings
from seqstudio.tasks.classify.signals import stretched

_LEAST_STEPS, _MOST_STEPS = 8, 256


class SensorNetwork(Classifying):
    def __init__(
        self, settings: ClassifySettings, name: str, length: int, channels: int, classes: int
    ) -> None:
        super().__init__()
        kit = LayerFactory(settings.random_seed)
        self.reader = READERS[name](kit, settings, length, channels)
        self.finish(kit, self.reader.size, classes, False, settings.dropout)

    def features(self, inputs: Batch, training: bool) -> Tensor:
        return self.reader.read(inputs[0], training)


class SensorModel(NeuralModel):
    def __init__(
        self, settings: ClassifySettings, name: str, length: int, scaler: np.ndarray, classes: int
    ) -> None:
        """`scaler` has each channel's mean, and under it its deviation."""
        super().__init__(SensorNetwork(settings, name, length, scaler.shape[1], classes))
        self._name, self._length, self._scaler = name, length, scaler

    @classmethod
    def untrained(cls, name: str, lesson: Lesson) -> Self:
        items = lesson.train.items
        length = int(np.clip(np.quantile(list(map(len, items)), 0.75), _LEAST_STEPS, _MOST_STEPS))
        readings = np.concatenate(items)
        scaler = np.stack([readings.mean(axis=0), np.maximum(readings.std(axis=0), 1e-9)])
        return cls(lesson.settings, name, length, scaler, len(lesson.classes))

    @classmethod
    def load(
        cls,
        settings: ClassifySettings,
        state: Mapping[str, Any],
        weights: Mapping[str, np.ndarray],
        classes: int,
    ) -> Self:
        if state["name"] not in READERS:
            raise ModelFileError("the network is unknown")
        model = cls(
            settings, state["name"], int(state["length"]), np.array(state["scaler"]), classes
        )
        model.network.load_state_dict(weights)
        return model

    def encode(self, items: Sequence[np.ndarray], monitor: Monitor) -> np.ndarray:
        rows = np.stack([stretched(item, self._length) for item in items])
        return ((rows - self._scaler[0]) / self._scaler[1]).astype(np.float32)

    def stored(self) -> Stored:
        state = {"name": self._name, "length": self._length, "scaler": self._scaler.tolist()}
        return {"kind": "sensor-network", **state}, self.network.state_dict()
