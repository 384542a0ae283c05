"""The dialog that scores a route on sentence pairs."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.data.export import write_rows
from seqstudio.data.pairs import PairReading, read_pairs
from seqstudio.models import store
from seqstudio.tasks.translate.direction import orient_for_scoring
from seqstudio.tasks.translate.routes import Route
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.translator import ScoredSentence, TranslationEvaluation
from seqstudio.ui.dialogs import save_file
from seqstudio.ui.widgets.basics import column, frame, label, row, text_box
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.form import ReadingForm
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

_COLUMNS = (
    Column("Source"),
    Column("Reference"),
    Column("Output"),
    Column("chrF", "Letter runs shared with the reference, from 0 to 100.", 70),
)


class ScoreDialog(JobDialog):
    """A route's scores on sentence pairs, with every translation beside its reference."""

    def __init__(self, parent: QWidget, route: Route, beam: int, paths: list[Path]) -> None:
        super().__init__(parent, "Score")
        self.resize(980, 620)
        self.rows: list[ScoredSentence] = []
        self._route = route
        self.summary = label(role="lead", wrap=True)
        self.signature = label(f"{route}.", "muted", wrap=True)
        self.table = SortableTable("Each sentence", _COLUMNS)
        self.chosen = text_box("The chosen row", "Choose a row to read it in full.", read_only=True)
        self.chosen.setFixedHeight(112)
        self.table.chosen.connect(self._show_row)
        self.reading = ReadingForm()
        heading = row((column(self.summary, self.signature, gap=2), 1), self.reading)
        table = frame(column(self.table, margin=6), "card")
        self.lay_out(column(heading, (table, 1), self.chosen), self._save)

        reading = {"source_language": route.source, "target_language": route.target}

        def work(monitor: Monitor) -> TranslationEvaluation:
            from seqstudio.training.leakage import unseen_part

            data = read_pairs(paths, PairReading.parse(reading), monitor)
            monitor.notice(*data.repairs)
            translator = route.open(beam, {}, monitor)
            data = orient_for_scoring(data, translator, monitor)
            for leg in route.legs:
                if store.exists(leg.model):
                    data = unseen_part(TASK, data, store.find(leg.model), monitor)
            return translator.evaluate(data, monitor)

        def answer(setting: str, value: str) -> None:
            reading[setting] = value
            self.reading.show_answer(setting, value)
            self.banner.clear()
            self.runner.run(work, self._show_scores)

        self.banner.answered.connect(answer)
        self.reading.chosen.connect(answer)
        self.reading.show_for(paths)
        self.runner.run(work, self._show_scores)

    def _show_scores(self, evaluation: TranslationEvaluation) -> None:
        scores = evaluation.scores
        sentences = counted(scores["sentences"], "sentence")
        self.summary.setText(f"{TASK.describe_scores(scores)} on {sentences}")
        self.signature.setText(f"{self._route}. sacreBLEU: {scores['signature']}")
        self.runner.run(evaluation.rows, self._show_rows)

    def _show_rows(self, rows: list[ScoredSentence]) -> None:
        self.rows = rows
        self.table.fill([[*map(Cell, r[:3]), Cell(f"{r.chrf:.1f}", r.chrf)] for r in rows])
        self.save_button.setEnabled(True)

    def _show_row(self, index: int) -> None:
        parts = zip(_COLUMNS, self.rows[index][:3], strict=False)
        self.chosen.setPlainText("\n".join(f"{each.heading}: {text}" for each, text in parts))

    def _save(self) -> None:
        rows: list[Sequence[str | float]] = [ScoredSentence._fields, *self.rows]
        save_file(self.banner, "translations.csv", lambda file: write_rows(file, rows, Monitor()))
