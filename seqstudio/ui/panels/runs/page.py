"""Runs: list, compare, diagnose, resume and go on from them."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget, QTabWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import library_folder
from seqstudio.training.runs import Run
from seqstudio.ui.page import Page
from seqstudio.ui.panels.runs.boxes import BoxesTab
from seqstudio.ui.panels.runs.commands import Commands
from seqstudio.ui.panels.runs.curves import MOST_RUNS, CurvesTab
from seqstudio.ui.panels.runs.details import Details, read_details
from seqstudio.ui.panels.runs.listing import Listing, RunTable, read_listing
from seqstudio.ui.panels.runs.tables import show_settings, show_trials
from seqstudio.ui.panels.runs.verdict import Verdict
from seqstudio.ui.training.queue import TrainingQueue
from seqstudio.ui.widgets.basics import DropZone, column, frame, row, side_card
from seqstudio.ui.widgets.table import TextTable
from seqstudio.ui.workers import Runner

_FOLLOW_MILLISECONDS = 1000


class RunsPage(Page):
    use_requested = Signal(str)
    edit_requested = Signal(object, list)
    """A recipe, and its data."""

    def __init__(self, queue: TrainingQueue) -> None:
        super().__init__()
        self._queue, self._lister, self._reader = queue, Runner(self), Runner(self)
        self._wanted: list[Path] = []
        self._follows_new = self._left_curves = False
        self.shown: list[Details] = []
        self.table, self.tabs = RunTable(), QTabWidget()
        self.curves, self.boxes = CurvesTab(self.banner), BoxesTab(self.banner)
        self.settings, self.trials = TextTable("Settings"), TextTable("Trials")
        tabs = {"Curves": self.curves, "Settings": self.settings, "Trials": self.trials}
        for title, tab in (tabs | {"Box plots": self.boxes}).items():
            self.tabs.addTab(tab, title)
        self.commands = Commands(self, queue)
        self.verdict = Verdict(self.commands.apply_change, self.commands.compare)
        below = row(
            (frame(column(self.tabs, margin=8), "card"), 1),
            side_card(column(self.verdict), 280),
            gap=12,
        )
        split = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=10)
        split.addWidget(frame(column(self.table, margin=6), "card"))
        split.addWidget(frame(below))
        split.setSizes([1000, 1800])
        self._stack = QStackedWidget()
        detail = (
            "Every training is listed here with its curves and a diagnosis. To see what good and "
            "bad ones look like, train an example. Each takes about a minute."
        )
        self._stack.addWidget(
            DropZone("history", "Nothing has been trained yet", detail, self.commands.examples())
        )
        self._stack.addWidget(split)

        self.lay_out(column(self._stack), self.commands)
        self.commands.use_requested.connect(self.use_requested)
        self.commands.edit_requested.connect(self.edit_requested)
        self._follower = QTimer(self, interval=_FOLLOW_MILLISECONDS)
        self._follower.timeout.connect(self._follow)
        self.table.chosen.connect(self._chosen)
        self.runner.ended.connect(self.refresh)
        queue.began.connect(self._expect_new)
        queue.changed.connect(self.refresh)
        QFileSystemWatcher([str(library_folder("runs"))], self).directoryChanged.connect(
            self.refresh
        )
        self.first_field = self.table

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Choose the runs in these folders."""
        self._wanted = list(paths)
        self.refresh()

    def refresh(self) -> None:
        if self.isVisible():
            self._lister.run(lambda _monitor: read_listing(), self._show_listing)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _expect_new(self) -> None:
        self._follows_new = True

    def _chosen(self) -> None:
        self._wanted, self._follows_new = [entry.folder for entry in self.table.selected], False
        self._read_details()

    def _show_listing(self, listing: Listing) -> None:
        running = [
            e.folder for e, _ in listing if isinstance(e, Run) and e.record.status == "running"
        ]
        if self._follows_new and running:
            self._wanted, self._follows_new = running[:1], False
        self.table.show_listing(listing, self._wanted)
        self._stack.setCurrentIndex(bool(listing))
        self.commands.setVisible(bool(listing))
        (self._follower.start if running or self._queue.current else self._follower.stop)()
        self._read_details()

    def _follow(self) -> None:
        """A run in another process says nothing when it moves on."""
        if self.isVisible() and not self.busy:
            self.refresh()

    def _read_details(self) -> None:
        chosen = self.table.selected[:MOST_RUNS]
        names = [each.record.name if isinstance(each, Run) else each.folder.name for each in chosen]
        titles = [
            name if names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)
        ]

        def read(_monitor: Monitor) -> list[Details]:
            return [
                read_details(*pair, len(chosen) == 1) for pair in zip(chosen, titles, strict=True)
            ]

        self._reader.run(read, self._show_details)

    def _show_details(self, runs: list[Details]) -> None:
        before, self.shown = self.shown, runs
        one = runs[0] if len(runs) == 1 else Details("")
        self.curves.show_runs(runs)
        self.boxes.show_runs(runs)
        self.verdict.show_runs(runs, len(self.table.selected))
        self.tabs.setTabVisible(self.tabs.indexOf(self.trials), bool(one.study))
        if one.study:
            show_trials(self.trials, one.study)
        if [(d.title, d.settings) for d in runs] != [(d.title, d.settings) for d in before]:
            show_settings(self.settings, runs)
            self._show_fitting_tab(runs)
        self.commands.show_for(runs, self.table.selected)

    def _show_fitting_tab(self, runs: Sequence[Details]) -> None:
        """Repeats, and a search that is under way, have no curves."""
        if any(each.points or not each.study for each in runs):
            if self._left_curves:
                self.tabs.setCurrentWidget(self.curves)
            self._left_curves = False
        elif runs and (self._left_curves or self.tabs.currentWidget() is self.curves):
            live = len(runs) == 1 and runs[0].run and runs[0].run.record.status != "finished"
            self.tabs.setCurrentWidget(self.trials if live else self.boxes)
            self._left_curves = True
