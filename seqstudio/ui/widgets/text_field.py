"""A field for a setting that names something, such as a column."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QKeySequence
from PySide6.QtWidgets import QLineEdit, QMenu

from seqstudio.core.paths import resource

_ON_THEIR_OWN = ("", "all", "none")


class TextField(QLineEdit):
    """Free text, with a list to pick from once the choices are known."""

    def __init__(self, blank: str, several: bool) -> None:
        """With `several`, each pick is added to the text, or taken out of it."""
        super().__init__(placeholderText=blank)
        self._blank, self._several = blank, several
        self._names: Sequence[str] = ()
        self.choices = QMenu(self)
        self.choices.aboutToShow.connect(self._tick)
        arrow = QIcon(str(resource("icons", "down.svg")))
        self._opener = self.addAction(arrow, QLineEdit.ActionPosition.TrailingPosition)
        self._opener.setShortcut(QKeySequence("Alt+Down"))
        self._opener.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self._opener.triggered.connect(self._open)
        self._opener.setVisible(False)

    def offer(self, choices: Sequence[str]) -> None:
        self._names = ("", *choices)
        self.choices.clear()
        for choice in self._names:
            text = choice.capitalize() if choice in _ON_THEIR_OWN else choice.replace("&", "&&")
            self.choices.addAction(text or self._blank, partial(self._pick, choice))
        self._opener.setVisible(bool(choices))

    def _picked(self) -> list[str]:
        text = f", {self.text().casefold()},"
        return [name for name in self._names if f", {name.casefold()}," in text]

    def _tick(self) -> None:
        picked = self._picked()
        for action, name in zip(self.choices.actions(), self._names, strict=True):
            action.setCheckable(True)
            action.setChecked(name in picked)

    def _open(self) -> None:
        self.choices.popup(self.mapToGlobal(self.rect().bottomLeft()))

    def _pick(self, choice: str) -> None:
        if self._several and choice not in _ON_THEIR_OWN:
            picked = {name for name in self._picked() if name not in _ON_THEIR_OWN} ^ {choice}
            choice = ", ".join(name for name in self._names if name in picked)
        self.setText(choice)
        self.setCursorPosition(0)
        self.editingFinished.emit()
