"""The two tables of evidence: methods on one series, and one method on every series."""

from PySide6.QtCore import Qt, Signal

from seqstudio.core.wording import figure
from seqstudio.data.tables.series import Series, Table
from seqstudio.models.registry import find_model
from seqstudio.tasks.forecast.results import POINT, Forecast, Standing
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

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


def _number(value: float | None, layout: str = "") -> Cell:
    if value is None:
        return Cell("–")
    return Cell(layout.format(value) if layout else figure(value), value)


class Leaderboard(SortableTable):
    method_opened = Signal(str)

    def __init__(self) -> None:
        super().__init__("Leaderboard", _LEADERBOARD)
        self._standings: list[Standing] = []
        self.sortByColumn(_LEADERBOARD.index(_MAE), Qt.SortOrder.AscendingOrder)
        self.opened.connect(lambda row: self.method_opened.emit(self._standings[row].name))

    def clear(self) -> None:
        self._standings = []
        self.fill([])

    def add(self, standing: Standing) -> None:
        """The first to be added is the method in use."""
        self._standings.append(standing)
        self.fill(list(map(_standing_cells, self._standings)), bold=0)


def _title(standing: Standing) -> str:
    """The method's name, with any rule whose errors these partly or wholly are."""
    title, test = find_model(standing.name).label, standing.backtest
    if not (replaced := test.replaced):
        return title
    if len(replaced) == len(test.origins):
        return f"{replaced[0].rule.capitalize()}, not {replaced[0].method}"
    return f"{title}, partly {replaced[0].rule}"


def _standing_cells(standing: Standing) -> list[Cell]:
    errors, seconds = standing.errors, standing.seconds
    return [
        Cell(_title(standing)),
        *map(_number, (errors.mae, errors.rmse)),
        *(_number(value, "{:,.1f}%") for value in (errors.mape, errors.smape)),
        _number(errors.mase, "{:,.2f}"),
        *(_number(share, "{:.0%}") for share in (errors.coverage80, errors.coverage95)),
        Cell(
            f"{seconds:.1f} s" if seconds >= 0.9995 else f"{max(seconds * 1000, 1):.0f} ms", seconds
        ),
    ]


class Overview(SortableTable):
    def __init__(self) -> None:
        super().__init__("All series", _OVERVIEW)
        self._places: dict[Series, int] = {}
        self._notes: dict[Series, str] = {}
        self._tested: set[Series] = set()

    def start(self, table: Table) -> None:
        end = max(series.end for series in table.series)
        self._places = {series: row for row, series in enumerate(table.series)}
        self._notes = {
            series: f"Stopped {table.calendar.labels(series.positions()[-1:])[0]}"
            for series in table.series
            if table.time_column and series.end < end
        }
        self._tested = set()
        self.setColumnHidden(1, not self._notes)
        self.fill([[*self._opening(series), *[_PENDING] * 5] for series in table.series])

    def show_forecast(self, forecast: Forecast) -> None:
        series, test = forecast.series, forecast.backtest
        if series in self._tested:
            return
        errors = [Cell("–") if forecast.tested else _PENDING] * 4
        if test:
            words = (
                f"{test.gain:.0%} better"
                if test.gain > 0
                else "Worse"
                if test.gain
                else "No better"
            )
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
        self.replace(self._places[series], [*opening, total, *errors])

    def _opening(self, series: Series) -> list[Cell]:
        return [Cell(series.name), Cell(self._notes.get(series, ""))]
