"""What the Keras classifiers share: the head, the loss, batches, and the run through the loop."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Batch
from seqstudio.layers.network import LayerFactory, LossOutput, Network, State, Tensor
from seqstudio.models.spec import Scores
from seqstudio.tasks.classify.predictor import Entrant, Lesson, Predictor, probabilities
from seqstudio.training.checkpoints import Checkpoint
from seqstudio.training.endings import DIVERGED
from seqstudio.training.loop import TrainingLoop
from seqstudio.training.task import DataLoaders

_ROWS_AT_ONCE = 256
# Classifiers overfit within a few passes, so the rate must fall by then.
_USUAL_EPOCHS, _LEAST_STEPS = 6, 400


class Classifying(Network):
    """A subclass makes its layers, and then calls `finish`."""

    def finish(
        self, kit: LayerFactory, size: int, classes: int, multi_label: bool, dropout: float
    ) -> None:
        self.multi_label = multi_label
        self.head_dropout = kit.dropout(dropout)
        self.head = kit.dense(size, classes, gain=0.5)

    def features(self, inputs: Batch, training: bool) -> Tensor:
        raise NotImplementedError

    def logits(self, inputs: Batch, training: bool = False) -> Tensor:
        return self.head(self.head_dropout(self.features(inputs, training), training=training))

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        logits, truth = self.logits(batch[:-1], training), batch[-1]
        if self.multi_label:
            losses = ops.mean(ops.softplus(logits) - truth * logits, axis=1)
        else:
            losses = ops.logsumexp(logits, axis=1) - ops.sum(truth * logits, axis=1)
        return LossOutput(ops.sum(losses), ops.sum(losses), ops.sum(ops.ones_like(losses)))


class NeuralModel(Predictor):
    def __init__(self, network: Classifying) -> None:
        self.network = network
        self._logits = tf.function(network.logits, autograph=False, reduce_retracing=True)

    @abstractmethod
    def encode(self, items: Sequence[Any], monitor: Monitor) -> Any:
        """An array, dense or sparse, with a row for each."""

    def inputs(self, rows: Any) -> Batch:
        return (rows,)

    def logits(self, items: Sequence[Any], monitor: Monitor) -> np.ndarray:
        return self._of_rows(self.encode(items, monitor), monitor)

    def train(self, title: str, lesson: Lesson, seconds: float) -> Entrant:
        settings, monitor, truth = lesson.settings, lesson.monitor, lesson.truth
        rows, held_out = (self.encode(p.items, monitor) for p in (lesson.train, lesson.validation))
        size = min(settings.batch_size, max(len(truth) // 2, 1))
        steps = math.ceil(len(truth) / size)

        def epoch(random: np.random.Generator) -> Iterator[Batch]:
            for chosen in np.resize(random.permutation(len(truth)), (steps, size)):
                yield *self.inputs(rows[chosen]), truth[chosen]

        def validation() -> Iterator[Batch]:
            for part in _portions(held_out):
                yield *self.inputs(held_out[part]), lesson.validation_truth[part]

        def shares(monitor: Monitor) -> np.ndarray:
            return probabilities(self._of_rows(held_out, monitor), lesson.multi_label)

        def sample(monitor: Monitor) -> str:
            titles = (" ".join(each.title[:60].split()) for each in lesson.validation.examples[:4])
            rows = zip(titles, shares(monitor), strict=False)
            return "\n".join(f"{lesson.classes[p.argmax()]} {p.max():.0%}: {t}" for t, p in rows)

        def score(monitor: Monitor) -> Scores:
            own = shares(monitor)
            chosen = own > 0.5 if lesson.multi_label else own == own.max(axis=1, keepdims=True)
            return {"accuracy": float((chosen == lesson.validation_truth).all(axis=1).mean())}

        usual = max(_USUAL_EPOCHS, math.ceil(_LEAST_STEPS / steps))
        limits = {
            "minutes": 0 if math.isinf(seconds) else max(seconds, 1) / 60,
            "epochs": settings.epochs or (0 if settings.steps else usual),
        }
        lesson.begin(title)
        course = DataLoaders(epoch, steps, validation, sample, score, "examples")
        # A resumed candidate keeps the share of the time that it was first given.
        if earlier := lesson.journal.load(f"{title} limits"):
            limits = dict(earlier.facts)
        lesson.journal.save(f"{title} limits", Checkpoint(limits, {}))
        bounded = settings.model_copy(update=limits)
        loop = TrainingLoop(self.network, course, bounded, monitor, lesson.journal, title)
        if loop.run() == "diverged":
            raise UserError(DIVERGED.format(step=loop.place.step))
        lesson.reach(loop.place.step, loop.place.step / steps)
        # After a stop it is still scored, so that it can be kept.
        return Entrant(title, self, self._of_rows(held_out, Monitor()))

    def _of_rows(self, rows: Any, monitor: Monitor) -> np.ndarray:
        parts = monitor.quiet().track(_portions(rows), "Classifying")
        return np.concatenate([self._logits(self.inputs(rows[part])) for part in parts])


def _portions(rows: Any) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows.shape[0], _ROWS_AT_ONCE)]
