"""An optional download, which runs beside whatever else the page is doing."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from seqstudio.core.jobs import Done, Failed, Outcome
from seqstudio.core.preferences import preferences
from seqstudio.library.downloads import Download, describe, fetch
from seqstudio.ui.widgets.activity import Activity
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import column
from seqstudio.ui.workers import Runner


def offer_text(opening: str, downloads: Sequence[Download]) -> str:
    off = " Downloads are off in File ▸ Preferences." * preferences().offline
    return f"{opening} a one-time download ({describe(*downloads)}).{off}"


class DownloadOffer(QWidget):
    arrived = Signal()
    declined = Signal()

    def __init__(self, *downloads: Download) -> None:
        super().__init__()
        self.downloads = downloads
        self.banner = Banner()
        self.runner = Runner(self)
        self.setLayout(column(self.banner, Activity(self.runner, keeps_its_room=False), gap=0))
        self.banner.dismissed.connect(self._decline)
        self.runner.ended.connect(self._ended)
        self.hide()

    def offer(self, reason: str, *downloads: Download) -> None:
        """Of `downloads`, if any are given, and otherwise of the last."""
        if not self.runner.busy:
            self.downloads = downloads or self.downloads
            self.banner.show_note(
                offer_text(f"{reason} It is", self.downloads),
                {"Download": self._start, "Not now": self._decline},
            )
            self.show()

    def withdraw(self) -> None:
        self.setVisible(self.runner.busy)

    def _start(self) -> None:
        self.runner.run(lambda monitor: [fetch(each, monitor) for each in self.downloads])

    def _decline(self) -> None:
        self.hide()
        self.declined.emit()

    def _ended(self, outcome: Outcome) -> None:
        self.setVisible(isinstance(outcome, Failed))
        if isinstance(outcome, Failed):
            self.banner.show_error(outcome.message, {"Try again": self._start})
        elif isinstance(outcome, Done):
            self.arrived.emit()
