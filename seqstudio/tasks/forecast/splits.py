"""Dividing a table by date, for training and for backtests, and the ids of its values.

All series are cut at the same dates. They share their good and bad times, so a network that
trained on a period in one series would know something of that period in the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.dataset import ExampleIds, Split
from seqstudio.data.tables.calendars import Steps
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.results import Case

MIN_VALUES, MIN_VALUES_WITHOUT_TEST = 24, 12
_MIN_TRAINING_VALUES = 2
MIN_HISTORY = 6
# This many steps seen twice say something of a long cycle, before it has come round in full.
_MIN_REPEATED_STEPS = 24
_STEPS_TO_TEST = 36
_MIN_WINDOWS, _MAX_WINDOWS, _MAX_HELD_OUT_WINDOWS = 3, 12, 100
RUN_LENGTH = 8
"""How many values in a row are hashed, to recognise a series by."""
_MIXERS = np.random.RandomState(0).randint(1, 2**62, RUN_LENGTH, np.uint64) | np.uint64(1)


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
    """Training, validation and test parts, oldest first, each with its share of the known values.

    With no test share, validation takes the newest values. With `folds`, the later half of what
    precedes the test is cut into that many periods, and each trains on its own past.
    """
    series = long_enough(table, MIN_VALUES if test_share else MIN_VALUES_WITHOUT_TEST, monitor)
    dates, horizon = _Dates(series), table.horizon or table.usual_horizon

    def length(share: float, skip: int) -> int:
        least = min(horizon, int(dates.holding(dates.total / 5, skip)))
        return max(round(dates.holding(share * dates.total, skip)), least, 1) if share else 0

    tested = length(test_share, 0)
    test_start = dates.start_of_newest(tested)
    start, end = dates.start_of_newest(tested + length(validation_share, tested)), test_start
    if folds:
        start, end = _fold(_before(series, test_start), fold, folds)
    train, validation = _before(series, start), _held_out(series, start, end)
    test = _held_out(series, test_start, dates.start_of_newest(0))
    if not (train and validation and (test or not test_share)):
        raise UserError(
            "These series share too few dates to train on one period and test on a later one. "
            "Train on series that cover the same time, or use Auto."
        )
    if test_share:
        first_checked, first_tested = table.calendar.labels(np.array([start, test_start]))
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
        if len(known := _known(each, end)) >= _MIN_TRAINING_VALUES
    ]


def _held_out(series: Sequence[Series], start: int, end: int) -> list[Series]:
    """Those with values to score between two positions. Earlier values stay, as history."""
    part = []
    for each in series:
        scored = _known(each, end)[MIN_HISTORY:]
        if len(scored := scored[scored >= start - each.first]):
            values = each.values[: end - each.first]
            part.append(replace(each, values=values, scored_from=int(scored[0])))
    return part


def _known(series: Series, end: int | None = None) -> np.ndarray:
    """The indices of the values that are neither missing nor marked, before the position `end`."""
    stop = None if end is None else max(0, end - series.first)
    return np.flatnonzero(~np.isnan(series.typical_values()[:stop]))


def seasons_seen(table: Table, length: int) -> list[int]:
    """The table's seasons that a history of this length shows enough of."""
    return [s for s in table.seasons if length >= s + min(s, max(_MIN_REPEATED_STEPS, s // 2))]


def backtest_cases(table: Table, series: Series, horizon: int, unseen_from: int = 0) -> list[Case]:
    """Back-to-back windows that end with the series, or else one shorter window.

    If they do not reach back that far, the period to be forecast is also tried a year earlier.
    """
    length, season = len(series.values), table.season
    unseen_from = max(unseen_from, _first_example(series))
    if series.scored_from is None:
        windows = min(max(_STEPS_TO_TEST // horizon, _MIN_WINDOWS), _MAX_WINDOWS)
        # A season that the forecast will use needs two cycles, or at least the one, in the test.
        cycles = 1 if length - season >= min(horizon, season / 2) else 0
        if length >= 3 * season:
            cycles = 2
        earliest = max(MIN_HISTORY, length // 2, cycles * season, unseen_from)
    else:
        windows, earliest = _MAX_HELD_OUT_WINDOWS, unseen_from
    origins = list(range(length - horizon, earliest - 1, -horizon))[:windows][::-1] or [earliest]
    last_year = _year_earlier(table, series, length)
    if series.scored_from is None and last_year and max(MIN_HISTORY, unseen_from) <= last_year:
        if last_year + horizon <= origins[0]:
            origins.insert(0, last_year)
        elif last_year < origins[0]:
            origins[0] = last_year
    cases = (Case(series, origin, horizon) for origin in origins)
    return [case for case in cases if not np.isnan(case.outcome).all()]


def _year_earlier(table: Table, series: Series, origin: int) -> int | None:
    """The index a year before `origin`, if there is enough history to forecast from there."""
    position = table.calendar.year_before(series.first + origin)
    if position is None:
        return None
    index = position - series.first
    # From less than a year, nobody could have known the period's shape.
    return index if index >= 0.9 * (origin - index) else None


def run_hashes(values: np.ndarray) -> np.ndarray:
    """A hash of each run of values, rounded as saving again may. 0 if they are all alike."""
    padded = np.pad(values, (0, max(0, RUN_LENGTH - len(values))))
    mantissas, exponents = np.frexp(np.nan_to_num(padded))
    rounded = (np.rint(mantissas * 2**20).astype(np.int64) * 4096 + exponents).view(np.uint64)
    runs = np.lib.stride_tricks.sliding_window_view(rounded, RUN_LENGTH)
    return np.where(runs.min(axis=1) < runs.max(axis=1), runs @ _MIXERS >> np.uint64(12), 0)


def value_ids(table: Table) -> ExampleIds:
    """An id for each value to learn or score, from its position and the values up to it."""
    ids, counts = [], []
    for series in table.series:
        indices = example_indices(series)
        hashes = run_hashes(np.pad(series.values, (RUN_LENGTH - 1, 0)))[indices]
        # Without dates, a run of equal values could be from any table.
        telling = (hashes != 0) | (not isinstance(table.calendar, Steps))
        ids.append((hashes + (series.first + indices).astype(np.uint64) * _MIXERS[0])[telling])
        counts.append(telling.astype(int))
    return ExampleIds(np.concatenate(ids), np.concatenate(counts))


@dataclass(frozen=True, eq=False)
class _PartlySeen(Series):
    """A series with seen values. Unlike `scored_from`, that leaves its backtest's windows as is."""

    unseen_from: int = 0


def example_indices(series: Series) -> np.ndarray:
    """The indices of the values that are not missing, marked or only there as history."""
    known = _known(series)
    return known[known >= _first_example(series)]


def _first_example(series: Series) -> int:
    return series.unseen_from if isinstance(series, _PartlySeen) else series.scored_from or 0


def select_values(table: Table, kept: np.ndarray) -> Table:
    """The table with each series' values, up to the last that is not `kept`, as history only."""
    selected, offset = [], 0
    for series in table.series:
        indices = example_indices(series)
        dropped = np.flatnonzero(~kept[offset : offset + len(indices)])
        offset += len(indices)
        if not len(dropped):
            selected.append(series)
        elif len(rest := indices[dropped[-1] + 1 :]):
            if series.scored_from is None:
                fields: dict[str, Any] = vars(series) | {"unseen_from": int(rest[0])}
                selected.append(_PartlySeen(**fields))
            else:
                selected.append(replace(series, scored_from=int(rest[0])))
    # With nothing left to score, the model's own record of its periods refuses the table.
    return table.only(selected) if selected else table
