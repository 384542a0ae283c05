"""The training dock: curves, a sample, speed, Pause, Stop and the queue."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDockWidget, QWidget

from seqstudio.core.jobs import Done, Event, Failed, Notice, Outcome, Phase, Point, Sample, Scored
from seqstudio.core.wording import counted, figure
from seqstudio.models.registry import get_task
from seqstudio.ui.theme import set_glyph
from seqstudio.ui.training.loss_plot import LossPlot
from seqstudio.ui.training.queue import QueuedRun, TrainingQueue
from seqstudio.ui.widgets.activity import ProgressLine
from seqstudio.ui.widgets.banner import Banner, report_action
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    delayed,
    frame,
    icon_button,
    label,
    menu_button,
    row,
)
from seqstudio.ui.widgets.text import text_box

# A small model reports hundreds of points a second; they are drawn together.
_DRAW_MILLISECONDS = 200


class TrainingDock(QDockWidget):
    """Shows the queue's current run as it trains, and then how it ended."""

    use_requested = Signal(str)
    run_requested = Signal(str)

    def __init__(self, queue: TrainingQueue) -> None:
        super().__init__("Training")
        self._queue = queue
        self._more_waiting = False
        self._earlier_failures = ""
        self.notes: list[str] = []
        self.notes_button = button("Notes", self._show_notes, "quiet", "information-outline")
        self._undrawn: list[Point] = []
        self._draw_timer = delayed(self, _DRAW_MILLISECONDS, self._draw)
        self.title = label("Nothing has been trained yet", "heading")
        self.progress = ProgressLine()
        self.state = label(role="heading")
        self.queue_button = menu_button("Queue")
        self.pause_button = button("Pause", queue.toggle_pause, icon="pause")
        self.stop_button = button("Stop", queue.stop, icon="stop")
        self.stop_button.setToolTip("Stop, and keep the best weights so far")
        self.banner = Banner()
        self.plot = LossPlot(self.banner)
        self.sample_title = label("Sample", "muted")
        self.score = label(role="muted")
        self.best_loss = label(role="muted")
        self.sample = text_box(
            "Sample", "The model’s output appears here.", "sample", read_only=True
        )

        header = row(
            self.title,
            (self.progress, 100),
            STRETCH,
            self.state,
            self.notes_button,
            self.queue_button,
            self.pause_button,
            self.stop_button,
            icon_button("Hide the training dock", self.hide, "chevron-down"),
            gap=10,
        )
        aside = column(
            row(self.sample_title, STRETCH, self.best_loss), (self.sample, 1), self.score, gap=5
        )
        layout = column(header, self.banner, (row((self.plot, 3), (aside, 2), gap=16), 1), gap=6)
        layout.setContentsMargins(16, 8, 16, 8)
        self.setWidget(frame(layout, "dock"))
        self.setTitleBarWidget(QWidget())
        self.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetClosable)
        queue.began.connect(self._begin)
        queue.reported.connect(self._report)
        queue.ended.connect(self._end)
        queue.changed.connect(self._show_controls)
        self.notes_button.hide()
        self._show_controls()

    def _begin(self, queued: QueuedRun) -> None:
        # How the run before ended stays on show if this one was waiting for it.
        if not self._more_waiting:
            self.banner.clear()
        self.notes.clear()
        self.notes_button.hide()
        self.title.setText(queued.name)
        self.progress.show_event(Phase("Starting"))
        self._undrawn.clear()
        self.plot.clear()
        self.sample.clear()
        self.sample_title.setText("Sample")
        self.best_loss.clear()
        self.score.clear()
        self.show()

    def _report(self, event: Event) -> None:
        self.progress.show_event(event)
        if isinstance(event, Point):
            self._undrawn.append(event)
            if not self._draw_timer.isActive():
                self._draw_timer.start()
        elif isinstance(event, Sample):
            self.sample_title.setText(f"Sample at step {event.step:,}")
            self.sample.setPlainText(event.text)
        elif isinstance(event, Scored) and event.scores and self._queue.current:
            headline = get_task(self._queue.current.task).describe_scores(event.scores)
            self.score.setText(f"On a little validation data: {headline}")
        elif isinstance(event, Notice):
            self.notes.append(event.text)
            self.notes_button.setText(f" {counted(len(self.notes), 'note')} on the data")
            self.notes_button.show()

    def _show_notes(self) -> None:
        self.banner.add_notes(*self.notes)

    def _draw(self) -> None:
        points, self._undrawn = self._undrawn, []
        self.plot.add(points)
        if best := [point for point in points if point.best]:
            self.best_loss.setText(f"Best validation loss {figure(best[-1].loss)}")

    def _end(self, queued: QueuedRun, outcome: Outcome) -> None:
        self._draw()
        self.show()
        actions: dict[str, Callable[[], object]] = {}
        if isinstance(outcome, Done):
            text = outcome.value.summary
            is_error = outcome.value.diverged or outcome.value.useful is False
            actions = {"See the run": partial(self.run_requested.emit, outcome.value.run)}
            if outcome.value.card:
                actions |= {"Use it": partial(self.use_requested.emit, outcome.value.name)}
        elif isinstance(outcome, Failed):
            text, is_error = f"“{queued.name}” was not trained. {outcome.message}", True
            actions = dict(report_action(outcome))
        else:
            text = (
                f"“{queued.name}” was stopped with no model saved. Runs lists what can be resumed."
            )
            is_error = False
        text = f"{self._earlier_failures} {text}".strip()
        is_error = is_error or bool(self._earlier_failures)
        (self.banner.show_error if is_error else self.banner.show_note)(text, actions)
        # A failure must still be there when someone comes back to a finished queue.
        self._more_waiting = bool(self._queue.waiting)
        self._earlier_failures = text if is_error and self._more_waiting else ""

    def _show_controls(self) -> None:
        queue = self._queue
        for widget in (self.progress, self.pause_button, self.stop_button):
            widget.setVisible(queue.current is not None)
            widget.setEnabled(not queue.stopping)
        self.state.setText("Stopping…" if queue.stopping else "Paused" if queue.paused else "")
        self.pause_button.setText(" Resume" if queue.paused else " Pause")
        self.pause_button.setAccessibleName(self.pause_button.text())
        set_glyph(self.pause_button, "play" if queue.paused else "pause")
        self.queue_button.setVisible(bool(queue.waiting))
        self.queue_button.setText(f"{len(queue.waiting)} waiting")
        menu = self.queue_button.menu()
        menu.clear()
        for queued in queue.waiting:
            text = f"Remove “{queued.name.replace('&', '&&')}” from the queue"
            menu.addAction(text, partial(queue.withdraw, queued.name))
