"""The Train page, the same for every task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QPushButton, QStackedWidget, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.executor import run_in_spare
from seqstudio.core.jobs import Done, Failed, Outcome
from seqstudio.core.paths import library_folder
from seqstudio.core.wording import counted, duration, listed
from seqstudio.data.dataset import Preview
from seqstudio.models import naming
from seqstudio.models.downloads import Download, all_on_disk
from seqstudio.training.preview import (
    DataSummary,
    LayerRow,
    TrainingPlan,
    list_layers,
    plan_training,
    summarize_data,
)
from seqstudio.training.recipes import Recipe
from seqstudio.training.task import AnyTrainable, DropPrompt, RequiredFiles
from seqstudio.ui.dialogs import choose_files, choose_folder
from seqstudio.ui.page import Page
from seqstudio.ui.training.options import TrainingOptions
from seqstudio.ui.training.queue import QueuedRun, TrainingQueue, training
from seqstudio.ui.widgets.basics import (
    STRETCH,
    DropZone,
    Fold,
    button,
    column,
    delayed,
    frame,
    label,
    menu_button,
    row,
    side_card,
)
from seqstudio.ui.widgets.table import TextTable

T = TypeVar("T")

_REFRESH_MILLISECONDS = 400


@dataclass(frozen=True)
class _Loaded:
    """Files that were read, with the options that they were read with."""

    paths: list[Path]
    read_options: dict[str, Any]
    summary: DataSummary


class TrainPage(Page):
    """Data, settings and Start. The data itself is in the spare worker, which will train on it."""

    def __init__(self, task: AnyTrainable, queue: TrainingQueue) -> None:
        super().__init__()
        self._task, self._queue = task, queue
        self.paths: list[Path] = []
        self._dropped: list[Path] = []
        self._loaded: _Loaded | None = None
        self._plan: TrainingPlan | None = None
        self._fallback: Callable[[], None] | None = None
        self._after_plan: Callable[[], None] | None = None
        self._declined = False
        """Whether the user chose to train on this data without a download that would help."""
        self._refresh_timer = delayed(self, _REFRESH_MILLISECONDS, self._refresh)

        self.sample_button = button("Use sample data", self._load_sample)
        examples = {each[0].title: partial(self.get_example, each) for each in task.example_data}
        self.card = DataCard(task.drop_prompt, self.sample_button, examples)
        self.options = TrainingOptions(task)
        self.name = QLineEdit(placeholderText="Model name")
        self.name.setAccessibleName("Model name")
        self.name.setFixedWidth(200)
        self.name.returnPressed.connect(self.start)
        self.estimate = label(role="muted")
        self.start_button = button("Start training", self.start, "primary", "play")
        self.start_button.setEnabled(False)
        self.tune_button = button("Tune…", self._tune)
        self.tune_button.setToolTip("Search for better settings, and train the best")
        self.tune_button.setEnabled(False)
        self.lay_out(
            row((self.card, 1), side_card(column(self.options, STRETCH), 300), gap=12),
            self.estimate,
            label("  Name"),
            self.name,
            self.tune_button,
            self.start_button,
        )
        self.on_ctrl_enter(self.start)
        self.card.chosen.connect(self.open_paths)
        self.options.changed.connect(self._refresh_timer.start)
        self.banner.answered.connect(self._answer)
        self.runner.ended.connect(self._ended)

    @property
    def starting(self) -> bool:
        """Whether a press of Start is waiting for the worker to take in the latest settings."""
        return self._after_plan is not None

    def open_paths(self, paths: Sequence[Path]) -> None:
        # A part that did not fit the data on show may fit the next one to be dropped.
        self.paths = self._dropped = self._task.with_paths(self._dropped, paths)
        if self._loaded:
            self._fallback = partial(self._go_back, self._loaded, self._plan, self.name.text())
        self._loaded = self._after_plan = None
        self._declined = False
        self.options.reset_read_options()
        self.name.setText(self._queue.free_name(self.paths[0].stem))
        self._refresh()

    def open_alone(self, paths: Sequence[Path]) -> None:
        """Open these files without any part of the data that was there."""
        self._dropped, self._loaded, self._fallback = [], None, None
        self.open_paths(paths)

    def open_recipe(self, recipe: Recipe, paths: Sequence[Path]) -> None:
        self.open_alone(paths)
        self.change(recipe.settings)

    def start(self) -> None:
        self._enqueue(lambda name, recipe: training(name, self.paths, recipe))

    def _tune(self) -> None:
        from seqstudio.ui.training.options import ask_search

        def ask(name: str, recipe: Recipe) -> QueuedRun | None:
            assert self._plan
            return ask_search(self, self._queue, name, self.paths, recipe, self._plan.resolved)

        self._enqueue(ask)

    def _enqueue(self, make: Callable[[str, Recipe], QueuedRun | None]) -> None:
        if not self.start_button.isEnabled():
            return
        name, again = self.name.text().strip(), partial(self._enqueue, make)
        try:
            settings = self._task.settings_type.parse(self.options.values())
            naming.check_name(name)
            if name.casefold() in map(str.casefold, self._queue.names):
                raise UserError(f"“{name}” is already being trained. Choose another name.")
        except UserError as error:
            self.banner.show_error(str(error))
            return
        if not self._plan or self._plan.asked != settings:
            # Only the plan says whether these settings need a download.
            self._after_plan = again
            self._refresh()
            return
        self._refresh_timer.stop()  # It would clear an offer.
        if self._plan.required and self._offer(self._plan.required, again):
            return
        helpful = self._task.helpful_files(self._plan.resolved)
        if helpful and not self._declined and self._offer_helpful(helpful, again):
            return
        if queued := make(name, Recipe(self._task.name, self.options.values())):
            self.options.remember()
            self.banner.clear()
            self._queue.add(queued)
            self.name.setText(self._queue.free_name(self.paths[0].stem))

    def _offer(self, required: RequiredFiles, then: Callable[[], None]) -> bool:
        def without() -> None:
            self.options.set_values(required.without)
            then()

        def downloaded() -> None:
            if required.changes_plan:
                self._plan = None
            then()

        instead = {"Train without": without} if required.without else None
        return self.offer_download(required.files, required.purpose, downloaded, instead)

    def _offer_helpful(self, helpful: RequiredFiles, then: Callable[[], None]) -> bool:
        def without() -> None:
            self._declined = True
            then()

        return self.offer_download(helpful.files, helpful.purpose, then, {"Train without": without})

    def get_example(self, files: Sequence[Download]) -> None:
        use = partial(self.open_paths, [file.path for file in files])
        if not self.offer_download(files, f"“{files[0].title}”", use):
            use()

    def _load_sample(self) -> None:
        self.runner.run(
            lambda _monitor: self._task.write_sample(library_folder("samples")), self.open_alone
        )

    def _answer(self, setting: str, value: str) -> None:
        self.change({setting: value})

    def change(self, values: Mapping[str, Any]) -> None:
        self.options.set_values(values)
        self._refresh()

    def _refresh(self) -> None:
        """Read the data if its options changed, then work out the training that it would get."""
        self._refresh_timer.stop()
        if not self.paths or (self.downloading and self.runner.busy):
            return
        self.banner.clear()
        self.tune_button.setEnabled(False)
        self._plan = None
        try:
            settings = self._task.settings_type.parse(self.options.values())
        except UserError as error:
            self.banner.show_error(str(error))
            self.runner.stop()
            return
        options = settings.model_dump(include=set(self._task.read_options_type.model_fields))
        if not self._loaded or self._loaded.read_options != options:
            self._loaded = None
            self.start_button.setEnabled(False)
            self.estimate.clear()
            self._ask_worker(partial(self._show_data, options), summarize_data, settings)
            return
        self.banner.add_notes(*self._loaded.summary.repairs)
        self._show_estimate(self._loaded)
        self.start_button.setEnabled(True)
        self._ask_worker(self._show_plan, plan_training, settings, self._loaded.summary.preview)

    def _ask_worker(
        self, on_done: Callable[[T], object], step: Callable[..., T], *arguments: Any
    ) -> None:
        work = partial(step, self._task, self.paths, *arguments)
        self.runner.run(partial(run_in_spare, work), on_done)

    def _show_data(self, read_options: dict[str, Any], summary: DataSummary) -> None:
        self._loaded, self._fallback = _Loaded(self.paths, read_options, summary), None
        self.options.offer(summary.preview.choices)
        self.card.show_data(self.paths, summary.preview)
        self._refresh()

    def _show_plan(self, plan: TrainingPlan) -> None:
        self._plan = plan
        self.card.show_rows(plan.preview)
        assert self._loaded
        self.options.offer({**self._loaded.summary.preview.choices, **plan.preview.choices})
        self.options.show_resolved(plan.resolved)
        self.tune_button.setEnabled(True)
        if advice := plan.suggestion:
            self.banner.add_notes(
                advice.reason, actions={advice.action: partial(self.change, advice.values)}
            )
        start, self._after_plan = self._after_plan, None
        if start:
            self.card.clear_network()  # Building it as well would hold the training up.
            start()
        elif plan.required and plan.required.changes_plan and not all_on_disk(plan.required.files):
            self.card.clear_network()  # The network is in the download.
        else:
            self._ask_worker(self.card.show_network, list_layers, plan.asked)

    def _show_estimate(self, loaded: _Loaded) -> None:
        minutes = self.options.values()["minutes"]
        text = f"Up to {duration(minutes * 60)}" if minutes else "No time limit"
        if (preparation := loaded.summary.preview.preparation_seconds) >= 10:
            text += f", after up to {duration(preparation)} of preparation"
        self.estimate.setText(text)

    def _ended(self, outcome: Outcome) -> None:
        if not isinstance(outcome, Done):
            self._after_plan = None
        if isinstance(outcome, Failed) and not self.downloading:
            self.start_button.setEnabled(False)
            self.estimate.clear()
            if self._fallback and not outcome.question:
                self._fallback()
            elif not self._loaded:
                self.card.set_filled(False)

    def _go_back(self, loaded: _Loaded, plan: TrainingPlan | None, name: str) -> None:
        """Restore the data that was on show, after a new file could not be read."""
        self.paths, self._loaded, self._plan, self._fallback = loaded.paths, loaded, plan, None
        self.options.set_values(loaded.read_options)
        self.name.setText(name)
        self.card.set_filled(True)
        self._show_estimate(loaded)
        for action in (self.start_button, self.tune_button):
            action.setEnabled(True)


class DataCard(QStackedWidget):
    """A drop zone, which gives way to the data's preview and the network's layers."""

    chosen = Signal(list)

    def __init__(
        self,
        prompt: DropPrompt,
        sample: QPushButton,
        examples: Mapping[str, Callable[[], object]],
    ) -> None:
        super().__init__()
        self._shown = Preview("", [], [])
        self.files, self.summary = label(role="heading", wrap=True), label(role="muted", wrap=True)
        self.preview = TextTable("The data as it was read")
        self.layers = TextTable("The network’s layers")
        self.network = Fold("Network", self.layers)
        self.network.toggled.connect(self.preview.setHidden)
        choosers = {"Choose files…": partial(self._choose, choose_files)}
        if prompt.takes_folders:
            choosers["Choose folder…"] = partial(self._choose, choose_folder)
        ways = [*(button(*each) for each in choosers.items()), sample]
        ways += [menu_button("Get example data", examples)] if examples else []
        self.others = menu_button("Other data", {**choosers, sample.text(): sample.click})
        for title, action in examples.items():
            self.others.menu().addAction(f"Get {title}", action)
        self.addWidget(DropZone("tray-arrow-down", prompt.heading, prompt.detail, *ways))
        about = row((column(self.files, self.summary, gap=2), 1), self.others)
        self.addWidget(
            frame(column(about, (self.preview, 1), self.network, gap=6, margin=12), "card")
        )

    def set_filled(self, filled: bool) -> None:
        self.setCurrentIndex(filled)

    def show_data(self, paths: Sequence[Path], preview: Preview) -> None:
        self.files.setText(listed((path.name for path in paths), most=3))
        self.summary.setText(preview.summary)
        self.show_rows(preview)
        self.clear_network()
        self.set_filled(True)

    def clear_network(self) -> None:
        self.layers.setRowCount(0)
        self.network.heading.setText(" Network")

    def show_rows(self, preview: Preview) -> None:
        if preview != self._shown:
            self._shown = preview
            self.preview.fill(preview.columns, preview.rows, preview.wide)

    def show_network(self, layers: list[LayerRow]) -> None:
        self.network.setVisible(bool(layers))
        if not layers:
            self.network.set_open(False)
        rows = [(each.name, each.kind, each.shapes, f"{each.parameters:,}") for each in layers]
        self.layers.fill(["Layer", "Kind", "Weight shapes", "Parameters"], rows, (0, 2), (3,))
        total = counted(sum(each.parameters for each in layers), "parameter")
        self.network.heading.setText(f" Network: {counted(len(layers), 'layer')}, {total}")

    def _choose(self, ask: Callable[[QWidget, str], list[Path]]) -> None:
        if paths := ask(self, "Choose training data"):
            self.chosen.emit(paths)
