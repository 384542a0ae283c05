"""Telling values to forecast from row numbers, codes, totals and series names."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.readers.tables.numbers import decimal_marks, is_missing, is_number, parse_numbers
from seqstudio.readers.tables.options import TableReading
from seqstudio.readers.tables.sheet import TOTAL, Sheet, filled_down, sample_of

_CODE_NAME = re.compile(
    r"(?i:(.*[\s_.-])?(id|idx|no\.?|nr\.?|#|row|code|key|sku|zip|unnamed: ?0|number|ref)"
    r"|(row.?)?index|order|invoice|receipt|customer|\w*(nummer|nr\.?))|.*[a-z](I[Dd]|No|Code)"
)
_LABEL_NAME = re.compile(r"store|shop|item|dept|product|region|branch|site|series", re.IGNORECASE)
_LEAST_SHARED_TIMES = 0.1
_MOST_LABEL_COLUMNS = 6
_ROWS_TO_COMPARE, _TIMES_TO_COMPARE = 20_000, 40
_MOST_COLUMNS_FOR_PROOF = 100


def number_columns(sheet: Sheet, names: Sequence[str]) -> list[str]:
    return [name for name in names if _share_of_numbers(sheet.columns[name]) > 0.6]


def _share_of_numbers(cells: Sequence[str]) -> float:
    sample = sample_of(cells)
    return sum(map(is_number, sample)) / max(len(sample), 1)


def is_code(name: str) -> bool:
    return bool(_CODE_NAME.fullmatch(name))


def names_series(name: str) -> bool:
    return is_code(name) or bool(_LABEL_NAME.fullmatch(name))


def row_labels(sheet: Sheet, ids: Sequence[str]) -> np.ndarray:
    if not ids:
        return np.full(len(sheet.lines), "", dtype=object)
    columns = [filled_down(sheet.columns[name]) for name in ids]
    return np.array(list(map(" / ".join, zip(*columns, strict=True))), dtype=object)


def series_columns(
    sheet: Sheet, names: Sequence[str], times: np.ndarray | None, told: str
) -> list[str]:
    """The fewest columns that tell apart rows with the same time. Empty if none can."""
    if told:
        return [] if told.casefold() == "none" else sheet.find_all(told)
    numeric = number_columns(sheet, names)
    if times is None or (shared := pd.Index(times).duplicated()).sum() < 2:
        return []
    # Stray repeats are mistakes to ask about, unless a new shop or product explains them all.
    if shared.mean() < _LEAST_SHARED_TIMES:
        for name in filter(_LABEL_NAME.fullmatch, names):
            if (
                not pd.DataFrame({"time": times, "of": row_labels(sheet, [name])})
                .duplicated()
                .any()
            ):
                return [name]
        return []
    likely = [name for name in names if name not in numeric or names_series(name)]
    # Shops and products are often known by number, in a column ahead of the values.
    numbered = [
        name for name in numeric[:-1] if all(map(str.isdigit, sample_of(sheet.columns[name])))
    ]
    labels = list(dict.fromkeys(likely + numbered[:2]))[:_MOST_LABEL_COLUMNS]
    # Of a large table, all the rows at some of its times tell as much.
    order, distinct = pd.factorize(times)
    stride = max(1, min(len(times) // _ROWS_TO_COMPARE, len(distinct) // _TIMES_TO_COMPARE))
    rows = np.flatnonzero(order % stride == 0)
    frame = pd.DataFrame({"time": order[rows]})
    for index, name in enumerate(labels):
        frame[index] = pd.factorize(np.array(filled_down(sheet.columns[name]), object)[rows])[0]
    for size in (1, 2, 3):
        for chosen in map(list, combinations(range(len(labels)), size)):
            names = [labels[index] for index in chosen]
            count = len(frame[chosen].drop_duplicates())
            # An order number tells rows apart too, into series of one value each. So can a
            # quantity, by chance, but its values do not each turn up at most of the times.
            least = 3 if set(names) <= set(likely) else max(3, 0.7 * frame["time"].nunique())
            repeats = frame.duplicated([*chosen, "time"]).mean()
            if len(frame) >= least * count and repeats < _LEAST_SHARED_TIMES / 2:
                return names
    return []


def read_values(
    sheet: Sheet, names: Sequence[str], options: TableReading, delimiter: str, monitor: Monitor
) -> dict[str, np.ndarray]:
    """The column that was asked for, or else every column among `names` worth forecasting."""
    numeric = number_columns(sheet, names)
    wanted = [sheet.find(options.column)] if options.column else numeric
    if not wanted or wanted[0] not in numeric:
        subject = f"“{wanted[0]}” is not a column of values" if wanted else "No column holds values"
        others = (
            f"These are: {listed(numeric, most=20)}." if numeric else "Add one beside the times."
        )
        raise UserError(f"{subject} to forecast. {others}")
    values = read_numbers(sheet, wanted, options, delimiter, monitor)
    if skipped := _not_measures(values, next(iter(sheet.columns))):
        sheet.repairs.append(
            f"Not taken for series (row numbers, codes or totals): {listed(skipped)}."
        )
    values = {name: numbers for name, numbers in values.items() if name not in skipped}
    wordy = [] if options.column else [name for name in names if name not in numeric]
    if mixed := [name for name in wordy if _share_of_numbers(sheet.columns[name]) > 0.2]:
        sheet.repairs.append(f"Not taken for series (too few cells are numbers): {listed(mixed)}.")
    return values


def read_numbers(
    sheet: Sheet, names: Sequence[str], options: TableReading, delimiter: str, monitor: Monitor
) -> dict[str, np.ndarray]:
    if not names:
        return {}
    numeric = number_columns(sheet, list(sheet.columns)[:_MOST_COLUMNS_FOR_PROOF])
    sample = [cell for name in numeric for cell in sample_of(sheet.columns[name])]
    proven = decimal_marks(sample)
    # Those who put the euro sign last write 4.346 € for over four thousand.
    anglophone = delimiter in ("", ",") and not any(cell.endswith("€") for cell in sample)
    likely = next(iter(proven)) if len(proven) == 1 else "." if anglophone else ""
    told = {"auto": "", "point": ".", "comma": ","}[options.decimal]
    values = {
        name: monitor.wait_for(partial(parse_numbers, name, sheet.columns[name], told, likely))
        for name in monitor.track(names, "Reading the numbers")
    }
    for name, numbers in values.items():
        cells = sheet.columns[name]
        empty = np.flatnonzero(np.isnan(numbers)).tolist()
        if odd := [row for row in empty if not is_missing(cells[row])]:
            sheet.repairs.append(
                f"In “{name}”, {counted(len(odd), 'cell')} held no number and counted as missing "
                f"(line {sheet.lines[odd[0]]}: “{cells[odd[0]]}”)."
            )
    return values


def _not_measures(values: dict[str, np.ndarray], first_column: str) -> list[str]:
    steps = np.diff(values.get(first_column, []))
    counts_rows = len(steps) > 1 and abs(steps[0]) == 1 and (steps == steps[0]).all()
    skipped = [n for n in values if is_code(n) or (n == first_column and counts_rows)]
    for total in (name for name in values if TOTAL.fullmatch(name)):
        parts = [each for name, each in values.items() if name != total and name not in skipped]
        # Parts that were rounded for show, or a mistyped cell, do not quite add up.
        close = np.isclose(np.nansum(parts, 0), np.nan_to_num(values[total]), 0.01)
        if len(parts) > 1 and close.mean() > 0.9:
            skipped.append(total)
    return skipped if len(skipped) < len(values) else skipped[:-1]
