"""The one training loop."""

from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor
from seqstudio.core.journal import Checkpoint, Journal
from seqstudio.core.task import Course
from seqstudio.core.training_settings import TrainingSettings
from seqstudio.nn.network import Network, State
from seqstudio.training.commentary import Commentary
from seqstudio.training.endings import DIVERGED, KEPT, LOOP, Ending
from seqstudio.training.schedule import Schedule
from seqstudio.training.stepper import Scorer, Stepper

# On tiny data the checks are two steps apart, and a dozen of them prove nothing.
_LEAST_PATIENT_STEPS = 100
_BLOWN_UP = 1e6
_CLEAN_BATCHES, _CLEAN_SECONDS = 30, 3.0


@dataclass
class Place:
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
        course: Course,
        settings: TrainingSettings,
        monitor: Monitor,
        journal: Journal | None = None,
        name: str = LOOP,
    ) -> None:
        """It goes on from the journal's checkpoint of that `name`, if there is one."""
        self.place = Place(order=np.random.default_rng(settings.random_seed).bit_generator.state)
        self.kept: dict[str, np.ndarray] = {}
        self.last: dict[str, np.ndarray] = {}
        self._network, self._course, self._settings = network, course, settings
        self._monitor, self._journal, self._name = monitor, journal or Journal(), name
        self._schedule = Schedule(settings, course.steps_per_epoch)
        self._stepper, self._scorer = Stepper(network, settings), Scorer(network)
        self._commentary = Commentary(course, self._schedule, monitor, self._journal)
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
            self.last = self._network.snapshot()
        if not place.ending and not (self.kept and self._settings.restore_best):
            self.kept, place.kept_loss = self.last, None
        if not self.kept:
            raise UserError(DIVERGED.format(step=place.step))
        self._network.restore(self.kept)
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
                self.kept, place.kept_loss = self._network.snapshot(), loss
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
        self.place = Place(**{key: value for key, value in facts.items() if key != "epochs"})
        for number, variable in enumerate(self._stepper.variables):
            variable.assign(arrays[f"state.{number}"])
        carried = range(sum(key.startswith("carried.") for key in arrays))
        self._carried = tuple(arrays[f"carried.{number}"] for number in carried)
        self.kept = {k.removeprefix(KEPT): v for k, v in arrays.items() if k.startswith(KEPT)}
