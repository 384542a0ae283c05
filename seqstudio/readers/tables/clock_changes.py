"""Putting times on one clock, so that daylight saving neither skips nor repeats an hour."""

import numpy as np
import pandas as pd

from seqstudio.readers.tables.calendars import DAY, HOUR
from seqstudio.readers.tables.spacing import sorted_distinct
from seqstudio.readers.tables.times import Times

_SUNDAY = 6
_LEAST_RUN = 24


def on_one_clock(
    times: Times, rows: np.ndarray, repairs: list[str]
) -> tuple[np.ndarray, int | None]:
    """The rows' times on the clock of the latest one, and its UTC offset if the file gives it."""
    local, offsets = times.local[rows], times.offset_minutes
    if offsets is None:
        shifted = _each_run_on_one_clock(local) if local.dtype.kind == "M" else local
        if (shifted != local).any():
            repairs.append(
                "The clocks went back, and both readings of the repeated hour were kept."
            )
        return shifted, None
    offsets = offsets[rows]
    latest = int(offsets[(local - offsets.astype("timedelta64[m]")).argmax()])
    # Daily readings follow the wall clock, whatever the offset does.
    if len(sorted_distinct(local.astype(np.int64) % DAY)) == 1:
        return local, latest
    return local + (latest - offsets).astype("timedelta64[m]"), latest


def _each_run_on_one_clock(local: np.ndarray) -> np.ndarray:
    """Rows may run newest first, and the times may start over for each series."""
    steps = np.diff(local).astype(np.int64)
    if not len(steps) or not 0 < abs(usual := np.median(steps)) <= HOUR:
        return local
    if usual < 0:
        return _each_run_on_one_clock(local[::-1])[::-1]
    restarts = np.flatnonzero(steps < -HOUR) + 1
    if len(restarts) > len(local) // _LEAST_RUN:
        return local
    return np.concatenate([_without_clock_changes(run, usual) for run in np.split(local, restarts)])


def _without_clock_changes(local: np.ndarray, usual: float) -> np.ndarray:
    """With no offsets, a change shows as an hour repeated or skipped early on a Sunday."""
    steps, after = np.diff(local).astype(np.int64), pd.DatetimeIndex(local[1:])
    possible = (
        (after.dayofweek == _SUNDAY) & (after.hour <= 3) & after.month.isin([3, 4, 9, 10, 11])
    )
    jumps = np.where(possible & (abs(steps - usual) == HOUR), steps - usual, 0).astype(np.int64)
    shifted = local + np.append(jumps[::-1].cumsum()[::-1], 0).astype("timedelta64[ms]")
    return local if not (jumps < 0).any() or pd.Index(shifted).has_duplicates else shifted
