"""The Runs page: the table of runs, and the verdict, settings and trials of those chosen."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo
from PySide6.QtCore import QFileSystemWatcher, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QHeaderView,
    QSplitter,
    QStackedWidget,
    QTableView,
    QTabWidget,
    QWidget,
)

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import library_folder
from seqstudio.core.settings import blank_of
from seqstudio.core.wording import counted, duration, figure, file_size, listed
from seqstudio.training.reports import RunDetails, read_details
from seqstudio.training.runs import DamagedRun, Run, all_runs
from seqstudio.training.studies import Study
from seqstudio.training.task import TrainableTask, verdict_on
from seqstudio.ui.page import Page
from seqstudio.ui.panels.runs.commands import Commands
from seqstudio.ui.panels.runs.plots import MOST_RUNS, BoxesTab, CurvesTab
from seqstudio.ui.training.changes import ChangesDialog
from seqstudio.ui.training.queue import TrainingQueue
from seqstudio.ui.widgets.basics import (
    STRETCH,
    DropZone,
    button,
    column,
    frame,
    label,
    row,
    side_card,
)
from seqstudio.ui.widgets.table import Cell, Column, SortableTable, TextTable
from seqstudio.ui.workers import Runner

Listing = list[tuple[Run | DamagedRun, list[Cell]]]

_COLUMNS = (
    Column("Name"),
    Column("Task"),
    Column("Status"),
    Column("Data"),
    Column("Test score"),
    Column("Time", width=70),
    Column("Started", width=128),
)
_TEXT_WIDTHS = {1: 138, 2: 104, 4: 196}
_STATUSES = {"converged": "Ended early"}
_STATES = {
    "running": "It is running. The verdict comes when it ends.",
    "interrupted": "It was interrupted. Resume goes on from its last checkpoint, if it has one.",
    "stopped": "It was stopped.",
}
_POLL_MILLISECONDS = 1000


class RunsPage(Page):
    """The page that lists, compares and diagnoses runs."""

    use_requested = Signal(str)
    edit_requested = Signal(object, list)
    """A recipe, and its data."""

    def __init__(self, queue: TrainingQueue) -> None:
        super().__init__()
        self._queue, self._lister, self._reader = queue, Runner(self), Runner(self)
        self._wanted: list[Path] = []
        self._follows_new = self._left_curves = False
        self.shown: list[RunDetails] = []
        self.table, self.tabs = RunTable(), QTabWidget()
        self.curves, self.boxes = CurvesTab(self.banner), BoxesTab(self.banner)
        self.settings, self.trials = TextTable("Settings"), TextTable("Trials")
        tabs = {"Curves": self.curves, "Settings": self.settings, "Trials": self.trials}
        for title, tab in (tabs | {"Box plots": self.boxes}).items():
            self.tabs.addTab(tab, title)
        self.commands = Commands(self, queue)
        self.verdict = VerdictCard(self.commands.apply_change, self.commands.compare)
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
        self._timer = QTimer(self, interval=_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._poll)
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
            self._lister.run(_read_listing, self._show_listing)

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
        if running or self._queue.current:
            self._timer.start()
        else:
            self._timer.stop()
        self._read_details()

    def _poll(self) -> None:
        """Refresh, as a run in another process says nothing when it moves on."""
        if self.isVisible() and not self.busy:
            self.refresh()

    def _read_details(self) -> None:
        chosen = self.table.selected[:MOST_RUNS]
        names = [each.record.name if isinstance(each, Run) else each.folder.name for each in chosen]
        titles = [
            name if names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)
        ]

        def read(_monitor: Monitor) -> list[RunDetails]:
            return [
                read_details(*pair, len(chosen) == 1) for pair in zip(chosen, titles, strict=True)
            ]

        self._reader.run(read, self._show_details)

    def _show_details(self, runs: list[RunDetails]) -> None:
        before, self.shown = self.shown, runs
        one = runs[0] if len(runs) == 1 else RunDetails()
        self.curves.show_runs(runs)
        self.boxes.show_runs(runs)
        self.verdict.show_runs(runs, len(self.table.selected))
        self.tabs.setTabVisible(self.tabs.indexOf(self.trials), bool(one.study))
        if one.study:
            _show_trials(self.trials, one.study)
        if [(d.title, d.settings) for d in runs] != [(d.title, d.settings) for d in before]:
            _show_settings(self.settings, runs)
            self._show_fitting_tab(runs)
        self.commands.show_for(runs, self.table.selected)

    def _show_fitting_tab(self, runs: Sequence[RunDetails]) -> None:
        """Leave the curves while the chosen runs have none, as with repeats, and come back."""
        if any(each.points or not each.study for each in runs):
            if self._left_curves:
                self.tabs.setCurrentWidget(self.curves)
            self._left_curves = False
        elif runs and (self._left_curves or self.tabs.currentWidget() is self.curves):
            live = len(runs) == 1 and runs[0].run and runs[0].run.record.status != "finished"
            self.tabs.setCurrentWidget(self.trials if live else self.boxes)
            self._left_curves = True


class RunTable(SortableTable):
    """The table of all runs."""

    def __init__(self) -> None:
        super().__init__("Runs", _COLUMNS)
        self.entries: list[Run | DamagedRun] = []
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.setMinimumHeight(84)
        for index, width in _TEXT_WIDTHS.items():
            self.horizontalHeader().setSectionResizeMode(index, QHeaderView.ResizeMode.Interactive)
            self.horizontalHeader().resizeSection(index, width)

    @property
    def selected(self) -> list[Run | DamagedRun]:
        return [self.entries[row] for row in self.chosen_rows()]

    def show_listing(self, listing: Listing, wanted: Sequence[Path]) -> None:
        """Fill the table, and select the runs in the `wanted` folders, or else the newest."""
        self.entries = [entry for entry, _ in listing]
        rows = [row for row, entry in enumerate(self.entries) if entry.folder in wanted]
        with QSignalBlocker(self):
            self.fill([cells for _, cells in listing])
            self.choose(*(rows or range(len(listing))[:1]))


def _read_listing(_monitor: Monitor) -> Listing:
    return [(entry, _cells_of(entry)) for entry in all_runs()]


def _cells_of(entry: Run | DamagedRun) -> list[Cell]:
    if isinstance(entry, DamagedRun):
        return [Cell(text) for text in (entry.folder.name, "", "Cannot be read", "", "", "", "")]
    record = entry.record
    kind = "" if record.kind == "training" else f", {record.kind}"
    return [
        Cell(record.name),
        Cell(record.task.capitalize() + kind),
        Cell(_STATUSES.get(record.status, record.status.capitalize())),
        Cell(listed((path.name for path in entry.paths), most=2)),
        Cell(entry.task.brief_scores(record.scores)),
        Cell(duration(record.seconds), record.seconds) if record.seconds else Cell(""),
        Cell(f"{record.started:%Y-%m-%d %H:%M}", record.started.timestamp()),
    ]


class VerdictCard(QWidget):
    """The card beside the curves: whether the model is any use, how it trained, what to try."""

    def __init__(self, apply: Callable[[], object], compare: Callable[[], object]) -> None:
        super().__init__()
        self.heading, self.reason = label(role="lead", wrap=True), label(wrap=True)
        self.diagnosis, self.advice = label(role="heading", wrap=True), label(wrap=True)
        self.facts = label(role="muted", wrap=True)
        self.apply_button = button("Apply the change", apply)
        self.apply_button.setToolTip("Start a new run with this change")
        self.compare_button = button("Try best and last weights…", compare)
        self.changes_button = button("Before and after…", self._show_changes)
        self._shown = RunDetails()
        words = self.heading, self.reason, self.diagnosis, self.advice
        buttons = self.changes_button, self.apply_button, self.compare_button
        self.setLayout(column(*words, *buttons, self.facts, STRETCH, gap=8))

    def show_runs(self, runs: Sequence[RunDetails], selected: int) -> None:
        one = self._shown = runs[0] if len(runs) == 1 else RunDetails()
        heading, reason, facts = _of_one(one) if one.title else _of_several(runs, selected)
        found = one.diagnosis
        for widget, text in (
            (self.heading, heading),
            (self.reason, reason),
            (self.diagnosis, found.verdict.capitalize() if found else ""),
            (self.advice, found.change.reason if found else ""),
            (self.facts, facts),
        ):
            widget.setText(text)
            widget.setVisible(bool(text))
        self.apply_button.setVisible(bool(one.diagnosis))
        if one.diagnosis:
            self.apply_button.setText(one.diagnosis.change.action)
            self.apply_button.setAccessibleName(one.diagnosis.change.action)
        self.compare_button.setVisible(bool(one.last_model) and "writes-text" in one.capabilities)
        self.changes_button.setVisible(bool(one.changes))

    def _show_changes(self) -> None:
        verdict = f"{self.heading.text()}. {self.reason.text()}"
        ChangesDialog(self, self._shown.title, verdict, self._shown.changes).open()


def _of_one(one: RunDetails) -> tuple[str, str, str]:
    if not one.run:
        return "Cannot be read", one.problem, "The other runs are not affected."
    record = one.run.record
    score = one.run.task.describe_scores(record.scores)
    middle = "The median on" if record.kind == "repeats" else "On"
    facts = [
        one.study.verdict() if one.study else "",
        _STATES.get(record.status, ""),
        record.message,
        f"{middle} test data: {score}." if score else "",
        f"Data: {record.data_size}.",
        f"Its checkpoint takes {file_size(one.checkpoint_bytes)}." if one.checkpoint_bytes else "",
    ]
    text = "\n\n".join(filter(None, facts))
    if record.status in ("running", "interrupted", "failed"):
        return record.status.capitalize(), "", text
    verdict = verdict_on(record.task, record.scores)
    return verdict.heading, verdict.reason, text


def _of_several(runs: Sequence[RunDetails], selected: int) -> tuple[str, str, str]:
    if not runs:
        return "No run is chosen", "Click one. Hold Ctrl or Shift to compare several.", ""
    readable = [each.run for each in runs if each.run]
    datasets = {run.record.data_fingerprint for run in readable}
    notes = [
        f"The first {MOST_RUNS} are shown." if selected > MOST_RUNS else "",
        "They trained on different data." if len(datasets) > 1 else "",
        "Losses compare only on the same data, split and tokens.",
    ]
    scores = (
        f"{run.record.name}: {run.task.brief_scores(run.record.scores) or 'not scored'}"
        for run in readable
    )
    return counted(selected, "run"), "\n".join(scores), " ".join(filter(None, notes))


def _show_settings(table: TextTable, runs: Sequence[RunDetails]) -> None:
    """Fill the table with all of one run's settings or, of several, those that differ."""
    fields = {
        key: field
        for each in runs
        if each.run and isinstance(each.run.task, TrainableTask)
        for key, field in each.run.task.settings_type.model_fields.items()
        if key not in ("folds", "fold") or each.settings.get("folds")
    }
    rows = [
        [field.title or key, *(_as_set(field, each.settings.get(key)) for each in runs)]
        for key, field in fields.items()
    ]
    rows.insert(0, ["Data", *(each.run.record.data_size if each.run else "" for each in runs)])
    if len(runs) > 1:
        rows = [row for row in rows if len(set(row[1:])) > 1] or [["None"]]
    heading = "Setting that differs" if len(runs) > 1 else "Setting"
    table.fill(
        [heading, *(each.title for each in runs)],
        [row for row in rows if len(row) == 1 or any(row[1:])],
    )


def _show_trials(table: TextTable, study: Study) -> None:
    keys = study.varied
    best = study.best if study.ranges else None
    rows = [
        [
            str(number),
            "Best" if trial is best else trial.state.capitalize(),
            *(_in_words(trial.values.get(key)) for key in keys),
            _in_words(trial.loss),
            duration(trial.seconds) if trial.seconds else "",
        ]
        for number, trial in enumerate(study.trials, start=1)
    ]
    names = (key.replace("_", " ").capitalize() for key in keys)
    numeric, scrolled = range(2, len(keys) + 4), table.verticalScrollBar().value()
    table.fill(["Trial", "State", *names, "Validation loss", "Time"], rows, (1,), numeric)
    table.verticalScrollBar().setValue(scrolled)


def _as_set(field: FieldInfo, value: Any) -> str:
    """A value as its form shows it, where a zero can stand for "No limit" or the like."""
    stands_in = value == 0 and field.default is not None
    return (stands_in and blank_of(field)) or _in_words(value)


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return figure(value) if isinstance(value, float) else "" if value is None else str(value)
