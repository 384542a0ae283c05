"""Forecast: a table in, a forecast out, with the evidence beside it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QApplication, QStackedWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import library_folder
from seqstudio.core.preferences import preferences
from seqstudio.data.export import Row, write_rows
from seqstudio.data.files import TABLE_SUFFIXES
from seqstudio.data.tables.series import Table
from seqstudio.models.pinned import CHRONOS
from seqstudio.models.registry import open_model, read_options_for
from seqstudio.tasks.forecast.planning.hierarchy import node_of
from seqstudio.tasks.forecast.planning.plan import Plan
from seqstudio.tasks.forecast.planning.planner import series_plan
from seqstudio.tasks.forecast.results import Analysis, ForecastRequest, forecast_rows, repaired_rows
from seqstudio.tasks.forecast.settings import ForecastReadOptions
from seqstudio.tasks.forecast.task import TASK, USES_CHRONOS
from seqstudio.ui.dialogs import choose_files, choose_target, file_filter, local_paths
from seqstudio.ui.page import UsePage
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.results import Results
from seqstudio.ui.panels.forecast.source import Source
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import DownloadOffer
from seqstudio.ui.widgets.basics import (
    STRETCH,
    DropZone,
    button,
    column,
    combo,
    delayed,
    frame,
    label,
    row,
    side_card,
)
from seqstudio.ui.widgets.exporter import Exporter
from seqstudio.ui.widgets.form import SettingsForm

_DECLINED = "forecast/chronos-declined"
_IDLE_MILLISECONDS = 500
_CHRONOS_USERS = {spec.name: spec for spec in TASK.models if USES_CHRONOS in spec.capabilities}

_Rows = Callable[[str, ForecastRequest, Monitor], Iterable[Row]]


class ForecastPage(UsePage):
    """The Use page of the forecast task."""

    def __init__(self) -> None:
        super().__init__("forecast")
        self.table: Table | None = None
        self._cache: dict[Any, Any] = {}
        self._shown: object = None
        self.source = Source(self)
        self.open_plan = OpenPlan(self)
        self.results = Results(self.open_plan, self.banner, self.source)
        self.offer = DownloadOffer(CHRONOS)
        self.series = combo("Series")
        self._series_block = frame(column(label("Series", "heading"), self.series, gap=6))
        self._series_block.hide()
        self.horizon = SettingsForm(ForecastReadOptions, ["horizon"])
        self.without_chronos = label(
            "This is without Chronos-2, which is not downloaded.", wrap=True
        )
        getter = button("Get Chronos-2…", partial(self._offer_chronos, asked=True))
        self._chronos_block = frame(column(self.without_chronos, getter, gap=6))
        self._chronos_block.hide()
        self.sample_button = button("Try a sample", self._load_sample)
        self.exporter = self._make_exporter()
        self._stack = QStackedWidget()
        self._stack.addWidget(
            DropZone(
                "chart-line",
                "Drop a CSV or Excel file here",
                "Or paste cells. It needs a column of numbers, and ideally one of dates.",
                self.sample_button,
            )
        )
        self._stack.addWidget(frame(column(self.results, margin=10), "card"))
        options = (self._series_block, column(self.horizon, self.source.inputs, gap=6))
        about = (self.picker.about, self._chronos_block)
        self._choices = frame(column(self.picker, *options, *about, gap=10))
        self._reading = frame(column(label("How the file is read", "heading"), self.source.reading))
        self._reading.hide()
        side = side_card(column(self._choices, self._reading, STRETCH), 270)
        self.lay_out(
            column(self.offer, (row((self._stack, 1), side, gap=12), 1), gap=10),
            self.exporter,
            button("Paste", self.paste),
            button("Open table…", self._choose, "primary", "folder-open-outline"),
        )
        self._idle = delayed(self, _IDLE_MILLISECONDS, self._warm_up)
        self._connect()

    def _make_exporter(self) -> Exporter:
        exporter = Exporter(self.banner, {})
        for title, stem, rows in (
            ("Forecasts", "forecast", _forecasts),
            ("Repaired series", "repaired-series", _repaired),
        ):
            for kind, suffix in (("CSV", ".csv"), ("Excel workbook", ".xlsx")):
                save = partial(self._export, stem + suffix, rows)
                exporter.menu.addAction(f"{title} as {kind}…", save)
            exporter.menu.addSeparator()
        exporter.menu.addAction("Plot as PNG…", self.results.plot.save_png)
        exporter.menu.addAction("Plot as SVG…", self.results.plot.save_svg)
        return exporter

    def _connect(self) -> None:
        self.series.currentIndexChanged.connect(self._show_series)
        self.horizon.changed.connect(self.run)
        self.picker.changed.connect(self._model_chosen)
        self.source.taken.connect(self._take)
        self.source.refused.connect(self._refused)
        self.results.currentChanged.connect(lambda: self._show_side())
        self.results.leaderboard.method_opened.connect(self.picker.select)
        self.offer.arrived.connect(self.run)
        self.offer.declined.connect(partial(remember, _DECLINED, True))
        self.runner.reported.connect(self.results.show_event)
        self.runner.ended.connect(lambda: self.results.show_unfinished())

    def open_paths(self, paths: Sequence[Path]) -> None:
        self.source.open(paths, self._model_needs())

    def paste(self) -> None:
        mime = QApplication.clipboard().mimeData()
        if mime and (paths := local_paths(mime)):
            self.open_paths(paths)
        elif mime and mime.text().strip():
            self.open_paths([self.source.keep_pasted(mime.text())])
        else:
            self.banner.show_error("The clipboard holds no cells. Copy some, then paste again.")

    def run(self) -> None:
        if self.table and not self.source.is_reading:
            self._show_series()

    def showEvent(self, event: QShowEvent) -> None:
        self._idle.start()

    @property
    def _chronos_need(self) -> Literal["required", "optional", ""]:
        """How far the chosen model needs Chronos-2, if that is not on disk."""
        if CHRONOS.on_disk or not (spec := _CHRONOS_USERS.get(self.picker.name)):
            return ""
        return "required" if CHRONOS in spec.files else "optional"

    @property
    def _method(self) -> str:
        """The model to run. Auto does without Chronos-2 until the user agrees to download it."""
        return "classical" if self._chronos_need == "optional" else self.picker.name

    def _request(self) -> ForecastRequest:
        assert self.table
        table = replace(self.table, **self.horizon.values())
        return ForecastRequest(table, cache=self._cache, cluster=preferences().cluster)

    def _show_series(self) -> None:
        if not self.table or self.source.is_reading:
            return
        self.source.go_back()
        self._shown = self._chosen()
        self.banner.clear()
        self.banner.add_notes(*self.table.repairs)
        self.open_plan.open(Plan("", totals=False), self.table)
        self.open_plan.select(node_of(self.table.series[self.series.currentIndex()]))
        self.results.clear_evidence()
        self._offer_chronos()
        self._analyse()

    def _analyse(self) -> None:
        name, request = self._method, self._request()
        series = request.table.series[self.series.currentIndex()]
        lacks_chronos = self._chronos_need == "required"
        self.exporter.button.setEnabled(not lacks_chronos)
        if lacks_chronos:
            self.runner.stop()
            self.open_plan.set_forecast(None, status="Chronos-2 has to be downloaded first.")
            return

        def work(monitor: Monitor) -> Analysis:
            from seqstudio.tasks.forecast.analysis import analyse

            return analyse(request, series, name, open_model(name, TASK, monitor), monitor)

        self.runner.run(
            work,
            lambda done: self.open_plan.set_forecast(series_plan(request.table, done.forecasts)),
        )

    def _export(self, suggestion: str, rows: _Rows) -> None:
        method, request = self._method, self._request()
        self.exporter.save(
            choose_target(self.banner, suggestion),
            lambda file, monitor: write_rows(file, rows(method, request, monitor), monitor),
        )

    def _take(self, table: Table, new_file: bool) -> None:
        self.table, self._cache = table, {}
        self.results.tabBar().setEnabled(True)
        chosen = self.series.currentText()
        with QSignalBlocker(self.series):
            self.series.clear()
            self.series.addItems([series.name for series in table.series])
            self.series.setCurrentIndex(max(0, self.series.findText(chosen)))
        self._series_block.setVisible(len(table.series) > 1)
        self.horizon.show_detected({"horizon": str(table.usual_horizon)})
        if new_file:
            self.horizon.reset()
            self.results.setCurrentIndex(0)
        self._stack.setCurrentIndex(1)
        self._show_side()
        self.run()

    def _chosen(self) -> object:
        return self._method, self.horizon.values(), self.series.currentIndex()

    def _refused(self) -> None:
        if self.source.shows_unread:
            self._stack.setCurrentIndex(1)
            self.results.tabBar().setEnabled(self.table is not None)
            self.results.setCurrentWidget(self.results.data)
        if not self.table:
            self._show_side(reading=True)
        elif self._shown != self._chosen():
            # What is on show was made with other choices, and must not pass for these.
            self.open_plan.set_forecast(None)

    def _show_side(self, reading: bool | None = None) -> None:
        reading = self.results.currentWidget() is self.results.data if reading is None else reading
        self._choices.setVisible(not reading)
        self._reading.setVisible(reading)

    def _model_needs(self) -> dict[str, Any]:
        try:
            return read_options_for(self.picker.name)
        except UserError:
            return {}  # Opening the model says what is wrong with it.

    def _model_chosen(self) -> None:
        self.source.fill_in(self._model_needs())
        self.run()

    def _offer_chronos(self, asked: bool = False) -> None:
        need = self._chronos_need
        self._chronos_block.setVisible(need == "optional")
        if need == "required":
            self.offer.offer("Chronos-2 is not on this computer yet.")
        elif need and (asked or not recall(_DECLINED, False)):
            self.offer.offer(
                "Auto is using the classical methods only. Chronos-2 makes it more accurate."
            )
        else:
            self.offer.withdraw()

    def _warm_up(self) -> None:
        """Load the libraries, which takes about as long as a person takes to find a file."""

        def load(monitor: Monitor) -> None:
            from seqstudio.tasks.forecast.analysis import warm_up

            warm_up(monitor)

        if self.isVisible() and not self.source.paths and not self.runner.busy:
            self.runner.run(load)

    def _choose(self) -> None:
        kinds = file_filter("Tables", (*TABLE_SUFFIXES, ".txt"))
        if paths := choose_files(self, "Open a table", kinds):
            self.open_paths(paths)

    def _load_sample(self) -> None:
        self.runner.run(
            lambda _monitor: TASK.write_sample(library_folder("samples")), self.open_paths
        )


def _forecasts(method: str, request: ForecastRequest, monitor: Monitor) -> Iterable[Row]:
    model = open_model(method, TASK, monitor)
    return forecast_rows(model.predict(replace(request, backtest=False), monitor))


def _repaired(_method: str, request: ForecastRequest, _monitor: Monitor) -> Iterable[Row]:
    return repaired_rows(request.table)
