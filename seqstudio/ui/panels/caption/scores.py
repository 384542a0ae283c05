"""Scoring a captioner on captioned photos, with its best and worst results."""

from pathlib import Path

from PySide6.QtWidgets import QTextBrowser, QWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.models.registry import get_task
from seqstudio.tasks.caption.report import gallery
from seqstudio.training.evaluation import evaluate
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.widgets.exporter import JobDialog


class ScoreDialog(JobDialog):
    def __init__(self, parent: QWidget, model: str, paths: list[Path]) -> None:
        super().__init__(parent, "Score")
        self.resize(760, 600)
        self.html, self._model, self.view = "", model, QTextBrowser()
        self.view.setAccessibleName("The best and worst captions")
        self.lay_out(self.view, lambda: save_text(self.banner, "gallery.html", self.html))
        self.runner.run(lambda monitor: evaluate(model, paths, {}, monitor), self._make_gallery)

    def _make_gallery(self, scores: dict[str, float]) -> None:
        model, ranking, photos = self._model, self.partial, counted(int(scores["photos"]), "photo")
        bleus = ", ".join(f"BLEU-{order} {scores[f'bleu{order}']:.3f}" for order in (1, 2, 3))
        summary = f"On {photos}: {bleus}, {get_task('caption').describe_scores(scores)}."

        def make(monitor: Monitor) -> str:
            return gallery(model, summary, ranking, monitor)

        self.runner.run(make, self._show)

    def _show(self, html: str) -> None:
        self.html = html
        self.view.setHtml(html)
        self.save_button.setEnabled(True)
