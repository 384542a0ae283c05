"""The standard streams, made safe for long work, and the log that bugs are written to."""

import io
import logging
import os
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any, TextIO

from seqstudio.core.paths import PRIVATE_FILE, home


class _LossyStream:
    """A text stream that drops what it cannot write, so that no message can end a job."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError, ValueError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError, ValueError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def prepare_streams() -> None:
    """Make all three exist, with standard output failing loudly and standard error never."""
    # A windowed program has none. Libraries write to them unasked, and workers inherit them.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = Path(os.devnull).open(mode, encoding="utf-8")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)
    # Without a buffer, as under PYTHONUNBUFFERED, Python ignores a write that only partly fits.
    raw = getattr(sys.stdout, "buffer", None)
    if isinstance(raw, io.FileIO) and sys.stdout is sys.__stdout__:
        sys.stdout = open(raw.fileno(), "w", closefd=False)  # noqa: SIM115
    for output in (sys.stdout, sys.stderr):
        if isinstance(output, io.TextIOWrapper):
            output.reconfigure(encoding="utf-8", errors="replace")
    if not isinstance(sys.stderr, _LossyStream):
        sys.stderr = _LossyStream(sys.stderr)


def discard_output() -> None:
    """Drop standard output once it has failed, or Python would try it again as it exits."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


class _PrivateLog(RotatingFileHandler):
    """A rotating log whose new files only this user can read. Tracebacks can quote data."""

    def doRollover(self) -> None:  # noqa: N802
        super().doRollover()
        Path(self.baseFilename).touch(PRIVATE_FILE)


def log_file() -> Path:
    """The log, in the library folder."""
    return home() / "seqstudio.log"


def start_logging() -> None:
    """Send SeqStudio's log records to the log file, and nowhere else."""
    handler = _PrivateLog(
        log_file(), maxBytes=1_000_000, backupCount=1, encoding="utf-8", delay=True
    )
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("seqstudio")
    for earlier in logger.handlers:
        earlier.close()
    logger.handlers = [handler]
    logger.propagate = False
