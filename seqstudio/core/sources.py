"""The files that this process has read as data, which no export may replace."""

from contextlib import suppress
from pathlib import Path

from seqstudio.core.errors import UserError

# By name without case, as on Windows and macOS two spellings are one file.
_sources: dict[str, set[Path]] = {}


def note_source(path: Path) -> None:
    real = path.resolve()
    _sources.setdefault(real.name.casefold(), set()).add(real)


def require_not_source(target: Path) -> None:
    for source in tuple(_sources.get(target.resolve().name.casefold(), ())):
        with suppress(OSError):  # One of the two is not there.
            if source.samefile(target):
                raise UserError(
                    f"Nothing was saved: {target.name} is a file that SeqStudio has read as your "
                    "data, and saving over it would lose what it holds. Choose another name."
                )
