"""Captions as CSV, as JSON, and as text files beside the photos."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import rename, scratch_beside, write_text
from seqstudio.data.export import Row
from seqstudio.data.files import PHOTO_SUFFIXES


class Line(NamedTuple):
    file: Path
    caption: str
    source: str
    checked: bool = False


def caption_rows(lines: Sequence[Line]) -> Iterator[Row]:
    yield Line._fields
    for line in lines:
        yield line.file.as_posix(), line.caption, line.source, "yes" if line.checked else None


def to_json(lines: Sequence[Line]) -> str:
    records = [line._asdict() | {"file": line.file.as_posix()} for line in lines]
    text = json.dumps(records, indent=2, ensure_ascii=False)
    # A file name that is not valid Unicode is kept as an escape.
    return text.encode(errors="backslashreplace").decode() + "\n"


def text_files(lines: Sequence[Line]) -> dict[Path, str]:
    """dog.txt for dog.jpg, or dog.jpg.txt if that exists or there is also a dog.png."""

    @cache
    def stems(folder: Path) -> Counter[str]:
        names = (Path(file.name.casefold()) for file in folder.iterdir())
        return Counter(name.stem for name in names if name.suffix in PHOTO_SUFFIXES)

    def target(photo: Path) -> Path:
        long = photo.with_name(f"{photo.name}.txt")
        shared = stems(photo.parent)[photo.stem.casefold()] > 1
        return long if shared or long.exists() else photo.with_suffix(".txt")

    return {target(line.file): " ".join(line.caption.split()) + "\n" for line in lines}


def write_text_files(
    files: Mapping[Path, str], replace: Collection[Path], monitor: Monitor | None = None
) -> list[Path]:
    """Write them, and return those left as they were: any with other text, unless in `replace`."""
    spared, replace = [], set(replace)
    for file in (monitor or Monitor()).track(list(files), "Saving"):
        if file in replace:
            write_text(file, files[file])
            continue
        # Not under a numbered name if its own is taken, as that could be another photo's.
        scratch = scratch_beside(file)
        try:
            write_text(scratch, files[file])
            rename(scratch, file)
        except FileExistsError:
            spared += in_the_way({file: files[file]})
        except OSError as error:
            error.filename = str(file)
            raise
        finally:
            scratch.unlink(missing_ok=True)
    return spared


def in_the_way(files: Mapping[Path, str]) -> list[Path]:
    """Those that exist, with something else in them."""
    return [f for f, text in files.items() if f.exists() and f.read_bytes() != text.encode()]
