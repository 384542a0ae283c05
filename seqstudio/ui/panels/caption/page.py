"""Caption: drop, open or paste photos, and review what is written about them."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QImage, QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QMenu, QStackedWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Done, Failed, Monitor, Outcome, Partial, Stopped, run_job
from seqstudio.core.paths import content_hash, library_folder, replace, scratch_beside
from seqstudio.core.wording import counted, listed
from seqstudio.data.files import PHOTO_SUFFIXES
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.caption.batch import GENERAL, Batch, list_photos
from seqstudio.tasks.caption.notebook import Notebook, Photo
from seqstudio.tasks.caption.results import Writing
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.task import LEAST_PHOTOS
from seqstudio.ui.dialogs import choose_files, choose_folder, file_filter
from seqstudio.ui.panels.caption.detail import Detail
from seqstudio.ui.panels.caption.exporter import CaptionExporter
from seqstudio.ui.panels.caption.gallery import Gallery
from seqstudio.ui.panels.caption.models import ModelChoices
from seqstudio.ui.panels.caption.scores import ScoreDialog
from seqstudio.ui.panels.caption.shelf import Reviews, Shelf
from seqstudio.ui.panels.use_page import UsePage
from seqstudio.ui.routing import local_paths
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import (
    STRETCH,
    DropZone,
    button,
    column,
    frame,
    menu_button,
    row,
    side_card,
)

_LAST = "caption/last-opened"


class CaptionPage(UsePage):
    lists_methods = False

    def __init__(self) -> None:
        super().__init__("caption")
        self._opening = False
        self._models: list[str] = []
        self.shelf = Shelf(self)
        self.gallery, self.detail = Gallery(self.shelf, self.banner), Detail(self.shelf)
        self.choices, self.exporter = (
            ModelChoices(self.picker),
            CaptionExporter(self.shelf, self.banner),
        )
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
        self.shelf.failed.connect(self.banner.show_error)
        self.shelf.noted.connect(self.banner.show_note)
        self.shelf.withdrawn.connect(self.banner.withdraw)
        self.shelf.dataChanged.connect(self._enable_actions)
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
            self.runner.run(partial(_open, paths), partial(self._take, paths))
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
            self.runner.run(partial(_keep_pasted, QImage(mime.imageData())), self.open_paths)
            self._opening = True
        else:
            self.banner.show_error("The clipboard holds no photo. Copy one, then paste again.")

    def run(self) -> None:
        """Captions that were made before are shown at once, and not made again."""
        if not self.shelf.entries or self._opening:
            return
        self.banner.clear()
        self.choices.offer_downloads()
        self._models = self.choices.usable()
        self.shelf.forget_captions()
        self.detail.expect(self._models, running=True)
        photos = [entry.photo for entry in self.shelf.entries]
        self.runner.run(partial(_caption, photos, self._models, self.choices.request()))
        if not self.choices.vgg.isChecked() and not self.choices.general.isChecked():
            self.banner.show_note("Both captioners are switched off. Tick one on the right.")

    def show_partial(self, value: Any) -> None:
        if isinstance(value, Writing):
            self.detail.show_writing(value)
        else:
            self.shelf.add_captions(*value)

    def _take(self, paths: Sequence[Path], reviews: Reviews) -> None:
        remember(_LAST, [str(path.absolute()) for path in paths])
        self.shelf.fill(reviews)
        self.gallery.start()
        self.gallery.setVisible(len(reviews) > 1)
        self._stack.setCurrentIndex(1)
        self.gallery.list.setFocus()
        self.run()

    def _show_chosen(self) -> None:
        self.detail.show_entry(self.gallery.entry)
        self._enable_actions()

    def _enable_actions(self) -> None:
        entry, entries = self.gallery.entry, self.shelf.entries
        self.copy_button.setEnabled(bool(entry and entry.caption))
        self.exporter.button.setEnabled(any(each.caption for each in entries))
        self.train_button.setVisible(len(entries) > 1)

    def _ended(self, outcome: Outcome) -> None:
        opened, self._opening = self._opening, False
        self.detail.expect(self._models, running=False)
        entries, resume = self.shelf.entries, {"Resume": self.run}
        left = sum(len(each.made) < len(self._models) and not each.error for each in entries)
        unread = [each.name for each in entries if each.error]
        if isinstance(outcome, Stopped) and left:
            self.banner.show_note(f"Stopped with {counted(left, 'photo')} to go.", resume)
        elif isinstance(outcome, Failed) and opened and left:
            self.banner.show_error(outcome.message, resume)
        elif isinstance(outcome, Done) and unread and not opened:
            count = counted(len(unread), "file")
            self.banner.show_error(f"{count} could not be read: {listed(unread)}.")

    def _train(self) -> None:
        if (count := len(self.shelf.lines(reviewed_only=True))) < LEAST_PHOTOS:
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
    with closing(Notebook()) as notebook:
        return notebook.reviews(photos)


def _caption(
    photos: list[Photo], models: list[str], request: CaptionRequest, monitor: Monitor
) -> None:
    batches = {model: Batch(photos, model, request, monitor) for model in models}
    for model, batch in batches.items():
        monitor.report(Partial((model, list(batch.done.values()))))
    for model, batch in batches.items():
        if batch.pending:
            describer: Any = open_model(model, get_task("caption"), monitor)
            phase = "General captions" if model == GENERAL else "VGG captions"
            for result in batch.run(describer, phase, monitor):
                monitor.report(Partial((model, [result])))


def _keep_pasted(image: QImage, _monitor: Monitor) -> list[Path]:
    """In the library, so that its caption can be reopened and trained on."""
    scratch = scratch_beside(library_folder("pasted") / "photo.png")
    # At this quality a PNG is lightly compressed, and so quick to write.
    if not image.save(str(scratch), None, 80):
        raise UserError("The pasted photo could not be saved. Check that the disk has room.")
    return [replace(scratch, scratch.with_name(f"pasted-{content_hash(scratch)[:10]}.png"))]
