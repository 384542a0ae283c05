"""Forecasting many series on a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from seqstudio.core.cluster import connected, first_done
from seqstudio.core.jobs import Monitor, Notice
from seqstudio.data.tables.series import Series
from seqstudio.tasks.forecast.results import Forecast, ForecastRequest


def on_cluster(
    method: Any, request: ForecastRequest, batches: Sequence[Sequence[Series]], monitor: Monitor
) -> Iterator[list[Forecast]]:
    """Each batch's forecasts, in order. Every worker loads the method for itself."""
    with connected(request.cluster, monitor) as client:
        asked = (ForecastRequest(request.table.only(some), request.backtest) for some in batches)
        futures = [client.submit(_on_a_worker, method, each, pure=False) for each in asked]
        for place in monitor.track(range(len(batches)), "Forecasting on the cluster"):
            made, notices = first_done([futures[place]], monitor).result()
            for text in notices:
                monitor.notice(f"On a worker: {text}")
            # A series is known by its identity, which does not survive the journey.
            yield [replace(f, series=s) for f, s in zip(made, batches[place], strict=True)]


def _on_a_worker(method: Any, request: ForecastRequest) -> tuple[list[Forecast], list[str]]:
    events: list[Any] = []
    made = method.ready(Monitor(events.append)).predict(request, Monitor())
    return made, [event.text for event in events if isinstance(event, Notice)]
