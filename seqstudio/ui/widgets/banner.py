"""Inline messages: errors, notes, and questions with a button for each answer."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QFrame, QPushButton

from seqstudio.core.jobs import Failed, Outcome
from seqstudio.ui.theme import set_glyph
from seqstudio.ui.widgets.basics import STRETCH, button, column, glyph, icon_button, label, row

Actions = Mapping[str, Callable[[], object]]

_MOST_NOTES, _MOST_BUTTONS_BESIDE = 4, 3


def report_action(failure: Failed) -> Actions:
    """The button that copies a bug's traceback, if the failure is a bug."""
    copy = partial(QApplication.clipboard().setText, failure.report)
    return {"Copy report": copy} if failure.report else {}


class Banner(QFrame):
    """A page's inline message: an error, notes, or a question with a button for each answer."""

    answered = Signal(str, str)
    """A setting, and the value that the user chose for it."""
    dismissed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.buttons: list[QPushButton] = []
        self._notes: list[str] = []
        self._offered: Actions = {}
        self._pending = ""
        """The question or error on show, which the end of an export must not replace."""
        self._icon = glyph("information-outline", 20)
        self._actions, self._under = row(), row(STRETCH)
        close = self._close = icon_button("Dismiss", self._dismiss, "close")
        close.clicked.connect(self.dismissed)
        middle = column(self.text, self._under, gap=0)
        layout = row(self._icon, (middle, 1), self._actions, close, gap=10)
        layout.setContentsMargins(12, 7, 6, 7)
        self.setLayout(layout)
        self.hide()

    @property
    def is_waiting(self) -> bool:
        """Whether it shows an error or a question."""
        return bool(self._pending and not self._notes)

    def clear(self) -> None:
        self._notes, self._pending = [], ""
        self.text.clear()
        self.hide()

    def show_note(self, text: str, actions: Actions | None = None) -> None:
        self._show("info", text, actions or {})

    def add_notes(self, *texts: str, actions: Actions | None = None) -> None:
        """Like `show_note`, but earlier added notes stay, and their buttons."""
        if not texts:
            return
        offered = actions or (self._offered if self._notes else {})
        notes = list(dict.fromkeys([*self._notes, *texts]))
        more = f" And {len(notes) - _MOST_NOTES:,} more." if len(notes) > _MOST_NOTES else ""
        self.show_note(" ".join(notes[:_MOST_NOTES]) + more, offered)
        self._notes, self._offered = notes, offered

    def show_error(self, text: str, actions: Actions | None = None) -> None:
        self._show("error", text, actions or {})

    def show_failure(self, failure: Failed) -> None:
        if question := failure.question:
            answers = {
                text: partial(self.answered.emit, question.setting, value)
                for value, text in question.answers.items()
            }
            self.show_note(failure.message, answers)
        else:
            self.show_error(failure.message, report_action(failure))

    def show_if_failed(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self.show_failure(outcome)

    def report_saved(self, text: str) -> None:
        self._report(text, partial(self.show_note, text))

    def report_unsaved(self, failure: Failed) -> None:
        self._report(failure.message, partial(self.show_failure, failure))

    def withdraw(self, text: str) -> None:
        """Remove a message with buttons, if it is still the one on show."""
        if self._pending == text:
            self.clear()

    def _dismiss(self) -> None:
        self.clear()

    def _report(self, text: str, show_alone: Callable[[], None]) -> None:
        if self._pending:
            self.text.setText(f"{self._pending}\n{text}")
            self.setAccessibleName(self.text.text())
        else:
            show_alone()
            self._pending = ""

    def _show(self, role: str, text: str, actions: Actions) -> None:
        self._notes = []
        self._pending = text if actions or role == "error" else ""
        self.text.setText(text)
        self.setAccessibleName(text)
        self.setProperty("role", role)
        self.style().polish(self)
        icon = (
            ("alert-circle-outline", "error")
            if role == "error"
            else ("information-outline", "accent")
        )
        set_glyph(self._icon, *icon)
        for old in self.buttons:
            old.hide()
            old.deleteLater()
        self.buttons = [button(name, partial(self._act, act)) for name, act in actions.items()]
        # Many answers would leave the text no room beside them.
        under = len(self.buttons) > _MOST_BUTTONS_BESIDE
        self._under.setContentsMargins(0, 6 * under, 0, 0)
        for new in self.buttons:
            place = self._under if under else self._actions
            place.insertWidget(place.count() - under, new)
            new.show()
        for one, other in pairwise([self._close, *self.buttons, self._close] if actions else []):
            self.setTabOrder(one, other)
        self.show()

    def _act(self, action: Callable[[], object]) -> None:
        self._dismiss()
        action()
