"""Dividing series by time: the oldest values train, the next validate, the newest test."""

from dataclasses import replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Split
from seqstudio.core.wording import listed
from seqstudio.readers.tables.series import Table

LEAST_VALUES, LEAST_VALUES_WITHOUT_TEST = 24, 12


def split_by_time(
    table: Table, validation_share: float, test_share: float, monitor: Monitor
) -> Split[Table]:
    """With no test share, validation takes the newest values."""
    horizon = table.horizon or table.usual_horizon
    least = LEAST_VALUES if test_share else LEAST_VALUES_WITHOUT_TEST
    train, validation, test, short = [], [], [], []
    for series in table.series:
        # Counted in known values, so that a long gap cannot empty a part.
        known = np.append(np.flatnonzero(~np.isnan(series.values)), len(series.values))
        count = len(known) - 1
        if count < least:
            short.append(series.name)
            continue
        checked, tested = (
            max(round(share * count), min(horizon, count // 5)) if share else 0
            for share in (validation_share, test_share)
        )
        middle, late = int(known[count - tested - checked]), int(known[count - tested])
        oldest = series.values[: known[count - tested - checked - 1] + 1]
        train.append(replace(series, values=oldest, scored_from=None))
        validation.append(replace(series, values=series.values[:late], scored_from=middle))
        test.append(replace(series, scored_from=late))
    if not train:
        raise UserError(
            f"That is too little data to train a network: a series needs at least "
            f"{least} values. Auto works with fewer."
        )
    if short:
        monitor.notice(f"Too short to train on: {listed(short)}.")
    return Split(table.only(train), table.only(validation), table.only(test))


def earlier_fold(split: Split[Table], fold: int, folds: int) -> Split[Table]:
    """The later half of what precedes the test is cut into folds. Each trains on its own past."""
    train, validation = [], []
    for series in split.validation.series:
        known = np.append(np.flatnonzero(~np.isnan(series.values)), len(series.values))
        half = (len(known) - 1) // 2
        if half < folds:
            raise UserError(f"{series.name} is too short for {folds} folds. Use fewer.")
        start, end = (len(known) - 1 - half * (folds - fold - side) // folds for side in (0, 1))
        train.append(
            replace(series, values=series.values[: known[start - 1] + 1], scored_from=None)
        )
        validation.append(
            replace(series, values=series.values[: known[end]], scored_from=int(known[start]))
        )
    return Split(split.train.only(train), split.validation.only(validation), split.test)
