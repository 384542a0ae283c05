"""A whole file with its predicted labels."""

from math import isnan

from PySide6.QtWidgets import QPushButton, QStackedWidget

from seqstudio.tasks.classify.classifier import Labelled
from seqstudio.ui.panels.classify.signals import SignalPlot
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import DropZone, column, frame, label
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

_COLUMNS = (Column("Example"), Column("Label", width=170), Column("Probability", width=100))
# Sorting more would hold the window up. The export has them all.
_MOST_ROWS = 5000


class Batch(QStackedWidget):
    def __init__(self, banner: Banner, chooser: QPushButton) -> None:
        super().__init__()
        self.result: Labelled | None = None
        self._recording: object = None
        self.summary, self.plot = label(role="muted", wrap=True), SignalPlot(banner)
        self.table = SortableTable("Labelled examples", _COLUMNS)
        self.table.chosen.connect(self._show_recording)
        detail = (
            "A table, a text on each line, a folder of texts, or sensor readings. "
            "The labels are exported beside its own columns."
        )
        self.addWidget(DropZone("tray-arrow-down", "Drop a file to label it", detail, chooser))
        self.addWidget(
            frame(column(self.summary, (self.plot, 3), (self.table, 2), gap=6, margin=12))
        )

    def clear(self) -> None:
        self.result = self._recording = None
        self.setCurrentIndex(0)

    def show_result(self, result: Labelled, summary: str) -> None:
        self.result, self._recording, data = result, None, result.data
        shares = result.probabilities[:_MOST_ROWS].max(axis=1).tolist()
        self.table.fill(
            [
                [
                    Cell(" ".join(example.title[:300].split())),
                    Cell(name),
                    Cell("") if isnan(share) else Cell(f"{min(share, 0.999):.1%}", share),
                ]
                for example, name, share in zip(data.examples, result.labels, shares, strict=False)
            ]
        )
        more = f" The first {_MOST_ROWS:,} are shown." * (len(data.examples) > _MOST_ROWS)
        self.summary.setText(summary + more)
        self.plot.setVisible(bool(data.channels))
        self.setCurrentIndex(1)
        self._show_recording(0)

    def _show_recording(self, row: int) -> None:
        if self.result and (data := self.result.data).channels:
            recording = data.examples[row].cells[0]
            if recording != self._recording:
                self._recording = recording
                pairs = zip(data.examples, self.result.labels, strict=True)
                own = [(each, name) for each, name in pairs if each.cells[0] == recording]
                self.plot.show_recording(own, data.channels)
