"""CSV, TSV, JSON Lines and workbooks as rows of text cells, before any meaning is given to them."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, chain, compress, islice
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.files import WORKBOOK_SUFFIXES, require_file, require_memory
from seqstudio.data.records import json_lines
from seqstudio.data.text import read_text
from seqstudio.data.workbooks import Row as Row
from seqstudio.data.workbooks import read_sheet

MAX_TABLE_MB = 1000

# In the order that wins a tie: prose and numbers hold commas, but seldom the others.
_DELIMITERS = "\t;|,"
_BLOCK_CHARACTERS = 200_000
_CHUNK_ROWS = 500
_MEMORY_FACTOR = 7  # Of the file's size.
_BYTES_A_CELL = 70  # More, where each is a Python string.
_SPACE_AT_AN_EDGE = re.compile(r"\0(?:\s|(?<=\s\0))")
# Neither prose nor a number has such a comma.
_SEPARATING_COMMA = re.compile(r"[^\d\s],\S|,[^\d\s]")
_NUMERAL = re.compile(r"-?[\d.,]+")
_ROW_NAME = re.compile(r"\d[\d ./:-]*")
_HEADS_A_KEY = re.compile(
    r"(.*[ _])?(id|no|nr|index|date|time|day|week|month|year|period|datum|zeit|monat|jahr)", re.I
)
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


class RowStore(Protocol):
    """Where rows go as they are parsed, such as a list."""

    def extend(self, rows: list[Row], /) -> None: ...


Store = TypeVar("Store", bound=RowStore)
Chunk = tuple[Iterable[int], list[Row]]
"""Rows, after their line numbers."""
FindSplitter = Callable[[str, str], Callable[[str], Row] | None]
"""From a file's opening and its delimiter, another way to split its lines, if they need one."""


@dataclass(frozen=True)
class Cells(Generic[Store]):
    """Rows that hold something, each with its line number. Cells are stripped."""

    rows: Store
    lines: Sequence[int]
    delimiter: str
    """Empty for a workbook or JSON Lines."""
    repairs: list[str]
    sheets: tuple[str, ...] = ()


Grid = Cells[list[Row]]


def read_grid(path: Path, monitor: Monitor, encoding: str = "", sheet: str = "") -> Grid:
    """A file's rows, in a list."""
    grid: Grid = parse_cells(path, list, monitor, encoding, sheet)
    return replace(grid, lines=list(grid.lines))


def parse_cells(
    path: Path,
    store: Callable[[], Store],
    monitor: Monitor,
    encoding: str = "",
    sheet: str = "",
    find_splitter: FindSplitter = lambda _opening, _delimiter: None,
) -> Cells[Store]:
    """A file's rows, in a new `store`."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        chosen, names = read_sheet(path, sheet, MAX_TABLE_MB, monitor)
        require_memory(path.name, _BYTES_A_CELL * chosen.size * (store is list))
        cells = _collect(_chunks(chosen.rows), store, "", monitor)
        cells = replace(cells, repairs=chosen.repairs, sheets=names)
    else:
        require_file(path, MAX_TABLE_MB)
        require_memory(path.name, _MEMORY_FACTOR * path.stat().st_size)
        read = read_text(path, encoding, MAX_TABLE_MB)
        if path.name.lower().removesuffix(".gz").endswith(".jsonl"):
            cells = _collect(_chunks(json_lines(read.text, path.name, monitor)), store, "", monitor)
        else:
            cells = _read_delimited(read.text, path.name, store, find_splitter, monitor)
        cells.repairs.extend(read.repairs(path))
    if not cells.lines:
        raise UserError(f"{path.name} is empty. Choose a file with something in it.")
    return cells


def _collect(
    chunks: Iterable[Chunk], store: Callable[[], Store], delimiter: str, monitor: Monitor
) -> Cells[Store]:
    rows, lines, repairs = store(), array("i"), []
    for numbers, chunk in chunks:
        monitor.check()
        filled = list(map(any, chunk))
        chunk = list(compress(chunk, filled))
        if not lines and delimiter not in ("", ",", " ") and _lacks_first_heading(chunk):
            chunk[0] = ("", *chunk[0])
            repairs = ["The header is one cell short, so the first column was taken to have none."]
        rows.extend(chunk)
        lines.extend(compress(numbers, filled))
    return Cells(rows, lines, delimiter, repairs)


def _chunks(numbered: Iterable[tuple[int, Row]]) -> Iterator[Chunk]:
    rows = iter(numbered)
    while chunk := dict(islice(rows, _CHUNK_ROWS)):
        yield chunk, list(chunk.values())


def _lacks_first_heading(rows: list[Row]) -> bool:
    """R writes no heading over its row names. With commas, the extra cell may be a decimal's."""
    if len(rows) < 3 or len(header := rows[0]) < 2:
        return False
    if _HEADS_A_KEY.fullmatch(header[0]) or not all(header):
        return False
    named = (
        len(row) == len(header) + 1 and row[-1] and _ROW_NAME.fullmatch(row[0]) for row in rows[1:]
    )
    return all(named) and len({row[0] for row in rows}) == len(rows)


def _read_delimited(
    text: str, name: str, store: Callable[[], Store], find_splitter: FindSplitter, monitor: Monitor
) -> Cells[Store]:
    csv.field_size_limit(2**31 - 1)
    opening = text[:_BLOCK_CHARACTERS]
    if hint := _EXCEL_HINT.match(text):
        delimiter, text = hint[1], "\n" + text[hint.end() :]
    else:
        delimiter = _delimiter(opening)
    cells = text.count(delimiter) + text.count("\n") if store is list else 0
    require_memory(name, (_MEMORY_FACTOR - 1) * len(text) + _BYTES_A_CELL * cells)
    if split := find_splitter(opening, delimiter):
        return _collect(_chunks(enumerate(map(split, _lines(text)), start=1)), store, " ", monitor)
    mark, lines = re.escape(delimiter), opening.splitlines()
    padded_quote = re.compile(f'" +(?={mark}|$)', re.MULTILINE)
    # Footnotes quote words inside a line's only quoted cell, and do not double the marks.
    only_cell = re.compile(rf'^((?:\d+{mark})?")((?:(?!"{mark}).)*)"$', re.MULTILINE)

    def read(tidy: Callable[[str], str], quoting: int = csv.QUOTE_MINIMAL) -> Cells[Store]:
        return _collect(_split(_lines(text, tidy), delimiter, quoting), store, delimiter, monitor)

    def escaped(found: re.Match[str]) -> str:
        return found[1] + re.sub('""?', '""', found[2]) + '"'

    with suppress(csv.Error):
        return read(lambda block: padded_quote.sub('"', block))
    # Quotes that break CSV's rules, or swallow whole rows, are part of the text: "Go," she said.
    # Unless the file quotes its cells: they would all keep their quotes, or fall apart.
    has_quoted_cell = re.compile(rf'(?:^|{mark})"[^"]*"(?:{mark}|$)').search
    if delimiter == "\t" or 2 * sum(bool(has_quoted_cell(line)) for line in lines) < len(lines):
        return read(str, csv.QUOTE_NONE)
    try:
        return read(lambda block: only_cell.sub(escaped, padded_quote.sub('"', block)))
    except csv.Error as error:
        raise UserError(
            f"Line {error.args[-1]} has a stray quotation mark. Inside a quoted cell, write it "
            'twice, as in "a 5"" screen".'
        ) from error


def _lines(text: str, tidy: Callable[[str], str] = str) -> Iterator[str]:
    """A block at a time, since `StringIO` takes four bytes for each character."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        yield from io.StringIO(tidy(text[start:stop]))
        start = stop


def _split(lines: Iterator[str], delimiter: str, quoting: Any) -> Iterator[Chunk]:
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    done = 0
    while chunk := _next_rows(reader):
        numbers: Iterable[int] = range(done + 1, reader.line_num + 1)
        if reader.line_num - done > len(chunk):
            if delimiter == "\t" and any("\n" in c and "\t" in c for row in chunk for c in row):
                raise csv.Error(done)
            heights = (1 + sum(cell.count("\n") for cell in row) for row in chunk)
            numbers = list(accumulate(heights, initial=done))[1:]
        # Few files need it, and looking is several times quicker than stripping.
        if _SPACE_AT_AN_EDGE.search("\0".join(["", *chain.from_iterable(chunk), ""])):
            chunk = [tuple(map(str.strip, row)) for row in chunk]
        yield numbers, chunk
        done = reader.line_num


def _next_rows(reader: Any) -> list[Row]:
    try:
        return list(map(tuple, islice(reader, _CHUNK_ROWS)))
    except csv.Error as error:
        raise csv.Error(reader.line_num) from error


def _delimiter(sample: str) -> str:
    """The first delimiter that splits most rows, unless it is only part of a name."""
    lines = [line for line in sample.split("\n")[:1000] if line.strip()]
    # Comments can outnumber the rows. An order number such as #1001 starts no comment.
    lines = [line for line in lines if not re.match(r"#(\s|#|$)", line)][:500] or lines
    read = {m: list(csv.reader(lines, delimiter=m, skipinitialspace=True)) for m in _DELIMITERS}
    rows = {mark: [row for row in own if row[1:]] for mark, own in read.items()}
    # Of rows and not of lines, since a quoted cell can run over many.
    shares = {mark: len(rows[mark]) / max(len(read[mark]), 1) for mark in _DELIMITERS}
    if (best := max(shares.values())) < 0.5:
        return "\t"
    first, *others = (mark for mark in _DELIMITERS if shares[mark] >= 0.8 * best)
    if first == "\t" or "," not in others:
        return first

    def evidence(mark: str) -> tuple[int, int]:
        even = max(Counter(map(len, rows[mark])).values())
        return even, sum(bool(_NUMERAL.fullmatch(row[-1])) for row in rows[mark])

    most = len(rows[first])
    separating = sum(bool(_SEPARATING_COMMA.search(line)) for line in lines) >= 0.8 * most
    decimals = sum(bool(re.search(rf"\{first}-?[\d.]+,\d+(\{first}|$)", line)) for line in lines)
    commas = evidence(",") > evidence(first) and 2 * decimals < most
    return "," if commas and (separating or len(rows[","]) > len(rows[first])) else first
