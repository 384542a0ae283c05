"""The ROC curve of one class."""

import pyqtgraph as pg
from PySide6.QtCore import Qt

from seqstudio.data.export import to_csv
from seqstudio.tasks.classify.results import ClassScores
from seqstudio.ui.theme import Colours
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.plot import Plot


class RocPlot(Plot):
    def __init__(self, banner: Banner) -> None:
        super().__init__("ROC curve", banner)
        self.points: list[tuple[float, float]] = []
        self._curve, self._chance = (
            pg.PlotCurveItem(antialias=True),
            pg.PlotCurveItem([0, 1], [0, 1]),
        )
        for name, item in (("ROC", self._curve), ("Baseline", self._chance)):
            self.item.addItem(item)
            self.add_key(item, name)
        self.item.setLabels(left="Share found", bottom="Share of false alarms")
        self.restyle()

    def show_class(self, scores: ClassScores) -> None:
        self.points = scores.roc
        self._curve.setData([x for x, _ in self.points], [y for _, y in self.points])
        self.reset_zoom()

    def paint_with(self, colours: Colours) -> None:
        self._curve.setPen(self.pen(colours.accent, width=2))
        self._chance.setPen(self.pen(colours.faint, style=Qt.PenStyle.DashLine))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not self.points:
            return None
        false, found = min(self.points, key=lambda point: abs(point[0] - x))
        return false, f"{found:.0%} found at {false:.0%} false alarms"

    def csv(self) -> str:
        return to_csv([("false_positive_rate", "true_positive_rate"), *self.points])
