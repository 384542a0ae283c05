"""The preview of an update: what it will do, and its data as it was read."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QWidget

from seqstudio.core.executor import run_in_spare
from seqstudio.core.jobs import Event, Monitor, Notice
from seqstudio.core.wording import listed
from seqstudio.training.preview import UpdatePlan, plan_update
from seqstudio.training.recipes import Recipe
from seqstudio.training.resume import update_of
from seqstudio.training.task import RequiredFiles, get_trainable
from seqstudio.ui.page import Page
from seqstudio.ui.training.queue import TrainingQueue, training
from seqstudio.ui.widgets.activity import Activity
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import button, column, frame, label, row
from seqstudio.ui.widgets.form import ReadingForm, SettingsForm
from seqstudio.ui.widgets.table import TextTable
from seqstudio.ui.workers import Runner


def open_update(
    page: Page,
    queue: TrainingQueue,
    name: str,
    paths: Sequence[Path],
    changes: Mapping[str, Any] | None = None,
) -> None:
    """Preview an update of the model of that name, once it is on disk, and queue it if wanted."""

    def plan(_monitor: Monitor) -> tuple[Recipe, list[Path], RequiredFiles | None]:
        recipe, every_path = update_of(name, paths)
        recipe = recipe.changed(**changes or {})
        return recipe, every_path, get_trainable(recipe.task).helpful_files(recipe.settings)

    def offer(planned: tuple[Recipe, list[Path], RequiredFiles | None]) -> None:
        recipe, every_path, helpful = planned
        if page.offer_model_download(name, partial(offer, planned)):
            return

        def train(chosen: Recipe) -> None:
            queue.add(training(queue.free_name(f"{name}-updated"), every_path, chosen))

        def preview() -> None:
            UpdateDialog(page, name, recipe, every_path, train).open()

        instead = {"Train without": preview}
        if not (helpful and page.offer_download(helpful.files, helpful.purpose, preview, instead)):
            preview()

    page.runner.run(plan, offer)


class UpdateDialog(QDialog):
    """Shows what an update will do, and starts it if the user accepts."""

    def __init__(
        self,
        parent: QWidget,
        name: str,
        recipe: Recipe,
        paths: Sequence[Path],
        train: Callable[[Recipe], object],
    ) -> None:
        """`train` is called if the user accepts the preview."""
        super().__init__(parent)
        self.setWindowTitle(f"Update {name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(820, 560)
        self._name, self._recipe, self._paths = name, recipe, paths
        self._notes: list[str] = []
        self._swapping: dict[str, Any] = {}
        self.banner, self.runner = Banner(), Runner(self)
        self.plan, self.notes = label(wrap=True), label(wrap=True)
        self.summary = label(role="muted", wrap=True)
        self.table = TextTable("The data as it was read")
        self.swap_button = button("Swap the sides", self._swap)
        self.swap_button.hide()
        self.start_button = button("Start training", self.accept, "primary", "play")
        self.start_button.setDefault(True)
        files = label(listed((path.name for path in paths), most=3), "heading", wrap=True)
        has_sheets = "sheet" in get_trainable(recipe.task).settings_type.model_fields
        self.reading = ReadingForm(has_sheets)
        about = row((column(files, self.summary, gap=2), 1), self.reading)
        data = frame(column(about, (self.table, 1), gap=6, margin=12), "card")
        cancel = button("Cancel", self.reject)
        self.limit = SettingsForm(get_trainable(recipe.task).settings_type, ["minutes"], 90)
        self.limit.set_values(recipe.settings)
        self.limit.changed.connect(lambda: self._read(**self.limit.values()))
        actions = row(
            (Activity(self.runner), 1), self.limit, self.swap_button, cancel, self.start_button
        )
        self.setLayout(column(self.banner, self.plan, (data, 1), self.notes, actions, margin=14))
        self.runner.reported.connect(self._reported)
        self.runner.ended.connect(self.banner.show_if_failed)
        self.banner.answered.connect(self._answer)
        self.reading.chosen.connect(self._answer)
        self.reading.show_for(paths)
        for setting in self.reading.editors:
            self.reading.show_answer(setting, recipe.settings.get(setting, ""))
        self.finished.connect(self.runner.stop)
        self.accepted.connect(lambda: train(self._recipe))
        self.setFocus()
        self._read()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Enter in a field reads the file again. It must not also start the update.
        typing = any(
            field.hasFocus()
            for form in (self.reading, self.limit)
            for field in form.editors.values()
        )
        if event.key() == Qt.Key.Key_Escape or not typing:
            super().keyPressEvent(event)

    def _read(self, **changes: Any) -> None:
        self._recipe = self._recipe.changed(**changes)
        work = partial(plan_update, self._name, self._paths, self._recipe)
        self._notes = []
        self.banner.clear()
        self.notes.hide()
        self.start_button.setEnabled(False)
        self.swap_button.setEnabled(False)
        self.runner.run(partial(run_in_spare, work), self._show)

    def _answer(self, setting: str, value: str) -> None:
        self.reading.show_answer(setting, value)
        self._read(**{setting: value})

    def _swap(self) -> None:
        self._read(**self._swapping)

    def _reported(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._notes.append(event.text)

    def _show(self, update: UpdatePlan) -> None:
        preview, self._swapping = update.preview, update.swap
        self.swap_button.setVisible(bool(self._swapping))
        self.swap_button.setEnabled(True)
        self.reading.offer_sheets(preview.choices.get("sheet", ()))
        self.plan.setText(update.text)
        self.plan.setToolTip(update.details)
        self.summary.setText(preview.summary)
        self.table.fill(preview.columns, preview.rows, preview.wide)
        self.notes.setText("\n".join(dict.fromkeys(self._notes)))
        self.notes.setVisible(bool(self._notes))
        self.start_button.setEnabled(True)
