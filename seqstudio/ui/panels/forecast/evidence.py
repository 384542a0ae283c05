"""The Diagnostics tab: the leaderboard, the series' patterns, and a network's training."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from seqstudio.core.jobs import Event, Partial, Point
from seqstudio.core.wording import counted
from seqstudio.data.tables.series import Table
from seqstudio.models.registry import find_model
from seqstudio.tasks.forecast.results import Diagnostics, LeaderboardRow, describe_fallbacks
from seqstudio.tasks.forecast.wording import error_title, rule_title, step_noun
from seqstudio.ui.panels.forecast.entry import decimals_for, written
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import PlanView, plain_tabs
from seqstudio.ui.panels.forecast.plots import Patterns
from seqstudio.ui.training.dock import LossPlot
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import column, frame, label
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

_METHOD, _ERROR, _SHARE, _GAIN = range(4)
_COLUMNS = (
    Column("Method"),
    Column("Error", "The mean miss, in the series’ units (MAE). Point at one for MASE", 112),
    Column("As a\nshare", "That error over the mean of what happened", 72),
    Column("Against", "How much smaller the error was than that of the better simple rule", 150),
    Column("In the\nlikely range", "The share of outcomes inside the 80% band", 94),
    Column("Time", "For one forecast", 78),
)
_PATTERNS, _TRAINING = 1, 2
_RULES = {"naive": "naive", "seasonal-naive": "seasonal naive"}


class Leaderboard(SortableTable):
    """The errors of several methods on one series."""

    method_opened = Signal(str)

    def __init__(self) -> None:
        super().__init__("Leaderboard", _COLUMNS)
        self.rows: Sequence[LeaderboardRow] = []
        self.sortByColumn(_ERROR, Qt.SortOrder.AscendingOrder)
        self.opened.connect(lambda index: self.method_opened.emit(self.rows[index].name))

    def show_rows(self, rows: Sequence[LeaderboardRow], table: Table) -> None:
        """List them. The first is the method in use."""
        self.rows = rows
        self.rename(_ERROR, error_title(table.calendar).capitalize().replace(" past", "\npast"))
        if rows:
            rule = rule_title(rows[0].backtest.baseline[0], table.calendar, table.season)
            self.rename(_GAIN, f"Against\n“{rule}”")
        decimals = decimals_for(np.array([each.backtest.errors.mae for each in rows]))
        self.fill([_cells(each, table, decimals) for each in rows], bold=0)


def _title(entry: LeaderboardRow, table: Table) -> str:
    """The method's name, with any rule whose errors these partly or wholly are."""
    title, test = find_model(entry.name).label, entry.backtest
    if not (replaced := test.replaced):
        plain = rule_title(_RULES.get(entry.name, ""), table.calendar, table.season)
        return plain.capitalize() or title
    rule = rule_title(replaced[0].rule, table.calendar, table.season)
    if len(replaced) == len(test.origins):
        return f"{rule.capitalize()}, not {replaced[0].method}"
    return f"{title}, partly {rule}"


def _cells(entry: LeaderboardRow, table: Table, decimals: int) -> list[Cell]:
    test, seconds = entry.backtest, entry.seconds
    time = f"{seconds:.1f} s" if seconds >= 0.9995 else f"{max(seconds * 1000, 1):.0f} ms"
    gain = f"{test.gain:.0%} better" if test.gain > 0 else "Worse" if test.gain else "No better"
    cells = [
        Cell(_title(entry, table)),
        Cell(written(test.errors.mae, decimals), test.errors.mae),
        Cell("–" if test.share is None else f"{test.share:.1%}", test.share),
        Cell(gain, test.gain),
        Cell(f"{test.errors.coverage80:.0%}", test.errors.coverage80),
        Cell(time, seconds),
    ]
    details = f"{find_model(entry.name).label}\n{test.details()}"
    return [cell._replace(help=details) for cell in cells]


class Evidence(PlanView):
    """What a specialist would check about the selected series, filled in as each piece arrives."""

    def __init__(self, open_plan: OpenPlan, banner: Banner) -> None:
        super().__init__(open_plan)
        self._rows: dict[str, LeaderboardRow] = {}
        self._diagnostics: Diagnostics | None = None
        self._drawn: Diagnostics | None = None
        self._has_ended = False
        self._banner = banner
        self.leaderboard = Leaderboard()
        # Six plots take long to make, and most people never open them.
        self._patterns: Patterns | None = None
        self._pattern_place, self._loss_place = column(), column()
        self.windows, self.fallbacks, self.mixture = (
            label(role="muted", wrap=True) for _ in range(3)
        )
        self.for_total = label("Choose a single series to see its diagnostics.", "muted", wrap=True)
        self.for_total.setAlignment(Qt.AlignmentFlag.AlignCenter)
        ranking = column(self.windows, (self.leaderboard, 1), self.mixture, self.fallbacks, gap=4)
        pages: dict[str, QWidget] = {
            "Leaderboard": frame(ranking),
            "Patterns": frame(self._pattern_place),
            "Training": frame(self._loss_place),
        }
        self.tabs = plain_tabs("Diagnostics", pages)
        self.tabs.currentChanged.connect(self.invalidate)
        self.tabs.setTabVisible(_TRAINING, False)
        self.setLayout(column(self.tabs, self.for_total))

    @property
    def patterns(self) -> Patterns:
        """The plots of the selected series' patterns, brought up to date."""
        if not self._patterns:
            self._patterns = Patterns(self._banner)
            self._pattern_place.addWidget(self._patterns)
        if self._diagnostics is not self._drawn:  # Drawing again resets the zoom.
            self._drawn = self._diagnostics
            self._patterns.clear()
            if self._diagnostics and self.open_plan.table:
                self._patterns.show_diagnostics(self.open_plan.table, self._diagnostics)
        return self._patterns

    @cached_property
    def losses(self) -> LossPlot:
        losses = LossPlot(self._banner)
        self._loss_place.addWidget(losses)
        return losses

    def clear(self) -> None:
        self._rows, self._diagnostics, self._has_ended = {}, None, False
        self.invalidate()

    def show_event(self, event: Event) -> None:
        """Take a point of a loss curve, the series' patterns, or a row of the leaderboard."""
        if isinstance(event, Point):
            if event.step == 1 and event.curve == "training":
                self.losses.clear()
                self.tabs.setTabVisible(_TRAINING, True)
            self.losses.add([event])
        elif isinstance(event, Partial) and isinstance(event.value, Diagnostics):
            self._diagnostics = event.value
            self.invalidate()
        elif isinstance(event, Partial) and isinstance(event.value, LeaderboardRow):
            self._rows[event.value.name] = event.value
            self.invalidate()

    def show_unfinished(self) -> None:
        self._has_ended = True
        self.invalidate()

    def refresh(self) -> None:
        plan, forecast, rows = self.open_plan, self.open_plan.shown, list(self._rows.values())
        assert plan.table
        self.tabs.setVisible(not plan.node.is_total)
        self.for_total.setVisible(plan.node.is_total)
        if rows != self.leaderboard.rows or not rows:
            self.leaderboard.show_rows(rows, plan.table)
        if self.tabs.currentIndex() == _PATTERNS:
            self.patterns.show()
        fallbacks = [each for one in rows for test in one.backtest.fallbacks for each in test]
        own = forecast.fallbacks if forecast else ()
        lines = [
            f"{place}: {describe_fallbacks(found)}"
            for place, found in (("In this forecast", own), ("In some or all tests", fallbacks))
            if found
        ]
        self.fallbacks.setText("\n".join(lines))
        self.fallbacks.setVisible(bool(lines))
        weights = forecast.weights if forecast else {}
        shares = (
            f"{name} {share:.0%}".replace(" ", "\N{NO-BREAK SPACE}")
            for name, share in sorted(weights.items(), key=lambda pair: -pair[1])
            if share >= 0.005
        )
        self.mixture.setText(f"This forecast is made of: {', '.join(shares)}.")
        self.mixture.setVisible(bool(weights))
        self.windows.setText(self._about_windows(rows))

    def _about_windows(self, rows: Sequence[LeaderboardRow]) -> str:
        plan, forecast = self.open_plan, self.open_plan.shown
        assert plan.table
        if forecast and rows:
            test = rows[0].backtest
            steps = min(forecast.bands.shape[1], len(forecast.series.values) - test.origins[0])
            return (
                f"Each method forecast “{forecast.series.name}” from "
                f"{counted(len(test.origins), 'point')} in the past, "
                f"{counted(steps, step_noun(plan.table.calendar))} ahead, from earlier values "
                "alone. So few tests cannot rank methods that are close. "
                "Double-click one to use it."
            )
        if forecast and forecast.untested_reason:
            return forecast.verdict()
        return "The methods were not compared." if self._has_ended else "Comparing the methods…"
