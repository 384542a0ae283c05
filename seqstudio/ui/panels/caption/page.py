"""Caption: drop, open or paste photos, and review what is written about them."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMimeData, Qt, QTimer
from PySide6.QtGui import QImage, QKeySequence, QPaintEvent, QShortcut
from PySide6.QtWidgets import QApplication, QMenu, QStackedWidget, QTextBrowser, QWidget

from seqstudio.core.jobs import Done, Failed, Monitor, Outcome, Partial, Stopped, run_job
from seqstudio.core.wording import counted, listed
from seqstudio.data.files import PHOTO_SUFFIXES
from seqstudio.tasks.caption.captioner import Draft
from seqstudio.tasks.caption.entry import Selection
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.scoring import CaptionEvaluation
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.store import CaptionBatch, Photo, Position
from seqstudio.tasks.caption.task import LEAST_PHOTOS, TASK
from seqstudio.tasks.caption.variants import Variant
from seqstudio.training.evaluation import evaluate
from seqstudio.ui.dialogs import choose_files, choose_folder, file_filter, local_paths, save_text
from seqstudio.ui.page import UsePage
from seqstudio.ui.panels.caption import session, sources
from seqstudio.ui.panels.caption.choices import ModelChoices, VggPicker
from seqstudio.ui.panels.caption.detail import PhotoDetail
from seqstudio.ui.panels.caption.exporter import CaptionExporter
from seqstudio.ui.panels.caption.gallery import Gallery
from seqstudio.ui.panels.caption.photo_list import Loaded, PhotoList
from seqstudio.ui.panels.caption.rows import TRANSLATION_FILTER
from seqstudio.ui.panels.caption.searching import PhotoSearch
from seqstudio.ui.panels.caption.session import GalleryView, Place
from seqstudio.ui.panels.caption.translation_checker import TranslationChecker
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import (
    STRETCH,
    DropZone,
    button,
    column,
    delayed,
    frame,
    glyph,
    label,
    menu_button,
    row,
    side_card,
)
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.table import plain_tip

_CHOICES_OPEN = "caption/choices-open"
_SAVE_MILLISECONDS = 500
_SOURCE_WIDTH = 200


class CaptionPage(UsePage):
    """The Caption task's Use page."""

    lists_methods = False
    picker_type = VggPicker
    picker: VggPicker

    def __init__(self) -> None:
        super().__init__(TASK.name)
        self._opening = self._was_painted = False
        self._expected: list[Variant] = []
        self._paths: list[Path] = []
        """The files and folders that are open."""
        self.photo_list = PhotoList(self)
        self.finder = PhotoSearch(self.photo_list, self)
        self.choices = ModelChoices(self.picker, self.banner)
        self.choices_button = button("Captioners", self._toggle_choices, "quiet", "tune-variant")
        self.choices_button.setToolTip("Show or hide the choice of captioners")
        self.source = label()
        self._source = frame(row(glyph("folder-outline", 17), self.source, gap=5))
        self._source.setContentsMargins(0, 0, 10, 0)
        self.header = frame(row(self._source, self.choices.styles, self.choices_button), "tools")
        self.detail = PhotoDetail(self.photo_list)
        self.checker = TranslationChecker(self.photo_list, self.detail.translator, self)
        self.gallery = Gallery(self.photo_list, self.finder, self.checker, self.banner)
        self.exporter = CaptionExporter(self.photo_list, self.banner, self.detail.translator)
        self.sample_button = button("Try a sample", lambda: self.open_paths([sample_photo()]))
        self.copy_button = button("Copy", self.copy)
        self.train_button = button("Train on these", self._train)
        self.train_button.setToolTip("Make a training set of the edited and checked captions")
        self._saver = delayed(self, _SAVE_MILLISECONDS, self._save_view)
        self._lay_out()
        self._connect()
        self._set_paths([])
        self._show_gallery(False)

    def _lay_out(self) -> None:
        self._stack, self._beside = QStackedWidget(), QStackedWidget()
        self._stack.addWidget(
            DropZone(
                "image-outline",
                "Drop a photo here",
                "Or paste one. Several photos or a whole folder work too.",
                self.sample_button,
                button("Search captioned photos", self.search),
            )
        )
        self.nothing = label(role="muted", wrap=True)
        self.nothing.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._way_out = button("Show all", self._widen)
        empty = column(STRETCH, self.nothing, row(STRETCH, self._way_out, STRETCH), STRETCH)
        self._beside.addWidget(self.detail)
        self._beside.addWidget(frame(empty))
        self.gallery.setMaximumWidth(400)
        shown = row((self.gallery, 7), (self._beside, 9), gap=14, margin=12)
        self._stack.addWidget(frame(shown, "card"))
        scorer = menu_button("Score on captioned photos")
        scoring = scorer.menu()
        scoring.aboutToShow.connect(partial(self._offer_scoring, scoring))
        self._side = side_card(column(self.choices, STRETCH, scorer), 270)
        opener = menu_button("Open", {}, "primary", "folder-open-outline")
        opening = opener.menu()
        kinds = file_filter("Photos", PHOTO_SUFFIXES)
        opening.addAction("Photos…", lambda: self.open_paths(choose_files(self, "Open", kinds)))
        opening.addAction("A folder…", lambda: self.open_paths(choose_folder(self, "Open")))
        opening.addSeparator()
        opening.addAction("Search captioned photos", partial(self.search, everywhere=True))
        self._close_action = opening.addAction("Close these photos", self.close_photos)
        offers = *self.choices.offers, self.gallery.meaning_offer, self.detail.translator.offer
        self.lay_out(
            column(*offers, (row((self._stack, 1), self._side, gap=12), 1), gap=10),
            self.train_button,
            self.copy_button,
            self.exporter,
            button("Paste", self.paste),
            opener,
        )

    def _connect(self) -> None:
        self.exporter.review_requested.connect(self.gallery.show_doubtful)
        self.exporter.runner.ended.connect(self.checker.check_all)
        self.checker.failed.connect(self.banner.show_failure)
        self.choices.changed.connect(self.run)
        self.runner.ended.connect(self._ended)
        self.finder.failed.connect(self.banner.show_failure)
        self.photo_list.failed.connect(self.banner.show_error)
        self.photo_list.noted.connect(self.banner.show_note)
        self.photo_list.withdrawn.connect(self.banner.withdraw)
        self.photo_list.changed.connect(self._enable_actions)
        self.gallery.chosen.connect(self._show_chosen)
        self.gallery.view_changed.connect(self._saver.start)
        self.gallery.search_left.connect(self._leave_search)
        self.gallery.list.edit_pressed.connect(self.detail.edit)
        self.detail.accepted.connect(self.gallery.advance)
        self.detail.left.connect(self._focus_photos)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._was_painted:
            self._was_painted = True
            QTimer.singleShot(0, self, self._after_first_paint)

    def shut_down(self) -> None:
        self.checker.stop()
        if self._saver.isActive():
            self._save_view()

    def open_paths(self, paths: Sequence[Path]) -> None:
        if paths:
            self._open([path.absolute() for path in paths])

    def add_photos(self, files: Sequence[Path]) -> None:
        """Open these beside the photos that are open, and go to the first of them."""
        files = [file.absolute() for file in files]
        paths = dict.fromkeys([*(path for path in self._paths if path.exists()), *files])
        self._open(list(paths), Place(chosen=str(files[0])))

    def close_photos(self) -> None:
        """Go back to the empty page. Every caption is kept."""
        self.runner.stop()
        self.banner.clear()
        session.remember_paths([])
        self._set_paths([])
        self._show_photos(Loaded([], Position()), GalleryView())

    def search(self, everywhere: bool = False) -> None:
        """Put the cursor in the search field. With no gallery open, it searches all folders."""
        if not self.photo_list.entries and self._stack.currentIndex() == 0:
            self._select()
            self.gallery.start(GalleryView())
        if everywhere or len(self.photo_list.entries) == 1:
            self.gallery.scope.setCurrentIndex(1)
        self._show_gallery(True)
        self.gallery.search.setFocus()
        self.gallery.search.selectAll()

    def use_model(self, name: str) -> None:
        self.choices.use(name)
        self._side.show()

    def copy(self) -> None:
        if caption := self.detail.caption:
            QApplication.clipboard().setText(caption)

    def paste(self) -> None:
        self.open_mime(QApplication.clipboard().mimeData())

    def open_mime(self, mime: QMimeData | None) -> None:
        if mime and (paths := local_paths(mime)):
            are_photos = all(path.suffix.lower() in PHOTO_SUFFIXES for path in paths)
            (self.add_photos if are_photos else self.open_paths)(paths)
        elif mime and mime.hasImage():
            self.runner.run(partial(sources.save_pasted, QImage(mime.imageData())), self.add_photos)
            self._opening = True
        else:
            self.banner.show_error("The clipboard holds no photo. Copy one, then paste again.")

    def run(self) -> None:
        """Caption the open photos that lack a caption by the captioners as they are now set."""
        if self._opening:
            return
        self._select()
        if not (entries := self.photo_list.entries):
            return
        self.banner.clear()
        self.choices.offer_downloads()
        self.detail.expect(self._expected, running=True)
        keys = {variant.model: variant.key for variant in self._expected}
        entries = sorted(entries, key=lambda entry: entry is not self.gallery.entry)
        wanted = {
            model: [entry.photo for entry in entries if keys.get(model) not in entry.captions]
            for model in self.choices.usable()
        }
        self.runner.run(partial(_caption, wanted, self.choices.request()))
        if not self.choices.vgg.isChecked() and not self.choices.general.isChecked():
            self._side.show()
            self.banner.show_note("Both captioners are switched off. Tick one on the right.")

    def show_partial(self, value: Any) -> None:
        if isinstance(value, Draft):
            self.detail.show_draft(value)
        else:
            self.photo_list.add_captions(*value)

    def _after_first_paint(self) -> None:
        self.finder.indexer.start()
        if not self.runner.busy and self._stack.currentIndex() == 0:
            self._reopen()

    def _reopen(self) -> None:
        """Show the gallery as it was left. No captioner starts unasked."""
        paths, view = session.last_paths(), session.last_view()
        if paths or view.search:
            work = partial(sources.reopen, paths, session.last_errors(), self._select())
            self.runner.run(work, partial(self._reopened, paths, view))
            self._opening = True

    def _reopened(self, paths: Sequence[Path], view: GalleryView, loaded: Loaded) -> None:
        if paths and not loaded.entries:
            self._offer_to_find(paths)
            return
        self._set_paths(paths)
        self._show_photos(loaded, view)
        self.detail.expect(self._expected, running=False)
        if missing := sources.missing_folders(paths):
            self._offer_to_find(missing)
        elif left := self._left():
            note = f"Captioning is not finished: {counted(left, 'photo')} to go."
            self.banner.show_note(note, {"Resume": self.run})

    def _offer_to_find(self, missing: Sequence[Path]) -> None:
        def find() -> None:
            near = next(filter(Path.is_dir, missing[0].parents), None)
            if not (chosen := choose_folder(self, f"Where is {missing[0].name} now?", near)):
                self._offer_to_find(missing)
                return
            session.relocate(missing[0], chosen[0])
            self._reopen()

        def forget() -> None:
            self._set_paths([path for path in session.last_paths() if path not in missing])
            session.remember_paths(self._paths)

        self.banner.show_note(
            f"The photos that you had open are no longer at {listed(missing, 2)}. Were they moved "
            "or renamed, or is a drive not connected? Their captions are kept.",
            {"Find them…": find, "Look again": self._reopen, "Forget them": forget},
        )

    def _open(self, paths: list[Path], place: Place | None = None) -> None:
        def opened(loaded: Loaded) -> None:
            session.remember_paths(paths)
            self._set_paths(paths)
            view = GalleryView(place=place or Place(), sort=self.gallery.view().sort)
            self._show_photos(loaded, view)
            self.run()

        self.banner.clear()
        self.runner.run(partial(sources.read, paths, self._select()), opened)
        self._opening = True

    def _set_paths(self, paths: Sequence[Path]) -> None:
        self._paths, folders = list(paths), sources.folders(paths)
        names, cut = (
            listed((each.name or each for each in folders), 1),
            Qt.TextElideMode.ElideMiddle,
        )
        self.source.setText(self.source.fontMetrics().elidedText(names, cut, _SOURCE_WIDTH))
        self._source.setToolTip(plain_tip(*map(str, folders[:10])))
        self._source.setVisible(bool(folders))

    def _select(self) -> Selection:
        """Let the chosen captioners' captions count."""
        selection, usable = self.choices.selection(), self.choices.usable()
        chosen = selection.vgg, selection.general
        self._expected = [variant for variant in chosen if variant and variant.model in usable]
        self.photo_list.select(selection)
        return selection

    def _show_photos(self, loaded: Loaded, view: GalleryView) -> None:
        self._select()
        self.photo_list.fill(loaded)
        self._show_gallery(len(loaded.entries) > 1 or bool(view.search))
        self.gallery.start(view)
        self._focus_photos()

    def _show_gallery(self, shown: bool) -> None:
        is_empty = not shown and not self.photo_list.entries
        self.gallery.setVisible(shown)
        self._stack.setCurrentIndex(0 if is_empty else 1)
        self._side.setVisible(is_empty or recall(_CHOICES_OPEN, False))
        self.first_field = self.gallery.list
        self._enable_actions()

    def _toggle_choices(self) -> None:
        self._side.setVisible(self._side.isHidden())
        if self._stack.currentIndex():
            remember(_CHOICES_OPEN, not self._side.isHidden())

    def _focus_photos(self) -> None:
        if self.isVisible():
            self.take_focus()

    def _leave_search(self) -> None:
        if len(self.photo_list.entries) <= 1:
            self._show_gallery(False)
        self._focus_photos()

    def _save_view(self) -> None:
        self._saver.stop()
        session.remember_view(self.gallery.view())

    def _show_chosen(self) -> None:
        gallery = self.gallery
        self.detail.show_entry(gallery.entry)
        self._beside.setCurrentIndex(0 if gallery.entry else 1)
        if gallery.model.count("All") and gallery.filter.currentData() == TRANSLATION_FILTER:
            text = "Translating…" if self.checker.busy else "No translation is marked."
            way = "Show all"
        elif gallery.model.count("All"):
            text, way = f"None of them is {gallery.filter.currentData().lower()}.", "Show all"
        elif not gallery.is_searching:
            text, way = "Search every photo that you have captioned, in any folder.", "Back"
        elif gallery.everywhere:
            text, way = "No captioned photo matches.", "Clear the search"
        else:
            text, way = "None of these photos matches.", "Search all captioned folders"
        self.nothing.setText(text)
        self._way_out.setText(way)
        self._way_out.setAccessibleName(way)
        self._enable_actions()

    def _widen(self) -> None:
        """The way out of an empty list, as `_show_chosen` names it."""
        gallery = self.gallery
        if gallery.model.count("All"):
            gallery.filter.setCurrentIndex(0)
        elif gallery.is_searching and not gallery.everywhere:
            gallery.scope.setCurrentIndex(1)
        else:
            gallery.search.clear()
            self._leave_search()

    def _enable_actions(self) -> None:
        entries = self.photo_list.entries
        self.copy_button.setEnabled(bool(self.detail.caption))
        self.exporter.button.setEnabled(any(each.caption for each in entries))
        self.train_button.setVisible(len(entries) > 1)
        self._close_action.setEnabled(bool(entries))

    def _left(self) -> int:
        """How many of the open photos still lack a caption that is expected."""
        keys = {variant.key for variant in self._expected}
        return sum(not e.error and not e.captions.keys() >= keys for e in self.photo_list.entries)

    def _ended(self, outcome: Outcome) -> None:
        opened, self._opening = self._opening, False
        if opened and isinstance(outcome, Done):
            return
        self.detail.expect(self._expected, running=False)
        left, resume = self._left(), {"Resume": self.run}
        unread = [each for each in self.photo_list.entries if each.error]
        if not opened:
            session.remember_errors({str(e.photo.path): [e.photo.digest, e.error] for e in unread})
        if isinstance(outcome, Stopped) and left:
            self.banner.show_note(f"Stopped with {counted(left, 'photo')} to go.", resume)
        elif isinstance(outcome, Failed) and opened and left:
            self.banner.show_error(outcome.message, resume)
        elif isinstance(outcome, Done) and unread:
            count, names = counted(len(unread), "file"), listed(each.name for each in unread)
            self.banner.show_error(f"{count} could not be read: {names}.")

    def _train(self) -> None:
        reviewed = (each for each in self.photo_list.entries if each.review)
        if (count := sum(bool(each.caption.strip()) for each in reviewed)) < LEAST_PHOTOS:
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


def _caption(wanted: Mapping[str, list[Photo]], request: CaptionRequest, monitor: Monitor) -> None:
    """Caption each model's photos. Every result is reported with its variant, as it comes."""
    batches = [CaptionBatch(photos, model, request, monitor) for model, photos in wanted.items()]
    for batch in batches:
        monitor.report(Partial((batch.variant, list(batch.done.values()))))
    for batch in batches:
        phase = "General captions" if batch.variant.general else "VGG captions"
        for result in batch.run(phase, monitor):
            monitor.report(Partial((batch.variant, [result])))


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
