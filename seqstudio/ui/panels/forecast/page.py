"""Forecast: a table in, and a plan out that can be adjusted and is there at the next launch."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QApplication

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Notice
from seqstudio.ui.dialogs import local_paths
from seqstudio.ui.panels.forecast.frame import PageFrame
from seqstudio.ui.panels.forecast.notes_banner import Priority
from seqstudio.ui.widgets.basics import delayed
from seqstudio.ui.workers import Runner

if TYPE_CHECKING:
    from seqstudio.ui.panels.forecast.editor import PlanEditor
    from seqstudio.ui.panels.forecast.open_plan import OpenPlan
    from seqstudio.ui.panels.forecast.results import Results
    from seqstudio.ui.panels.forecast.source import Source

_IDLE_MILLISECONDS = 500
_PARTS = ("source", "results", "editor")


class ForecastPage(PageFrame):
    """The Use page of the forecast task.

    What shows a plan takes a second to import. So when the page is first opened a job imports it,
    and it is then built a part in each turn of the event loop.
    """

    def __init__(self) -> None:
        super().__init__()
        self._first_model = self.picker.name
        self._first_action: Callable[[], object] | None = self._restore
        """What to do once all is built. None from then on."""
        self._loader = Runner(self)
        self._building = delayed(self, 0, self._build_next)
        self._idle = delayed(self, _IDLE_MILLISECONDS, self._warm_up)
        self._loader.ended.connect(self.banner.show_if_failed)
        self.runner.started.connect(self._loader.stop)

    @cached_property
    def open_plan(self) -> "OpenPlan":
        from seqstudio.ui.panels.forecast.open_plan import OpenPlan

        return OpenPlan(self)

    @cached_property
    def source(self) -> "Source":
        from seqstudio.ui.panels.forecast.source import Source

        return Source()

    @cached_property
    def results(self) -> "Results":
        from seqstudio.ui.panels.forecast.results import Results

        results = Results(self.open_plan, self.banner, self.source)
        self.card.addWidget(results)
        return results

    @cached_property
    def editor(self) -> "PlanEditor":
        from seqstudio.ui.panels.forecast.editor import PlanEditor

        return PlanEditor(self, self.source, self.results)

    @property
    def busy(self) -> bool:
        return super().busy or self._building.isActive()

    def open_paths(self, paths: Sequence[Path]) -> None:
        self._when_built(lambda: self.editor.library.open_paths(paths))

    def paste(self) -> None:
        mime = QApplication.clipboard().mimeData()
        if mime and (paths := local_paths(mime)):
            self.open_paths(paths)
        elif mime and (text := mime.text()).strip():
            self._when_built(lambda: self.editor.library.open_text(text))
        else:
            self.banner.show_error("The clipboard holds no cells. Copy some, then paste again.")

    def undo(self) -> None:
        if not self._first_action:
            self.open_plan.undo()

    def redo(self) -> None:
        if not self._first_action:
            self.open_plan.redo()

    def run(self) -> None:
        if not self._first_action:
            self.editor.run()

    def showEvent(self, event: QShowEvent) -> None:
        if self._first_action:
            self._when_built(self._first_action)
        else:
            self.editor.notices.look()

    def _job_reported(self, event: Event) -> None:
        # A forecast's notices are kept with its plan.
        if isinstance(event, Notice) and not (self.open_plan.busy or self.banner.is_waiting):
            self.banner.add_note(event.text, Priority.WARNING)

    def _when_built(self, action: Callable[[], object]) -> None:
        if not self._first_action:
            action()
            return
        self._first_action = action
        if not self.busy:
            self._loader.run(_import_editor, lambda _: self._building.start())

    def _build_next(self) -> None:
        if unbuilt := [name for name in _PARTS if name not in vars(self)]:
            getattr(self, unbuilt[0])
            self._building.start()
        elif action := self._first_action:
            self._first_action = None
            self._idle.start()
            action()

    def _restore(self) -> None:
        self.editor.restore("" if self.picker.name == self._first_model else self.picker.name)

    def _warm_up(self) -> None:
        """Load the libraries, which takes about as long as a person takes to find a file."""

        def load(monitor: Monitor) -> None:
            from seqstudio.tasks.forecast.analysis import warm_up

            warm_up(monitor)

        if self.isVisible() and not self.busy and not self.open_plan.table:
            self._loader.run(load)


def _import_editor(_monitor: Monitor) -> None:
    from seqstudio.tasks.forecast.planning.store import PlanStore

    import_module("seqstudio.ui.panels.forecast.editor")
    with closing(PlanStore()) as store, suppress(UserError):  # Opening a plan says what is wrong.
        store.tidy()
