"""Telling rows of data from totals, notes and mistyped times."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted, listed
from seqstudio.readers.tables.columns import number_columns
from seqstudio.readers.tables.numbers import is_missing, is_number, parse_numbers
from seqstudio.readers.tables.sheet import TOTAL, Sheet
from seqstudio.readers.tables.spacing import sorted_distinct
from seqstudio.readers.tables.timeline import Timeline
from seqstudio.readers.tables.times import parse_times

_LEAST_TIMES_TO_SPOT_A_STRAY = 10


def data_rows(sheet: Sheet, names: list[str], timeline: Timeline | None) -> np.ndarray:
    """All rows but totals and notes."""
    numeric = [sheet.columns[name] for name in number_columns(sheet, names)]
    first = next(iter(sheet.columns.values()))
    if timeline:
        suspects = np.flatnonzero(pd.isna(timeline.times.local)).tolist()
    elif any(cells is first for cells in numeric):
        wordy = np.flatnonzero(np.isnan(parse_numbers("", first, ".", "."))).tolist()
        suspects = [row for row in wordy if not is_missing(first[row])]
    else:
        suspects = [row for row, cell in enumerate(first) if not is_missing(cell)]
    dropped: list[int] = []
    for row in suspects:
        has_numbers = any(is_number(cells[row]) for cells in numeric)
        is_total = any(TOTAL.fullmatch(cells[row]) for cells in sheet.columns.values())
        # A spreadsheet's total often has no label at all.
        is_footer = (
            row == len(first) - 1 and timeline and not any(map(str.isdigit, timeline.cells[row]))
        )
        if (
            is_total
            or is_footer
            or (not has_numbers and (timeline or _is_trailing(row, numeric)))
            or (timeline and _sums_rows_above(row, dropped, numeric))
        ):
            dropped.append(row)
        elif timeline:
            cell = timeline.cells[row]
            problem = f"“{cell}” is not a time like the others" if cell else "the time is missing"
            raise UserError(
                f"On line {sheet.lines[row]}, in “{timeline.columns[0]}”, {problem}. "
                "Correct that line or delete it."
            )
    if dropped:
        sheet.repairs.append(
            f"Left out {counted(len(dropped), 'total or note', 'totals or notes')} "
            f"(line {listed(dict.fromkeys(sheet.lines[dropped].tolist()))})."
        )
    return np.delete(np.arange(len(first)), dropped)


def _is_trailing(row: int, numeric: Sequence[Sequence[str]]) -> bool:
    return not any(is_number(cell) for cells in numeric for cell in cells[row : row + 20])


def _sums_rows_above(row: int, dropped: list[int], numeric: Sequence[Sequence[str]]) -> bool:
    """A subtotal, under a label such as “Q1” or “2023”, or under none."""
    skipped = set(dropped[-400:])
    above = [each for each in range(row, max(row - 400, -1), -1) if each not in skipped]
    cells = next(cells for cells in reversed(numeric) if is_number(cells[row]))
    for mark in ".,":
        total, *parts = parse_numbers("", [cells[each] for each in above], mark, mark)
        if np.isclose(np.nancumsum(parts)[1:], total, rtol=1e-4).any():
            return True
    return False


def require_no_stray_time(times: np.ndarray, sheet: Sheet) -> None:
    """One mistyped year would become the end of the series, after a vast gap."""
    distinct = sorted_distinct(times)
    if len(distinct) < _LEAST_TIMES_TO_SPOT_A_STRAY:
        return
    span = distinct[-2] - distinct[1]
    for stray, gap in (
        (distinct[0], distinct[1] - distinct[0]),
        (distinct[-1], distinct[-1] - distinct[-2]),
    ):
        if gap > span:
            raise UserError(
                f"The time on line {sheet.lines[np.argmax(times == stray)]} is far from all the "
                "others. Correct that line or delete it."
            )


def rows_from(start: str, times: np.ndarray) -> np.ndarray:
    """Which rows are at or after the date, or step number, that the user typed."""
    if times.dtype.kind != "M":
        edge = float(start) if start.replace(".", "", 1).isdecimal() else np.nan
        example = "a step number, since the table has no dates"
    else:
        example = "year first, such as 2021, 2021-03 or 2021-03-15"
        try:
            edge = parse_times([f"{start}-01" if start.isdecimal() else start]).local[0]
        except UserError:
            edge = np.nan
    if pd.isna(edge):
        raise UserError(f"History cannot start at “{start}”. Write it as {example}.")
    if not (times >= edge).any():
        raise UserError(f"The table has nothing from {start} on. Choose an earlier start.")
    return times >= edge
