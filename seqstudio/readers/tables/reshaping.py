"""Turning tables that run across the page into tables that run down it."""

import numpy as np

from seqstudio.readers.tables.numbers import is_number
from seqstudio.readers.tables.sheet import TOTAL, Sheet, is_time_heading, month_heading, sample_of
from seqstudio.readers.tables.times import looks_like_time

_LEAST_STEPS_ACROSS = 30


def run_down(sheet: Sheet) -> Sheet:
    """Give back `sheet` itself if its times already run down it."""
    names = list(sheet.columns)
    months = [name for name in names if month_heading(name)]
    if len(months) == 12 and all(map(is_time_heading, sheet.columns[names[0]][:1])):
        return _from_years_by_months(sheet, names[0], months)
    times = [name for name in names if is_time_heading(name)]
    first = sample_of(sheet.columns[names[0]])
    labelled = not any(is_number(cell) or looks_like_time(cell) for cell in first)
    if len(times) >= 3 and (labelled or names[0] in times):
        return _transposed(sheet, times, dated=True)
    numeric = [name for name in names[1:] if all(map(is_number, sample_of(sheet.columns[name])))]
    # Headings such as V2, V3, ... or none at all: steps, and not the names of measures.
    numbered = len({name.rstrip("0123456789") for name in numeric}) == 1
    if labelled and numbered and len(numeric) == len(names) - 1 >= _LEAST_STEPS_ACROSS:
        return _transposed(sheet, numeric, dated=False)
    if len(months) >= 3 and labelled and len(numeric) >= len(months):
        return _transposed(sheet, months, dated=False)
    return sheet


def _transposed(sheet: Sheet, steps: list[str], dated: bool) -> Sheet:
    labels = [
        cells
        for name, cells in sheet.columns.items()
        if name not in steps and not all(map(is_number, sample_of(cells)))
    ]
    columns = {"Time": tuple(steps)} if dated else {}
    repairs = [*sheet.repairs, "Each row was read as one series."]
    rows = zip(*(sheet.columns[name] for name in steps), strict=True)
    for index, (line, cells) in enumerate(zip(sheet.lines, rows, strict=True)):
        name = " / ".join(filter(None, (label[index] for label in labels))) or f"Line {line}"
        if TOTAL.fullmatch(name) and len(sheet.lines) > 1:
            repairs.append(f"Left out line {line} (“{name}”), which is a total.")
        elif any(cells):
            columns[f"{name} (line {line})" if name in columns else name] = cells
    return Sheet(dict(columns), np.arange(1, len(steps) + 1), repairs)


def _from_years_by_months(sheet: Sheet, years: str, months: list[str]) -> Sheet:
    rows = range(len(sheet.lines))
    times = [f"{sheet.columns[years][row]}-{month_heading(m):02}" for row in rows for m in months]
    values = [sheet.columns[month][row] for row in rows for month in months]
    repairs = [*sheet.repairs, "The years and months were read as one series."]
    return Sheet({"Month": times, "Value": values}, np.repeat(sheet.lines, 12), repairs)
