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
from itertools import chain, compress, islice
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np

from seqstudio.core.errors import ModelFileError, Question, UserError
from seqstudio.core.jobs import Monitor, Progress
from seqstudio.core.settings import ReadOptions, setting
from seqstudio.core.wording import counted, listed
from seqstudio.data.files import require_file, require_memory
from seqstudio.data.grid import numbers_its_columns
from seqstudio.data.text import Text, detect_encoding

Rows = tuple[Sequence[int], list[str], np.ndarray]
"""Their positions in the file, their words and their vectors."""

_HEADER = re.compile(r"\s*(\d{1,12})[ \t]+(\d{1,6})\s*")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")
_ENDS_IN_NUMBERS = re.compile(rb"\d[ \t]+-?\d[-+.\deE]*\s*$")
_UNDECODED = re.compile("[\udc80-\udcff]")
_PADDING = " \t\n\x1a"
_SAMPLE_BYTES, _LONGEST_LINE = 1 << 16, 1 << 20
_CHUNK_ROWS, _CHUNK_NUMBERS, _NUMBERS_AT_ONCE = 2000, 600_000, 4000


class VectorReading(ReadOptions):
    """The settings of the reader of word vectors."""

    member: Annotated[str, setting("File in the zip", "Which to read, of several.")] = ""


@dataclass(frozen=True)
class Vectors:
    """Words, and a matrix with a row for each."""

    words: list[str]
    matrix: np.ndarray
    repairs: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.matrix.ndim != 2 or not 2 <= len(self.words) == len(self.matrix):
            raise ModelFileError("the words do not fit the vectors")


def read_vectors(path: Path, reading: VectorReading, monitor: Monitor) -> Vectors:
    """The vectors in a file, which is read in chunks so that Stop and the memory check work."""
    require_file(path)
    monitor.phase(f"Reading {path.name}")
    words: list[str] = []
    numbers, width = bytearray(), 0  # It grows in place, where joining blocks would copy them.
    odd: list[int] = []
    repairs: list[str] = []
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            stream, span = _unpacked(path, raw, reading.member, stack)
            origin = raw.tell()
            unit, chunks = _rows(path, stream, reading.encoding, repairs)
            for positions, more, block in chunks:
                monitor.check()
                usable, width = list(map(_is_usable, more)), block.shape[1]
                odd += (
                    position for position, fit in zip(positions, usable, strict=True) if not fit
                )
                words += compress(more, usable)
                numbers += block[usable].tobytes()
                done = min(max(raw.tell() - origin, 1) / span, 1.0)
                _require_room(path.name, int(len(words) * (1 / done - 1)), width)
                monitor.report(Progress(done, counted(len(words), "word")))
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(
            f"{path.name} is a damaged or locked archive. Download it again."
        ) from error
    except UnicodeError as error:
        raise _not_vectors(path.name) from error
    if len(set(words[:1000])) < 2:
        raise _not_vectors(path.name)
    if odd:
        repairs.append(
            f"Left out {counted(len(odd), 'word')}, blank or in another text encoding "
            f"({unit} {listed(f'{position:,}' for position in odd)})."
        )
    matrix = np.frombuffer(numbers, np.float32).reshape(-1, width)
    return _without_repeats(words, matrix, repairs)


def _is_usable(word: str) -> bool:
    return bool(word) and (word.isascii() or not _UNDECODED.search(word))


def _without_repeats(words: list[str], matrix: np.ndarray, repairs: list[str]) -> Vectors:
    first: dict[str, int] = {}
    for position, word in enumerate(words):
        first.setdefault(word, position)
    if repeats := len(words) - len(first):
        repairs.append(f"Of {counted(repeats, 'repeated word')}, the first vector was kept.")
        for row, position in enumerate(first.values()):  # In place, as a copy may not fit.
            matrix[row] = matrix[position]
    return Vectors(list(first), matrix[: len(first)], repairs)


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


def _rows(path: Path, stream: Any, encoding: str, repairs: list[str]) -> tuple[str, Iterator[Rows]]:
    """What the rows' positions count, words or lines; and the rows in chunks."""
    name, sample = path.name, stream.read(_LONGEST_LINE)
    stream.seek(0)
    header = _HEADER.fullmatch(sample.partition(b"\n")[0].decode("latin-1"))
    if header and int(header[2]) and _looks_binary(sample[:_SAMPLE_BYTES]):
        stream.readline()
        return "word", _binary_rows(name, stream, int(header[1]), int(header[2]))
    # The sample may end in the middle of a character.
    used = encoding or detect_encoding(sample[: sample.rfind(b" ")] or sample, name)
    repairs += Text("", used, detected=not encoding).repairs(path)
    try:
        return "line", _text_rows(name, io.TextIOWrapper(stream, used, errors="surrogateescape"))
    except LookupError as error:
        raise UserError(f"There is no encoding “{used}”. Try utf-8 or cp1252.") from error


def _looks_binary(sample: bytes) -> bool:
    """Whether a file has control bytes, and lines that do not end in digits as a text's do."""
    lines = sample.splitlines()[1:]
    written = sum(bool(_ENDS_IN_NUMBERS.search(line[-99:])) for line in lines)
    return bool(_CONTROL_BYTE.search(sample)) and 2 * written < len(lines)


def _binary_rows(name: str, stream: IO[bytes], count: int, width: int) -> Iterator[Rows]:
    _require_room(name, count, width)
    buffer, at, size = b"", 0, 4 * width
    for start in range(0, count, _CHUNK_ROWS):
        words, numbers = [], []
        positions = range(start + 1, min(start + _CHUNK_ROWS, count) + 1)
        for position in positions:
            if len(buffer) - at < size + _SAMPLE_BYTES:
                buffer, at = buffer[at:] + stream.read(size + _LONGEST_LINE), 0
            end = buffer.find(b" ", at)
            # The original tool cuts long words short, even in the middle of a letter.
            words.append(buffer[at:end].lstrip(b"\r\n").decode(errors="replace"))
            if not words[-1] and buffer.startswith(b"  ", end):
                end += 1  # The word is a space.
            if end < 0 or end + 1 + size > len(buffer):
                raise UserError(
                    f"{name} breaks off at word {position:,} of {count:,}. Download it again."
                )
            at = end + 1 + size
            numbers.append(buffer[end + 1 : at])
        block = np.frombuffer(b"".join(numbers), "<f4").reshape(-1, width)
        if len(broken := np.flatnonzero(~np.isfinite(block).all(axis=1))):
            raise UserError(f"Word {positions[broken[0]]:,} of {name} has a damaged vector.")
        yield positions, words, block


def _text_rows(name: str, text: IO[str]) -> Iterator[Rows]:
    numbered = enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), start=1)
    lines = ((n, kept) for n, line in numbered if (kept := line.strip("\ufeff").rstrip(_PADDING)))
    opening = list(islice(lines, 20))
    header = _HEADER.fullmatch(opening[0][1]) if opening else None
    if header or (opening and _names_columns(opening[0][1])):
        del opening[0]
    widths = sorted(_trailing_numbers(line) for _, line in opening)
    width = int(header[2]) if header else widths[len(widths) // 2] if widths else 0
    if width < 2:
        raise _not_vectors(name)
    if header:
        _require_room(name, int(header[1]), width)
    # R quotes every word. In other files, a word's quotation marks are its own.
    quoted = all(line.lstrip().startswith('"') for _, line in opening)
    lines, count, last = chain(opening, lines), 0, 1  # type: ignore[assignment]
    while chunk := list(islice(lines, min(_CHUNK_ROWS, 1 + _CHUNK_NUMBERS // width))):
        words, block = _parsed(name, chunk, width)
        yield [number for number, _ in chunk], [_unquoted(w, quoted) for w in words], block
        count, last = count + len(chunk), chunk[-1][0]
    if header and count < int(header[1]):
        raise UserError(
            f"{name} breaks off after line {last:,}, with {count:,} of its {int(header[1]):,} "
            "words. Download it again, or correct the count on its first line."
        )


def _unquoted(word: str, all_are_quoted: bool) -> str:
    """A word without a writer's quotes. pandas quotes only words with spaces or quotes."""
    inner = word[1:-1]
    has_quotes = len(word) > 1 and word[0] == word[-1] == '"'
    if has_quotes and (all_are_quoted or " " in inner or '""' in inner):
        return re.sub(r'["\\]"', '"', inner).strip(" ")
    return word


def _names_columns(line: str) -> bool:
    """Whether a line heads a matrix as pandas and R do: 0 1 2, or V1 V2 V3."""
    cells = [cell.strip('"') for cell in _cells(line)]
    return numbers_its_columns(cells) or cells == [f"V{n + 1}" for n in range(len(cells))]


def _parsed(name: str, chunk: list[tuple[int, str]], width: int) -> tuple[list[str], np.ndarray]:
    """A chunk's words and vectors, parsed at once, or line by line if one is unusual."""
    words, _, numbers = zip(
        *(line.replace("\t", " ").lstrip(" ").partition(" ") for _, line in chunk), strict=True
    )
    try:
        block = _matrix(numbers, width) if all(numbers) else None
    except ValueError:
        block = None
    if block is None or block.shape != (len(chunk), width) or not np.isfinite(block).all():
        words, rows = zip(*(_parsed_line(name, *each, width) for each in chunk), strict=True)
        block = np.array(rows)
    return [unicodedata.normalize("NFC", word) for word in words], block


def _matrix(rows: Sequence[str], width: int) -> np.ndarray:
    """Parse rows of numbers a few at a time, as parsing holds the interpreter."""
    step = 1 + _NUMBERS_AT_ONCE // width
    parts = (rows[start : start + step] for start in range(0, len(rows), step))
    return np.concatenate([np.loadtxt(each, np.float32, comments=None, ndmin=2) for each in parts])


def _parsed_line(name: str, number: int, line: str, width: int) -> tuple[str, np.ndarray]:
    cells, found = _cells(line), _trailing_numbers(line)
    # A word may hold spaces, as “at name@domain.com” does in one of GloVe's files.
    word = " ".join(cells[:-width])
    if len(cells) == width and line[0] in " \t" and _NUMBER.fullmatch(cells[0]):
        found += 1  # The word is a space.
    elif found > width and _is_word_with_a_number(cells, width):
        found = width
    if found != width:
        bad = [cell for cell in cells[1:][-width:] if not _NUMBER.fullmatch(cell)]
        fault = (
            f"“{bad[-1][:30]}” where a number"
            if bad
            else f"{counted(found, 'number')} where {width}"
        )
        problem = f"has {fault} should be"
    elif np.abs(row := np.array(cells[-width:], np.float64)).max() > np.finfo(np.float32).max:
        problem = "has a number that is too large"
    else:
        return word, row.astype(np.float32)
    raise UserError(
        f"Line {number:,} of {name} {problem}. Correct that line, or download the file again."
    )


def _is_word_with_a_number(cells: list[str], width: int) -> bool:
    """Whether the word ends in a whole number, as “route 66” does, before decimal numbers."""
    return cells[-width - 1].isdecimal() and all("." in cell for cell in cells[-width:])


def _cells(line: str) -> list[str]:
    return [cell for cell in line.replace("\t", " ").split(" ") if cell]


def _trailing_numbers(line: str) -> int:
    """How many numbers end a line. The first cell is the word, even if it is a number."""
    cells = _cells(line)[:0:-1]
    return next((i for i, cell in enumerate(cells) if not _NUMBER.fullmatch(cell)), len(cells))


def _require_room(name: str, count: int, width: int) -> None:
    require_memory(name, count * (4 * width + 200))


def _not_vectors(name: str) -> UserError:
    return UserError(
        f"{name} does not hold word vectors. Each line needs a word and then its numbers, with "
        "spaces between, as in GloVe and word2vec files."
    )
