"""Jobs on background threads. They send plain data and never touch a widget."""

import gc
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QThread, Signal

from seqstudio.core.executor import keep_spare, run_in_spare
from seqstudio.core.jobs import STACK_BYTES, Done, Event, Monitor, Outcome, Stopped, Work, run_job
from seqstudio.core.preferences import cores
from seqstudio.core.wording import counted
from seqstudio.training.learning import start_tensorflow

_running: set["Job"] = set()


class Job(QThread):
    """Work on a thread of its own. `ended` fires once, on the window's thread, afterwards."""

    reported = Signal(object)
    ended = Signal(object)

    def __init__(self, work: Work) -> None:
        super().__init__()
        self.monitor = Monitor(self.reported.emit)
        self.monitor.beside_a_window = True
        self._work = work
        self._outcome: Outcome = Stopped()
        self.setStackSize(STACK_BYTES)
        self.finished.connect(self._end)

    def launch(self) -> None:
        _running.add(self)
        self.start()

    def run(self) -> None:
        self._outcome = run_job(self._work, self.monitor)

    def _end(self) -> None:
        self.wait()
        _running.discard(self)
        self.ended.emit(self._outcome)
        # The monitor refers back to this job, so the data it holds is let go by hand.
        del self._work, self._outcome
        self.deleteLater()


def warm_up(monitor: Monitor) -> str:
    """Keep a worker ready to train from now on, and say what it runs on, for the status bar."""
    gc.freeze()  # The window's own objects live for good, and each collection would walk them.
    keep_spare(start_tensorflow)
    device = run_in_spare(start_tensorflow, monitor)
    if device == "CPU":
        return f"Running on the CPU ({counted(cores(), 'core')})"
    return f"Running on {device}"


def stop_all() -> None:
    """Ask every job to stop."""
    for job in _running:
        job.monitor.stop()


def wait_for_all() -> None:
    """Block until every job has ended."""
    for job in list(_running):
        job.wait()


class Runner(QObject):
    """Runs one interactive job at a time. A new request stops and silences the one before."""

    started = Signal()
    reported = Signal(object)
    ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._job: Job | None = None
        self._next: tuple[Work, Callable[[Any], object]] | None = None
        self._on_done: Callable[[Any], object] = lambda _value: None
        self._stale = False

    @property
    def busy(self) -> bool:
        return self._job is not None

    def run(self, work: Work, on_done: Callable[[Any], object] = lambda _value: None) -> None:
        self.stop()
        self._next = work, on_done
        self.started.emit()
        if not self._job:
            self._launch()

    def stop(self) -> None:
        """Ends as stopped, even if the job was just finishing."""
        self._next = None
        if self._job:
            self._stale = True
            self._job.monitor.stop()

    def _launch(self) -> None:
        assert self._next
        (work, self._on_done), self._next, self._stale = self._next, None, False
        self._job = Job(work)
        self._job.reported.connect(self._report)
        self._job.ended.connect(self._end)
        self._job.launch()

    def _report(self, event: Event) -> None:
        if not self._stale:
            self.reported.emit(event)

    def _end(self, outcome: Outcome) -> None:
        self._job = None
        if self._next:
            self._launch()
            return
        outcome = Stopped() if self._stale else outcome
        self.ended.emit(outcome)
        if isinstance(outcome, Done):
            self._on_done(outcome.value)
