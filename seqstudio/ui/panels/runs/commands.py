"""What can be done with the chosen runs: a row of buttons, and the dialog that compares weights."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import note_source
from seqstudio.core.wording import counted, file_size
from seqstudio.models.loader import load
from seqstudio.models.registry import find_model
from seqstudio.tasks.generate import lessons
from seqstudio.tasks.generate.model import Insight
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.training import reports, resume
from seqstudio.training.recipes import Recipe
from seqstudio.training.reports import RunDetails
from seqstudio.training.runs import DamagedRun, Run, remove_run
from seqstudio.training.task import TrainableTask
from seqstudio.training.trainer import salvage
from seqstudio.ui.dialogs import choose_folder, confirm, save_text
from seqstudio.ui.page import Page
from seqstudio.ui.panels.generate.draft import Draft
from seqstudio.ui.training import queue
from seqstudio.ui.training.options import ask_repeats, ask_search
from seqstudio.ui.training.queue import TrainingQueue, resuming
from seqstudio.ui.widgets.basics import button, column, label, menu_button, row
from seqstudio.ui.widgets.exporter import JobDialog

_TITLES = ("Best weights", "Last weights")


class Commands(QWidget):
    """The buttons and menus that act on the chosen runs."""

    use_requested = Signal(str)
    edit_requested = Signal(object, list)

    def __init__(self, page: Page, queue: TrainingQueue) -> None:
        super().__init__()
        self._runner, self._banner, self._queue = page.runner, page.banner, queue
        self._shown: Sequence[RunDetails] = ()
        self._selected: Sequence[Run | DamagedRun] = ()
        self.examples_button = self.examples()
        self.export_button = menu_button("Export", self._exports())
        self.more_button = menu_button("More", self._more_actions())
        self.again_button = button("Run again…", self._edit)
        self.resume_button = button(
            "Resume", lambda: queue.add(resuming(self._run)), "primary", "play"
        )
        self.use_button = button(
            "Use", lambda: self.use_requested.emit(self._shown[0].model), "primary", "play"
        )
        menus = self.examples_button, self.export_button, self.more_button
        self.setLayout(row(*menus, self.again_button, self.use_button, self.resume_button))
        self.hide()

    def show_for(self, runs: Sequence[RunDetails], selected: Sequence[Run | DamagedRun]) -> None:
        """Offer what suits the `selected` runs, of which `runs` are the first few."""
        self._shown, self._selected = runs, selected
        one = runs[0] if len(runs) == 1 else RunDetails()
        resumable = bool(one.run and one.run.resumable and one.title not in self._queue.names)
        self.resume_button.setVisible(resumable)
        self.use_button.setVisible(not resumable)
        self.use_button.setEnabled(bool(one.model))
        self.export_button.setEnabled(bool(one.run))
        *trainings, keep, free, delete = self.more_button.menu().actions()
        trainable = bool(one.run and isinstance(one.run.task, TrainableTask))
        self.again_button.setEnabled(trainable)
        for action in trainings:
            action.setEnabled(trainable)
        keep.setVisible(resumable and not one.model and not one.study)
        free.setVisible(resumable and bool(one.checkpoint_bytes))
        delete.setEnabled(bool(runs))

    @property
    def _run(self) -> Run:
        assert self._shown[0].run
        return self._shown[0].run

    def examples(self) -> QPushButton:
        def start(name: str) -> None:
            self._runner.run(
                lambda _monitor: lessons.lesson(name), lambda found: self._train(name, *found)
            )

        titles = {name.replace("-", " ").capitalize(): name for name in lessons.LESSONS}
        return menu_button("Train an example", {t: partial(start, n) for t, n in titles.items()})

    def _exports(self) -> dict[str, Callable[[], object]]:
        def save(suffix: str, write: Callable[[Run], str]) -> None:
            name, run = self._run.record.name + suffix, self._run
            for path in run.paths:  # It may have been read at an earlier launch.
                note_source(path)
            self._runner.run(lambda _monitor: write(run), partial(save_text, self._banner, name))

        def events() -> None:
            if folders := choose_folder(self, "Choose TensorBoard’s log folder"):
                work = partial(reports.write_events, self._run, folders[0])
                self._runner.run(
                    work, lambda folder: self._banner.report_saved(f"Saved {folder.name}.")
                )

        titles = {".toml": "Recipe…", ".csv": "Metrics as CSV…", ".html": "Report as HTML…"}
        return {titles[s]: partial(save, s, write) for s, write in reports.EXPORTS.items()} | {
            "Metrics for TensorBoard…": events,
            "Recipe, bounded by steps…": partial(save, ".toml", reports.recipe_in_steps),
        }

    def _more_actions(self) -> dict[str, Callable[[], object]]:
        def study(ask: Callable[..., Any]) -> None:
            run = self._run
            if queued := ask(self, self._queue, run.record.name, run.paths, run.recipe()):
                self._queue.add(queued)

        def keep() -> None:
            run = self._run
            self._runner.run(
                lambda _monitor: salvage(run),
                lambda name: self._banner.show_note(f"Saved as “{name}”."),
            )

        return {
            "Repeat with seeds or folds…": partial(study, ask_repeats),
            "Tune…": partial(study, ask_search),
            "Finalise on all the data": partial(self._rerun, {"use_all_data": True}),
            "Keep its best weights": keep,
            "Free its checkpoint…": self._free,
            "Delete…": self._delete,
        }

    def _train(self, name: str, recipe: Recipe, paths: Sequence[Path]) -> None:
        self._queue.add(queue.training(self._queue.free_name(name), paths, recipe))

    def _rerun(self, changes: Mapping[str, Any]) -> None:
        run = self._run
        name = f"{run.record.name}-final" if changes.get("use_all_data") else run.record.name
        self._runner.run(
            partial(resume.rerun_recipe, run, changes),
            lambda recipe: self._train(name, recipe, run.paths),
        )

    def apply_change(self) -> None:
        if diagnosis := self._shown[0].diagnosis:
            self._rerun(diagnosis.change.values)

    def _edit(self) -> None:
        self.edit_requested.emit(self._run.recipe(), self._run.paths)

    def compare(self) -> None:
        SideBySide(self, self._shown[0].model, self._shown[0].last_model).show()

    def _free(self) -> None:
        run, shown = self._run, self._shown[0]
        kept = f"The model “{shown.model}” stays." if shown.model else "It has saved no model."
        detail = f"“{shown.title}” cannot go on from where it was. {kept}"
        if confirm(self, f"Free {file_size(shown.checkpoint_bytes)}?", detail, "Free"):
            self._runner.run(lambda _monitor: run.free_checkpoints())

    def _delete(self) -> None:
        chosen, detail = self._selected, "Curves and checkpoints are lost. Models stay."
        if confirm(self, f"Delete {counted(len(chosen), 'run')}?", detail, "Delete"):
            self._runner.run(lambda _monitor: list(map(remove_run, chosen)))


class SideBySide(JobDialog):
    """A dialog in which a text model's best and last weights go on from the same seed."""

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
            models = [load(find_model(name), monitor) for name in self._names]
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
