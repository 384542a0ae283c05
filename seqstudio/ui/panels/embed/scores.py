"""Scoring vectors on a file of analogies or of word pairs."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from seqstudio.core.jobs import Monitor
from seqstudio.data.export import to_csv
from seqstudio.data.word_tests import read_word_test
from seqstudio.models.spec import Scores
from seqstudio.tasks.embed.scoring import summary
from seqstudio.tasks.embed.space import Space
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.widgets.basics import STRETCH, column, frame, label
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

_COLUMNS = (
    Column("Kind of analogy"),
    Column("Right", "Of the questions that the vocabulary covers.", 80),
    Column("Covered", "Questions whose four words are all known.", 90),
    Column("Questions", width=100),
)


class ScoreDialog(JobDialog):
    def __init__(self, parent: QWidget, space: Space, paths: list[Path]) -> None:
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
            return space.evaluate(test, monitor).scores

        self.runner.run(work, self._show)

    def _show(self, scores: Scores) -> None:
        self.scores, rows = scores, []
        self.summary.setText(summary(scores))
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
