"""Models: list, rename, delete, export and import."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QInputDialog

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, duration, file_size, listed
from seqstudio.data.kinds import ARGOS_SUFFIX, MODEL_SUFFIX
from seqstudio.models import naming, store
from seqstudio.models.cards import Card
from seqstudio.models.registry import get_task
from seqstudio.tasks.translate.packages import LanguagesUnknownError
from seqstudio.training.recipes import Recipe
from seqstudio.training.resume import update_of
from seqstudio.training.sharing import data_in, export_model, import_model
from seqstudio.training.verdicts import warning_for
from seqstudio.ui.dialogs import choose_files, choose_folder, choose_target, confirm, file_filter
from seqstudio.ui.page import Page
from seqstudio.ui.panels.disk import DiskDialog
from seqstudio.ui.panels.update import UpdateDialog
from seqstudio.ui.training import queue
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
from seqstudio.ui.widgets.table import TextTable

_FACTS = ("Test score", "Began from", "Limits", "Data", "Credit", "Terms", "Training")


class ModelsPage(Page):
    use_requested = Signal(str)
    library_changed = Signal()

    def __init__(self, queue: TrainingQueue) -> None:
        super().__init__()
        self._queue = queue
        self._models: list[store.StoredModel] = []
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
            "A SeqStudio model or an Argos package…": self._choose,
            "A CTranslate2 translation folder…": self._choose_folder,
        }
        self.lay_out(
            row(
                (frame(column(self.table, margin=8), "card"), 1),
                side_card(details, 330),
                gap=12,
            ),
            button("Disk use…", lambda: DiskDialog(self).show()),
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
    def selected(self) -> store.StoredModel | None:
        rows = self.table.selectionModel().selectedRows()
        return self._models[rows[0].row()] if rows else None

    def refresh(self, select: str = "") -> None:
        select = select or (self.selected.name if self.selected else "")
        self.table.clearSelection()
        self._models = store.all_models()
        rows = [_row(model) for model in self._models]
        self.table.fill(["Name", "Task", "Test score", "Source", "Size"], rows, (0,), (4,))
        names = [model.name for model in self._models]
        self.table.selectRow(names.index(select) if select in names else 0)
        self._show_selected()

    def open_paths(self, paths: Sequence[Path], languages: tuple[str, str] = ("", "")) -> None:
        def add(monitor: Monitor) -> list[str]:
            """Up to the first that does not name its languages."""
            names: list[str] = []
            with suppress(LanguagesUnknownError):
                for path in paths:
                    given = (
                        {}
                        if names
                        else dict(
                            zip(("source_language", "target_language"), languages, strict=True)
                        )
                    )
                    names.append(import_model(path, naming.free_name, monitor, given))
            return names

        def done(names: list[str]) -> None:
            if names:
                self.refresh(select=names[-1])
                self.banner.show_note(f"Imported as {listed(f'“{name}”' for name in names)}.")
            if (rest := paths[len(names) :]) and (answer := self._ask_languages(rest[0])):
                self.open_paths(rest, answer)

        self.banner.clear()
        self.runner.run(add, done)

    def _ask_languages(self, path: Path) -> tuple[str, str] | None:
        answers = []
        for side in ("from", "into"):
            question = f"Which language does the model translate {side}? Give a name or a code."
            typed, accepted = QInputDialog.getText(self, path.name, question)
            if not (accepted and typed.strip()):
                return None
            answers.append(typed.strip())
        return answers[0], answers[1]

    def _update(self) -> None:
        if not (model := self.selected):
            return
        name, photos = model.name, model.card().task == "caption"
        if paths := (choose_folder if photos else choose_files)(
            self, f"Choose new data for {name}"
        ):
            self.runner.run(lambda _monitor: update_of(name, paths), partial(self._preview, name))

    def _preview(self, name: str, update: tuple[Recipe, list[Path]]) -> None:
        recipe, paths = update
        if self.offer_model_download(name, partial(self._preview, name, update)):
            return

        def train(chosen: Recipe) -> None:
            new_name = self._queue.free_name(f"{name}-updated")
            self._queue.add(queue.training(new_name, paths, chosen))

        UpdateDialog(self, name, recipe, paths, train).open()

    def _show_selected(self) -> None:
        model, description, facts = self.selected, "", {}
        warning = None
        try:
            if model:
                card = model.card()
                description, facts = card.about.description, _facts(card)
                warning = warning_for(card.task, card.scores)
        except UserError as error:
            description = str(error)
        self.heading.setText(model.name if model else "")
        self.warning.setText(str(warning or ""))
        self.warning.setVisible(bool(warning))
        self.description.setText(description)
        self.description.setVisible(bool(description))
        for title, text in self.facts.items():
            text.setText(facts.get(title, ""))
            self._fact_blocks[title].setVisible(bool(text.text()))
        self.use_button.setEnabled(bool(facts))
        self.export_button.setEnabled(bool(facts))
        self.update_button.setEnabled(bool(facts.get("Training")))
        for action in (self.rename_button, self.delete_button):
            action.setEnabled(bool(model and not model.shipped))

    def _change(self, change: Callable[[], None], note: str, select: str = "") -> None:
        def done(_value: None) -> None:
            self.refresh(select)
            self.banner.show_note(note)

        self.runner.run(lambda _monitor: change(), done)

    def _use(self) -> None:
        if self.selected:
            self.use_requested.emit(self.selected.name)

    def _choose(self) -> None:
        kinds = file_filter("Models", [MODEL_SUFFIX, ARGOS_SUFFIX])
        if paths := choose_files(self, "Import models", kinds):
            self.open_paths(paths)

    def _choose_folder(self) -> None:
        if paths := choose_folder(self, "Import a CTranslate2 folder"):
            self.open_paths(paths)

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
        if model and confirm(self, f"Delete “{model.name}”?", "This cannot be undone.", "Delete"):
            self._change(lambda: store.remove(model.name), f"Deleted “{model.name}”.")


def _row(model: store.StoredModel) -> list[str]:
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
