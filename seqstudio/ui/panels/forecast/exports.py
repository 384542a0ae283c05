"""The Export menu of a plan. What needs the whole forecast waits for it."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from seqstudio.core.jobs import Failed, Monitor
from seqstudio.data.export import Row, write_rows
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.tracking import track_record
from seqstudio.tasks.forecast.results import anomaly_rows, repaired_rows
from seqstudio.ui.dialogs import choose_target
from seqstudio.ui.panels.forecast.jobs import ForecastJobs
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.results import Results
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.exporter import Exporter

_Write = Callable[[Path, Monitor], object]
_FORMATS = {"CSV": ".csv", "Excel workbook": ".xlsx"}
_LONGEST_STEM = 60


class _Wanted(NamedTuple):
    target: Path
    writer: Callable[[PlanForecast], _Write]
    needs_backtests: bool


class PlanExporter(Exporter):
    """The Export button. No file holds figures that are partial, or from before a change."""

    def __init__(
        self, banner: Banner, open_plan: OpenPlan, jobs: ForecastJobs, results: Results
    ) -> None:
        super().__init__(banner, {})
        self._open, self._jobs, self._results = open_plan, jobs, results
        self._waiting: _Wanted | None = None
        for kind, suffix in (("Excel workbook", ".xlsx"), ("web page", ".html")):
            save = partial(self._export, "report", suffix, self._report, True)
            self.menu.addAction(f"Report as {kind}…", save)
        for title, stem, writer in (
            ("Forecasts", "forecast", self._numbers),
            ("Unusual values", "unusual values", _unusual),
        ):
            self.menu.addSeparator()
            for kind, suffix in _FORMATS.items():
                self.menu.addAction(
                    f"{title} as {kind}…", partial(self._export, stem, suffix, writer)
                )
        self.menu.addSeparator()
        for kind, suffix in _FORMATS.items():
            self.menu.addAction(f"Repaired series as {kind}…", partial(self._repaired, suffix))
        self.menu.addSeparator()
        self._pictures = (
            self.menu.addAction("Plot as PNG…", partial(self._picture, results.plot.save_png)),
            self.menu.addAction("Plot as SVG…", partial(self._picture, results.plot.save_svg)),
        )
        open_plan.changed.connect(self._follow)

    def give_up(self) -> None:
        """Say that an export will not come, if one is waiting."""
        if wanted := self._waiting:
            self._waiting = None
            why = f"{wanted.target.name} was not saved, as the forecast was not finished."
            self.banner.report_unsaved(Failed(why))

    def _export(
        self,
        stem: str,
        suffix: str,
        writer: Callable[[PlanForecast], _Write],
        needs_backtests: bool = False,
    ) -> None:
        if not (target := self._choose(stem, suffix)):
            return
        self.give_up()
        self._waiting = _Wanted(target, writer, needs_backtests)
        if not self._is_ready(self._waiting):
            self.banner.report_saved(f"{target.name} will be saved when the forecast is finished.")
            if self._jobs.can_resume:
                self._jobs.run()
        self._follow()

    def _choose(self, stem: str, suffix: str) -> Path | None:
        name = re.sub(r"[^\w -]+", "-", self._open.plan.name)[:_LONGEST_STEM]
        return choose_target(self.banner, f"{name} {stem}{suffix}")

    def _is_ready(self, wanted: _Wanted) -> bool:
        return self._open.complete and (self._jobs.is_finished or not wanted.needs_backtests)

    def _follow(self) -> None:
        self.button.setEnabled(self._open.table is not None)
        for each in self._pictures:
            each.setEnabled(not self._open.status)
        if (wanted := self._waiting) and self._open.forecast and self._is_ready(wanted):
            self._waiting = None
            self.save(wanted.target, wanted.writer(self._open.forecast))
        elif not self._open.busy:
            self.give_up()

    def _report(self, forecast: PlanForecast) -> _Write:
        plan, per, issues = self._open.plan, self._open.per, self._open.issues

        def write(file: Path, monitor: Monitor) -> None:
            from seqstudio.tasks.forecast.planning.report import write_report

            record = track_record(issues, forecast, forecast.hierarchy.roots(), moves=plan.moves)
            write_report(file, forecast, plan, per, monitor, record or None)

        return write

    def _numbers(self, forecast: PlanForecast) -> _Write:
        from seqstudio.tasks.forecast.planning.rows import plan_rows

        return _rows(partial(plan_rows, forecast, self._open.per, bool(forecast.hierarchy.totals)))

    def _picture(self, save: Callable[[], None]) -> None:
        self._results.setCurrentIndex(0)  # A plot is only redrawn while it is on show.
        save()

    def _repaired(self, suffix: str) -> None:
        if table := self._open.table:
            self.save(self._choose("repaired series", suffix), _rows(partial(repaired_rows, table)))


def _unusual(forecast: PlanForecast) -> _Write:
    series = [forecast.forecasts[node] for node in forecast.hierarchy.leaves]
    return _rows(partial(anomaly_rows, series))


def _rows(rows: Callable[[], Iterable[Row]]) -> _Write:
    return lambda file, monitor: write_rows(file, rows(), monitor)
