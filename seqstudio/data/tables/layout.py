"""Finding the table in a file: its header, its data, and columns set apart by spaces alone."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress, pairwise, zip_longest

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted
from seqstudio.data.grid import Cells, Row, numbers_its_columns
from seqstudio.data.tables.cells import SAMPLE_SIZE, Column, Rows, is_missing, shape_of
from seqstudio.data.tables.keywords import month_number
from seqstudio.data.tables.numbers import is_number
from seqstudio.data.tables.sheet import Sheet, unnamed
from seqstudio.data.tables.times import SPREADSHEET_EPOCH, is_clock, is_date, is_time

YEAR = re.compile(r"(1[6-9]|2[01])\d\d")
_PART_OF_A_YEAR = re.compile(r"(q|qtr ?)[1-4]|k?w\d\d?", re.IGNORECASE)
_MOST_TITLE_ROWS = 300
_CELLS_TO_SAMPLE = 20_000
_MOST_WORDS_IN_A_TIME = 5

_Span = tuple[int, int]


def find_table(cells: Cells[Rows]) -> Sheet:
    """The columns under the header, without titles, repeats of the header or a second table."""
    rows, lines, repairs = cells.rows, np.asarray(cells.lines), cells.repairs
    if cells.delimiter == "," and (joined := _one_column_of_decimals(rows)):
        return Sheet(joined, lines[1:], repairs, ",")
    count = int(np.clip(_CELLS_TO_SAMPLE // rows.widths.mean(), 20, SAMPLE_SIZE))
    sample = [rows[row] for row in range(0, len(rows), 1 + len(rows) // count)]
    top = _opening(rows, sample)
    margin = min(next(i for i, cell in enumerate(row) if cell) for row in top + sample)
    header, above, start = _find_header(
        [r[margin:] for r in top], [r[margin:] for r in sample], lines
    )
    if above:
        repairs.append(f"Left out {counted(above, 'line')} above the data.")
    body = _body(rows, np.arange(start, len(rows), dtype=np.int32), header, margin, lines, repairs)
    columns: dict[str, Column] = {}
    for index in range(rows.widths[body].max(initial=0) - margin):
        if (column := rows.column(margin + index, body)).empty.all():
            continue
        if cells.delimiter == "," and index == len(header) > 0:
            _require_no_extra_number(column, lines[body], len(header))
        heading = header[index] if index < len(header) else ""
        if index == 0:
            heading = heading.removeprefix("# ")  # A header may be written as a comment.
        name = " ".join(heading.split()) or unnamed(index)
        columns[f"{name} ({index + 1})" if name in columns else name] = column
    if not columns:
        raise UserError("There is a header and nothing under it. Add the rows of values.")
    return Sheet(columns, lines[body], repairs, cells.delimiter, cells.sheets)


def is_time_heading(name: str) -> bool:
    """Whether a heading is a date, a year, or a year and a month such as 202401."""
    return bool(YEAR.fullmatch(name) or re.fullmatch(r"(19|20)\d\d[01]\d", name)) or is_date(name)


def is_part_of_a_year(cell: str) -> bool:
    """Whether a cell names a month, a quarter or a week."""
    return bool(month_number(cell) or _PART_OF_A_YEAR.fullmatch(cell))


def is_numbering(headings: Sequence[str]) -> bool:
    """Whether headings are 1, 2, 3 and so on, or 0, 1, 2, as a grid's days or hours are."""
    numbers = [int(each) for each in headings if each.isdecimal()]
    return len(numbers) >= 4 and numbers[0] <= 1 and set(np.diff(numbers)) == {1}


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def _is_value_but_no_year(cell: str) -> bool:
    return _is_value(cell) and not YEAR.fullmatch(cell)


def _opening(rows: Rows, sample: list[Row]) -> list[Row]:
    """The rows among which the data must start."""
    count = max(60, min(_MOST_TITLE_ROWS, _CELLS_TO_SAMPLE // max(map(len, sample))))
    return [rows[row] for row in range(min(count, len(rows)))]


def _one_column_of_decimals(rows: Rows) -> dict[str, Column] | None:
    """The table as one column, if its only commas are decimal commas."""
    opening = [rows[row] for row in range(1, min(len(rows), 50))] if rows.widths[0] == 1 else []
    if not opening or not all(is_number(",".join(row)) for row in opening):
        return None
    if all(YEAR.fullmatch(row[0]) for row in opening):
        return None
    return {rows[0][0]: Column([",".join(rows[row]) for row in range(1, len(rows))])}


def _find_header(top: list[Row], sample: list[Row], lines: np.ndarray) -> tuple[Row, int, int]:
    """The header, if there is one; how many rows stand above it; and the first row of data."""

    def two_rows(upper: int) -> Row | None:
        adjacent = 0 <= upper < len(top) - 2 and lines[upper + 1] == lines[upper] + 1
        return _two_row_header(top[upper], top[upper + 1]) if adjacent else None

    if not top[0][0] and numbers_its_columns(top[0]):
        return top[0], 0, 1
    # Years over their months would pass for a row of numbers.
    for upper, row in enumerate(top[1:]):
        if sum(map(is_part_of_a_year, row)) >= 3 and (header := two_rows(upper)):
            return header, upper, upper + 2
    if header := _day_numbers_as_dates(top[0]):
        return header, 0, 1
    if (at := _header_of_times(top)) is not None:
        return top[at], at, at + 1
    start = _first_row_of_data(top, sample)
    # pandas writes two levels of names, and then the name of the time column on its own line.
    if start == 3 and not any(top[2][1:]) and all(top[0][1:] + top[1][1:]) and top[0][1:]:
        return (top[2][0], *map(" ".join, zip(top[0][1:], top[1][1:], strict=False))), 0, start
    if header := two_rows(start - 2):
        return header, start - 2, start
    if (at := _header_above(top[:start], len(top[min(start, len(top) - 1)]))) is None:
        return (), start, start
    return top[at], start - 1, start


def _header_above(rows: list[Row], width: int) -> int | None:
    """The fuller row of names of the last two. In a block of details, the first with names."""
    names = [[not is_missing(cell) and not cell[0].isdigit() for cell in row] for row in rows]
    near = max(range(len(rows))[:-3:-1], key=lambda at: sum(names[at]), default=None)
    if near is None or (width > 1 and len(rows[near]) == 1):
        return None  # A title, over data with no header.
    if width == 1 or (rows[near][1:2] != ("",) and not any(map(_is_value_but_no_year, rows[near]))):
        return near
    return next((at for at in range(near) if len(rows[at]) == width and all(names[at][:2])), near)


def _header_of_times(top: list[Row]) -> int | None:
    """A header made of dates, years or day numbers, which would pass for data."""
    for index, (row, below) in enumerate(pairwise(top)):
        values = [cell for cell in row if cell and (_is_value(cell) or is_clock(cell))]
        if len(values) >= (2 if is_part_of_a_year(below[0]) else 3):
            years = [int(cell) for cell in values if YEAR.fullmatch(cell)]
            even = len(set(np.diff(years))) <= 1 and len(set(years)) == len(years)
            times = even and all(is_time_heading(cell) or is_clock(cell) for cell in values)
            parts = is_numbering(values) and not _is_value(row[0]) and _is_value(below[0])
            if sum(map(is_number, top[index + 1 :][:5][-1] + below)) >= 2 and (times or parts):
                return index
            if 2 * len(values) > len(row):
                return None
    return None


def _first_row_of_data(top: list[Row], sample: list[Row]) -> int:
    kinds = [[None if is_missing(cell) else _is_value(cell) for cell in row] for row in sample]
    usual = Counter(sum(map(bool, row)) for row in sample if any(map(_is_value, row)))
    if not usual:
        raise UserError(
            "There are no numbers in this file. A forecast needs a column of them, with commas, "
            "semicolons or tabs between the columns."
        )
    width = usual.most_common(1)[0][0]
    by_column = list(zip_longest(*filter(any, kinds)))
    valued = [at for at, own in enumerate(by_column) if own.count(True) > own.count(False)]

    def is_data(row: Row) -> bool:
        cells = [row[at] for at in valued if at < len(row) and not is_missing(row[at])]
        return bool(cells) and all(map(_is_value, cells))

    def is_full(row: Row) -> bool:
        return sum(map(bool, row)) >= min(width, 2) and 2 * len(row) > width

    start = next((at for at, row in enumerate(top) if is_data(row) and is_full(row)), 1)
    used = [any(column) for column in zip_longest(*top[start:])]

    def is_partly_data(row: Row, below: Row) -> bool:
        """Short of a value, or with a word such as "closed" in place of one."""
        beside = list(zip(row, below, strict=True)) if len(row) == len(below) else []
        dated = is_date(row[0]) and is_time(below[0])
        dated = width > 1 and (dated or any(all(map(is_date, two)) for two in beside))
        # A number off to the side, over empty cells, is a note; so is one beside a label.
        labelled = 0 in valued and not _is_value(row[0]) and not is_missing(row[0])
        measured = any(map(is_number, filter(_is_value_but_no_year, compress(row[1:], used[1:]))))
        return is_data(row) or dated or (measured and bool(beside) and not labelled)

    while 0 < start < len(top) and is_partly_data(top[start - 1], top[start]):
        start -= 1
    return start


def _two_row_header(upper: Row, lower: Row) -> Row | None:
    """One header from two rows, or None if they are not one.

    A merged cell's text is in its first column only, and holds until the next text.
    """
    lower = tuple("" if is_missing(cell) else cell for cell in lower)
    if (
        not any(upper[1:])
        or not any(lower[1:])
        or any(map(_is_value_but_no_year, (*upper, *lower)))
    ):
        return None
    names = [cell for cell in lower if cell]
    needs_more = len(set(names)) < len(names) or not lower[0] or not upper[0]
    if not needs_more and not any(map(is_part_of_a_year, names)):
        return None
    header, group = [], ""
    for index, (above, below) in enumerate(zip_longest(upper, lower, fillvalue="")):
        group = above or (group if below and index > 1 else "")
        if is_part_of_a_year(below):
            header.append(f"{below} {group}" if YEAR.fullmatch(group) else below)
        else:
            header.append(" ".join(filter(None, [group, below])))
    return tuple(header)


def _day_numbers_as_dates(row: Row) -> Row | None:
    """A header of dates that lost their format, and became 45292, 45323 and so on."""
    numbers = [cell for cell in row[1:] if re.fullmatch(r"[34]\d{4}", cell)]
    steps = set(np.diff(np.array(numbers, int)))
    regular = steps in ({1}, {7}) or steps <= {28, 29, 30, 31} or steps <= {90, 91, 92}
    if len(numbers) < max(6, len(row) - 4) or not regular or _is_value_but_no_year(row[0]):
        return None
    return tuple(str(SPREADSHEET_EPOCH + int(c)) if c in numbers else c for c in row)


def _body(
    rows: Rows, body: np.ndarray, header: Row, margin: int, lines: np.ndarray, repairs: list[str]
) -> np.ndarray:
    """The rows of the first table, without repeats of its header."""
    if not len(body) or not header:
        return body
    values = [at for at, cell in enumerate(rows[body[0]]) if _is_value(cell)]
    if not values:
        return body
    first = rows.column(values[0], body)
    repeats = []
    for at in np.flatnonzero(~first.where(_is_value))[:10_000].tolist():
        row = rows[body[at]][margin:]
        is_heading = any(row[1:]) and not any(map(_is_value, row))
        if not (row == header or is_heading) or at + 1 == len(body):
            continue
        titled = at > 0 and sum(map(bool, rows[body[at - 1]])) == 1 and not _is_value(first[at - 1])
        set_apart = titled or lines[body[at]] > lines[body[at - 1]] + 1
        if row == header:
            # After a page break the times go on. In another table they start again, or are years.
            yearly = bool(YEAR.fullmatch(first[at + 1])) and not YEAR.fullmatch(first[0])
            ends = titled and (
                yearly or first.codes[at + 1] <= first.codes[: at - 1].max(initial=0)
            )
        else:
            ends = (set_apart or row[0] == header[0] != "") and _is_value(first[at + 1])
        if ends:
            end = at - 1 if titled else at
            repairs.append(f"Left out a second table, from line {lines[body[end]]}.")
            body = body[:end]
            break
        if row == header:
            repeats.append(at)
    if repeats:
        repairs.append("Left out repeats of the header.")
    return np.delete(body, [at for at in repeats if at < len(body)])


def _require_no_extra_number(column: Column, lines: np.ndarray, width: int) -> None:
    if (numbers := column.where(is_number)).any():
        raise UserError(
            f"Line {lines[numbers.argmax()]} has {width + 1} cells or more and the header has "
            f"{width}. If its numbers hold commas, put quotes round them or save the file with "
            "semicolons."
        )


def find_splitter(opening: str, delimiter: str) -> Callable[[str], Row] | None:
    """A function from a line to its cells, if spaces are what sets the file's columns apart."""
    lines = [shape_of(line) for line in opening.split("\n")[:1000] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    if delimiter != "," and 2 * sum(delimiter in line for line in lines) >= len(lines):
        return None
    passing = {line: _is_spaced_data(line, delimiter) for line in set(lines)}
    data = [line for line in lines if passing[line]]
    if 2 * len(data) < len(lines):
        return None
    # “2024-01-02 05,15” could end in a decimal, but not under “Date,Sales”.
    headers = [line for line in lines[: lines.index(data[0])] if re.search(r"[^\s1],\S", line)]
    if headers and all(line.count(",") == headers[-1].count(",") for line in data):
        return None
    padded = all("  " in line.strip() for line in data)
    words = {line: _cell_spans(line, padded) for line in set(data)}
    width = Counter(len(words[line]) for line in data).most_common(1)[0][0]
    full = np.array([words[line] for line in data if len(words[line]) == width])
    columns = np.median(full, axis=0)
    # Cells line up at their starts or their ends, give or take a flag.
    aligned = padded and (np.abs(full - columns).min(axis=2) <= 1).mean() > 0.95

    @lru_cache(maxsize=10_000)
    def spans(shape: str) -> list[_Span]:
        cells = _cell_spans(shape, padded)
        if (
            len(cells) != width
            and not passing.get(shape)
            and len(_cell_spans(shape, False)) == width
        ):
            return _cell_spans(shape, False)
        if len(cells) >= width or not aligned or len(cells) == 1:
            return cells
        placed = [(0, 0)] * width  # Some cells are blank, and only their place says which.
        for start, stop in cells:
            nearest = int(np.abs(columns - (start, stop)).min(axis=1).argmin())
            placed[nearest] = (placed[nearest][0] if placed[nearest][1] else start, stop)
        return placed

    def split(line: str) -> Row:
        line = re.sub(r"^#(?!\d)", " ", line)  # A header may be written as a comment.
        return tuple(line[start:stop] for start, stop in spans(shape_of(line)))

    return split


def _is_lone_value(text: str) -> bool:
    return is_number(text) or is_missing(text) or is_date(text)


def _is_spaced_data(line: str, delimiter: str) -> bool:
    cells = [line[start:stop] for start, stop in _cell_spans(line, False)]
    if len(cells) < 2 or is_number(line.strip()) or not any(map(is_number, cells)):
        return False
    if delimiter == ",":  # They may be decimal commas, but not after a year: “2 Jan 2024,15”.
        if (first := line.partition(",")[0]).endswith(" 1111") and _is_spaced_time(first):
            return False
        return all(_is_lone_value(cell) and not cell.endswith(",") for cell in cells)
    return is_number(cells[-1]) or 2 * sum(map(_is_lone_value, cells)) > len(cells)


def _cell_spans(line: str, padded: bool) -> list[_Span]:
    """Where a line's cells lie. A time can hold spaces, and so can a name if `padded`."""
    words = [word.span() for word in re.finditer(r"\S+", line)]
    cells: list[_Span] = []
    while words:
        ends = range(min(_MOST_WORDS_IN_A_TIME, len(words) - (not cells)), 1, -1)
        count = next((n for n in ends if _is_spaced_time(line[words[0][0] : words[n - 1][1]])), 1)
        start, stop, words = words[0][0], words[count - 1][1], words[count:]
        close = padded and cells and start == cells[-1][1] + 1
        if close and not any(_is_lone_value(line[a:b]) for a, b in (cells[-1], (start, stop))):
            start = cells.pop()[0]
        cells.append((start, stop))
    return cells


def _is_spaced_time(text: str) -> bool:
    words = text.split()
    spelled = any(":" in word or word[0].isalpha() for word in words)
    ends_well = words[-1] == "1111" or not is_number(words[-1])
    return spelled and ends_well and "   " not in text and is_time(text)
