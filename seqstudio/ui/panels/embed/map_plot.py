"""The map of words: zoom, pan, point at a word, and click it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal

from seqstudio.data.export import to_csv
from seqstudio.ui.panels.embed.labels import Labels
from seqstudio.ui.theme import Colours, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.plot import Plot

if TYPE_CHECKING:
    from seqstudio.tasks.embed.maps import WordMap

_REACH_PIXELS = 12
# A search zooms in, but never so far that the surroundings are lost.
_LEAST_SHARE_IN_VIEW = 0.12


class MapPlot(Plot):
    clicked = Signal(str)

    def __init__(self, banner: Banner) -> None:
        super().__init__("Word map", banner)
        self.map: WordMap | None = None
        self._places: list[int] = []
        self.dots = pg.ScatterPlotItem(size=4, pen=None)
        self.nearest, self.asked = (pg.ScatterPlotItem(size=size, pen=None) for size in (8, 10))
        self.asked.setSymbol("d")
        self._ring = pg.ScatterPlotItem(size=14, brush=None)
        for name, item in (("Words", self.dots), ("Nearest", self.nearest), ("Yours", self.asked)):
            self.item.addItem(item)
            self.add_key(item, name)
        self.item.addItem(self._ring, ignoreBounds=True)
        self.item.showGrid(x=False, y=False)
        for side in ("left", "bottom"):
            self.item.getAxis(side).setStyle(showValues=False)
        self.labels = Labels(self.item.vb)
        self.view.scene().sigMouseClicked.connect(self._click)
        self.restyle()

    def show_map(self, word_map: "WordMap") -> None:
        self.map = word_map
        self.dots.setData(pos=word_map.points)
        name = "Principal component" if word_map.axes else "t-SNE"
        self.item.setLabels(bottom=f"{name} 1", left=f"{name} 2")
        self.mark([], [], [])
        self.reset_zoom()

    def mark(
        self, asked: Sequence[str], nearest: Sequence[str], arrows: Sequence[tuple[str, str]]
    ) -> None:
        if not self.map:
            return
        space, labels = self.map.space, self.labels
        own = list(dict.fromkeys(map(space.place_of, asked)))
        marked = [*own, *map(space.place_of, nearest)]
        points = self.map.locate(marked)
        others = np.setdiff1d(np.arange(len(self.map.points)), marked)
        self._places = [*marked, *others.tolist()]
        labels.words = [space.words[place] for place in self._places]
        labels.points = np.concatenate([points, self.map.points[others]])
        labels.colours = ["contrast"] * len(own) + ["accent"] * len(nearest)
        ends = ((marked.index(space.place_of(word)) for word in arrow) for arrow in arrows)
        labels.arrows = [(start, end) for start, end in ends]
        labels.update()
        for item, part in ((self.asked, points[: len(own)]), (self.nearest, points[len(own) :])):
            item.setData(pos=part)
            self.show_key(item, bool(len(part)))
        self._ring.setData([], [])
        if marked:
            low, high = points.min(axis=0), points.max(axis=0)
            reach = np.maximum(
                0.65 * (high - low), np.ptp(self.map.points, axis=0) * _LEAST_SHARE_IN_VIEW / 2
            )
            across, down = np.column_stack([(low + high) / 2 - reach, (low + high) / 2 + reach])
            self.item.setRange(xRange=across, yRange=down, padding=0)

    def point_at(self, position: QPointF) -> None:
        index = self._under(position)
        self._ring.setData(pos=self.labels.points[[] if index is None else [index]])
        self.readout.setVisible(index is not None)
        self.view.setCursor(
            Qt.CursorShape.ArrowCursor if index is None else Qt.CursorShape.PointingHandCursor
        )
        if index is not None:
            self.readout.setText(
                f"{self.labels.words[index][:60]} · word {self._places[index] + 1:,}"
            )

    def paint_with(self, colours: Colours) -> None:
        self.dots.setBrush(tinted(colours.faint, 110))
        self.nearest.setBrush(colours.accent)
        self.asked.setBrush(colours.contrast)
        self._ring.setPen(self.pen(colours.text, width=1.5))

    def csv(self) -> str:
        rows = zip(self.labels.words, self.labels.points.tolist(), strict=True)
        return to_csv([("word", "x", "y"), *((word, x, y) for word, (x, y) in rows)])

    def _under(self, position: QPointF) -> int | None:
        """The word whose label or point is there."""
        place = self.labels.mapFromScene(position)
        if not (self._places and self.labels.boundingRect().contains(place)):
            return None
        for index, box in self.labels.placed.items():
            if box.contains(place) and index < len(self._places):
                return index
        distances = np.hypot(*(self.labels.pixels() - (place.x(), place.y())).T)
        return int(distances.argmin()) if distances.min() <= _REACH_PIXELS else None

    def _click(self, event: Any) -> None:
        if (index := self._under(event.scenePos())) is not None:
            self.clicked.emit(self.labels.words[index])
