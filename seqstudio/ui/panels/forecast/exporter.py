"""Saving forecasts, repaired series and the plot."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from seqstudio.core.jobs import Monitor
from seqstudio.data.export import Row, write_rows
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.forecast.export import forecast_rows, repaired_rows
from seqstudio.tasks.forecast.results import ForecastRequest
from seqstudio.ui.dialogs import choose_target
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.exporter import Exporter
from seqstudio.ui.widgets.plot import Plot

Rows = Callable[[str, ForecastRequest, Monitor], Iterable[Row]]


def _forecasts(method: str, request: ForecastRequest, monitor: Monitor) -> Iterable[Row]:
    model = open_model(method, get_task("forecast"), monitor)
    return forecast_rows(model.predict(replace(request, backtest=False), monitor))


def _repaired(_method: str, request: ForecastRequest, _monitor: Monitor) -> Iterable[Row]:
    return repaired_rows(request.table)


class ForecastExporter(Exporter):
    def __init__(
        self, banner: Banner, plot: Plot, current: Callable[[], tuple[str, ForecastRequest]]
    ) -> None:
        super().__init__(banner, {})
        self._current = current
        for title, stem, rows in (
            ("Forecasts", "forecast", _forecasts),
            ("Repaired series", "repaired-series", _repaired),
        ):
            for kind, suffix in (("CSV", ".csv"), ("Excel workbook", ".xlsx")):
                self.menu.addAction(f"{title} as {kind}…", partial(self._save, stem + suffix, rows))
            self.menu.addSeparator()
        self.menu.addAction("Plot as PNG…", plot.save_png)
        self.menu.addAction("Plot as SVG…", plot.save_svg)

    def _save(self, suggestion: str, rows: Rows) -> None:
        method, request = self._current()
        self.save(
            choose_target(self.banner, suggestion),
            lambda file, monitor: write_rows(file, rows(method, request, monitor), monitor),
        )
