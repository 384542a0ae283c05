"""Captions as CSV, as JSON, and as text files beside the photos."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import write_if_absent, write_text
from seqstudio.core.wording import counted
from seqstudio.data.export import Row
from seqstudio.data.photo_metadata import sidecars
from seqstudio.data.photo_metadata.reader import read_text_file, same_text


class CaptionRecord(NamedTuple):
    """A photo's caption as it is exported. `source` is its model, `edited` or `existing`."""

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
    model_captions: tuple[str, ...] = ()
    """The captions in or beside the photo that a model here wrote."""
    alt_translations: Mapping[str, str] = MappingProxyType({})
    translation_doubts: Mapping[str, str] = MappingProxyType({})


class _Judged(Protocol):
    @property
    def doubt(self) -> str: ...

    @property
    def checked(self) -> bool: ...


def doubt_summary(records: Sequence[_Judged]) -> str:
    """How many of the captions are doubtful, and how many others are unchecked."""
    if not records:
        return ""
    doubtful = sum(bool(record.doubt) for record in records)
    unchecked = sum(not record.doubt and not record.checked for record in records)
    if len(records) == 1:
        status = "doubtful" if doubtful else "unchecked" if unchecked else "checked"
        return f"The caption is {status}."
    counts = {"doubtful": doubtful, "unchecked": unchecked}
    if doubtful and unchecked:
        return (
            f"Of {len(records):,} captions, {counted(doubtful, 'is', 'are')} doubtful and "
            f"{counted(unchecked, 'more is', 'more are')} unchecked."
        )
    status, count = next(((s, n) for s, n in counts.items() if n), ("checked", len(records)))
    if count == len(records):
        return f"{'Both' if count == 2 else f'All {count:,}'} captions are {status}."
    return f"Of {len(records):,} captions, {counted(count, 'is', 'are')} {status}."


def caption_rows(
    records: Sequence[CaptionRecord], existing: Mapping[Path, str] | None = None
) -> Iterator[Row]:
    """The captions as a table, with its header. `existing` adds those that the photos came with."""
    languages = sorted({code for r in records for code in (*r.translations, *r.alt_translations)})
    yield (
        *("file", "caption", "source", "checked", "doubt", "keywords", "alt_text"),
        *(f"{name}_{code}" for code in languages for name in ("caption", "alt_text", "doubt")),
        *([] if existing is None else ["existing_caption"]),
    )
    for record in records:
        translated = record.translations, record.alt_translations, record.translation_doubts
        yield (
            record.file.as_posix(),
            record.caption,
            record.source,
            "yes" if record.checked else None,
            record.doubt,
            "; ".join(record.keywords),
            record.alt_text,
            *(texts.get(code) for code in languages for texts in translated),
            *([] if existing is None else [existing[record.file]]),
        )


def to_json(records: Sequence[CaptionRecord], existing: Mapping[Path, str] | None = None) -> str:
    """The captions as a JSON list, with the same content as `caption_rows`."""

    def fields(record: CaptionRecord) -> dict[str, Any]:
        return {
            "file": record.file.as_posix(),
            "caption": record.caption,
            "source": record.source,
            "checked": record.checked,
            "doubt": record.doubt,
            "keywords": record.keywords,
            "alt_text": record.alt_text,
            "translations": dict(record.translations),
            "alt_text_translations": dict(record.alt_translations),
            "translation_doubts": dict(record.translation_doubts),
            **({} if existing is None else {"existing_caption": existing[record.file]}),
        }

    text = json.dumps(list(map(fields, records)), indent=2, ensure_ascii=False)
    # A file name that is not valid Unicode is kept as an escape.
    return text.encode(errors="backslashreplace").decode() + "\n"


def text_files(records: Sequence[CaptionRecord]) -> dict[Path, str]:
    """The text files for captions: dog.txt, or dog.jpg.txt if that or a dog.png exists."""

    def target(photo: Path) -> Path:
        return sidecars.text_file(photo) or sidecars.new_text_file(photo)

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
        try:
            # Not under a numbered name if its own is taken, as that could be another photo's.
            write_if_absent(file, files[file].encode())
        except FileExistsError:
            skipped += conflicting_files({file: files[file]})
    return skipped


def conflicting_files(files: Mapping[Path, str]) -> list[Path]:
    """The files that exist with other text in them."""
    return [
        file
        for file, text in files.items()
        if file.exists()
        and file.read_bytes() != text.encode()
        and not same_text(read_text_file(file), text)
    ]
