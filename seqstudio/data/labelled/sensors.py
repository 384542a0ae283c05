"""Sensor readings in a long table, as whole recordings or as sliding windows."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.labelled.examples import Example, Examples, ModelReading
from seqstudio.data.labelled.table import NO_LABEL, Table, label_key
from seqstudio.data.labelled.texts import left_out
from seqstudio.data.tables.numbers import decimal_marks, is_number, parse_numbers

HEADER = ("recording", "first", "last")

_ENDING = r"([ _-]?(id|no|nr|number|name))?"
_SUBJECT = re.compile(rf"(subject|user|participant|person|patient|volunteer){_ENDING}", re.I)
_RECORDING = re.compile(
    rf"(recording|record|rec|sequence|seq|series|trial|segment|session|run|file|case){_ENDING}|id",
    re.I,
)
_TIME = re.compile(r"(time|date|elapsed).*|t|step|frame|index|sample|seconds", re.I)
_USUAL_WINDOW, _LEAST_WINDOW, _LONGEST_WHOLE = 128, 4, 512
_ROWS_OF_A_COUNTER = 100
_LEAST_RECORDINGS, _BLOCKS_OF_A_CLASS = 3, 6

Stretch = tuple[str, int, np.ndarray, str]
"""A recording's name, the first step, the rows of the table, and their one label."""


def from_table(
    table: Table, reading: ModelReading, labelled: bool, comma: bool, monitor: Monitor
) -> Examples:
    subject, recording = table.matching(_SUBJECT)[:1], table.matching(_RECORDING)[:1]
    if recording and len(set(table.column(recording[0]))) == len(table.rows):
        time, recording = recording, []  # It only numbers the rows.
    else:
        time = table.matching(_TIME)
    taken = [*subject, *recording, *time]
    named = (
        table.named(reading.channels) if reading.channels else table.holding(reading.known_channels)
    )
    if missing := not named and set(reading.known_channels) - set(table.header):
        raise UserError(f"{table.name} lacks the model’s channels {listed(sorted(missing))}.")
    label = table.label_columns(reading, taken + named, False)[:1] if labelled else []
    numeric = [
        index
        for index in range(len(table.header))
        if index not in taken + label
        and (cells := table.sample(index))
        and 2 * sum(map(is_number, cells)) > len(cells)
    ]
    telltale = [] if named else [index for index in numeric if _gives_away(table, index, label)]
    if not (channels := named or [index for index in numeric if index not in telltale]):
        raise UserError(
            f"{table.name} has neither a column of texts nor columns of readings. "
            "Name them in the “text_column” or “channels” setting."
        )
    told = {"auto": "", "point": ".", "comma": ","}[reading.decimal]
    marks = decimal_marks(cell for index in channels for cell in table.sample(index)[:200])
    likely = marks.pop() if len(marks) == 1 else "" if comma else "."
    values = np.column_stack(
        [
            parse_numbers(table.header[index], table.column(index), told, likely)
            for index in monitor.track(channels, "Reading the channels")
        ]
    )
    labels = table.column(label[0]) if label else ["any"] * len(table.rows)
    recordings = _recordings(table, subject + recording, time, told or likely)
    if len(empty := np.flatnonzero(~np.isfinite(values).any(axis=0))):
        raise UserError(f"“{table.header[channels[empty[0]]]}” in {table.name} has no readings.")
    # Such as a row of units, or a total. Filled with zeros, it would pass for a recording.
    unread = [name for name, rows in recordings.items() if not np.isfinite(values[rows]).any()]
    blank = np.concatenate([recordings.pop(name) for name in unread] or [np.zeros(0, int)])
    values[blank] = 0
    repairs = left_out([table.lines[row] for row in blank], "readings")
    repairs += filled(values, list(recordings.values()))
    if telltale:
        repairs.append(
            f"Left out {listed(table.header[index] for index in telltale)}: a column that counts "
            "the rows or repeats the label is no reading."
        )
    stretches = [
        each for name, rows in recordings.items() for each in _stretches(name, rows, labels)
    ]
    gaps = [
        line for line, own in zip(table.lines, labels, strict=True) if label_key(own) in NO_LABEL
    ]
    lengths = [len(rows) for _, _, rows, _ in stretches] or [0]
    whole = len(stretches) == len(recordings) > 1 and np.median(lengths) <= _LONGEST_WHOLE
    fitting = int(np.clip(np.median(lengths) // 8, _LEAST_WINDOW, _USUAL_WINDOW))
    window = reading.window or (0 if whole or not labelled else fitting)
    groups = {
        name: table.rows[rows[0]][(subject + recording)[0]] if subject + recording else ""
        for name, rows in recordings.items()
    }
    if len(set(groups.values())) < _LEAST_RECORDINGS:
        groups = {name: name for name in recordings}
    if labelled and window and len(recordings) < _LEAST_RECORDINGS:
        stretches, groups = list(_in_blocks(stretches, window)), {}
    examples = [
        Example(
            values[rows[start:end]],
            (own,),
            groups.get(name, f"{name} {first}"),
            "",
            (name, first + start + 1, first + end),
        )
        for name, first, rows, own in stretches
        for start, end in _spans(len(rows), window, to_the_end=not labelled)
    ]
    if short := labelled and sum(length < window for length in lengths):
        repairs.append(
            f"Left out {counted(short, 'stretch', 'stretches')} shorter than the window."
        )
    names = [table.header[index] for index in channels]
    repairs += left_out(gaps, "label")
    label_names = [table.header[index] for index in label]
    return Examples(
        examples, (), False, names, window, HEADER, table.header, repairs, "", label_names
    )


def filled(values: np.ndarray, recordings: Sequence[np.ndarray]) -> Iterator[str]:
    """Interpolate the gaps in place, within each recording, and say so."""
    if missing := int((~np.isfinite(values)).sum()):
        for rows in recordings:
            for channel in range(values.shape[1]):
                known = np.flatnonzero(np.isfinite(own := values[rows, channel]))
                steps = np.arange(len(rows))
                values[rows, channel] = np.interp(steps, known, own[known]) if len(known) else 0
        yield f"Filled {counted(missing, 'missing reading')} from those around them."


def _gives_away(table: Table, index: int, label: list[int]) -> bool:
    """A model would learn the label from it, and score perfectly on noise."""
    opening = [cell.replace(",", ".") for cell in table.column(index)[:_ROWS_OF_A_COUNTER]]
    numbers = [float(cell) for cell in opening if re.fullmatch(r"\d+(\.\d+)?", cell)]
    counts = len(numbers) == _ROWS_OF_A_COUNTER and numbers == sorted(set(numbers))
    # A first column with no heading is an index, in whatever order.
    unheaded = table.header[: index + 1] == ["column 1"] and "column 2" not in table.header
    counts |= unheaded and all(map(str.isdecimal, opening))
    pairs = {(row[label[0]], row[index]) for row in table.rows} if label else set()
    sides = [set(side) for side in zip(*pairs, strict=True)]
    return counts or (len(pairs) > 1 and all(len(side) == len(pairs) for side in sides))


def _recordings(table: Table, keys: list[int], time: list[int], mark: str) -> dict[str, np.ndarray]:
    """The rows of each, in order of time where that is a number or an ISO time."""
    rows: dict[str, list[int]] = {}
    for place, row in enumerate(table.rows):
        name = ", ".join(f"{table.header[key]} {row[key]}" for key in keys)
        rows.setdefault(name or table.name, []).append(place)
    times = np.arange(len(table.rows))
    if len(time) == 1 and all(cells := table.column(time[0])):
        if all(map(is_number, cells[:50])):
            times = parse_numbers(table.header[time[0]], cells, "", mark or ".")
        elif re.match(r"\d{4}-\d\d-\d\d", cells[0]):
            times = np.array(cells)
    ordered = {}
    for name, own in rows.items():
        places = np.array(own)
        # Times that start over belong to separate takes, which sorting would shuffle together.
        distinct = len(set(times[places].tolist())) > 0.9 * len(places)
        ordered[name] = places[np.argsort(times[places], kind="stable")] if distinct else places
    return ordered


def _stretches(name: str, rows: np.ndarray, labels: Sequence[str]) -> Iterator[Stretch]:
    first = 0
    for key, run in groupby(rows.tolist(), lambda row: label_key(labels[row])):
        own = np.array(list(run))
        if key not in NO_LABEL:
            yield name, first, own, labels[own[0]]
        first += len(own)


def _in_blocks(stretches: Sequence[Stretch], window: int) -> Iterator[Stretch]:
    """A single recording is split between blocks of time, which share no reading."""
    for name, first, rows, label in stretches:
        wanted = -(-_BLOCKS_OF_A_CLASS // sum(other == label for *_, other in stretches))
        for block in np.array_split(rows, max(1, min(wanted, len(rows) // window))):
            yield name, first, block, label
            first += len(block)


def _spans(length: int, window: int, to_the_end: bool) -> list[tuple[int, int]]:
    """Windows overlap by half."""
    if not window or (to_the_end and length <= window):
        return [(0, length)]
    starts = list(range(0, length - window + 1, max(window // 2, 1)))
    if to_the_end and starts[-1] < length - window:
        starts.append(length - window)
    return [(start, start + window) for start in starts]
