"""Pretrained networks: one of each for the whole process."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from seqstudio.core.jobs import Monitor
from seqstudio.library.downloads import Download, fetch

T = TypeVar("T")


class Resident(Generic[T]):
    """Downloaded and built when it is first needed. `build` is given the downloads' paths."""

    def __init__(self, build: Callable[..., T], *downloads: Download) -> None:
        self._build, self._downloads = build, downloads
        self._lock = threading.Lock()
        self.loaded: T | None = None

    def get(self, monitor: Monitor) -> T:
        if self.loaded is None:
            paths = [fetch(each, monitor) for each in self._downloads]
            monitor.phase(f"Loading {self._downloads[0].title}")
            with self._lock:
                if self.loaded is None:
                    self.loaded = self._build(*paths)
        return self.loaded
