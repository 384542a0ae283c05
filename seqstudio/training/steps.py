"""The compiled steps: one update of the weights, and a loss over held-out batches."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import keras
import numpy as np
import tensorflow as tf

from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Batch
from seqstudio.layers.network import Network, State, Tensor
from seqstudio.training.settings import NetworkSettings

_LONGEST_AVERAGE = 0.998


class LossEvaluator:
    """Adds up a network's loss. Not compiled by XLA, which would cost more than it saved."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._measure = tf.function(
            lambda batch, state: network.compute_loss(batch, state, training=False),
            autograph=False,
            reduce_retracing=True,
        )

    def total(self, batches: Iterable[Batch], monitor: Monitor) -> tuple[float, float]:
        """The summed loss, and the number of items it is over."""
        loss = items = 0.0
        state: State | None = None
        for batch in batches:
            monitor.check()
            if state is None:
                state = self._network.first_state(batch)
            measured = self._measure(batch, state)
            loss, items = loss + float(measured.loss), items + float(measured.items)
            state = measured.state
        return loss, items


class TrainStep:
    def __init__(self, network: Network, settings: NetworkSettings) -> None:
        self._network = network
        self._settings = settings
        self._weights = network.trainable_weights
        self._matrices = [weight for weight in self._weights if len(weight.shape) > 1]
        self._optimizer = _optimizer(settings)
        self._optimizer.exclude_from_weight_decay(
            [weight for weight in self._weights if len(weight.shape) < 2]
        )
        self._optimizer.build(self._weights)
        averaged = self._weights if settings.average_weights else []
        self._averages = [(weight, tf.Variable(weight.value)) for weight in averaged]
        self._update = tf.function(self._updated, jit_compile=network.fused, autograph=False)
        self._swap = tf.function(self._swapped, autograph=False)

    @property
    def variables(self) -> list[Tensor]:
        """All that a step changes: weights, dropout's generators, the optimiser and averages."""
        averages = [average for _, average in self._averages]
        return [*self._network.variables, *self._optimizer.variables, *averages]

    def train(
        self, batch: Batch, state: State, step: int, rate: float
    ) -> tuple[float, float, State]:
        """Make one update. Returns the summed loss, its item count and the state to carry."""
        # The average spans about the last tenth of the run, however short that is.
        keep = min(_LONGEST_AVERAGE, step / (step + 9))
        loss, items, state = self._update(batch, state, np.array([rate, keep], np.float32))
        return float(loss), float(items), state

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the averaged weights into the network for the length of the block."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _updated(self, batch: Batch, state: State, rates: Tensor) -> tuple[Tensor, Tensor, State]:
        settings = self._settings
        with tf.GradientTape() as tape:
            measured = self._network.compute_loss(batch, state, training=True)
            objective = measured.objective / tf.maximum(measured.items, 1.0)
            for matrix in self._matrices:
                if settings.l1:
                    objective += settings.l1 * tf.reduce_sum(tf.abs(matrix))
                if settings.l2:
                    objective += settings.l2 * tf.reduce_sum(tf.square(matrix))
        gradients = tape.gradient(objective, [weight.value for weight in self._weights])
        self._optimizer.learning_rate.assign(rates[0])
        self._optimizer.apply([tf.convert_to_tensor(each) for each in gradients], self._weights)
        for weight, average in self._averages:
            average.assign(rates[1] * average + (1 - rates[1]) * weight.value)
        return measured.loss, measured.items, measured.state

    def _swapped(self) -> None:
        for weight, average in self._averages:
            held = tf.identity(weight.value)
            weight.assign(average)
            average.assign(held)


def _optimizer(settings: NetworkSettings) -> keras.Optimizer:
    shared = {"learning_rate": 0.0, "global_clipnorm": settings.clip_norm or None}
    match settings.optimizer:
        case "adamw":
            return keras.optimizers.AdamW(beta_2=0.98, weight_decay=settings.weight_decay, **shared)
        case "adam":
            return keras.optimizers.Adam(beta_2=0.98, **shared)
        case "rmsprop":
            return keras.optimizers.RMSprop(**shared)
        case "sgd":
            return keras.optimizers.SGD(momentum=0.9, **shared)
