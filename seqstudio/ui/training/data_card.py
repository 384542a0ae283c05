"""The Train page's data: the ways to get some, and then the data as it was read."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton, QStackedWidget, QWidget

from seqstudio.core.wording import counted, listed
from seqstudio.data.dataset import Preview
from seqstudio.training.preview import LayerRow
from seqstudio.training.task import DropPrompt
from seqstudio.ui.dialogs import choose_files, choose_folder
from seqstudio.ui.widgets.basics import (
    DropZone,
    Fold,
    button,
    column,
    frame,
    label,
    menu_button,
    row,
)
from seqstudio.ui.widgets.table import TextTable


class DataCard(QStackedWidget):
    """A drop zone, which gives way to the data's preview and the network's layers."""

    chosen = Signal(list)

    def __init__(
        self,
        prompt: DropPrompt,
        sample: QPushButton,
        examples: Mapping[str, Callable[[], object]],
    ) -> None:
        super().__init__()
        self._shown = Preview("", [], [])
        self.files, self.summary = label(role="heading", wrap=True), label(role="muted", wrap=True)
        self.preview = TextTable("The data as it was read")
        self.layers = TextTable("The network’s layers")
        self.network = Fold("Network", self.layers)
        self.network.toggled.connect(self.preview.setHidden)
        choosers = {"Choose files…": partial(self._choose, choose_files)}
        if prompt.takes_folders:
            choosers["Choose folder…"] = partial(self._choose, choose_folder)
        ways = [*(button(*each) for each in choosers.items()), sample]
        ways += [menu_button("Get example data", examples)] if examples else []
        self.others = menu_button("Other data", {**choosers, sample.text(): sample.click})
        for title, action in examples.items():
            self.others.menu().addAction(f"Get {title}", action)
        self.addWidget(DropZone("tray-arrow-down", prompt.heading, prompt.detail, *ways))
        about = row((column(self.files, self.summary, gap=2), 1), self.others)
        self.addWidget(
            frame(column(about, (self.preview, 1), self.network, gap=6, margin=12), "card")
        )

    def set_filled(self, filled: bool) -> None:
        self.setCurrentIndex(filled)

    def show_data(self, paths: Sequence[Path], preview: Preview) -> None:
        self.files.setText(listed((path.name for path in paths), most=3))
        self.summary.setText(preview.summary)
        self.show_rows(preview)
        self.clear_network()
        self.set_filled(True)

    def clear_network(self) -> None:
        self.layers.setRowCount(0)
        self.network.heading.setText(" Network")

    def show_rows(self, preview: Preview) -> None:
        if preview != self._shown:
            self._shown = preview
            self.preview.fill(preview.columns, preview.rows, preview.wide)

    def show_network(self, layers: list[LayerRow]) -> None:
        self.network.setVisible(bool(layers))
        if not layers:
            self.network.set_open(False)
        rows = [(each.name, each.kind, each.shapes, f"{each.parameters:,}") for each in layers]
        self.layers.fill(["Layer", "Kind", "Weight shapes", "Parameters"], rows, (0, 2), (3,))
        total = counted(sum(each.parameters for each in layers), "parameter")
        self.network.heading.setText(f" Network: {counted(len(layers), 'layer')}, {total}")

    def _choose(self, ask: Callable[[QWidget, str], list[Path]]) -> None:
        if paths := ask(self, "Choose training data"):
            self.chosen.emit(paths)
