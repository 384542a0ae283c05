"""Models: list, rename, delete, export and import."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QInputDialog

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, duration, file_size, listed
from seqstudio.library import archive, store
from seqstudio.library.cards import Card
from seqstudio.tasks.models import import_model
from seqstudio.tasks.registry import get_task
from seqstudio.ui.dialogs import choose_files, choose_target, confirm, file_filter
from seqstudio.ui.page import Page
from seqstudio.ui.widgets.basics import STRETCH, button, column, frame, label, row, side_card
from seqstudio.ui.widgets.table import TextTable

_FACTS = ("Test score", "Limits", "Data", "Credit", "Terms", "Training")


class ModelsPage(Page):
    use_requested = Signal(str)
    library_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._models: list[store.StoredModel] = []
        self.table = TextTable("Models", selectable=True)
        self.heading = label(role="lead", wrap=True)
        self.description = label(wrap=True)
        self.facts = {title: label(wrap=True) for title in _FACTS}
        self._fact_blocks = {
            title: frame(column(label(title, "muted"), text, gap=2))
            for title, text in self.facts.items()
        }
        for text in self.facts.values():
            text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        details = column(self.heading, self.description, *self._fact_blocks.values(), STRETCH)
        self.rename_button = button("Rename…", self._rename)
        self.delete_button = button("Delete…", self._delete)
        self.export_button = button("Export…", self._export)
        self.use_button = button("Use", self._use, "primary", "play")
        self.lay_out(
            row(
                (frame(column(self.table, margin=8), "card"), 1),
                side_card(details, 330),
                gap=12,
            ),
            button("Import…", self._choose),
            self.export_button,
            self.rename_button,
            self.delete_button,
            self.use_button,
        )
        self.table.itemSelectionChanged.connect(self._show_selected)
        self.table.itemActivated.connect(self.use_button.click)
        self.runner.ended.connect(self.library_changed)
        self.setFocusProxy(self.table)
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

    def open_paths(self, paths: Sequence[Path]) -> None:
        def add(monitor: Monitor) -> list[str]:
            return [import_model(path, store.free_name, monitor) for path in paths]

        def done(names: list[str]) -> None:
            self.refresh(select=names[-1])
            self.banner.show_note(f"Imported as {listed(f'“{name}”' for name in names)}.")

        self.banner.clear()
        self.runner.run(add, done)

    def _show_selected(self) -> None:
        model, description, facts = self.selected, "", {}
        try:
            if model:
                card = model.card()
                description, facts = card.about.description, _facts(card)
        except UserError as error:
            description = str(error)
        self.heading.setText(model.name if model else "")
        self.description.setText(description)
        self.description.setVisible(bool(description))
        for title, text in self.facts.items():
            text.setText(facts.get(title, ""))
            self._fact_blocks[title].setVisible(bool(text.text()))
        self.use_button.setEnabled(bool(facts))
        self.export_button.setEnabled(bool(facts))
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
        if paths := choose_files(self, "Import models", file_filter("Models", [archive.SUFFIX])):
            self.open_paths(paths)

    def _export(self) -> None:
        if (model := self.selected) and (file := choose_target(self, model.name + archive.SUFFIX)):
            self._change(lambda: archive.export_model(model.name, file), f"Saved {file.name}.")

    def _rename(self) -> None:
        if model := self.selected:
            typed, accepted = QInputDialog.getText(self, "Rename", "New name:", text=model.name)
            if accepted and (name := typed.strip()) != model.name:
                self._change(lambda: store.rename(model.name, name), f"Renamed to “{name}”.", name)

    def _delete(self) -> None:
        model = self.selected
        if model and confirm(self, f"Delete “{model.name}”?", "This cannot be undone.", "Delete"):
            self._change(lambda: store.remove(model.name), f"Deleted “{model.name}”.")


def _row(model: store.StoredModel) -> list[str]:
    source = "Shipped" if model.shipped else "Yours"
    try:
        card = model.card()
        score = get_task(card.task).headline(card.scores) or "Not scored"
        return [model.name, card.task.capitalize(), score, source, file_size(model.size)]
    except (UserError, OSError):
        return [model.name, "", "Cannot be opened", source, ""]


def _facts(card: Card) -> dict[str, str]:
    about, training = card.about, card.training
    facts = (
        get_task(card.task).headline(card.scores) or "Not scored",
        about.limits,
        about.data or training.data_size,
        about.credit,
        about.terms,
        f"{duration(training.seconds)}, {training.epochs:.1f} epochs, "
        f"{counted(card.parameters, 'parameter')}, on {training.finished[:10]}",
    )
    return dict(zip(_FACTS, facts, strict=True))
