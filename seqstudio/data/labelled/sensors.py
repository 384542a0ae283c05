"""Sensor recordings, whole or in windows: from a long table, or a .ts file of aeon and sktime."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.labelled.examples import Example, Examples, ModelReading
from seqstudio.data.labelled.table import NO_LABEL, Table, label_key, left_out_notes
from seqstudio.data.tables.numbers import DECIMAL_MARKS, decimal_marks, is_number, parse_numbers
from seqstudio.data.text import read_text, split_lines

_HEADER = ("recording", "first", "last")

_ENDING = r"([ _-]?(id|no|nr|number|name))?"
_SUBJECT = re.compile(rf"(subject|user|participant|person|patient|volunteer){_ENDING}", re.I)
_RECORDING = re.compile(
    rf"(recording|record|rec|sequence|seq|series|trial|segment|session|run|file|case){_ENDING}|id",
    re.I,
)
_TIME = re.compile(r"(time|date|elapsed).*|t|step|frame|index|sample|seconds", re.I)
_TIMESTAMPED_VALUE = re.compile(r"\([^()]*,([^(),]*)\)")
_USUAL_WINDOW, _LEAST_WINDOW, _LONGEST_WHOLE = 128, 4, 512
_ROWS_OF_A_COUNTER = 100
_LEAST_RECORDINGS, _BLOCKS_OF_A_CLASS = 3, 6

_Segment = tuple[str, int, np.ndarray, str]
"""A recording's name, the first step, the rows of the table, and their one label."""


def read_sensor_table(
    table: Table, reading: ModelReading, labelled: bool, semicolons: bool, monitor: Monitor
) -> Examples:
    """The recordings or windows in a table that has a row for each reading."""
    subject, recording = table.matching(_SUBJECT)[:1], table.matching(_RECORDING)[:1]
    if recording and len(set(table.column(recording[0]))) == len(table.rows):
        time, recording = recording, []  # It only numbers the rows.
    else:
        time = table.matching(_TIME)
    taken = [*subject, *recording, *time]
    named = table.chosen(reading.channels, reading.known_channels)
    if not named and (missing := set(reading.known_channels) - set(table.header)):
        raise UserError(f"{table.name} lacks the model’s channels {listed(sorted(missing))}.")
    label = table.label_columns(reading, taken + named, False)[:1] if labelled else []
    numeric = [
        index
        for index in range(len(table.header))
        if index not in taken + label
        and (cells := table.sample(index))
        and 2 * sum(map(is_number, cells)) > len(cells)
    ]
    leaking = [] if named else [index for index in numeric if _leaks_label(table, index, label)]
    if not (channels := named or [index for index in numeric if index not in leaking]):
        raise UserError(
            f"{table.name} has neither a column of texts nor columns of readings. "
            "Name them in the “text_column” or “channels” setting."
        )
    given = DECIMAL_MARKS[reading.decimal]
    marks = decimal_marks(cell for index in channels for cell in table.sample(index)[:200])
    likely = marks.pop() if len(marks) == 1 else "" if semicolons else "."
    values = np.column_stack(
        [
            parse_numbers(table.header[index], table.column(index), given, likely)
            for index in monitor.track(channels, "Reading the channels")
        ]
    )
    labels = table.column(label[0]) if label else ["any"] * len(table.rows)
    recordings = _recordings(table, subject + recording, time, given or likely)
    if len(empty := np.flatnonzero(~np.isfinite(values).any(axis=0))):
        raise UserError(f"“{table.header[channels[empty[0]]]}” in {table.name} has no readings.")
    # Such as a row of units, or a total. Filled with zeros, it would pass for a recording.
    unread = [name for name, rows in recordings.items() if not np.isfinite(values[rows]).any()]
    blank = np.concatenate([recordings.pop(name) for name in unread] or [np.zeros(0, int)])
    values[blank] = 0
    repairs = left_out_notes([table.lines[row] for row in blank], "readings")
    if filled := _fill_gaps(values, list(recordings.values())):
        repairs.append(f"Filled {counted(filled, 'missing reading')} from those around them.")
    if leaking:
        repairs.append(
            f"Left out {listed(table.header[index] for index in leaking)}: a column that counts "
            "the rows or repeats the label is no reading."
        )
    segments = [each for name, rows in recordings.items() for each in _segments(name, rows, labels)]
    gaps = [
        line for line, own in zip(table.lines, labels, strict=True) if label_key(own) in NO_LABEL
    ]
    lengths = [len(rows) for _, _, rows, _ in segments] or [0]
    whole = len(segments) == len(recordings) > 1 and np.median(lengths) <= _LONGEST_WHOLE
    fitting = int(np.clip(np.median(lengths) // 8, _LEAST_WINDOW, _USUAL_WINDOW))
    window = reading.window or (0 if whole or not labelled else fitting)
    groups = {
        name: table.rows[rows[0]][(subject + recording)[0]] if subject + recording else ""
        for name, rows in recordings.items()
    }
    if len(set(groups.values())) < _LEAST_RECORDINGS:
        groups = {name: name for name in recordings}
    if labelled and window and len(recordings) < _LEAST_RECORDINGS:
        segments, groups = list(_in_blocks(segments, window)), {}
    examples = [
        Example(
            values[rows[start:end]],
            (own,),
            groups.get(name, f"{name} {first}"),
            "",
            (name, first + start + 1, first + end),
        )
        for name, first, rows, own in segments
        for start, end in _window_spans(len(rows), window, to_the_end=not labelled)
    ]
    if labelled and (short := sum(length < window for length in lengths)):
        repairs.append(
            f"Left out {counted(short, 'stretch', 'stretches')} shorter than the window."
        )
    names = [table.header[index] for index in channels]
    repairs += left_out_notes(gaps, "label")
    label_names = [table.header[index] for index in label]
    return Examples(
        examples, (), False, names, window, _HEADER, table.header, repairs, "", label_names
    )


def _fill_gaps(values: np.ndarray, recordings: Sequence[np.ndarray]) -> int:
    """Interpolate the missing readings in place, within each recording, and count them."""
    if missing := int((~np.isfinite(values)).sum()):
        for rows in recordings:
            for channel in range(values.shape[1]):
                known = np.flatnonzero(np.isfinite(own := values[rows, channel]))
                steps = np.arange(len(rows))
                values[rows, channel] = np.interp(steps, known, own[known]) if len(known) else 0
    return missing


def _leaks_label(table: Table, index: int, label: list[int]) -> bool:
    """Whether a column counts the rows or repeats the label, so that noise would score well."""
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
    """The rows of each recording, in order of time where that is a number or an ISO time."""
    rows: dict[str, list[int]] = {}
    for index, row in enumerate(table.rows):
        name = ", ".join(f"{table.header[key]} {row[key]}" for key in keys)
        rows.setdefault(name or table.name, []).append(index)
    times = np.arange(len(table.rows))
    if len(time) == 1 and all(cells := table.column(time[0])):
        if all(map(is_number, cells[:50])):
            times = parse_numbers(table.header[time[0]], cells, "", mark or ".")
        elif re.match(r"\d{4}-\d\d-\d\d", cells[0]):
            times = np.array(cells)
    ordered = {}
    for name, own in rows.items():
        indices = np.array(own)
        # Times that start over belong to separate takes, which sorting would shuffle together.
        distinct = len(set(times[indices].tolist())) > 0.9 * len(indices)
        ordered[name] = indices[np.argsort(times[indices], kind="stable")] if distinct else indices
    return ordered


def _segments(name: str, rows: np.ndarray, labels: Sequence[str]) -> Iterator[_Segment]:
    first = 0
    for key, run in groupby(rows.tolist(), lambda row: label_key(labels[row])):
        own = np.array(list(run))
        if key not in NO_LABEL:
            yield name, first, own, labels[own[0]]
        first += len(own)


def _in_blocks(segments: Sequence[_Segment], window: int) -> Iterator[_Segment]:
    """Cut a single recording into blocks of time, which can be split without sharing readings."""
    for name, first, rows, label in segments:
        wanted = math.ceil(_BLOCKS_OF_A_CLASS / sum(other == label for *_, other in segments))
        for block in np.array_split(rows, max(1, min(wanted, len(rows) // window))):
            yield name, first, block, label
            first += len(block)


def _window_spans(length: int, window: int, to_the_end: bool) -> list[tuple[int, int]]:
    """The start and end of each window. They overlap by half."""
    if not window or (to_the_end and length <= window):
        return [(0, length)]
    starts = list(range(0, length - window + 1, max(window // 2, 1)))
    if to_the_end and starts[-1] < length - window:
        starts.append(length - window)
    return [(start, start + window) for start in starts]


def read_ts(path: Path, encoding: str, labelled: bool, monitor: Monitor) -> Examples:
    """The recordings in a .ts file, which has one on each line, with colons between channels."""
    read = read_text(path, encoding)
    lines = [(n, s.strip()) for n, s in enumerate(split_lines(read.text, path.name), 1)]
    tags = dict([*line.lower().split(), ""][:2] for _, line in lines if line.startswith("@"))
    if "@data" not in tags:
        raise UserError(f"{path.name} is not a .ts file of recordings: it has no @data line.")
    has_label = tags.get("@classlabel") == "true"
    if labelled and not has_label:
        raise UserError(f"{path.name} has no class labels: its header lacks “@classLabel true”.")
    has_label = has_label or tags.get("@targetlabel") == "true"
    data = [(number, line) for number, line in lines if line and line[0] not in "@#%"]
    examples: list[Example] = []
    gaps = 0
    for number, line in monitor.track(data, "Reading the recordings"):
        parts = _TIMESTAMPED_VALUE.sub(r"\1", line).split(":")
        label = parts.pop().strip() if has_label else ""
        values = _readings(parts, f"Line {number} of {path.name}")
        if (examples and values.shape[1] != examples[0].item.shape[1]) or (has_label and not label):
            raise UserError(
                f"Line {number} of {path.name} has {counted(values.shape[1], 'channel')} or lacks "
                "its label, unlike the first recording."
            )
        if _fill_gaps(values, [np.arange(len(values))]):
            gaps += 1
        name = f"{path.stem} {len(examples) + 1}"
        examples.append(Example(values, (label,), cells=(name, 1, len(values))))
    if not examples:
        raise UserError(f"{path.name} has no recordings under its @data line.")
    channels = [f"channel {index + 1}" for index in range(examples[0].item.shape[1])]
    repairs = read.repairs(path)
    if gaps:
        recordings = counted(gaps, "recording")
        repairs.append(f"Filled missing readings in {recordings} from those around them.")
    return Examples(examples, channels=channels, header=_HEADER, repairs=repairs)


def _readings(parts: list[str], where: str) -> np.ndarray:
    try:
        values = np.array([part.replace("?", "nan").split(",") for part in parts], float).T
    except ValueError as error:
        raise UserError(
            f"{where} has something other than a number, or channels of unequal length."
        ) from error
    # Some files pad their shorter recordings with missing values.
    known = np.flatnonzero(np.isfinite(values).any(axis=1)) if values.ndim == 2 else values
    if not len(known):
        raise UserError(f"{where} has no readings.")
    return values[: known[-1] + 1].copy()
