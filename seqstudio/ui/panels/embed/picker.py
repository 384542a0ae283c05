"""Whose vectors to show: a word2vec model, another model's embedding layer, or a file."""

from pathlib import Path

from PySide6.QtCore import QSignalBlocker

from seqstudio.models.store import cards_for
from seqstudio.tasks.generate.settings import FINE_TUNED
from seqstudio.ui.panels.use_page import ModelPicker
from seqstudio.ui.state import recall, remember

_TEXT_TASKS = ("translate", "caption", "generate")
_RECENT_FILES = 5


class VectorsPicker(ModelPicker):
    def add_file(self, path: Path) -> None:
        """Without firing `changed`: the page has read it already."""
        name = str(path.absolute())
        recent = [name, *(each for each in recall("embed/files", list[str]()) if each != name)]
        remember("embed/files", recent[:_RECENT_FILES])
        self.show_quietly(name)

    def show_quietly(self, name: str) -> None:
        with QSignalBlocker(self):
            self.select(name)

    def _first_entries(self) -> list[tuple[str, str]]:
        layers = [
            name
            for task in _TEXT_TASKS
            for name, card in cards_for(task).items()
            if card.training and card.settings.get("architecture") != FINE_TUNED
        ]
        files = [Path(str(name)) for name in recall("embed/files", list[str]())]
        return [
            *((name, name) for name in layers),
            *((file.name, str(file)) for file in files if file.is_file()),
        ]

    def _facts(self, name: str) -> list[str]:
        if Path(name).is_absolute():
            return []
        return super()._facts(name)[:2] or [
            "The model’s own vectors. Some stand for parts of words."
        ]
