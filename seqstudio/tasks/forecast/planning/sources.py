"""The copies that plans keep of their files, so that a plan outlasts its file."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic, content_hash, library_folder, scratch_beside
from seqstudio.core.paths import replace as move
from seqstudio.data.files import require_file
from seqstudio.data.grid import MAX_TABLE_MB

PASTED = "Pasted cells"
_CHUNK_BYTES = 4 * 2**20
_DIGEST_CHARACTERS = 24  # Paths on Windows are short.


@dataclass(frozen=True)
class SourceFile:
    """A file as it was when it was read. Plans of the same file share one copy."""

    path: Path | None
    """Where it came from. None for pasted cells."""
    name: str
    digest: str
    stamp: str = ""
    """Its size and time, which spare reading it to see that it has not changed."""

    @property
    def copy(self) -> Path:
        return copies_folder() / self.digest / self.name


def copies_folder() -> Path:
    """The folder of the copies, each in a folder that is named by its digest."""
    return library_folder("plans", "sources")


def keep_file(path: Path, monitor: Monitor) -> SourceFile:
    """Copy a file into the library. Only the copy is read, as the file may change meanwhile."""
    require_file(path, MAX_TABLE_MB)
    monitor.phase("Reading the table")
    stamp, scratch = _stamp(path), scratch_beside(copies_folder() / "copy")
    try:
        with path.open("rb") as original, scratch.open("wb") as copy:
            digest = _copy(original, copy, monitor)
        source = SourceFile(path.absolute(), path.name, digest, stamp)
        source.copy.parent.mkdir(exist_ok=True)
        move(scratch, source.copy)
    finally:
        scratch.unlink(missing_ok=True)
    return source


def keep_pasted(text: str) -> SourceFile:
    """Save pasted cells as a file in the library."""
    content = text.encode("utf-8-sig", "replace")
    source = SourceFile(None, PASTED, hashlib.sha256(content).hexdigest()[:_DIGEST_CHARACTERS])
    source.copy.parent.mkdir(exist_ok=True)
    with atomic(source.copy) as scratch:
        scratch.write_bytes(content)
    return source


def as_it_is_now(source: SourceFile) -> SourceFile:
    """The source with its file's present digest and stamp. One that is gone has not changed."""
    with suppress(OSError):
        if source.path and source.path.is_file() and (stamp := _stamp(source.path)) != source.stamp:
            digest = content_hash(source.path)[:_DIGEST_CHARACTERS]
            return replace(source, digest=digest, stamp=stamp)
    return source


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _copy(original: BinaryIO, copy: BinaryIO, monitor: Monitor) -> str:
    digest = hashlib.sha256()
    while chunk := original.read(_CHUNK_BYTES):
        monitor.check()
        digest.update(chunk)
        copy.write(chunk)
    return digest.hexdigest()[:_DIGEST_CHARACTERS]
