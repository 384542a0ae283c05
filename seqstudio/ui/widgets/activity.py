"""What a background job is doing: its phase, progress and time left, with Stop."""

from PySide6.QtWidgets import QProgressBar, QSizePolicy, QWidget

from seqstudio.core.jobs import Event, Phase, Progress
from seqstudio.core.wording import duration
from seqstudio.ui.widgets.basics import button, delayed, label, row
from seqstudio.ui.workers import Runner

_STEPS = 1000
# A job shorter than this would only make the strip flicker.
_APPEAR_MILLISECONDS = 250


class ProgressLine(QWidget):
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
    """Follows a runner, and is visible only while that is busy."""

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
