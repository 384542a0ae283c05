"""Pretrained networks: one of each for the whole process, for as long as it is in use."""

import gc
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakSet

import psutil

from seqstudio.core.jobs import Monitor
from seqstudio.library.checksums import Stamp, stamp
from seqstudio.library.downloads import Download, fetch

T = TypeVar("T")

# Past this much memory, room is made by letting go of the networks that are not being used.
_ROOMY_BYTES, _IN_USE_SECONDS = 2.5e9, 3


class Resident(Generic[T]):
    """A network that is downloaded and built when first needed, and again if its files change.

    `build` is given the downloads' paths.
    """

    def __init__(self, build: Callable[..., T], *downloads: Download) -> None:
        self._build, self._downloads = build, downloads
        self._lock = threading.Lock()
        self.loaded: T | None = None
        self._stamps: dict[Path, Stamp | None] = {}
        self.used = 0.0
        _residents.add(self)

    def get(self, monitor: Monitor) -> T:
        # Weights are mapped from their file, so damage to it reaches a loaded network.
        if self.loaded is not None and any(stamp(p) != old for p, old in self._stamps.items()):
            self.loaded = None
            gc.collect()  # Windows cannot replace a file that is still mapped.
        if (network := self.loaded) is None:
            paths = [fetch(each, monitor) for each in self._downloads]
            stamps = {path: stamp(path) for path in paths}
            monitor.phase(f"Loading {self._downloads[0].title}")
            with self._lock:
                if (network := self.loaded) is None:
                    make_room()
                    network = self._build(*paths)
                    self._stamps, self.loaded, self.used = stamps, network, time.monotonic()
        self.used = time.monotonic()
        return network


_residents = WeakSet[Resident[Any]]()


def make_room() -> None:
    if psutil.Process().memory_info().rss > _ROOMY_BYTES:
        unload_idle(_IN_USE_SECONDS)


def unload_idle(seconds: float) -> None:
    """A job that is still using one keeps it until it ends."""
    now = time.monotonic()
    idle = [each for each in list(_residents) if each.loaded and now - each.used > seconds]
    for each in idle:
        each.loaded = None
    if idle:
        gc.collect()  # Keras layers refer to one another.
