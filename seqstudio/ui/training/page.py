"""The Train page, the same for every task."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QLineEdit

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Failed, Monitor, Outcome, Partial
from seqstudio.core.paths import library_folder
from seqstudio.core.settings import Settings
from seqstudio.core.wording import duration
from seqstudio.data.dataset import Dataset, Preview
from seqstudio.models import naming
from seqstudio.models.downloads import Download
from seqstudio.training.learning import layers_of
from seqstudio.training.recipes import Recipe
from seqstudio.training.task import AnyTrainable, DropPrompt, RequiredFiles, Suggestion
from seqstudio.ui.page import Page
from seqstudio.ui.training import queue
from seqstudio.ui.training.data_card import DataCard
from seqstudio.ui.training.options import TrainingOptions
from seqstudio.ui.training.queue import TrainingQueue
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    delayed,
    label,
    row,
    side_card,
)

_SETTLE_MILLISECONDS = 400


class TrainPage(Page):
    def __init__(self, task: AnyTrainable, invitation: DropPrompt, queue: TrainingQueue) -> None:
        super().__init__()
        self._task, self._queue = task, queue
        self.paths: list[Path] = []
        self._dropped: list[Path] = []
        self._data: Dataset | None = None
        self._read_with: Any = None
        self._fallback: Callable[[], None] | None = None
        self._plain_preview = Preview("", [], [])
        self._settle = delayed(self, _SETTLE_MILLISECONDS, self._refresh)

        self.sample_button = button("Use sample data", self._load_sample)
        examples = {each[0].title: partial(self.get_example, each) for each in task.example_data}
        self.card = DataCard(invitation, self.sample_button, examples)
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
        self._settled: dict[str, Any] = {}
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
        self.options.changed.connect(self._settle.start)
        self.banner.answered.connect(self._answer)
        self.runner.reported.connect(self._show_plan)
        self.runner.ended.connect(self._ended)

    def open_paths(self, paths: Sequence[Path]) -> None:
        # A part that did not fit the data on show may fit the next one to be dropped.
        merged = self._dropped = self._task.with_paths(self._dropped, paths)
        if self._data is not None:
            self._fallback = partial(
                self._go_back, self.paths, self._data, self._read_with, self.name.text()
            )
        self.paths = merged
        self._data = None
        self.options.forget_reading()
        self.name.setText(self._queue.free_name(self.paths[0].stem))
        self._refresh()

    def open_alone(self, paths: Sequence[Path]) -> None:
        """Without any part of the data that was there."""
        self._dropped, self._data, self._fallback = [], None, None
        self.open_paths(paths)

    def open_recipe(self, recipe: Recipe, paths: Sequence[Path]) -> None:
        self.open_alone(paths)
        self.change(recipe.settings)

    def start(self) -> None:
        self._order(lambda name, recipe: queue.training(name, self.paths, recipe))

    def _tune(self) -> None:
        from seqstudio.ui.training.planning import ask_search

        def ask(name: str, recipe: Recipe) -> queue.QueuedRun | None:
            return ask_search(self, self._queue, name, self.paths, recipe, self._settled)

        self._order(ask)

    def _order(self, make: Callable[[str, Recipe], queue.QueuedRun | None]) -> None:
        if not self.start_button.isEnabled():
            return
        name, again = self.name.text().strip(), partial(self._order, make)
        try:
            settings = self._task.settings_type.parse(self.options.values())
            naming.check_name(name)
            if name.casefold() in map(str.casefold, self._queue.names):
                raise UserError(f"“{name}” is already being trained. Choose another name.")
            need = self._task.required_files(self._data, settings)
        except UserError as error:
            self.banner.show_error(str(error))
            return
        if need and self._offer(need, again):
            self._settle.stop()  # It would clear the offer.
            return
        if order := make(name, Recipe(self._task.name, self.options.values())):
            self.options.remember()
            self.banner.clear()
            self._queue.add(order)
            self.name.setText(self._queue.free_name(self.paths[0].stem))

    def _offer(self, need: RequiredFiles, then: Callable[[], None]) -> bool:
        def without() -> None:
            self.options.set_values(need.without)
            then()

        instead = {"Train without": without} if need.without else None
        return self.offer_download(need.files, need.purpose, then, instead)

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
        """Read the data if its options changed, then work out the network that it would get."""
        self._settle.stop()
        if not self.paths or (self.downloading and self.runner.busy):
            return
        self.banner.clear()
        self.tune_button.setEnabled(False)
        try:
            settings = self._task.settings_type.parse(self.options.values())
        except UserError as error:
            self.banner.show_error(str(error))
            return
        task, paths = self._task, self.paths
        reading = settings.model_dump(include=set(task.read_options_type.model_fields))
        if self._data is None or reading != self._read_with:
            self._data, self._read_with = None, reading
            self.start_button.setEnabled(False)
            self.estimate.clear()

            def read(monitor: Monitor) -> tuple[Dataset, Preview]:
                data = task.read(paths, settings, monitor)
                return data, data.preview()

            self.runner.run(read, self._show_data)
            return
        data = self._data
        self.banner.add_notes(*data.repairs)
        self._show_estimate(settings.minutes)
        self.start_button.setEnabled(True)
        plain = self._plain_preview

        def plan(monitor: Monitor) -> list[Any]:
            monitor.report(Partial(task.preview(data, settings, plain)))
            settled = task.resolve_settings(data, settings, monitor)
            monitor.report(Partial(settled))
            if advice := task.suggestion(data, settled):
                monitor.report(Partial(advice))
            return layers_of(task, data, settled, monitor)

        self.runner.run(plan, self.card.show_network)

    def _show_plan(self, event: Event) -> None:
        match event:
            case Partial(Preview() as preview):
                self.card.show_rows(preview)
            case Partial(Settings() as settled):
                self._settled = settled.model_dump()
                self.options.show_settled(self._settled)
                self.tune_button.setEnabled(True)
            case Partial(Suggestion() as advice):
                self.banner.add_notes(
                    advice.reason, actions={advice.action: partial(self.change, advice.values)}
                )

    def _show_data(self, read: tuple[Dataset, Preview]) -> None:
        (self._data, self._plain_preview), self._fallback = read, None
        self.options.offer(self._plain_preview.choices)
        self.card.show_data(self.paths, self._plain_preview)
        self._refresh()

    def _show_estimate(self, minutes: float) -> None:
        text = f"Up to {duration(minutes * 60)}" if minutes else "No time limit"
        if (preparation := self._plain_preview.preparation_seconds) >= 10:
            text += f", after up to {duration(preparation)} of preparation"
        self.estimate.setText(text)

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed) and not self.downloading:
            self.start_button.setEnabled(False)
            self.estimate.clear()
            if self._fallback and not outcome.question:
                self._fallback()
            elif self._data is None:
                self.card.set_filled(False)

    def _go_back(self, paths: list[Path], data: Dataset, reading: Any, name: str) -> None:
        """A file that cannot be read does not cost the one that was there."""
        self.paths, self._data, self._read_with, self._fallback = paths, data, reading, None
        self.options.set_values(reading)
        self.name.setText(name)
        self.card.set_filled(True)
        self._show_estimate(self.options.values()["minutes"])
        for action in (self.start_button, self.tune_button):
            action.setEnabled(True)
