"""Photos on the screen: thumbnails that are read in the background, and the large view."""

import math
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPainterPath, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Partial
from seqstudio.data.images import read_photo
from seqstudio.tasks.caption.store import Photo
from seqstudio.ui.workers import Runner

_THUMBNAIL_SIDE = 200
# A few screens' worth, so that memory does not grow with the collection.
_MOST_CACHED, _MOST_WAITING = 100, 16


def read_image(path: Path, side: int) -> QImage:
    """A photo as a Qt image that fits a square of this side."""
    photo = read_photo(path, side // 2)
    photo.thumbnail((side, side))
    layout = QImage.Format.Format_RGB888
    return QImage(photo.tobytes(), photo.width, photo.height, 3 * photo.width, layout).copy()


class Thumbnails(QObject):
    """A cache of thumbnails, which reads those on the screen in the background."""

    arrived = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._cache: OrderedDict[Photo, QImage] = OrderedDict()
        self._wanted: dict[Photo, None] = {}
        self._runner = Runner(self)
        self._runner.reported.connect(self._take)

    def get(self, photo: Photo) -> QImage:
        """The photo's thumbnail: a null image until it has been read, or if it cannot be."""
        if photo in self._cache:
            self._cache.move_to_end(photo)
            return self._cache[photo]
        self._wanted[photo] = None
        self._read_wanted()
        return QImage()

    def _read_wanted(self) -> None:
        if self._runner.busy:
            return
        photos = [photo for photo in self._wanted if photo not in self._cache][-_MOST_WAITING:]
        self._wanted = {}

        def read(monitor: Monitor) -> None:
            for photo in photos:
                monitor.check()
                image = QImage()
                with suppress(UserError):
                    image = read_image(photo.path, _THUMBNAIL_SIDE)
                monitor.report(Partial((photo, image)))

        if photos:
            self._runner.run(read, lambda _: self._read_wanted())

    def _take(self, event: Event) -> None:
        if isinstance(event, Partial):
            photo, self._cache[photo] = event.value
            while len(self._cache) > _MOST_CACHED:
                self._cache.popitem(last=False)
            self.arrived.emit()


class PhotoView(QWidget):
    """A photo, scaled to fit."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Photo")
        self.image = QImage()
        self._fitted = QPixmap()
        self.shade = QImage()

    def set_image(self, image: QImage) -> None:
        self.image, self._fitted = image, QPixmap()
        self.update()

    def set_spotlight(self, levels: bytes) -> None:
        """Dim the photo but where this square grid is bright. Empty for none."""
        side = math.isqrt(len(levels))
        shades = bytes(round(190 * (1 - (level / 255) ** 0.6)) for level in levels)
        self.shade = QImage(shades, side, side, side, QImage.Format.Format_Alpha8).copy()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        size = self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        pixels = size * self.devicePixelRatio()
        if self._fitted.size() != pixels:
            smooth = Qt.TransformationMode.SmoothTransformation
            self._fitted = QPixmap.fromImage(self.image.scaled(pixels, mode=smooth))
        rect = QRectF(0, 0, size.width(), size.height())
        rect.moveCenter(QRectF(self.rect()).center())
        corners = QPainterPath()
        corners.addRoundedRect(rect, 8, 8)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipPath(corners)
            painter.drawPixmap(rect.toRect(), self._fitted)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(rect, self.shade)
