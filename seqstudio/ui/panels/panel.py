"""The panels: what each declares, its pages, and which page a dropped file belongs on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from PySide6.QtWidgets import QStackedWidget, QWidget

from seqstudio.data import kinds
from seqstudio.models.registry import all_tasks
from seqstudio.models.task import PageFiles, Task
from seqstudio.training.task import TrainableTask
from seqstudio.ui.page import Page
from seqstudio.ui.training.page import TrainPage
from seqstudio.ui.training.queue import TrainingQueue
from seqstudio.ui.widgets.basics import STRETCH, button, column, frame, label, one_of, row

PageId = tuple[str, str]
"""A panel's name, and "use" or "train"."""


@dataclass(frozen=True)
class PanelSpec:
    """What the sidebar and the menus know of a panel before it is built."""

    title: str
    icon: str
    purpose: str
    page: str
    """Its first page, as `module:Class`."""
    task: Task[Any] | None = None


def panel_specs() -> dict[str, PanelSpec]:
    """Every panel by name: one for each task, and then Runs and Models."""
    return {t.name: PanelSpec(t.title, t.icon, t.purpose, t.page, t) for t in all_tasks()} | {
        "runs": PanelSpec(
            "Runs",
            "history",
            "Compare, diagnose, tune and resume your trainings.",
            "seqstudio.ui.panels.runs.page:RunsPage",
        ),
        "models": PanelSpec(
            "Models",
            "package-variant-closed",
            "The models that are shipped, downloaded or your own.",
            "seqstudio.ui.panels.models:ModelsPage",
        ),
    }


class Panel(QWidget):
    """The widget that the sidebar shows for one `PanelSpec`. `add_page` builds its pages."""

    def __init__(self, spec: PanelSpec, queue: TrainingQueue) -> None:
        super().__init__()
        self.spec, self._queue = spec, queue
        self.pages: dict[str, Any] = {}
        self.mode = "use"
        modes = ("use", "train") if isinstance(spec.task, TrainableTask) else ("use",)
        self.switches = {m: button(m.title(), partial(self.show_page, m), "segment") for m in modes}
        self._stack = QStackedWidget()
        one_of(self, self.switches.values())
        self.switches["use"].setChecked(True)
        segments = frame(row(*self.switches.values(), gap=0, margin=2), "segments")
        self._purpose = label(spec.purpose, "muted")
        self._subtitle = row(self._purpose)
        header = row(label(spec.title, "title"), self._subtitle, STRETCH, segments, gap=14)
        header.addStrut(segments.sizeHint().height())  # The title stays put where they are hidden.
        layout = column(header, (self._stack, 1))
        layout.setContentsMargins(20, 14, 20, 12)
        self.setLayout(layout)
        segments.setVisible(len(modes) > 1)

    @property
    def is_built(self) -> bool:
        return len(self.pages) == len(self.switches)

    def add_page(self) -> None:
        """Build the next page. The panel is in the window by now, as each move restyles a page."""
        if self.pages and isinstance(self.spec.task, TrainableTask):
            page = self.pages["train"] = TrainPage(self.spec.task, self._queue)
            self.pages["use"].training_wanted.connect(page.open_alone)
            self.pages["use"].training_wanted.connect(lambda _paths: self.show_page("train"))
            self.pages["use"].update_wanted.connect(self._update)
        else:
            page_type = resolve_name(self.spec.page)
            page = self.pages["use"] = page_type() if self.spec.task else page_type(self._queue)
        self._stack.addWidget(page)
        if page.header:
            self._subtitle.addWidget(page.header)
        # A text field would take a dropped file's address as text. The window takes all drops.
        for child in page.findChildren(QWidget):
            child.setAcceptDrops(False)

    def show_page(self, mode: str) -> Page:
        self.mode = mode
        self.switches[mode].setChecked(True)
        self._stack.setCurrentWidget(self.pages[mode])
        if header := self.pages["use"].header:
            header.setVisible(mode == "use")
            self._purpose.setVisible(mode != "use")
        return self.pages[mode]

    def _update(self, name: str, paths: list[Path], changes: dict[str, Any]) -> None:
        from seqstudio.ui.panels.update import open_update

        open_update(self.pages["use"], self._queue, name, paths, changes)


def route(paths: Sequence[Path], current: PageId) -> PageId:
    """The page for these files. The current one comes first, and then its panel's Train page."""
    pages = _files_by_page()
    kind = kinds.kind_of(paths, (kind for each in pages.values() for kind in each.opens))
    if current in pages and pages[current].takes(kind):
        return current
    training = current[0], "train"
    if training in pages and kind in pages[training].opens:
        return training
    if kind is kinds.UNKNOWN:
        kind = kinds.guess_kind(paths[0])
    return page_for(kind)


def page_for(kind: kinds.FileKind) -> PageId:
    """The first page that opens files of this kind."""
    return next(page for page, files in _files_by_page().items() if kind in files.opens)


def _files_by_page() -> dict[PageId, PageFiles]:
    pages = {("models", "use"): PageFiles(opens=[kinds.MODEL], keeps=[kinds.UNKNOWN])}
    for task in all_tasks():
        pages[task.name, "use"] = task.use_files
        if isinstance(task, TrainableTask):
            pages[task.name, "train"] = task.train_files
    return pages
