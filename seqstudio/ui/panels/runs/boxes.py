"""Box plots: of the repeats of each chosen run, or of a search's trials by one setting."""

from collections.abc import Sequence
from statistics import quantiles
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QWidget

from seqstudio.core.wording import counted, figure
from seqstudio.data.export import to_csv
from seqstudio.models.registry import get_task
from seqstudio.training.spreads import Boxes, by_setting
from seqstudio.ui.panels.runs.details import Details
from seqstudio.ui.theme import Colours, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import column, combo, label, row
from seqstudio.ui.widgets.plot import Plot

_HALF_WIDTH = 0.16


class BoxPlot(Plot):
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

    def draw(self, boxes: Boxes, across: str, up: str) -> None:
        self.boxes = boxes
        frames, medians, dots = (list[tuple[float, float]]() for _ in range(3))
        for x, values in enumerate(boxes.values()):
            dots += (
                (x + 0.03 * ((place + 2) % 5 - 2), value) for place, value in enumerate(values)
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
        self.item.setLabels(left=up, bottom=across)
        self.reset_zoom()

    def reset_zoom(self) -> None:
        super().reset_zoom()
        self.item.setXRange(-0.6, len(self.boxes) - 0.4, padding=0)

    def paint_with(self, colours: Colours) -> None:
        self._frames.setPen(self.pen(colours.muted, width=1.2))
        self._medians.setPen(self.pen(colours.contrast, width=2.5))
        self._dots.setBrush(tinted(colours.accent, 190))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not 0 <= (place := round(x)) < len(self.boxes):
            return None
        title, values = list(self.boxes.items())[place]
        span = f"{figure(min(values))} to {figure(max(values))}"
        return place, f"{title}: {counted(len(values), 'training')}, {span}"

    def csv(self) -> str:
        rows = [(title, value) for title, values in self.boxes.items() for value in values]
        return to_csv([("group", self.item.getAxis("left").labelText.lower()), *rows])


class BoxesTab(QWidget):
    def __init__(self, banner: Banner) -> None:
        super().__init__()
        self._views: dict[str, tuple[Boxes, str, str]] = {}
        self.plot, self.view, self.hint = (
            BoxPlot(banner),
            combo("What to plot"),
            label(role="muted", wrap=True),
        )
        self.view.setFixedWidth(210)
        self.setLayout(column((self.plot, 1), row(self.view, (self.hint, 1), gap=10), gap=2))
        self.view.currentIndexChanged.connect(self._draw)

    def show_runs(self, runs: Sequence[Details]) -> None:
        study = runs[0].study if len(runs) == 1 else None
        if study and study.ranges:
            self.hint.setText("Pruned trials count with their loss when they were pruned.")
            self._views = {
                f"By {key.replace('_', ' ')}": (
                    by_setting(study, key),
                    key.replace("_", " ").capitalize(),
                    "Validation loss",
                )
                for key in study.ranges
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


def _by_run(runs: Sequence[Details]) -> dict[str, tuple[Boxes, str, str]]:
    views: dict[str, Boxes] = {}
    for each in runs:
        if not each.run:
            continue
        record = each.run.record
        results: list[tuple[Any, Any]] = [(record.validation_loss, record.scores)]
        if each.study and not each.study.ranges:
            results = [(trial.loss, trial.scores) for trial in each.study.done]
        for loss, scores in results:
            tested = {f"Test {m.label}": scores.get(m.key) for m in get_task(record.task).metrics}
            for name, value in {"Validation loss": loss, **tested}.items():
                if value is not None:
                    views.setdefault(name, {}).setdefault(each.title, []).append(value)
    return {name: (boxes, "Run", name) for name, boxes in views.items()}
