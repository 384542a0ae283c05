"""Applying a schema to a table's rows, which gives evenly spaced series."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seqstudio.core.errors import Question, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.files import require_memory
from seqstudio.data.tables import keywords
from seqstudio.data.tables.calendars import sorted_distinct
from seqstudio.data.tables.cells import positions_by_code
from seqstudio.data.tables.covariates import encode_covariate, require_few_covariates
from seqstudio.data.tables.keys import series_labels
from seqstudio.data.tables.numbers import is_flagged
from seqstudio.data.tables.schema import Schema
from seqstudio.data.tables.series import Covariate, Series
from seqstudio.data.tables.sheet import Records

LEAST_VALUES = 3
_LONG_PAUSE = 30
_MOST_POSITIONS = 200_000_000


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A series, and how many of its steps have no row, or only empty cells."""

    series: Series
    keys: list[str]
    column: str
    absent: int
    empty: int


def apply_schema(schema: Schema, records: Records, monitor: Monitor) -> list[Series]:
    """A series for each combination of the keys and each column of values."""
    repairs, positions = records.sheet.repairs, schema.calendar.positions(records.known_times)
    values = _without_future_zeros(_values(schema, records), records)
    covariate_columns = _covariates(schema, records)
    first, last = _whole_periods(schema, records, positions, values)
    groups = [rows[positions[rows] >= first] for rows in positions_by_code(records.series)]
    size = sum(np.ptp(positions[rows]) for rows in groups if len(rows)) * len(values)
    if size > _MOST_POSITIONS:
        raise UserError("The times are too far apart for their step. Look for a mistyped date.")
    require_memory("This table", 16 * int(size))
    key_labels = [series_labels(records, name) for name in schema.groups]
    built, short, notes = [], [], Counter[str]()
    for index in monitor.track(range(len(groups)), "Building the series"):
        if not len(rows := groups[index]):
            continue
        label, start = records.labels[index], int(positions[rows].min())
        keys, row_steps = tuple(each[index] for each in key_labels), positions[rows] - start
        row_counts = np.bincount(row_steps, minlength=max(0, last + 1 - start))
        by_column = {
            column: {
                name: _aggregate(row_steps, each[rows], 0, "mean") for name, each in coded.items()
            }
            for column, coded in covariate_columns.items()
        }
        for column, numbers in values.items():
            name = _name(schema, label, column)
            steps = _step_values(schema, column, row_steps, numbers[rows], row_counts, notes)

            known = np.flatnonzero(~np.isnan(steps[: max(0, last + 1 - start)]))
            if len(known) < LEAST_VALUES:
                short.append(name)
                continue
            begin, stop = int(known[0]), int(known[-1]) + 1
            covariates = tuple(
                Covariate(key, source, each[begin:], max(0, _filled_length(each) - stop))
                for source, coded in by_column.items()
                for key, each in coded.items()
                if source != column and _filled_length(each) > begin
            )
            absent = int((np.isnan(steps) & (row_counts == 0))[begin:stop].sum())
            series = Series(
                name, steps[begin:stop], start + begin, covariates, column=column, keys=keys
            )
            empty = stop - begin - len(known) - absent
            built.append(_Candidate(series, label.split(" / "), column, absent, empty))
    if not built:
        advice = " Choose a shorter step." if schema.resampled else ""
        raise UserError(
            f"That is too little data: a forecast needs at least {LEAST_VALUES} values.{advice}"
        )
    if short:
        repairs.append(f"Left out for having under {LEAST_VALUES} values: {listed(short)}.")
    repairs += [note.format(counted(count, "value")) for note, count in notes.items() if count]
    kept = _without_sparse(built, schema, repairs)
    return _without_totals(kept, repairs)


def _name(schema: Schema, label: str, column: str) -> str:
    """A series' name. An average that stands beside sums says so."""
    mixed = schema.values[column] == "mean" and "sum" in schema.values.values()
    column = f"{column} (average)" if mixed else column
    if not label:
        return column
    return f"{label}: {column}" if len(schema.values) > 1 else label


def _numbers(name: str, schema: Schema, records: Records) -> np.ndarray:
    records.report_words(name)
    numbers = records.numbers(name)
    if (coded := np.isin(numbers, schema.missing_codes.get(name, ()))).any():
        return np.where(coded, np.nan, numbers)
    return numbers


def _values(schema: Schema, records: Records) -> dict[str, np.ndarray]:
    repairs, columns = records.sheet.repairs, records.sheet.columns
    if "count" in schema.values.values():
        return dict.fromkeys(schema.values, np.ones(len(records)))
    values = {name: _numbers(name, schema, records) for name in schema.values}
    coded = {
        name: [code for code in codes if (records.numbers(name) == code).any()]
        for name, codes in schema.missing_codes.items()
    }
    if codes := sorted({code for own in coded.values() for code in own}):
        where = listed(f"“{name}”" for name in coded if coded[name])
        repairs.append(f"In {where}, {listed(f'{code:g}' for code in codes)} stood for no value.")
    if flagged := [name for name in values if any(map(is_flagged, columns[name].shapes))]:
        repairs.append(f"Flags beside the numbers were ignored in: {listed(flagged)}.")
    for name, order in schema.summed_once_per.items():
        again = pd.Index(columns[order].codes).duplicated() & ~columns[order].empty
        values[name] = np.where(again, 0, values[name])
        repairs.append(f"“{name}” repeats on each line of a “{order}”, and was counted once.")
    if schema.are_events and (summed := schema.combined_by("sum")):
        # Beside money out, an empty cell or a dash for money in is nothing, and not unknown.
        any_amount = records.has_numbers(summed)
        for name in summed:
            unknown = np.isnan(values[name])
            blank = unknown if (unknown & any_amount).mean() > 0.1 else columns[name].empty
            values[name] = np.where(any_amount & blank, 0, values[name])
        if lacking := int(np.isnan([values[name] for name in summed]).any(axis=0).sum()):
            repairs.append(f"The sums leave out {counted(lacking, 'row')} with no amount.")
    return values


def _without_future_zeros(values: dict[str, np.ndarray], records: Records) -> dict[str, np.ndarray]:
    """Blank the zeros that a template shows for the months still to come, and for this one."""
    times, today = records.known_times, np.datetime64("today")
    if times.dtype.kind != "M" or not (coming := times > today).any() or coming.all():
        return values
    for name, numbers in values.items():
        if (numbers[coming] == 0).any() and not np.nan_to_num(numbers[coming]).any():
            blank = (numbers == 0) & (times >= times[~coming].max())
            values[name] = np.where(blank, np.nan, numbers)
            records.sheet.repairs.append("Zeros for times that are still to come were left out.")
    return values


def _covariates(schema: Schema, records: Records) -> dict[str, dict[str, np.ndarray]]:
    """The covariates as numbers, by the column that they come from."""
    numeric = records.sheet.numeric() if schema.covariates else []
    encoded = {
        name: encode_covariate(
            name,
            records.sheet.columns[name],
            _numbers(name, schema, records) if name in numeric else None,
        )
        for name in schema.covariates
    }
    if wordy := [name for name, columns in encoded.items() if not columns]:
        records.sheet.repairs.append(f"Too many different words to be drivers: {listed(wordy)}.")
    require_few_covariates([name for columns in encoded.values() for name in columns])
    return {name: columns for name, columns in encoded.items() if columns}


def _whole_periods(
    schema: Schema, records: Records, positions: np.ndarray, values: Mapping[str, np.ndarray]
) -> tuple[int, int]:
    """The first and last step with values. A sum of half a month would look like a collapse.

    So a period at either end is left out unless its rows come about as close to its edge as
    those of the other periods do, and cover most of it.
    """
    measured = np.zeros(len(positions), bool)
    for numbers in values.values():
        measured |= ~np.isnan(numbers)
    if not measured.any():
        return 0, int(positions.min())
    calendar, repairs = schema.calendar, records.sheet.repairs
    first, last = int(positions.min()), int(positions[measured].max())
    if not schema.resampled or not schema.combined_by("sum", "count"):
        return first, last
    times = records.known_times[measured]
    periods = pd.Series(times).groupby(positions[measured]).agg(["min", "max"])
    if len(period_positions := periods.index.to_numpy()) < LEAST_VALUES:
        return first, last
    starts, ends = calendar.times(period_positions), calendar.times(period_positions + 1)
    late, early = periods["min"].to_numpy() - starts, ends - periods["max"].to_numpy()
    spacing = np.median(np.diff(sorted_distinct(times)))
    length = (ends - starts)[0]
    if schema.has_opening_hours and length <= np.timedelta64(1, "D"):
        # The night before an office opens is no part of its day.
        length -= late.min() + early.min()
        late, early = late - late.min(), early - early.min()

    def is_wide(gap: np.timedelta64, others: np.ndarray) -> bool:
        usual = np.sort(others)[len(others) * 19 // 20]  # The widest, bar the odd holiday.
        return bool(gap > min(usual, max(np.median(others), length / 3 + spacing)))

    opening, closing = calendar.labels(period_positions[[0, -1]])
    if is_wide(late[0], late[1:]):
        repairs.append(f"Left out the unfinished first period, from {opening}.")
        first = int(period_positions[0]) + 1
    if is_wide(early[-1], early[:-1]):
        repairs.append(f"Left out the unfinished last period, from {closing}.")
        last -= 1
    return first, last


def _step_values(
    schema: Schema,
    column: str,
    row_steps: np.ndarray,
    numbers: np.ndarray,
    row_counts: np.ndarray,
    notes: Counter[str],
) -> np.ndarray:
    """A value for each step, with NaN where it is missing."""
    how = schema.values[column] or "mean"
    steps = _aggregate(row_steps, numbers, len(row_counts), how)
    zero_when_absent = schema.absent == "zero" and column in schema.zero_when_absent
    if how == "sum" and schema.resampled and not zero_when_absent and schema.empty != "zero":
        counts = np.bincount(row_steps, ~np.isnan(numbers), len(steps))
        lacking = (counts > 0) & (counts < 0.75 * np.median(counts[counts > 0].tolist() or [0]))
        steps[lacking] = np.nan
        notes["Sums that lack too many of their rows are missing ({})."] += lacking[1:-1].sum()
    if schema.empty == "zero":
        steps[np.isnan(steps) & (row_counts > 0)] = 0
    if zero_when_absent:
        steps[row_counts == 0] = 0
        zeros = int(np.count_nonzero(row_counts[: row_steps.max()] == 0))
        notes["Times with no row were taken as zero ({})."] += zeros
    return steps


def _aggregate(row_steps: np.ndarray, numbers: np.ndarray, length: int, how: str) -> np.ndarray:
    known = ~np.isnan(numbers)
    sums: np.ndarray = np.bincount(row_steps, np.where(known, numbers, 0), length)
    counts = np.bincount(row_steps, known, length)
    if how == "mean":
        sums /= np.maximum(counts, 1)
    sums[counts == 0] = np.nan
    return sums


def _filled_length(values: np.ndarray) -> int:
    return int(np.flatnonzero(~np.isnan(values)).max(initial=-1)) + 1


def _was_paused(built: _Candidate) -> bool:
    """Whether a count for one shop or campaign has no rows for a long stretch."""
    values = built.series.values
    long_pause = max(_LONG_PAUSE, 0.1 * len(values))
    if built.keys == [""] or built.absent < long_pause:
        return False
    known = np.flatnonzero(~np.isnan(values))
    is_count = not (values[known] % 1).any() and keywords.COUNT.search(built.column)
    return bool(is_count) and np.diff(known).max() > long_pause


def _without_sparse(
    built: list[_Candidate], schema: Schema, repairs: list[str]
) -> list[_Candidate]:
    """Leave out, or ask about, the series that are mostly gaps of unknown meaning."""

    def is_sparse(each: _Candidate) -> bool:
        beside_sums = schema.absent == "zero" and each.column not in schema.zero_when_absent
        absent = each.absent if schema.absent == "ask" or beside_sums else 0
        empty = each.empty if schema.empty == "ask" and schema.absent != "missing" else 0
        return 2 * (absent + empty) > len(each.series.values)

    sparse = list(filter(is_sparse, built))
    lack_rows = [each for each in sparse if each.absent >= each.empty]
    lack_rows = (lack_rows or list(filter(_was_paused, built))) if schema.absent == "ask" else []
    if lack_rows or 2 * len(sparse) > len(built):
        each = (lack_rows or sparse)[0]
        setting, missing = ("absent", "missing") if lack_rows else ("gaps", "fill")
        raise UserError(
            f"“{each.series.name}” has no {'row' if lack_rows else 'value'} for "
            f"{each.absent + each.empty:,} of its {len(each.series.values):,} steps of "
            f"{schema.calendar.step}. Say whether those were zero, or are not known.",
            Question(setting, {"zero": "They were zero", missing: "Estimate them"}),
        )
    if sparse:
        repairs.append(
            f"Left out for being mostly empty: {listed(each.series.name for each in sparse)}. "
            "To keep them, say what empty cells mean."
        )
    return [each for each in built if not is_sparse(each)]


def _without_totals(built: list[_Candidate], repairs: list[str]) -> list[Series]:
    """Leave out a series that is labelled as a total, and adds up those for each shop or region."""

    def is_total(key: str) -> bool:
        return bool(keywords.TOTAL.fullmatch(key) or keywords.ALL.fullmatch(key))

    labelled = [each for each in built if any(map(is_total, each.keys))]
    others, totals = [each for each in built if each not in labelled], []
    for total in labelled:
        # “North total” and “North / Total” stand for all that is in the north.
        named = {re.sub(r"(?i)(?<!grand) (sub)?total$", "", key) for key in total.keys}
        named = {key for key in named if key and not is_total(key)}
        parts = [e.series for e in others if e.column == total.column and named <= set(e.keys)]
        sums = [np.nansum(each.values) for each in parts]
        if len(parts) > 1 and np.isclose(sum(sums), np.nansum(total.series.values), 0.02):
            totals.append(total.series)
    if totals:
        repairs.append(f"Left out as totals: {listed(each.name for each in totals)}.")
    return [each.series for each in built if each.series not in totals]
