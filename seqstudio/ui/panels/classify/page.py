"""Classify: try a text, label a file, and see how good the model is."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTabWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.export import write_rows
from seqstudio.data.labelled.examples import ModelReading
from seqstudio.data.labelled.reader import read_examples
from seqstudio.models import store
from seqstudio.models.downloads import Download
from seqstudio.models.registry import find_model, open_model, read_options_for
from seqstudio.tasks.classify.classifier import ClassifierEvaluation, Explanation, Labelled
from seqstudio.tasks.classify.results import ClassifierInfo, StoredResults, read_results
from seqstudio.tasks.classify.task import TASK
from seqstudio.training import evaluation
from seqstudio.ui.dialogs import choose_files, choose_target
from seqstudio.ui.page import UsePage
from seqstudio.ui.panels.classify.labelling import FileTab, TextTab
from seqstudio.ui.panels.classify.scores import ConfusionTab, LeaderboardTab, ScoresTab
from seqstudio.ui.widgets.basics import button, column, delayed, frame
from seqstudio.ui.widgets.exporter import Exporter
from seqstudio.ui.widgets.form import ReadingForm, SettingsForm
from seqstudio.ui.workers import Runner

_PAUSE_MILLISECONDS = 200
_SAMPLE_TEXT = "The plot is thin, but the acting is wonderful and I loved the music."


class ClassifyPage(UsePage):
    """The Use page of the classify task."""

    def __init__(self) -> None:
        super().__init__(TASK.name)
        self.info: ClassifierInfo | None = None
        self._paths: Sequence[Path] = ()
        self._answers: dict[str, str] = {}
        self._again: Callable[[], None] = self._label
        self._files: Sequence[Download] = ()
        self._sample = _SAMPLE_TEXT
        self.explainer, self._opener = Runner(self), Runner(self)
        self.text_tab, self.file_tab = (
            TextTab(),
            FileTab(self.banner, button("Choose a file…", self._choose)),
        )
        self.scores, self.confusion = ScoresTab(self.banner), ConfusionTab()
        self.leaderboard, self.tabs = LeaderboardTab(), QTabWidget()
        for title, tab in (
            ("Try it", self.text_tab),
            ("Label a file", self.file_tab),
            ("Scores", self.scores),
            ("Confusion", self.confusion),
            ("Leaderboard", self.leaderboard),
        ):
            self.tabs.addTab(tab, title)
        self.form = SettingsForm(ModelReading, ["text_column"])
        self.reading = ReadingForm()
        self.sample_button = button("Try a sample", self._try_sample)
        kinds = {"As CSV…": ".csv", "As an Excel workbook…": ".xlsx"}
        self.exporter = Exporter(
            self.banner, {k: partial(self._export, v) for k, v in kinds.items()}
        )
        self.lay_out_with_options(
            column(frame(column(self.tabs, margin=8), "card")),
            [button("Score on a labelled file…", self._choose_test), self.reading, self.form],
            self.sample_button,
            button("Open…", self._choose),
            self.exporter,
        )
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self.run)
        self.text_tab.text.textChanged.connect(self._edited)
        self.picker.changed.connect(self._model_changed)
        self.form.changed.connect(self._label)
        self.banner.answered.connect(self._answer)
        self.reading.chosen.connect(self._answer)
        self.explainer.reported.connect(self._relay_partial)
        for runner in (self.explainer, self._opener):
            runner.ended.connect(self.banner.show_if_failed)
        self.first_field = self.text_tab.text
        self._forget_labels()

    def showEvent(self, event: QShowEvent) -> None:
        if not (self.info or self._opener.busy):
            self._read_results()

    def open_paths(self, paths: Sequence[Path]) -> None:
        self._paths, self._answers = paths, {}
        self.form.reset()
        self.reading.show_for(paths)
        self._label()

    def score(self, paths: Sequence[Path]) -> None:
        """Score the model on the labelled examples that it has not seen."""
        name, answers = self.picker.name, dict(self._answers)

        def show(found: ClassifierEvaluation) -> None:
            if self.info:
                results = StoredResults(self.info, found.report, found.predictions)
                self._show_scores(results, f"from {paths[0].name}")
                self.tabs.setCurrentWidget(self.scores)

        self._again = partial(self.score, paths)
        self.banner.clear()
        if not self._offer_minilm(self._again):
            self.runner.run(partial(evaluation.evaluate, name, paths, answers), show)

    def run(self) -> None:
        self._pause.stop()
        name, text = self.picker.name, self.text_tab.text.toPlainText()

        def explain(monitor: Monitor) -> Explanation:
            return open_model(name, TASK, monitor).explain(text, monitor)

        if not (text.strip() and self.info and not self.info.channels):
            self.text_tab.clear()
        elif not self._offer_minilm(self.run):
            self.explainer.run(explain, self.show_partial)

    def show_partial(self, value: Explanation) -> None:
        if self.info:
            self.text_tab.show_result(value, self.info)

    def _edited(self) -> None:
        self.sample_button.setVisible(self.text_tab.text.document().isEmpty())
        self.explainer.stop()
        self._pause.start()

    def _model_changed(self) -> None:
        self.info, self._paths, self._files = None, (), ()
        self.banner.clear()
        self.runner.stop()
        self.explainer.stop()
        self.text_tab.clear()
        self._forget_labels()
        self._read_results()

    def _read_results(self) -> None:
        name = self.picker.name
        self._opener.run(
            lambda _monitor: (read_results(store.find(name)), find_model(name).files),
            lambda found: self._show_model(*found),
        )

    def _show_model(self, results: StoredResults, files: Sequence[Download]) -> None:
        self.info, self._files = results.info, files
        held_out = () if results.info.channels else results.predictions
        earlier, self._sample = self._sample, held_out[0].title if held_out else _SAMPLE_TEXT
        if earlier == self.text_tab.text.toPlainText() != self._sample:
            self.text_tab.text.setPlainText(self._sample)
        self.tabs.setTabVisible(0, not results.info.channels)
        self._show_scores(results, "held out from training")
        if results.report:
            self.leaderboard.show_report(results.report)
        self.tabs.setTabVisible(4, bool(results.report and len(results.report.leaderboard) > 1))
        self.run()

    def _show_scores(self, results: StoredResults, source: str) -> None:
        for tab in (self.scores, self.confusion):
            self.tabs.setTabVisible(self.tabs.indexOf(tab), bool(results.report))
        if results.report:
            self.scores.show_report(results.report, results.info, source)
            self.confusion.show_report(results.report, results.info, results.predictions)

    def _label(self) -> None:
        chosen = {key: value for key, value in self.form.values().items() if value}
        name, paths, options = self.picker.name, self._paths, self._answers | chosen

        def work(monitor: Monitor) -> tuple[Labelled, str]:
            reading = ModelReading.parse(read_options_for(name) | options)
            data = read_examples(paths, reading, monitor, labelled=False)
            monitor.notice(*data.repairs)
            result = open_model(name, TASK, monitor).predict(data, monitor)
            counts = (f"{n or 'no label'} {c:,}" for n, c in Counter(result.labels).most_common())
            return result, f"{paths[0].name}, {data.size()}: {listed(counts)}."

        def show(done: tuple[Labelled, str]) -> None:
            data = done[0].data
            self._file = paths[0]
            self.file_tab.show_result(*done)
            self.reading.offer_sheets(data.sheets)
            self.form.offer({"text_column": data.columns})
            self.form.show_detected({"text_column": data.text_column})
            self.form.setVisible(len(data.columns) > 1 and not data.channels)
            self.exporter.button.setEnabled(True)
            self.tabs.setCurrentWidget(self.file_tab)

        self._again = self._label
        self.banner.clear()
        if paths and not self._offer_minilm(self._label):
            self.runner.run(work, show)

    def _forget_labels(self) -> None:
        self._file = Path()
        self.file_tab.clear()
        self.form.hide()
        self.reading.show_for([])
        self.exporter.button.setEnabled(False)

    def _offer_minilm(self, then: Callable[[], None]) -> bool:
        """Offer any download that the model lacks, and say whether that was needed."""
        return bool(self._files) and self.offer_download(self._files, "This model’s MiniLM", then)

    def _answer(self, setting: str, value: str) -> None:
        self._answers[setting] = value
        self.reading.show_answer(setting, value)
        if setting == "sheet":  # Its columns are others.
            self._answers.pop("text_column", None)
            self.form.reset()
        self._again()

    def _try_sample(self) -> None:
        if self.info and self.info.channels:
            self.picker.select(self.task.starter)
        self.tabs.setCurrentWidget(self.text_tab)
        self.text_tab.text.setPlainText(self._sample)

    def _choose(self) -> None:
        if paths := choose_files(self, "Choose a file to label"):
            self.open_paths(paths)

    def _choose_test(self) -> None:
        if paths := choose_files(self, "Choose labelled examples to score on"):
            self._answers = {}
            self.reading.show_for(paths)
            self.score(paths)

    def _export(self, suffix: str) -> None:
        if result := self.file_tab.result:
            self.exporter.save(
                choose_target(self.banner, f"{self._file.stem}-labelled{suffix}"),
                lambda file, monitor: write_rows(file, result.rows(whole=True), monitor),
            )
