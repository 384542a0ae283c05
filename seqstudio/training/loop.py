"""The one training loop."""

import math
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Point, Progress, Sample, Scored
from seqstudio.layers.network import Network, State
from seqstudio.training.checkpoints import Checkpoint, CheckpointStore
from seqstudio.training.endings import DIVERGED, KEPT, LOOP, Ending
from seqstudio.training.settings import NetworkSettings
from seqstudio.training.steps import LossEvaluator, TrainStep
from seqstudio.training.task import DataLoaders

# On tiny data the checks are two steps apart, and a dozen of them prove nothing.
_LEAST_PATIENT_STEPS = 100
_BLOWN_UP = 1e6
_CLEAN_BATCHES, _CLEAN_SECONDS = 30, 3.0


@dataclass
class TrainerState:
    """How far training has got. With the weights, it is all that going on needs."""

    step: int = 0
    seconds: float = 0.0
    epoch_began: int = 0
    order: Any = field(default=None, repr=False)
    """The state of the generator that drew this epoch's order."""
    owes_check: bool = False
    lowest: float | None = None
    lowest_step: int = 0
    stale_checks: int = 0
    kept_loss: float | None = None
    """None if training was stopped before a check."""
    ending: Ending | None = None


class TrainingLoop:
    def __init__(
        self,
        network: Network,
        course: DataLoaders,
        settings: NetworkSettings,
        monitor: Monitor,
        journal: CheckpointStore | None = None,
        name: str = LOOP,
    ) -> None:
        """It goes on from the journal's checkpoint of that `name`, if there is one."""
        self.place = TrainerState(
            order=np.random.default_rng(settings.random_seed).bit_generator.state
        )
        self.kept: dict[str, np.ndarray] = {}
        self.last: dict[str, np.ndarray] = {}
        self._network, self._course, self._settings = network, course, settings
        self._monitor, self._journal, self._name = monitor, journal or CheckpointStore(), name
        self._schedule = Schedule(settings, course.steps_per_epoch)
        self._stepper, self._scorer = TrainStep(network, settings), LossEvaluator(network)
        self._commentary = ProgressLogger(course, self._schedule, monitor, self._journal)
        self._carried: State = ()
        if checkpoint := self._journal.load(name):
            self._restore(checkpoint)

    def run(self) -> Ending:
        """Train, and leave the kept weights in the network however the run ends."""
        place = self.place
        try:
            self._train()
            if self._journal.full and place.ending != "diverged":
                self._measure_without_dropout()
        except Cancelled:
            if not place.step:
                raise
        self._save()
        with self._stepper.averaged():
            self.last = self._network.state_dict()
        if not place.ending and not (self.kept and self._settings.restore_best):
            self.kept, place.kept_loss = self.last, None
        if not self.kept:
            raise UserError(DIVERGED.format(step=place.step))
        self._network.load_state_dict(self.kept)
        return place.ending or "stopped"

    def _train(self) -> None:
        place, monitor, began = self.place, self._monitor, None
        random = np.random.default_rng()
        random.bit_generator.state = place.order
        monitor.phase("Compiling the network")
        if place.owes_check:
            self._check()
        while not place.ending:
            for batch in islice(self._course.epoch(random), place.step - place.epoch_began, None):
                monitor.check()
                if place.step == place.epoch_began:
                    self._carried = self._network.first_state(batch)
                rate = self._schedule.rate(place.step, self._progress())
                loss, items, self._carried = self._stepper.train(
                    batch, self._carried, place.step, rate
                )
                place.step += 1
                if not loss / items < _BLOWN_UP:
                    place.ending = "diverged"
                    return
                # The clock starts after the first step, or compiling would use up a short run.
                first, began = began is None, began or monitor.clock() - place.seconds
                place.seconds = monitor.clock() - began
                place.owes_check = self._progress() >= 1 or self._schedule.checks_at(place.step)
                self._commentary.trained(place, loss, items, rate, first)
                if place.owes_check:
                    self._check()
                if place.ending:
                    return
                if self._journal.due:
                    self._save()
            place.epoch_began, place.order = place.step, random.bit_generator.state

    def _progress(self) -> float:
        return self._schedule.progress(self.place.step, self.place.seconds)

    def _check(self) -> None:
        place, settings = self.place, self._settings
        with self._stepper.averaged():
            total, items = self._scorer.total(self._course.validation(), self._monitor)
            loss, place.owes_check = total / items, False
            if not loss < _BLOWN_UP:
                place.ending = "diverged"
                return
            improved = place.lowest is None or loss < place.lowest
            place.stale_checks = 0 if improved else place.stale_checks + 1
            if improved:
                place.lowest, place.lowest_step = loss, place.step
            if improved or not settings.restore_best:
                self.kept, place.kept_loss = self._network.state_dict(), loss
            if self._progress() >= 1:
                place.ending = "finished"
            elif (
                settings.early_stopping
                and place.stale_checks >= settings.patience
                and place.step - place.lowest_step >= _LEAST_PATIENT_STEPS
            ):
                place.ending = "converged"
            self._commentary.checked(place, loss, improved)

    def _measure_without_dropout(self) -> None:
        """The last weights' loss on training data, measured as their validation loss is."""
        batches = islice(self._course.epoch(np.random.default_rng(0)), _CLEAN_BATCHES)
        deadline = self._monitor.clock() + _CLEAN_SECONDS
        in_time = (b for n, b in enumerate(batches) if n < 3 or self._monitor.clock() < deadline)
        with self._stepper.averaged():
            total, items = self._scorer.total(in_time, self._monitor)
        self._commentary.point("clean", self.place, total / items)

    def _save(self) -> None:
        arrays = {f"state.{n}": each.numpy() for n, each in enumerate(self._stepper.variables)}
        arrays |= {f"carried.{n}": np.asarray(each) for n, each in enumerate(self._carried)}
        arrays |= {KEPT + name: array for name, array in self.kept.items()}
        facts = asdict(self.place) | {"epochs": self.place.step / self._course.steps_per_epoch}
        self._journal.save(self._name, Checkpoint(facts, arrays))

    def _restore(self, checkpoint: Checkpoint) -> None:
        facts, arrays = checkpoint
        self.place = TrainerState(**{key: value for key, value in facts.items() if key != "epochs"})
        for number, variable in enumerate(self._stepper.variables):
            variable.assign(arrays[f"state.{number}"])
        carried = range(sum(key.startswith("carried.") for key in arrays))
        self._carried = tuple(arrays[f"carried.{number}"] for number in carried)
        self.kept = {k.removeprefix(KEPT): v for k, v in arrays.items() if k.startswith(KEPT)}


_FINAL_RATE = 0.02
_FIRST_CHECKS = (10, 30, 80)
_MOST_STEPS_BETWEEN_CHECKS = 200


@dataclass(frozen=True)
class Schedule:
    settings: NetworkSettings
    steps_per_epoch: int

    @property
    def _most_seconds(self) -> float:
        return self.settings.minutes * 60 or math.inf

    @property
    def _most_steps(self) -> float:
        by_epochs = self.settings.epochs * self.steps_per_epoch
        return min(self.settings.steps or math.inf, by_epochs or math.inf)

    def progress(self, step: int, seconds: float) -> float:
        """From 0 to 1, by whichever limit is nearest."""
        return min(1.0, max(seconds / self._most_seconds, step / self._most_steps))

    def seconds_left(self, step: int, seconds: float, seconds_per_step: float) -> float:
        by_steps = (self._most_steps - step) * max(seconds_per_step, 1e-9)
        return max(0.0, min(self._most_seconds - seconds, by_steps))

    def rate(self, step: int, progress: float) -> float:
        fall = {
            "constant": 1.0,
            "linear": 1 - progress,
            "cosine": (1 + math.cos(math.pi * progress)) / 2,
        }[self.settings.schedule]
        # A short run must not spend all its time warming up.
        warmth = min(1.0, max((step + 1) / (self.settings.warmup_steps + 1), progress * 5))
        return self.settings.learning_rate * warmth * (_FINAL_RATE + (1 - _FINAL_RATE) * fall)

    def checks_at(self, step: int) -> bool:
        """Four times an epoch or more. Counted in steps, so that a run can be repeated."""
        interval = min(max(self.steps_per_epoch // 4, 2), _MOST_STEPS_BETWEEN_CHECKS)
        return step % interval == 0 or (step < interval and step in _FIRST_CHECKS)


FIRST_SCORE_SECONDS = 5.0
_REPORT_SECONDS = 0.5
_SAMPLE_SECONDS = 10.0


class ProgressLogger:
    def __init__(
        self, course: DataLoaders, schedule: Schedule, monitor: Monitor, journal: CheckpointStore
    ) -> None:
        self._course, self._schedule = course, schedule
        self._monitor, self._journal = monitor, journal
        self._loss = self._items = self._rate = 0.0
        self._reported = monitor.clock()
        self._next_sample, self._next_score = -math.inf, FIRST_SCORE_SECONDS

    def trained(
        self, place: TrainerState, loss: float, items: float, rate: float, first: bool
    ) -> None:
        self._loss, self._items, self._rate = self._loss + loss, self._items + items, rate
        elapsed = self._monitor.clock() - self._reported
        # Points thin out as a run goes on, so that a night's curve still draws quickly.
        if not (first or place.owes_check) and elapsed < max(_REPORT_SECONDS, place.seconds / 500):
            return
        point = self.point("training", place, self._loss / self._items)
        if first:
            self._monitor.phase("Training")
        else:
            speed = f"{self._items / max(elapsed, 1e-6):,.0f} {self._course.unit}/s"
            pace = place.seconds / (place.step - 1)
            left = self._schedule.seconds_left(place.step, place.seconds, pace)
            detail = f"epoch {point.epoch:.1f} · {speed}"
            self._monitor.report(Progress(point.progress, detail, left))
        self._loss = self._items = 0.0
        self._reported = self._monitor.clock()

    def checked(self, place: TrainerState, loss: float, best: bool) -> None:
        """Samples and scores are for people, so they get a small share of the time."""
        monitor, quiet = self._monitor, self._monitor.quiet()
        self.point("validation", place, loss, best)
        if monitor.clock() >= self._next_sample:
            began = monitor.clock()
            monitor.report(Sample(place.step, self._course.sample(quiet)))
            pause = min(2 + place.seconds / 10, _SAMPLE_SECONDS)
            # The first is slow only because it is traced.
            cost = monitor.clock() - began if self._next_sample > -math.inf else 0
            self._next_sample = monitor.clock() + max(pause, 10 * cost)
        if place.seconds >= self._next_score:
            began = monitor.clock()
            monitor.report(Scored(place.step, self._course.score(quiet)))
            self._next_score = place.seconds + max(_SAMPLE_SECONDS, 30 * (monitor.clock() - began))
        self._reported = monitor.clock()

    def point(self, curve: str, place: TrainerState, loss: float, best: bool = False) -> Point:
        epoch = place.step / self._course.steps_per_epoch
        progress = self._schedule.progress(place.step, place.seconds)
        point = Point(curve, place.step, epoch, place.seconds, loss, best, progress, self._rate)
        self._monitor.report(point)
        self._journal.note(point)
        return point
