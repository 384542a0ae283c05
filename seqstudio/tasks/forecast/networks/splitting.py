"""Dividing a table by date: the oldest values train, the next validate, the newest test.

All series are cut at the same two dates. They share their good and bad times, so a network that
trained on a period in one series would know something of that period in the others.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.dataset import Split
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.walk_forward import LEAST_HISTORY

LEAST_VALUES, LEAST_VALUES_WITHOUT_TEST = 24, 12
_LEAST_TRAINING_VALUES = 2


class _Dates:
    """The calendar positions at which any of the series has a value."""

    def __init__(self, series: Sequence[Series]) -> None:
        known = np.concatenate([each.first + _known(each) for each in series])
        self._positions, counts = np.unique(known, return_counts=True)
        self._end = max(each.end for each in series)
        # The values in the newest 0, 1, 2, ... dates, with the fullest date counting as one.
        self._held = np.append(0, np.cumsum(counts[::-1])) / counts.max()
        self.total = float(self._held[-1])

    def holding(self, amount: float, skip: int = 0) -> float:
        """How many dates hold that much of `total`, going back from before the newest `skip`."""
        held = self._held[skip:] - self._held[skip]
        return float(np.interp(amount, held, np.arange(len(held))))

    def start_of_newest(self, count: int) -> int:
        return int(self._positions[-count]) if count else self._end


def split_by_time(
    table: Table,
    validation_share: float,
    test_share: float,
    monitor: Monitor,
    fold: int = 0,
    folds: int = 0,
) -> Split[Table]:
    """The three parts, each with about its share of all known values.

    With no test share, validation takes the newest values. With `folds`, the later half of what
    precedes the test is cut into that many periods, and each trains on its own past.
    """
    series = long_enough(table, LEAST_VALUES if test_share else LEAST_VALUES_WITHOUT_TEST, monitor)
    dates, horizon = _Dates(series), table.horizon or table.usual_horizon

    def length(share: float, skip: int) -> int:
        least = min(horizon, int(dates.holding(dates.total / 5, skip)))
        return max(round(dates.holding(share * dates.total, skip)), least, 1) if share else 0

    tested = length(test_share, 0)
    late = dates.start_of_newest(tested)
    start, end = dates.start_of_newest(tested + length(validation_share, tested)), late
    if folds:
        start, end = _fold(_before(series, late), fold, folds)
    train, validation = _before(series, start), _held_out(series, start, end)
    test = _held_out(series, late, dates.start_of_newest(0))
    if not (train and validation and (test or not test_share)):
        raise UserError(
            "These series share too few dates to train on one period and test on a later one. "
            "Train on series that cover the same time, or use Auto."
        )
    if test_share:
        first_checked, first_tested = table.calendar.labels(np.array([start, late]))
        for part, text in (
            (train, f"Not trained on, with too few values before {first_checked}"),
            (test, f"Not tested, with too few values from {first_tested} on"),
        ):
            included = {each.name for each in part}
            if left_out := [each.name for each in series if each.name not in included]:
                monitor.notice(f"{text}: {listed(left_out)}.")
    return Split(table.only(train), table.only(validation), table.only(test))


def long_enough(table: Table, least: int, monitor: Monitor) -> list[Series]:
    """The series with at least so many known values."""
    series = [each for each in table.series if len(_known(each)) >= least]
    if not series:
        raise UserError(
            f"That is too little data to train a network: a series needs at least "
            f"{least} values. Auto works with fewer."
        )
    if short := [each.name for each in table.series if len(_known(each)) < least]:
        monitor.notice(f"Too short to train on: {listed(short)}.")
    return series


def _fold(series: Sequence[Series], fold: int, folds: int) -> tuple[int, int]:
    """The positions at which a fold's validation period starts and ends."""
    dates = _Dates(series)
    if (half := int(dates.holding(dates.total / 2))) < folds:
        raise UserError(f"The table is too short for {folds} folds. Use fewer.")
    start, end = (half * (folds - fold - side) // folds for side in (0, 1))
    return dates.start_of_newest(start), dates.start_of_newest(end)


def _before(series: Sequence[Series], end: int) -> list[Series]:
    """Each series up to its last known value before the position `end`."""
    return [
        replace(each, values=each.values[: known[-1] + 1], scored_from=None)
        for each in series
        if len(known := _known(each, end)) >= _LEAST_TRAINING_VALUES
    ]


def _held_out(series: Sequence[Series], start: int, end: int) -> list[Series]:
    """Those with values to score between two positions. Earlier values stay, as history."""
    part = []
    for each in series:
        scored = _known(each, end)[LEAST_HISTORY:]
        if len(scored := scored[scored >= start - each.first]):
            values = each.values[: end - each.first]
            part.append(replace(each, values=values, scored_from=int(scored[0])))
    return part


def _known(series: Series, end: int | None = None) -> np.ndarray:
    """The indices of the values that are not missing, before the position `end`."""
    stop = None if end is None else max(0, end - series.first)
    return np.flatnonzero(~np.isnan(series.values[:stop]))
