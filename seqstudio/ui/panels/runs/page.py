"""Runs: list, compare, diagnose, resume and go on from them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QFileSystemWatcher, Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPushButton, QSplitter, QStackedWidget, QTabWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import stored
from seqstudio.core.wording import counted
from seqstudio.tasks import lessons, sequels
from seqstudio.training.recipes import Recipe
from seqstudio.training.reports import write_events
from seqstudio.training.runs import Run, remove_run
from seqstudio.training.trainer import salvage
from seqstudio.ui.dialogs import choose_folder, confirm, save_text
from seqstudio.ui.page import Page
from seqstudio.ui.panels.runs.boxes import BoxesTab
from seqstudio.ui.panels.runs.curves import MOST_RUNS, CurvesTab
from seqstudio.ui.panels.runs.details import Details, read_details
from seqstudio.ui.panels.runs.listing import Listing, RunTable, read_listing
from seqstudio.ui.panels.runs.side_by_side import SideBySide
from seqstudio.ui.panels.runs.tables import show_settings, show_trials
from seqstudio.ui.panels.runs.verdict import Verdict
from seqstudio.ui.training import orders
from seqstudio.ui.training.planning import ask_repeats, ask_search
from seqstudio.ui.training.queue import TrainingQueue
from seqstudio.ui.widgets.basics import button, column, frame, menu_button, row, side_card
from seqstudio.ui.widgets.drop_zone import DropZone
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
        self.verdict = Verdict(self._apply_change, self._compare)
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
            DropZone("history", "Nothing has been trained yet", detail, self._examples())
        )
        self._stack.addWidget(split)

        self.export_button = menu_button("Export", self._exports())
        self.more_button = menu_button("More", self._sequels())
        self.again_button = button("Run again…", self._edit)
        self.resume_button = button(
            "Resume", lambda: queue.add(orders.resuming(self._run)), "primary", "play"
        )
        self.use_button = button(
            "Use", lambda: self.use_requested.emit(self.shown[0].model), "primary", "play"
        )
        actions = (
            self.export_button,
            self.more_button,
            self.again_button,
            self.use_button,
            self.resume_button,
        )
        self.examples_button = self._examples()
        self._actions = frame(row(self.examples_button, *actions))
        self._actions.hide()
        self.lay_out(column(self._stack), self._actions)

        self._follower = QTimer(self, interval=_FOLLOW_MILLISECONDS)
        self._follower.timeout.connect(self._follow)
        self.table.chosen.connect(self._chosen)
        self.runner.ended.connect(self.refresh)
        queue.began.connect(self._expect_new)
        QFileSystemWatcher([str(stored("runs"))], self).directoryChanged.connect(self.refresh)
        self.setFocusProxy(self.table)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Choose the runs in these folders."""
        self._wanted = list(paths)
        self.refresh()

    def refresh(self) -> None:
        if self.isVisible():
            self._lister.run(lambda _monitor: read_listing(), self._show_listing)

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    @property
    def _run(self) -> Run:
        assert self.shown[0].run
        return self.shown[0].run

    def _examples(self) -> QPushButton:
        def start(name: str) -> None:
            self.runner.run(
                lambda _monitor: lessons.lesson(name), lambda found: self._train(name, *found)
            )

        titles = (name.replace("-", " ").capitalize() for name in lessons.LESSONS)
        return menu_button(
            "Train an example",
            {t: partial(start, n) for t, n in zip(titles, lessons.LESSONS, strict=True)},
        )

    def _exports(self) -> dict[str, Callable[[], object]]:
        def save(suffix: str, write: Callable[[Run], str]) -> None:
            name, run = self._run.record.name + suffix, self._run
            self.runner.run(lambda _monitor: write(run), partial(save_text, self.banner, name))

        def events() -> None:
            if folders := choose_folder(self, "Choose TensorBoard’s log folder"):
                work = partial(write_events, self._run, folders[0])
                self.runner.run(work, lambda folder: self.banner.show_note(f"Saved {folder.name}."))

        titles = {".toml": "Recipe…", ".csv": "Metrics as CSV…", ".html": "Report as HTML…"}
        return {titles[s]: partial(save, s, write) for s, write in sequels.EXPORTS.items()} | {
            "Metrics for TensorBoard…": events,
            "Recipe, bounded by steps…": partial(
                save, ".toml", lambda run: sequels.recipe_in_steps(run).to_toml()
            ),
        }

    def _sequels(self) -> dict[str, Callable[[], object]]:
        def study(ask: Callable[..., Any]) -> None:
            run = self._run
            if order := ask(self, self._queue, run.record.name, run.paths, run.recipe()):
                self._queue.add(order)

        def keep() -> None:
            run = self._run
            self.runner.run(
                lambda _monitor: salvage(run),
                lambda name: self.banner.show_note(f"Saved as “{name}”."),
            )

        return {
            "Repeat with seeds or folds…": partial(study, ask_repeats),
            "Tune…": partial(study, ask_search),
            "Finalise on all the data": partial(self._sequel, {"use_all_data": True}),
            "Keep its best weights": keep,
            "Delete…": self._delete,
        }

    def _train(self, name: str, recipe: Recipe, paths: Sequence[Path]) -> None:
        self._queue.add(orders.training(self._queue.free_name(name), paths, recipe))

    def _sequel(self, changes: Mapping[str, Any]) -> None:
        run = self._run
        name = run.record.name + "-final" * bool(changes.get("use_all_data"))
        self.runner.run(
            partial(sequels.sequel, run, changes),
            lambda recipe: self._train(name, recipe, run.paths),
        )

    def _apply_change(self) -> None:
        if diagnosis := self.shown[0].diagnosis:
            self._sequel(diagnosis.change.values)

    def _edit(self) -> None:
        self.edit_requested.emit(self._run.recipe(), self._run.paths)

    def _compare(self) -> None:
        SideBySide(self, self.shown[0].model, self.shown[0].last_model).show()

    def _delete(self) -> None:
        chosen, detail = self.table.selected, "Curves and checkpoints are lost. Models stay."
        if confirm(self, f"Delete {counted(len(chosen), 'run')}?", detail, "Delete"):
            self.runner.run(lambda _monitor: list(map(remove_run, chosen)))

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
        self._actions.setVisible(bool(listing))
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
        resumable = bool(one.run and one.run.resumable and one.title not in self._queue.names)
        self.resume_button.setVisible(resumable)
        self.use_button.setVisible(not resumable)
        self.use_button.setEnabled(bool(one.model))
        for each in (self.export_button, self.again_button):
            each.setEnabled(bool(one.run))
        *on_one, keep, delete = self.more_button.menu().actions()
        for action in on_one:
            action.setEnabled(bool(one.run))
        keep.setVisible(resumable and not one.model and not one.study)
        delete.setEnabled(bool(runs))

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
