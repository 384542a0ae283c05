"""Inline messages: errors, notes, and questions with a button for each answer."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QFrame, QLayout, QPushButton, QWidget

from seqstudio.core.jobs import Failed, Outcome
from seqstudio.ui.theme import set_glyph
from seqstudio.ui.widgets.basics import STRETCH, button, column, glyph, icon_button, label, row

Actions = Mapping[str, Callable[[], object]]

_MOST_NOTES, _MOST_BUTTONS_BESIDE = 4, 3
_ICONS = {"error": ("alert-circle-outline", "error"), "info": ("information-outline", "accent")}


def report_action(failure: Failed) -> Actions:
    """The button that copies a bug's traceback, if the failure is a bug."""
    copy = partial(QApplication.clipboard().setText, failure.report)
    return {"Copy report": copy} if failure.report else {}


class _Strip(QFrame):
    """An icon, a text and what goes with it, on the colour of a note or of an error."""

    def __init__(self, under: QLayout, *beside: QLayout | QWidget) -> None:
        super().__init__()
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._icon = glyph("information-outline", 20)
        layout = row(self._icon, (column(self.text, under, gap=0), 1), *beside, gap=10)
        layout.setContentsMargins(12, 7, 6, 7)
        self.setLayout(layout)

    def say(self, role: str, text: str) -> None:
        self.text.setText(text)
        self.setProperty("role", role)
        self.style().polish(self)
        set_glyph(self._icon, *_ICONS[role])
        self.show()


class Banner(QWidget):
    """A page's inline message: an error, notes, or a question with a button for each answer."""

    answered = Signal(str, str)
    """A setting, and the value that the user chose for it."""
    dismissed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.buttons: list[QPushButton] = []
        self._notes: list[str] = []
        self._offered: Actions = {}
        self._pending = ""
        """The question or error on show, which the end of an export must not replace."""
        self._actions, self._under = row(), row(STRETCH)
        close = self._close = icon_button("Dismiss", self._dismiss, "close")
        close.clicked.connect(self.dismissed)
        self._message = _Strip(self._under, self._actions, close)
        self.text = self._message.text
        self.report: _Strip = _Strip(
            row(STRETCH), icon_button("Dismiss this report", lambda: self.report.hide(), "close")
        )
        """How an export ended, under a question or an error that is still on show."""
        self.setLayout(column(self._message, self.report, gap=6))
        self.report.hide()
        self.hide()

    @property
    def is_waiting(self) -> bool:
        """Whether it shows an error or a question."""
        return bool(self._pending and not self._notes)

    def clear(self) -> None:
        self._notes, self._pending = [], ""
        self.text.clear()
        self.report.hide()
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
        self._report("info", text, partial(self.show_note, text))

    def report_unsaved(self, failure: Failed) -> None:
        self._report("error", failure.message, partial(self.show_failure, failure))

    def withdraw(self, text: str) -> None:
        """Remove a message with buttons, if it is still the one on show."""
        if self._pending == text:
            self.clear()

    def _dismiss(self) -> None:
        self.clear()

    def _report(self, role: str, text: str, show_alone: Callable[[], None]) -> None:
        if self._pending:
            self.report.say(role, text)
            self.setAccessibleName(f"{self._pending}\n{text}")
        else:
            show_alone()
            self._pending = ""

    def _show(self, role: str, text: str, actions: Actions) -> None:
        self._notes = []
        self._pending = text if actions or role == "error" else ""
        self._message.say(role, text)
        self.report.hide()
        self.setAccessibleName(text)
        self.setProperty("role", role)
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
