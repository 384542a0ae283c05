"""Forecasts and repaired series as rows, for CSV and for workbooks."""

from collections.abc import Iterator, Sequence

import numpy as np

from seqstudio.data.export import Row
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.results import COLUMNS, Forecast, in_words


def forecast_rows(forecasts: Sequence[Forecast]) -> Iterator[Row]:
    """A row for each step. If a rule stood in for the method anywhere, a last column says so."""
    noted = any(each.replaced for each in forecasts)
    yield "series", "time", *COLUMNS, *(["note"] if noted else [])
    for each in forecasts:
        note = [in_words(each.fallbacks) or None] if noted else []
        steps = zip(each.calendar.labels(each.positions), each.bands.T.tolist(), strict=True)
        yield from ((each.series.name, time, *numbers, *note) for time, numbers in steps)


def repaired_rows(table: Table) -> Iterator[Row]:
    """The series as the methods get them, with each filled value marked."""
    yield "series", "time", "value", "filled"
    for each in table.series:
        times, filled = table.calendar.labels(each.positions()), np.isnan(each.values).tolist()
        steps = zip(times, each.history().tolist(), filled, strict=True)
        yield from ((each.name, time, value, "yes" if gap else None) for time, value, gap in steps)
