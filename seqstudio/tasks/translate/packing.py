"""Packing sentence pairs side by side into rows of one length.

One shape means one compilation, and almost nothing is spent on padding.
"""

from collections.abc import Sequence

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.models.vocabulary import END, START

Encoded = tuple[list[int], list[int]]

# The planes of a packed array. A segment numbers the sentences of a row from 1; 0 is padding.
SOURCE, SOURCE_SEGMENT, SOURCE_POSITION, INPUT, TARGET, TARGET_SEGMENT, TARGET_POSITION = range(7)
_OPEN_ROWS = 12


def pack(pairs: Sequence[Encoded], length: int, monitor: Monitor) -> np.ndarray:
    """(rows, 7, length). Each side must be shorter than `length`, to leave room for its end."""
    rows: list[np.ndarray] = []
    open_rows: list[list[int]] = []  # Each is: row, source tokens, target tokens, sentences.
    for source, target in monitor.track(pairs, "Packing the sentences"):
        wide, long = len(source) + 1, len(target) + 1
        slot = next((s for s in open_rows if s[1] + wide <= length and s[2] + long <= length), None)
        if slot is None:
            slot = [len(rows), 0, 0, 0]
            rows.append(np.zeros((7, length), np.int32))
            open_rows = [*open_rows[1 - _OPEN_ROWS :], slot]
        row, left, right, segment = rows[slot[0]], slot[1], slot[2], slot[3] + 1
        row[:INPUT, left : left + wide] = [*source, END], [segment] * wide, range(wide)
        row[INPUT:, right : right + long] = (
            [START, *target],
            [*target, END],
            [segment] * long,
            range(long),
        )
        slot[1:] = left + wide, right + long, segment
    return np.stack(rows)
