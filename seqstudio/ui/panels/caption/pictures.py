"""Photos as Qt images, read on workers."""

from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Partial
from seqstudio.data.images import read_photo
from seqstudio.tasks.caption.notebook import Photo
from seqstudio.ui.workers import Runner

PREVIEW_SIDE = 1600
_THUMBNAIL_SIDE = 200
# A few screens' worth, so that memory does not grow with the collection.
_MOST_KEPT, _MOST_WAITING = 100, 16


def picture(path: Path, side: int) -> QImage:
    photo = read_photo(path, side // 2)
    photo.thumbnail((side, side))
    layout = QImage.Format.Format_RGB888
    return QImage(photo.tobytes(), photo.width, photo.height, 3 * photo.width, layout).copy()


class Thumbnails(QObject):
    """Reads those that are asked for, which are those on the screen."""

    arrived = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._kept: OrderedDict[Photo, QImage] = OrderedDict()
        self._wanted: dict[Photo, None] = {}
        self._runner = Runner(self)
        self._runner.reported.connect(self._take)

    def get(self, photo: Photo) -> QImage:
        """A null image until it has been read, or if it cannot be."""
        if photo in self._kept:
            self._kept.move_to_end(photo)
            return self._kept[photo]
        self._wanted[photo] = None
        self._read_wanted()
        return QImage()

    def _read_wanted(self) -> None:
        if self._runner.busy:
            return
        photos = [photo for photo in self._wanted if photo not in self._kept][-_MOST_WAITING:]
        self._wanted = {}

        def read(monitor: Monitor) -> None:
            for photo in photos:
                monitor.check()
                image = QImage()
                with suppress(UserError):
                    image = picture(photo.path, _THUMBNAIL_SIDE)
                monitor.report(Partial((photo, image)))

        if photos:
            self._runner.run(read, lambda _: self._read_wanted())

    def _take(self, event: Event) -> None:
        if isinstance(event, Partial):
            photo, self._kept[photo] = event.value
            while len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
            self.arrived.emit()
