"""Headers that take two rows, as merged cells leave them, and headers of times."""

import re
from itertools import zip_longest

import numpy as np

from seqstudio.readers.grid import Row
from seqstudio.readers.tables.numbers import is_missing, is_number
from seqstudio.readers.tables.times import MONTHS, looks_like_time, times_from_numbers

YEAR = re.compile(r"(1[6-9]|2[01])\d\d")
_PART_OF_A_YEAR = re.compile(r"(q|qtr ?)[1-4]|k?w\d\d?", re.IGNORECASE)


def stacked(upper: Row, lower: Row) -> Row | None:
    """One header from two rows, or None if they are not one.

    A merged cell's text is in its first column only, and holds until the next text.
    """
    lower = tuple("" if is_missing(cell) else cell for cell in lower)
    if not any(upper[1:]) or not any(lower[1:]):
        return None
    if any(_is_datum(cell) for cell in (*upper, *lower)):
        return None
    names = [cell for cell in lower if cell]
    needs_more = len(set(names)) < len(names) or not lower[0] or not upper[0]
    if not needs_more and not any(map(is_part_of_a_year, names)):
        return None
    header, group = [], ""
    for index, (above, below) in enumerate(zip_longest(upper, lower, fillvalue="")):
        group = above or (group if below and index > 1 else "")
        if YEAR.fullmatch(group) and is_part_of_a_year(below):
            header.append(f"{below} {group}")
        else:
            header.append(" ".join(filter(None, [group, below])))
    return tuple(header)


def day_numbers_as_dates(row: Row) -> Row | None:
    """A header of dates that lost their format, and became 45292, 45323 and so on."""
    numbers = [cell for cell in row[1:] if re.fullmatch(r"[34]\d{4}", cell)]
    days = np.array(numbers, float)
    steps = set(np.diff(days))
    regular = steps in ({1}, {7}) or steps <= {28, 29, 30, 31} or steps <= {90, 91, 92}
    if len(numbers) < max(6, len(row) - 4) or not regular or _is_datum(row[0]):
        return None
    dates = np.asarray(times_from_numbers(days, named_as_time=True), "datetime64[D]")
    written = dict(zip(numbers, map(str, dates), strict=True))
    return tuple(written.get(cell, cell) for cell in row)


def is_part_of_a_year(cell: str) -> bool:
    return cell.lower().rstrip(".") in MONTHS or bool(_PART_OF_A_YEAR.fullmatch(cell))


def _is_datum(cell: str) -> bool:
    return not YEAR.fullmatch(cell) and (is_number(cell) or looks_like_time(cell))
