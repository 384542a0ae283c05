"""The Help menu's dialogs: the keys, and the notices of what SeqStudio is built on."""

import re
from contextlib import suppress
from importlib import metadata

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from seqstudio import __version__
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.models import store
from seqstudio.models.registry import pretrained_networks
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.widgets.basics import STRETCH, button, column, label, row, text_box
from seqstudio.ui.widgets.exporter import JobDialog

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_KEYS = {
    "Ctrl+T": "Switch between Use and Train",
    "Ctrl+Enter": "Run the Use page, or start training",
    "Esc": "Stop what the page is doing",
    "Ctrl+O, Ctrl+V": "Open a file; paste a photo or cells",
    "Ctrl+Z": "Undo; in Forecast, a mark, an override or a change to a scenario",
    "F5": "Refresh the plan from its file, in Forecast",
    "Ctrl+F": "Search, in Translate, Caption, Forecast and Embeddings",
    "Ctrl+S": "Save the translation, in Translate",
    "Ctrl+Shift+S": "Swap the languages, in Translate",
    "F8, Shift+F8": "Go to the next or the previous doubtful sentence, in Translate",
    "Ctrl+K": "Mark a sentence as right, for every text, in Translate",
    "Ctrl+G": "Add the selected words to the glossary, in Translate",
    "Ctrl+D": "Show or hide the training dock",
    "Tab, arrows": "Move between controls, and within one",
    "Arrows, +, −, 0": "In a plot: read values or move, zoom, reset",
    "Menu key": "In a table: sort by a column",
}


class About(JobDialog):
    """The About box."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "About SeqStudio")
        self.notices = text_box("Third-party notices", "", "sample", read_only=True)
        purpose = "Text and sequence models that run on your own computer."
        heading = label(f"SeqStudio {__version__}", "title"), label(purpose, "muted")
        self.lay_out(
            column(*heading, label("Third-party notices", "heading"), (self.notices, 1), gap=8),
            self._save,
        )
        self.save_button.setText("Save with the full licences…")
        self.resize(640, 520)
        self.runner.run(lambda _monitor: notices(), self._show)

    def _show(self, text: str) -> None:
        self.notices.setPlainText(text)
        self.save_button.setEnabled(True)

    def _save(self) -> None:
        def gather(monitor: Monitor) -> str:
            texts = (
                f"\n\n==== {each.name}: {file.name} ====\n\n"
                + file.read_binary().decode(errors="replace")
                for each in monitor.track(_libraries(), "Gathering the licences")
                for file in each.files or ()
                if file.parts[0].endswith(".dist-info") and _LICENCE_FILE.search(file.name)
            )
            return notices() + "".join(texts)

        self.runner.run(gather, lambda text: save_text(self.banner, "notices.txt", text))


def notices() -> str:
    """The credits and terms of the data, networks and libraries in use."""
    lines = ["DATA OF THE SHIPPED MODELS"]
    for model in store.all_models():
        with suppress(UserError):
            if model.shipped and (about := model.card().about):
                lines.append(
                    f"{model.name}: {about.credit.rstrip('.')}. {about.terms.rstrip('.')}."
                )
    lines += (
        "",
        "DOWNLOADED NETWORKS",
        *(f"{spec.files[0].title}: {spec.files[0].terms}" for spec in pretrained_networks()),
    )
    lines += "", "LIBRARIES", *(f"{d.name} {d.version}: {_licence(d)}" for d in _libraries())
    return "\n".join(lines)


def _libraries() -> list[metadata.Distribution]:
    """All that SeqStudio requires, directly or not."""
    found, waiting = dict[str, metadata.Distribution](), ["seqstudio"]
    while waiting:
        with suppress(metadata.PackageNotFoundError):
            if (each := metadata.distribution(waiting.pop())).name not in found:
                found[each.name] = each
                needs = (need for need in each.requires or () if "extra ==" not in need)
                waiting += (re.split(r"[^\w.-]", need)[0] for need in needs)
    return [found[name] for name in sorted(found.keys() - {"seqstudio"}, key=str.casefold)]


def _licence(library: metadata.Distribution) -> str:
    fields = library.metadata
    classes = [
        c.rpartition(" :: ")[2] for c in fields.get_all("Classifier", []) if c.startswith("License")
    ]
    given = [*fields.get_all("License-Expression", []), *classes, *fields.get_all("License", [])]
    return str(given[0]).strip().partition("\n")[0][:80] if given else "see its licence file"


def show_keys(parent: QWidget, panels: int) -> None:
    """List the keyboard shortcuts."""
    dialog, grid = QDialog(parent), QGridLayout()
    dialog.setWindowTitle("Keys")
    grid.setHorizontalSpacing(24)
    control = QKeySequence("Ctrl+A").toString(QKeySequence.SequenceFormat.NativeText)[:-1]
    listed = {f"Ctrl+1 to Ctrl+{panels}": "Go to a panel"} | _KEYS
    for place, (keys, action) in enumerate(listed.items()):
        grid.addWidget(label(keys.replace("Ctrl+", control), "heading"), place, 0)
        grid.addWidget(label(action), place, 1)
    close = button("Close", dialog.accept, "primary")
    dialog.setLayout(column(grid, row(STRETCH, close), margin=16))
    dialog.exec()
    dialog.deleteLater()
