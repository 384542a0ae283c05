"""Forecast: a table in, a plotted forecast out, with its error beside seasonal naive."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStackedWidget

from seqstudio.core.jobs import Failed, Monitor, Outcome
from seqstudio.core.paths import stored
from seqstudio.core.wording import figure
from seqstudio.library.catalogue import title_of
from seqstudio.readers.files import TABLE_SUFFIXES
from seqstudio.readers.tables.options import TableReading
from seqstudio.readers.tables.series import Table
from seqstudio.tasks.forecast.results import Errors, Forecast, ForecastRequest
from seqstudio.tasks.forecast.settings import ForecastReading
from seqstudio.ui.dialogs import choose_files, file_filter
from seqstudio.ui.panels.forecast_plot import ForecastPlot
from seqstudio.ui.panels.use_page import UsePage
from seqstudio.ui.widgets.basics import Fold, button, column, combo, frame, label
from seqstudio.ui.widgets.drop_zone import DropZone
from seqstudio.ui.widgets.form import SettingsForm
from seqstudio.ui.widgets.table import ROW_HEIGHT, TextTable

_TESTING = "Testing the method on past windows…"
_LEAST_HEIGHT_FOR_TABLE = 420
_ERROR_HEADINGS = ("Walk-forward error", "MAE", "RMSE", "MASE", "In 80% band", "In 95% band")


class ForecastPage(UsePage):
    def __init__(self) -> None:
        super().__init__("forecast")
        self.table: Table | None = None
        self._paths: Sequence[Path] = ()
        self._before_drop: tuple[Sequence[Path], dict[str, Any]] | None = None
        self.plot = ForecastPlot(self.banner)
        self.verdict = label(role="heading", wrap=True)
        self.errors = TextTable("Walk-forward error")
        self.errors.setFixedHeight(3 * ROW_HEIGHT + 2)
        self.errors.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.series = combo("Column")
        self.series.setPlaceholderText("No table yet")
        self.series.setEnabled(False)
        self.horizon = SettingsForm(ForecastReading, ["horizon"])
        self.reading = SettingsForm(TableReading, TableReading.model_fields)
        self.summary = label(role="muted", wrap=True)
        self.sample_button = button("Try a sample", self._load_sample)
        self.save_button = button("Save forecast…", self.plot.save_csv)
        self.save_button.setEnabled(False)
        self._stack = QStackedWidget()
        self._stack.addWidget(
            DropZone(
                "chart-line",
                "Drop a CSV or Excel file here",
                "It needs a column of numbers, and ideally one of dates.",
                self.sample_button,
            )
        )
        self._stack.addWidget(
            frame(column((self.plot, 1), self.verdict, self.errors, gap=4, margin=12), "card")
        )
        options = [
            frame(column(label("Column", "heading"), self.series, gap=6)),
            self.horizon,
            self.summary,
            Fold("How the file is read", self.reading),
        ]
        opener = button("Open table…", self._choose, "primary", "folder-open-outline")
        self.lay_out_with_options(column(self._stack), options, self.save_button, opener)
        self.series.currentIndexChanged.connect(self.run)
        self.horizon.changed.connect(self.run)
        self.picker.changed.connect(self.run)
        self.reading.changed.connect(self._read)
        self.banner.answered.connect(self._answer)
        self.runner.ended.connect(self._ended)

    def open_paths(self, paths: Sequence[Path]) -> None:
        if self.table and not self._before_drop:
            self._before_drop = self._paths, self.reading.values() | self.horizon.values()
        self._paths = paths
        self.reading.reset()
        self.horizon.reset()
        self._read()

    def run(self) -> None:
        if not self.table:
            return
        series = self.table.series[self.series.currentIndex()]
        self.banner.clear()
        for repair in self.table.repairs:
            self.banner.add_note(repair)
        self.plot.show_series(series, self.table.calendar, self.table.time_column)
        self.verdict.setText(" ")
        self.errors.fill(_ERROR_HEADINGS, [], wide=(0,), numeric=range(1, 6))
        self.save_button.setEnabled(False)
        table = replace(self.table.only([series]), **self.horizon.values())
        self.apply(ForecastRequest(table), self._show_tested)

    def show_partial(self, value: Forecast) -> None:
        self.plot.show_forecast(value)
        self.verdict.setText(_TESTING)
        self.save_button.setEnabled(True)

    def resizeEvent(self, event: QResizeEvent) -> None:
        # Beside the training dock the plot needs the room, and the verdict has the main figures.
        self.errors.setVisible(self.height() >= _LEAST_HEIGHT_FOR_TABLE)

    def _show_tested(self, results: list[Forecast]) -> None:
        (forecast,) = results
        self.plot.show_forecast(forecast)
        self.verdict.setText(forecast.verdict())
        if forecast.backtest:
            rows = {
                title_of(self.picker.name): forecast.backtest.errors,
                title_of("seasonal-naive"): forecast.backtest.baseline,
            }
            for name, errors in rows.items():
                self.errors.append([name, *_cells(errors)])

    def _ended(self, outcome: Outcome) -> None:
        if self._before_drop and isinstance(outcome, Failed) and not outcome.question:
            # The new file could not be read, so the page goes on with the one on show.
            (self._paths, values), self._before_drop = self._before_drop, None
            for form in (self.reading, self.horizon):
                form.set_values(values)
        if self.verdict.text() == _TESTING:
            self.verdict.setText("No walk-forward error: the test did not finish.")

    def _read(self) -> None:
        if not self._paths:
            return
        task, paths, reading = self.task, self._paths, ForecastReading(**self.reading.values())

        def read(monitor: Monitor) -> tuple[Table, str]:
            table = task.read(paths, reading, monitor)
            return table, f"{paths[0].name}: {table.preview().summary}"

        self.banner.clear()
        self.runner.run(read, self._take)

    def _take(self, read: tuple[Table, str]) -> None:
        self.table, summary = read
        self._before_drop = None
        self.summary.setText(summary)
        self.reading.offer(self.table.choices)
        chosen = self.series.currentText()
        with QSignalBlocker(self.series):
            self.series.clear()
            self.series.addItems([series.name for series in self.table.series])
            self.series.setCurrentIndex(max(0, self.series.findText(chosen)))
        self.series.setEnabled(True)
        self._stack.setCurrentIndex(1)
        self.run()

    def _answer(self, setting: str, value: str) -> None:
        self.reading.set_values({setting: value})
        self._read()

    def _choose(self) -> None:
        if paths := choose_files(
            self, "Open a table", file_filter("Tables", (*TABLE_SUFFIXES, ".txt"))
        ):
            self.open_paths(paths)

    def _load_sample(self) -> None:
        self.runner.run(lambda _monitor: self.task.write_sample(stored("samples")), self.open_paths)


def _cells(errors: Errors) -> list[str]:
    mase = "–" if errors.mase is None else f"{errors.mase:.2f}"
    coverage = (f"{share:.0%}" for share in (errors.coverage80, errors.coverage95))
    return [figure(errors.mae), figure(errors.rmse), mase, *coverage]
