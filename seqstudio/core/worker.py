"""A worker process: the parent's handle on it, and the loop that it runs."""

import atexit
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from seqstudio.core import paths
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import STACK_BYTES, Cancelled, Done, Monitor, Outcome, Work, run_job
from seqstudio.core.preferences import thread_limit, use_threads
from seqstudio.core.streams import prepare_streams, start_logging

POLL_SECONDS = 0.02
_HUB = "huggingface_hub.constants"
_HUB_SETTINGS = ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HUGGINGFACE_CO_URL_TEMPLATE")

_alive: set["Worker"] = set()
_is_worker = False


class WorkerLostError(UserError):
    """A worker process ended in the middle of a job."""


@dataclass(frozen=True)
class _Context:
    """What a job takes from its parent. The preferences, such as staying offline, are in `home`."""

    home: Path
    library: Path
    threads: int
    directory: Path
    import_path: list[str]
    hub: dict[str, Any]

    @classmethod
    def current(cls, threads: int) -> "_Context":
        hub = vars(sys.modules[_HUB]) if _HUB in sys.modules else {}
        settings = {name: hub[name] for name in _HUB_SETTINGS if name in hub}
        return cls(paths.usual_home(), paths.home(), threads, Path.cwd(), sys.path, settings)

    def apply(self) -> None:
        os.chdir(self.directory)
        sys.path[:] = self.import_path
        paths.use_home(self.home)
        paths.use_library(self.library)
        use_threads(self.threads)
        start_logging()
        if self.hub:
            from huggingface_hub import constants

            vars(constants).update(self.hub)


class Worker:
    """A process that runs one job at a time, and dies with this one. One thread uses it at once."""

    def __init__(self, threads: int = 0) -> None:
        """`threads` overrides the preference."""
        spawn = multiprocessing.get_context("spawn")
        self.pipe, theirs = spawn.Pipe()
        self.process = spawn.Process(target=_serve, args=(theirs,), name="SeqStudio worker")
        self.process.start()
        theirs.close()
        self.busy = False
        """Whether it has a job whose outcome has not been received."""
        self._threads, self._winding_up = threads, False
        _alive.add(self)

    def start(self, work: Work) -> None:
        """Hand it a job, without waiting."""
        import cloudpickle

        job = _Context.current(self._threads or thread_limit()), cloudpickle.dumps(work)
        self.busy, self._winding_up = True, False
        self.send(job)

    def wait(self, monitor: Monitor, grace: float) -> Outcome:
        """Relay its job's events, pauses and stop, until the job ends.

        If a stop has no answer in `grace` seconds, this raises `Cancelled` and leaves it busy.
        """
        paused, deadline = False, None
        while True:
            if deadline is None and monitor.stopping:
                deadline = time.monotonic() + grace
                self.send("stop")
            elif paused != monitor.paused:
                paused = not paused
                self.send("pause" if paused else "resume")
            if outcome := self.receive(monitor, POLL_SECONDS):
                return outcome
            if deadline and not self._winding_up and time.monotonic() >= deadline:
                raise Cancelled

    def receive(self, monitor: Monitor, timeout: float = 0) -> Outcome | None:
        """Handle its next message, if one comes in time. The last one is the job's outcome."""
        try:
            message = self.pipe.recv() if self.pipe.poll(timeout) else None
        except (EOFError, OSError):
            self.kill()
            raise WorkerLostError(
                "The process that did the work was ended, perhaps for lack of memory."
            ) from None
        if isinstance(message, Outcome):
            self.busy = False
            return Done(pickle.loads(message.value)) if isinstance(message, Done) else message
        if isinstance(message, Path):
            paths.note_source(message)
        elif message == "winding up":
            self._winding_up = True
        elif message:
            monitor.report(message)
        return None

    def send(self, message: object) -> None:
        with suppress(OSError):  # If it has just ended, `receive` says so.
            self.pipe.send(message)

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        _alive.discard(self)


@atexit.register
def kill_all() -> None:
    """Kill every worker. At exit, multiprocessing would otherwise wait for them."""
    for worker in _alive.copy():
        worker.kill()


def in_worker() -> bool:
    """Whether this process is a worker, of SeqStudio's or of a cluster."""
    return _is_worker


def become_worker() -> None:
    """Mark this process as a worker, which starts no others."""
    global _is_worker
    _is_worker = True


class _WorkerMonitor(Monitor):
    """A monitor that reports to the parent process."""

    def __init__(self, send: Callable[[object], None]) -> None:
        super().__init__(send)
        self._send = send

    def wind_up(self) -> None:
        super().wind_up()
        self._send("winding up")


def _serve(pipe: Connection) -> None:
    become_worker()
    _die_with_parent()
    # Ctrl+C and the like reach every process of a command. They are the parent's to answer.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    prepare_streams()
    threading.stack_size(STACK_BYTES)
    jobs: SimpleQueue[tuple[_Context, bytes, Monitor]] = SimpleQueue()
    sending = threading.Lock()

    def send(message: object) -> None:
        with sending, suppress(OSError):
            pipe.send(message)

    def listen() -> None:
        monitor = Monitor()
        with suppress(EOFError, OSError):
            while True:
                if isinstance(message := pipe.recv(), str):
                    getattr(monitor, message)()
                else:
                    monitor = _WorkerMonitor(send)
                    jobs.put((message[0], message[1], monitor))
        os._exit(1)  # The parent has gone.

    paths.source_listeners.append(send)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        _run(*jobs.get(), send)


def _run(context: _Context, work: bytes, monitor: Monitor, send: Callable[[object], None]) -> None:
    def job(monitor: Monitor) -> bytes:
        import cloudpickle

        context.apply()  # First, as unpickling imports the libraries that it configures.
        # Pickled here, so that a result that cannot be is reported like any other bug.
        return cloudpickle.dumps(pickle.loads(work)(monitor))

    send(run_job(job, monitor))


def _die_with_parent() -> None:
    """On Linux, have the kernel kill this process when the parent's end of a pipe closes.

    The listening thread does the same on every system, but only once it gets the interpreter.
    """
    if sys.platform == "linux" and (parent := multiprocessing.parent_process()):
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
