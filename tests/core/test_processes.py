import os
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import pytest

from seqstudio.core.processes import run_each, stop_workers


def test_workers_outlive_a_jobs_thread_and_come_back_after_a_loss(monitor):
    monitor.beside_a_window = True

    def workers():
        with ThreadPoolExecutor(1) as thread:
            return set(thread.submit(run_each, lambda _: os.getpid(), [0], False, monitor).result())

    first = set().union(*(workers() for _ in range(6)))
    assert len(first) <= 4
    with pytest.raises(BrokenExecutor):
        run_each(os._exit, [1], False, monitor)
    second = workers()
    stop_workers()
    assert len(first | second | workers()) == len(first) + 2
