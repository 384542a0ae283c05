"""Columns that are set apart by spaces alone, as in a weather record or text from a terminal."""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from seqstudio.data.grid import Row
from seqstudio.data.tables.cells import is_missing, shape_of
from seqstudio.data.tables.numbers import is_number
from seqstudio.data.tables.times import is_date, is_time

Span = tuple[int, int]

_LONGEST_TIME = 5  # In words.


def find_splitter(opening: str, delimiter: str) -> Callable[[str], Row] | None:
    """A function from a line to its cells, if spaces are what sets the file's columns apart."""
    lines = [shape_of(line) for line in opening.split("\n")[:1000] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    if delimiter != "," and 2 * sum(delimiter in line for line in lines) >= len(lines):
        return None
    passing = {line: _is_data(line, delimiter) for line in set(lines)}
    data = [line for line in lines if passing[line]]
    if 2 * len(data) < len(lines):
        return None
    # “2024-01-02 05,15” could end in a decimal, but not under “Date,Sales”.
    headers = [line for line in lines[: lines.index(data[0])] if re.search(r"[^\s1],\S", line)]
    if headers and all(line.count(",") == headers[-1].count(",") for line in data):
        return None
    padded = all("  " in line.strip() for line in data)
    words = {line: _cells(line, padded) for line in set(data)}
    width = Counter(len(words[line]) for line in data).most_common(1)[0][0]
    full = np.array([words[line] for line in data if len(words[line]) == width])
    columns = np.median(full, axis=0)
    # Cells line up at their starts or their ends, give or take a flag.
    aligned = padded and (np.abs(full - columns).min(axis=2) <= 1).mean() > 0.95

    @lru_cache(maxsize=10_000)
    def spans(shape: str) -> list[Span]:
        cells = _cells(shape, padded)
        if len(cells) != width and not passing.get(shape) and len(_cells(shape, False)) == width:
            return _cells(shape, False)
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


def _is_value(text: str) -> bool:
    return is_number(text) or is_missing(text) or is_date(text)


def _is_data(line: str, delimiter: str) -> bool:
    cells = [line[start:stop] for start, stop in _cells(line, False)]
    if len(cells) < 2 or is_number(line.strip()) or not any(map(is_number, cells)):
        return False
    if delimiter == ",":  # They may be decimal commas, but not after a year: “2 Jan 2024,15”.
        if (first := line.partition(",")[0]).endswith(" 1111") and _is_spaced_time(first):
            return False
        return all(_is_value(cell) and not cell.endswith(",") for cell in cells)
    return is_number(cells[-1]) or 2 * sum(map(_is_value, cells)) > len(cells)


def _cells(line: str, padded: bool) -> list[Span]:
    """A time can hold spaces of its own, “3 Jan 2024 10:00”; and so can a name, if `padded`."""
    words = [word.span() for word in re.finditer(r"\S+", line)]
    cells: list[Span] = []
    while words:
        ends = range(min(_LONGEST_TIME, len(words) - (not cells)), 1, -1)
        count = next((n for n in ends if _is_spaced_time(line[words[0][0] : words[n - 1][1]])), 1)
        start, stop, words = words[0][0], words[count - 1][1], words[count:]
        close = padded and cells and start == cells[-1][1] + 1
        if close and not any(_is_value(line[a:b]) for a, b in (cells[-1], (start, stop))):
            start = cells.pop()[0]
        cells.append((start, stop))
    return cells


def _is_spaced_time(text: str) -> bool:
    words = text.split()
    spelled = any(":" in word or word[0].isalpha() for word in words)
    ends_well = words[-1] == "1111" or not is_number(words[-1])
    return spelled and ends_well and "   " not in text and is_time(text)
