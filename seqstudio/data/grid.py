"""CSV, TSV, JSON Lines and workbooks as rows of text cells, before any meaning is given to them."""

import ast
import csv
import io
import json
import re
import zipfile
import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, compress, islice, pairwise
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar
from xml.etree.ElementTree import ParseError

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.files import (
    WORKBOOK_SUFFIXES,
    empty_file_error,
    require_file,
    require_memory,
    require_unpacked_size,
)
from seqstudio.data.text import read_text

Row = tuple[str, ...]
"""A row's cells. Not a list: the garbage collector would keep walking a million of those."""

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

_WORKBOOK_MEMORY_FACTOR = 4  # Of the unpacked size.
_SMALL_AREA = 2_000_000
_FAR_ROWS, _FAR_COLUMNS, _MOST_OUTLIERS = 1000, 100, 10
_ROW_NUMBER = re.compile(rb'<(?:\w+:)?row [^>]*?\br="(\d+)"')
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d')
Chunk = tuple[Iterable[int], list[Row]]
"""Rows, after their line numbers."""
FindSplitter = Callable[[str, str], Callable[[str], Row] | None]
"""From a file's opening and its delimiter, another way to split its lines, if they need one."""


class RowStore(Protocol):
    """Where rows go as they are parsed, such as a list."""

    def extend(self, rows: list[Row], /) -> None: ...


Store = TypeVar("Store", bound=RowStore)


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
        chosen, names = _read_workbook(path, sheet, monitor)
        if store is list:
            require_memory(path.name, _BYTES_A_CELL * chosen.size)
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
        raise empty_file_error(path.name)
    return cells


def _collect(
    chunks: Iterable[Chunk], store: Callable[[], Store], delimiter: str, monitor: Monitor
) -> Cells[Store]:
    rows, lines, repairs = store(), array("i"), []
    for numbers, chunk in chunks:
        monitor.check()
        filled = list(map(any, chunk))
        chunk = list(compress(chunk, filled))
        # With commas, an extra cell may be a decimal's.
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
    """Whether the header is one cell short, as R writes none over its row names."""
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
    """A text's lines, a block at a time, since `StringIO` takes four bytes for each character."""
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

    def fit(mark: str) -> tuple[int, int]:
        even = max(Counter(map(len, rows[mark])).values())
        return even, sum(bool(_NUMERAL.fullmatch(row[-1])) for row in rows[mark])

    most = len(rows[first])
    separating = sum(bool(_SEPARATING_COMMA.search(line)) for line in lines) >= 0.8 * most
    decimals = sum(bool(re.search(rf"\{first}-?[\d.]+,\d+(\{first}|$)", line)) for line in lines)
    commas = fit(",") > fit(first) and 2 * decimals < most
    return "," if commas and (separating or len(rows[","]) > len(rows[first])) else first


@dataclass(frozen=True)
class _Worksheet:
    """One sheet of an Excel or OpenDocument workbook."""

    name: str
    size: int
    """In cells."""
    rows: Iterable[tuple[int, Row]]
    """Each with its number."""
    repairs: list[str] = field(default_factory=list)


def _read_workbook(path: Path, wanted: str, monitor: Monitor) -> tuple[_Worksheet, tuple[str, ...]]:
    """The sheet that is wanted, or else the largest visible one; and the names of all."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    size = require_unpacked_size(path, MAX_TABLE_MB)
    require_memory(path.name, _WORKBOOK_MEMORY_FACTOR * size)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            names = [each.name for each in sheets]
            visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            if wanted and wanted not in names:
                raise UserError(
                    f"{path.name} has no sheet “{wanted}”. It has: {listed(names, 30)}."
                )
            sparse = _has_sparse_sheet(path, monitor)
            best, filled = _Worksheet("", 0, []), 0
            for name in [wanted] if wanted else visible:
                monitor.check()
                sheet = _read_sparse(path, name, monitor) if sparse else _read_dense(book, name)
                if sheet.size:
                    best = max(best, sheet, key=lambda each: each.size)
                    filled += 1
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError) as error:
        raise UserError(
            f"{path.name} could not be read as a workbook ({error}). Save it again as CSV "
            "or, if it is text, give it a name that ends in .csv."
        ) from error
    if filled > 1:
        best.repairs.append(f"The largest sheet, “{best.name}”, was read. You can choose another.")
    if not wanted and (hidden := [name for name in names if name not in visible]):
        if not filled:
            raise UserError(f"{path.name} has only hidden data. Name a sheet: {listed(hidden)}.")
        best.repairs.append(f"Hidden sheets were not read: {listed(hidden)}.")
    return best, tuple(names)


def _read_dense(book: Any, name: str) -> _Worksheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    size = sheet.height * sheet.width
    rows = (tuple(map(_cell_text, row)) for row in (sheet.iter_rows() if size else ()))
    return _Worksheet(name, size, enumerate(rows, start=1))


def _has_sparse_sheet(path: Path, monitor: Monitor) -> bool:
    """Whether cells lie far apart. calamine would take memory for all the empty ones between."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as container:
        for member in container.infolist():
            if "worksheets/" not in member.filename:
                continue
            height, letters = 0, {b"Z"}
            with container.open(member) as xml:
                while block := xml.read(1 << 20):
                    monitor.check()
                    rows = _ROW_NUMBER.findall(block[-20_000:]) or _ROW_NUMBER.findall(block)
                    height = int(rows[-1]) if rows else height
                    letters.update(_FAR_COLUMN.findall(block))
            width = max(sum((c - 64) * 26**i for i, c in enumerate(s[::-1])) for s in letters)
            if height * width > max(_SMALL_AREA, member.file_size):
                return True
    return False


def _read_sparse(path: Path, name: str, monitor: Monitor) -> _Worksheet:
    """A sheet without its empty columns, or the few cells that lie far beyond the rest."""
    from openpyxl.utils import get_column_letter

    cells = list(_filled_cells(path, name, monitor))
    last_row = _last_near([row for row, _, _ in cells], _FAR_ROWS)
    last_column = _last_near([column for _, column, _ in cells], _FAR_COLUMNS)
    rows: dict[int, dict[int, str]] = {}
    outliers = []
    for row, column, text in cells:
        if row > last_row or column > last_column:
            outliers.append(f"{get_column_letter(column)}{row}")
        else:
            rows.setdefault(row, {})[column] = text
    columns = sorted({column for row in rows.values() for column in row})
    require_memory(path.name, 8 * len(rows) * len(columns))
    texts = ((line, tuple(row.get(c, "") for c in columns)) for line, row in rows.items())
    note = f"Left out as far from the table: cell {listed(outliers)}."
    return _Worksheet(name, len(rows) * len(columns), texts, [note] if outliers else [])


def _filled_cells(path: Path, name: str, monitor: Monitor) -> Iterator[tuple[int, int, str]]:
    import openpyxl

    with path.open("rb") as file:
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[name]
        sheet.reset_dimensions()  # Or each row is padded to the width of the widest.
        for row, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            if values:
                monitor.check()
                for column, value in enumerate(values, start=1):
                    if value is not None and (text := _cell_text(value)):
                        yield row, column, text


def _last_near(indices: list[int], far: int) -> int:
    """The last row or column, leaving aside a few cells beyond a wide gap."""
    ends = sorted(indices)[-_MOST_OUTLIERS - 1 :]
    return next((one for one, other in pairwise(ends) if other - one > far), max(ends, default=0))


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).replace("\0", "").strip()


def json_lines(text: str, name: str, monitor: Monitor) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Rows with their line numbers, under a header of the records' keys at 0."""

    def records() -> Iterator[tuple[int, dict[str, str]]]:
        for number, line in enumerate(monitor.track(lines, "Reading the records"), start=1):
            try:
                if line.strip():
                    yield number, dict(_fields(json.loads(line)))
            except (ValueError, AttributeError, RecursionError) as error:
                raise UserError(
                    f"Line {number:,} of {name} is not a JSON object. Correct it or delete it."
                ) from error

    lines = text.split("\n")
    # Parsed twice, since all the records at once would take twenty times the file's size.
    keys = tuple(dict.fromkeys(key for _, record in records() for key in record))
    yield 0, keys
    for number, record in records():
        yield number, tuple(record.get(key, "") for key in keys)


def _fields(record: Any) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value)
        else:
            text = "" if value is None else str(value).strip().replace("\0", "")
            yield (
                key.replace("\0", "").encode(errors="replace").decode(),
                text.encode(errors="replace").decode(),
            )


def items_in(cell: str) -> list[str] | None:
    """The items in a cell such as ['cat', 'dog']. None if it is no list."""
    if cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            items = ast.literal_eval(cell)
            if isinstance(items, list) and all(isinstance(each, str | int) for each in items):
                return [str(each).strip() for each in items]
    return None


def numbers_its_columns(row: Sequence[str]) -> bool:
    """Whether a row is 0, 1, 2 and so on, as pandas heads columns that have no names."""
    headings = list(row if row[0] else row[1:])
    return len(row) > 1 and headings == list(map(str, range(len(headings))))
