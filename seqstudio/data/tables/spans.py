"""Stretches of time that a user types, as steps of a calendar: “2026-02..2026-05”, “2 years”."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted
from seqstudio.data.tables.calendars import Calendar, OpeningHours, Steps, Weekdays
from seqstudio.data.tables.options import MAX_HORIZON
from seqstudio.data.tables.series import MarkedSpan, Series
from seqstudio.data.tables.times import Precision, parse_typed_time

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_COMMA_IN_A_DATE = re.compile(r"([^\W\d]\.? \d\d?), ?(?=\d{4}(?![\d-]))")  # Jun 1, 2026
_MOMENT = np.timedelta64(1, "ms")


def with_marked_spans(
    series: Sequence[Series], calendar: Calendar, text: str, typical: bool, order: str = "auto"
) -> tuple[list[Series], list[str]]:
    """The series with marks over the spans in a text, and those spans as the calendar has them.

    `order` is that of the table's own dates.
    """
    first, end = min(each.first for each in series), max(each.end for each in series)
    marks, names = [], []
    for piece in filter(None, map(str.strip, re.split("[,;]", _COMMA_IN_A_DATE.sub(r"\1 ", text)))):
        start, stop = _span(piece, calendar, order)
        if max(start, first) >= min(stop, end):
            raise UserError(
                f"The table has no history in “{piece}”. It runs from "
                f"{_written(calendar, first, end)}, in steps of {calendar.step}."
            )
        marks.append(MarkedSpan(max(start, first), min(stop, end), typical, as_it_is=typical))
        names.append(_written(calendar, *marks[-1][:2]))
    left = np.ones(end - first, bool)
    for mark in marks:
        left[mark.start - first : mark.stop - first] = typical
    if not left.any():
        raise UserError(f"“{text}” sets aside all of the history. Leave some to learn from.")
    return [replace(each, marks=(*each.marks, *marks)) for each in series], names


def steps_ahead(calendar: Calendar, end: int, count: int, unit: str) -> int:
    """The number of steps from `end` on that comes nearest to a length of time."""
    if unit == "step" or not count:
        return count
    length = counted(count, unit)
    if isinstance(calendar, Steps):
        raise UserError(f"This table has no dates, so give the horizon in steps, not as {length}.")
    times = calendar.times(end + np.arange(MAX_HORIZON + 2))
    steps = int(np.abs(times - _later(times[0], count, unit)).argmin())
    if not 0 < steps <= MAX_HORIZON:
        problem = f"over {MAX_HORIZON:,} steps" if steps else "less than one step"
        raise UserError(f"A horizon of {length} is {problem} of {calendar.step}.")
    return steps


def _span(text: str, calendar: Calendar, order: str) -> tuple[int, int]:
    """The positions of the steps from the first time to the last, both included."""
    ends = [each.strip() for each in re.split(r"\.{2,}|…|\s(?:to|[-–])\s", text)]
    if len(ends) > 2 or not all(ends):
        raise UserError(f"“{text}” is not a span. Write it as FROM..TO, or as one date.")
    (start, _), (_, stop) = (_period(each, calendar, order) for each in (ends[0], ends[-1]))
    if stop < start or (stop == start and _period(ends[-1], calendar, order)[0] < start):
        raise UserError(f"“{text}” ends before it starts. Write the earlier time first.")
    return start, stop


def _period(text: str, calendar: Calendar, order: str) -> tuple[int, int]:
    """The steps of a year, month, day or moment: those dated in it, or else the one it is in."""
    if isinstance(calendar, Steps):
        if not re.fullmatch(r"-?\d{1,12}(\.\d+)?", text):
            raise UserError(f"“{text}” is not a step number, and the table has no dates.")
        return calendar.position(text), calendar.position(text) + 1
    start, stop = _times(text, order)
    near = calendar.positions(np.array([start, stop]))
    after = [
        position + int(np.searchsorted(calendar.times(position + np.arange(-2, 3)), time)) - 2
        for position, time in zip(near.tolist(), (start, stop), strict=True)
    ]
    if after[0] < after[1]:
        return after[0], after[1]
    if isinstance(calendar, Weekdays | OpeningHours):  # A Sunday is no part of any step.
        return after[0], after[0]
    own = int(calendar.holding(np.array([start]))[0])
    return own, own + 1


def _times(text: str, order: str) -> tuple[np.datetime64, np.datetime64]:
    """The start and the end of the period that a text names."""
    if not (times := parse_typed_time(text, order)):
        raise UserError(
            f"“{text}” is not a clear date. Write it year first, such as 2026-03 or 2026-03-15, "
            "and a span as FROM..TO."
        )
    start, precision = times.local[0], Precision(times.precision[0])
    if precision > Precision.DAY:
        return start, start + _MOMENT
    return start, _later(start, 1, precision.name.lower())


def _later(time: np.datetime64, count: int, unit: str) -> np.datetime64:
    if unit in _MONTHS_IN:
        month = time.astype("M8[M]")
        return (month + count * _MONTHS_IN[unit]).astype("M8[ms]") + (time - month)
    return time + pd.Timedelta(**{f"{unit}s": 1}).to_timedelta64().astype("m8[ms]") * count


def _written(calendar: Calendar, start: int, stop: int) -> str:
    return " to ".join(dict.fromkeys(calendar.labels(np.array([start, stop - 1]))))
