"""Finding the data in a grid: its header, its rows, and what only stands round it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, zip_longest

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted, listed
from seqstudio.readers.grid import Grid, Row
from seqstudio.readers.records import numbers_its_columns
from seqstudio.readers.tables.headers import YEAR, day_numbers_as_dates, is_part_of_a_year, stacked
from seqstudio.readers.tables.numbers import is_missing, is_number
from seqstudio.readers.tables.times import MONTHS, looks_like_time, times_from_numbers

TOTAL = re.compile(
    r"(grand |sub-?|overall )?(totals?|totale|totaal|sum|summe|zwischensumme|gesamt\w*|insgesamt"
    r"|average|avg|mean|mittelwert)\b.*|.*\b(sub)?totals?:?",
    re.IGNORECASE,
)
_MOST_TITLE_ROWS = 50
_SAMPLE_ROWS = 200
_EXCERPT_SIZE = 30


@dataclass
class Sheet:
    """Named columns of text cells, with the line that each row came from."""

    columns: dict[str, Sequence[str]]
    lines: np.ndarray
    repairs: list[str] = field(default_factory=list)

    def only(self, rows: np.ndarray) -> "Sheet":
        if len(rows) == len(self.lines):
            return self
        kept = rows.tolist()
        columns = {name: [cells[row] for row in kept] for name, cells in self.columns.items()}
        return Sheet(dict(columns), self.lines[rows], self.repairs)

    def excerpt(self, roles: Mapping[str, str]) -> list[Sequence[str]]:
        names = list(self.columns)[:_EXCERPT_SIZE]
        rows = zip(*(self.columns[name][:_EXCERPT_SIZE] for name in names), strict=True)
        return [[f"{name}\n({roles.get(name, 'not used')})" for name in names], *rows]

    def find_all(self, wanted: str) -> list[str]:
        """Columns named with commas between them. A name may itself hold a comma."""
        found, pending = [], ""
        known = {name.casefold() for name in self.columns}
        for piece in wanted.split(","):
            pending = f"{pending},{piece}" if pending else piece
            if pending.strip().casefold() in known:
                found.append(self.find(pending))
                pending = ""
        return list(dict.fromkeys([*found, *([self.find(pending)] if pending.strip() else [])]))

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


def mostly(sample: Sequence[str], test: Callable[[str], object]) -> bool:
    return sum(bool(test(cell)) for cell in sample) > 0.6 * len(sample)


def filled_down(cells: Sequence[str]) -> list[str]:
    """A cell merged down several rows has its text in the first only."""
    if "" not in cells:
        return list(cells)
    last = ""
    return [last := cell or last for cell in cells]


def find_sheet(grid: Grid) -> Sheet:
    rows, repairs = _without_empty_margin(_split_at_spaces(_rejoined(grid))), list(grid.repairs)
    header, top, start = _find_header(rows, grid.lines)
    if top:
        repairs.append(f"Left out {counted(top, 'line')} above the data.")
    body, lines = rows[start:], np.array(grid.lines[start:])
    if header and header in body:
        repairs.append("Left out repeats of the header.")
        lines = lines[[row != header for row in body]]
        body = [row for row in body if row != header]
    if end := _second_table(header, body):
        repairs.append(f"Left out a second table, from line {lines[end]}.")
        body, lines = body[:end], lines[:end]
    widths = set(map(len, body))
    if max(widths, default=0) > len(header):
        _require_even_rows(body, header, lines, grid.delimiter)
    by_column = (
        ([row[index] for row in body] for index in range(max(widths)))
        if len(widths) == 1
        else zip_longest(*body, fillvalue="")
    )
    columns: dict[str, Sequence[str]] = {}
    for index, cells in enumerate(by_column):
        if any(cells):
            given = " ".join(header[index].split()) if index < len(header) else ""
            name = given or f"Column {index + 1}"
            columns[f"{name} ({index + 1})" if name in columns else name] = cells
    if not columns:
        raise UserError("There is a header and nothing under it. Add the rows of values.")
    if header and not header[0] and _opens_with_row_numbers(columns):
        del columns["Column 1"]
        repairs.append("Left out the first column, which has no heading and numbers the rows.")
    return Sheet(columns, lines, repairs)


def _opens_with_row_numbers(columns: Mapping[str, Sequence[str]]) -> bool:
    """An index, which filtering and sorting leave in any order. Unless it holds the only times."""
    (name, cells), *others = columns.items()
    if name != "Column 1" or not others or not all(map(str.isdecimal, cells)):
        return False
    dated = (mostly(sample_of(own), _is_date) for _, own in others[:_EXCERPT_SIZE])
    if any(dated) or sum(is_time_heading(heading) for heading, _ in others) >= 3:
        return True
    numbers = np.array(cells, float)
    return len(set(np.diff(numbers))) > 1 and times_from_numbers(numbers, False) is None


def _is_date(cell: str) -> bool:
    return not is_number(cell) and looks_like_time(cell)


def _second_table(header: Row, body: Sequence[Row]) -> int | None:
    """Where the first heading comes again, beside other ones."""
    if not header or not header[0]:
        return None
    again = (index for index, row in enumerate(body) if row[0] == header[0] and any(row[1:]))
    return next((index for index in again if not any(map(_is_value, body[index]))), None)


def _find_header(rows: Sequence[Row], lines: Sequence[int]) -> tuple[Row, int, int]:
    """The header, if there is one; how many rows stand above it; and the first row of data."""

    def two_rows(upper: int) -> Row | None:
        adjacent = 0 <= upper < len(rows) - 2 and lines[upper + 1] == lines[upper] + 1
        return stacked(rows[upper], rows[upper + 1]) if adjacent else None

    if not rows[0][0] and numbers_its_columns(rows[0]):
        return rows[0], 0, 1
    # Years over their months would pass for a row of numbers.
    for upper, row in enumerate(rows[1:_MOST_TITLE_ROWS]):
        if sum(map(is_part_of_a_year, row)) >= 3 and (header := two_rows(upper)):
            return header, upper, upper + 2
    if header := day_numbers_as_dates(rows[0]):
        return header, 0, 1
    header_at, start = _time_header(rows) or _header_and_start(rows)
    if header_at is None:
        return (), start, start
    # pandas writes two levels of names, and then the name of the time column on its own line.
    if start == 3 and not any(rows[2][1:]) and all(rows[0][1:] + rows[1][1:]) and rows[0][1:]:
        names = map(" ".join, zip(rows[0][1:], rows[1][1:], strict=False))
        return (rows[2][0], *names), 0, start
    for upper in (start - 2, start - 1):
        if header := two_rows(upper):
            return header, upper, upper + 2
    return rows[header_at], start - 1, start


def is_time_heading(name: str) -> bool:
    return bool(YEAR.fullmatch(name)) or _is_date(name)


def month_heading(name: str) -> int | None:
    return MONTHS.get(name.lower().rstrip("."))


def _rejoined(grid: Grid) -> list[Row]:
    """One column with decimal commas, under its heading, is not two columns."""
    rows = grid.rows
    if grid.delimiter == "," and len(rows[0]) == 1 and len(rows) > 1:
        joined = [",".join(row) for row in rows[1:_SAMPLE_ROWS]]
        if all(map(is_number, joined)) and not all(YEAR.fullmatch(row[0]) for row in rows[1:]):
            return [(",".join(row),) for row in rows]
    return rows


def _split_at_spaces(rows: list[Row]) -> list[Row]:
    """Columns set apart by spaces alone, as in text copied from a page or a terminal."""
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    if any(len(row) > 1 for row in sample):
        return rows
    lines = [row[0] for row in sample]
    spaced = [s for s in lines if " " in s and is_number(s.split()[-1]) and not _is_value(s)]
    if 2 * len(spaced) < len(lines):
        return rows
    if all("  " in line for line in spaced) and all("  " in row[0] for row in rows[:1]):
        return [tuple(re.split(r"\s{2,}", row[0])) for row in rows]

    def cells(line: str) -> Row:
        """A time can hold spaces of its own: “3 Jan 2024 10:00”."""
        words = line.split()
        opening = range(min(5, len(words) - 1), 1, -1)
        length = next((n for n in opening if _is_spaced_time(words[:n])), 1)
        return " ".join(words[:length]), *words[length:]

    return [cells(" ".join(row)) for row in rows]


def _is_spaced_time(words: list[str]) -> bool:
    spelled = any(":" in word or word[0].isalpha() for word in words)
    ends_well = bool(YEAR.fullmatch(words[-1])) or not is_number(words[-1])
    return spelled and ends_well and looks_like_time(" ".join(words))


def _without_empty_margin(rows: list[Row]) -> list[Row]:
    """A table that starts in the second column or further right."""
    while not any(row[0] for row in rows):
        rows = [row[1:] for row in rows]
    return rows


def _is_value(cell: str) -> bool:
    return is_number(cell) or looks_like_time(cell)


def _time_header(rows: Sequence[Row]) -> tuple[int, int] | None:
    """A header made of dates or years, as in a table with one series a row."""
    for index, row in enumerate(rows[: min(_MOST_TITLE_ROWS, len(rows) - 1)]):
        values = [cell for cell in row if cell and _is_value(cell)]
        if len(values) >= (2 if is_part_of_a_year(rows[index + 1][0]) else 3):
            years = [int(cell) for cell in values if YEAR.fullmatch(cell)]
            even = len(set(np.diff(years))) <= 1 and len(set(years)) == len(years)
            below = sum(map(is_number, rows[index + 1])) >= 2
            return (
                (index, index + 1) if all(map(is_time_heading, values)) and even and below else None
            )
    return None


def _header_and_start(rows: Sequence[Row]) -> tuple[int | None, int]:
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

    def is_data(row: Row) -> bool:
        cells = [row[i] for i in value_columns if i < len(row) and not is_missing(row[i])]
        return bool(cells) and all(map(_is_value, cells))

    def is_full(row: Row) -> bool:
        return sum(map(bool, row)) >= min(usual, 2)

    top = rows[: _MOST_TITLE_ROWS + 1]
    start = next((i for i, row in enumerate(top) if is_data(row) and is_full(row)), 1)

    below = rows[start : start + _SAMPLE_ROWS]

    def is_partly_data(row: Row) -> bool:
        """Short of a value, or with a word such as "closed" in place of one."""
        beside = zip(row, rows[start], strict=True) if len(row) == len(rows[start]) else ()
        dated = usual > 1 and (_is_date(row[0]) or any(all(map(_is_date, two)) for two in beside))
        # A number off to the side, over empty cells, is a note.
        cells = compress(row[1:], (any(column) for column in list(zip_longest(*below))[1:]))
        measured = any(is_number(cell) and not YEAR.fullmatch(cell) for cell in cells)
        return is_data(row) or dated or (measured and len(row) == len(rows[start]))

    while start and is_partly_data(rows[start - 1]):
        start -= 1
    candidates = [i for i in (start - 1, start - 2) if i >= 0]
    header = max(candidates, key=lambda i: sum(map(bool, rows[i])), default=None)
    if header is not None and usual > 1 and len(rows[header]) == 1:
        header = None  # A title, over data with no header.
    return header, start


def _require_even_rows(body: Sequence[Row], header: Row, lines: np.ndarray, delimiter: str) -> None:
    if delimiter != "," or not header:
        return
    for line, row in zip(lines, body, strict=True):
        if len(row) > len(header) and is_number(row[len(header)]):
            raise UserError(
                f"Line {line} has {len(row)} cells and the header has {len(header)}. If its "
                "numbers hold commas, put quotes round them or save the file with semicolons."
            )
