"""What a background job is doing: its phase, progress and time left, with Stop."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QWidget

from seqstudio.core.jobs import Done, Event, Failed, Outcome, Phase, Progress
from seqstudio.core.preferences import preferences
from seqstudio.core.wording import duration
from seqstudio.models.downloads import Download, describe, fetch
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import button, column, delayed, label, row
from seqstudio.ui.workers import Runner

_STEPS = 1000
# A job shorter than this would only make the strip flicker.
_APPEAR_MILLISECONDS = 250


class ProgressLine(QWidget):
    """A progress bar, with the phase and time left beside it."""

    def __init__(self) -> None:
        super().__init__()
        self.text = label(role="muted")
        self.text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        self.bar.setFixedWidth(110)
        self._phase = ""
        self.setLayout(row(self.bar, (self.text, 1), gap=10))

    def show_event(self, event: Event) -> None:
        if isinstance(event, Phase):
            self._phase = event.name
            self.text.setText(f"{event.name}…")
            self.bar.setRange(0, 0)
        elif isinstance(event, Progress):
            left = f"{duration(event.seconds_left)} left" if event.seconds_left else ""
            self.text.setText(" · ".join(filter(None, [self._phase, event.detail, left])))
            self.bar.setRange(0, _STEPS)
            self.bar.setValue(round(event.fraction * _STEPS))


class Activity(QWidget):
    """A runner's progress and Stop button, visible only while it is busy."""

    def __init__(self, runner: Runner, keeps_its_room: bool = True) -> None:
        super().__init__()
        self._runner = runner
        self.line = ProgressLine()
        self.stop_button = button("Stop", self._stop, icon="stop")
        self.setLayout(row((self.line, 1), self.stop_button))
        policy = self.sizePolicy()
        policy.setRetainSizeWhenHidden(keeps_its_room)
        self.setSizePolicy(policy)
        self._delay = delayed(self, _APPEAR_MILLISECONDS, self.show)
        runner.started.connect(self._begin)
        runner.reported.connect(self.line.show_event)
        runner.ended.connect(self._end)
        self.hide()

    def _begin(self) -> None:
        self.line.show_event(Phase("Working"))
        self._delay.start()

    def _stop(self) -> None:
        self._runner.stop()
        self.line.show_event(Phase("Stopping"))

    def _end(self) -> None:
        self._delay.stop()
        self.hide()


def offer_text(opening: str, downloads: Sequence[Download]) -> str:
    """The sentence that offers a download, with its size and terms."""
    off = " Downloads are off in File ▸ Preferences." if preferences().offline else ""
    return f"{opening} a one-time download ({describe(*downloads)}).{off}"


class DownloadOffer(QWidget):
    """An optional download, which runs beside whatever else the page is doing."""

    arrived = Signal()
    declined = Signal()

    def __init__(self, *downloads: Download) -> None:
        super().__init__()
        self.downloads = downloads
        self.banner = Banner()
        self.runner = Runner(self)
        self.setLayout(column(self.banner, Activity(self.runner, keeps_its_room=False), gap=0))
        self.banner.dismissed.connect(self.decline)
        self.runner.ended.connect(self._ended)
        self.hide()

    def offer(self, reason: str, *downloads: Download) -> None:
        """Of `downloads`, if any are given, and otherwise of the last."""
        if not self.runner.busy:
            self.downloads = downloads or self.downloads
            self.banner.show_note(
                offer_text(f"{reason} It is", self.downloads),
                {"Download": self.start, "Not now": self.decline},
            )
            self.show()

    def withdraw(self) -> None:
        self.setVisible(self.runner.busy)

    def start(self, *downloads: Download) -> None:
        """Get `downloads`, if any are given, and otherwise those last offered."""
        self.downloads = downloads or self.downloads
        self.runner.run(lambda monitor: [fetch(each, monitor) for each in self.downloads])

    def decline(self) -> None:
        self.hide()
        self.declined.emit()

    def show_failure(self, message: str) -> None:
        self.banner.show_error(message, {"Try again": self.start})

    def _ended(self, outcome: Outcome) -> None:
        self.setVisible(isinstance(outcome, Failed))
        if isinstance(outcome, Failed):
            self.show_failure(outcome.message)
        elif isinstance(outcome, Done):
            self.arrived.emit()
