"""What every page has: a banner on top, a background runner, and a row of actions below."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QLayout, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Failed, Notice, Outcome
from seqstudio.models.downloads import Download, fetch
from seqstudio.models.registry import find_model
from seqstudio.ui.widgets.activity import Activity, offer_text
from seqstudio.ui.widgets.banner import Actions, Banner
from seqstudio.ui.widgets.basics import column, row
from seqstudio.ui.workers import Runner

_OWN = Qt.FindChildOption.FindDirectChildrenOnly


class Page(QWidget):
    """The base of every page: a banner, a background runner and a row of actions."""

    def __init__(self) -> None:
        super().__init__()
        self.banner = Banner()
        self.runner = Runner(self)
        self.activity = Activity(self.runner)
        self.first_field: QWidget = self
        """It gets the focus when the page is opened. A focus proxy would upset the Tab order."""
        self.downloading = False
        self._after_failure: Actions = {}
        self.runner.started.connect(self._job_started)
        self.runner.reported.connect(self._job_reported)
        self.runner.ended.connect(self._job_ended)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Take files that were dropped or opened."""
        raise NotImplementedError

    def take_focus(self) -> None:
        (self.first_field if self.first_field.isVisibleTo(self) else self).setFocus()

    def on_ctrl_enter(self, action: Callable[[], object]) -> None:
        for keys in ("Ctrl+Return", "Ctrl+Enter"):
            QShortcut(QKeySequence(keys), self).activated.connect(action)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.activity.isVisible():
            self.activity.stop_button.click()
        else:
            super().keyPressEvent(event)

    def lay_out(self, body: QLayout, *actions: QWidget) -> None:
        self.setLayout(column(self.banner, (body, 1), row((self.activity, 1), *actions), gap=10))

    def offer_download(
        self,
        downloads: Sequence[Download],
        purpose: str,
        then: Callable[[], object],
        instead: Actions | None = None,
    ) -> bool:
        """If any is not on disk, ask and return true. `then` runs once they all are."""
        if all(download.on_disk for download in downloads):
            return False
        if self.downloading and self.runner.busy:
            return True

        def accept() -> None:
            self.runner.run(lambda job: [fetch(each, job) for each in downloads], lambda _: then())
            self.downloading = True

        self._after_failure = {"Try again": accept, **(instead or {})}
        self.banner.show_note(
            offer_text(f"{purpose} needs", downloads),
            {"Download": accept, **(instead or {"Not now": self.banner.clear})},
        )
        return True

    def offer_model_download(self, model: str, then: Callable[[], object]) -> bool:
        """Likewise, for what a model needs. Opening a damaged one will say what is wrong."""
        try:
            files = find_model(model).files
        except UserError:
            return False
        return self.offer_download(files, f"“{model}”", then)

    @property
    def busy(self) -> bool:
        return any(runner.busy for runner in self.findChildren(Runner, options=_OWN))

    def _job_started(self) -> None:
        self.downloading = False

    def _job_reported(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.banner.add_notes(event.text)

    def _job_ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed) and self.downloading:
            self.banner.show_error(outcome.message, self._after_failure)
        else:
            self.banner.show_if_failed(outcome)
