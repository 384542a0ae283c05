"""The Forecast page's banner: one note at a time, and a list of them all that opens over it."""

from collections.abc import Mapping
from enum import IntEnum

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from seqstudio.core.wording import counted
from seqstudio.ui.widgets.banner import Actions, Banner
from seqstudio.ui.widgets.basics import STRETCH, button, column, frame, label, scrolling, styled

_LIST_WIDTH, _LIST_MARGIN, _MAX_LIST_HEIGHT = 640, 14, 420


class Priority(IntEnum):
    """How much a note matters, the most first."""

    ACTION = 0
    """It has a button."""
    ASSUMPTION = 1
    WARNING = 2
    READING = 3
    DETAIL = 4
    """It is listed, but is no reason to open the banner."""


class NotesBanner(Banner):
    """Shows the most important note. Once dismissed, later notes only join the list."""

    def __init__(self) -> None:
        super().__init__()
        self._priorities: dict[str, Priority] = {}
        self._plan_notes: dict[str, Priority] = {}
        """They outlast `clear`, as they stay true while their plan is open."""
        self._is_dismissed = False
        self.list = NoteList(self)
        self.more = button("More", lambda: self._show_list(self.more), "quiet")
        self._actions.addWidget(self.more)
        self.opener = button(
            "Notes", lambda: self._show_list(self.opener), "quiet", "information-outline"
        )
        """The way to the notes while the banner does not show them. The page gives it a place."""
        # Room for two lines, so that the page stays put when a longer note takes over.
        self.text.setMinimumHeight(2 * self.text.fontMetrics().lineSpacing())
        self._show_buttons()

    @property
    def notes(self) -> list[str]:
        """All of them, the most important first."""
        every = self._priorities | self._plan_notes
        return sorted(every, key=every.__getitem__)

    def clear(self) -> None:
        self._priorities, self._is_dismissed = {}, False
        super().clear()
        self._show_buttons()

    def allow_reopening(self) -> None:
        """Let a new note open the banner, though the user has dismissed it."""
        self._is_dismissed = False

    def add_notes(self, *texts: str, actions: Actions | None = None) -> None:
        """Add what was found in reading the table. Any `actions` go with the first."""
        if actions and texts:
            self._priorities[texts[0]], self._is_dismissed = Priority.ACTION, False
            self._show_first(actions)
        for text in texts:
            self.add_note(text, Priority.READING)

    def add_note(self, text: str, priority: Priority) -> None:
        if text in self._priorities:
            return
        self._priorities[text] = priority
        if priority < Priority.DETAIL:
            self._announce()
        self._show_buttons()

    def set_plan_notes(self, notes: Mapping[str, Priority], are_news: bool) -> None:
        """Replace the notes on the open plan. If they `are_news`, a new one can open the banner."""
        before = self._plan_notes
        self._plan_notes = {text: before.get(text, own) for text, own in notes.items()}
        if self._notes and self._notes[0] not in self.notes:
            super().clear()
            if any(own < Priority.DETAIL for own in (self._priorities | self._plan_notes).values()):
                self._announce()
        has_new = any(own < Priority.DETAIL for text, own in notes.items() if text not in before)
        # The open plan's job goes on while the banner tells of another file.
        if are_news and has_new and not self.is_waiting:
            self._announce()
        self._show_buttons()

    def _announce(self) -> None:
        if not self._is_dismissed and (self.isHidden() or self._notes != self.notes[:1]):
            self._show_first({})

    def _show_first(self, actions: Actions) -> None:
        self.show_note(self.notes[0], actions)
        self._notes = self.notes[:1]
        self._show_buttons()

    def _show(self, role: str, text: str, actions: Actions) -> None:
        super()._show(role, text, actions)
        self._show_buttons()

    def _dismiss(self) -> None:
        self._is_dismissed = bool(self.notes)
        super().clear()
        self._show_buttons()

    def _show_buttons(self) -> None:
        count = len(self.notes)
        self.more.setText(f"{count - 1:,} more")
        self.more.setVisible(bool(self._notes) and count > 1)
        self.opener.setText(f" {counted(count, 'note')}")
        if self.opener.parentWidget():
            self.opener.setVisible(bool(count) and not self._notes)

    def _show_list(self, under: QWidget) -> None:
        self.list.show_notes(self.notes, under)


class NoteList(QFrame):
    """A pop-up list of notes. Esc or a click elsewhere closes it."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self._area = scrolling(column())
        self._area.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._area.setAccessibleName("Notes")
        styled(self, "popup").setLayout(column(self._area, margin=1))

    def show_notes(self, notes: list[str], under: QWidget) -> None:
        grid = QGridLayout()
        grid.setSpacing(8)
        grid.setColumnStretch(1, 1)
        for place, text in enumerate(notes):
            note = label(text, wrap=True)
            note.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            grid.addWidget(label("•", "muted"), place, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(note, place, 1)
        content = frame(column(grid, STRETCH, gap=0, margin=_LIST_MARGIN))
        self._area.setWidget(content)
        height = min(content.heightForWidth(_LIST_WIDTH - 4) + 4, _MAX_LIST_HEIGHT)
        window = under.window()
        corner = under.mapTo(window, QPoint(0, under.height() + 4))
        corner.setX(max(min(corner.x(), window.width() - _LIST_WIDTH - _LIST_MARGIN), 0))
        self.setFixedSize(_LIST_WIDTH, height)
        self.move(window.mapToGlobal(corner))
        self.show()
        self._area.setFocus()
