"""A dialog that shows the result of a background job, and can save it."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLayout, QWidget

from seqstudio.core.jobs import Event, Notice, Partial
from seqstudio.ui.widgets.activity import Activity
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import button, column, row
from seqstudio.ui.workers import Runner


class JobDialog(QDialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.banner, self.runner = Banner(), Runner(self)
        self.partial: Any = None
        """The job's latest partial result."""
        self.runner.reported.connect(self._reported)
        self.runner.ended.connect(self.banner.show_if_failed)
        self.finished.connect(self.runner.stop)

    def lay_out(self, body: QWidget | QLayout, save: Callable[[], object]) -> None:
        self.save_button = button("Save…", save)
        self.save_button.setEnabled(False)
        close = button("Close", self.close, "primary")
        actions = row((Activity(self.runner), 1), self.save_button, close)
        self.setLayout(column(self.banner, (body, 1), actions, margin=14))

    def _reported(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.banner.add_notes(event.text)
        elif isinstance(event, Partial):
            self.partial = event.value
