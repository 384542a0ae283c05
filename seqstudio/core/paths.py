"""Where things are stored, and how they are written."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from seqstudio.core.preferences import usual_home


def home() -> Path:
    return Path(os.environ.get("SEQSTUDIO_LIBRARY") or usual_home())


def stored(*parts: str) -> Path:
    """A folder under the SeqStudio home, created on first use."""
    folder = home().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def resource(*parts: str) -> Path:
    return Path(str(files("seqstudio.resources").joinpath(*parts)))


def scratch_beside(path: Path) -> Path:
    """A hidden, unused name on the same disk as `path`, so that a rename onto it is atomic."""
    return path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch file that replaces `path` only if the block finishes."""
    scratch = scratch_beside(path)
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if str(error.filename) == str(scratch):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """It is on the disk before it takes the name, so that a power cut leaves old or new."""
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
