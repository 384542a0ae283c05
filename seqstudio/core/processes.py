"""Spreading calls that hold the interpreter over the processor's cores."""

import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from functools import partial
from typing import Any, TypeVar

from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import cores

T = TypeVar("T")
R = TypeVar("R")

# Each process loads its own copy of the libraries.
_MOST_PROCESSES = 4
_IDLE_SECONDS = 60
# loky starts a worker as `python -m`, and a bundle has no Python to run.
_START: dict[str, Any] = (
    {"context": "spawn"}
    if getattr(sys, "frozen", False)
    else {"env": {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}}
)


def run_each(call: Callable[[T], R], items: Sequence[T], spread: bool, monitor: Monitor) -> list[R]:
    """With `spread`, in processes that are kept for the next call."""
    if not spread or cores() == 1:
        return [monitor.wait_for(partial(call, item)) for item in items]
    import loky

    pool = loky.get_reusable_executor(
        min(loky.cpu_count(), cores(), _MOST_PROCESSES),
        timeout=_IDLE_SECONDS,
        # Ctrl+C reaches every process, and it is this one's to answer.
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
        **_START,
    )
    futures = [pool.submit(call, item) for item in items]
    try:
        while wait(futures, monitor.REPORT_SECONDS).not_done:
            monitor.check()
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
