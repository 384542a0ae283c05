"""The one training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Point, Progress, Sample, Scored
from seqstudio.core.settings import TrainingSettings
from seqstudio.core.task import Course
from seqstudio.nn.network import Network, State
from seqstudio.training.schedule import Schedule
from seqstudio.training.stepper import Scorer, Stepper

Ending = Literal["finished", "converged", "stopped", "diverged"]

DIVERGED = (
    "The loss blew up (it became NaN or enormous) at step {step:,}. "
    "Lower the learning rate or turn gradient clipping on, and train again."
)
FIRST_SCORE_SECONDS = 5.0
_REPORT_SECONDS = 0.5
_SAMPLE_SECONDS = 10.0
# On tiny data the checks are two steps apart, and a dozen of them prove nothing.
_LEAST_PATIENT_STEPS = 100
_BLOWN_UP = 1e6


@dataclass(frozen=True)
class Kept:
    """Weights worth keeping. They have no loss if training was stopped before a check."""

    weights: dict[str, np.ndarray]
    step: int
    loss: float | None


class TrainingLoop:
    def __init__(
        self,
        network: Network,
        course: Course,
        settings: TrainingSettings,
        monitor: Monitor,
        on_point: Callable[[Point], None] = lambda _point: None,
    ) -> None:
        self.step = 0
        self.seconds = 0.0
        self.kept: Kept | None = None
        self._network = network
        self._course = course
        self._settings = settings
        self._monitor = monitor
        self._on_point = on_point
        self._schedule = Schedule(settings, course.steps_per_epoch)
        self._stepper = Stepper(network, settings)
        self._scorer = Scorer(network)
        self._lowest, self._lowest_step, self._stale_checks = math.inf, 0, 0
        self._loss = self._items = 0.0
        self._began = self._reported = monitor.clock()
        self._next_sample, self._next_score = -math.inf, FIRST_SCORE_SECONDS

    @property
    def epochs(self) -> float:
        return self.step / self._course.steps_per_epoch

    def run(self) -> Ending:
        """Train, and leave the kept weights in the network however the run ends."""
        ending: Ending
        try:
            ending = self._train()
        except Cancelled:
            if not self.step:
                raise
            ending = "stopped"
            if self.kept is None or not self._settings.restore_best:
                with self._stepper.averaged():
                    self.kept = Kept(self._network.snapshot(), self.step, None)
        if self.kept is None:
            raise UserError(DIVERGED.format(step=self.step))
        self._network.restore(self.kept.weights)
        return ending

    def _train(self) -> Ending:
        random = np.random.default_rng(self._settings.random_seed)
        self._monitor.phase("Compiling the network")
        progress = 0.0
        while True:
            state: State | None = None
            for batch in self._course.epoch(random):
                self._monitor.check()
                if state is None:
                    state = self._network.first_state(batch)
                rate = self._schedule.rate(self.step, progress)
                loss, items, state = self._stepper.train(batch, state, self.step, rate)
                self.step += 1
                if not loss / items < _BLOWN_UP:
                    return "diverged"
                if self.step == 1:
                    # The clock starts here, or compiling would use up a short run's time.
                    self._began = self._monitor.clock()
                    self._monitor.phase("Training")
                self.seconds = self._monitor.clock() - self._began
                progress = self._schedule.progress(self.step, self.seconds)
                checking = progress >= 1 or self._schedule.checks_at(self.step)
                self._report_training(loss, items, progress, now=checking or self.step == 1)
                if checking and (ending := self._check(last=progress >= 1)):
                    return ending

    def _report_training(self, loss: float, items: float, progress: float, now: bool) -> None:
        self._loss += loss
        self._items += items
        elapsed = self._monitor.clock() - self._reported
        # Points thin out as a run goes on, so that a night's curve still draws quickly.
        if not now and elapsed < max(_REPORT_SECONDS, self.seconds / 500):
            return
        self._point("training", self._loss / self._items)
        if self.step > 1:
            speed = f"{self._items / max(elapsed, 1e-6):,.0f} {self._course.unit}/s"
            pace = self.seconds / (self.step - 1)
            left = self._schedule.seconds_left(self.step, self.seconds, pace)
            self._monitor.report(Progress(progress, f"epoch {self.epochs:.1f} · {speed}", left))
        self._loss = self._items = 0.0
        self._reported = self._monitor.clock()

    def _check(self, last: bool) -> Ending | None:
        settings = self._settings
        with self._stepper.averaged():
            total, items = self._scorer.total(self._course.validation(), self._monitor)
            loss = total / items
            if not loss < _BLOWN_UP:
                return "diverged"
            improved = loss < self._lowest
            if improved:
                self._lowest, self._lowest_step, self._stale_checks = loss, self.step, 0
            else:
                self._stale_checks += 1
            if improved or not settings.restore_best:
                self.kept = Kept(self._network.snapshot(), self.step, loss)
            self._point("validation", loss, improved)
            self._show_output()
        self._reported = self._monitor.clock()
        if last:
            return "finished"
        stale = (
            self._stale_checks >= settings.patience
            and self.step - self._lowest_step >= _LEAST_PATIENT_STEPS
        )
        return "converged" if settings.early_stopping and stale else None

    def _show_output(self) -> None:
        """Samples and scores are for people, so they get a small share of the time."""
        monitor, quiet = self._monitor, self._monitor.quiet()
        if monitor.clock() >= self._next_sample:
            monitor.report(Sample(self.step, self._course.sample(quiet)))
            self._next_sample = monitor.clock() + min(2 + self.seconds / 10, _SAMPLE_SECONDS)
        if self.seconds >= self._next_score:
            began = monitor.clock()
            monitor.report(Scored(self.step, self._course.score(quiet)))
            self._next_score = self.seconds + max(_SAMPLE_SECONDS, 30 * (monitor.clock() - began))

    def _point(self, curve: str, loss: float, best: bool = False) -> None:
        point = Point(curve, self.step, self.epochs, self.seconds, loss, best)
        self._monitor.report(point)
        self._on_point(point)
