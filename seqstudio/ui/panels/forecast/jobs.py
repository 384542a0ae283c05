"""The jobs that forecast the open plan: the selected series, then all, and last the backtests."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Failed, Monitor, Notice, Outcome, Partial, Phase, Point, Work
from seqstudio.core.preferences import preferences
from seqstudio.data.tables.series import Series
from seqstudio.models.registry import find_model, open_model
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.hierarchy import node_of
from seqstudio.tasks.forecast.planning.loading import Loaded
from seqstudio.tasks.forecast.planning.plan import Node
from seqstudio.tasks.forecast.planning.planner import forecast_plan, series_plan
from seqstudio.tasks.forecast.planning.snapshot import Snapshot, save_snapshot
from seqstudio.tasks.forecast.planning.store import plan_folder
from seqstudio.tasks.forecast.results import Draft, Forecast, ForecastRequest
from seqstudio.tasks.forecast.task import TASK
from seqstudio.ui.page import Page
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_notes import WarningFilter
from seqstudio.ui.panels.forecast.results import Results
from seqstudio.ui.widgets.basics import delayed
from seqstudio.ui.workers import Runner

_REDRAW_MILLISECONDS = 250
# For each stage: what is said while it lasts, and if the job has ended in it.
_FORECASTING = ("Forecasting…", "The forecast was not finished.")
_DRAFT = (
    "This is a quick forecast, which is being refined…",
    "This is only a quick forecast: refining it did not finish.",
)
_UNRECONCILED = (
    "Forecasting the other series. This one may move a little, so that the totals add up…",
    "The other series were not finished, so this one may still move a little.",
)
_OUTDATED = (
    "Updating the forecast…",
    "These figures are from before your last change: updating them did not finish.",
)


class ForecastJobs(QObject):
    """Makes the open plan's forecast, and saves it.

    The plan's job has the page's runner. What only the selected series needs has another, so that
    choosing one never restarts the first.
    """

    def __init__(self, page: Page, open_plan: OpenPlan, results: Results) -> None:
        super().__init__(page)
        self._page, self._open, self._results = page, open_plan, results
        self.series_runner = Runner(page)
        self._loaded: Loaded | None = None
        self._method = ""
        self._obstacle = ""
        self._cache: dict[Any, Any] = {}
        self._made: Snapshot | None = None
        """The last whole forecast of this table by this method. Its marks may be outdated."""
        self._series: dict[Node, Forecast] = {}
        """What has come of single series, ahead of the whole."""
        self._draft: Forecast | None = None
        self._is_ready = False
        """Whether the method has made a forecast. Until then, two jobs would each train it."""
        self._series_request: object = None
        self._redraw = delayed(self, _REDRAW_MILLISECONDS, self._show)
        page.runner.reported.connect(self._reported)
        page.runner.ended.connect(self._ended)
        self.series_runner.reported.connect(self._series_reported)
        self.series_runner.ended.connect(self._series_ended)
        open_plan.selected.connect(self._selected)
        results.diagnostics_wanted.connect(self._run_for_selected)

    @property
    def is_current(self) -> bool:
        """Whether there is a whole forecast of the plan as it is now."""
        made, plan = self._made, self._open.plan
        return bool(made and (made.marks, made.totals) == (plan.marks, plan.totals))

    @property
    def is_finished(self) -> bool:
        return bool(self.is_current and self._made and self._made.is_tested)

    @property
    def can_resume(self) -> bool:
        return bool(self._loaded and not (self._open.busy or self.is_finished or self._obstacle))

    def start(self, loaded: Loaded | None, method: str = "", obstacle: str = "") -> None:
        """Forecast another table, or by another method, unless its saved forecast will do.

        An `obstacle` says why the method cannot run.
        """
        self._stop()
        saved = None
        if not (loaded and self._loaded and loaded.table is self._loaded.table):
            self._cache, saved = {}, loaded and loaded.snapshot
        self._loaded, self._method, self._obstacle = loaded, method, obstacle
        self._made = saved if saved and saved.method == _identity(method) else None
        self._series, self._draft, self._is_ready = {}, None, False
        self._open.warnings = self._made.warnings if self._made else ()
        if self.is_current:
            self._show()
            self._run_for_selected()
        else:
            self.run()

    def update(self) -> None:
        """Follow a change of the marks or the totals. An undo can spare the job altogether."""
        if self.is_finished:
            self._stop()
            self._show()
            self._run_for_selected()
        else:
            self.run()

    def run(self) -> None:
        """Go on from wherever the forecast has got to. A finished one is made again."""
        self._stop()
        if self._loaded and not self._obstacle:
            assert self._open.table
            if self._made and self._made.method != _identity(self._method):
                self._made, self._series, self._cache = None, {}, {}
                self._open.warnings = ()
            own = set(self._open.table.series)
            self._series = {node: each for node, each in self._series.items() if each.series in own}
            self._open.busy = True
            made = None if self.is_finished else self._made
            self._page.runner.run(self._job(self._loaded, made))
        self._show()

    def leave(self) -> None:
        """Take no more from the plan's job, as the page's runner has been given another."""
        self._open.busy = False

    def _stop(self) -> None:
        if self._open.busy:
            self._page.runner.stop()
        self.series_runner.stop()
        self._open.busy, self._series_request = False, None
        self._results.clear_evidence()

    def _job(self, loaded: Loaded, made: Snapshot | None) -> Work:
        request, name, first, plan = self._request(), self._method, self._chosen(), self._open.plan
        reading = loaded.reading
        only_tests = self.is_current if made else len(request.table.series) == 1
        snapshot = partial(
            Snapshot,
            reading.source.digest,
            reading.options,
            loaded.table,
            _identity(name),
            plan.marks,
        )

        def work(monitor: Monitor) -> None:
            from seqstudio.tasks.forecast.analysis import forecast_first

            notices, warnings = WarningFilter(request.table), list(made.warnings if made else ())

            def tell(event: Event) -> None:
                warning = notices.warning_in(event)
                if not isinstance(event, Notice):
                    monitor.report(event)
                elif warning and not made:  # Otherwise it was said the first time.
                    warnings.append(warning)
                    monitor.report(event)

            method, forecast = open_model(name, TASK, monitor), made.forecast if made else None
            inner = monitor.relayed(tell)
            if first and not made:
                forecast_first(request, first, method, inner)
            for tested in (True,) if only_tests else (False, True):
                wanted = replace(request, backtest=tested)
                stage = inner.relayed(partial(_relay_test, tell)) if tested else inner
                forecast = forecast_plan(method, wanted, stage, plan.totals, forecast)
                whole = snapshot(plan.totals, forecast, tested, tuple(dict.fromkeys(warnings)))
                monitor.report(Partial(whole))
                try:
                    save_snapshot(plan_folder(reading.plan), whole)
                except OSError as error:
                    monitor.notice(
                        f"The forecast could not be saved ({error.strerror}), so it will be made "
                        "again when the plan is next opened."
                    )

        return work

    def _request(self) -> ForecastRequest:
        assert self._open.table
        return ForecastRequest(self._open.table, cache=self._cache, cluster=preferences().cluster)

    def _chosen(self) -> Series | None:
        """The selected series, unless it is a total."""
        hierarchy, node = self._open.hierarchy, self._open.node
        return hierarchy.series(node)[0] if hierarchy and not node.is_total else None

    def _reported(self, event: Event) -> None:
        if not self._open.busy:
            return
        if isinstance(event, Point):
            self._results.show_event(event)
        elif isinstance(event, Notice) and event.text not in self._open.warnings:
            self._open.warnings = (*self._open.warnings, event.text)
            self._show()
        elif isinstance(event, Partial):
            self._take(event.value)
            if not self._is_ready and isinstance(event.value, Forecast | Snapshot):
                self._is_ready = True
                self._run_for_selected()

    def _take(self, value: object) -> None:
        match value:
            case Snapshot():
                self._made, self._draft = value, None
                self._show()
                self._run_for_selected()
            case Draft(forecast):
                self._draft = forecast
                self._show()
            case Forecast(series=series) if self._is_own(series):
                known = self._series.get(node := node_of(series))
                if known and (known.tested or not value.tested):
                    return
                self._series[node] = value
                if node == self._open.node:
                    self._show()
                elif not self._redraw.isActive():
                    self._redraw.start()

    def _is_own(self, series: Series) -> bool:
        hierarchy, node = self._open.hierarchy, node_of(series)
        return bool(hierarchy and node in hierarchy.index and hierarchy.series(node) == [series])

    def _ended(self, outcome: Outcome) -> None:
        if self._open.busy:
            self._open.busy = False
            self._show()
            if not self.series_runner.busy:
                self._results.show_unfinished()
            if not isinstance(outcome, Failed) and not self.is_finished:
                self.series_runner.stop()  # Stop is for all that the page is doing.

    def _selected(self) -> None:
        if self._loaded and self._loaded.table is self._open.as_read:
            self._update_status()
            self._run_for_selected()

    def _run_for_selected(self) -> None:
        """Get what the selected series still lacks: its forecast, its backtest, its diagnostics."""
        series, wants_all = self._chosen(), self._results.wants_diagnostics
        if self._series_request in ((series, wants_all), (series, True)):
            return
        if self._series_request:
            self.series_runner.stop()
            self._results.clear_evidence()
        self._series_request, shown = None, self._open.shown
        is_waiting = self._open.busy and not self._is_ready
        is_whole = shown and shown.tested and shown.series is series
        if not series or self._obstacle or is_waiting or (is_whole and not wants_all):
            return
        self._series_request = series, wants_all
        request, name = replace(self._request(), series=[series]), self._method

        def work(monitor: Monitor) -> None:
            from seqstudio.tasks.forecast.analysis import analyse, forecast_first

            method = open_model(name, TASK, monitor)
            if wants_all:
                analyse(request, series, name, method, monitor)
            else:
                forecast_first(request, series, method, monitor)

        self.series_runner.run(work)

    def _series_reported(self, event: Event) -> None:
        if not (isinstance(event, Partial) and isinstance(event.value, Draft | Forecast)):
            self._results.show_event(event)
        elif not self.is_finished:
            self._take(event.value)

    def _series_ended(self, outcome: Outcome) -> None:
        self._page.banner.show_if_failed(outcome)
        self._update_status()
        if self._series_request:
            self._results.show_unfinished()

    def _update_status(self) -> None:
        is_open = self._loaded and self._loaded.table is self._open.as_read
        if is_open and self._status() != self._open.status:
            self._show()

    def _show(self) -> None:
        self._redraw.stop()
        if self._open.table:
            self._open.set_forecast(self._figures(), self.is_current, self._status())

    def _figures(self) -> PlanForecast | None:
        assert self._open.table
        if not self._made:
            early = {node_of(self._draft.series): self._draft} if self._draft else {}
            made = list((early | self._series).values())
            return series_plan(self._open.table, made) if made else None
        whole = self._made.forecast
        tests = {
            node: replace(own, backtest=each.backtest, untested_reason=each.untested_reason)
            for node, each in self._series.items()
            if (own := whole.forecasts[node]).series is each.series and not own.tested
        }
        return replace(whole, forecasts={**whole.forecasts, **tests}) if tests else whole

    def _status(self) -> str:
        node, hierarchy = self._open.node, self._open.hierarchy
        if self.is_current or self._obstacle:
            return "" if self.is_current else self._obstacle
        if self._made:
            stage = _OUTDATED
        elif node in self._series:
            stage = _UNRECONCILED if hierarchy and hierarchy.totals else ("", "")
        else:
            stage = _DRAFT if self._draft and node_of(self._draft.series) == node else _FORECASTING
        is_own_stage = stage in (_DRAFT, _FORECASTING)  # Only the plan's job ends the others.
        is_working = self._open.busy or (is_own_stage and self.series_runner.busy)
        return stage[0] if is_working else stage[1]


def _identity(method: str) -> str:
    """What a forecast was made by. A model that is trained again under its name has another."""
    try:
        return f"{method} {find_model(method, TASK.name).revision}"
    except UserError:
        return method  # Opening the model says what is wrong with it.


def _relay_test(report: Callable[[Event], None], event: Event) -> None:
    """The backtests go through the same phase as the forecasts, which are on show by then."""
    report(Phase("Testing on the past") if isinstance(event, Phase) else event)
