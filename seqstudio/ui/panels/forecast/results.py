"""The tabs that show a forecast and its evidence, filled in as each piece arrives."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QSplitter, QTabWidget, QWidget

from seqstudio.core.jobs import Event, Partial, Point
from seqstudio.core.wording import counted
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.results import (
    Diagnosis,
    Draft,
    Fallback,
    Forecast,
    Standing,
    in_words,
)
from seqstudio.ui.panels.forecast.patterns import Patterns
from seqstudio.ui.panels.forecast.plot import ForecastPlot
from seqstudio.ui.panels.forecast.standings import Leaderboard, Overview
from seqstudio.ui.state import recall, remember
from seqstudio.ui.training.loss_plot import LossPlot
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import check_box, column, frame, label, row

_FORECASTING = "Forecasting…"
_DRAFT = "This is a quick forecast by ETS, which is being refined…"
_TESTING = "Testing the method on past windows…"
_UNFINISHED = {
    _FORECASTING: "The forecast was not finished.",
    _DRAFT: "This is only the quick forecast by ETS: refining it did not finish.",
    _TESTING: "No walk-forward error: the test did not finish.",
}


class Results(QTabWidget):
    """`switches` and `mixture` belong with these tabs, and go in the page's side card."""

    def __init__(self, banner: Banner, preview: QWidget) -> None:
        super().__init__()
        self._table: Table | None = None
        self._series: Series | None = None
        self.plot = ForecastPlot(banner)
        self.verdict = label(role="heading", wrap=True)
        self.overview = Overview()
        self.leaderboard = Leaderboard()
        self.windows = label(role="muted", wrap=True)
        self.fallbacks = label(role="muted", wrap=True)
        self._fallen: list[Fallback] = []
        self.patterns = Patterns(banner)
        self.losses = LossPlot(banner)
        self.mixture = label(role="muted", wrap=True)
        self.mixture.hide()
        self.toggles = {
            "Backtest": self._switch("Backtest", True, self.plot.backtest),
            "A year earlier": self._switch("A year earlier", False, self.plot.last_year),
            "Marks": self._switch(
                "Filled gaps and anomalies", True, self.plot.filled, self.plot.anomalies
            ),
        }
        self.switches = frame(
            column(label("On the plot", "heading"), *self.toggles.values(), gap=5)
        )
        self.switches.hide()
        split = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        split.addWidget(frame(column((self.plot, 1), self.verdict, gap=6)))
        split.addWidget(self.overview)
        split.setSizes([1000, 480])
        # The plot's legend can take its whole top row, so its tools go beside the tabs.
        tools = frame(row(*self.plot.tools, gap=0))
        self.setCornerWidget(tools)
        self.currentChanged.connect(lambda index: tools.setVisible(index == 0))
        self.setDocumentMode(True)
        self.tabBar().setDrawBase(False)
        self.tabBar().setAccessibleName("Views of the forecast")
        self._add(split, "Forecast")
        ranking = column(self.windows, (self.leaderboard, 1), self.fallbacks, gap=4)
        self._add(frame(ranking), "Leaderboard")
        self._add(self.patterns, "Patterns")
        self.data = self._add(preview, "Data")
        self._training = self.indexOf(self._add(self.losses, "Training"))

    def start_overview(self, table: Table) -> None:
        self.overview.start(table)
        self.overview.setVisible(len(table.series) > 1)
        self.setTabVisible(self._training, False)
        self.switches.show()

    def start_series(self, table: Table, index: int) -> None:
        series = table.series[index]
        if series is self._series:
            self.plot.show_forecast(None)
        else:
            self.plot.show_series(table, series)
            self.patterns.clear()
        self._table, self._series = table, series
        self.overview.choose(index)
        self.leaderboard.clear()
        self._fallen = []
        self.fallbacks.hide()
        self.windows.setText("Waiting for the forecast…")
        self.verdict.setText(_FORECASTING)
        self.mixture.hide()

    def show_event(self, event: Event) -> None:
        if isinstance(event, Point):
            if event.step == 1 and event.curve == "training":
                self.losses.clear()
                self.setTabVisible(self._training, True)
            self.losses.add([event])
        elif isinstance(event, Partial) and self._table:
            match event.value:
                case Draft(forecast):
                    self.plot.show_forecast(forecast)
                    self.verdict.setText(_DRAFT)
                case Forecast() as forecast:
                    self._show_forecast(forecast)
                case Diagnosis() as found:
                    self.plot.show_anomalies(found.anomalies)
                    self.patterns.show_diagnosis(self._table, found)
                case Standing() as standing:
                    self.leaderboard.add(standing)
                    self._note_fallbacks(standing)

    def settle(self) -> None:
        """Say what is missing, now that nothing more will come."""
        if unfinished := _UNFINISHED.get(self.verdict.text()):
            self.verdict.setText(unfinished)
            self.windows.setText(unfinished)

    def _note_fallbacks(self, standing: Standing) -> None:
        self._fallen += (each for own in standing.backtest.fallbacks for each in own)
        self.fallbacks.setText(f"In some or all of these windows: {in_words(self._fallen)}")
        self.fallbacks.setVisible(bool(self._fallen))

    def _show_forecast(self, forecast: Forecast) -> None:
        self.overview.show_forecast(forecast)
        shown = self.plot.forecast
        if forecast.series is not self._series or (shown and shown.tested):
            return
        self.plot.show_forecast(forecast)
        self.toggles["A year earlier"].setEnabled(self.plot.has_last_year)
        self.verdict.setText(forecast.verdict() if forecast.tested else _TESTING)
        ranked = sorted(forecast.weights.items(), key=lambda pair: -pair[1])
        shares = (
            f"{name} {share:.0%}".replace(" ", "\N{NO-BREAK SPACE}")
            for name, share in ranked
            if share >= 0.005
        )
        self.mixture.setText(f"Here: {', '.join(shares)}.")
        self.mixture.setVisible(bool(forecast.weights))
        if test := forecast.backtest:
            steps = min(forecast.bands.shape[1], len(forecast.series.values) - test.origins[0])
            windows = counted(len(test.origins), "past window")
            self.windows.setText(
                f"Each method forecast the same {windows.removeprefix('1 ')} of "
                f"“{forecast.series.name}”, {counted(steps, 'step')} ahead, from "
                "earlier values alone. So few windows cannot rank methods that are close. "
                "Double-click one to use it."
            )
        elif forecast.tested:
            self.windows.setText(forecast.verdict())

    def _add(self, content: QWidget, title: str) -> QWidget:
        layout = column(content)
        layout.setContentsMargins(4, 8, 4, 0)
        tab = frame(layout)
        self.addTab(tab, title)
        return tab

    def _switch(self, title: str, default: bool, *items: object) -> QCheckBox:
        key, box = f"forecast/show/{title}", check_box(title)
        box.setChecked(recall(key, default))
        box.toggled.connect(partial(remember, key))
        for item in items:
            box.toggled.connect(partial(self.plot.set_shown, item))
            self.plot.set_shown(item, box.isChecked())
        return box
