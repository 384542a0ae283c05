"""Taking a translation elsewhere: to the clipboard, to a file, or to a model as training data."""

from datetime import datetime
from pathlib import Path

from PySide6.QtWidgets import QApplication, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Failed, Monitor, Outcome
from seqstudio.core.paths import library_folder
from seqstudio.data.documents.formats import FORMAT_NAMES
from seqstudio.data.documents.reader import (
    output_suffixes,
    plain_translation,
    translated_name,
)
from seqstudio.data.languages import direction
from seqstudio.data.tmx import write_tmx
from seqstudio.models.registry import find_model
from seqstudio.tasks.translate.memory import training_pairs
from seqstudio.tasks.translate.routes import Route
from seqstudio.tasks.translate.segments import Segment
from seqstudio.training.resume import can_update
from seqstudio.ui.dialogs import choose_target
from seqstudio.ui.panels.translate.job import write_translation
from seqstudio.ui.panels.translate.panes import Panes
from seqstudio.ui.panels.translate.source import Source
from seqstudio.ui.panels.translate.summary import DoubtSummary
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import button, row
from seqstudio.ui.workers import Runner


class Results(QWidget):
    """The Copy and Save buttons. Saving has its own runner, so that typing does not cancel it."""

    def __init__(self, panes: Panes, source: Source, summary: DoubtSummary, banner: Banner) -> None:
        super().__init__()
        self._panes, self._source, self._summary, self._banner = panes, source, summary, banner
        self.runner = Runner(self)
        self.copy_button = button("Copy", self._copy, icon="content-copy")
        self.save_button = button("Save…", self._save, "primary", "tray-arrow-down")
        self.setLayout(row(self.copy_button, self.save_button))
        self.runner.ended.connect(self._ended)
        panes.changed.connect(self._enable)
        self._enable()

    def text(self) -> str:
        """The translation as it would be typed."""
        if not (document := self._panes.document):
            return ""
        segments = self._segments(len(self._panes.bitext.rows))
        if document.editable:
            return "".join(segment.text for segment in segments)
        pieces, texts = [s.piece for s in segments], [s.translation.text for s in segments]
        return plain_translation(document, pieces, texts)

    def _segments(self, count: int) -> list[Segment]:
        bitext = self._panes.bitext
        rows = bitext.rows[:count]
        if self._panes.editor.layout_is_fixed:
            return [each.segment for each in rows]
        return list(map(bitext.exact_segment, rows))

    def _enable(self) -> None:
        self.copy_button.setEnabled(bool(self._panes.bitext.rows))
        self.save_button.setEnabled(bool(self._panes.bitext.rows) and not self.runner.busy)

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.text())
        self._banner.report_saved(f"Copied the translation.{self._summary.remark()}")

    def _save(self) -> None:
        if not (document := self._panes.document):
            return
        name = Path(translated_name((self._source.draft.path or Path("translation")).name))
        suffixes = output_suffixes(document)
        language = self._panes.bitext.languages[1] or "translated"
        formats = {suffix: FORMAT_NAMES[suffix] for suffix in suffixes}
        file = choose_target(self._banner, f"{name.stem}.{language}{suffixes[0]}", formats)
        # The translation has gone on while the dialog was open.
        if not (file and (latest := self._panes.document)):
            return
        segments, languages = self._segments(self._panes.bitext.fresh), self._panes.bitext.languages
        note = f"Saved {file.name}.{self._summary.remark()}"
        self.runner.run(
            lambda _monitor: write_translation(file, latest, segments, languages),
            lambda _: self._banner.report_saved(note),
        )
        self._enable()

    def _ended(self, outcome: Outcome) -> None:
        self._enable()
        if isinstance(outcome, Failed):
            self._banner.report_unsaved(outcome)


def write_training_set(route: Route, monitor: Monitor) -> tuple[str, Path]:
    """The model to train on a route's corrections, and a new file that holds them."""
    languages = route.source, route.target
    if not (pairs := training_pairs(languages)):
        raise UserError(
            f"You have no corrections from {direction(*languages)} yet. Type over a translation "
            "to make one, or import some under Corrections."
        )
    kept = "Your corrections are still used wherever their sentences come again."
    if len(route.legs) > 1:
        raise UserError(
            f"{direction(*languages)} goes through English, so no one model can learn it. {kept}"
        )
    if not route.on_disk:
        raise UserError("The model must be downloaded before it can be trained.")
    if not (models := [name for name in route.models if can_update(find_model(name))]):
        raise UserError(
            f"“{route.models[0]}” cannot be trained here; Mozilla’s models and your own can. {kept}"
        )
    file = library_folder("training sets") / f"corrections-{datetime.now():%Y%m%d-%H%M%S}.tmx"
    write_tmx(file, pairs, languages, monitor)
    return models[0], file
