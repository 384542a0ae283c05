"""From rows with a label and a calendar position to series."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.readers.tables.options import TableReading
from seqstudio.readers.tables.series import Covariate, Series
from seqstudio.readers.tables.sheet import TOTAL

LEAST_VALUES = 3
_MOST_POSITIONS = 50_000_000


@dataclass(frozen=True)
class Rows:
    """Arrays of one length. `covariates` are encoded, and grouped by the column they came from."""

    labels: np.ndarray
    positions: np.ndarray
    values: Mapping[str, np.ndarray]
    covariates: Mapping[str, Mapping[str, np.ndarray]]


def gather(
    rows: Rows, kept: np.ndarray, options: TableReading, repairs: list[str], monitor: Monitor
) -> list[Series]:
    """A series for each label and column of values, from the rows whose indices are `kept`."""
    grouped = pd.Series(kept).groupby(rows.labels[kept], sort=False).indices
    groups = [(str(label), kept[grouped[label]]) for label in pd.unique(rows.labels[kept])]
    spans = sum(np.ptp(rows.positions[own]) for _, own in groups)
    if spans * len(rows.values) > _MOST_POSITIONS:
        raise UserError("The times are too far apart for their step. Look for a mistyped date.")
    measured = np.any([~np.isnan(numbers[kept]) for numbers in rows.values.values()], axis=0)
    end = rows.positions[kept][measured].max(initial=rows.positions.min())
    series, short = [], []
    for label, own in monitor.track(groups, "Building the series"):
        first = int(rows.positions[own].min())
        places = rows.positions[own] - first
        drivers = {
            column: {name: _combined(places, each[own], "mean") for name, each in encoded.items()}
            for column, encoded in rows.covariates.items()
        }
        # Where rows are events that get added up, a period with no row had no event.
        events = options.combine == "sum" and (
            options.step != "auto" or (np.bincount(places) > 1).mean() > 0.1
        )
        for column, numbers in rows.values.items():
            name = ": ".join(filter(None, [label, column * (len(rows.values) > 1 or not label)]))
            values = _combined(places, numbers[own], options.combine)
            if (events or options.gaps == "zero") and end >= first:
                values = np.pad(np.nan_to_num(values), (0, max(0, end + 1 - first - len(values))))
                values = values[: end + 1 - first]
            known = np.flatnonzero(~np.isnan(values))
            if len(known) < LEAST_VALUES:
                short.append(name)
                continue
            start, stop = int(known[0]), int(known[-1]) + 1
            covariates = tuple(
                Covariate(key, source, each[start:], max(0, _filled_length(each) - stop))
                for source, encoded in drivers.items()
                for key, each in encoded.items()
                if source != column and _filled_length(each) > start
            )
            series.append(Series(name, values[start:stop], first + start, covariates))
    if not series:
        raise UserError(
            f"That is too little data: a forecast needs at least {LEAST_VALUES} values."
        )
    if short:
        repairs.append(f"Left out for having under {LEAST_VALUES} values: {listed(short)}.")
    return _without_totals(series, repairs) if len(rows.values) == 1 else series


def with_covariate(series: Series, name: str, values: np.ndarray, first: int) -> Series:
    """Add a covariate that is known for all of `values`, which start at position `first`."""
    own = values[series.first - first :]
    added = Covariate(name, name, own, len(own) - len(series.values))
    return replace(series, covariates=(*series.covariates, added))


def _combined(places: np.ndarray, numbers: np.ndarray, how: str) -> np.ndarray:
    sums, counts = (
        np.bincount(places, np.nan_to_num(numbers)),
        np.bincount(places, numbers == numbers),
    )
    return np.where(counts > 0, sums if how == "sum" else sums / np.maximum(counts, 1), np.nan)


def _filled_length(values: np.ndarray) -> int:
    return int(np.flatnonzero(~np.isnan(values)).max(initial=-1)) + 1


def _without_totals(series: list[Series], repairs: list[str]) -> list[Series]:
    """Rows labelled as a total, among rows for each shop or region."""
    totals = [each for each in series if any(map(TOTAL.fullmatch, each.name.split(" / ")))]
    parts = [each for each in series if each not in totals]
    if len(parts) < 2 or not totals:
        return series
    largest = max(np.nansum(np.abs(each.values)) for each in parts)
    # A shop can be called “Total Wine”. A true total is no smaller than its parts.
    totals = [each for each in totals if np.nansum(np.abs(each.values)) >= largest]
    if totals:
        repairs.append(f"Left out as totals: {listed(each.name for each in totals)}.")
    return [each for each in series if each not in totals]
