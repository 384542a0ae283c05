"""The tabs that show the open plan: the planner's first, and the diagnostics behind the last."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QTabWidget, QWidget

from seqstudio.core.jobs import Event
from seqstudio.tasks.forecast.planning.periods import possible_periods
from seqstudio.tasks.forecast.planning.plan import Mark, Override
from seqstudio.tasks.forecast.wording import step_noun
from seqstudio.ui.panels.forecast.evidence import Evidence
from seqstudio.ui.panels.forecast.figures_table import FiguresTable
from seqstudio.ui.panels.forecast.headline import Assumptions, Headline
from seqstudio.ui.panels.forecast.lists import Changes, UnusualValues
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import add_tabs, plain_tabs
from seqstudio.ui.panels.forecast.plot_view import PlotView
from seqstudio.ui.panels.forecast.scenarios import ScenariosView
from seqstudio.ui.panels.forecast.track_record import TrackRecordView
from seqstudio.ui.panels.forecast.tree import SeriesTree
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import column, combo, frame, row

_UNUSUAL, _CHANGES = 1, 2
_TREE_WIDTH, _NARROWEST_PLOT = 300, 310
_USUAL_TABLE, _WIDEST_TABLE = 556, 620


class Results(QTabWidget):
    """The tabs. One tree serves them all: under the plot, and at the left of the others."""

    diagnostics_wanted = Signal()
    """That tab was opened, or another series was chosen while it is open."""

    def __init__(self, open_plan: OpenPlan, banner: Banner, preview: QWidget) -> None:
        super().__init__()
        self.open_plan = open_plan
        self.tree = SeriesTree(open_plan)
        self.headline, self.plot_view = Headline(open_plan), PlotView(open_plan, banner)
        self.assumptions, self.numbers = Assumptions(open_plan), FiguresTable(open_plan)
        self.unusual, self.changes = UnusualValues(open_plan), Changes(open_plan)
        self.scenarios, self.track_record = ScenariosView(open_plan), TrackRecordView(open_plan)
        self.evidence = Evidence(open_plan, banner)
        self.plot, self.verdict = self.plot_view.plot, self.headline.verdict
        self.leaderboard = self.evidence.leaderboard
        self.period = combo("Add up by")
        self.period.setMinimumContentsLength(9)
        self.side = plain_tabs(
            "Beside the plot",
            {
                "Numbers": frame(column(self.assumptions, (self.numbers, 1), gap=2)),
                "Unusual values": self.unusual,
                "Changes": self.changes,
            },
        )
        self._under_plot = _splitter(Qt.Orientation.Vertical, self.plot_view, self.tree)
        self._sizes = {self._under_plot: [560, 440]}
        self._under_plot.setSizes(self._sizes[self._under_plot])
        # The headline's height varies, so it is over the table, where it cannot move the tree.
        numbers = frame(column(self.headline, (self.side, 1), gap=8))
        self._halves = _splitter(Qt.Orientation.Horizontal, self._under_plot, numbers, gap=16)
        self._has_moved_handle = False
        self._beside = {
            title: _splitter(Qt.Orientation.Horizontal, view)
            for title, view in (
                ("Scenarios", self.scenarios),
                ("Track record", self.track_record),
                ("Diagnostics", self.evidence),
            )
        }
        pages: dict[str, QWidget] = {"Forecast": self._halves}
        add_tabs(self, "Views of the forecast", pages | self._beside | {"Data": preview})
        self.data = self.widget(self.count() - 1)
        # The plot's legend can take its whole top row, so its tools go beside the tabs.
        self._plot_tools = frame(row(self.plot_view.show_button, *self.plot.tools, gap=0))
        self.setCornerWidget(frame(row(self.period, self._plot_tools), "tools"))
        self._connect()

    @property
    def wants_diagnostics(self) -> bool:
        return self.tabText(self.currentIndex()) == "Diagnostics"

    def clear_evidence(self) -> None:
        self.evidence.clear()

    def show_event(self, event: Event) -> None:
        self.evidence.show_event(event)

    def show_unfinished(self) -> None:
        """Say what is missing, now that nothing more will come."""
        self.evidence.show_unfinished()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """The table gets the room for its columns. What a large window adds goes to the plot."""
        super().resizeEvent(event)
        if not self._has_moved_handle:
            wanted = min(max(self.width() // 2, _USUAL_TABLE), _WIDEST_TABLE)
            beside = min(wanted, self.width() - _NARROWEST_PLOT)
            self._halves.setSizes([self.width() - beside, beside])

    def _leave_handle(self) -> None:
        self._has_moved_handle = True

    def _connect(self) -> None:
        plan = self.open_plan
        self._halves.splitterMoved.connect(self._leave_handle)
        for signal in (plan.changed, plan.selected):
            signal.connect(self._follow)
        for signal in (self.currentChanged, plan.selected):
            signal.connect(self._ask_for_diagnostics)
        self.currentChanged.connect(self._place_tree)
        self.period.activated.connect(lambda: plan.set_per(self.period.currentData()))
        for each in (self.unusual, self.changes):
            each.chosen.connect(self.plot_view.show_steps)
        self.side.currentChanged.connect(self.plot_view.stop_pointing)
        self.changes.opened.connect(self._go_to)

    def _ask_for_diagnostics(self) -> None:
        if self.wants_diagnostics:
            self.diagnostics_wanted.emit()

    def _follow(self) -> None:
        plan = self.open_plan
        if not (table := plan.table):
            return
        self._show_tree()
        periods = possible_periods(table.calendar)
        titles = [f"By {step_noun(table.calendar) if per == 'step' else per}" for per in periods]
        if titles != [self.period.itemText(at) for at in range(self.period.count())]:
            self.period.clear()
            for title, per in zip(titles, periods, strict=True):
                self.period.addItem(title, per)
        self.period.setCurrentIndex(self.period.findData(plan.per))
        self.period.setEnabled(len(periods) > 1)
        changes = len(plan.plan.overrides) + len(plan.plan.marks)
        for tab, title, count in (
            (_UNUSUAL, "Unusual values", len(self.unusual.found())),
            (_CHANGES, "Changes", changes),
        ):
            self.side.setTabText(tab, f"{title} ({count:,})" if count else title)

    def _place_tree(self, tab: int) -> None:
        self._plot_tools.setVisible(tab == 0)
        self.period.setVisible(self.widget(tab) is not self.data and not self.wants_diagnostics)
        old, new = self.tree.parentWidget(), self._beside.get(self.tabText(tab), self._under_plot)
        if new is old or not isinstance(old, QSplitter):
            return
        if all(old.sizes()):
            self._sizes[old] = old.sizes()
        new.insertWidget(int(new is self._under_plot), self.tree)
        self._show_tree()
        new.setSizes(self._sizes.get(new, [_TREE_WIDTH, self.width() - _TREE_WIDTH]))

    def _show_tree(self) -> None:
        table = self.open_plan.table
        self.tree.setVisible(table is not None and len(table.series) > 1)

    def _go_to(self, change: Override | Mark) -> None:
        """Show an override in the table, by the period that it was typed for."""
        plan = self.open_plan
        if isinstance(change, Mark) or not (plan.forecast and plan.has(change.node)):
            return
        span = change.first, change.last
        plan.select(change.node)
        for per in (plan.per, *possible_periods(plan.forecast.table.calendar)):
            if span in plan.forecast.figures(change.node, per).spans:
                plan.set_per(per)
                break
        self.side.setCurrentIndex(0)
        self.numbers.show_period(span)
        self.numbers.grid.setFocus()


def _splitter(way: Qt.Orientation, *parts: QWidget, gap: int = 10) -> QSplitter:
    splitter = QSplitter(way, childrenCollapsible=False, handleWidth=gap)
    for part in parts:
        splitter.addWidget(part)
    return splitter
