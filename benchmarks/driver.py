"""Drives the real window from a script."""

import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEventLoop, QTimer

from seqstudio.core.executor import stop_workers
from seqstudio.ui import workers
from seqstudio.ui.app import create_window


class Driver:
    def __init__(self) -> None:
        self.window = create_window()
        self.window.show()
        self.until(lambda: "Running on" in self.window.device.text())

    def until(self, condition: Callable[[], object]) -> float:
        """Run the event loop until `condition` holds, and return the seconds that took."""
        began, loop, poll = time.perf_counter(), QEventLoop(), QTimer(interval=10)
        poll.timeout.connect(lambda: condition() and loop.quit())
        poll.start()
        loop.exec()
        poll.stop()
        return time.perf_counter() - began

    def pause(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        self.until(lambda: time.perf_counter() >= end)

    def settle(self) -> Any:
        self.until(lambda: not self.window.page.busy)
        return self.window.page

    def close(self) -> None:
        self.window.shut_down()
        workers.wait_for_all()
        stop_workers()
