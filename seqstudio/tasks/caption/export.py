"""Captions as CSV, as JSON, and as text files beside the photos."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import rename, scratch_beside, write_text
from seqstudio.data.export import Row
from seqstudio.data.files import PHOTO_SUFFIXES


class CaptionRecord(NamedTuple):
    """A photo's caption as it is exported. `source` is its model, or `edited`."""

    file: Path
    caption: str
    source: str
    checked: bool = False
    doubt: str = ""
    keywords: tuple[str, ...] = ()
    alt_text: str = ""
    translations: Mapping[str, str] = MappingProxyType({})
    """By language code."""
    removed_keywords: tuple[str, ...] = ()
    """Keywords that the photo has, and that the user has taken off it."""


def caption_rows(records: Sequence[CaptionRecord]) -> Iterator[Row]:
    """The captions as a table, with its header."""
    yield CaptionRecord._fields[:4]
    for record in records:
        yield (
            record.file.as_posix(),
            record.caption,
            record.source,
            "yes" if record.checked else None,
        )


def to_json(records: Sequence[CaptionRecord]) -> str:
    """The captions as a JSON list."""
    objects = [
        {"file": r.file.as_posix(), "caption": r.caption, "source": r.source, "checked": r.checked}
        for r in records
    ]
    text = json.dumps(objects, indent=2, ensure_ascii=False)
    # A file name that is not valid Unicode is kept as an escape.
    return text.encode(errors="backslashreplace").decode() + "\n"


def text_files(records: Sequence[CaptionRecord]) -> dict[Path, str]:
    """The text files for captions: dog.txt, or dog.jpg.txt if that or a dog.png exists."""

    @cache
    def stems(folder: Path) -> Counter[str]:
        names = (Path(file.name.casefold()) for file in folder.iterdir())
        return Counter(name.stem for name in names if name.suffix in PHOTO_SUFFIXES)

    def target(photo: Path) -> Path:
        long = photo.with_name(f"{photo.name}.txt")
        shared = stems(photo.parent)[photo.stem.casefold()] > 1
        return long if shared or long.exists() else photo.with_suffix(".txt")

    return {target(record.file): " ".join(record.caption.split()) + "\n" for record in records}


def write_text_files(
    files: Mapping[Path, str], replace: Collection[Path], monitor: Monitor | None = None
) -> list[Path]:
    """Write the files, and return those skipped: any with other text, unless in `replace`."""
    skipped, replace = [], set(replace)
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
            skipped += conflicting_files({file: files[file]})
        except OSError as error:
            error.filename = str(file)
            raise
        finally:
            scratch.unlink(missing_ok=True)
    return skipped


def conflicting_files(files: Mapping[Path, str]) -> list[Path]:
    """The files that exist with other text in them."""
    return [f for f, text in files.items() if f.exists() and f.read_bytes() != text.encode()]
