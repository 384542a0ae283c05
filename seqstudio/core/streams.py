"""The standard streams, made safe for long work."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO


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
