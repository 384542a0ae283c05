"""The parts around the map: the list of vectors, the comparison, and the score dialog."""

from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from seqstudio.core.jobs import Event, Failed, Monitor, Notice, Outcome
from seqstudio.data.export import to_csv
from seqstudio.data.word_tests import read_word_test
from seqstudio.models import store
from seqstudio.models.spec import Scores
from seqstudio.models.word_vectors import has_embedding_layer
from seqstudio.tasks.embed.embeddings import Embeddings
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.panels.use_page import ModelPicker
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import STRETCH, column, frame, label, row, styled
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.table import Cell, Column, SortableTable
from seqstudio.ui.workers import Runner

_RECENT_FILES = 5
_COLUMNS = (
    Column("Kind of analogy"),
    Column("Right", "Of the questions that the vocabulary covers.", 80),
    Column("Covered", "Questions whose four words are all known.", 90),
    Column("Questions", width=100),
)


class VectorsPicker(ModelPicker):
    """The choice of vectors: a word2vec model, another model's embedding layer, or a file."""

    def add_file(self, path: Path) -> None:
        """List and select a file, without firing `changed`, as the page has read it already."""
        name = str(path.absolute())
        recent = [name, *(each for each in recall("embed/files", list[str]()) if each != name)]
        remember("embed/files", recent[:_RECENT_FILES])
        self.show_quietly(name)

    def show_quietly(self, name: str) -> None:
        with QSignalBlocker(self):
            self.select(name)

    def _first_entries(self) -> list[tuple[str, str]]:
        layers = [model.name for model in store.all_models() if has_embedding_layer(model)]
        files = [Path(str(name)) for name in recall("embed/files", list[str]())]
        return [
            *((name, name) for name in layers),
            *((file.name, str(file)) for file in files if file.is_file()),
        ]

    def _facts(self, name: str) -> list[str]:
        if Path(name).is_absolute():
            return []
        return super()._facts(name)[:2] or [
            "The model’s own vectors. Some stand for parts of words."
        ]


class Comparison(QFrame):
    """Two fields, and how alike the words or texts in them are."""

    def __init__(self) -> None:
        super().__init__()
        styled(self, "card")
        self._embeddings: Embeddings | None = None
        self.runner = Runner(self)
        self.fields = []
        for hint in ("A word or a text", "Another"):
            field = QLineEdit(placeholderText=hint)
            field.setAccessibleName(f"Compare: {hint.lower()}")
            field.textChanged.connect(self._compare)
            self.fields.append(field)
        self.result, self.remark = label(role="heading"), label(role="muted", wrap=True)
        self.result.setFixedWidth(116)
        self.result.setToolTip("The cosine: 1 for the same direction, about 0 for unrelated.")
        fields = row(
            label("Compare", "heading"), *((f, 1) for f in self.fields), self.result, gap=10
        )
        self.setLayout(column(fields, self.remark, gap=4, margin=10))
        self.runner.reported.connect(self._reported)
        self.runner.ended.connect(self._ended)
        self._remark("")

    def use(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._compare()

    def _compare(self) -> None:
        embeddings, (one, other) = self._embeddings, (field.text() for field in self.fields)
        self._remark("")
        self.result.clear()
        self.runner.stop()
        if embeddings and one.strip() and other.strip():
            self.runner.run(
                lambda monitor: embeddings.similarity(one, other, monitor),
                lambda cosine: self.result.setText(f"Similarity {cosine:.2f}"),
            )

    def _remark(self, text: str) -> None:
        self.remark.setText(text.strip())
        self.remark.setVisible(bool(text))

    def _reported(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._remark(f"{self.remark.text()} {event.text}")

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self._remark(outcome.message)


class ScoreDialog(JobDialog):
    """The scores of vectors on a file of analogies or of word pairs."""

    def __init__(self, parent: QWidget, embeddings: Embeddings, paths: list[Path]) -> None:
        super().__init__(parent, "Score")
        self.resize(640, 120)
        self.scores: Scores = {}
        self.summary = label(role="lead", wrap=True)
        self.table = SortableTable("Each kind of analogy", _COLUMNS)
        self._card = frame(column(self.table, margin=6), "card")
        self._card.setMinimumHeight(440)
        self.lay_out(column(self.summary, (self._card, 99), STRETCH), self._save)
        self._card.hide()

        def work(monitor: Monitor) -> Scores:
            test = read_word_test(paths, "", monitor)
            monitor.notice(*test.repairs)
            return embeddings.evaluate(test, monitor).scores

        self.runner.run(work, self._show)

    def _show(self, scores: Scores) -> None:
        self.scores, rows = scores, []
        self.summary.setText(_summary(scores))
        for name, own in scores.get("sections", {}).items():
            share = own["right"] / own["covered"] if own["covered"] else None
            counts = (Cell(f"{own[key]:,}", own[key]) for key in ("covered", "questions"))
            rows.append([Cell(name), Cell("" if share is None else f"{share:.1%}", share), *counts])
        self.table.fill(rows)
        self._card.setVisible(len(rows) > 1)
        self.save_button.setEnabled(True)

    def _save(self) -> None:
        overall = {key: value for key, value in self.scores.items() if key != "sections"}
        parts = {"all": overall, **self.scores.get("sections", {})}
        rows = [(part, *each) for part, own in parts.items() for each in own.items()]
        save_text(self.banner, "scores.csv", to_csv([("section", "measure", "value"), *rows]))


def _summary(scores: Scores) -> str:
    covered = f"The vocabulary covers {scores['covered']:,} of {scores['questions']:,}"
    if "accuracy" in scores:
        return f"{scores['accuracy']:.1%} of analogies right. {covered} questions."
    return f"Spearman {scores['spearman']:.3f}, Pearson {scores['pearson']:.3f}. {covered} pairs."
