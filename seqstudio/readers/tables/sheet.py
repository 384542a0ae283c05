"""Finding the data in a grid: its header, its rows, and what only stands round it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted, listed
from seqstudio.readers.grid import Grid
from seqstudio.readers.tables.numbers import is_missing, is_number
from seqstudio.readers.tables.times import MONTHS, looks_like_time

TOTAL = re.compile(
    r"(grand |sub-?|overall )?(totals?|totale|totaal|sum|summe|zwischensumme|gesamt\w*|insgesamt"
    r"|average|avg|mean|mittelwert)\b.*|.*\b(sub)?totals?:?",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(1[6-9]|2[01])\d\d")
_MOST_TITLE_ROWS = 50
_SAMPLE_ROWS = 200


@dataclass
class Sheet:
    """Named columns of text cells, with the line that each row came from."""

    columns: dict[str, Sequence[str]]
    lines: np.ndarray
    repairs: list[str] = field(default_factory=list)

    def find(self, wanted: str) -> str:
        for fold in (str, str.casefold):
            for name in self.columns:
                if fold(name) == fold(wanted.strip()):
                    return name
        raise UserError(
            f"There is no column “{wanted}”. The columns are: {listed(self.columns, most=20)}."
        )


def sample_of(cells: Sequence[str]) -> list[str]:
    """Filled cells from all along a column."""
    spread = [cell for cell in cells[:: 1 + len(cells) // _SAMPLE_ROWS] if not is_missing(cell)]
    return spread or [cell for cell in cells if not is_missing(cell)][:_SAMPLE_ROWS]


def find_sheet(grid: Grid) -> Sheet:
    rows, lines, repairs = _rejoined(grid), grid.lines, list(grid.repairs)
    header_at, start = _time_header(rows) or _header_and_start(rows)
    header = rows[header_at] if header_at is not None else []
    if above := (start if header_at is None else start - 1):
        repairs.append(f"Left out {counted(above, 'line')} above the data.")
    kept = [index for index in range(start, len(rows)) if rows[index] != header]
    if len(kept) < len(rows) - start:
        repairs.append("Left out repeats of the header.")
    body = [rows[index] for index in kept]
    _require_even_rows(body, header, [lines[index] for index in kept], grid.delimiter)
    columns: dict[str, Sequence[str]] = {}
    for index, cells in enumerate(zip_longest(*body, fillvalue="")):
        if any(cells):
            given = " ".join(header[index].split()) if index < len(header) else ""
            name = given or f"Column {index + 1}"
            columns[f"{name} ({index + 1})" if name in columns else name] = cells
    return Sheet(columns, np.array([lines[index] for index in kept]), repairs)


def is_time_heading(name: str) -> bool:
    return bool(_YEAR.fullmatch(name)) or (not is_number(name) and looks_like_time(name))


def month_heading(name: str) -> int | None:
    return MONTHS.get(name.lower().rstrip("."))


def _rejoined(grid: Grid) -> list[list[str]]:
    """One column with decimal commas, under its heading, is not two columns."""
    rows = grid.rows
    if grid.delimiter == "," and len(rows[0]) == 1 and len(rows) > 1:
        joined = [",".join(row) for row in rows[1:_SAMPLE_ROWS]]
        if all(map(is_number, joined)) and not all(_YEAR.fullmatch(row[0]) for row in rows[1:]):
            return [[",".join(row)] for row in rows]
    return rows


def _is_value(cell: str) -> bool:
    return is_number(cell) or looks_like_time(cell)


def _time_header(rows: Sequence[list[str]]) -> tuple[int, int] | None:
    """A header made of dates or years, as in a table with one series a row."""
    for index, row in enumerate(rows[: min(_MOST_TITLE_ROWS, len(rows) - 1)]):
        values = [cell for cell in row if cell and _is_value(cell)]
        if len(values) >= 3:
            years = [int(cell) for cell in values if _YEAR.fullmatch(cell)]
            even = len(set(np.diff(years))) <= 1 and len(set(years)) == len(years)
            below = sum(map(is_number, rows[index + 1])) >= 2
            return (
                (index, index + 1) if all(map(is_time_heading, values)) and even and below else None
            )
    return None


def _header_and_start(rows: Sequence[list[str]]) -> tuple[int | None, int]:
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    kinds = [[None if is_missing(cell) else _is_value(cell) for cell in row] for row in sample]
    valued = [row for row in kinds if any(row)]
    value_columns = [
        index
        for index, column in enumerate(zip_longest(*valued))
        if column.count(True) > column.count(False)
    ]
    if not value_columns:
        raise UserError(
            "There are no numbers in this file. A forecast needs a column of them, with commas, "
            "semicolons or tabs between the columns."
        )
    usual = Counter(sum(map(bool, row)) for row in sample).most_common(1)[0][0]

    def is_data(row: list[str]) -> bool:
        cells = [row[i] for i in value_columns if i < len(row) and not is_missing(row[i])]
        return bool(cells) and all(map(_is_value, cells))

    def is_full(row: list[str]) -> bool:
        return sum(map(bool, row)) >= min(usual, 2)

    top = rows[: _MOST_TITLE_ROWS + 1]
    start = next((i for i, row in enumerate(top) if is_data(row) and is_full(row)), 1)

    def is_partly_data(row: list[str]) -> bool:
        """Short of a value, or with a word such as "closed" in place of one."""
        dated = usual > 1 and not is_number(row[0]) and looks_like_time(row[0])
        measured = any(is_number(cell) and not _YEAR.fullmatch(cell) for cell in row[1:])
        return is_data(row) or dated or (measured and len(row) == len(rows[start]))

    while start and is_partly_data(rows[start - 1]):
        start -= 1
    candidates = [i for i in (start - 1, start - 2) if i >= 0]
    header = max(candidates, key=lambda i: sum(map(bool, rows[i])), default=None)
    if header is not None and usual > 1 and len(rows[header]) == 1:
        header = None  # A title, over data with no header.
    return header, start


def _require_even_rows(
    body: Sequence[list[str]], header: list[str], lines: Sequence[int], delimiter: str
) -> None:
    if delimiter != "," or not header:
        return
    for line, row in zip(lines, body, strict=True):
        if len(row) > len(header) and is_number(row[len(header)]):
            raise UserError(
                f"Line {line} has {len(row)} cells and the header has {len(header)}. If its "
                "numbers hold commas, put quotes round them or save the file with semicolons."
            )
