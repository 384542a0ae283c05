"""The training lane: one run at a time, the rest waiting their turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from seqstudio.core.executor import run_in_worker
from seqstudio.core.jobs import Monitor, Outcome, Work
from seqstudio.core.preferences import preferences
from seqstudio.models import naming
from seqstudio.models.loader import make_room
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import Run
from seqstudio.training.task import get_trainable
from seqstudio.training.trainer import RunResult, train
from seqstudio.ui.workers import Job

# TensorFlow never frees a compiled training step, of 30 to 100 MB. Later trainings, and all trials,
# wait a few seconds for a process of their own.
_MOST_TRAINED_HERE = 5


def _train_apart(work: Work, monitor: Monitor) -> object:
    make_room(0)  # The other process loads its own copy of TensorFlow, and of any network.
    return run_in_worker(work, monitor)


@dataclass(frozen=True)
class QueuedRun:
    name: str
    task: str
    work: Callable[[Monitor], RunResult]
    """It can be pickled."""
    has_trials: bool = False


def training(name: str, paths: Sequence[Path], recipe: Recipe) -> QueuedRun:
    return QueuedRun(
        name, recipe.task, partial(train, get_trainable(recipe.task), paths, name, recipe)
    )


def resuming(run: Run) -> QueuedRun:
    from seqstudio.training.resume import resume

    work = partial(resume, run, cluster=preferences().cluster)
    return QueuedRun(run.record.name, run.record.task, work, run.record.kind != "training")


class TrainingQueue(QObject):
    began = Signal(object)
    reported = Signal(object)
    ended = Signal(object, object)
    """The order, and its outcome."""
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.current: QueuedRun | None = None
        self.waiting: list[QueuedRun] = []
        self._job: Job | None = None
        self._trained_here = 0

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(order.name for order in (self.current, *self.waiting) if order)

    @property
    def paused(self) -> bool:
        return bool(self._job and self._job.monitor.paused)

    @property
    def stopping(self) -> bool:
        return bool(self._job and self._job.monitor.stopping)

    def free_name(self, wish: str) -> str:
        return naming.free_name(wish, self.names)

    def add(self, order: QueuedRun) -> None:
        self.waiting.append(order)
        self._advance()

    def withdraw(self, name: str) -> None:
        self.waiting = [order for order in self.waiting if order.name != name]
        self.changed.emit()

    def toggle_pause(self) -> None:
        if self._job:
            (self._job.monitor.resume if self.paused else self._job.monitor.pause)()
            self.changed.emit()

    def stop(self) -> None:
        if self._job:
            self._job.monitor.stop()
            self.changed.emit()

    def _advance(self) -> None:
        if not self._job and self.waiting:
            order = self.current = self.waiting.pop(0)
            here = self._trained_here < _MOST_TRAINED_HERE and not order.has_trials
            self._trained_here += here
            self._job = Job(order.work if here else partial(_train_apart, order.work))
            self._job.reported.connect(self.reported)
            self._job.ended.connect(self._end)
            self.began.emit(order)
            self._job.launch()
        self.changed.emit()

    def _end(self, outcome: Outcome) -> None:
        order, self.current, self._job = self.current, None, None
        self.ended.emit(order, outcome)
        self._advance()
