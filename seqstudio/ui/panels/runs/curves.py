"""The loss curves of several runs, one over another."""

import math
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSlider, QWidget

from seqstudio.core.wording import figure
from seqstudio.data.export import to_csv
from seqstudio.ui.panels.runs.details import Details
from seqstudio.ui.theme import DARK, SERIES_COLOURS, Colours
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import STRETCH, check_box, column, combo, label, row
from seqstudio.ui.widgets.plot import Plot

MOST_RUNS = len(SERIES_COLOURS)
_CURVES = ("validation", "training")
_AXES = {"step": "Step", "epoch": "Epoch", "seconds": "Seconds"}
_KEY_LETTERS = 60

Line = tuple[list[float], list[float]]


def smoothed(values: Sequence[float], keep: float) -> list[float]:
    """A running average that starts at the first value, not at zero."""
    total, weight, result = 0.0, 0.0, []
    for value in values:
        total, weight = keep * total + value, keep * weight + 1
        result.append(total / weight)
    return result


class OverlayPlot(Plot):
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

    def draw(self, runs: Sequence[Details], axis: str, keep: float, log: bool, both: bool) -> None:
        self.lines = {}
        self.item.setLogMode(y=log)
        self.item.getAxis("bottom").setLabel(_AXES[axis])
        for place, pair in enumerate(self.curves):
            run = runs[place] if place < len(runs) else Details("")
            for name, item in pair.items():
                points = [p for p in run.points if p.curve == name and (both or name != "training")]
                line = [getattr(p, axis) for p in points], smoothed([p.loss for p in points], keep)
                item.setData(*line)
                self.lines |= {(run.title, name): line} if points else {}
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
            found += [f"{title} {figure(loss)}"] * (name == "validation")
        return (nearest, f"At {figure(nearest)}: {' · '.join(found)}") if found else None

    def csv(self) -> str:
        rows = [
            (*key, *point) for key, line in self.lines.items() for point in zip(*line, strict=True)
        ]
        return to_csv(
            [("run", "curve", self.item.getAxis("bottom").labelText.lower(), "loss"), *rows]
        )


class CurvesTab(QWidget):
    def __init__(self, banner: Banner) -> None:
        super().__init__()
        self._runs: Sequence[Details] = ()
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
        controls = row(
            self.axis,
            label("Smoothing", "muted"),
            self.smoothing,
            self.log,
            self.training,
            STRETCH,
            gap=10,
        )
        self.setLayout(column((self.plot, 1), controls, gap=2))
        for signal in (self.axis.currentIndexChanged, self.log.toggled):
            signal.connect(self.plot.reset_zoom)
            signal.connect(self._draw)
        for signal in (self.smoothing.valueChanged, self.training.toggled):
            signal.connect(self._draw)

    def show_runs(self, runs: Sequence[Details]) -> None:
        if [each.title for each in runs] != [each.title for each in self._runs]:
            self.plot.reset_zoom()
        self._runs = runs
        self._draw()

    def _draw(self) -> None:
        switches = self.log.isChecked(), self.training.isChecked()
        self.plot.draw(self._runs, self.axis.currentData(), self.smoothing.value() / 100, *switches)
