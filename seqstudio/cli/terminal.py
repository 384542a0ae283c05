"""Running a command as a job: results on standard output, everything else on standard error."""

import argparse
import errno
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.home import open_library
from seqstudio.core.jobs import (
    Done,
    Event,
    Failed,
    Monitor,
    Notice,
    Partial,
    Phase,
    Point,
    Progress,
    Sample,
    run_job,
)
from seqstudio.core.preferences import preferences_fault
from seqstudio.core.streams import discard_output, log_file, start_logging
from seqstudio.core.wording import duration

INTERRUPTED = 130
_LOG_SECONDS = 10


class OutputClosedError(Exception):
    """The error when the reader of standard output, such as `head`, has all that it wants."""


class Terminal:
    """A command's output and progress: a bar on a terminal, an occasional line in a log."""

    def __init__(self) -> None:
        self.monitor = Monitor(self._show)
        self.on_partial: Callable[[Any], None] = lambda _value: None
        self._bar: Any = None
        self._phase = ""
        self._validation = ""
        self._logged = self._sampled = time.monotonic()

    def print(self, text: str, end: str = "\n") -> None:
        self.close_bar()
        try:
            print(text, end=end, flush=True)
        except OSError as error:
            discard_output()
            # Windows reports a closed pipe as an invalid argument.
            if error.errno in (errno.EPIPE, errno.EINVAL):
                raise OutputClosedError from None
            raise UserError(
                f"The output is incomplete, because it could not be written: {error.strerror}."
            ) from None

    def say(self, text: str) -> None:
        self.close_bar()
        print(text, file=sys.stderr, flush=True)

    def close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _show(self, event: Event) -> None:
        match event:
            case Phase(name):
                self.close_bar()
                self._phase, self._validation = name, ""
            case Progress():
                self._progress(event)
            case Notice(text):
                self.say(text)
            case Point(curve="validation"):
                self._validation = f"validation loss {event.loss:.3f}"
            case Sample(step, text) if time.monotonic() - self._sampled > 6 * _LOG_SECONDS:
                self._sampled = time.monotonic()
                self.say(f"At step {step:,}:\n{text}")
            case Partial(value):
                self.on_partial(value)

    def _progress(self, progress: Progress) -> None:
        left = f"{duration(progress.seconds_left)} left" if progress.seconds_left else ""
        detail = " · ".join(filter(None, [progress.detail, self._validation, left]))
        if sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            if self._bar is None:
                layout = "{desc} {percentage:3.0f}% |{bar}| {unit}"
                self._bar = tqdm(desc=self._phase, total=1, leave=False, bar_format=layout)
            self._bar.n, self._bar.unit = progress.fraction, detail
            self._bar.refresh()
        elif time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            self.say(f"{self._phase}: {progress.fraction:.0%} · {detail}")


def piped_text(encoding: str, monitor: Monitor) -> str:
    """The text on standard input, or nothing if none is piped in."""
    from seqstudio.data.text import decode

    if not sys.stdin or sys.stdin.isatty():
        return ""
    read = decode(sys.stdin.buffer.read(), "Standard input", encoding)
    monitor.notice(*read.repairs(Path("Standard input")))
    return read.text


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The rows as a table of padded columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def run_command(options: argparse.Namespace) -> int:
    """Run a parsed command as a job, and return its exit status."""
    terminal = Terminal()

    def work(_monitor: Monitor) -> int:
        _open_library(terminal)
        try:
            return options.run_command(options, terminal) or 0
        except OutputClosedError:
            return 0

    with _stopping_on_signals(terminal.monitor):
        outcome = run_job(work, terminal.monitor)
    terminal.close_bar()
    if isinstance(outcome, Done):
        return outcome.value
    if isinstance(outcome, Failed):
        terminal.say(f"seqstudio: {outcome.message}{_way_out(outcome)}")
        return 1
    terminal.say("Stopped.")
    return INTERRUPTED


def _open_library(terminal: Terminal) -> None:
    if fault := preferences_fault():
        terminal.say(f"seqstudio: {fault} They are in the window, under File ▸ Preferences.")
    try:
        open_library(writable=False)
    except UserError as error:
        way_out = "Set SEQSTUDIO_HOME to another folder"
        if not os.environ.get("SEQSTUDIO_HOME"):
            way_out += ", or open the window and choose one"
        raise UserError(f"{error} {way_out}.") from None
    start_logging()


def _way_out(failure: Failed) -> str:
    if failure.report:
        return f" The details are in {log_file()}."
    if (question := failure.question) and question.setting == "encoding":
        # Each label shows a word of the file as that encoding reads it.
        choices = (f"--encoding {code} for {label}" for code, label in question.answers.items())
        return f" Add {', or '.join(choices)}."
    if question:
        choices = (f"--set {question.setting}={answer}" for answer in question.answers)
        return f" Add {' or '.join(choices)}."
    return ""


@contextmanager
def _stopping_on_signals(monitor: Monitor) -> Iterator[None]:
    """The first Ctrl+C stops the job, which keeps its best weights. The second kills it.

    Closing the terminal stops it too, unless `nohup` has said otherwise.
    """

    def stop(number: int, _frame: object) -> None:
        monitor.stop()
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        # It can come twice, from the shell and from the system.
        before[signal.SIGHUP] = signal.signal(signal.SIGHUP, lambda *_: monitor.stop())
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
