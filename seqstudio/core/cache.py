"""The one disk cache, for what can be made again, and the checksums that guard it."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic, content_hash, home, library_folder, write_text

# Two writes within one tick of the file system's clock get the same time.
_TICK_SECONDS = 0.02
_FOLDER = ("cache", "checksums")
_MANIFEST = "manifest.json"
MAX_CACHE_BYTES = 4_000_000_000
# A training may still be reading a younger entry.
_IN_USE_SECONDS = 24 * 3600
_PRUNED_AFTER_BYTES = 5_000_000


class Stamp(NamedTuple):
    """A file's size, and its times in nanoseconds."""

    size: int
    modified: int
    changed: int
    """On Windows, when it was created. Elsewhere no program can set it back."""


_known: dict[Path, tuple[Stamp | None, str]] = {}


def stamp(file: Path) -> Stamp | None:
    """A file's `Stamp`, or None if it is not there."""
    try:
        status = file.stat()
    except OSError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def checksum(file: Path, monitor: Monitor, phase: str = "Checking a file") -> str:
    """A file's SHA-256. `phase` is reported if the file has to be read."""
    if known := known_checksum(file):
        return known
    monitor.phase(phase)
    before = stamp(file)
    monitor.sleep(_TICK_SECONDS)
    digest = monitor.wait_for(lambda: content_hash(file))
    record_checksum(file, before, digest)
    return digest


def known_checksum(file: Path) -> str | None:
    """A file's SHA-256, if that has been computed since it last changed."""
    file = file.resolve()
    now = stamp(file)
    if file in _known and _known[file][0] == now:
        return _known[file][1]
    with suppress(OSError, ValueError, TypeError):
        then, digest = json.loads(home().joinpath(*_FOLDER, _record_name(file)).read_bytes())
        if tuple(then) == now and len(bytes.fromhex(digest)) == hashlib.sha256().digest_size:
            return str(digest)
    return None


def record_checksum(file: Path, when: Stamp | None, digest: str) -> None:
    """Remember the SHA-256 that a file had at `when`."""
    file = file.resolve()
    _known[file] = when, digest
    with suppress(OSError):  # A full disk costs only another check at the next launch.
        write_text(library_folder(*_FOLDER) / _record_name(file), json.dumps([when, digest]))


def _record_name(file: Path) -> str:
    return f"{hashlib.sha256(os.fsencode(file)).hexdigest()[:24]}.json"


def cached(key: tuple[object, ...], write: Callable[[Path], object]) -> Path:
    """The folder of an entry, which `write` fills if the entry is missing or damaged.

    `key` is the kind of entry, and then all that its content depends on, as plain values.
    """
    if folder := find_cached(key):
        return folder
    folder = _entry(key)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with atomic(folder) as scratch:
            scratch.mkdir()
            write(scratch)
            files = {file.name: (stamp(file), content_hash(file)) for file in scratch.iterdir()}
            (scratch / _MANIFEST).write_text(json.dumps(files))
    except OSError:
        if not find_cached(key):  # Unless another process has just made it.
            raise
    if size_of(folder) >= _PRUNED_AFTER_BYTES:
        _prune()
    return folder


def find_cached(key: tuple[object, ...]) -> Path | None:
    """The folder of an entry, if it is there and intact."""
    folder = _entry(key)
    with suppress(OSError, ValueError, TypeError):
        files = dict(json.loads((folder / _MANIFEST).read_bytes()))
        if files and all(
            stamp(folder / name) == tuple(then) or checksum(folder / name, Monitor()) == digest
            for name, (then, digest) in files.items()
        ):
            os.utime(folder)
            return folder
    return None


def derived_folders() -> list[Path]:
    """The cache's folders, but for that of the checksums, which is tiny and slow to make again."""
    return [each for each in home().glob("cache/*") if each != home().joinpath(*_FOLDER)]


def size_of(path: Path) -> int:
    """The bytes in a file, or in all that a folder holds."""
    total = 0
    for file in (path, *path.rglob("*")):
        with suppress(OSError):
            total += file.stat().st_size * file.is_file()
    return total


def _entry(key: tuple[object, ...]) -> Path:
    name = hashlib.sha256(ascii(key).encode()).hexdigest()[:32]
    return library_folder("cache", str(key[0])) / name


def _prune() -> None:
    """Delete the least recently used entries that are past the limit."""
    with suppress(OSError):  # Another process may be pruning too.
        used = {entry: entry.stat().st_mtime for entry in home().glob("cache/*/*/")}
        total = 0
        for entry in sorted(used, key=used.__getitem__, reverse=True):
            total += size_of(entry)
            if total > MAX_CACHE_BYTES and time.time() - used[entry] > _IN_USE_SECONDS:
                shutil.rmtree(entry)
