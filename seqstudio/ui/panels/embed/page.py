"""Embeddings: a map of words, their neighbours, analogies, comparisons and scores."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from seqstudio.core.jobs import Event, Failed, Monitor, Notice, Outcome, Stopped
from seqstudio.core.wording import counted
from seqstudio.data.export import to_csv
from seqstudio.data.vectors import VectorReading
from seqstudio.data.word_tests import read_word_test
from seqstudio.models import store
from seqstudio.models.spec import Scores
from seqstudio.models.word_vectors import has_embedding_layer
from seqstudio.tasks.embed.embeddings import (
    Embeddings,
    Neighbour,
    UnknownWordError,
    WordMap,
    draw_map,
    open_embeddings,
    write_projector,
    write_word2vec,
)
from seqstudio.tasks.embed.settings import Query
from seqstudio.ui.dialogs import choose_files, choose_folder, choose_target, save_text
from seqstudio.ui.page import ModelPicker, UsePage
from seqstudio.ui.panels.embed.map_plot import MapPlot
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    combo,
    delayed,
    frame,
    label,
    row,
    styled,
)
from seqstudio.ui.widgets.exporter import Exporter, JobDialog
from seqstudio.ui.widgets.table import Cell, Column, SortableTable, TextTable
from seqstudio.ui.workers import Runner

_RECENT_FILES = 5
_COLUMNS = (
    Column("Kind of analogy"),
    Column("Right", "Of the questions that the vocabulary covers.", 80),
    Column("Covered", "Questions whose four words are all known.", 90),
    Column("Questions", width=100),
)
_MAP_SIZES = (500, 1000, 2000, 5000, 10_000)
_NEIGHBOURS = 10
_PAUSE_MILLISECONDS = 250
_SAMPLES = ("king − man + woman", "boy − man + woman", "dog")

Answer = tuple[Query, list[Neighbour]]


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


class EmbedPage(UsePage):
    """The Use page of the embed task."""

    picker_type = VectorsPicker
    picker: VectorsPicker

    def __init__(self) -> None:
        super().__init__("embed")
        self.embeddings: Embeddings | None = None
        self._answer: Answer | None = None
        self._opening = self._shown = self._sample = ""
        self._reading: dict[str, str] = {}
        self._has_note = False
        self.searcher = Runner(self)
        self.search = QLineEdit(clearButtonEnabled=True)
        self.search.setAccessibleName("Word or analogy")
        self.projection, self.map_size = combo("Projection"), combo("Words on the map")
        self.plot, self.comparison = MapPlot(self.banner), Comparison()
        self.neighbours = TextTable("Nearest words", selectable=True)
        self.count = label(role="muted")
        self.sample_button = button("Try a sample", self._try_sample)
        self.score_button = button("Score…", self._score)
        self.score_button.setToolTip("On a file of analogies, or of word pairs with ratings")
        exports = {
            "As word2vec text…": self._to_text,
            "For TensorBoard’s projector…": self._to_projector,
        }
        self.exporter = Exporter(self.banner, exports)
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self.run)
        self._arrange()

        self.search.textChanged.connect(lambda: self._pause.start())
        self.search.returnPressed.connect(self.run)
        self.plot.clicked.connect(self.look_up)
        self.neighbours.itemActivated.connect(
            lambda item: self.look_up(self._answer[1][item.row()].word) if self._answer else None
        )
        for box in (self.projection, self.map_size):
            box.currentIndexChanged.connect(self._draw)
        self.picker.changed.connect(lambda: self._open(self.picker.name))
        self.banner.answered.connect(
            lambda key, value: self._open(self._opening, {**self._reading, key: value})
        )
        self.runner.ended.connect(self._ended)
        self.searcher.ended.connect(self._search_ended)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search.setFocus)
        self.first_field = self.search
        self._show_answer(None)
        self._enable()

    def showEvent(self, event: QShowEvent) -> None:
        if not self._opening:
            self._open(self.picker.name)

    def open_paths(self, paths: Sequence[Path]) -> None:
        self._open(str(paths[0].absolute()), {})

    def look_up(self, text: str) -> None:
        self.search.setText(text)
        self.run()

    def run(self) -> None:
        self._pause.stop()
        embeddings, text = self.embeddings, self.search.text()
        if not (embeddings and text.strip()):
            self.searcher.stop()
            self._show_answer(None)
            return

        def answer(monitor: Monitor) -> Answer | UnknownWordError:
            query = embeddings.parse(text, _NEIGHBOURS)
            try:
                return query, embeddings.predict(query, monitor)
            except UnknownWordError as unknown:
                return unknown

        self.searcher.run(answer, self._answered)

    def show_partial(self, value: WordMap) -> None:
        self.plot.show_map(value)

    def _arrange(self) -> None:
        for title, name in (("PCA", "pca"), ("t-SNE", "tsne")):
            self.projection.addItem(title, name)
        self.projection.setToolTip("PCA keeps directions, for analogies. t-SNE shows clusters.")
        for size in _MAP_SIZES:
            self.map_size.addItem(counted(size, "word"), size)
        self.map_size.setMinimumContentsLength(10)
        self.map_size.setCurrentIndex(1)
        self.picker.heading.setText("Vectors")
        self.hint = label(
            "Type a word or click one on the map, and the words used most like it appear here.",
            "muted",
            wrap=True,
        )
        about = column(self.picker, self.count, self.picker.about, gap=6)
        side = frame(
            column(about, self.hint, (self.neighbours, 99), STRETCH, gap=10, margin=14), "card"
        )
        side.setFixedWidth(270)
        top = row((self.search, 1), self.projection, self.map_size)
        card = frame(column(top, (self.plot, 1), gap=4, margin=10), "card")
        self.lay_out(
            row((column((card, 1), self.comparison), 1), side, gap=12),
            self.sample_button,
            button("Open vectors…", self._choose),
            self.score_button,
            self.exporter,
        )

    def _open(self, name: str, answers: dict[str, str] | None = None) -> None:
        """Show a model's or a file's vectors. Without `answers`, a file is read as it last was."""
        self._opening = name
        members = recall("embed/members", dict[str, str]())
        encodings = recall("embed/encodings", dict[str, str]())
        earlier = {"member": members.get(name, ""), "encoding": encodings.get(name, "")}
        self._reading = earlier if answers is None else answers
        reading = VectorReading.parse(self._reading)

        def done(embeddings: Embeddings) -> None:
            if Path(name).is_absolute():
                remember("embed/members", members | {name: reading.member})
                remember("embed/encodings", encodings | {name: reading.encoding})
                self.picker.add_file(Path(name))
            self.embeddings, self._shown = embeddings, name
            self.count.setText(
                f"{counted(len(embeddings), 'word')}, {embeddings.vectors.shape[1]} dimensions"
            )
            known = (s for s in _SAMPLES if None not in map(embeddings.find, s.split()[::2]))
            self._sample = next(known, embeddings.words[min(100, len(embeddings) // 2)])
            self.search.setPlaceholderText(
                f"Find a word, or add and subtract some. Try {self._sample}"
            )
            self.searcher.stop()
            self.plot.map = None
            self._show_answer(None)
            self.comparison.use(embeddings)
            self._enable()
            self._draw()
            self.run()

        self.banner.clear()
        self.runner.run(partial(open_embeddings, name, reading), done)

    def _draw(self) -> None:
        def show(word_map: WordMap) -> None:
            self.plot.show_map(word_map)
            self._show_answer(self._answer)

        if self.embeddings:
            options = self.projection.currentData(), self.map_size.currentData()
            self.runner.run(partial(draw_map, self.embeddings, *options), show)

    def _answered(self, answer: Answer | UnknownWordError) -> None:
        if not isinstance(answer, UnknownWordError):
            self._show_answer(answer)
            return
        whole = re.compile(rf"(?<!\w){re.escape(answer.word)}(?!\w)")
        before, after = [*whole.split(self.search.text(), maxsplit=1), ""][:2]
        fixes = {
            word.replace("&", "&&"): partial(self.look_up, before + word + after)
            for word in answer.suggestions
        }
        self._show_note(f"There is no “{answer.word[:60]}” in these vectors.", fixes)

    def _show_note(self, text: str, fixes: dict[str, Any]) -> None:
        self._show_answer(None)
        self._has_note = True
        self.banner.show_note(f"{text} Did you mean:" if fixes else text, fixes)

    def _show_answer(self, answer: Answer | None) -> None:
        if self._has_note:
            self._has_note = False
            self.banner.clear()
        self._answer = answer
        query, near = answer or (Query(plus=()), [])
        rows = [(each.word, f"{each.similarity:.2f}") for each in near]
        self.neighbours.fill(["Nearest", "Similarity"], rows, (0,), (1,))
        self.neighbours.setVisible(bool(near))
        self.hint.setVisible(not near)
        self.sample_button.setVisible(not self.search.text())
        arrows = []
        if near and (len(query.plus), len(query.minus)) == (2, 1):
            arrows = [(query.minus[0], query.plus[0]), (query.plus[1], near[0].word)]
        self.plot.mark([*query.plus, *query.minus], [each.word for each in near], arrows)
        if not answer and not self.search.text():
            self.plot.reset_zoom()

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed | Stopped) and self._shown:
            self.picker.show_quietly(self._shown)

    def _search_ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed) and outcome.report:
            self.banner.show_failure(outcome)
        elif isinstance(outcome, Failed):
            self._show_note(outcome.message, {})

    def _enable(self) -> None:
        for action in (self.sample_button, self.score_button, self.exporter.button):
            action.setEnabled(self.embeddings is not None)

    def _try_sample(self) -> None:
        self.look_up(self._sample)

    def _choose(self) -> None:
        if paths := choose_files(self, "Open a GloVe or word2vec file"):
            self.open_paths(paths)

    def _score(self) -> None:
        if self.embeddings and (
            paths := choose_files(self, "Choose analogies or rated word pairs")
        ):
            ScoreDialog(self, self.embeddings, paths).show()

    def _to_text(self) -> None:
        if self.embeddings:
            target = choose_target(self.banner, f"{Path(self._shown).stem}-vectors.txt")
            self.exporter.save(target, partial(write_word2vec, self.embeddings))

    def _to_projector(self) -> None:
        if self.embeddings and (
            chosen := choose_folder(self, "Where should the projector’s folder go?")
        ):
            target = chosen[0] / f"{Path(self._shown).stem}-projector"
            self.exporter.save(target, partial(write_projector, self.embeddings))
