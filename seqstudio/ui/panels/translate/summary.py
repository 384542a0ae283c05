"""The line under the translation: how many sentences are doubtful, and the way to each."""

from PySide6.QtWidgets import QWidget

from seqstudio.core.wording import counted
from seqstudio.tasks.translate.segments import doubt_summary
from seqstudio.ui.panels.translate.panes import Panes
from seqstudio.ui.widgets.basics import button, delayed, glyph, icon_button, label, row

# Counting goes through every sentence, so it does not follow each key or each part that arrives.
_COUNT_MILLISECONDS, _ROWS_A_MILLISECOND = 150, 100


class DoubtSummary(QWidget):
    """The count of doubtful and of deleted sentences."""

    def __init__(self, panes: Panes) -> None:
        super().__init__()
        self._panes = panes
        self.icon, self.text = glyph("alert-outline", 18, "contrast"), label(wrap=True)
        self.previous_button = icon_button(
            "Previous doubt (Shift+F8)", lambda: panes.go_to_doubt(-1), "chevron-up"
        )
        self.next_button = icon_button(
            "Next doubt (F8)", lambda: panes.go_to_doubt(1), "chevron-down"
        )
        self.restore_button = button("Bring back", panes.restore_deleted, "quiet", "undo")
        buttons = self.restore_button, self.previous_button, self.next_button
        layout = row(self.icon, (self.text, 1), *buttons, gap=4)
        layout.addStrut(self.restore_button.sizeHint().height())
        self.setLayout(layout)
        self._counting = delayed(self, _COUNT_MILLISECONDS, self._count)
        panes.changed.connect(self._count_soon)
        self._count()

    def remark(self) -> str:
        """What someone who takes the translation elsewhere should know."""
        unfinished = "" if self._panes.finished else "It is unfinished."
        return "".join(f" {part}" for part in (unfinished, *self._parts()) if part)

    def _parts(self) -> tuple[str, str]:
        bitext = self._panes.bitext
        doubts = doubt_summary([each.segment for each in bitext.rows])
        edited = (bitext.places[key] for key in bitext.edits if key in bitext.places)
        deleted = sum(bitext.rows[index].is_deleted for index in edited)
        return doubts, f"You have deleted {counted(deleted, 'sentence')}." if deleted else ""

    def _count_soon(self) -> None:
        if not self._counting.isActive():
            self._counting.start(
                _COUNT_MILLISECONDS + len(self._panes.bitext.rows) // _ROWS_A_MILLISECOND
            )

    def _count(self) -> None:
        if self._panes.is_typing and not self.text.text():
            return  # A half-typed number is no doubt. The pause brings another count.
        doubts, deleted = self._parts()
        self.text.setText(f"{doubts} {deleted}".strip())
        self.restore_button.setVisible(bool(deleted))
        for each in (self.icon, self.previous_button, self.next_button):
            each.setVisible(bool(doubts))
