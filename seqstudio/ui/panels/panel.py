"""A panel: a title, and its pages. A task's panel switches between Use and Train."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module

from PySide6.QtWidgets import QPushButton, QStackedWidget, QWidget

from seqstudio.training.task import DropPrompt, get_trainable
from seqstudio.ui.page import Page
from seqstudio.ui.training.page import TrainPage
from seqstudio.ui.training.queue import TrainingQueue
from seqstudio.ui.widgets.basics import STRETCH, button, column, frame, label, one_of, row


@dataclass(frozen=True)
class Entry:
    icon: str
    purpose: str
    invitation: DropPrompt | None = None


ENTRIES = {
    "generate": Entry(
        "text-long",
        "Start a text and let a model carry on.",
        DropPrompt(
            "Drop a text file to learn its style",
            "Plain text, Markdown or Word; one file, several or a folder. "
            "A book’s worth works best.",
            takes_folders=True,
        ),
    ),
    "caption": Entry(
        "image-outline",
        "Describe a photo in a sentence.",
        DropPrompt(
            "Drop a folder of photos with their captions",
            "A table of file names and captions, COCO JSON, or a .txt file beside each photo. "
            "A few hundred photos are enough.",
            takes_folders=True,
        ),
    ),
    "translate": Entry(
        "translate",
        "Translate text, with nothing leaving this computer.",
        DropPrompt(
            "Drop a file of sentence pairs",
            "Two columns in any two languages (tab-separated, CSV or Excel), a TMX file, "
            "or two files with a sentence on each line.",
        ),
    ),
    "forecast": Entry(
        "chart-line",
        "See where a series is heading, and how far to trust that.",
        DropPrompt(
            "Drop a CSV or Excel file to train a network",
            "It learns from the older values and is tested on the newest.",
        ),
    ),
    "classify": Entry(
        "tag-outline",
        "Sort texts or sensor recordings into classes.",
        DropPrompt(
            "Drop examples with their labels",
            "A table of texts and labels, a folder for each class, or lines that start with their "
            "label. For sensors, a table of readings or a .ts file.",
            takes_folders=True,
        ),
    ),
    "embed": Entry(
        "scatter-plot-outline",
        "See which words a model takes to be alike.",
        DropPrompt(
            "Drop text to learn its word vectors",
            "Plain text, Markdown or Word; one file, several or a folder. "
            "A book is a start, and many are better.",
            takes_folders=True,
        ),
    ),
    "runs": Entry("history", "Compare, diagnose, tune and resume your trainings."),
    "models": Entry("package-variant-closed", "The shipped models, and those you trained."),
}


def title_of_panel(name: str) -> str:
    return "Embeddings" if name == "embed" else name.title()


class Panel(QWidget):
    def __init__(self, name: str, queue: TrainingQueue) -> None:
        super().__init__()
        entry = ENTRIES[name]
        # Imported here, so that the first paint waits for one panel only.
        module = import_module(f"seqstudio.ui.panels.{name}" + ".page" * (name != "models"))
        page_type = getattr(module, f"{name.title()}Page")
        use = page_type() if entry.invitation else page_type(queue)
        self.pages: dict[str, Page] = {"use": use}
        if entry.invitation:
            train = self.pages["train"] = TrainPage(get_trainable(name), entry.invitation, queue)
            use.training_wanted.connect(train.open_alone)
            use.training_wanted.connect(lambda _paths: self.show_page("train"))
        self.mode = "use"
        self.switches: dict[str, QPushButton] = {}
        self._stack = QStackedWidget()
        for mode, page in self.pages.items():
            self._stack.addWidget(page)
            self.switches[mode] = button(mode.title(), partial(self.show_page, mode), "segment")
        one_of(self, self.switches.values())
        self.switches["use"].setChecked(True)
        segments = frame(row(*self.switches.values(), gap=0, margin=2), "segments")
        header = row(
            label(title_of_panel(name), "title"),
            label(entry.purpose, "muted"),
            STRETCH,
            segments,
            gap=14,
        )
        header.addStrut(segments.sizeHint().height())  # The title stays put where they are hidden.
        layout = column(header, (self._stack, 1))
        layout.setContentsMargins(20, 14, 20, 12)
        self.setLayout(layout)
        segments.setVisible(len(self.pages) > 1)
        # A text field would take a dropped file's address as text. The window takes all drops.
        for child in self.findChildren(QWidget):
            child.setAcceptDrops(False)

    def show_page(self, mode: str) -> Page:
        self.mode = mode
        self.switches[mode].setChecked(True)
        self._stack.setCurrentWidget(self.pages[mode])
        return self.pages[mode]
