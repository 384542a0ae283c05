"""The job contract: how long work reports, pauses, stops and ends."""

import copy
import logging
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from seqstudio.core.errors import Question, UserError

T = TypeVar("T")

STACK_BYTES = 16 * 2**20
"""For a job's thread. macOS gives 512 kB, which deep imports and tracing overflow."""


@dataclass(frozen=True)
class Phase:
    """The start of a named stage of a job."""

    name: str


@dataclass(frozen=True)
class Progress:
    """How far the current phase has got."""

    fraction: float
    detail: str = ""
    seconds_left: float | None = None


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, which does not end the job."""

    text: str


@dataclass(frozen=True)
class Point:
    """One point on a loss curve. `best` marks the weights that would be kept."""

    curve: str
    """Training or validation; or clean, which is at the end, on training data, with no dropout."""
    step: int
    epoch: float
    seconds: float
    loss: float
    best: bool = False
    progress: float = 0.0
    """Through the schedule, from 0 to 1."""
    rate: float = 0.0


@dataclass(frozen=True)
class Sample:
    """What the model in training makes of a fixed input."""

    step: int
    text: str


@dataclass(frozen=True)
class Scored:
    """The task's own metrics, on a little of the validation data."""

    step: int
    scores: Mapping[str, Any]


@dataclass(frozen=True)
class Partial:
    """A piece of the result, ahead of the whole."""

    value: Any


Event = Phase | Progress | Notice | Point | Sample | Scored | Partial


class Cancelled(Exception):  # noqa: N818 - a request, not an error
    """Unwinds a job that was asked to stop."""


class Monitor:
    """The link between a job and whoever started it. Any thread may pause or stop it."""

    REPORT_SECONDS = 0.1
    beside_a_window = False
    """Whether a call that holds the interpreter would freeze one."""

    def __init__(self, listener: Callable[[Event], None] = lambda _event: None) -> None:
        self.report = listener
        self._stop = threading.Event()
        self._running = threading.Event()
        self._running.set()
        self._winding_up = threading.Event()
        self._paused_seconds = [0.0]  # In a list, so that `relayed` copies share it.

    def relayed(self, listener: Callable[[Event], None]) -> "Monitor":
        """A monitor for a step inside this job, which pauses and stops with it."""
        inner = copy.copy(self)
        inner.report = listener
        return inner

    def quiet(self) -> "Monitor":
        return self.relayed(lambda _event: None)

    def stop(self) -> None:
        self._stop.set()
        self._running.set()

    def pause(self) -> None:
        if not self.stopping:
            self._running.clear()

    def resume(self) -> None:
        self._running.set()

    @property
    def stopping(self) -> bool:
        return self._stop.is_set()

    @property
    def paused(self) -> bool:
        return not self._running.is_set()

    def clock(self) -> float:
        """Seconds that do not advance during a pause."""
        return time.monotonic() - self._paused_seconds[0]

    def check(self) -> None:
        """Wait out a pause; raise `Cancelled` after a stop. Call it often."""
        if self.paused:
            began = time.monotonic()
            self._running.wait()
            self._paused_seconds[0] += time.monotonic() - began
        if self.stopping:
            self.wind_up()
            raise Cancelled

    def wind_up(self) -> None:
        """Declare that the job now only saves what it has. A stop then waits, and kills nothing."""
        self._winding_up.set()

    @property
    def winding_up(self) -> bool:
        return self._winding_up.is_set()

    def sleep(self, seconds: float) -> None:
        """Wait, but only until a stop."""
        self._stop.wait(seconds)
        self.check()

    def phase(self, name: str) -> None:
        self.check()
        self.report(Phase(name))

    def notice(self, *texts: str) -> None:
        for text in texts:
            self.report(Notice(text))

    def track(self, items: Sequence[T], phase: str) -> Iterator[T]:
        """Yield `items` as a phase with progress, checking for pause and stop before each."""
        self.phase(phase)
        began = reported = self.clock()
        for done, item in enumerate(items):
            self.check()
            now = self.clock()
            if done and now - reported >= self.REPORT_SECONDS:
                reported = now
                left = (now - began) / done * (len(items) - done)
                self.report(Progress(done / len(items), seconds_left=left))
            yield item

    @contextmanager
    def holding(self, lock: threading.Lock) -> Iterator[None]:
        """Hold a lock, and still answer Stop while another job has it."""
        while not lock.acquire(timeout=self.REPORT_SECONDS):
            self.check()
        try:
            yield
        finally:
            lock.release()

    def wait_for(self, call: Callable[[], T]) -> T:
        """Make a call that cannot be interrupted, such as a network read, and still answer Stop.

        After a stop the call is left to end by itself, so it must not write anything.
        """
        self.check()
        future = in_background(call)
        while not wait([future], timeout=self.REPORT_SECONDS).done:
            self.check()
        return future.result()


def in_background(call: Callable[[], T]) -> Future[T]:
    """Make a call on a thread of its own, which does not keep the process alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@dataclass(frozen=True)
class Done:
    """The outcome of a job that returned a value."""

    value: Any


@dataclass(frozen=True)
class Stopped:
    """The outcome of a job that was stopped before it had a result."""


@dataclass(frozen=True)
class Failed:
    """The outcome of a job that raised. If the cause is a bug, `report` is its traceback."""

    message: str
    report: str = ""
    question: Question | None = None


Outcome = Done | Stopped | Failed
Work = Callable[[Monitor], Any]


class JobFailedError(Exception):
    """A bug in a job that ran in another process, with the traceback from there."""

    def __init__(self, failure: Failed) -> None:
        super().__init__(failure.report)
        self.failure = failure


def result_of(outcome: Outcome) -> Any:
    """The value of a job that is done. Any other outcome is raised: the reverse of `run_job`."""
    if isinstance(outcome, Done):
        return outcome.value
    if isinstance(outcome, Stopped):
        raise Cancelled
    if outcome.report:
        raise JobFailedError(outcome)
    raise UserError(outcome.message, outcome.question)


def run_job(work: Work, monitor: Monitor) -> Outcome:
    """Run `work` to exactly one ending."""
    try:
        monitor.check()
        return Done(work(monitor))
    except Cancelled:
        return Stopped()
    except UserError as error:
        return Failed(str(error), question=error.question)
    except JobFailedError as error:
        return error.failure
    except MemoryError:
        return Failed("This computer ran out of memory. Try less data or a smaller model.")
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        return Failed(f"{subject}{error.strerror or error}.")
    except Exception as error:
        logging.getLogger("seqstudio").exception("A job failed")
        summary = f"{type(error).__name__}: {str(error)[:300]}"
        return Failed(f"SeqStudio hit a bug ({summary}).", traceback.format_exc())
