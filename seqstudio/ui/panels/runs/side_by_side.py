"""A text model's best and last weights, given the same seed."""

from typing import Any

from PySide6.QtWidgets import QLineEdit, QWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.generate.results import Insight
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.panels.generate.draft import Draft
from seqstudio.ui.widgets.basics import button, column, label, row
from seqstudio.ui.widgets.exporter import JobDialog

_TITLES = ("Best weights", "Last weights")


class SideBySide(JobDialog):
    def __init__(self, parent: QWidget, best: str, last: str) -> None:
        super().__init__(parent, "Best and last weights")
        self._names, self._round = (best, last), 0
        self.seed = QLineEdit("The ")
        self.seed.setAccessibleName("Seed")
        self.drafts = [Draft(title) for title in _TITLES]
        self.remarks = [label(role="muted", wrap=True) for _ in _TITLES]
        write = button("Generate", self.write, icon="creation")
        write.setDefault(True)
        sides = (
            (column(label(title, "heading"), (draft, 1), remark, gap=6), 1)
            for title, draft, remark in zip(_TITLES, self.drafts, self.remarks, strict=True)
        )
        self.lay_out(column(row((self.seed, 1), write), (row(*sides, gap=12), 1)), self._save)
        self.resize(860, 500)
        self.write()

    def write(self) -> None:
        self._round += 1
        request = GenerateRequest(seed=self.seed.text(), length=400, random_seed=self._round)

        def work(monitor: Monitor) -> list[tuple[str, Insight]]:
            models: list[Any] = [
                open_model(name, get_task("generate"), monitor) for name in self._names
            ]
            texts = [(model, model.predict(request, monitor)) for model in models]
            return [(text, model.inspect(text, False, monitor)) for model, text in texts]

        def show(results: list[tuple[str, Insight]]) -> None:
            for draft, remark, (text, insight) in zip(
                self.drafts, self.remarks, results, strict=True
            ):
                draft.start(request.seed, is_seed=True)
                draft.add(text[len(request.seed) :])
                draft.flush()
                draft.show_insight(insight)
                copied = sum(end - start for start, end in insight.copied)
                remark.setText(
                    f"Underlined, as copied from its text: {counted(copied, 'character')}."
                )
            self.save_button.setEnabled(True)

        self.runner.run(work, show)

    def _save(self) -> None:
        texts = (f"{title}\n\n{d.text()}\n" for title, d in zip(_TITLES, self.drafts, strict=True))
        save_text(self.banner, "best-and-last.txt", "\n".join(texts))
