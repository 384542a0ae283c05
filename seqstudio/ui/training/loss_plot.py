"""Live training and validation loss."""

import pyqtgraph as pg

from seqstudio.core.jobs import Point
from seqstudio.core.wording import figure
from seqstudio.data.export import to_csv
from seqstudio.ui.theme import Colours
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.plot import Plot


class _EpochAxis(pg.AxisItem):
    """An axis that names itself in its ticks, because the dock has no height for a title."""

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [f"Epoch {text}" for text in super().tickStrings(values, scale, spacing)]


class LossPlot(Plot):
    """The training and validation curves, with a mark on the best point."""

    def __init__(self, banner: Banner) -> None:
        super().__init__("Loss curves", banner, _EpochAxis("bottom"))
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
