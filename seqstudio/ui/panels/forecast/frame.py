"""The Forecast page as it is with no table, which is all that launch has to build."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from PySide6.QtWidgets import QPushButton, QStackedWidget, QWidget

from seqstudio.core.paths import library_folder
from seqstudio.data.files import TABLE_SUFFIXES
from seqstudio.tasks.forecast.task import TASK
from seqstudio.ui.dialogs import choose_files, file_filter
from seqstudio.ui.page import UsePage
from seqstudio.ui.panels.forecast.notes_banner import NotesBanner
from seqstudio.ui.widgets.basics import (
    STRETCH,
    DropZone,
    button,
    column,
    frame,
    label,
    row,
    side_card,
)


def choose_table(parent: QWidget, title: str) -> list[Path]:
    """Ask for a table to read. None if the user cancels."""
    return choose_files(parent, title, file_filter("Tables", (*TABLE_SUFFIXES, ".txt")))


class PageFrame(UsePage):
    """The drop zone, the choice of model and the ways to open a table, with room for a plan."""

    banner_type = NotesBanner
    banner: NotesBanner

    def __init__(self) -> None:
        super().__init__("forecast")
        self.runner.started.connect(self.banner.allow_reopening)
        self.sample_button = button("Try a sample", self._load_sample)
        self.purpose = label(self.task.purpose, "muted")
        self._header = row(self.purpose, gap=14)
        self.header = frame(self._header)
        self.stack = QStackedWidget()
        self.stack.addWidget(
            DropZone(
                "chart-line",
                "Drop a CSV or Excel file here",
                "Or paste cells. It needs a column of numbers, and ideally one of dates.",
                self.sample_button,
            )
        )
        self.card = column(margin=10)
        self.stack.addWidget(frame(self.card, "card"))
        self.model = frame(column(self.picker, self.picker.about, gap=6))
        self._options, self._actions = column(self.model, gap=14), row()
        self.side = side_card(column(self._options, STRETCH), 270)
        self._body = column((row((self.stack, 1), self.side, gap=12), 1), gap=10)
        self._openers = (
            button("Paste", self.paste),
            button("Open table…", self._choose, "primary", "folder-open-outline"),
        )
        self.lay_out(self._body, frame(self._actions), *self._openers)

    def paste(self) -> None:
        raise NotImplementedError

    def fill(
        self,
        bar: QWidget,
        notices: Sequence[QWidget],
        options: Sequence[QWidget],
        actions: Sequence[QWidget],
    ) -> None:
        """Take the widgets of a plan."""
        self._header.addWidget(bar)
        self._header.addWidget(self.banner.opener)
        self.banner.opener.hide()
        for place, each in enumerate(notices):
            self._body.insertWidget(place, each)
        for layout, widgets in ((self._options, options), (self._actions, actions)):
            for each in widgets:
                layout.addWidget(each)
        last = actions[-1].findChildren(QPushButton)[-1]
        for one, other in pairwise([last, *self._openers]):
            self.setTabOrder(one, other)
        for child in self.findChildren(QWidget):
            child.setAcceptDrops(False)  # The window takes all drops.

    def _choose(self) -> None:
        if paths := choose_table(self, "Open a table"):
            self.open_paths(paths)

    def _load_sample(self) -> None:
        self.open_paths(TASK.write_sample(library_folder("samples")))
