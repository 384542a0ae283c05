"""The one loader: it keeps the models in use in memory, within one budget."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, TypeVar

from seqstudio.core.cache import Stamp, stamp
from seqstudio.core.jobs import Monitor
from seqstudio.core.memory import release_memory
from seqstudio.core.wording import file_size
from seqstudio.models.downloads import describe, fetch
from seqstudio.models.spec import ModelSpec

T = TypeVar("T")

MEMORY_BUDGET = 700_000_000
"""In bytes. The model last asked for stays, even if it alone takes more."""


@dataclass
class _Loaded:
    value: Any
    memory: int
    stamps: list[Stamp | None]
    used: float


_loaded: dict[tuple[str, str], _Loaded] = {}
_locks: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)


def load(spec: ModelSpec[T], monitor: Monitor) -> T:
    """The loaded model, downloaded and built if need be, and again if its files have changed.

    It is quick when the model is in memory. Call it at each use, and keep no reference: one that
    is kept would stay in memory after the loader has let it go.
    """
    key = (str(spec.folder), spec.key)
    with monitor.holding(_locks[key]):
        entry = _loaded.get(key)
        if entry is None or entry.stamps != _stamps(spec):
            # Weights can be mapped from their file, and Windows cannot replace one that is.
            stale, entry = [key] if entry else [], None
            _unload(stale)
            for file in spec.files:
                fetch(file, monitor)
            stamps = _stamps(spec)
            _make_room(spec.memory)
            monitor.phase(f"Loading {spec.label}")
            entry = _loaded[key] = _Loaded(spec.load(monitor), spec.memory, stamps, 0)
            release_memory()  # Converting and packing weights leaves as much again.
        entry.used = time.monotonic()
        return entry.value


def download_notice(spec: ModelSpec[Any]) -> str:
    """What to say before a model is downloaded: its size, terms and memory. Empty if it is not."""
    files = (*spec.files, *spec.optional_files)
    if not (absent := [each for each in files if not (each.on_disk or each.ban())]):
        return ""
    is_known = spec.memory and not spec.folder  # A stored model's leaves out what it downloads.
    memory = f" It takes about {file_size(spec.memory)} of memory." if is_known else ""
    return f"“{spec.name}” needs a one-time download ({describe(*absent)}).{memory}"


def _make_room(needed: int) -> None:
    """Unload the least recently used models, until `needed` more bytes fit in the budget."""
    over = []
    for key, memory, _ in sorted(_usage(), key=lambda each: -each[2]):
        needed += memory
        if memory and needed > MEMORY_BUDGET:
            needed -= memory
            over.append(key)
    _unload(over)


def unload_idle(seconds: float) -> None:
    """Unload what nothing has asked for in that time. A job that is using one keeps it."""
    _unload([key for key, _, used in _usage() if time.monotonic() - used >= seconds])


def _usage() -> list[tuple[tuple[str, str], int, float]]:
    return [(key, entry.memory, entry.used) for key, entry in _loaded.copy().items()]


def _stamps(spec: ModelSpec[Any]) -> list[Stamp | None]:
    stored = sorted(spec.folder.glob("*")) if spec.folder else []
    return [stamp(path) for path in (*stored, *(file.path for file in spec.files))]


def _unload(keys: list[tuple[str, str]]) -> None:
    for key in keys:
        _loaded.pop(key, None)
    if keys:
        release_memory()
