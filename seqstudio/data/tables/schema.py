"""A table's schema: what its columns and rows mean. It is proposed, and the user can change it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Literal

import numpy as np
import pandas as pd

from seqstudio.core.errors import Question, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.tables import heuristics, keywords
from seqstudio.data.tables.calendars import (
    Calendar,
    Steps,
    find_calendar,
    is_periodic,
    period_calendar,
    resampling_period,
    sorted_distinct,
)
from seqstudio.data.tables.covariates import choose_covariates, prices_and_deals
from seqstudio.data.tables.keys import grouping_columns
from seqstudio.data.tables.numbers import is_number, parse_numbers
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.sheet import Records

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
    """How to turn a table's rows into series. Columns are given by name.

    `propose_row_type`, `propose_columns` and `propose_steps` each fill in a group of fields.
    """

    time: tuple[str, ...]
    numeric: tuple[str, ...]
    """The other columns that hold numbers."""
    keys: tuple[str, ...] = ()
    """The columns that tell series apart."""
    are_events: bool = False
    """Whether a row is something that happened, and not a step's value."""
    amounts: tuple[str, ...] = ()
    """Of events, the columns that can be added up."""

    values: Mapping[str, Combine | None] = field(default_factory=dict)
    """The columns to forecast, each with how its rows for one step are combined, if any are."""
    unused: Mapping[str, str] = field(default_factory=dict)
    """Columns of numbers that are left out, with the reason."""
    counters: tuple[str, ...] = ()
    """Columns that seemed to give the time, but only count the steps of each season."""
    season: int = 0
    """0 if the calendar or the values are to say."""

    calendar: Calendar = field(default_factory=Steps)
    resampled: bool = False
    """Whether a step is a period that rows fall into, and not the rows' own spacing."""
    has_opening_hours: bool = True
    """Whether a period is whole without the times at its edges at which none has a row."""
    covariates: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    """The keys, and the columns that gather their series, in the file's order."""
    parts: tuple[str, ...] = ()
    """The value columns that add up to one whole."""
    summed_once_per: Mapping[str, str] = field(default_factory=dict)
    """Values that are summed once for each order, with the column that numbers the orders."""
    missing_codes: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    absent: Meaning = "ask"
    """What a step with no row means. With “ask” it is missing, unless most of a series would be."""
    zero_when_absent: frozenset[str] = frozenset()
    """The values that “zero” applies to. A price is not zero on a day with no sales."""
    empty: Meaning = "ask"
    """What an empty cell means."""

    def combined_by(self, *ways: Combine | None) -> list[str]:
        """The value columns whose rows are combined in one of these ways."""
        return [name for name, how in self.values.items() if how in ways]

    @property
    def targets(self) -> list[str]:
        """The value columns that the table has, which a count of rows is not."""
        return self.combined_by(None, "sum", "mean")


def propose_row_type(
    records: Records, time: tuple[str, ...], options: TableReading, monitor: Monitor
) -> Schema:
    """Start a schema: whether the rows are events, and which columns may tell series apart."""
    sheet = records.sheet
    numeric = tuple(name for name in sheet.numeric() if name not in time)
    wanted = sheet.find_all(options.column) if options.column else []
    if wrong := [name for name in wanted if name not in numeric]:
        others = f"These are: {listed(numeric, 20)}." if numeric else "Add one beside the times."
        raise UserError(f"“{wrong[0]}” is not a column of values to forecast. {others}")
    for name in monitor.track(wanted or numeric, "Reading the numbers"):
        records.numbers(name)

    monitor.phase("Working out the series")
    given = [] if options.id.casefold() in ("", "none") else sheet.find_all(options.id)
    if not time:
        return Schema(time, numeric, tuple(given))
    free = [name for name in sheet.columns if name not in time and name not in wanted]
    keys = given if options.id else heuristics.find_keys(records, free)
    if not heuristics.are_events(records, keys):
        return Schema(time, numeric, tuple(keys))
    measures = [name for name in numeric if name not in given]
    amounts = heuristics.amounts_among(records, measures, options.combine == "sum")
    if not options.id and (amounts or heuristics.are_numbered(records)):
        keys = []  # What tells transactions apart, such as the customer, is no series.
    return Schema(time, numeric, tuple(keys), True, tuple(amounts))


def propose_columns(
    schema: Schema, records: Records, options: TableReading, monitor: Monitor
) -> Schema:
    """Settle the keys, group the rows by them, and add the columns to forecast."""
    if schema.are_events and not schema.keys and not options.id:
        words = word_columns(schema, records)
        measures = [name for name in schema.numeric if not keywords.CODE.fullmatch(name)]
        keys = heuristics.separating_columns(records, words, schema.amounts, measures)
        schema = replace(schema, keys=tuple(keys))
    records.group_by(schema.keys)
    if not schema.keys and _starts_over(records.times):
        records.sheet.repairs.append(f"“{schema.time[0]}” starts over, so rows were counted.")
        season = len(sorted_distinct(records.known_times))
        schema = replace(schema, time=(), counters=schema.time, season=season)
        records.times = None
    if options.column:
        measures, unused = records.sheet.find_all(options.column), {}
    else:
        measures = [name for name in schema.numeric if name not in schema.keys]
        unused = _unused_columns(schema, records, measures, monitor)
    measures = [name for name in measures if name not in unused]
    values = _aggregations(schema, records, measures, options.combine)
    return replace(schema, values=values, unused=unused, season=options.season or schema.season)


def propose_steps(
    schema: Schema, records: Records, utc_offset: int | None, options: TableReading
) -> Schema:
    """Finish a schema: its calendar, its covariates, and what gaps and odd values mean."""
    if schema.time:
        schema = _with_calendar(schema, records, utc_offset, options.step)
    positions = schema.calendar.positions(records.known_times)
    _require_one_row_a_step(schema, records, positions, options)

    taken = (*schema.time, *schema.counters, *schema.keys)
    names = [name for name in records.sheet.columns if name not in taken]
    schema = _with_covariates(schema, records, names, positions, options)
    covariates = schema.covariates
    free = [name for name in names if name not in covariates and name not in schema.values]
    if options.gaps == "auto":
        _require_no_word_for_zero(records, schema.targets)
    absent, zero_when_absent = _meaning_of_absent_rows(schema, records, positions, options)
    used = [name for name in schema.numeric if name in schema.values or name in covariates]
    groups = grouping_columns(records, schema.keys, free)
    return replace(
        schema,
        has_opening_hours=options.opening_hours == "auto",
        groups=tuple(groups),
        parts=_parts(schema, records, options),
        unused={n: why for n, why in schema.unused.items() if n not in (*covariates, *groups)},
        summed_once_per=heuristics.repeated_totals(records, schema.combined_by("sum")),
        missing_codes=_missing_codes(records, used, schema.amounts, options.missing),
        absent=absent,
        zero_when_absent=zero_when_absent,
        empty=_MEANINGS[options.gaps],
    )


def word_columns(schema: Schema, records: Records) -> list[str]:
    """The columns that hold neither times nor numbers."""
    return [name for name in records.sheet.columns if name not in (*schema.time, *schema.numeric)]


def _with_covariates(
    schema: Schema, records: Records, names: list[str], positions: np.ndarray, options: TableReading
) -> Schema:
    """The schema with its covariates, and without values that are better taken as such."""
    settled = {*(schema.values if options.column else ()), *schema.unused, *schema.amounts}
    # In a list of transactions, a word such as a promotion's code belongs to one sale.
    possible = [
        name
        for name in names
        if name not in settled and (name in schema.numeric or not schema.are_events)
    ]
    is_auto = options.prices == "auto"
    is_open = is_auto and not records.sheet.row_labels
    usual = prices_and_deals(records, possible, schema.targets) if is_open else []
    targets = {name: records.numbers(name) for name in schema.targets}
    # In a grid of products and measures, a row of prices belongs to one product alone.
    is_by_key = is_auto and len(records.sheet.row_headings) > 1 and not options.covariates
    offered = [] if is_by_key else names
    covariates = choose_covariates(records.sheet, offered, targets, usual, positions, options)
    if options.covariates.casefold() == "all":
        covariates, taken = [name for name in covariates if name not in schema.unused], usual
    else:
        taken = [*usual, *covariates]
    values = {name: how for name, how in schema.values.items() if name not in taken}
    values = values or dict(schema.values)
    left_out = [name for name in schema.values if name not in values]
    return replace(
        schema,
        values=values,
        covariates=tuple(name for name in covariates if [name] != list(values)),
        unused={**schema.unused, **dict.fromkeys(left_out, "is a price or promotion")},
    )


def _parts(schema: Schema, records: Records, options: TableReading) -> tuple[str, ...]:
    """The value columns that are parts of one whole, by the user's word or by a total's."""
    if options.parts in ("yes", "no"):
        return tuple(schema.values) if options.parts == "yes" else ()
    measures = [name for name in schema.numeric if name not in (*schema.keys, *schema.covariates)]
    if schema.unused:
        measures = [n for n in measures if n not in schema.unused or keywords.TOTAL.fullmatch(n)]
    added = {name for own in heuristics.totals_among(records, measures).values() for name in own}
    return tuple(name for name in schema.values if name in added)


def _starts_over(times: np.ndarray | None) -> bool:
    """Whether step numbers go back to the start, as week numbers do each year."""
    if times is None or times.dtype.kind == "M":
        return False
    return bool(pd.Index(times).has_duplicates and (np.diff(times) < 0).any())


def _unused_columns(
    schema: Schema, records: Records, names: list[str], monitor: Monitor
) -> dict[str, str]:
    """The columns of numbers that are not worth forecasting, with the reason."""
    reasons = {
        name: heuristics.why_not_a_measure(records, name, schema.are_events)
        or (heuristics.why_derived(records, name, schema.amounts) if schema.amounts else "")
        for name in monitor.track(names, "Looking at the columns")
        if name not in schema.amounts
    }
    if not schema.are_events:
        totals = heuristics.totals_among(records, [name for name in names if not reasons[name]])
        reasons |= dict.fromkeys(totals, "totals the others")
        if names and all(reasons.values()):
            del reasons[names[-1]]
    return {name: reason for name, reason in reasons.items() if reason}


def _aggregations(
    schema: Schema, records: Records, names: list[str], how: str
) -> dict[str, Combine | None]:
    """How each column's rows are combined. Nothing is summed without evidence or consent."""
    if how == "count":
        return {COUNT: "count"}
    if not names:
        for name in filter(keywords.AMOUNT.search, records.sheet.columns):
            if (column := records.sheet.columns[name]).is_mostly(re.compile(r".*\d").match):
                raise UserError(
                    f"The amounts in “{name}”, such as “{column.sample[0]}”, cannot be read. "
                    "Write them as plain numbers."
                )
        if schema.are_events or how == "sum":
            return {COUNT: "count"}
        raise UserError("No column holds values to forecast. Add one beside the times.")
    summed = [name for name in names if name in schema.amounts] or (names if how == "sum" else [])
    if how == "mean" or not summed:
        return dict.fromkeys(names, "mean" if how == "mean" else None)
    names = sorted(names, key=lambda name: name not in summed)
    return {name: "sum" if name in summed else "mean" for name in names}


def _with_calendar(schema: Schema, records: Records, utc_offset: int | None, step: str) -> Schema:
    """The schema with the rows' own calendar, or else with periods to resample them by."""
    times = records.known_times
    if step == "auto" or times.dtype.kind != "M":
        calendar = find_calendar(times, utc_offset)
        are_combined_events = schema.are_events and any(schema.values.values())
        if calendar and (not are_combined_events or is_periodic(times)):
            return replace(schema, calendar=calendar)
        step = resampling_period(times)
    return replace(schema, calendar=period_calendar(step, utc_offset), resampled=True)


def _require_one_row_a_step(
    schema: Schema, records: Records, positions: np.ndarray, options: TableReading
) -> None:
    """Ask how to combine rows, if that is still open and any share a step."""
    if any(schema.values.values()):
        return
    slots = records.series.astype(np.int64) * (np.ptp(positions) + 1) + positions
    # A logger's row for an event, with no reading in it, repeats nothing.
    rows = np.flatnonzero(records.has_numbers(schema.targets))
    if len(sorted_distinct(slots[rows])) == len(rows):
        return
    period = schema.calendar.step.removeprefix("1 ")
    if schema.resampled and options.step == "auto":
        raise UserError(
            f"The rows are not evenly spaced in time, so they are gathered by {period}. "
            "Say how to combine them: amounts are added up, and readings are averaged.",
            _COMBINE,
        )
    row = rows[pd.Index(slots[rows]).duplicated().argmax()]
    [time] = schema.calendar.labels(positions[[row]])
    when = f"the {period} from {time}" if schema.resampled else time
    raise UserError(
        f"There are several rows for {when} (see line {records.sheet.lines[row]}). Say how to "
        "combine them or, if they belong to different series, name the series column.",
        _COMBINE,
    )


def _meaning_of_absent_rows(
    schema: Schema, records: Records, positions: np.ndarray, options: TableReading
) -> tuple[Meaning, frozenset[str]]:
    """What a step with no row means, and the values that a zero applies to."""
    summed = frozenset(schema.combined_by("sum", "count"))
    if options.absent != "auto":
        return options.absent, summed or frozenset(schema.values)
    if summed and (schema.are_events or not heuristics.are_evenly_spaced(records)):
        return "zero", summed
    if options.gaps != "auto":
        return _MEANINGS[options.gaps], frozenset(schema.values)
    numbers = {name: records.numbers(name) for name in schema.combined_by(None, "sum")}
    if summed and (own := find_calendar(records.known_times, None)):
        positions = own.positions(records.known_times)
    if counts := heuristics.counts_without_zeros(records, numbers, positions):
        return "zero", frozenset(counts)
    return "ask", frozenset()


def _require_no_word_for_zero(records: Records, names: Sequence[str]) -> None:
    """Ask what “closed” means: a closed shop sold nothing, but a closed market has no price."""
    for name in names:
        column = records.sheet.columns[name]
        if len(rows := np.flatnonzero(column.where(_MAYBE_ZERO.fullmatch)).tolist()) >= 3:
            raise UserError(
                f"“{name}” says “{column[rows[0]]}” in {len(rows):,} rows. Say whether cells with "
                "no number were zero, or are not known.",
                Question("gaps", {"zero": "They were zero", "fill": "Estimate them"}),
            )


def _missing_codes(
    records: Records, names: Sequence[str], amounts: Sequence[str], given: str
) -> dict[str, tuple[float, ...]]:
    if given.casefold() == "none":
        return {}
    if not given:
        found = {n: heuristics.find_missing_codes(records.present(n), n in amounts) for n in names}
        for name, codes in found.items():
            for code in filterfalse(heuristics.looks_like_a_code, codes):
                every = ",".join(sorted({f"{each:.15g}" for own in found.values() for each in own}))
                raise UserError(
                    f"“{name}” is {code:.15g} in {np.sum(records.numbers(name) == code):,} rows, "
                    "far from its other values. Say whether that is real, or stands for no value.",
                    Question("missing", {"none": "It is real", every: "It means no value"}),
                )
        return {name: codes for name, codes in found.items() if codes}
    words = [word for word in re.split(r"[;,\s]+", given) if word]
    if not all(map(is_number, words)):
        raise UserError(
            f"The missing codes must be numbers, such as “-99.9, 9999”, and not “{given}”."
        )
    return dict.fromkeys(names, tuple(parse_numbers("", words, ".", ".").tolist()))
