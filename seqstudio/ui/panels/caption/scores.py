"""Scoring a captioner on captioned photos, with its best and worst results."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTextBrowser, QWidget

from seqstudio.core.jobs import Event, Failed, Monitor, Notice, Outcome, Partial
from seqstudio.core.wording import counted
from seqstudio.tasks.caption.report import gallery
from seqstudio.tasks.caption.results import Ranking
from seqstudio.tasks.models import evaluate
from seqstudio.tasks.registry import get_task
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.widgets.activity import Activity
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import button, column, row
from seqstudio.ui.workers import Runner


class ScoreDialog(QDialog):
    def __init__(self, parent: QWidget, model: str, paths: list[Path]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Score")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(760, 600)
        self.html, self._model = "", model
        self._ranking = Ranking([])
        self.banner, self.runner, self.view = Banner(), Runner(self), QTextBrowser()
        self.view.setAccessibleName("The best and worst captions")
        self._save = button("Save…", lambda: save_text(self.banner, "gallery.html", self.html))
        self._save.setEnabled(False)
        actions = row(
            (Activity(self.runner), 1), self._save, button("Close", self.close, "primary")
        )
        self.setLayout(column(self.banner, (self.view, 1), actions, margin=14))
        self.runner.reported.connect(self._reported)
        self.runner.ended.connect(self._ended)
        self.finished.connect(self.runner.stop)
        self.runner.run(lambda monitor: evaluate(model, paths, {}, monitor), self._make_gallery)

    def _make_gallery(self, scores: dict[str, float]) -> None:
        model, ranking, photos = self._model, self._ranking, counted(int(scores["photos"]), "photo")
        bleus = ", ".join(f"BLEU-{order} {scores[f'bleu{order}']:.3f}" for order in (1, 2, 3))
        summary = f"On {photos}: {bleus}, {get_task('caption').headline(scores)}."

        def make(monitor: Monitor) -> str:
            return gallery(model, summary, ranking, monitor)

        self.runner.run(make, self._show)

    def _show(self, html: str) -> None:
        self.html = html
        self.view.setHtml(html)
        self._save.setEnabled(True)

    def _reported(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.banner.add_note(event.text)
        elif isinstance(event, Partial):
            self._ranking = event.value

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self.banner.show_failure(outcome)
