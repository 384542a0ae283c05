"""CSV in which text stays text."""

import csv
import io
from collections.abc import Iterable

Cell = str | float | int | None

_FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")


def to_csv(rows: Iterable[Iterable[Cell]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Cell) -> Cell:
    if isinstance(value, float):
        return f"{value:.10g}" if abs(value) < 1e7 else f"{value:.15g}"
    if isinstance(value, str):
        # The apostrophe stops a spreadsheet from running the cell as a formula.
        quoted = "'" + value if value.startswith(_FORMULA_OPENINGS) else value
        return quoted.replace("\r", "\n")
    return value
