"""Word vectors in GloVe's and word2vec's formats: text or binary, plain, gzipped or zipped."""

import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
import psutil

from seqstudio.core.errors import Question, UserError
from seqstudio.core.jobs import Monitor, Progress
from seqstudio.core.settings import Reading, setting
from seqstudio.core.task import ModelFileError
from seqstudio.core.wording import counted, listed
from seqstudio.readers.files import require_file
from seqstudio.readers.records import numbers_its_columns
from seqstudio.readers.text import detect_encoding

Rows = tuple[list[str], np.ndarray]

_HEADER = re.compile(r"\s*(\d{1,12})[ \t]+(\d{1,6})\s*")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")
_SAMPLE_BYTES, _LONGEST_LINE = 1 << 16, 1 << 20
_CHUNK_ROWS, _NUMBERS_AT_ONCE = 2000, 4000


class VectorReading(Reading):
    member: Annotated[str, setting("File in the zip", "Which to read, of several.")] = ""


@dataclass(frozen=True)
class Vectors:
    words: list[str]
    matrix: np.ndarray
    repairs: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.matrix.ndim != 2 or not 2 <= len(self.words) == len(self.matrix):
            raise ModelFileError("the words do not fit the vectors")


def read_vectors(path: Path, reading: VectorReading, monitor: Monitor) -> Vectors:
    require_file(path)
    monitor.phase(f"Reading {path.name}")
    words: list[str] = []
    blocks = []
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            stream, span = _unpacked(path, raw, reading.member, stack)
            origin = raw.tell()
            for more, block in _rows(path.name, stream, reading.encoding):
                monitor.check()
                words += more
                blocks.append(block)
                _require_room(path.name, len(words), block.shape[1])
                done = min((raw.tell() - origin) / span, 1.0)
                monitor.report(Progress(done, counted(len(words), "word")))
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(
            f"{path.name} is a damaged or locked archive. Download it again."
        ) from error
    except UnicodeError as error:
        raise _not_vectors(path.name) from error
    if len(set(words[:1000])) < 2:
        raise _not_vectors(path.name)
    matrix, first = np.concatenate(blocks), dict[str, int]()
    for place, word in enumerate(words):
        first.setdefault(word, place)
    if len(first) == len(words):
        return Vectors(words, matrix)
    repair = f"Of {counted(len(words) - len(first), 'repeated word')}, the first vector was kept."
    return Vectors(list(first), matrix[list(first.values())], [repair])


def _unpacked(path: Path, raw: IO[bytes], member: str, stack: ExitStack) -> tuple[Any, int]:
    """The content, and how many bytes of the file it takes."""
    size = path.stat().st_size
    if path.suffix.lower() == ".gz":
        return stack.enter_context(gzip.open(raw)), size
    if path.suffix.lower() != ".zip":
        return raw, size
    archive = stack.enter_context(zipfile.ZipFile(raw))
    aside = re.compile(r"/$|(^|/)(\.|__MACOSX|readme|licen[sc]e)|\.(json|md)$", re.IGNORECASE)
    names = [name for name in archive.namelist() if not aside.search(name)]
    if not names:
        raise _not_vectors(path.name)
    if member not in names and (member or len(names) > 1):
        raise UserError(
            f"{path.name} holds {listed(names)}. Which should be read?",
            Question("member", {name: name for name in names[:6]}),
        )
    entry = archive.getinfo(member or names[0])
    return stack.enter_context(archive.open(entry)), max(entry.compress_size, 1)


def _rows(name: str, stream: Any, encoding: str) -> Iterator[Rows]:
    sample = stream.read(_SAMPLE_BYTES)
    stream.seek(0)
    header = _HEADER.fullmatch(sample.partition(b"\n")[0].decode("latin-1"))
    if header and int(header[2]) and _CONTROL_BYTE.search(sample):
        stream.readline()
        return _binary_rows(name, stream, int(header[1]), int(header[2]))
    # The sample may end in the middle of a character.
    encoding = encoding or detect_encoding(sample[: sample.rfind(b" ")] or sample, name)
    try:
        return _text_rows(name, io.TextIOWrapper(stream, encoding, errors="surrogateescape"))
    except LookupError as error:
        raise UserError(f"There is no encoding “{encoding}”. Try utf-8 or cp1252.") from error


def _binary_rows(name: str, stream: IO[bytes], count: int, width: int) -> Iterator[Rows]:
    _require_room(name, count, width)
    buffer, at, size = b"", 0, 4 * width
    for start in range(0, count, _CHUNK_ROWS):
        words, numbers = [], []
        for number in range(start, min(start + _CHUNK_ROWS, count)):
            if len(buffer) - at < size + _SAMPLE_BYTES:
                buffer, at = buffer[at:] + stream.read(size + _LONGEST_LINE), 0
            end = buffer.find(b" ", at)
            if end < 0 or end + 1 + size > len(buffer):
                raise UserError(
                    f"{name} breaks off at word {number + 1:,} of {count:,}. Download it again."
                )
            # The original tool cuts long words short, even in the middle of a letter.
            words.append(buffer[at:end].lstrip(b"\r\n").decode(errors="replace"))
            at = end + 1 + size
            numbers.append(buffer[end + 1 : at])
        block = np.frombuffer(b"".join(numbers), "<f4").reshape(-1, width)
        if len(broken := np.flatnonzero(~np.isfinite(block).all(axis=1))):
            raise UserError(f"Word {start + broken[0] + 1:,} of {name} has a damaged vector.")
        yield words, block


def _text_rows(name: str, text: IO[str]) -> Iterator[Rows]:
    numbered = enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), start=1)
    lines = ((n, kept) for n, line in numbered if (kept := line.strip(" \t\n\x1a\ufeff")))
    opening = list(islice(lines, 20))
    header = _HEADER.fullmatch(opening[0][1]) if opening else None
    opening = opening[bool(header or (opening and _names_columns(opening[0][1]))) :]
    widths = sorted(_trailing_numbers(line) for _, line in opening)
    width = int(header[2]) if header else widths[len(widths) // 2] if widths else 0
    if width < 2:
        raise _not_vectors(name)
    if header:
        _require_room(name, int(header[1]), width)
    lines, count, last = chain(opening, lines), 0, 1  # type: ignore[assignment]
    while chunk := list(islice(lines, _CHUNK_ROWS)):
        yield _parsed(name, chunk, width)
        count, last = count + len(chunk), chunk[-1][0]
    if header and count < int(header[1]):
        raise UserError(
            f"{name} breaks off after line {last:,}, with {count:,} of its {int(header[1]):,} "
            "words. Download it again, or correct the count on its first line."
        )


def _names_columns(line: str) -> bool:
    """As pandas and R head a matrix: 0 1 2, or V1 V2 V3."""
    cells = [cell.strip('"') for cell in _cells(line)]
    return numbers_its_columns(cells) or cells == [f"V{n + 1}" for n in range(len(cells))]


def _parsed(name: str, chunk: list[tuple[int, str]], width: int) -> Rows:
    """All at once, and line by line only if one is unusual."""
    words, _, numbers = zip(
        *(line.replace("\t", " ").partition(" ") for _, line in chunk), strict=True
    )
    try:
        block = _matrix(numbers, width) if all(numbers) else None
        "".join(words).encode()
    except ValueError:
        block = None
    if block is None or block.shape != (len(chunk), width) or not np.isfinite(block).all():
        words, rows = zip(*(_parsed_line(name, *each, width) for each in chunk), strict=True)
        block = np.array(rows)
    return [unicodedata.normalize("NFC", word) for word in words], block


def _matrix(rows: Sequence[str], width: int) -> np.ndarray:
    """A little at a time, as parsing holds the interpreter, and with it the window."""
    step = 1 + _NUMBERS_AT_ONCE // width
    parts = (rows[start : start + step] for start in range(0, len(rows), step))
    return np.concatenate([np.loadtxt(each, np.float32, comments=None, ndmin=2) for each in parts])


def _parsed_line(name: str, number: int, line: str, width: int) -> tuple[str, np.ndarray]:
    cells, found = _cells(line), _trailing_numbers(line)
    # A word may hold spaces, as “at name@domain.com” does in one of GloVe's files.
    word = " ".join(cells[:-width])
    if found != width:
        bad = [cell for cell in cells[1:][-width:] if not _NUMBER.fullmatch(cell)]
        fault = (
            f"“{bad[-1][:30]}” where a number"
            if bad
            else f"{counted(found, 'number')} where {width}"
        )
        problem = f"has {fault} should be"
    elif re.search("[\udc80-\udcff]", word):
        problem = "is in another text encoding than the lines before it"
    elif np.abs(row := np.array(cells[-width:], np.float64)).max() > np.finfo(np.float32).max:
        problem = "has a number that is too large"
    else:
        return word, row.astype(np.float32)
    raise UserError(
        f"Line {number:,} of {name} {problem}. Correct that line, or download the file again."
    )


def _cells(line: str) -> list[str]:
    return [cell for cell in line.replace("\t", " ").split(" ") if cell]


def _trailing_numbers(line: str) -> int:
    """After the first cell, which is the word even if it is a number."""
    cells = _cells(line)[:0:-1]
    return next((i for i, cell in enumerate(cells) if not _NUMBER.fullmatch(cell)), len(cells))


def _require_room(name: str, count: int, width: int) -> None:
    needed, free = count * (4 * width + 100), psutil.virtual_memory().available
    if needed > free:
        raise UserError(
            f"{name} needs at least {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            "free. Use a file with fewer words or shorter vectors."
        )


def _not_vectors(name: str) -> UserError:
    return UserError(
        f"{name} does not hold word vectors. Each line needs a word and then its numbers, with "
        "spaces between, as in GloVe and word2vec files."
    )
