"""The panels: what each declares, its pages, and which page a dropped file belongs on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from PySide6.QtWidgets import QPushButton, QStackedWidget, QWidget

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
    """The widget that the sidebar shows for one `PanelSpec`."""

    def __init__(self, spec: PanelSpec, queue: TrainingQueue) -> None:
        super().__init__()
        self.spec = spec
        page_type = resolve_name(spec.page)
        use = page_type() if spec.task else page_type(queue)
        self.pages: dict[str, Page] = {"use": use}
        if isinstance(spec.task, TrainableTask):
            train = self.pages["train"] = TrainPage(spec.task, queue)
            use.training_wanted.connect(train.open_alone)
            use.training_wanted.connect(lambda _paths: self.show_page("train"))
        self.mode = "use"
        self.switches: dict[str, QPushButton] = {}
        self._stack = QStackedWidget()
        for mode, page in self.pages.items():
            self._stack.addWidget(page)
            self.switches[mode] = button(mode.title(), partial(self.show_page, mode), "segment")
        one_of(self, self.switches.values())
        self.switches["use"].setChecked(True)
        segments = frame(row(*self.switches.values(), gap=0, margin=2), "segments")
        header = row(
            label(spec.title, "title"),
            label(spec.purpose, "muted"),
            STRETCH,
            segments,
            gap=14,
        )
        header.addStrut(segments.sizeHint().height())  # The title stays put where they are hidden.
        layout = column(header, (self._stack, 1))
        layout.setContentsMargins(20, 14, 20, 12)
        self.setLayout(layout)
        segments.setVisible(len(self.pages) > 1)
        # A text field would take a dropped file's address as text. The window takes all drops.
        for child in self.findChildren(QWidget):
            child.setAcceptDrops(False)

    def show_page(self, mode: str) -> Page:
        self.mode = mode
        self.switches[mode].setChecked(True)
        self._stack.setCurrentWidget(self.pages[mode])
        return self.pages[mode]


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
