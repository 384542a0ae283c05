"""A photo, scaled to fit."""

import math

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter, QPainterPath, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget


class PhotoView(QWidget):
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
        place = QRectF(0, 0, size.width(), size.height())
        place.moveCenter(QRectF(self.rect()).center())
        corners = QPainterPath()
        corners.addRoundedRect(place, 8, 8)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipPath(corners)
            painter.drawPixmap(place.toRect(), self._fitted)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(place, self.shade)
