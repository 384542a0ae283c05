"""Reading a table as series, in three steps: parse its cells, propose a schema, and apply that."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.files import require_memory
from seqstudio.data.grid import parse_cells
from seqstudio.data.tables import rows
from seqstudio.data.tables.apply import apply_schema
from seqstudio.data.tables.calendars import Calendar, Steps
from seqstudio.data.tables.cells import Rows
from seqstudio.data.tables.covariates import with_rows_as_covariates
from seqstudio.data.tables.ends import planned_steps, with_common_end, with_discontinued
from seqstudio.data.tables.holiday_detection import detect_holidays
from seqstudio.data.tables.holidays import find_place, places, with_holidays
from seqstudio.data.tables.keys import with_keys, with_subtotal_keys
from seqstudio.data.tables.kinds import KINDS, kind_name, kind_notes, with_kinds
from seqstudio.data.tables.layout import find_splitter, find_table
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.reshaping import reshape
from seqstudio.data.tables.schema import (
    Schema,
    propose_columns,
    propose_row_type,
    propose_steps,
    word_columns,
)
from seqstudio.data.tables.series import (
    Series,
    Table,
    UnreadTableError,
    find_seasons,
    usable_seasons,
)
from seqstudio.data.tables.sheet import Records, Sheet
from seqstudio.data.tables.spans import with_marked_spans

_EXCERPT_SIZE = 30
_BYTES_A_ROW, _BYTES_A_CELL = 90, 28  # Measured, beyond the parsed cells themselves.
_COMBINED = {"sum": "added up", "mean": "averaged", "count": "counted"}


def read_table(path: Path, options: TableReading, monitor: Monitor) -> Table:
    """The series in a CSV file, a workbook or the like, with all that was decided on the way."""
    # One call on a large column can take seconds, and Stop must not wait for it.
    return monitor.wait_for(lambda: _read(path, options, monitor))


def _read(path: Path, options: TableReading, monitor: Monitor) -> Table:
    is_given = options.holidays.strip().casefold() not in ("", "none")
    place, place_note = find_place(options.holidays) if is_given else (None, "")
    sheet = _parse(path, options, monitor)
    names, first_rows = list(sheet.columns), _first_rows(sheet)
    try:
        schema, records = _prepare(sheet, options, monitor)
        sheet, calendar = records.sheet, schema.calendar
        # What changes the numbers comes first, since a banner shows only the first few notes.
        earlier_repairs = sheet.repairs.copy()
        sheet.repairs[:] = _schema_notes(schema)
        series = apply_schema(schema, records, monitor)
    except UserError as error:
        excerpt = [names[:_EXCERPT_SIZE], *first_rows]
        raise UnreadTableError(str(error), error.question, excerpt, names) from error
    series, keys = _described(series, schema, records, options)
    planned = planned_steps(series)
    if place:
        sheet.repairs.append(place_note)
    elif not options.holidays.strip() and (code := detect_holidays(series, calendar)):
        place = find_place(code)[0]
        sheet.repairs.insert(
            0,
            f"Days that stand out match the public holidays of {place.title}, so those are used. "
            "Set Holidays to another place, or to “none”, if that is wrong.",
        )
    if place:
        series = with_holidays(series, place, calendar)
    seasons = _seasons(series, calendar, schema.season)
    kinds = list(kind_notes(series, options.kind))
    found = {"season": listed(seasons) or "None", "holidays": place.title if place else "None"}
    return Table(
        series,
        calendar,
        seasons,
        ", ".join(schema.time),
        list(dict.fromkeys([*sheet.repairs, *reversed(earlier_repairs), *kinds])),
        choices=_choices(schema, sheet),
        detected=_detected(schema, series) | found,
        excerpt=_excerpt(schema, sheet),
        roles=_roles(schema),
        planned=planned,
        keys=keys,
    )


def _parse(path: Path, options: TableReading, monitor: Monitor) -> Sheet:
    monitor.phase("Reading the table")
    cells = parse_cells(path, Rows, monitor, options.encoding, options.sheet, find_splitter)
    needed = _BYTES_A_ROW * len(cells.rows) + _BYTES_A_CELL * int(cells.rows.widths.sum())
    require_memory(path.name, needed)
    return reshape(find_table(cells))


def _prepare(sheet: Sheet, options: TableReading, monitor: Monitor) -> tuple[Schema, Records]:
    """The schema and its rows. Each stage of the schema says which rows the next may go by."""
    records, time = rows.read_records(sheet, options)
    schema = propose_row_type(records, time, options, monitor)
    if schema.amounts:
        chosen = schema.keys if options.id else ()
        words = [name for name in word_columns(schema, records) if name not in chosen]
        rows.drop_void_rows(records, words, options)
    schema = propose_columns(schema, records, options, monitor)
    if not schema.time:
        records.number_rows()
    if options.start:
        rows.drop_rows_before(options.start, records)
    utc_offset = None
    if schema.time:
        if not schema.are_events or records.offsets is not None:
            utc_offset = rows.remove_daylight_saving(records, schema.targets)
        rows.require_no_mistyped_time(records)
    return propose_steps(schema, records, utc_offset, options), records


def _described(
    series: list[Series], schema: Schema, records: Records, options: TableReading
) -> tuple[list[Series], tuple[str, ...]]:
    """The series with their keys, kinds, common end and marks; and the names of the keys."""
    sources, calendar, sheet = [each.column for each in series], schema.calendar, records.sheet
    series, keys = with_keys(series, schema.groups, sheet, schema.parts, options.parts)
    series = with_kinds(series, sources, schema.values, sheet, calendar, options.kind)
    has_labelled_rows = sheet.row_labels or len(keys) < len(schema.groups)
    if has_labelled_rows and options.prices == "auto" and not options.covariates:
        series = with_rows_as_covariates(series)
    series, keys = with_subtotal_keys(series, keys, sheet)
    series = with_discontinued(with_common_end(series, keys, calendar), calendar)
    for text, typical, note in (
        (options.exclude, False, "Set aside as not typical"),
        (options.keep, True, "Kept as typical"),
    ):
        if text.strip(" ,;"):
            series, spans = with_marked_spans(series, calendar, text, typical, records.date_order)
            sheet.repairs.append(f"{note}: {listed(spans)}.")
    sheet.repairs.extend(_series_notes(series, schema, bool(options.covariates)))
    return series, keys


def _schema_notes(schema: Schema) -> list[str]:
    """The parts of the schema that change the numbers, in words."""
    notes, ways = [], dict.fromkeys(filter(None, schema.values.values()))
    period = schema.calendar.step.removeprefix("1 ")
    when = f"by {period}" if schema.resampled else "for each time"
    for how in ways:
        which = f": {listed(schema.combined_by(how))}" if len(ways) > 1 else ""
        notes.append(f"Rows were {_COMBINED[how]} {when}{which}.")
    if schema.are_events and schema.keys and ways:
        notes.append(
            f"Rows that differ in {listed(f'“{k}”' for k in schema.keys)} were kept apart."
        )
    if schema.unused:
        reasons = listed(f"“{name}” {why}" for name, why in schema.unused.items())
        notes.append(f"Not forecast: {reasons}.")
    return notes


def _series_notes(series: list[Series], schema: Schema, asked: bool) -> list[str]:
    notes = []
    if missing := sum(int(np.isnan(each.values).sum()) for each in series):
        notes.append(
            f"Filled {counted(missing, 'missing value')} for the model; they are never scored."
        )
    ends = [each.end + each.gap for each in series if each.gap]
    end = max(ends or (each.end for each in series))
    [last] = schema.calendar.labels(np.array([end - 1]))
    early = [each for each in series if each.end < end and schema.time]
    if stopped := [each.name for each in early if each.stopped]:
        notes.append(f"Series that end long before {last} have stopped: {listed(stopped)}.")
    if running := [each for each in early if not each.stopped]:
        how = "for the same dates as the rest" if running[0].gap else "from their own end"
        names = listed((each.name for each in running), 3)
        notes.append(f"Series that stop before {last} ({names}) are forecast {how}.")
    ahead = {c.name: None for each in series for c in each.covariates if c.lead > each.gap}
    if ahead:
        notes.append(f"The forecast uses the table’s future values of {listed(ahead)}.")
    known = {c.column for each in series for c in each.covariates if c.name in ahead}
    every = dict.fromkeys(c.column for each in series for c in each.covariates)
    if past := [name for name in every if name not in known and not asked]:
        notes.append(f"Taken as drivers, and not forecast: {listed(past)}.")
    return notes


def _seasons(series: list[Series], calendar: Calendar, given: int) -> tuple[int, ...]:
    if given:
        return (given,) if given > 1 else ()
    if isinstance(calendar, Steps):
        return find_seasons(series)
    return usable_seasons(calendar.seasons, max(len(each.values) for each in series))


def _choices(schema: Schema, sheet: Sheet) -> dict[str, Sequence[str]]:
    """What a form offers for each option."""
    free = [name for name in sheet.columns if name not in (*schema.time, *schema.keys)]
    is_undated = isinstance(schema.calendar, Steps)
    return {
        "column": [name for name in sheet.numeric() if name not in schema.time],
        "time": [*sheet.columns, "none"],
        "id": [*(name for name in sheet.columns if name not in schema.time), "none"],
        "covariates": [*(name for name in free if [name] != list(schema.values)), "all", "none"],
        "missing": ["none"],
        "kind": list(KINDS),
        "holidays": [] if is_undated else [*(each.title for each in places()), "none"],
        "sheet": sheet.sheets,
    }


def _roles(schema: Schema) -> dict[str, Sequence[str]]:
    return {
        "covariates": schema.covariates,
        "column": schema.targets,
        "id": schema.keys,
        "time": schema.time,
    }


def _detected(schema: Schema, series: Sequence[Series]) -> dict[str, str]:
    """The schema, as a form shows it for each option."""
    codes = sorted({code for own in schema.missing_codes.values() for code in own})
    how = next(iter(schema.values.values()))
    return {option: listed(names, 3) or "None" for option, names in _roles(schema).items()} | {
        "step": schema.calendar.step,
        "combine": _COMBINED[how].capitalize() if how else "Just one",
        "absent": "Zero" if schema.absent == "zero" else "Missing",
        "gaps": "Missing",
        "kind": listed(dict.fromkeys(f"{kind_name(each)}s" for each in series)).capitalize(),
        "parts": "Yes" if schema.parts else "No",
        "missing": listed(f"{code:g}" for code in codes) or "None",
    }


def _excerpt(schema: Schema, sheet: Sheet) -> list[Sequence[str]]:
    words = {"covariates": "driver", "column": "values", "id": "series", "time": "time"}
    roles = dict.fromkeys(schema.groups, "group")
    roles |= {name: words[option] for option, names in _roles(schema).items() for name in names}
    roles |= {name: _COMBINED[how] for name, how in schema.values.items() if how}
    names = list(sheet.columns)[:_EXCERPT_SIZE]
    return [[f"{name}\n({roles.get(name, 'not used')})" for name in names], *_first_rows(sheet)]


def _first_rows(sheet: Sheet) -> list[Sequence[str]]:
    # A workbook's formulas leave numbers such as 880.8199999999999.
    rounded = partial(re.compile(r"^-?\d+\.\d{11,}$").sub, lambda found: f"{float(found[0]):.12g}")
    columns = list(sheet.columns.values())[:_EXCERPT_SIZE]
    return list(zip(*(map(rounded, each.head(_EXCERPT_SIZE)) for each in columns), strict=True))
