"""The training lane: one run at a time, the rest waiting their turn."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from seqstudio.core.apart import run_apart
from seqstudio.core.jobs import Monitor, Outcome, Work
from seqstudio.library import store
from seqstudio.library.resident import make_room
from seqstudio.ui.training.orders import Order
from seqstudio.ui.workers import Job

# TensorFlow never frees a compiled training step, of 30 to 100 MB. Later trainings, and all trials,
# wait a few seconds for a process of their own.
_MOST_TRAINED_HERE = 5


def _train_apart(work: Work, monitor: Monitor) -> object:
    make_room()  # The other process loads its own copy of TensorFlow, and of any network.
    return run_apart(work, monitor)


class TrainingQueue(QObject):
    began = Signal(object)
    reported = Signal(object)
    ended = Signal(object, object)
    """The order, and its outcome."""
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.current: Order | None = None
        self.waiting: list[Order] = []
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
        return store.free_name(wish, self.names)

    def add(self, order: Order) -> None:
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
