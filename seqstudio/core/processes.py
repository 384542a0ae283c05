"""Spreading calls that hold the interpreter over the processor's cores."""

import os
import signal
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from seqstudio.core.jobs import Monitor

T = TypeVar("T")
R = TypeVar("R")

# Each process loads its own copy of the libraries.
_MOST_PROCESSES = 4


def run_each(call: Callable[[T], R], items: Sequence[T], spread: bool, monitor: Monitor) -> list[R]:
    """With `spread`, in processes that are kept for the next call."""
    if not spread or (os.cpu_count() or 1) == 1:
        return [monitor.wait_for(partial(call, item)) for item in items]
    from joblib import Parallel, cpu_count, delayed

    # Ctrl+C reaches every process, and it is this one's to answer.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    pool = Parallel(min(cpu_count(), _MOST_PROCESSES), backend="loky", **deaf)
    return monitor.wait_for(lambda: pool(map(delayed(call), items)))
