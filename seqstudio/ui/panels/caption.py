"""Caption: drop, open or paste a photo."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QStackedWidget

from seqstudio.core.export import to_csv
from seqstudio.core.jobs import Done, Failed, Monitor, Outcome
from seqstudio.core.wording import counted
from seqstudio.readers.files import PHOTO_SUFFIXES, expand_folders
from seqstudio.readers.images import read_photo
from seqstudio.tasks.caption.sample import sample_photo
from seqstudio.tasks.caption.settings import Captioned, CaptionRequest
from seqstudio.ui.dialogs import choose_files, file_filter, save_text
from seqstudio.ui.panels.use_page import UsePage
from seqstudio.ui.routing import local_paths
from seqstudio.ui.widgets.basics import button, column, frame, label
from seqstudio.ui.widgets.drop_zone import DropZone
from seqstudio.ui.widgets.form import SettingsForm
from seqstudio.ui.widgets.photo import PhotoView
from seqstudio.ui.widgets.table import TextTable
from seqstudio.ui.workers import Runner

_PREVIEW_SIDE = 1600


class CaptionPage(UsePage):
    def __init__(self) -> None:
        super().__init__("caption")
        self.photos: list[Path] = []
        self.results: list[Captioned] = []
        self._pasted: tempfile.TemporaryDirectory[str] | None = None
        self._previewer = Runner(self)
        self.photo = PhotoView()
        self.caption = label(role="lead", wrap=True)
        self.caption.setAccessibleName("Caption")
        self.caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.caption.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.table = TextTable("Captions", selectable=True)
        self.table.itemSelectionChanged.connect(self._show_selected)
        self.form = SettingsForm(CaptionRequest, ["beam"])
        self.sample_button = button("Try a sample", lambda: self.open_paths([sample_photo()]))
        self.copy_button = button(
            "Copy", lambda: QApplication.clipboard().setText(self.caption.text())
        )
        self.save_button = button("Save…", self._save)
        self._stack = QStackedWidget()
        self._stack.addWidget(
            DropZone(
                "image-outline",
                "Drop a photo here",
                "Or paste one. Several photos or a whole folder work too.",
                self.sample_button,
            )
        )
        shown = column((self.photo, 3), self.caption, (self.table, 2), margin=14)
        self._stack.addWidget(frame(shown, "card"))
        self.lay_out_with_options(
            column(self._stack),
            [self.form],
            self.copy_button,
            self.save_button,
            button("Paste", self.paste),
            button("Open photos…", self._choose, "primary", "folder-open-outline"),
        )
        self.picker.changed.connect(self.run)
        self.form.changed.connect(self.run)
        self.runner.ended.connect(self._ended)
        self._previewer.ended.connect(self._preview_ended)
        self._show_caption("")

    def open_paths(self, paths: Sequence[Path]) -> None:
        def look(_monitor: Monitor) -> tuple[list[Path], QImage | None]:
            photos = expand_folders(paths, PHOTO_SUFFIXES)
            # A lone file that is no photo is refused here, and what is on the page stays.
            return photos, _preview(photos[0]) if len(photos) == 1 else None

        self.banner.clear()
        self.runner.run(look, self._take)

    def paste(self) -> None:
        self.open_mime(QApplication.clipboard().mimeData())

    def open_mime(self, mime: QMimeData | None) -> None:
        if mime and (paths := local_paths(mime)):
            self.open_paths(paths)
        elif mime and mime.hasImage():
            self._pasted = self._pasted or tempfile.TemporaryDirectory(prefix="seqstudio-")
            file, image = Path(self._pasted.name, "pasted.png"), QImage(mime.imageData())
            # At this quality a PNG is barely compressed, and so quick to write.
            self.runner.run(
                lambda _: image.save(str(file), None, 90), lambda _: self.open_paths([file])
            )
        else:
            self.banner.show_error("The clipboard holds no photo. Copy one, then paste again.")

    def run(self) -> None:
        if not self.photos:
            return
        self.banner.clear()
        self.results = []
        self.table.fill(["Photo", "Caption"], [], wide=(1,))
        self._show_caption("")
        if not self.offer_task_download("caption", self.run):
            self.apply(CaptionRequest(photos=tuple(self.photos), **self.form.values()))

    def show_partial(self, value: Captioned) -> None:
        self.results.append(value)
        self.table.append([value.photo.name, value.caption or value.error])
        if len(self.results) == 1:
            self.table.selectRow(0)
        self._show_caption(self.caption.text())

    def _take(self, found: tuple[list[Path], QImage | None]) -> None:
        self.photos, image = found
        self._previewer.stop()
        self.photo.set_image(image or QImage())
        self.table.setVisible(len(self.photos) > 1)
        self._stack.setCurrentIndex(1)
        self.run()

    def _show_selected(self) -> None:
        if rows := self.table.selectionModel().selectedRows():
            result = self.results[rows[0].row()]
            self._show_caption(result.caption)
            if len(self.photos) > 1:
                self._previewer.run(lambda _monitor: _preview(result.photo), self.photo.set_image)

    def _show_caption(self, text: str) -> None:
        self.caption.setText(text)
        self.copy_button.setEnabled(bool(text))
        self.save_button.setEnabled(any(result.caption for result in self.results))

    def _ended(self, outcome: Outcome) -> None:
        errors = [result.error for result in self.results if result.error]
        if errors and isinstance(outcome, Done) and outcome.value == self.results:
            self.banner.show_error(f"{counted(len(errors), 'file')} could not be read. {errors[0]}")

    def _preview_ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self.photo.set_image(QImage())

    def _choose(self) -> None:
        if paths := choose_files(self, "Open photos", file_filter("Photos", PHOTO_SUFFIXES)):
            self.open_paths(paths)

    def _save(self) -> None:
        rows = [(str(result.photo), result.caption) for result in self.results if result.caption]
        save_text(self.banner, "captions.csv", to_csv([("file", "caption"), *rows]))


def _preview(path: Path) -> QImage:
    photo = read_photo(path, _PREVIEW_SIDE // 2)
    photo.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    layout = QImage.Format.Format_RGB888
    return QImage(photo.tobytes(), photo.width, photo.height, 3 * photo.width, layout).copy()
