"""A table's schema: what its columns and rows mean. It is proposed, and the user can change it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Literal

import numpy as np
import pandas as pd

from seqstudio.core.errors import Question, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.tables import evidence, keywords, transactions
from seqstudio.data.tables.calendars import Calendar, Steps, period_calendar
from seqstudio.data.tables.covariates import choose_covariates
from seqstudio.data.tables.numbers import is_number, parse_numbers
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.records import Records
from seqstudio.data.tables.rows import (
    data_rows,
    on_one_clock,
    require_no_stray_time,
    rows_from,
    without_last_total,
)
from seqstudio.data.tables.sheet import Sheet
from seqstudio.data.tables.spacing import (
    busy_period,
    find_calendar,
    is_periodic,
    sorted_distinct,
)
from seqstudio.data.tables.timeline import find_timeline

Combine = Literal["sum", "mean", "count"]
Meaning = Literal["zero", "missing", "ask"]
COUNT = "Count"
"""The name of the series that counts the rows."""

_MEANINGS: dict[str, Meaning] = {"auto": "ask", "fill": "missing", "zero": "zero"}
_MAYBE_ZERO = re.compile(r"(?i:closed|geschlossen|ruhetag|ferm[ée]|cerrado|chiuso|trace|休)|Tr?")
_COMBINE = Question(
    "combine", {"sum": "Add them up", "mean": "Average them", "count": "Count them"}
)


@dataclass(frozen=True)
class Schema:
    """How to turn a table's rows into series. Columns are given by name."""

    time: tuple[str, ...]
    keys: tuple[str, ...]
    """The columns that tell series apart."""
    values: Mapping[str, Combine | None]
    """The columns to forecast, each with how its rows for one step are combined, if any are."""
    once_per: Mapping[str, str]
    """Values that are summed once for each order, with the column that numbers the orders."""
    covariates: tuple[str, ...]
    unused: Mapping[str, str]
    """Columns of numbers that are left out, with the reason."""
    missing_codes: Mapping[str, tuple[float, ...]]
    calendar: Calendar
    gathered: bool
    """Whether a step is a period that rows fall into, and not the rows' own spacing."""
    season: int
    """0 if the calendar or the values are to say."""
    absent: Meaning
    """What a step with no row means. With “ask” it is missing, unless most of a series would be."""
    zero_when_absent: frozenset[str]
    """The values that “zero” applies to. A price is not zero on a day with no sales."""
    empty: Meaning
    """The same, for an empty cell."""
    are_events: bool
    """Whether a row is something that happened, and not a step's value."""


def propose_schema(sheet: Sheet, options: TableReading, monitor: Monitor) -> tuple[Schema, Records]:
    """The schema that the values and the user's options give, and the rows that it applies to."""
    time, records = _read_times(sheet, options)
    sheet = records.sheet
    numeric = [name for name in sheet.numeric() if name not in time]
    wanted = sheet.find_all(options.column) if options.column else []
    if wrong := [name for name in wanted if name not in numeric]:
        others = f"These are: {listed(numeric, 20)}." if numeric else "Add one beside the times."
        raise UserError(f"“{wrong[0]}” is not a column of values to forecast. {others}")
    for name in monitor.track(wanted or numeric, "Reading the numbers"):
        records.numbers(name)

    monitor.phase("Working out the series")
    names = [name for name in sheet.columns if name not in time]
    free = [name for name in names if name not in wanted]
    keys, events, amounts = _keys(records, free, numeric, options)
    records.group_by(keys)
    season = 0
    if not keys and _starts_over(records.times):
        sheet.repairs.append(f"“{time[0]}” starts over, so rows were counted.")
        season = len(sorted_distinct(records.timed))
        time, records.times = (), None
    measures = wanted or [name for name in numeric if name not in keys]
    unused = {} if wanted else _no_measures(records, measures, events, amounts, monitor)
    measures = [name for name in measures if name not in unused]
    values = _combining(records, measures, events, amounts, options.combine)
    calendar, gathered = _step(records, values, events, options)
    positions = calendar.positions(records.timed)
    _require_one_row_a_step(records, values, positions, calendar, gathered, options)

    targets = {name: records.numbers(name) for name, how in values.items() if how != "count"}
    names = [name for name in names if name not in keys]
    covariates = choose_covariates(records.sheet, names, targets, positions, options)
    if options.covariates.casefold() == "all":
        covariates = [name for name in covariates if name not in unused]
    else:
        values = {name: how for name, how in values.items() if name not in covariates} or values
    used = [name for name in numeric if name in targets or name in covariates]
    if options.gaps == "auto":
        _require_no_word_for_zero(records, [name for name in targets if name in values])
    absent, zero_when_absent = _absent(records, values, positions, events, options)
    return Schema(
        time=time,
        keys=tuple(keys),
        values=values,
        once_per=transactions.repeated_totals(records, [n for n in values if values[n] == "sum"]),
        covariates=tuple(name for name in covariates if [name] != list(values)),
        unused={name: why for name, why in unused.items() if name not in covariates},
        missing_codes=_missing_codes(records, used, amounts, options.missing),
        calendar=calendar,
        gathered=gathered,
        season=options.season or season,
        absent=absent,
        zero_when_absent=zero_when_absent,
        empty=_MEANINGS[options.gaps],
        are_events=events,
    ), records


def _read_times(sheet: Sheet, options: TableReading) -> tuple[tuple[str, ...], Records]:
    sheet = without_last_total(sheet)
    timeline = find_timeline(sheet, options)
    rows = data_rows(sheet, timeline)
    records = Records(sheet, {"auto": "", "point": ".", "comma": ","}[options.decimal])
    if timeline:
        records.times, records.offsets = timeline.times.local, timeline.times.offset_minutes
        sheet.repairs.extend(filter(None, [timeline.times.note]))
    records.keep(rows)
    if not len(rows):
        raise UserError("There are no rows of values. Add some under the header.")
    return timeline.columns if timeline else (), records


def _starts_over(times: np.ndarray | None) -> bool:
    """As week numbers do each year."""
    if times is None or times.dtype.kind == "M":
        return False
    return bool(pd.Index(times).has_duplicates and (np.diff(times) < 0).any())


def _keys(
    records: Records, names: list[str], numeric: list[str], options: TableReading
) -> tuple[list[str], bool, list[str]]:
    """The keys; whether the rows are events; and if so, the columns that can be added up."""
    told = [] if options.id.casefold() in ("", "none") else records.sheet.find_all(options.id)
    if records.times is None:
        return told, False, []
    keys = told if options.id else evidence.find_keys(records, names)
    if not transactions.are_events(records, keys):
        return keys, False, []
    words = [name for name in names if name not in numeric]
    measures = [name for name in numeric if name not in told]
    amounts = transactions.amounts_among(records, measures, options.combine == "sum")
    if options.id:
        return told, True, amounts
    if amounts:
        transactions.drop_void_rows(records, words)
    keys = [] if amounts or transactions.are_numbered(records) else keys
    measures = [name for name in measures if not keywords.CODE.fullmatch(name)]
    return keys or transactions.incomparable_by(records, words, amounts, measures), True, amounts


def _no_measures(
    records: Records, names: list[str], events: bool, amounts: list[str], monitor: Monitor
) -> dict[str, str]:
    """The columns of numbers that are not worth forecasting, with the reason."""
    reasons = {
        name: evidence.why_no_measure(records, name, events)
        or (transactions.why_derived(records, name, amounts) if amounts else "")
        for name in monitor.track(names, "Looking at the columns")
        if name not in amounts
    }
    if not events:
        totals = evidence.totals_among(records, [name for name in names if not reasons[name]])
        reasons |= dict.fromkeys(totals, "totals the others")
        if names and all(reasons.values()):
            del reasons[names[-1]]
    return {name: reason for name, reason in reasons.items() if reason}


def _combining(
    records: Records, names: list[str], events: bool, amounts: list[str], how: str
) -> dict[str, Combine | None]:
    """Nothing is added up without evidence, or the user's yes."""
    if how == "count":
        return {COUNT: "count"}
    if not names:
        for name in filter(keywords.AMOUNT.search, records.sheet.columns):
            if (column := records.sheet.columns[name]).is_mostly(re.compile(r".*\d").match):
                raise UserError(
                    f"The amounts in “{name}”, such as “{column.sample[0]}”, cannot be read. "
                    "Write them as plain numbers."
                )
        if events or how == "sum":
            return {COUNT: "count"}
        raise UserError("No column holds values to forecast. Add one beside the times.")
    summed = [name for name in names if name in amounts] or names * (how == "sum")
    if how == "mean" or not summed:
        return dict.fromkeys(names, "mean" if how == "mean" else None)
    names = sorted(names, key=lambda name: name not in summed)
    return {name: "sum" if name in summed else "mean" for name in names}


def _step(
    records: Records, values: Mapping[str, Combine | None], events: bool, options: TableReading
) -> tuple[Calendar, bool]:
    """The calendar, and whether rows are gathered into it. Leaves out rows before the start."""
    dated = records.times is not None
    if records.times is None:
        records.times = (
            pd.Series(records.series).groupby(records.series).cumcount().to_numpy() + 1.0
        )
    if options.start and not (wanted := rows_from(options.start, records.times)).all():
        left_out = counted(int(np.count_nonzero(~wanted)), "row")
        records.sheet.repairs.append(f"Left out {left_out} before {options.start}.")
        records.keep(np.flatnonzero(wanted))
    if not dated:
        return Steps(), False
    offset = None
    if not events or records.offsets is not None:
        measured = records.measured([name for name, how in values.items() if how != "count"])
        times, offset = on_one_clock(records.timed, records.offsets, records.series, measured)
        if offset is None and (times != records.times).any():
            note = "The clocks went back, and both readings of the repeated hour were kept."
            records.sheet.repairs.append(note)
        records.times = times
    times = records.timed
    require_no_stray_time(times, records.sheet.lines, not records.labels[1:])
    if options.step != "auto" and times.dtype.kind == "M":
        return period_calendar(options.step, offset), True
    calendar = find_calendar(times, offset)
    if calendar and not (events and any(values.values()) and not is_periodic(times)):
        return calendar, False
    return period_calendar(busy_period(times), offset), True


def _require_one_row_a_step(
    records: Records,
    values: Mapping[str, Combine | None],
    positions: np.ndarray,
    calendar: Calendar,
    gathered: bool,
    options: TableReading,
) -> None:
    """Ask how to combine rows, if that is still open and any share a step."""
    if any(values.values()):
        return
    places = records.series.astype(np.int64) * (np.ptp(positions) + 1) + positions
    # A logger's row for an event, with no reading in it, repeats nothing.
    rows = np.flatnonzero(records.measured(list(values)))
    if len(sorted_distinct(places[rows])) == len(rows):
        return
    if gathered and options.step == "auto":
        raise UserError(
            f"The rows are not evenly spaced in time, so they are gathered by {calendar.step[2:]}. "
            "Say how to combine them: amounts are added up, and readings are averaged.",
            _COMBINE,
        )
    row = rows[pd.Index(places[rows]).duplicated().argmax()]
    raise UserError(
        f"There are several rows for {f'the {calendar.step[2:]} from ' * gathered}"
        f"{calendar.labels(positions[[row]])[0]} (see line "
        f"{records.sheet.lines[row]}). Say how to combine them or, if they belong to different "
        "series, name the series column.",
        _COMBINE,
    )


def _absent(
    records: Records,
    values: Mapping[str, Combine | None],
    positions: np.ndarray,
    events: bool,
    options: TableReading,
) -> tuple[Meaning, frozenset[str]]:
    """What a step with no row means, and the values that a zero applies to."""
    summed = frozenset(name for name, how in values.items() if how in ("sum", "count"))
    if options.absent != "auto":
        return options.absent, summed or frozenset(values)
    if summed and (events or not evidence.are_evenly_spaced(records)):
        return "zero", summed
    if options.gaps != "auto":
        return _MEANINGS[options.gaps], frozenset(values)
    numbers = {name: records.numbers(name) for name, how in values.items() if how in (None, "sum")}
    if summed and (own := find_calendar(records.timed, None)):
        positions = own.positions(records.timed)
    if counts := evidence.counts_without_zeros(records, numbers, positions):
        return "zero", frozenset(counts)
    return "ask", frozenset()


def _require_no_word_for_zero(records: Records, names: Sequence[str]) -> None:
    """A closed shop sold nothing, but a closed market has no price."""
    for name in names:
        column = records.sheet.columns[name]
        if len(rows := np.flatnonzero(column.where(_MAYBE_ZERO.fullmatch)).tolist()) >= 3:
            raise UserError(
                f"“{name}” says “{column[rows[0]]}” in {len(rows):,} rows. Say whether cells with "
                "no number were zero, or are not known.",
                Question("gaps", {"zero": "They were zero", "fill": "Estimate them"}),
            )


def _missing_codes(
    records: Records, names: Sequence[str], amounts: Sequence[str], told: str
) -> dict[str, tuple[float, ...]]:
    if told.casefold() == "none":
        return {}
    if not told:
        found = {n: evidence.find_missing_codes(records.present(n), n in amounts) for n in names}
        for name, codes in found.items():
            for code in filterfalse(evidence.looks_like_a_code, codes):
                every = ",".join(sorted({f"{each:.15g}" for own in found.values() for each in own}))
                raise UserError(
                    f"“{name}” is {code:.15g} in {np.sum(records.numbers(name) == code):,} rows, "
                    "far from its other values. Say whether that is real, or stands for no value.",
                    Question("missing", {"none": "It is real", every: "It means no value"}),
                )
        return {name: codes for name, codes in found.items() if codes}
    words = [word for word in re.split(r"[;,\s]+", told) if word]
    if not all(map(is_number, words)):
        raise UserError(
            f"The missing codes must be numbers, such as “-99.9, 9999”, and not “{told}”."
        )
    return dict.fromkeys(names, tuple(parse_numbers("", words, ".", ".").tolist()))
