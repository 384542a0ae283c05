"""The Runs page's plots: loss curves one over another, and box plots."""

import math
from collections.abc import Sequence
from statistics import quantiles
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSlider, QWidget

from seqstudio.core.wording import counted, figure
from seqstudio.data.export import to_csv
from seqstudio.training.reports import RunDetails
from seqstudio.ui.theme import DARK, SERIES_COLOURS, Colours, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import STRETCH, check_box, column, combo, label, row
from seqstudio.ui.widgets.plot import Plot

MOST_RUNS = len(SERIES_COLOURS)
_CURVES = ("validation", "training")
_AXES = {"step": "Step", "epoch": "Epoch", "seconds": "Seconds"}
_KEY_LETTERS = 60
_HALF_WIDTH = 0.16

Line = tuple[list[float], list[float]]
Boxes = dict[str, list[float]]


def smoothed(values: Sequence[float], smoothing: float) -> list[float]:
    """A running average that starts at the first value, not at zero."""
    total, weight, result = 0.0, 0.0, []
    for value in values:
        total, weight = smoothing * total + value, smoothing * weight + 1
        result.append(total / weight)
    return result


class OverlayPlot(Plot):
    """The loss curves of several runs."""

    def __init__(self, banner: Banner) -> None:
        super().__init__("Run curves", banner)
        self.lines: dict[tuple[str, str], Line] = {}
        self.curves = [
            {name: self.item.plot(antialias=True) for name in _CURVES} for _ in SERIES_COLOURS
        ]
        for pair in self.curves:
            self.add_key(pair["validation"], "")
        self.item.getAxis("left").setLabel("Loss")
        self.restyle()

    def draw(
        self, runs: Sequence[RunDetails], axis: str, smoothing: float, log: bool, both: bool
    ) -> None:
        self.lines = {}
        self.item.setLogMode(y=log)
        self.item.getAxis("bottom").setLabel(_AXES[axis])
        for index, pair in enumerate(self.curves):
            run = runs[index] if index < len(runs) else RunDetails()
            for name, item in pair.items():
                points = [p for p in run.points if p.curve == name and (both or name != "training")]
                line = (
                    [getattr(p, axis) for p in points],
                    smoothed([p.loss for p in points], smoothing),
                )
                item.setData(*line)
                if points:
                    self.lines[run.title, name] = line
            most = _KEY_LETTERS // max(len(runs), 1)
            cut = len(run.title) > most
            self.rename_key(pair["validation"], f"…{run.title[1 - most :]}" if cut else run.title)
            self.show_key(pair["validation"], bool(run.points))

    def paint_with(self, colours: Colours) -> None:
        for pair, name in zip(self.curves, SERIES_COLOURS, strict=True):
            colour = QColor(name).lighter(135 if colours is DARK else 100).name()
            pair["validation"].setPen(self.pen(colour, width=2))
            pair["training"].setPen(self.hairline(colour, Qt.PenStyle.DashLine))

    def read_at(self, x: float) -> tuple[float, str] | None:
        found, nearest = [], math.inf
        for (title, name), line in self.lines.items():
            at, loss = min(zip(*line, strict=True), key=lambda point: abs(point[0] - x))
            nearest = min(nearest, at, key=lambda each: abs(each - x))
            if name == "validation":
                found.append(f"{title} {figure(loss)}")
        return (nearest, f"At {figure(nearest)}: {' · '.join(found)}") if found else None

    def csv(self) -> str:
        rows = [
            (*key, *point) for key, line in self.lines.items() for point in zip(*line, strict=True)
        ]
        axis = self.item.getAxis("bottom").labelText.lower()
        return to_csv([("run", "curve", axis, "loss"), *rows])


class CurvesTab(QWidget):
    """The curves, with controls for their axes and smoothing."""

    def __init__(self, banner: Banner) -> None:
        super().__init__()
        self._runs: Sequence[RunDetails] = ()
        self.plot, self.axis = OverlayPlot(banner), combo("Horizontal axis")
        for key, title in {**_AXES, "seconds": "Wall time"}.items():
            self.axis.addItem(title, key)
        self.axis.setFixedWidth(104)
        self.smoothing = QSlider(Qt.Orientation.Horizontal)
        self.smoothing.setAccessibleName("Smoothing")
        self.smoothing.setMaximum(95)
        self.smoothing.setFixedWidth(90)
        self.log, self.training = check_box("Log scale"), check_box("Training loss, dashed")
        self.training.setChecked(True)
        smoothing = label("Smoothing", "muted"), self.smoothing
        controls = row(self.axis, *smoothing, self.log, self.training, STRETCH, gap=10)
        self.setLayout(column((self.plot, 1), controls, gap=2))
        for signal in (self.axis.currentIndexChanged, self.log.toggled):
            signal.connect(self.plot.reset_zoom)
            signal.connect(self._draw)
        for signal in (self.smoothing.valueChanged, self.training.toggled):
            signal.connect(self._draw)

    def show_runs(self, runs: Sequence[RunDetails]) -> None:
        if [each.title for each in runs] != [each.title for each in self._runs]:
            self.plot.reset_zoom()
        self._runs = runs
        self._draw()

    def _draw(self) -> None:
        switches = self.log.isChecked(), self.training.isChecked()
        self.plot.draw(self._runs, self.axis.currentData(), self.smoothing.value() / 100, *switches)


class BoxPlot(Plot):
    """A box and its dots for each group of values."""

    def __init__(self, banner: Banner) -> None:
        super().__init__("Box plots", banner)
        self.boxes: Boxes = {}
        self._frames = pg.PlotCurveItem(connect="pairs")
        self._medians = pg.PlotCurveItem(connect="pairs")
        self._dots = pg.ScatterPlotItem(size=7, pen=None)
        keys = {
            "Middle half, and range": self._frames,
            "Median": self._medians,
            "A training": self._dots,
        }
        for name, item in keys.items():
            self.item.addItem(item)
            self.add_key(item, name)
        self.restyle()

    def draw(self, boxes: Boxes, x_label: str, y_label: str) -> None:
        self.boxes = boxes
        frames, medians, dots = (list[tuple[float, float]]() for _ in range(3))
        for x, values in enumerate(boxes.values()):
            dots += (
                (x + 0.03 * ((index + 2) % 5 - 2), value) for index, value in enumerate(values)
            )
            if len(values) > 1:
                low, middle, high = quantiles(values, method="inclusive")
                left, right = x - _HALF_WIDTH, x + _HALF_WIDTH
                corners = [(left, low), (right, low), (right, high), (left, high)]
                frames += (corners[(side + end) % 4] for side in range(4) for end in (0, 1))
                frames += (x, min(values)), (x, low), (x, high), (x, max(values))
                medians += (left, middle), (right, middle)
        for item, points in ((self._frames, frames), (self._medians, medians), (self._dots, dots)):
            item.setData([x for x, _ in points], [y for _, y in points])
        self.item.getAxis("bottom").setTicks([list(enumerate(boxes))])
        self.item.setLabels(left=y_label, bottom=x_label)
        self.reset_zoom()

    def reset_zoom(self) -> None:
        super().reset_zoom()
        self.item.setXRange(-0.6, len(self.boxes) - 0.4, padding=0)

    def paint_with(self, colours: Colours) -> None:
        self._frames.setPen(self.pen(colours.muted, width=1.2))
        self._medians.setPen(self.pen(colours.contrast, width=2.5))
        self._dots.setBrush(tinted(colours.accent, 190))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not 0 <= (index := round(x)) < len(self.boxes):
            return None
        title, values = list(self.boxes.items())[index]
        span = f"{figure(min(values))} to {figure(max(values))}"
        return index, f"{title}: {counted(len(values), 'training')}, {span}"

    def csv(self) -> str:
        rows = [(title, value) for title, values in self.boxes.items() for value in values]
        return to_csv([("group", self.item.getAxis("left").labelText.lower()), *rows])


class BoxesTab(QWidget):
    """Box plots of each chosen run's repeats, or of a search's trials by one setting."""

    def __init__(self, banner: Banner) -> None:
        super().__init__()
        self._views: dict[str, tuple[Boxes, str, str]] = {}
        self.plot, self.view = BoxPlot(banner), combo("What to plot")
        self.hint = label(role="muted", wrap=True)
        self.view.setFixedWidth(210)
        self.setLayout(column((self.plot, 1), row(self.view, (self.hint, 1), gap=10), gap=2))
        self.view.currentIndexChanged.connect(self._draw)

    def show_runs(self, runs: Sequence[RunDetails]) -> None:
        study = runs[0].study if len(runs) == 1 else None
        if study and study.ranges:
            self.hint.setText("Pruned trials count with their loss when they were pruned.")
            titles = {key: key.replace("_", " ") for key in study.ranges}
            self._views = {
                f"By {title}": (study.losses_by(key), title.capitalize(), "Validation loss")
                for key, title in titles.items()
            }
        else:
            repeated = any(each.study and not each.study.ranges for each in runs)
            self.hint.setText(
                "Where the ranges overlap, a difference may be luck."
                if repeated
                else "One training is one dot. To see its luck, choose More ▸ Repeat."
            )
            self._views = _by_run(runs)
        with QSignalBlocker(self.view):
            before = self.view.currentText()
            if [self.view.itemText(n) for n in range(self.view.count())] != list(self._views):
                self.view.clear()
                self.view.addItems(list(self._views))
                self.view.setCurrentText(before)
        self._draw()

    def _draw(self) -> None:
        self.plot.draw(*self._views.get(self.view.currentText(), ({}, "", "")))


def _by_run(runs: Sequence[RunDetails]) -> dict[str, tuple[Boxes, str, str]]:
    views: dict[str, Boxes] = {}
    for each in runs:
        if not each.run:
            continue
        record = each.run.record
        results: list[tuple[Any, Any]] = [(record.validation_loss, record.scores)]
        if each.study and not each.study.ranges:
            results = [(trial.loss, trial.scores) for trial in each.study.done]
        for loss, scores in results:
            tested = {f"Test {m.label}": scores.get(m.key) for m in each.run.task.metrics}
            for name, value in {"Validation loss": loss, **tested}.items():
                if value is not None:
                    views.setdefault(name, {}).setdefault(each.title, []).append(value)
    return {name: (boxes, "Run", name) for name, boxes in views.items()}
