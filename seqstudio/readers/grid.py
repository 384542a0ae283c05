"""CSV, TSV, JSON Lines and workbooks as rows of text cells, before any meaning is given to them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, chain, compress, islice
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.readers.files import WORKBOOK_SUFFIXES, require_file
from seqstudio.readers.records import json_lines
from seqstudio.readers.text import read_text

MAX_TABLE_MB = 1000

# In the order that wins a tie: prose and numbers hold commas, but seldom the others.
_DELIMITERS = "\t;|,"
_SAMPLE_CHARACTERS = 200_000
_CHUNK_ROWS = 500
_SPACE_AT_AN_EDGE = re.compile(r"\0(?:\s|(?<=\s\0))")
_ROW_NAME = re.compile(r"\d[\d ./:-]*")
_HEADS_A_KEY = re.compile(
    r"(.*[ _])?(id|no|nr|index|date|time|day|week|month|year|period|datum|zeit|monat|jahr)", re.I
)
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)

Row = tuple[str, ...]
"""Not a list: the garbage collector would keep walking a million of those."""

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Grid:
    """Rows that hold something, each with its line number. Cells are stripped."""

    rows: list[Row]
    lines: list[int]
    delimiter: str
    """Empty for a workbook or JSON Lines."""
    repairs: list[str]
    sheets: tuple[str, ...] = ()


def read_grid(path: Path, monitor: Monitor, encoding: str = "", sheet: str = "") -> Grid:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        grid = _read_workbook(path, sheet, monitor)
    else:
        read = read_text(path, encoding, MAX_TABLE_MB)
        if path.name.lower().removesuffix(".gz").endswith(".jsonl"):
            rows = json_lines(read.text, path.name, monitor)
            grid = Grid(list(rows.values()), list(rows), "", [])
        else:
            grid = _read_delimited(read.text, monitor)
            _head_the_row_names(grid)
        grid.repairs.extend(read.repairs(path))
    if not grid.rows:
        raise UserError(f"{path.name} is empty. Choose a file with something in it.")
    return grid


def _head_the_row_names(grid: Grid) -> None:
    """R writes no heading over its row names. With commas, the extra cell may be a decimal's."""
    if grid.delimiter == "," or len(grid.rows) < 3 or len(header := grid.rows[0]) < 2:
        return
    if _HEADS_A_KEY.fullmatch(header[0]) or not all(header):
        return
    named = (
        len(row) == len(header) + 1 and row[-1] and _ROW_NAME.fullmatch(row[0])
        for row in islice(grid.rows, 1, None)
    )
    if all(named) and len({row[0] for row in grid.rows}) == len(grid.rows):
        grid.rows[0] = ("", *header)
        grid.repairs.append(
            "The header is one cell short, so the first column was taken to have none."
        )


def _read_delimited(text: str, monitor: Monitor) -> Grid:
    if hint := _EXCEL_HINT.match(text):
        delimiter, text = hint[1], "\n" + text[hint.end() :]
    else:
        delimiter = _delimiter(text[:_SAMPLE_CHARACTERS])
    # Quotes that break CSV's rules, or swallow whole rows, are part of the text: "Go," she said.
    try:
        grid = _split(text, delimiter, csv.QUOTE_MINIMAL, monitor)
    except csv.Error as error:
        # Unless the file quotes its cells: they would all keep their quotes, or fall apart.
        mark, lines = re.escape(delimiter), text[:_SAMPLE_CHARACTERS].splitlines()
        has_quoted_cell = re.compile(rf'(?:^|{mark})"[^"]*"(?:{mark}|$)').search
        if delimiter != "\t" and 2 * sum(bool(has_quoted_cell(s)) for s in lines) >= len(lines):
            raise UserError(
                f"Line {error.args[-1]} has a stray quotation mark. Inside a quoted cell, write it "
                'twice, as in "a 5"" screen".'
            ) from error
    else:
        quoted = (cell for row in grid.rows for cell in row if "\n" in cell)
        if delimiter != "\t" or '"' not in text or not any("\t" in cell for cell in quoted):
            return grid
    return _split(text, delimiter, csv.QUOTE_NONE, monitor)


def _split(text: str, delimiter: str, quoting: Any, monitor: Monitor) -> Grid:
    if quoting == csv.QUOTE_MINIMAL and '" ' in text:
        text = re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    grid = Grid([], [], delimiter, [])
    done = 0
    while chunk := _next_rows(reader):
        monitor.check()
        lines: Iterable[int] = range(done + 1, reader.line_num + 1)
        if reader.line_num - done > len(chunk):
            heights = (1 + sum(cell.count("\n") for cell in row) for row in chunk)
            lines = (done + height for height in accumulate(heights))
        # Few files need it, and looking is several times quicker than stripping.
        if _SPACE_AT_AN_EDGE.search("\0".join(["", *chain.from_iterable(chunk), ""])):
            chunk = [tuple(map(str.strip, row)) for row in chunk]
        filled = list(map(any, chunk))
        grid.rows.extend(compress(chunk, filled))
        grid.lines.extend(compress(lines, filled))
        done = reader.line_num
    return grid


def _next_rows(reader: Any) -> list[Row]:
    try:
        return list(map(tuple, islice(reader, _CHUNK_ROWS)))
    except csv.Error as error:
        raise csv.Error(reader.line_num) from error


def _delimiter(sample: str) -> str:
    def share_of_rows_split(delimiter: str) -> float:
        rows = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(row) > 1 for row in islice(rows, 500) if row)
        return widths[True] / max(widths.total(), 1)

    shares = {delimiter: share_of_rows_split(delimiter) for delimiter in _DELIMITERS}
    best = max(shares.values())
    if best < 0.5:
        return "\t"
    return next(delimiter for delimiter, share in shares.items() if share >= 0.8 * best)


def _read_workbook(path: Path, sheet: str, monitor: Monitor) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    require_file(path, MAX_TABLE_MB)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise UserError(
            f"{path.name} is not a workbook, or it is damaged or locked. Save it again as CSV "
            "or, if it is text, give it a name that ends in .csv."
        ) from error
    if sheet and sheet not in sheets:
        raise UserError(f"{path.name} has no sheet “{sheet}”. It has: {', '.join(sheets)}.")
    name = sheet or max(sheets, key=lambda name: sheets[name].height * sheets[name].width)
    grid = Grid([], [], "", [], tuple(name for name in sheets if sheets[name].height))
    if not sheet and len(grid.sheets) > 1:
        grid.repairs.append(f"The largest sheet, “{name}”, was read. You can choose another.")
    for line, row in enumerate(sheets[name].to_python(skip_empty_area=False), start=1):
        monitor.check()
        cells = tuple(map(_cell_text, row))
        if any(cells):
            grid.rows.append(cells)
            grid.lines.append(line)
    return grid


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()
