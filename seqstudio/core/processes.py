"""Worker processes, for calls that hold the interpreter: to use more cores, or spare the window."""

import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import cores

T = TypeVar("T")
R = TypeVar("R")

# Each process loads its own copy of the libraries.
_MOST_PROCESSES = 4
_IDLE_SECONDS = 300
# loky starts a worker as `python -m`, and a bundle has no Python to run.
_START: dict[str, Any] = (
    {"context": "spawn"}
    if getattr(sys, "frozen", False)
    else {"env": {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}}
)


_pool: Any = None


def run_each(call: Callable[[T], R], items: Sequence[T], spread: bool, monitor: Monitor) -> list[R]:
    """With `spread`, several at once. The processes are kept for the next call."""
    if spread and cores() > 1:
        return _in_workers(call, items, monitor)
    if monitor.beside_a_window:
        # One at a time, so that a stop leaves a worker free for the next request.
        return [_in_workers(call, [item], monitor)[0] for item in items]
    return [monitor.wait_for(partial(call, item)) for item in items]


def prepare_workers(call: Callable[[], object]) -> None:
    """Have them make a call, such as an import, without waiting for it."""
    for _ in range(_worker_count()):
        _submit(call)


def stop_workers() -> None:
    """Otherwise leaving the program waits for calls that nobody wants any more."""
    if _pool:
        _pool.shutdown(kill_workers=True)


def _in_workers(call: Callable[[T], R], items: Sequence[T], monitor: Monitor) -> list[R]:
    futures = [_submit(partial(call, item)) for item in items]
    try:
        while wait(futures, monitor.REPORT_SECONDS).not_done:
            monitor.check()
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def _worker_count() -> int:
    return min(max(cores(), 2), _MOST_PROCESSES)


def _submit(call: Callable[[], R]) -> Future[R]:
    """loky keeps a pool for each thread, and every job has a new thread. So ours is kept here."""
    global _pool
    if _pool:
        with suppress(RuntimeError):  # It was stopped, or it has lost a worker.
            return _pool.submit(call)
    import loky

    _pool = loky.get_reusable_executor(
        _worker_count(),
        timeout=_IDLE_SECONDS,
        # Ctrl+C reaches every process, and it is this one's to answer.
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
        **_START,
    )
    return _pool.submit(call)
