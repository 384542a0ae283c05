"""For a model trained here: what could come next, how sure it was, and what it copied."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from seqstudio.core.jobs import Event, Monitor, Partial
from seqstudio.core.wording import counted
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.generate.results import Insight, Option
from seqstudio.ui.panels.generate.draft import Draft
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import STRETCH, button, check_box, column, delayed, label, row
from seqstudio.ui.workers import Runner

_OPTIONS, _PAUSE_MILLISECONDS = 6, 200
_VISIBLE = str.maketrans({" ": "␣", "\n": "↵", "\t": "⇥", "&": "&&"})


class Inspector(QWidget):
    picked = Signal(str)
    """The text up to the cursor, with the picked token."""

    def __init__(self) -> None:
        super().__init__()
        self.runner = Runner(self)
        self.shade, self.remark = check_box("Shade unlikely tokens"), label(role="muted", wrap=True)
        self.shade.setToolTip("The darker, the less likely the model found it")
        self.shade.setChecked(recall("generate/shade", False))
        self.buttons = [
            button("Next token", partial(self._pick, index)) for index in range(_OPTIONS)
        ]
        for each in self.buttons:
            each.setMinimumWidth(44)  # Long tokens must not widen the window.
        self._title = label("At the cursor", "muted")
        self._options: Sequence[Option] = ()
        self._model, self._before, self._marked = "", "", False
        self._draft: Draft | None = None
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self._look)
        self.setLayout(
            column(row(self._title, *self.buttons, STRETCH, self.shade, gap=6), self.remark, gap=4)
        )
        self.shade.toggled.connect(partial(remember, "generate/shade"))
        self.shade.toggled.connect(lambda: self.follow(self._model, self._draft))
        self.runner.reported.connect(self._reported)
        self._show_options(())

    def follow(self, model: str, draft: Draft | None, changed: bool = True) -> None:
        """With no draft, it rests. Unless the text or the model `changed`, the marks stay."""
        self._model, self._draft = model, draft
        self._marked &= not changed
        self.runner.stop()
        still_right = not changed and draft is not None and draft.before_cursor() == self._before
        for each in self.buttons:
            each.setEnabled(still_right)
        self._pause.start()

    def _look(self) -> None:
        name, draft = self._model, self._draft
        if not (draft and (text := draft.text())):
            self.remark.clear()
            self._show_options(())
            return
        before = self._before = draft.before_cursor()
        marked, shaded = self._marked, self.shade.isChecked()

        def work(monitor: Monitor) -> Insight | None:
            model: Any = open_model(name, get_task("generate"), monitor)
            monitor.report(Partial(model.options(before, _OPTIONS, monitor)))
            return None if marked else model.inspect(text, shaded, monitor)

        def show(insight: Insight | None) -> None:
            if insight:
                self._marked = True
                draft.show_insight(insight)
                self.remark.setText(_about_copies(insight))

        self.runner.run(work, show)

    def _reported(self, event: Event) -> None:
        if isinstance(event, Partial):
            self._show_options(event.value)

    def _show_options(self, options: Sequence[Option]) -> None:
        self._options = options
        self._title.setVisible(bool(options))
        for index, each in enumerate(self.buttons):
            each.setVisible(index < len(options))
        for each, option in zip(self.buttons, options, strict=False):
            each.setText(f"{option.text[:10].translate(_VISIBLE)}  {option.probability:.0%}")
            each.setAccessibleName(each.text())
            each.setToolTip("Replace what follows the cursor, starting with this")
            each.setEnabled(True)

    def _pick(self, index: int) -> None:
        self.picked.emit(self._before + self._options[index].text)


def _about_copies(insight: Insight) -> str:
    found = f"Underlined: {counted(len(insight.copied), 'passage')} from the training text."
    if insight.knows_corpus:
        return found if insight.copied else "No long passage is from the training text."
    unknown = "Copied passages can go unmarked: an export left out the record of the training text."
    return f"{found} {unknown}" if insight.copied else unknown
