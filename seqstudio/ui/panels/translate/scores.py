"""Scoring a route on sentence pairs, with every translation beside its reference."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.data.pairs import PairReading, read_pairs
from seqstudio.models import store
from seqstudio.models.registry import get_task
from seqstudio.models.spec import Scores
from seqstudio.tasks.translate.direction import for_scoring
from seqstudio.tasks.translate.opening import open_route
from seqstudio.tasks.translate.results import Judged
from seqstudio.tasks.translate.routes import Route
from seqstudio.tasks.translate.scoring import judge, score, write_table
from seqstudio.ui.dialogs import save_file
from seqstudio.ui.widgets.basics import column, frame, label, row
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.form import ReadingForm
from seqstudio.ui.widgets.table import Cell, Column, SortableTable
from seqstudio.ui.widgets.text import text_box

_COLUMNS = (
    Column("Source"),
    Column("Reference"),
    Column("Output"),
    Column("chrF", "Letter runs shared with the reference, from 0 to 100.", 70),
)


class ScoreDialog(JobDialog):
    def __init__(self, parent: QWidget, route: Route, beam: int, paths: list[Path]) -> None:
        super().__init__(parent, "Score")
        self.resize(980, 620)
        self.rows: list[Judged] = []
        self._route = route
        self.summary, self.signature = (
            label(role="lead", wrap=True),
            label(f"{route}.", "muted", True),
        )
        self.table = SortableTable("Each sentence", _COLUMNS)
        self.chosen = text_box("The chosen row", "Choose a row to read it in full.", read_only=True)
        self.chosen.setFixedHeight(112)
        self.table.chosen.connect(self._show_row)
        self.reading = ReadingForm()
        heading = row((column(self.summary, self.signature, gap=2), 1), self.reading)
        table = frame(column(self.table, margin=6), "card")
        self.lay_out(column(heading, (table, 1), self.chosen), self._save)

        reading = {"source_language": route.source, "target_language": route.target}

        def work(monitor: Monitor) -> Scores:
            data = read_pairs(paths, PairReading.parse(reading), monitor)
            monitor.notice(*data.repairs)
            translator = open_route(route, beam, monitor)
            data = for_scoring(data, translator, monitor)
            card = store.cards_for("translate").get(route.legs[0].model)
            if card and card.training and card.training.data_fingerprint == data.fingerprint():
                monitor.notice("The model was trained on this data, so the score flatters it.")
            return score(translator, data, monitor)

        def answer(setting: str, value: str) -> None:
            reading[setting] = value
            self.reading.show_answer(setting, value)
            self.banner.clear()
            self.runner.run(work, self._show_scores)

        self.banner.answered.connect(answer)
        self.reading.chosen.connect(answer)
        self.reading.show_for(paths)
        self.runner.run(work, self._show_scores)

    def _show_scores(self, scores: Scores) -> None:
        lines, sentences = self.partial, counted(scores["sentences"], "sentence")
        self.summary.setText(f"{get_task('translate').describe_scores(scores)} on {sentences}")
        self.signature.setText(f"{self._route}. sacreBLEU: {scores['signature']}")
        self.runner.run(lambda monitor: list(judge(lines, monitor)), self._show_rows)

    def _show_rows(self, rows: list[Judged]) -> None:
        self.rows = rows
        self.table.fill([[*map(Cell, r[:3]), Cell(f"{r.chrf:.1f}", r.chrf)] for r in rows])
        self.save_button.setEnabled(True)

    def _show_row(self, index: int) -> None:
        parts = zip(_COLUMNS, self.rows[index][:3], strict=False)
        self.chosen.setPlainText("\n".join(f"{each.heading}: {text}" for each, text in parts))

    def _save(self) -> None:
        save_file(
            self.banner, "translations.csv", lambda file: write_table(file, self.rows, Monitor())
        )
