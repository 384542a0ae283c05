"""Caption: drop, open or paste photos, and review what is written about them."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMimeData, Signal
from PySide6.QtGui import QImage, QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QCheckBox, QMenu, QStackedWidget, QTextBrowser, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Done, Failed, Monitor, Outcome, Partial, Stopped, run_job
from seqstudio.core.paths import content_hash, library_folder, replace, scratch_beside
from seqstudio.core.wording import counted, listed
from seqstudio.data.files import PHOTO_SUFFIXES
from seqstudio.models.downloads import all_on_disk
from seqstudio.models.registry import declared_models
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.caption.captioner import CaptionResult, Draft
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.scoring import CaptionEvaluation
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.store import CaptionBatch, CaptionStore, Photo, list_photos
from seqstudio.tasks.caption.task import LEAST_PHOTOS, TASK, VGG16
from seqstudio.training.evaluation import evaluate
from seqstudio.ui.dialogs import choose_files, choose_folder, file_filter, local_paths, save_text
from seqstudio.ui.page import ModelPicker, UsePage
from seqstudio.ui.panels.caption.detail import PhotoDetail
from seqstudio.ui.panels.caption.exporter import CaptionExporter
from seqstudio.ui.panels.caption.gallery import Gallery
from seqstudio.ui.panels.caption.photo_list import PhotoList, Reviews
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import DownloadOffer
from seqstudio.ui.widgets.basics import (
    STRETCH,
    DropZone,
    button,
    check_box,
    column,
    combo,
    frame,
    label,
    menu_button,
    row,
    side_card,
)
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.form import SettingsForm

_LAST = "caption/last-opened"

Results = dict[str, list[CaptionResult]]
"""By model."""


class CaptionPage(UsePage):
    """The Caption task's Use page."""

    lists_methods = False

    def __init__(self) -> None:
        super().__init__(TASK.name)
        self._opening = False
        self._models: list[str] = []
        self.photo_list = PhotoList(self)
        self.gallery, self.detail = (
            Gallery(self.photo_list, self.banner),
            PhotoDetail(self.photo_list),
        )
        self.choices = ModelChoices(self.picker)
        self.exporter = CaptionExporter(self.photo_list, self.banner)
        self.sample_button = button("Try a sample", lambda: self.open_paths([sample_photo()]))
        self.copy_button = button("Copy", self.copy)
        self.train_button = button("Train on these", self._train)
        self.train_button.setToolTip("Make a training set of the edited and checked captions")
        last = [Path(name) for name in recall(_LAST, list[str]())]
        again = [button("Reopen the last photos", partial(self.open_paths, last))] if last else []
        self._stack = QStackedWidget()
        self._stack.addWidget(
            DropZone(
                "image-outline",
                "Drop a photo here",
                "Or paste one. Several photos or a whole folder work too.",
                self.sample_button,
                *again,
            )
        )
        shown = row((self.gallery, 4), (self.detail, 5), gap=14, margin=12)
        self._stack.addWidget(frame(shown, "card"))
        scorer = menu_button("Score on captioned photos")
        scoring = scorer.menu()
        scoring.aboutToShow.connect(partial(self._offer_scoring, scoring))
        opener = menu_button("Open", {}, "primary", "folder-open-outline")
        opening = opener.menu()
        kinds = file_filter("Photos", PHOTO_SUFFIXES)
        opening.addAction("Photos…", lambda: self.open_paths(choose_files(self, "Open", kinds)))
        opening.addAction("A folder…", lambda: self.open_paths(choose_folder(self, "Open")))
        side = side_card(column(self.choices, STRETCH, scorer), 270)
        self.lay_out(
            column(*self.choices.offers, (row((self._stack, 1), side, gap=12), 1), gap=10),
            self.train_button,
            self.copy_button,
            self.exporter,
            button("Paste", self.paste),
            opener,
        )
        self._connect()
        self._enable_actions()

    def _connect(self) -> None:
        self.choices.changed.connect(self.run)
        self.runner.ended.connect(self._ended)
        self.photo_list.failed.connect(self.banner.show_error)
        self.photo_list.noted.connect(self.banner.show_note)
        self.photo_list.withdrawn.connect(self.banner.withdraw)
        self.photo_list.dataChanged.connect(self._enable_actions)
        self.gallery.chosen.connect(self._show_chosen)
        self.gallery.list.edit_pressed.connect(self.detail.edit)
        self.detail.accepted.connect(self.gallery.advance)
        self.detail.left.connect(self.gallery.list.setFocus)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(
            self.gallery.search.setFocus
        )

    def open_paths(self, paths: Sequence[Path]) -> None:
        if paths:
            self.banner.clear()
            self.runner.run(partial(_open, paths), partial(self._show_photos, paths))
            self._opening = True

    def copy(self) -> None:
        if (entry := self.gallery.entry) and entry.caption:
            QApplication.clipboard().setText(entry.caption)

    def paste(self) -> None:
        self.open_mime(QApplication.clipboard().mimeData())

    def open_mime(self, mime: QMimeData | None) -> None:
        if mime and (paths := local_paths(mime)):
            self.open_paths(paths)
        elif mime and mime.hasImage():
            self.runner.run(partial(_save_pasted, QImage(mime.imageData())), self.open_paths)
            self._opening = True
        else:
            self.banner.show_error("The clipboard holds no photo. Copy one, then paste again.")

    def run(self) -> None:
        """Caption the open photos. Stored captions are shown at once, and not made again."""
        if not self.photo_list.entries or self._opening:
            return
        self.banner.clear()
        self.choices.offer_downloads()
        self._models = self.choices.usable()
        general = self.choices.general_model
        self.photo_list.general = general.name
        self.photo_list.forget_captions()
        self.detail.general_heading.setText(f"General caption · {general.label}")
        self.detail.expect(self._models, running=True)
        photos = [entry.photo for entry in self.photo_list.entries]
        job = partial(_caption, photos, self._models, general.name, self.choices.request())
        self.runner.run(job, self._show_results)
        if not self.choices.vgg.isChecked() and not self.choices.general.isChecked():
            self.banner.show_note("Both captioners are switched off. Tick one on the right.")

    def show_partial(self, value: Any) -> None:
        if isinstance(value, Draft):
            self.detail.show_draft(value)
        else:
            self._show_results(value)

    def _show_results(self, results: Results) -> None:
        for model, own in results.items():
            self.photo_list.add_captions(model, own)

    def _show_photos(self, paths: Sequence[Path], reviews: Reviews) -> None:
        remember(_LAST, [str(path.absolute()) for path in paths])
        self.photo_list.fill(reviews)
        self.gallery.start()
        self.gallery.setVisible(len(reviews) > 1)
        self._stack.setCurrentIndex(1)
        self.gallery.list.setFocus()
        self.run()

    def _show_chosen(self) -> None:
        self.detail.show_entry(self.gallery.entry)
        self._enable_actions()

    def _enable_actions(self) -> None:
        entry, entries = self.gallery.entry, self.photo_list.entries
        self.copy_button.setEnabled(bool(entry and entry.caption))
        self.exporter.button.setEnabled(any(each.caption for each in entries))
        self.train_button.setVisible(len(entries) > 1)

    def _ended(self, outcome: Outcome) -> None:
        opened, self._opening = self._opening, False
        self.detail.expect(self._models, running=False)
        entries, resume = self.photo_list.entries, {"Resume": self.run}
        left = sum(
            len(each.descriptions) < len(self._models) and not each.error for each in entries
        )
        unread = [each.name for each in entries if each.error]
        if isinstance(outcome, Stopped) and left:
            self.banner.show_note(f"Stopped with {counted(left, 'photo')} to go.", resume)
        elif isinstance(outcome, Failed) and opened and left:
            self.banner.show_error(outcome.message, resume)
        elif isinstance(outcome, Done) and unread and not opened:
            count = counted(len(unread), "file")
            self.banner.show_error(f"{count} could not be read: {listed(unread)}.")

    def _train(self) -> None:
        if (count := len(self.photo_list.records(reviewed_only=True))) < LEAST_PHOTOS:
            self.banner.show_note(
                f"Training uses the captions that you edited or checked: {count} so far. It needs "
                f"at least {LEAST_PHOTOS}, and a few hundred to be of use."
            )
            return
        outcome = run_job(lambda _: self.exporter.write_training_set(), Monitor())
        if isinstance(outcome, Done):
            self.training_wanted.emit([outcome.value])
        elif isinstance(outcome, Failed):
            self.banner.show_failure(outcome)

    def _offer_scoring(self, menu: QMenu) -> None:
        def score(model: str) -> None:
            if folder := choose_folder(self, "A folder of photos with their captions"):
                ScoreDialog(self, model, folder).show()

        menu.clear()
        self.choices.offer_downloads()
        for model in self.choices.usable():
            menu.addAction(f"{model.replace('&', '&&')}…", partial(score, model))


def _open(paths: Sequence[Path], monitor: Monitor) -> Reviews:
    photos = list_photos(paths, monitor)
    with closing(CaptionStore()) as store:
        return store.reviews(photos)


def _caption(
    photos: list[Photo], models: list[str], general: str, request: CaptionRequest, monitor: Monitor
) -> Results:
    batches = {model: CaptionBatch(photos, model, request, monitor) for model in models}
    results = {model: list(batch.done.values()) for model, batch in batches.items()}
    monitor.report(Partial({model: own.copy() for model, own in results.items()}))
    for model, batch in batches.items():
        phase = "General captions" if model == general else "VGG captions"
        for result in batch.run(phase, monitor):
            results[model].append(result)
            monitor.report(Partial({model: [result]}))
    return results


def _save_pasted(image: QImage, _monitor: Monitor) -> list[Path]:
    """Save a pasted photo in the library, so that its caption can be reopened and trained on."""
    scratch = scratch_beside(library_folder("pasted") / "photo.png")
    # At this quality a PNG is lightly compressed, and so quick to write.
    if not image.save(str(scratch), None, 80):
        raise UserError("The pasted photo could not be saved. Check that the disk has room.")
    return [replace(scratch, scratch.with_name(f"pasted-{content_hash(scratch)[:10]}.png"))]


class ModelChoices(QWidget):
    """The choice of captioners, with their options. Its download `offers` go above the page."""

    changed = Signal()

    def __init__(self, picker: ModelPicker) -> None:
        super().__init__()
        self._picker = picker
        self.general, self.vgg = self._switch("General caption"), self._switch("VGG caption")
        self.styles, self.beam = (SettingsForm(CaptionRequest, [k]) for k in ("style", "beam"))
        self.styles.set_values({"style": recall("caption/style", "short")})
        self._ready = [spec for spec in declared_models() if spec.task == TASK.name]
        self.general_picker, self._about = combo("General model"), label(role="muted", wrap=True)
        self.general_picker.addItems([spec.label for spec in self._ready])
        self.general_picker.setCurrentText(recall("caption/general", ""))
        self.general_offer, self.vgg_offer = DownloadOffer(), DownloadOffer()
        self.offers = (self.vgg_offer, self.general_offer)
        picker.heading.hide()
        general = frame(column(self.general_picker, self.styles, self._about, gap=8))
        self.general_picker.setVisible(len(self._ready) > 1)
        vgg = frame(column(picker, self.beam, picker.about, gap=8))
        self.setLayout(
            column(column(self.general, general, gap=8), column(self.vgg, vgg, gap=8), gap=18)
        )
        for switch, block, offer in (
            (self.general, general, self.general_offer),
            (self.vgg, vgg, self.vgg_offer),
        ):
            block.setVisible(switch.isChecked())
            switch.toggled.connect(block.setVisible)
            offer.arrived.connect(self.changed)
            offer.declined.connect(partial(switch.setChecked, False))
        self.styles.changed.connect(lambda: remember("caption/style", self.request().style))
        for signal in (self.styles.changed, self.beam.changed, picker.changed):
            signal.connect(self.changed)
        self._general_chosen()
        self.general_picker.currentIndexChanged.connect(self._general_chosen)

    @property
    def general_model(self) -> ModelSpec[Any]:
        return self._ready[self.general_picker.currentIndex()]

    def request(self) -> CaptionRequest:
        return CaptionRequest(**self.styles.values(), **self.beam.values())

    def usable(self) -> list[str]:
        """The names of the captioners that are switched on and on disk, the quicker first."""
        general = self.general_model
        choices = (self.vgg, VGG16, self._picker.name), (self.general, general, general.name)
        return [name for on, spec, name in choices if on.isChecked() and all_on_disk(spec.files)]

    def offer_downloads(self) -> None:
        general = self.general_model
        more_right = f"General captions by {general.label} are more often right."
        for switch, offer, spec, reason in (
            (self.vgg, self.vgg_offer, VGG16, "VGG captions need the VGG16 network."),
            (self.general, self.general_offer, general, more_right),
        ):
            if switch.isChecked() and not all_on_disk(spec.files):
                offer.offer(reason, *spec.files)
            else:
                offer.withdraw()

    def _general_chosen(self) -> None:
        remember("caption/general", self.general_model.label)
        self._about.setText(self.general_model.about)
        self.styles.setVisible("style" in self.general_model.capabilities)
        self.changed.emit()

    def _switch(self, title: str) -> QCheckBox:
        key, box = f"caption/{title}", check_box(title, "heading")
        box.setChecked(recall(key, True))
        box.toggled.connect(partial(remember, key))
        box.toggled.connect(self.changed)
        return box


class ScoreDialog(JobDialog):
    """A captioner's scores on captioned photos, with its best and worst captions."""

    def __init__(self, parent: QWidget, model: str, paths: list[Path]) -> None:
        super().__init__(parent, "Score")
        self.resize(760, 600)
        self.html, self.view = "", QTextBrowser()
        self.view.setAccessibleName("The best and worst captions")
        self.lay_out(self.view, lambda: save_text(self.banner, "gallery.html", self.html))

        def score(monitor: Monitor) -> str:
            evaluation = evaluate(model, paths, {}, monitor)
            assert isinstance(evaluation, CaptionEvaluation)
            return evaluation.gallery(model, monitor)

        self.runner.run(score, self._show)

    def _show(self, html: str) -> None:
        self.html = html
        self.view.setHtml(html)
        self.save_button.setEnabled(True)
