"""The log that bugs are written to."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from seqstudio.core.paths import PRIVATE_FILE, home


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
