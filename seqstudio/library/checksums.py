"""Checksums of large files, computed again only when a file's size or times have changed."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash, home, stored, write_text

# Two writes within one tick of the file system's clock get the same time.
_TICK_SECONDS = 0.02
_FOLDER = ("cache", "checksums")


class Stamp(NamedTuple):
    """A file's size, and its times in nanoseconds."""

    size: int
    modified: int
    changed: int
    """On Windows, when it was created. Elsewhere no program can set it back."""


_known: dict[Path, tuple[Stamp | None, str]] = {}


def stamp(file: Path) -> Stamp | None:
    """None if the file is not there."""
    try:
        status = file.stat()
    except OSError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def checksum(file: Path, monitor: Monitor, phase: str = "Checking a file") -> str:
    """Its SHA-256. `phase` is reported if the file has to be read."""
    if known := known_checksum(file):
        return known
    monitor.phase(phase)
    before = stamp(file)
    monitor.sleep(_TICK_SECONDS)
    digest = monitor.wait_for(lambda: content_hash(file))
    record_checksum(file, before, digest)
    return digest


def known_checksum(file: Path) -> str | None:
    """Its SHA-256, if that has been computed since it last changed."""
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
    file = file.resolve()
    _known[file] = when, digest
    with suppress(OSError):  # A full disk costs only another check at the next launch.
        write_text(stored(*_FOLDER) / _record_name(file), json.dumps([when, digest]))


def _record_name(file: Path) -> str:
    return f"{hashlib.sha256(os.fsencode(file)).hexdigest()[:24]}.json"
