"""The training dock: curves, a sample, speed, Pause, Stop and the queue."""

from collections.abc import Callable
from functools import partial

import pyqtgraph as pg
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDockWidget, QWidget

from seqstudio.core.jobs import Done, Event, Failed, Notice, Outcome, Phase, Point, Sample, Scored
from seqstudio.core.wording import counted, figure
from seqstudio.data.export import to_csv
from seqstudio.models.registry import get_task
from seqstudio.training.task import verdict_on
from seqstudio.training.trainer import RunResult
from seqstudio.ui.theme import Colours, set_glyph
from seqstudio.ui.training.changes import ChangesDialog
from seqstudio.ui.training.queue import QueuedRun, TrainingQueue, resuming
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
    text_box,
)
from seqstudio.ui.widgets.plot import Plot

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
        self.best_loss.setToolTip("The loss is how wrong the model is, so lower is better.")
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
        self.banner.setToolTip("")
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

        def show() -> None:
            (self.banner.show_error if is_error else self.banner.show_note)(text, actions)

        if isinstance(outcome, Done):
            text = outcome.value.summary
            self.banner.setToolTip(outcome.value.figures)
            is_error = outcome.value.diverged or outcome.value.useful is False
            actions = {"See the run": partial(self.run_requested.emit, outcome.value.run)}
            if outcome.value.changes:
                compare = partial(self._show_changes, outcome.value, queued.task, show)
                actions = {"Before and after": compare} | actions
            if outcome.value.card:
                actions |= {"Use it": partial(self.use_requested.emit, outcome.value.name)}
        else:
            run, is_error = self._queue.resumable.get(queued.name), isinstance(outcome, Failed)
            text = f"“{queued.name}” was stopped with no model saved."
            if isinstance(outcome, Failed):
                ending = "did not finish" if run else "was not trained"
                text = f"“{queued.name}” {ending}. {outcome.message}"
                actions |= report_action(outcome)
            if run:
                actions["See the run"] = partial(self.run_requested.emit, run.id)
                actions["Resume"] = lambda: self._queue.add(resuming(run))
        text = f"{self._earlier_failures} {text}".strip()
        is_error = is_error or bool(self._earlier_failures)
        show()
        # A failure must still be there when someone comes back to a finished queue.
        self._more_waiting = bool(self._queue.waiting)
        self._earlier_failures = text if is_error and self._more_waiting else ""

    def _show_changes(self, result: RunResult, task: str, show_again: Callable[[], None]) -> None:
        show_again()  # A press clears the banner, and “Use it” is still wanted.
        assert result.card
        verdict = str(verdict_on(task, result.card.scores))
        ChangesDialog(self, result.name, verdict, result.changes).open()

    def _show_controls(self) -> None:
        queue = self._queue
        for widget in (self.pause_button, self.stop_button):
            widget.setVisible(queue.current is not None)
            widget.setEnabled(not queue.stopping)
        self.progress.setVisible(queue.current is not None and not queue.paused)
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


class _EpochAxis(pg.AxisItem):
    """An axis that names itself in its ticks, because the dock has no height for a title."""

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [f"Pass {text}" for text in super().tickStrings(values, scale, spacing)]


class LossPlot(Plot):
    """The training and validation curves, with a mark on the best point."""

    def __init__(self, banner: Banner) -> None:
        super().__init__("Loss curves", banner, _EpochAxis("bottom"))
        self.item.setLimits(xMin=0)
        self.points: dict[str, list[Point]] = {"training": [], "validation": []}
        self.curves = {name: pg.PlotCurveItem(antialias=True) for name in self.points}
        # Joining a long run's wide segments would take a tenth of a second at each repaint.
        self.curves["training"].setSegmentedLineMode("on")
        self.best = pg.ScatterPlotItem(size=10, symbol="d")
        for name, item in {**self.curves, "best": self.best}.items():
            self.item.addItem(item)
            self.add_key(item, name.capitalize())
        self.item.setLabels(left="Loss")
        self.restyle()

    def clear(self) -> None:
        for points in self.points.values():
            points.clear()
        self.add([])
        self.reset_zoom()

    def add(self, new: list[Point]) -> None:
        for point in new:
            own = self.points.get(point.curve, [])
            # The next trial starts again, and a resumed run goes back to its checkpoint.
            if own and point.step < own[-1].step:
                for points in self.points.values():
                    points[:] = (each for each in points if each.step < point.step)
            own.append(point)
        for name, points in self.points.items():
            self.curves[name].setData([p.epoch for p in points], [p.loss for p in points])
        best = [point for point in self.points["validation"] if point.best][-1:]
        self.best.setData([point.epoch for point in best], [point.loss for point in best])
        self.show_key(self.best, bool(best))

    def paint_with(self, colours: Colours) -> None:
        self.curves["training"].setPen(self.pen(colours.accent, width=1.5))
        self.curves["validation"].setPen(self.pen(colours.contrast, width=2))
        self.best.setBrush(colours.contrast)
        self.best.setPen(colours.text)

    def read_at(self, x: float) -> tuple[float, str] | None:
        nearest = [min(ps, key=lambda p: abs(p.epoch - x)) for ps in self.points.values() if ps]
        if not nearest:
            return None
        losses = " · ".join(f"{point.curve} {figure(point.loss)}" for point in nearest)
        return nearest[0].epoch, f"Epoch {nearest[0].epoch:.2f} · {losses}"

    def csv(self) -> str:
        rows = [
            (p.curve, p.step, p.epoch, p.seconds, p.loss) for ps in self.points.values() for p in ps
        ]
        return to_csv([("curve", "step", "epoch", "seconds", "loss"), *rows])
