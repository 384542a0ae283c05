"""The Models panel: list, rename, delete, export, import and update models, and free disk space."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QInputDialog, QWidget

from seqstudio.core.cache import size_of
from seqstudio.core.errors import MissingSettingsError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import library_folder
from seqstudio.core.wording import counted, duration, file_size, listed
from seqstudio.data.kinds import MODEL_SUFFIX, PHOTO_FOLDER
from seqstudio.data.translator_files import TRANSLATOR_SUFFIXES, distinct_packages
from seqstudio.models import naming, store
from seqstudio.models.downloads import fetch, own_files
from seqstudio.models.loader import download_notice, load
from seqstudio.models.registry import downloaded_networks, find_model, get_task, spec_of
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import Card
from seqstudio.training.disk import Space, download_space, spaces
from seqstudio.training.resume import can_update
from seqstudio.training.sharing import data_in, export_model, import_model
from seqstudio.training.task import get_trainable, warning_for
from seqstudio.ui.dialogs import choose_files, choose_folder, choose_target, confirm, file_filter
from seqstudio.ui.page import Page
from seqstudio.ui.panels.translate.downloads import choose_translators
from seqstudio.ui.panels.update import open_update
from seqstudio.ui.training.queue import TrainingQueue
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    frame,
    label,
    menu_button,
    row,
    side_card,
)
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.table import ROW_HEIGHT, TextTable

_FACTS = ("Test score", "Began from", "Limits", "Data", "Credit", "Terms", "Training")

Listed = store.StoredModel | ModelSpec[Any]
"""A stored model, or a downloaded network."""


class ModelsPage(Page):
    """The stored models and the downloaded networks, with the facts of the selected one."""

    use_requested = Signal(str)
    library_changed = Signal()

    def __init__(self, queue: TrainingQueue) -> None:
        super().__init__()
        self._queue = queue
        self._models: list[Listed] = []
        self.table = TextTable("Models", selectable=True)
        self.heading = label(role="lead", wrap=True)
        self.warning = label(role="warning", wrap=True)
        self.description = label(wrap=True)
        self.facts = {title: label(wrap=True) for title in _FACTS}
        self._fact_blocks = {
            title: frame(column(label(title, "muted"), text, gap=2))
            for title, text in self.facts.items()
        }
        for text in self.facts.values():
            text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        details = column(
            self.heading, self.warning, self.description, *self._fact_blocks.values(), STRETCH
        )
        self.rename_button = button("Rename…", self._rename)
        self.delete_button = button("Delete…", self._delete)
        self.export_button = button("Export…", self._export)
        self.use_button = button("Use", self._use, "primary", "play")
        self.update_button = button("Update…", self._update)
        self.update_button.setToolTip("Go on from this model with new data, as a new model")
        imports = {
            "A SeqStudio model or a translator’s package…": self._choose,
            "A translator’s or a captioner’s folder…": self._choose_folder,
            "A captioner from Hugging Face…": self._choose_on_hub,
        }
        self.lay_out(
            row(
                (frame(column(self.table, margin=8), "card"), 1),
                side_card(details, 330),
                gap=12,
            ),
            button("Disk use…", lambda: DiskDialog(self).show()),
            button("Download…", self._download),
            menu_button("Import", imports),
            self.export_button,
            self.rename_button,
            self.delete_button,
            self.update_button,
            self.use_button,
        )
        self.table.itemSelectionChanged.connect(self._show_selected)
        self.table.itemActivated.connect(self.use_button.click)
        self.runner.ended.connect(self.library_changed)
        self.first_field = self.table
        self.refresh()

    @property
    def selected(self) -> Listed | None:
        rows = self.table.selectionModel().selectedRows()
        return self._models[rows[0].row()] if rows else None

    def refresh(self, select: str = "") -> None:
        select = select or (self.selected.name if self.selected else "")
        self.table.clearSelection()
        self._models = [*store.all_models(), *downloaded_networks()]
        rows = [_row(model) for model in self._models]
        self.table.fill(["Name", "Task", "Test score", "Source", "Size"], rows, (0,), (4,))
        names = [model.name for model in self._models]
        self.table.selectRow(names.index(select) if select in names else 0)
        self._show_selected()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()  # Another page may have downloaded a network.

    def open_paths(self, paths: Sequence[Path], answers: Mapping[str, str] | None = None) -> None:
        """Import models. `answers` are the settings that the first one was found to lack."""
        paths = distinct_packages(paths)

        def add(monitor: Monitor) -> tuple[list[str], Mapping[str, str]]:
            """The new names, up to the first model that needs answers, and its prompts."""
            names: list[str] = []
            try:
                for path in paths:
                    given = None if names else answers
                    names.append(import_model(path, naming.free_name, monitor, given))
            except MissingSettingsError as error:
                return names, error.prompts
            return names, {}

        def done(result: tuple[list[str], Mapping[str, str]]) -> None:
            names, prompts = result
            if names:
                self.refresh(select=names[-1])
                self.banner.add_notes(f"Imported as {listed(f'“{name}”' for name in names)}.")
            if (rest := paths[len(names) :]) and (typed := self._ask(rest[0].name, prompts)):
                self.open_paths(rest, typed)

        self.banner.clear()
        self.runner.run(add, done)

    def _ask(self, title: str, prompts: Mapping[str, str]) -> dict[str, str]:
        """The answers by setting, or none if the user cancels."""
        answers = {}
        for setting, prompt in prompts.items():
            typed, accepted = QInputDialog.getText(self, title, prompt)
            if not (accepted and typed.strip()):
                return {}
            answers[setting] = typed.strip()
        return answers

    def _update(self) -> None:
        if not (model := self.selected):
            return
        task = get_trainable(model.task if isinstance(model, ModelSpec) else model.card().task)
        choose = choose_folder if task.train_files.takes(PHOTO_FOLDER) else choose_files
        if paths := choose(self, f"Choose new data for {model.name}"):
            open_update(self, self._queue, model.name, paths)

    def _download(self) -> None:
        downloads = choose_translators(self)

        def done(_paths: list[Path]) -> None:
            self.refresh(select=downloads[0].title)
            self.banner.show_note(f"Downloaded {listed(each.title for each in downloads)}.")

        if downloads:
            self.banner.clear()
            self.runner.run(lambda monitor: [fetch(each, monitor) for each in downloads], done)

    def _show_selected(self) -> None:
        model, description, facts = self.selected, "", {}
        warning = None
        try:
            if isinstance(model, ModelSpec):
                description, facts = model.about, {"Terms": model.files[0].terms}
            elif model:
                card = model.card()
                description, facts = card.about.description, _facts(card)
                warning = warning_for(card.task, card.scores)
        except UserError as error:
            description = str(error)
        self.heading.setText(_row(model)[0] if model else "")
        self.warning.setText(str(warning or ""))
        self.warning.setVisible(bool(warning))
        self.description.setText(description)
        self.description.setVisible(bool(description))
        for title, text in self.facts.items():
            text.setText(facts.get(title, ""))
            self._fact_blocks[title].setVisible(bool(text.text()))
        stored = model if isinstance(model, store.StoredModel) else None
        is_own = bool(stored and not stored.shipped)
        self.use_button.setEnabled(bool(model.task if isinstance(model, ModelSpec) else facts))
        self.export_button.setEnabled(bool(stored and facts))
        self.update_button.setEnabled(_can_update(model))
        self.rename_button.setEnabled(is_own)
        self.delete_button.setEnabled(is_own or _is_own_download(model))

    def _change(self, change: Callable[[], None], note: str, select: str = "") -> None:
        def done(_value: None) -> None:
            self.refresh(select)
            self.banner.show_note(note)

        self.runner.run(lambda _monitor: change(), done)

    def _use(self) -> None:
        if self.selected:
            self.use_requested.emit(self.selected.name)

    def _choose(self) -> None:
        kinds = file_filter("Models", [MODEL_SUFFIX, *TRANSLATOR_SUFFIXES])
        if paths := choose_files(self, "Import models", kinds):
            self.open_paths(paths)

    def _choose_folder(self) -> None:
        if paths := choose_folder(self, "Import a model’s folder"):
            self.open_paths(paths)

    def _choose_on_hub(self) -> None:
        prompt = "The name of a SmolVLM checkpoint, as OWNER/NAME:"
        typed, accepted = QInputDialog.getText(self, "Import from Hugging Face", prompt)
        if accepted and (name := typed.strip()):
            self.banner.clear()
            self.runner.run(lambda monitor: find_model(name, monitor=monitor), self._add_from_hub)

    def _add_from_hub(self, spec: ModelSpec[Any]) -> None:
        def add(monitor: Monitor) -> None:
            load(spec, monitor)

        def done(_value: None) -> None:
            self.refresh(select=spec.name)
            self.banner.show_note(f"“{spec.label}” is ready, and needs no network.")

        notice = download_notice(spec)
        if not notice or confirm(self, f"Download “{spec.label}”?", notice, "Download"):
            self.runner.run(add, done)

    def _export(self) -> None:
        if model := self.selected:
            self.banner.clear()
            self.runner.run(lambda _monitor: data_in(model.name), partial(self._save, model.name))

    def _save(self, name: str, held: list[str]) -> None:
        detail = "\n\n".join(["Whoever gets the file also gets:", *(f"{h}." for h in held)])
        if held and not confirm(self, f"Export “{name}” with some of your data?", detail, "Export"):
            return
        if file := choose_target(self.banner, name + MODEL_SUFFIX):
            self.runner.run(
                partial(export_model, name, file),
                lambda _: self.banner.report_saved(f"Saved {file.name}."),
            )

    def _rename(self) -> None:
        if model := self.selected:
            typed, accepted = QInputDialog.getText(self, "Rename", "New name:", text=model.name)
            if accepted and (name := typed.strip()) != model.name:
                self._change(lambda: naming.rename(model.name, name), f"Renamed to “{name}”.", name)

    def _delete(self) -> None:
        model = self.selected
        if isinstance(model, ModelSpec):
            space = download_space(model)
            if confirm(self, f"Delete the {space.title}?", space.consequence, "Delete"):
                self._change(space.free, f"Deleted the {space.title}.")
        elif model and confirm(self, f"Delete “{model.name}”?", "This cannot be undone.", "Delete"):
            self._change(lambda: store.remove(model.name), f"Deleted “{model.name}”.")


def _can_update(model: Listed | None) -> bool:
    try:
        return bool(model and can_update(model if isinstance(model, ModelSpec) else spec_of(model)))
    except UserError:
        return False


def _is_own_download(model: Listed | None) -> bool:
    return isinstance(model, ModelSpec) and model.files[0].path in own_files(model.files)


def _row(model: Listed) -> list[str]:
    if isinstance(model, ModelSpec):
        task = model.task.capitalize() or "Used by other models"
        return [
            model.label,
            task,
            "",
            "Downloaded",
            file_size(sum(f.stored_size for f in model.files)),
        ]
    source = "Shipped" if model.shipped else "Yours"
    try:
        card = model.card()
        source = source if card.training else "Imported"
        score = get_task(card.task).brief_scores(card.scores) or "Not scored"
        if warning := warning_for(card.task, card.scores):
            score = warning.heading
        return [model.name, card.task.capitalize(), score, source, file_size(model.size)]
    except (UserError, OSError):
        return [model.name, "", "Cannot be opened", source, ""]


def _facts(card: Card) -> dict[str, str]:
    about, training = card.about, card.training
    facts = (
        get_task(card.task).describe_scores(card.scores) or "Not scored",
        card.based_on,
        about.limits,
        about.data or (training.data_size if training else ""),
        about.credit,
        about.terms,
        f"{duration(training.seconds)}, {training.epochs:.1f} epochs, "
        f"{counted(card.parameters, 'parameter')}, on {training.finished[:10]}"
        if training
        else "",
    )
    return dict(zip(_FACTS, facts, strict=True))


class DiskDialog(JobDialog):
    """What takes up disk space beside the models, with a way to free it."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Disk use")
        self._spaces: list[Space] = []
        self.table, self.total = TextTable("What can be freed", selectable=True), label(wrap=True)
        self.table.setWordWrap(True)
        self.table.verticalHeader().setMinimumSectionSize(ROW_HEIGHT)
        self.table.horizontalHeader().sectionResized.connect(
            self.table.resizeRowsToContents, Qt.ConnectionType.QueuedConnection
        )
        self.lay_out(column(self.total, (self.table, 1)), self._free)
        self.save_button.setText("Free…")
        self.save_button.setAccessibleName("Free")
        self.table.itemSelectionChanged.connect(
            lambda: self.save_button.setEnabled(bool(self.table.selectedItems()))
        )
        self.resize(920, 440)
        self._measure()

    def _measure(self, doomed: Space | None = None) -> None:
        def work(_monitor: Monitor) -> tuple[list[Space], int]:
            if doomed:
                doomed.free()
            return spaces(), size_of(library_folder("models"))

        self.runner.run(work, self._show)

    def _show(self, found: tuple[list[Space], int]) -> None:
        self._spaces, models = found
        rows = [(each.title, file_size(each.size), each.consequence) for each in self._spaces]
        self.table.fill(["What", "Size", "If freed"], rows, (2,), (1,))
        self.table.resizeRowsToContents()
        own = (
            f"Your models take {file_size(models)}."
            if models
            else "You have no models of your own."
        )
        spare = sum(each.size for each in self._spaces)
        self.total.setText(
            f"{own} Beside them, {file_size(spare) if spare else 'nothing'} can be freed."
        )

    def _free(self) -> None:
        space = self._spaces[self.table.currentRow()]
        if confirm(
            self, f"{space.title}: free {file_size(space.size)}?", space.consequence, "Free"
        ):
            self._measure(space)
