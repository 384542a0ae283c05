"""The evidence beside a forecast: a leaderboard of methods, and the series' own patterns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd

from seqstudio.core.executor import map_in_workers, warm_workers
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.tables.series import Series, Table, interpolated
from seqstudio.data.text import decode
from seqstudio.models.pinned import CHRONOS
from seqstudio.tasks.forecast.adjustment import mean_cycle
from seqstudio.tasks.forecast.auto import Auto
from seqstudio.tasks.forecast.classical import ETS, import_statsforecast, stl_options
from seqstudio.tasks.forecast.cleaning import RECENT_VALUES, Cleaner
from seqstudio.tasks.forecast.forecaster import ForecastCache, Forecaster
from seqstudio.tasks.forecast.methods import ready_method
from seqstudio.tasks.forecast.results import (
    Analysis,
    Anomaly,
    Diagnostics,
    Draft,
    Findings,
    Forecast,
    ForecastRequest,
    LeaderboardRow,
)
from seqstudio.tasks.forecast.task import TASK, USES_CHRONOS

# The quickest first, since rows are shown as they come.
_QUICK = (
    *("naive", "seasonal-naive", "drift", "moving-average"),
    *("ets", "theta", "ces", "mstl", "classical", "chronos-2", "auto"),
)
_SLOW = ("sarima",)
_NEED_CHRONOS = [spec.name for spec in TASK.models if USES_CHRONOS in spec.capabilities]
_MIN_LAGS, _MAX_LAGS = 24, 400


def warm_up(monitor: Monitor) -> None:
    """Load what a first forecast in the window would wait for."""
    warm_workers(import_statsforecast)
    import_module("seqstudio.data.tables.reader")
    decode(b"Date,Value", "")  # The encoding detector loads its tables at the first call.
    if CHRONOS.on_disk:
        Auto().prepared(monitor)


def forecast_first(
    request: ForecastRequest, series: Series, method: Forecaster, monitor: Monitor
) -> Forecast:
    """One series' forecast. A draft, and the forecast without its backtest, are reported early."""
    alone = replace(request, series=[series])
    if isinstance(method, Auto):
        [draft] = ETS.predict(replace(alone, backtest=False), monitor.quiet())
        if not draft.replaced:  # It would be shown under the name of ETS.
            monitor.report(Partial(Draft(draft)))
    method.predict(replace(alone, backtest=False), monitor)
    return method.predict(alone, monitor)[0]


def analyse(
    request: ForecastRequest,
    series: Series,
    name: str,
    method: Forecaster,
    monitor: Monitor,
    slow: bool = True,
) -> Analysis:
    """A series' forecast and evidence, then any others' forecasts. Each is reported early."""
    table, forecasts = request.table, [forecast_first(request, series, method, monitor)]
    wanted = table.series if request.series is None else request.series
    others = replace(request, series=[each for each in wanted if each is not series])
    if (key := (diagnose, series)) not in request.cache:
        # The small workers have statsmodels loaded, which the window can then do without.
        work = partial(diagnose, table.only([]), anomalies=forecasts[0].anomalies)
        [request.cache[key]] = map_in_workers(work, [series], monitor)
    monitor.report(Partial(request.cache[key]))
    cache = ForecastCache(table, monitor, request.cache)
    rows = list(leaderboard(cache, series, name, method, slow=False))
    if others.series:
        method.predict(replace(others, backtest=False), monitor)
    if slow:
        rows += leaderboard(cache, series, name, method, slow=True)
    if others.series:
        forecasts += method.predict(others, monitor)
    return Analysis(forecasts, request.cache[key], rows)


def leaderboard(
    cache: ForecastCache, series: Series, name: str, method: Forecaster, slow: bool
) -> Iterator[LeaderboardRow]:
    """The backtests of `method` and the quick methods, or else of the slow ones.

    `method` sets the windows, so that a trained model meets no value that it has seen.
    """
    if not (cases := cache.backtest_cases(method, series)):
        return
    if method == ready_method("classical"):
        name = "classical"
    names = [
        other
        for other in (_SLOW if slow else _QUICK)
        if other != name and (CHRONOS.on_disk or other not in _NEED_CHRONOS)
    ]
    for each in cache.monitor.track(names if slow else [name, *names], "Comparing methods"):
        candidate = method if each == name else ready_method(each)
        candidate = candidate.prepared(cache.monitor)
        test = cache.backtest(candidate, cases)
        given = [cache.as_given(candidate, case) for case in cases]
        seconds = sum(cache.seconds(candidate, case) for case in given) / len(cases)
        row = LeaderboardRow(each, test, seconds)
        cache.monitor.report(Partial(row))
        yield row


def diagnose(
    table: Table, series: Series, anomalies: Sequence[Anomaly] | None = None
) -> Diagnostics:
    """Decompose a series. Its anomalies are found here if they are not given."""
    from statsmodels.tsa.stattools import acf

    if anomalies is None:
        anomalies = Cleaner(table, {}).clean(series).findings.anomalies
    passing = [replace(a, set_aside=True) for a in anomalies if a.kind != "change of level"]
    typical = Findings(series, table.calendar, anomalies=passing).typical
    start = max(0, len(series.values) - RECENT_VALUES)
    recent = series.history()[start:]
    unit = np.abs(recent).max() or 1
    values = recent / unit
    seasons = [season for season in table.seasons if len(values) >= 2 * season]
    # Estimated with an anomaly in it, the season would echo that in every other cycle.
    trend, season = _decompose(table, series, interpolated(typical)[start:] / unit, seasons)
    remainder = values - trend - season
    lags = min(max(_MIN_LAGS, 2 * table.season + 2), _MAX_LAGS, len(values) // 2)
    every = series.values[~np.isnan(series.values)]
    return Diagnostics(
        series.positions(start),
        trend * unit,
        season * unit,
        remainder * unit,
        acf(values, nlags=lags)[1:] if np.ptp(values) else np.zeros(lags),
        _histogram(every),
        np.array([at - series.first for a in passing for at in range(a.start, a.stop)], int),
    )


def _decompose(
    table: Table, series: Series, values: np.ndarray, seasons: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    from statsmodels.tsa.seasonal import MSTL

    positions = series.positions()[-len(values) :]
    season = np.zeros(len(values))
    for each in seasons:
        if len(values) >= 4 * each and table.calendar.cycle_length(each) == each:
            season += (
                MSTL(values - season, periods=[each], stl_kwargs=stl_options(each)).fit().seasonal
            )
        else:
            phases = table.calendar.phases(positions, each, series.end)
            season += mean_cycle(values - season, phases, each).whole
    span = max(max(seasons, default=0) | 1, 7)
    middle = pd.Series(values - season).rolling(span, 1, center=True).median()
    return middle.rolling(span // 2 | 1, 1, center=True).mean().to_numpy(), season


def _histogram(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = values.min(), values.max()
    margin = 0 if high - low > 1e-9 * abs(high) else abs(high) / 20 or 0.5
    bins = int(np.clip(np.sqrt(len(values)) * 1.5, 5, 60))
    return np.histogram(values, bins, (low - margin, high + margin))
