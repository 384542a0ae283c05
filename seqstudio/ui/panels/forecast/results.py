"""The tabs that show a forecast and its evidence, filled in as each piece arrives."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QSplitter, QTabWidget, QWidget

from seqstudio.core.jobs import Event, Partial, Point
from seqstudio.core.wording import counted, figure
from seqstudio.data.tables.series import Series, Table
from seqstudio.models.registry import find_model
from seqstudio.tasks.forecast.results import (
    POINT,
    Analysis,
    Diagnostics,
    Draft,
    Forecast,
    LeaderboardRow,
    describe_fallbacks,
)
from seqstudio.ui.panels.forecast.plots import ForecastPlot, Patterns
from seqstudio.ui.state import recall, remember
from seqstudio.ui.training.dock import LossPlot
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import check_box, column, frame, label, row
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

# For each stage of a forecast: what is said while it lasts, and if the job ends in it.
_FORECASTING = ("Forecasting…", "The forecast was not finished.")
_DRAFT = (
    "This is a quick forecast by ETS, which is being refined…",
    "This is only the quick forecast by ETS: refining it did not finish.",
)
_TESTING = (
    "Testing the method on past windows…",
    "No walk-forward error: the test did not finish.",
)
_MAE = Column("MAE", "The mean error, in the series’ units", 82)
_SMAPE = Column("sMAPE", "The mean error as a share of forecast and outcome", 76)
_MASE = Column("MASE", "The mean error over the usual change in a season", 68)
_LEADERBOARD = (
    Column("Method"),
    _MAE,
    Column("RMSE", "Root mean square error, which counts large misses more", 78),
    Column("MAPE", "The mean error as a share of the outcome; none if an outcome was zero", 70),
    _SMAPE,
    _MASE,
    Column("In 80%", "The share of outcomes inside the 80% band", 72),
    Column("In 95%", "The share of outcomes inside the 95% band", 72),
    Column("Time", "For one forecast", 72),
)
_OVERVIEW = (
    Column("Series"),
    Column("Note"),
    Column("Total forecast", "The sum over the horizon", 126),
    _MAE,
    _SMAPE,
    _MASE,
    Column("Against naive", "How much smaller the error was than the better naive rule’s", 122),
)
_PENDING = Cell("…")


class Results(QTabWidget):
    """The tabs. Its `switches` and `mixture` go in the page's side card."""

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
        self._diagnostics: Diagnostics | None = None
        self._if_unfinished = ""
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
        self._diagnostics = None
        self._show_leaderboard([])
        self.windows.setText("Waiting for the forecast…")
        self.say(*_FORECASTING)
        self.mixture.hide()

    def show_event(self, event: Event) -> None:
        """Show a point of a loss curve, or an early piece of the analysis."""
        if isinstance(event, Point):
            if event.step == 1 and event.curve == "training":
                self.losses.clear()
                self.setTabVisible(self._training, True)
            self.losses.add([event])
        elif isinstance(event, Partial) and self._table:
            match event.value:
                case Draft(forecast):
                    self.plot.show_forecast(forecast)
                    self.say(*_DRAFT)
                case Forecast() as forecast:
                    self._show_forecast(forecast)
                case Diagnostics() as diagnostics:
                    self._show_diagnostics(diagnostics)
                case LeaderboardRow() as new:
                    self._show_leaderboard([*self.leaderboard.rows, new])

    def show_analysis(self, analysis: Analysis) -> None:
        for forecast in analysis.forecasts:
            self._show_forecast(forecast)
        self._show_diagnostics(analysis.diagnostics)
        self._show_leaderboard(analysis.leaderboard)

    def show_unfinished(self) -> None:
        """Say what is missing, now that nothing more will come."""
        if self._if_unfinished:
            self.windows.setText(self._if_unfinished)
            self.say(self._if_unfinished)

    def say(self, text: str, if_unfinished: str = "") -> None:
        """Set the line under the plot, and what replaces it if the job ends now."""
        self.verdict.setText(text)
        self._if_unfinished = if_unfinished

    def _show_diagnostics(self, diagnostics: Diagnostics) -> None:
        if self._table and diagnostics is not self._diagnostics:  # Drawing again resets the zoom.
            self._diagnostics = diagnostics
            self.plot.show_anomalies(diagnostics.anomalies)
            self.patterns.show_diagnostics(self._table, diagnostics)

    def _show_leaderboard(self, rows: Sequence[LeaderboardRow]) -> None:
        self.leaderboard.show_rows(rows)
        fallbacks = [each for one in rows for own in one.backtest.fallbacks for each in own]
        self.fallbacks.setText(f"In some or all of these windows: {describe_fallbacks(fallbacks)}")
        self.fallbacks.setVisible(bool(fallbacks))

    def _show_forecast(self, forecast: Forecast) -> None:
        self.overview.show_forecast(forecast)
        shown = self.plot.forecast
        if forecast.series is not self._series or (shown and shown.tested):
            return
        self.plot.show_forecast(forecast)
        self.toggles["A year earlier"].setEnabled(self.plot.has_last_year)
        if forecast.tested:
            self.say(forecast.verdict())
        else:
            self.say(*_TESTING)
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


def _number(value: float | None, layout: str = "") -> Cell:
    if value is None:
        return Cell("–")
    return Cell(layout.format(value) if layout else figure(value), value)


class Leaderboard(SortableTable):
    """The errors of several methods on one series."""

    method_opened = Signal(str)

    def __init__(self) -> None:
        super().__init__("Leaderboard", _LEADERBOARD)
        self.rows: Sequence[LeaderboardRow] = []
        self.sortByColumn(_LEADERBOARD.index(_MAE), Qt.SortOrder.AscendingOrder)
        self.opened.connect(lambda index: self.method_opened.emit(self.rows[index].name))

    def show_rows(self, rows: Sequence[LeaderboardRow]) -> None:
        """List them. The first is the method in use."""
        self.rows = rows
        self.fill(list(map(_leaderboard_cells, rows)), bold=0)


def _title(entry: LeaderboardRow) -> str:
    """The method's name, with any rule whose errors these partly or wholly are."""
    title, test = find_model(entry.name).label, entry.backtest
    if not (replaced := test.replaced):
        return title
    if len(replaced) == len(test.origins):
        return f"{replaced[0].rule.capitalize()}, not {replaced[0].method}"
    return f"{title}, partly {replaced[0].rule}"


def _leaderboard_cells(entry: LeaderboardRow) -> list[Cell]:
    errors, seconds = entry.backtest.errors, entry.seconds
    time = f"{seconds:.1f} s" if seconds >= 0.9995 else f"{max(seconds * 1000, 1):.0f} ms"
    return [
        Cell(_title(entry)),
        *map(_number, (errors.mae, errors.rmse)),
        *(_number(value, "{:,.1f}%") for value in (errors.mape, errors.smape)),
        _number(errors.mase, "{:,.2f}"),
        *(_number(share, "{:.0%}") for share in (errors.coverage80, errors.coverage95)),
        Cell(time, seconds),
    ]


class Overview(SortableTable):
    """The forecast and errors of one method on every series."""

    def __init__(self) -> None:
        super().__init__("All series", _OVERVIEW)
        self._indices: dict[Series, int] = {}
        self._notes: dict[Series, str] = {}
        self._tested: set[Series] = set()

    def start(self, table: Table) -> None:
        end = max(series.end for series in table.series)
        self._indices = {series: index for index, series in enumerate(table.series)}
        self._notes = {
            series: f"Stopped {table.calendar.labels(series.positions()[-1:])[0]}"
            for series in table.series
            if table.time_column and series.end < end
        }
        self._tested = set()
        self.setColumnHidden(1, not self._notes)
        labels = ((each.name, self._notes.get(each, "")) for each in table.series)
        self.fill([[Cell(name), Cell(note), *[_PENDING] * 5] for name, note in labels])

    def show_forecast(self, forecast: Forecast) -> None:
        series, test = forecast.series, forecast.backtest
        if series in self._tested:
            return
        errors = [Cell("–") if forecast.tested else _PENDING] * 4
        if test:
            if test.gain > 0:
                words = f"{test.gain:.0%} better"
            else:
                words = "Worse" if test.gain else "No better"
            errors = [
                _number(test.errors.mae),
                _number(test.errors.smape, "{:,.1f}%"),
                _number(test.errors.mase, "{:,.2f}"),
                Cell(words, test.gain),
            ]
        if forecast.tested:
            self._tested.add(series)
        notes = [self._notes.get(series, "")]
        if fallback := forecast.replaced:
            notes.append(f"{fallback.rule.capitalize()}, not {fallback.method}")
            self.setColumnHidden(1, False)
        opening = Cell(series.name), Cell(". ".join(filter(None, notes)))
        total = _number(float(forecast.bands[POINT].sum()))
        self.replace(self._indices[series], [*opening, total, *errors])
