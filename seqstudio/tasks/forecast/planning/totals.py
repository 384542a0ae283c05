"""The forecasts and backtests of totals, as sums of those of their series."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.options import HOLIDAYS
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.forecaster import ForecastCache, Forecaster
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy, limits, summed
from seqstudio.tasks.forecast.planning.plan import Node
from seqstudio.tasks.forecast.planning.sums import PastErrors, cross_correlation, sum_bands
from seqstudio.tasks.forecast.results import (
    HI80,
    LO80,
    POINT,
    Backtest,
    Bands,
    Case,
    Forecast,
    sort_bands,
)

# A total is tested if series that make up this much of it were, from one date. Other dates count
# if they have nearly as much of it.
_MIN_SHARE_TESTED, _LIKE_THE_BEST = 0.5, 0.8


def past_errors(hierarchy: Hierarchy, baselines: Sequence[Series]) -> dict[Node, PastErrors]:
    """Those of each series and total, from the series' histories without their drivers' effects."""
    table, errors = hierarchy.table, {}
    for node, members in hierarchy.members.items():
        own = [baselines[index] for index in members]
        history = summed("", own, table.season) if node.is_total else own[0]
        drivers = (each.column for index in members for each in table.series[index].covariates)
        errors[node] = PastErrors(history.values, table.seasons, bool(set(drivers) - {HOLIDAYS}))
    return errors


def sum_forecasts(
    hierarchy: Hierarchy,
    parts: Sequence[Forecast],
    past: Mapping[Node, PastErrors],
    monitor: Monitor,
) -> dict[Node, Forecast]:
    """The forecast of each total, from those of the table's series."""
    if not hierarchy.totals:
        return {}
    table, forecasts = hierarchy.table, {}
    lead = (parts[0].bands.shape[1] + 1) // 2
    errors = [past[node].ahead(lead) for node in hierarchy.leaves]
    for node in monitor.track(hierarchy.totals, "Adding up"):
        members, history = hierarchy.members[node], hierarchy.history(node)
        own = [parts[index] for index in members]
        bands = np.array([each.bands for each in own])
        widths = (bands[:, HI80] - bands[:, LO80]).mean(axis=1)
        measured = cross_correlation([errors[index] for index in members], widths)
        correlation = past[node].in_future(measured)
        total = Forecast(
            history, table.calendar, sum_bands(bands, correlation), {}, season=table.season
        )
        if all(each.tested for each in own):
            test = _backtest(table, own, correlation, monitor)
            reason = "" if test else "its series could not be tested on the same dates"
            total = replace(total, backtest=test, untested_reason=reason)
        forecasts[node] = replace(total, bands=sort_bands(total.bands.clip(*limits(history))))
    return forecasts


def _backtest(
    table: Table, parts: Sequence[Forecast], correlation: float, monitor: Monitor
) -> Backtest | None:
    """How the sums of the series' own past forecasts did, leaving out series that began since."""
    sizes = [float(np.abs(each.bands[POINT]).sum()) + 1e-300 for each in parts]
    tested: Counter[int] = Counter()
    for each, size in zip(parts, sizes, strict=True):
        origins = each.backtest.origins if each.backtest else ()
        tested.update({each.series.first + origin: size for origin in origins})
    most = max(tested.values(), default=0)
    if most < _MIN_SHARE_TESTED * sum(sizes):
        return None
    positions = sorted(each for each, size in tested.items() if size >= _LIKE_THE_BEST * most)
    # No forecast from those dates could have known of a product that came later.
    parts = [each for each in parts if each.series.first < positions[0]]
    typical = [replace(each.series, values=each.typical) for each in parts]
    total, horizon = summed("", typical, table.season), parts[0].bands.shape[1]
    cases = [Case(total, position - total.first, horizon) for position in positions]
    method = _SumOfBacktests(tuple(parts), correlation)
    return ForecastCache(table, monitor, {}).backtest(method, cases)


@dataclass(frozen=True)
class _SumOfBacktests(Forecaster):
    """Adds up past forecasts. A series that has none from a date repeats its last value."""

    parts: tuple[Forecast, ...]
    correlation: float

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        made = []
        for series, origin, horizon in cases:
            bands = [_past_bands(each, series.first + origin, horizon) for each in self.parts]
            made.append(sum_bands(np.array(bands), self.correlation))
        return made


def _past_bands(part: Forecast, position: int, horizon: int) -> Bands:
    origin, test = position - part.series.first, part.backtest
    if test and origin in test.origins:
        return test.forecasts[test.origins.index(origin)][:, :horizon]
    running = origin > 0 and not (part.series.stopped and position >= part.series.end)
    return np.full((len(part.bands), horizon), part.series.history(origin)[-1] if running else 0)
