"""Turning tables that run across the page into tables that run down it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seqstudio.core.wording import listed
from seqstudio.data.tables.cells import Column
from seqstudio.data.tables.keywords import (
    AVERAGE,
    TIME,
    TOTAL,
    is_key_name,
    month_number,
    time_part_named,
)
from seqstudio.data.tables.layout import YEAR, is_numbering, is_part_of_a_year, is_time_heading
from seqstudio.data.tables.numbers import is_number, parse_numbers
from seqstudio.data.tables.sheet import Sheet, is_unnamed, unnamed
from seqstudio.data.tables.subtotals import subtotal_groups
from seqstudio.data.tables.times import Precision, is_clock, is_date, is_time, parse_times

_LEAST_STEPS_ACROSS = 30
# “Total rainfall” may be a series like any other.
_QUALIFIED_TOTAL = re.compile(r"(total|sum|mean|average|avg) +(?!result)[^\W\d].*(?<!total)", re.I)
_NUMBERED = re.compile(r"(?:[mdhw]|he|hr|day|hour|week|month)?[ _]?(\d\d?)", re.IGNORECASE)
_ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")
_PART_BY_COUNT = {4: "Quarter", 12: "Month", 24: "Hour", 31: "Day", 52: "Week", 53: "Week"}
# The period that each part divides.
_WHOLE = dict.fromkeys(["Quarter", "Month", "Week"], Precision.YEAR) | {"Day": Precision.MONTH}
_WHOLE |= dict.fromkeys(["Hour", "Time"], Precision.DAY)


def reshape(sheet: Sheet) -> Sheet:
    """The sheet with a row for each time. One that has that already is given back as it is."""
    if reshaped := _unpivoted(sheet) or _from_pivot_outline(sheet) or _joined_side_by_side(sheet):
        return reshaped
    names, first = list(sheet.columns), next(iter(sheet.columns.values()))
    times = [name for name in names if is_time_heading(name)]
    runs_down = first.is_mostly(is_date) or (first.is_mostly(is_time) and TIME.fullmatch(names[0]))
    if len(times) >= 3 and (not runs_down or names[0] in times):
        return _transposed(sheet, times, dated=True)
    if first.share(lambda cell: is_number(cell) or is_time(cell)):
        return sheet
    # Headings such as V2, V3, ... or none at all: steps, and not the names of measures.
    numbered = len({name.rstrip("0123456789") for name in names[1:]}) == 1
    if numbered and len(names) > _LEAST_STEPS_ACROSS and sheet.numeric() == names[1:]:
        return _transposed(sheet, names[1:], dated=False)
    months = [name for name in names if month_number(name)]
    dated = (column.is_mostly(is_date) for column in sheet.columns.values())
    if len(months) >= 3 and set(months) <= set(sheet.numeric()) and not any(dated):
        return _transposed(sheet, months, dated=False)
    return sheet


def _label_columns(sheet: Sheet, across: Sequence[str]) -> dict[str, Column]:
    """The columns that say what a row is. The other numbers beside a grid are its totals."""
    first_step, steps, labels = list(sheet.columns).index(across[0]), set(across), {}
    for index, (name, column) in enumerate(sheet.columns.items()):
        if name in steps or not column.sample:
            continue
        is_code = index < first_step and column.is_mostly(str.isdigit) and not TOTAL.fullmatch(name)
        if is_code or is_key_name(name) or not column.is_mostly(is_number):
            labels[name] = column
    return labels


def _totals_beside(sheet: Sheet, across: Sequence[str]) -> tuple[str, ...]:
    """A sample of the numbers in a grid's columns of totals and averages."""
    steps = set(across)
    names = [name for name in sheet.numeric() if name not in steps]
    first_step = list(sheet.columns).index(across[0])
    before = set(list(sheet.columns)[:first_step])  # Such as an account's number, 1.2.
    totals = [n for n in names if TOTAL.fullmatch(n) or not (n in before or is_key_name(n))]
    return tuple(cell for name in totals for cell in sheet.columns[name].sample)


def _transposed(sheet: Sheet, steps: list[str], dated: bool) -> Sheet:
    """The sheet with a column for each of its rows."""
    headed = {
        name: each
        for name, each in _label_columns(sheet, steps).items()
        if not is_unnamed(name) or not each.is_mostly(is_number)
    }
    labels = list(headed.values())
    labels[:-1] = [each.filled_down() for each in labels[:-1]]
    count, cells = len(sheet.lines), Column.joined([sheet.columns[name] for name in steps])
    texts = list(zip(*(each.head(count) for each in labels), [""] * count, strict=True))
    names = [list(filter(None, each)) for each in texts]
    suspects = [any(map(TOTAL.fullmatch, [" / ".join(each), *each[-1:]])) for each in names]
    columns = {"Time": Column(steps)} if dated else {}
    row_labels, parts, totals = {}, {}, {}
    left_out = list(_totals_beside(sheet, steps))
    sheet.repairs.append("Each row was read as one series.")
    for index, line in enumerate(sheet.lines):
        name = " / ".join(names[index]) or f"Line {line}"
        row = cells.take(np.arange(index, len(cells), count))
        is_total = suspects[index] and count > 1
        if is_total and _QUALIFIED_TOTAL.fullmatch(name):
            step = sheet.columns[steps[int(row.where(is_number).argmax())]]
            is_total = _adds_up(step, suspects, index)
        if is_total:
            sheet.repairs.append(f"Left out line {line} (“{name}”), which is a total.")
            left_out += row.sample
            if not AVERAGE.search(name):
                totals[index] = int(line)
        elif row.sample:
            own = texts[index][:-1] or (name,)
            if name in columns:
                name, own = f"{name} (line {line})", (*own[:-1], f"{own[-1]} (line {line})")
            columns[name], row_labels[name], parts[index] = row, own, name
    groups = subtotal_groups(cells, [each[:-1] for each in texts], list(parts), totals)
    return replace(
        sheet,
        columns=columns,
        lines=np.arange(1, len(steps) + 1),
        row_headings=tuple(headed) or (unnamed(0),),
        row_labels=row_labels,
        had_total=bool(totals),
        row_groups={parts[index]: own for index, own in groups.items()},
        left_out=tuple(left_out),
    )


def _adds_up(step: Column, suspects: Sequence[bool], index: int) -> bool:
    """Whether a row is the sum or the mean of a run of rows above or below it."""
    for mark in ".,":
        numbers = parse_numbers("", step, mark, mark)
        for side in (range(index - 1, -1, -1), range(index + 1, len(step))):
            sums = np.nancumsum(numbers[[row for row in side if not suspects[row]]])
            means = sums / np.arange(1, len(sums) + 1)
            if np.isclose([*sums[1:], *means[1:]], numbers[index], rtol=0.01).any():
                return True
    return False


def _unpivoted(sheet: Sheet) -> Sheet | None:
    """A table with part of the time down the side and the rest across the top, unpivoted."""
    part, across = _grid_headings(sheet)
    if not across:
        return None
    down = _label_columns(sheet, list(across))
    if part == "Period":
        period = _precision(next(iter(across)))
        dated = any(_divides(period, name, column) for name, column in down.items())
    else:
        # Twelve numbered columns beside whole dates are shops or sensors.
        times = (each.sample[0] for each in down.values() if each.is_mostly(is_time_heading))
        periods = set(map(_precision, times))
        dated = _WHOLE[part] in periods or (
            part == "Day" and periods == {Precision.YEAR} and len(down) > 1
        )
    if not dated:
        return None
    count, order = len(sheet.lines), np.arange(len(sheet.lines) * len(across))
    # In the order of time: down each period's column, or along the rows.
    steps, rows = divmod(order, count) if part == "Period" else divmod(order, len(across))[::-1]
    columns = {name: column.filled_down().take(rows) for name, column in down.items()}
    heading = f"{part} across" if part in columns else part
    columns[heading] = Column([*across.values()]).take(steps)
    cells = Column.joined([sheet.columns[name] for name in across]).take(steps * count + rows)
    sheet.repairs.append("The rows and the headings together gave the times.")
    if rest := [name for name in sheet.columns if name not in across and name not in down]:
        sheet.repairs.append(f"Left out the columns beside them: {listed(rest)}.")
    return replace(
        sheet,
        columns=columns | {"Value": cells},
        lines=sheet.lines[rows],
        is_grid=True,
        left_out=_totals_beside(sheet, list(across)),
    )


def _precision(cell: str) -> int:
    return min(parse_times(Column([cell]), "day-first").precision[0], Precision.DAY)


def _divides(period: int, name: str, column: Column) -> bool:
    """Whether a column lists a year's months, a month's days or a day's hours."""
    if column.is_mostly(is_clock if period >= Precision.DAY else is_part_of_a_year):
        return period != Precision.MONTH
    numbers = [cell for cell in column.distinct() if cell.isdecimal()]
    part = _PART_BY_COUNT.get(len(numbers), "") if is_numbering(numbers) else ""
    part = time_part_named(name).title() or (part if part != "Quarter" else "")
    return not is_key_name(name) and _WHOLE.get(part) == period


def _grid_headings(sheet: Sheet) -> tuple[str, dict[str, str]]:
    """The part of the time that runs across, and its value for each column."""
    names = list(sheet.columns)
    for part, test, least in (
        ("Month", month_number, 6),
        ("Quarter", re.compile(r"(q|qtr ?)[1-4]", re.IGNORECASE).fullmatch, 4),
        ("Time", is_clock, 4),
        ("Period", is_time_heading, 2),
    ):
        if len(across := list(filter(test, names))) >= least:
            return part, {name: name for name in across}
    if set(_ROMAN) <= set(names):
        return "Month", {name: str(month) for month, name in enumerate(_ROMAN, start=1)}
    numbered = {name: found[1] for name in names if (found := _NUMBERED.fullmatch(name))}
    if is_numbering(sorted(numbered.values(), key=int)) and len(numbered) in _PART_BY_COUNT:
        return _PART_BY_COUNT[len(numbered)], numbered
    # With no header: a year, its twelve months, and perhaps their total.
    bare = len(names) in (13, 14) and all(map(is_unnamed, names))
    if bare and len(sheet.columns[names[0]].distinct()) == len(sheet.lines):
        return "Month", {name: str(month) for month, name in enumerate(names[1:13], start=1)}
    return "", {}


def _from_pivot_outline(sheet: Sheet) -> Sheet | None:
    """A pivot table, in which each year stands once above its months, with their total."""
    keys = next(iter(sheet.columns.values()))
    if not YEAR.fullmatch(keys[0]) or not keys.is_mostly(is_part_of_a_year):
        return None
    years = Column([key if YEAR.fullmatch(key) else "" for key in keys.head(len(keys))])
    return replace(sheet, columns={"Year above": years.filled_down()} | sheet.columns)


def _joined_side_by_side(sheet: Sheet) -> Sheet | None:
    """Tables next to each other, each with its own copy of the time column."""
    first, count = next(iter(sheet.columns)), len(sheet.lines)
    keys = [name for name in sheet.columns if re.fullmatch(rf"{re.escape(first)}( \(\d+\))?", name)]
    filled = [list(filter(None, sheet.columns[key].head(count))) for key in keys if keys[1:]]
    if not filled or any(len(set(own)) < len(own) or not is_time(own[0]) for own in filled):
        return None
    times = list(dict.fromkeys(time for own in filled for time in own))
    columns = {first: Column(times)}
    for name, column in sheet.columns.items():
        if name in keys:
            rows = {time: row for row, time in enumerate(column.head(count))}
        else:
            padded = Column.joined([column, Column([""])])
            columns[name] = padded.take(np.array([rows.get(time, count) for time in times]))
    sheet.repairs.append("Tables side by side were joined by their times.")
    return replace(sheet, columns=columns, lines=np.resize(sheet.lines, len(times)))
