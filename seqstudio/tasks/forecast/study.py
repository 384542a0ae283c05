"""All that the window shows of a series, worked out in the order that people want it."""

from dataclasses import replace
from importlib import import_module

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.core.processes import prepare_workers
from seqstudio.data.tables.series import Series
from seqstudio.data.text import decode
from seqstudio.models.pinned import CHRONOS
from seqstudio.tasks.forecast.auto import Auto
from seqstudio.tasks.forecast.chronos import load_chronos
from seqstudio.tasks.forecast.classical import ETS, load_library
from seqstudio.tasks.forecast.diagnostics import diagnose
from seqstudio.tasks.forecast.forecaster import Bench, Forecaster
from seqstudio.tasks.forecast.leaderboard import leaderboard
from seqstudio.tasks.forecast.results import Draft, ForecastRequest


def load_engines(monitor: Monitor) -> None:
    prepare_workers(load_library)
    import_module("seqstudio.data.tables.reader")
    decode(b"Date,Value", "")  # The encoding detector loads its tables at the first call.
    if CHRONOS.on_disk:
        load_chronos(monitor)


def study(
    request: ForecastRequest, series: Series, name: str, method: Forecaster, monitor: Monitor
) -> None:
    """Reports a draft, the forecast, its backtest, patterns, rivals and the other series."""
    table, alone = request.table, replace(request, series=[series])
    if isinstance(method, Auto):
        [draft] = ETS.predict(replace(alone, backtest=False), monitor.quiet())
        if not draft.replaced:  # It would be shown under the name of ETS.
            monitor.report(Partial(Draft(draft)))
    method.predict(alone, monitor)
    if (key := (diagnose, series)) not in request.memo:
        request.memo[key] = diagnose(table, series)
    monitor.report(Partial(request.memo[key]))

    def compare(slow: bool) -> None:
        bench = Bench(table, monitor, request.memo)
        for standing in leaderboard(bench, series, name, method, slow):
            monitor.report(Partial(standing))

    compare(slow=False)
    others = [each for each in table.series if each is not series]
    if others:
        method.predict(replace(request, series=others, backtest=False), monitor)
    compare(slow=True)
    if others:
        method.predict(replace(request, series=others), monitor)
