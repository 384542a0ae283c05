"""The training queue, and the offer at launch to resume what was left unfinished."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Done, Monitor, Outcome
from seqstudio.core.preferences import preferences
from seqstudio.models import naming
from seqstudio.training.recipes import Recipe
from seqstudio.training.resume import resume
from seqstudio.training.runs import Run, find_run, readable_runs
from seqstudio.training.task import get_trainable
from seqstudio.training.trainer import RunResult, run_training, train
from seqstudio.ui.widgets.banner import Actions, Banner
from seqstudio.ui.widgets.basics import column
from seqstudio.ui.workers import Job, Runner


@dataclass(frozen=True)
class QueuedRun:
    """A training, a search or a resume, for the queue."""

    name: str
    task: str
    work: Callable[[Monitor], RunResult]
    """It runs in a worker process."""


def training(name: str, paths: Sequence[Path], recipe: Recipe) -> QueuedRun:
    """A new training."""
    work = partial(train, get_trainable(recipe.task), paths, name, recipe)
    return QueuedRun(name, recipe.task, work)


def resuming(run: Run) -> QueuedRun:
    """The rest of a run that was stopped or interrupted."""
    work = partial(resume, run, cluster=preferences().cluster)
    return QueuedRun(run.record.name, run.record.task, work)


class TrainingQueue(QObject):
    """Runs one training at a time, each on a thread that hands it to a worker process."""

    began = Signal(object)
    reported = Signal(object)
    ended = Signal(object, object)
    """The queued run, and its outcome."""
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.current: QueuedRun | None = None
        self.waiting: list[QueuedRun] = []
        self.resumable: dict[str, Run] = {}
        """The runs that ended here with no model and can be resumed, by name."""
        self._job: Job | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(queued.name for queued in (self.current, *self.waiting) if queued)

    @property
    def paused(self) -> bool:
        return bool(self._job and self._job.monitor.paused)

    @property
    def stopping(self) -> bool:
        return bool(self._job and self._job.monitor.stopping)

    def free_name(self, wish: str) -> str:
        return naming.free_name(wish, (*self.names, *self.resumable))

    def add(self, queued: QueuedRun) -> None:
        self.waiting.append(queued)
        self._advance()

    def withdraw(self, name: str) -> None:
        self.waiting = [queued for queued in self.waiting if queued.name != name]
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
            queued = self.current = self.waiting.pop(0)
            self._job = Job(partial(run_training, queued.work))
            self._job.reported.connect(self.reported)
            self._job.ended.connect(self._end)
            self.began.emit(queued)
            self._job.launch()
        self.changed.emit()

    def _end(self, outcome: Outcome) -> None:
        assert self.current
        name = self.current.name
        self.resumable.pop(name, None)
        if not isinstance(outcome, Done):
            with suppress(UserError):
                if (run := find_run(name)).resumable:
                    self.resumable[name] = run
        queued, self.current, self._job = self.current, None, None
        self.ended.emit(queued, outcome)
        self._advance()


class ResumeOffer(QWidget):
    """A strip that offers to resume the runs that were stopped or interrupted."""

    def __init__(self, queue: TrainingQueue) -> None:
        super().__init__()
        self._queue, self._runs = queue, list[Run]()
        self.banner, self.runner = Banner(), Runner(self)
        self.setLayout(layout := column(self.banner))
        layout.setContentsMargins(20, 12, 20, 0)
        self.banner.dismissed.connect(self._decline)
        queue.changed.connect(self._withdraw_resumed)
        self.hide()

    def look(self) -> None:
        def unfinished(_monitor: Monitor) -> list[Run]:
            return [run for run in readable_runs() if run.resumable and not run.record.offered]

        self.runner.run(unfinished, self._offer)

    def _offer(self, runs: list[Run]) -> None:
        self._runs = runs
        self.setVisible(bool(runs))
        if runs:
            record = runs[0].record
            how = "was stopped" if record.status == "stopped" else "was interrupted"
            actions: Actions = {"Resume": partial(self._resume, runs[0]), "Not now": self._decline}
            self.banner.show_note(
                f"The training of “{record.name}” {how}. It can go on from its last checkpoint, "
                "or start again if it has none.",
                actions,
            )

    def _resume(self, run: Run) -> None:
        self._queue.add(resuming(run))

    def _withdraw_resumed(self) -> None:
        """Stop offering the runs that were resumed, from here or from the Runs page."""
        left = [run for run in self._runs if run.record.name not in self._queue.names]
        if len(left) < len(self._runs):
            self._offer(left)

    def _decline(self) -> None:
        """Offer none of them again. The Runs page can still resume them."""
        declined = self._runs
        self._offer([])

        def note(_monitor: Monitor) -> None:
            for run in declined:
                with suppress(UserError), run.locked():
                    Run.open(run.folder).update(offered=True)

        self.runner.run(note)
