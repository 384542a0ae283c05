"""The Export button. Saving has its own lane, so that nothing done meanwhile cancels it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from seqstudio.core.export import Row, write_rows
from seqstudio.core.jobs import Failed, Monitor, Outcome
from seqstudio.tasks.forecast.export import forecast_rows, repaired_rows
from seqstudio.tasks.forecast.results import ForecastRequest
from seqstudio.tasks.models import open_model
from seqstudio.ui.dialogs import choose_target
from seqstudio.ui.widgets.activity import Activity
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import menu_button, row
from seqstudio.ui.widgets.plot import Plot
from seqstudio.ui.workers import Runner

Rows = Callable[[str, ForecastRequest, Monitor], Iterable[Row]]


def _forecasts(method: str, request: ForecastRequest, monitor: Monitor) -> Iterable[Row]:
    model = open_model(method, "forecast", monitor)
    return forecast_rows(model.apply(replace(request, backtest=False), monitor))


def _repaired(_method: str, request: ForecastRequest, _monitor: Monitor) -> Iterable[Row]:
    return repaired_rows(request.table)


class Exporter(QWidget):
    def __init__(
        self, banner: Banner, plot: Plot, current: Callable[[], tuple[str, ForecastRequest]]
    ) -> None:
        super().__init__()
        self._banner, self._current = banner, current
        self.runner = Runner(self)
        self.button = menu_button("Export")
        self.menu = self.button.menu()
        for title, stem, rows in (
            ("Forecasts", "forecast", _forecasts),
            ("Repaired series", "repaired-series", _repaired),
        ):
            for kind, suffix in (("CSV", ".csv"), ("Excel workbook", ".xlsx")):
                self.menu.addAction(f"{title} as {kind}…", partial(self._save, stem + suffix, rows))
            self.menu.addSeparator()
        self.menu.addAction("Plot as PNG…", plot.save_png)
        self.menu.addAction("Plot as SVG…", plot.save_svg)
        self.button.setEnabled(False)
        activity = Activity(self.runner, keeps_its_room=False)
        activity.setFixedWidth(340)
        self.setLayout(row(activity, self.button))
        self.runner.ended.connect(self._ended)

    def _save(self, suggestion: str, rows: Rows) -> None:
        if not (target := choose_target(self, suggestion)):
            return
        method, request = self._current()

        def save(monitor: Monitor) -> None:
            made = rows(method, request, monitor)
            monitor.phase(f"Saving {target.name}")
            write_rows(target, made, monitor)

        self.menu.setEnabled(False)
        self.runner.run(save, lambda _: self._banner.show_note(f"Saved {target.name}."))

    def _ended(self, outcome: Outcome) -> None:
        self.menu.setEnabled(True)
        if isinstance(outcome, Failed):
            self._banner.show_failure(outcome)
