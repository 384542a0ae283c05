"""The one executor: it runs work in worker processes, or on a Dask cluster.

Work is a callable that takes a `Monitor`. It travels by cloudpickle, as its result does. Its
errors are raised in the caller. In a process that is itself a worker, everything runs inline.

- `run_in_worker(work, monitor)` runs one long job, such as anything that needs TensorFlow. It
  reports, pauses and stops as if it ran here. `keep_spare` has a worker ready for the next one.
- `map_in_workers(call, items, monitor)` spreads many short calls over a few small workers, which
  `warm_workers` starts ahead of time.
- `open_executor(monitor, cluster)` takes jobs that are decided one by one, such as trials:

      with open_executor(monitor, cluster) as executor:
          files = executor.share(packed)  # It travels once, however many jobs take it.
          while executor.has_room:
              executor.submit(number, run_trial, files, trial)  # run_trial(files, trial, monitor)
          number, result = executor.next_done()
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import connection
from typing import Any, TypeVar

from seqstudio import __version__
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Outcome, Work, in_background, result_of, run_job
from seqstudio.core.preferences import cores
from seqstudio.core.worker import (
    POLL_SECONDS,
    Worker,
    WorkerLostError,
    become_worker,
    in_worker,
    kill_all,
)

T = TypeVar("T")
R = TypeVar("R")

# After a stop, a job first leaves behind a call that does not answer. Failing that, it is killed.
_ABANDON_SECONDS, _KILL_SECONDS = 1.0, 1.6
# How long the spare may go on with a stopped job, once another needs it.
_STALE_SECONDS = 5
# Each small worker loads its own copy of the libraries.
_MAX_POOL_SIZE, _IDLE_SECONDS = 4, 300
_CONNECT_SECONDS = 10


class _Spare:
    """The one idle worker, which the next long job gets."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.preload: Work | None = None
        """What each new spare runs first. If None, a worker that is used up is not replaced."""
        self._worker: Worker | None = None
        self._preloading = False

    def replenish(self) -> None:
        # If the lock is held, a job has the spare, or is about to take it and replace it later.
        if (preload := self.preload) and self.lock.acquire(blocking=False):
            try:
                if not self._worker:
                    self._worker, self._preloading = Worker(), True
                    self._worker.start(preload)
            finally:
                self.lock.release()

    def take(self, monitor: Monitor) -> Worker:
        """An idle worker: the spare once it is free, or else a new one. The lock must be held."""
        worker, deadline = self._worker, time.monotonic() + _STALE_SECONDS
        with suppress(WorkerLostError):
            while worker and worker.busy and (self._preloading or time.monotonic() < deadline):
                monitor.check()
                worker.receive(monitor if self._preloading else monitor.quiet(), POLL_SECONDS)
        self._worker, self._preloading = None, False
        if worker and not worker.busy and worker.process.is_alive():
            return worker
        if worker:
            worker.kill()
        return Worker()

    def put(self, worker: Worker) -> None:
        self._worker = worker


class _Pool:
    """The small workers. Each has one thread, and never imports TensorFlow."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers: list[Worker] = []
        self._timer: threading.Timer | None = None

    @contextmanager
    def borrow(self, count: int, monitor: Monitor) -> Iterator[list[Worker]]:
        """The workers, with at least `count` of them idle if the limit allows."""
        with monitor.holding(self._lock):
            if self._timer:
                self._timer.cancel()
            workers = self._workers = [each for each in self._workers if each.process.is_alive()]
            wanted = count + sum(worker.busy for worker in workers)
            while len(workers) < min(wanted, cores(), _MAX_POOL_SIZE):
                workers.append(Worker(threads=1))
            try:
                yield workers
            finally:
                self._timer = threading.Timer(_IDLE_SECONDS, self._end)
                self._timer.daemon = True
                self._timer.start()

    def _end(self) -> None:
        with self._lock:
            for worker in self._workers:
                worker.kill()


_spare, _pool = _Spare(), _Pool()


@contextmanager
def worker_session(monitor: Monitor) -> Iterator[Callable[[Work], Any]]:
    """A function that runs jobs, one after another, in a worker that is ended afterwards."""
    if in_worker():
        yield lambda work: work(monitor)
        return
    with monitor.holding(_spare.lock):
        worker = _spare.take(monitor)
    try:
        yield partial(_run, worker, monitor, _KILL_SECONDS)
    finally:
        worker.kill()  # TensorFlow never frees what it has compiled.
        _spare.replenish()


def run_in_worker(work: Callable[[Monitor], R], monitor: Monitor) -> R:
    """Run a job in a worker, which is ended afterwards, or killed if it does not answer a stop."""
    with worker_session(monitor) as run:
        return run(work)


def run_in_spare(work: Callable[[Monitor], R], monitor: Monitor) -> R:
    """Run a job in the spare, which lives on, so that the next job finds what this one left there.

    A stop returns at once, and leaves the job to end by itself. So it must not write anything.
    """
    if in_worker():
        return work(monitor)
    with monitor.holding(_spare.lock):
        worker = _spare.take(monitor)
        _spare.put(worker)
        return _run(worker, monitor, 0, work)


def _run(worker: Worker, monitor: Monitor, grace: float, work: Work) -> Any:
    monitor.check()
    worker.start(work)
    return result_of(worker.wait(monitor, grace))


def keep_spare(preload: Work) -> None:
    """From now on, keep one idle worker that has run `preload`."""
    _spare.preload = preload
    _spare.replenish()


def stop_workers() -> None:
    """Kill every worker, and keep no more spares."""
    _spare.preload = None
    kill_all()


def run_abandonable(work: Callable[[Monitor], R], monitor: Monitor) -> R:
    """Run a step that may not answer a stop in time, such as one that compiles.

    In a worker, the step is then left behind and `Cancelled` is raised, so that the job can save
    what it has. The step ends with the process.
    """
    if not in_worker():
        return work(monitor)
    future = in_background(partial(work, monitor))
    while not wait([future], POLL_SECONDS).done:
        if monitor.stopping and not (wait([future], _ABANDON_SECONDS).done or monitor.winding_up):
            monitor.check()
    return future.result()


def map_in_workers(
    call: Callable[[T], R], items: Sequence[T], monitor: Monitor, cluster: str = ""
) -> list[R]:
    """`call` of each item, in order, from the small workers or from the cluster at that address."""
    results: dict[Any, R] = {}
    jobs = deque(enumerate(partial(_unmonitored, partial(call, item)) for item in items))
    if cluster:
        with open_executor(monitor, cluster) as executor:
            for index, job in jobs:
                executor.submit(index, job)
            results.update(executor.next_done() for _ in jobs)
    elif in_worker():
        results.update((index, monitor.wait_for(partial(job, monitor))) for index, job in jobs)
    else:
        with _pool.borrow(len(jobs), monitor) as workers:
            running: dict[Worker, int] = {}
            while jobs or running:
                monitor.check()
                for worker in workers:
                    # One that is busy with a warm-up, or a stopped call, joins in afterwards.
                    if worker.busy and (outcome := worker.receive(monitor)) and worker in running:
                        results[running.pop(worker)] = result_of(outcome)
                    if jobs and not worker.busy:
                        running[worker], job = jobs.popleft()
                        worker.start(job)
                if jobs or running:
                    connection.wait([worker.pipe for worker in workers], POLL_SECONDS)
    return [results[index] for index in range(len(items))]


def warm_workers(call: Callable[[], object]) -> None:
    """Start the small workers, and have each make a call, such as an import, without waiting."""
    if not in_worker():
        with _pool.borrow(_MAX_POOL_SIZE, Monitor()) as workers:
            for worker in workers:
                if not worker.busy:
                    worker.start(partial(_unmonitored, call))


def _unmonitored(call: Callable[[], R], _monitor: Monitor) -> R:
    return call()


class Executor:
    """Runs submitted jobs one at a time, each through `run_in_worker`."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._pending: dict[Any, Any] = {}

    @property
    def has_room(self) -> bool:
        """Whether another job would run without waiting for those that were submitted."""
        return not self._pending

    def share(self, value: Any) -> Any:
        """What to submit in place of a large argument that many jobs take."""
        return value

    def submit(self, key: Hashable, work: Callable[..., Any], *arguments: Any) -> None:
        """Queue `work(*arguments, monitor)`. `next_done` gives its result with this `key`."""
        self._pending[key] = partial(work, *arguments)

    def next_done(self) -> tuple[Any, Any]:
        """Wait for one of the submitted jobs, and return its key and its result."""
        key = next(iter(self._pending))
        return key, run_in_worker(self._pending.pop(key), self._monitor)


class _ClusterExecutor(Executor):
    """Runs jobs on a Dask cluster, which gives a lost worker's to another. They report nothing."""

    def __init__(self, monitor: Monitor, client: Any) -> None:
        super().__init__(monitor)
        self._client = client

    @property
    def has_room(self) -> bool:
        return len(self._pending) < max(1, len(self._client.nthreads()))

    def share(self, value: Any) -> Any:
        # As a task, not scattered: the scheduler can then give it again if its holder is lost.
        return self._client.submit(lambda: value, pure=False)

    def submit(self, key: Hashable, work: Callable[..., Any], *arguments: Any) -> None:
        # Left to itself, Dask puts jobs where their shared argument is, though others are idle.
        busy = {worker for worker, tasks in self._client.processing().items() if tasks}
        idle = [worker for worker in self._client.nthreads() if worker not in busy]
        self._pending[key] = self._client.submit(
            _on_cluster,
            work,
            *arguments,
            pure=False,
            workers=idle[len(self._pending) % len(idle)] if idle else None,
            allow_other_workers=bool(idle),
        )

    def next_done(self) -> tuple[Any, Any]:
        while not (done := [key for key, future in self._pending.items() if future.done()]):
            self._monitor.sleep(POLL_SECONDS)
        future = self._pending.pop(done[0])
        if future.cancelled():
            raise UserError("The connection to the cluster was lost. Check it, and try again.")
        return done[0], result_of(future.result())


def _on_cluster(work: Callable[..., Any], *arguments: Any) -> Outcome:
    become_worker()
    return run_job(partial(work, *arguments), Monitor())


@contextmanager
def open_executor(monitor: Monitor, cluster: str = "") -> Iterator[Executor]:
    """An executor on this computer, or on the Dask cluster at that address."""
    if not cluster:
        yield Executor(monitor)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError(
            "A cluster needs Dask. Install SeqStudio with its “cluster” extra."
        ) from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    monitor.phase("Connecting to the cluster")
    try:
        client = monitor.wait_for(
            lambda: Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
        )
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {cluster}. Check the address.") from error

    def installed() -> str:  # Nested, so that it is sent whole to a worker without SeqStudio.
        try:
            return __import__("seqstudio").__version__
        except ImportError:
            return ""

    with client:
        versions = set(client.run(installed).values())
        if not versions:
            raise UserError(f"The cluster at {cluster} has no workers. Start some.")
        if versions != {__version__}:
            raise UserError(f"Install SeqStudio {__version__} on every worker of the cluster.")
        yield _ClusterExecutor(monitor, client)
