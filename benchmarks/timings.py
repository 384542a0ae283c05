"""Every panel's jobs through the window and the command line: cold, warm, and ten times as large.

python benchmarks/timings.py --data FOLDER
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import psutil
from driver import Driver
from harness import (
    data_folder,
    measured,
    print_header,
    print_row,
    scratch_library,
    seconds,
    warm_seconds,
)
from PySide6.QtCore import Qt, QTimer
from workloads import Job, Workloads

COMMAND = [sys.executable, "-m", "seqstudio"]
SIZES = (1, 1, 10)


class Meter:
    """Watches the window's event loop, and the memory of the window with its workers."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._ticks, self._peak = driver, list[float](), 0
        self._timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    def cells(self, jobs: Sequence[Job]) -> list[str]:
        self._ticks[:] = [time.perf_counter()]
        times = [f"{seconds(lambda job=job: self._run(job)):.1f} s" for job in jobs]
        freeze, peak, self._peak = np.diff(self._ticks).max(), self._peak, 0
        return [*times, f"{1000 * freeze:.0f} ms", f"{peak / 1e9:.1f} GB"]

    def _tick(self) -> None:
        self._ticks.append(time.perf_counter())
        if len(self._ticks) % 100 == 2:
            with suppress(psutil.NoSuchProcess):
                family = psutil.Process(), *psutil.Process().children()
                self._peak = max(self._peak, sum(each.memory_info().rss for each in family))

    def _run(self, job: Job) -> None:
        job.act()
        self._driver.pause(0.02)
        self._driver.settle()


def main() -> None:
    data, rows = data_folder(__doc__), []
    with scratch_library() as scratch:
        for kind in (Workloads.using, Workloads.training):
            with scratch_library():
                driver = Driver()
                driver.settle()
                draws = [
                    kind(Workloads(driver, data, scratch, times, len(rows) + draw))
                    for draw, times in enumerate(SIZES)
                ]
                meter = Meter(driver)
                rows += [(jobs, meter.cells(jobs)) for jobs in zip(*draws, strict=True)]
                driver.close()
        window = "Window, cold", "Warm", "10×", "Longest freeze", "Memory"
        print_header("Job", *window, "Command", "10×", "Memory")
        with scratch_library():
            for (small, _, large), cells in rows:
                short, long = (measured([*COMMAND, *map(str, j.command)]) for j in (small, large))
                print_row([small.title, *cells, short[0], *long[:2]])
            for words in (["--help"], ["models", "list"], ["runs", "list"]):
                command = [*COMMAND, *words]
                took = warm_seconds(lambda c=command: subprocess.run(c, capture_output=True))
                print_row([f"`{' '.join(words)}`", *[""] * len(window), f"{took:.2f} s", "", ""])


if __name__ == "__main__":
    main()
