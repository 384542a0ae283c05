"""The one training loop, with its compiled step, its schedule and its progress reports."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from pydantic import BaseModel, Field

from seqstudio.core.jobs import Cancelled, Monitor, Point, Progress, Sample, Scored
from seqstudio.data.dataset import Batch
from seqstudio.layers.network import Network, State, Tensor
from seqstudio.training.checkpoints import KEPT, LOOP, Checkpoint, CheckpointStore
from seqstudio.training.runs import DivergedError, Ending
from seqstudio.training.settings import NetworkSettings
from seqstudio.training.task import DataLoaders

# On tiny data the validations are two steps apart, and a dozen of them prove nothing.
_MIN_PATIENCE_STEPS = 100
_MAX_LOSS = 1e6
_CLEAN_BATCHES, _CLEAN_SECONDS = 30, 3.0
_MAX_AVERAGE_DECAY = 0.998
_FINAL_RATE = 0.02
_FIRST_VALIDATIONS, _MAX_VALIDATION_INTERVAL = (10, 30, 80), 200
FIRST_SCORE_SECONDS = 5.0
_REPORT_SECONDS, _SAMPLE_SECONDS = 0.5, 10.0


class TrainerState(BaseModel):
    """How far training has got. The aliases are the keys in a checkpoint."""

    step: int = 0
    seconds: float = 0.0
    epoch_start: int = Field(default=0, alias="epoch_began")
    rng_state: Any = Field(default=None, alias="order")
    """Of the generator, before it drew this epoch's order."""
    validation_due: bool = Field(default=False, alias="owes_check")
    best_loss: float | None = Field(default=None, alias="lowest")
    best_step: int = Field(default=0, alias="lowest_step")
    stale_checks: int = 0
    kept_loss: float | None = None
    """None if training was stopped before a validation."""
    ending: Ending | None = None


class TrainingLoop:
    """Trains a network, going on from the checkpoint called `name` if there is one."""

    def __init__(
        self,
        network: Network,
        loaders: DataLoaders,
        settings: NetworkSettings,
        monitor: Monitor,
        checkpoints: CheckpointStore | None = None,
        name: str = LOOP,
    ) -> None:
        self.state = TrainerState()
        self.state.rng_state = np.random.default_rng(settings.random_seed).bit_generator.state
        self.kept: dict[str, np.ndarray] = {}
        self.last: dict[str, np.ndarray] = {}
        self._network, self._loaders, self._settings = network, loaders, settings
        self._monitor, self._name = monitor, name
        self._checkpoints = checkpoints or CheckpointStore()
        self._schedule = Schedule(settings, loaders.steps_per_epoch, loaders.validation_interval)
        self._step, self._evaluator = TrainStep(network, settings), LossEvaluator(network)
        self._logger = ProgressLogger(loaders, self._schedule, monitor, self._checkpoints)
        self._recurrent_state: State = ()
        if checkpoint := self._checkpoints.load(name):
            self._restore(checkpoint)

    def run(self) -> Ending:
        """Train, and leave the kept weights in the network however the run ends."""
        state = self.state
        try:
            self._train()
            if self._checkpoints.scores_at_end and state.ending != "diverged":
                self._measure_without_dropout()
        except Cancelled:
            if not state.step:
                raise
        self._save()
        with self._step.averaged():
            self.last = self._network.state_dict()
        if not state.ending and not (self.kept and self._settings.restore_best):
            self.kept, state.kept_loss = self.last, None
        if not self.kept:
            raise DivergedError.at(state.step)
        self._network.load_state_dict(self.kept)
        return state.ending or "stopped"

    def _train(self) -> None:
        state, monitor, began = self.state, self._monitor, None
        rng = np.random.default_rng()
        rng.bit_generator.state = state.rng_state
        monitor.phase("Compiling the network")
        if state.validation_due:
            self._validate()
        while not state.ending:
            for batch in islice(self._loaders.epoch(rng), state.step - state.epoch_start, None):
                monitor.check()
                if state.step == state.epoch_start:
                    self._recurrent_state = self._network.first_state(batch)
                rate = self._schedule.rate(state)
                loss, items, self._recurrent_state = self._step.train(
                    batch, self._recurrent_state, state.step, rate
                )
                state.step += 1
                if not loss / items < _MAX_LOSS:  # Also true of NaN.
                    state.ending = "diverged"
                    return
                # The clock starts after the first step, or compiling would use up a short run.
                is_first = began is None
                began = began or monitor.clock() - state.seconds
                state.seconds = monitor.clock() - began
                state.validation_due = self._schedule.validates(state)
                self._logger.on_step(state, loss, items, rate, is_first)
                if state.validation_due:
                    self._validate()
                if state.ending:
                    return
                if self._checkpoints.due:
                    self._save()
            state.epoch_start, state.rng_state = state.step, rng.bit_generator.state

    def _validate(self) -> None:
        state, settings = self.state, self._settings
        with self._step.averaged():
            total, items = self._evaluator.total(self._loaders.validation(), self._monitor)
            loss, state.validation_due = total / items, False
            if not loss < _MAX_LOSS:
                state.ending = "diverged"
                return
            improved = state.best_loss is None or loss < state.best_loss
            state.stale_checks = 0 if improved else state.stale_checks + 1
            if improved:
                state.best_loss, state.best_step = loss, state.step
            if improved or not settings.restore_best:
                self.kept, state.kept_loss = self._network.state_dict(), loss
            if self._schedule.progress(state) >= 1:
                state.ending = "finished"
            elif (
                settings.early_stopping
                and state.stale_checks >= settings.patience
                and state.step - state.best_step >= _MIN_PATIENCE_STEPS
            ):
                state.ending = "converged"
            self._logger.on_validation(state, loss, improved)

    def _measure_without_dropout(self) -> None:
        """Log the last weights' loss on training data, measured as their validation loss is."""
        batches = islice(self._loaders.epoch(np.random.default_rng(0)), _CLEAN_BATCHES)
        deadline = self._monitor.clock() + _CLEAN_SECONDS
        in_time = (b for n, b in enumerate(batches) if n < 3 or self._monitor.clock() < deadline)
        with self._step.averaged():
            total, items = self._evaluator.total(in_time, self._monitor)
        self._logger.log("clean", self.state, total / items)

    def _save(self) -> None:
        arrays = {f"state.{n}": each.numpy() for n, each in enumerate(self._step.variables)}
        arrays |= {f"carried.{n}": np.asarray(each) for n, each in enumerate(self._recurrent_state)}
        arrays |= {KEPT + name: array for name, array in self.kept.items()}
        metadata = self.state.model_dump(by_alias=True)
        metadata["epochs"] = self.state.step / self._loaders.steps_per_epoch
        self._checkpoints.save(self._name, Checkpoint(metadata, arrays))

    def _restore(self, checkpoint: Checkpoint) -> None:
        metadata, arrays = checkpoint
        self.state = TrainerState.model_validate(metadata)
        for number, variable in enumerate(self._step.variables):
            variable.assign(arrays[f"state.{number}"])
        count = sum(key.startswith("carried.") for key in arrays)
        self._recurrent_state = tuple(arrays[f"carried.{number}"] for number in range(count))
        self.kept = {k.removeprefix(KEPT): v for k, v in arrays.items() if k.startswith(KEPT)}


class TrainStep:
    """One compiled update of a network's weights, and of their running average."""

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
        self._update = tf.function(
            self._apply_gradients, jit_compile=network.fused, autograph=False
        )
        self._swap = tf.function(self._swap_averages, autograph=False)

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
        decay = min(_MAX_AVERAGE_DECAY, step / (step + 9))
        loss, items, state = self._update(batch, state, np.array([rate, decay], np.float32))
        return float(loss), float(items), state

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the averaged weights into the network for the length of the block."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _apply_gradients(
        self, batch: Batch, state: State, rates: Tensor
    ) -> tuple[Tensor, Tensor, State]:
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

    def _swap_averages(self) -> None:
        for weight, average in self._averages:
            current = tf.identity(weight.value)
            weight.assign(average)
            average.assign(current)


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


@dataclass(frozen=True)
class Schedule:
    """When training validates and ends, and its learning rate on the way."""

    settings: NetworkSettings
    steps_per_epoch: int
    min_interval: int = 0

    @property
    def _max_seconds(self) -> float:
        return self.settings.minutes * 60 or math.inf

    @property
    def _max_steps(self) -> float:
        by_epochs = self.settings.epochs * self.steps_per_epoch
        return min(self.settings.steps or math.inf, by_epochs or math.inf)

    def progress(self, state: TrainerState) -> float:
        """The share that is done, by whichever limit is nearest."""
        return min(1.0, max(state.seconds / self._max_seconds, state.step / self._max_steps))

    def seconds_left(self, state: TrainerState) -> float:
        seconds_per_step = max(state.seconds / (state.step - 1), 1e-9)
        by_steps = (self._max_steps - state.step) * seconds_per_step
        return max(0.0, min(self._max_seconds - state.seconds, by_steps))

    def rate(self, state: TrainerState) -> float:
        progress = self.progress(state)
        decay = {
            "constant": 1.0,
            "linear": 1 - progress,
            "cosine": (1 + math.cos(math.pi * progress)) / 2,
        }[self.settings.schedule]
        # A short run must not spend all its time warming up.
        warmup = min(1.0, max((state.step + 1) / (self.settings.warmup_steps + 1), progress * 5))
        return self.settings.learning_rate * warmup * (_FINAL_RATE + (1 - _FINAL_RATE) * decay)

    def validates(self, state: TrainerState) -> bool:
        """Whether to validate now: at the end, and at fixed steps so that a run can be repeated."""
        interval = min(
            max(self.steps_per_epoch // 4, 2, self.min_interval), _MAX_VALIDATION_INTERVAL
        )
        is_early = state.step < interval and state.step in _FIRST_VALIDATIONS
        return is_early or state.step % interval == 0 or self.progress(state) >= 1


class ProgressLogger:
    """Reports the curves, the speed, samples and scores while a network trains."""

    def __init__(
        self,
        loaders: DataLoaders,
        schedule: Schedule,
        monitor: Monitor,
        checkpoints: CheckpointStore,
    ) -> None:
        self._loaders, self._schedule = loaders, schedule
        self._monitor, self._checkpoints = monitor, checkpoints
        self._loss = self._items = self._rate = 0.0
        self._reported = monitor.clock()
        self._next_sample, self._next_score = -math.inf, FIRST_SCORE_SECONDS

    def on_step(
        self, state: TrainerState, loss: float, items: float, rate: float, is_first: bool
    ) -> None:
        self._loss, self._items, self._rate = self._loss + loss, self._items + items, rate
        elapsed = self._monitor.clock() - self._reported
        # Points thin out as a run goes on, so that a night's curve still draws quickly.
        interval = max(_REPORT_SECONDS, state.seconds / 500)
        if not (is_first or state.validation_due) and elapsed < interval:
            return
        point = self.log("training", state, self._loss / self._items)
        if is_first:
            self._monitor.phase("Training")
        else:
            speed = f"{self._items / max(elapsed, 1e-6):,.0f} {self._loaders.unit}/s"
            left = self._schedule.seconds_left(state)
            self._monitor.report(
                Progress(point.progress, f"epoch {point.epoch:.1f} · {speed}", left)
            )
        self._loss = self._items = 0.0
        self._reported = self._monitor.clock()

    def on_validation(self, state: TrainerState, loss: float, best: bool) -> None:
        """Log the loss, and a sample and scores as often as a small share of the time allows."""
        monitor, quiet = self._monitor, self._monitor.quiet()
        self.log("validation", state, loss, best)
        if monitor.clock() >= self._next_sample:
            began = monitor.clock()
            monitor.report(Sample(state.step, self._loaders.sample(quiet)))
            pause = min(2 + state.seconds / 10, _SAMPLE_SECONDS)
            # The first is slow only because it is traced.
            cost = monitor.clock() - began if self._next_sample > -math.inf else 0
            self._next_sample = monitor.clock() + max(pause, 10 * cost)
        if state.seconds >= self._next_score:
            began = monitor.clock()
            monitor.report(Scored(state.step, self._loaders.score(quiet)))
            self._next_score = state.seconds + max(_SAMPLE_SECONDS, 30 * (monitor.clock() - began))
        self._reported = monitor.clock()

    def log(self, curve: str, state: TrainerState, loss: float, best: bool = False) -> Point:
        epoch, progress = state.step / self._loaders.steps_per_epoch, self._schedule.progress(state)
        point = Point(curve, state.step, epoch, state.seconds, loss, best, progress, self._rate)
        self._monitor.report(point)
        self._checkpoints.log(point)
        return point
