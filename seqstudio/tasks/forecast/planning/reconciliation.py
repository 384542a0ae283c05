"""Reconciliation: moving the series' forecasts towards those of their totals, by least squares.

A total shows a trend or a season that noise hides in each of its parts. So totals are forecast as
series of their own, and each series takes a share of what they add or take away. A total knows
nothing of its parts' prices and promotions, so all this is done with their effects taken out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import MarkedSpan, Series, Table
from seqstudio.tasks.forecast.effects import Effects
from seqstudio.tasks.forecast.forecaster import Forecaster, Rule
from seqstudio.tasks.forecast.intermittent import comes_at_random
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy, limits, summed
from seqstudio.tasks.forecast.planning.plan import Node
from seqstudio.tasks.forecast.results import (
    POINT,
    Bands,
    Case,
    Forecast,
    ForecastRequest,
    mase_scale,
    sort_bands,
)

# With many keys, totals far outnumber series. Past this many, the narrowest are only added up.
_MAX_TOTALS = 1000
_MIN_VALUES = 8
# A closed day says nothing of what would have been sold on it.
_MIN_FACTOR = 0.05
# The errors of estimated effects pile up in a total, so such series move only part of the way.
_SHARE_WITH_DRIVERS = 0.5


def reconciled(
    method: Forecaster,
    request: ForecastRequest,
    hierarchy: Hierarchy,
    parts: Sequence[Forecast],
    baselines: Sequence[Series],
    effects: Mapping[Series, Effects],
    known: Mapping[Node, Bands],
    monitor: Monitor,
) -> tuple[list[Forecast], dict[Node, Bands]]:
    """The series' forecasts once reconciled, and the totals' own, of which some may be `known`.

    `baselines` are the series' cleaned histories, without their drivers' effects.
    """
    table = hierarchy.table
    # A rule's forecasts add up as they are, and a network knows only the series that it learned.
    if isinstance(method, Rule) or not method.runs_on_cluster or not hierarchy.totals:
        return list(parts), {}
    established = _established(table, parts)
    if not (groups := _groups(hierarchy, established)):
        return list(parts), {}
    totals = {
        node: _total(hierarchy.name(node), [baselines[index] for index in members], request)
        for node, members in groups.items()
    }
    own = {node: known[node] for node in totals if node in known}
    if wanted := [node for node in totals if node not in own]:
        monitor.phase("Forecasting the totals")
        asked = replace(
            request,
            table=table.only(list(totals.values())),
            series=[totals[node] for node in wanted],
            backtest=False,
        )
        made = method.predict(asked, monitor.quiet())
        own |= {node: each.bands for node, each in zip(wanted, made, strict=True)}

    sums = hierarchy.sums[[hierarchy.index[node] for node in totals]] @ diags_array(
        established * 1.0
    )
    # Chosen on earlier quarters of Australian tourism, over the squared change and equal weights.
    variances = [
        mase_scale(each.history(), table.season) for each in (*totals.values(), *baselines)
    ]
    points, factors = np.stack([_without_drivers(each, effects[each.series]) for each in parts], 1)
    wanted_sums = np.array([own[node][POINT] for node in totals])
    changes = factors * (least_squares(points, wanted_sums, sums, np.array(variances)) - points)
    changes[[bool(each.series.covariates) for each in parts]] *= _SHARE_WITH_DRIVERS
    return [_moved(each, change) for each, change in zip(parts, changes, strict=True)], own


def least_squares(
    points: np.ndarray, totals: np.ndarray, sums: csr_array, variances: np.ndarray
) -> np.ndarray:
    """The series' points, (series, steps), that come nearest to their own and to the totals'.

    `sums` is (totals, series). `variances` has those of the totals, then those of the series: the
    larger one is, the further that forecast may be moved.
    """
    variances = np.maximum(variances / (variances.max() or 1), 1e-12)
    weighted = sums @ diags_array(variances[len(totals) :])
    system = (weighted @ sums.T).toarray() + np.diag(variances[: len(totals)])
    return points + weighted.T @ np.linalg.solve(system, totals - sums @ points)


def _established(table: Table, parts: Sequence[Forecast]) -> np.ndarray:
    """Which series have a history that speaks for their future.

    The others are left out of the totals' own forecasts, which would smooth away a launch, a
    closure or a new level, and keep the forecast that they have. So do slow movers, which gain
    nothing.
    """
    cycles = max(2 * table.season, _MIN_VALUES)
    least = min(cycles, max(len(each.series.values) for each in parts))

    def is_established(forecast: Forecast) -> bool:
        series = forecast.series
        starts = [each.start for each in forecast.anomalies if each.kind == "change of level"]
        starts += [each.start for each in series.marks if each.typical]
        changed = any(start > series.end - cycles for start in starts)
        if changed or series.stopped or series.kind == "running total":
            return False
        whole = Case(series, len(series.values), 1)
        return whole.origin >= least and not comes_at_random(table, whole)

    return np.array([is_established(each) for each in parts])


def _groups(hierarchy: Hierarchy, established: np.ndarray) -> dict[Node, np.ndarray]:
    """The totals to forecast, each with its established series. No two have the same."""
    first_with: dict[bytes, tuple[Node, np.ndarray]] = {}
    for node in hierarchy.totals:
        members = hierarchy.members[node]
        if len(members := members[established[members]]) > 1:
            first_with.setdefault(members.tobytes(), (node, members))
    return dict(list(first_with.values())[:_MAX_TOTALS])


def _total(name: str, typical: Sequence[Series], request: ForecastRequest) -> Series:
    """The sum of cleaned series. It is the same object each time, to keep its cached forecasts."""
    total = summed(name, typical, request.table.season)
    total = replace(total, marks=(MarkedSpan(total.first, total.end, typical=True),))
    return request.cache.setdefault((summed, name, total.values.tobytes()), total)


def _without_drivers(forecast: Forecast, effects: Effects) -> np.ndarray:
    """The points as they would be with usual drivers, and what the drivers multiply them by."""
    points = forecast.bands[POINT]
    planned = effects.by_step[-len(points) :]
    if not effects.proportional:
        return np.array([points - planned, np.ones(len(points))])
    return np.array([points / np.maximum(planned, _MIN_FACTOR), planned])


def _moved(forecast: Forecast, change: np.ndarray) -> Forecast:
    """The forecast with its bands moved along. One that reached a bound still does."""
    low, high = limits(forecast.series)
    at_a_bound = np.isin(forecast.bands, (low, high))
    at_a_bound[POINT] = False
    moved = np.where(at_a_bound, forecast.bands, forecast.bands + change)
    return replace(forecast, bands=sort_bands(moved.clip(low, high)))
