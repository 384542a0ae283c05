"""Making trials: here, one at a time, or on a cluster's workers."""

import io
import tempfile
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from seqstudio.core.cluster import first_done, worker_count
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Point
from seqstudio.training.checkpoints import (
    CheckpointStore,
    NestedCheckpointStore,
    RunCheckpointStore,
)
from seqstudio.training.learning import learn
from seqstudio.training.runs import Run
from seqstudio.training.studies import STAGES, Trial
from seqstudio.training.task import AnyTrainable


class Order(NamedTuple):
    number: int
    trial: Trial
    settings: dict[str, Any]
    bars: Sequence[float]
    tested: bool


class Crew(Protocol):
    @property
    def has_room(self) -> bool: ...

    def start(self, order: Order) -> None: ...

    def finished(self) -> tuple[int, Trial]:
        """Wait for one of the started trials."""


class _Pruned(Exception):  # noqa: N818 - a verdict, not an error
    pass


class _TrialJournal(NestedCheckpointStore):
    """Keeps the stages in place of the curves. Checkpoints go to `shelf`."""

    def __init__(self, order: Order, shelf: CheckpointStore) -> None:
        super().__init__(shelf, order.tested)
        self._bars = order.bars
        self.lowest: float | None = None
        self.stages: list[float] = []

    def note(self, point: Point) -> None:
        if point.curve != "validation":
            return
        self.lowest = point.loss if self.lowest is None else min(self.lowest, point.loss)
        reached = int(point.progress * STAGES)
        if reached > len(self.stages):
            self.stages += [self.lowest] * (reached - len(self.stages))
            if reached <= len(self._bars) and self.lowest > self._bars[reached - 1]:
                raise _Pruned


def make_trial(
    task: AnyTrainable, data: Any, order: Order, monitor: Monitor, shelf: CheckpointStore
) -> Trial:
    journal, began = _TrialJournal(order, shelf), time.monotonic()
    outcome: dict[str, Any]
    try:
        settings = task.settings_type.parse(order.settings | order.trial.values)
        learned = learn(task, data, settings, monitor, journal)
        if monitor.stopping:
            raise Cancelled
        if learned.ending == "diverged" or (loss := learned.validation_loss) is None:
            raise UserError("The loss blew up, or there was too little data to validate on.")
        stages = [*journal.stages, *[loss] * STAGES][:STAGES]
        outcome = {"state": "done", "loss": loss, "stages": stages, "scores": learned.scores}
    except _Pruned:
        outcome = {"state": "pruned", "loss": journal.lowest, "stages": journal.stages}
    except UserError as error:
        outcome = {"state": "failed", "message": str(error)}
    return order.trial.model_copy(update={**outcome, "seconds": time.monotonic() - began})


class LocalCrew:
    def __init__(self, task: AnyTrainable, data: Any, run: Run, monitor: Monitor) -> None:
        self._task, self._data, self._run, self._monitor = task, data, run, monitor
        self._waiting: list[Order] = []

    @property
    def has_room(self) -> bool:
        return not self._waiting

    def start(self, order: Order) -> None:
        self._waiting.append(order)

    def finished(self) -> tuple[int, Trial]:
        order = self._waiting.pop()
        shelf = RunCheckpointStore(self._run, f"trial-{order.number}-")
        return order.number, make_trial(self._task, self._data, order, self._monitor, shelf)


class ClusterCrew:
    """The data files travel with the work, so the workers need no shared disk."""

    def __init__(self, task: AnyTrainable, run: Run, client: Any, monitor: Monitor) -> None:
        self._task, self._client, self._monitor = task, client, monitor
        monitor.phase("Sending the data to the cluster")
        # As a task, not scattered: the scheduler can then give it again if its holder is lost.
        self._files = client.submit(bytes, _packed(run.paths))
        self._numbers: dict[Any, int] = {}

    @property
    def has_room(self) -> bool:
        return len(self._numbers) < worker_count(self._client)

    def start(self, order: Order) -> None:
        busy = {worker for worker, tasks in self._client.processing().items() if tasks}
        idle = [worker for worker in self._client.nthreads() if worker not in busy]
        future = self._client.submit(
            _on_a_worker,
            *(self._task, self._files, order._asdict()),
            pure=False,
            workers=idle[order.number % len(idle)] if idle else None,
            allow_other_workers=bool(idle),
        )
        self._numbers[future] = order.number

    def finished(self) -> tuple[int, Trial]:
        future = first_done(self._numbers, self._monitor)
        return self._numbers.pop(future), future.result()


def _packed(paths: Sequence[Path]) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w", strict_timestamps=False) as archive:
        for place, path in enumerate(paths):
            for file in (path, *path.rglob("*")):
                archive.write(file, f"{place:06}/{file.relative_to(path.parent).as_posix()}")
    return packed.getvalue()


def _on_a_worker(task: AnyTrainable, files: bytes, fields: dict[str, Any]) -> Trial:
    order, monitor = Order(**fields), Monitor()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(io.BytesIO(files)) as archive:
        archive.extractall(folder)
        paths = sorted(Path(folder).glob("*/*"))
        data = task.read(paths, task.settings_type.parse(order.settings), monitor)
        return make_trial(task, data, order, monitor, CheckpointStore())
