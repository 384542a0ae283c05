"""The list of photos: thumbnails with their captions, and search and replace above them."""

import re
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QPainter, QPainterPath
from PySide6.QtWidgets import QLineEdit, QListView, QStyle, QStyledItemDelegate, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Partial
from seqstudio.core.wording import counted
from seqstudio.data.images import read_photo
from seqstudio.tasks.caption.store import Photo
from seqstudio.ui.panels.caption.photo_list import Entry, PhotoList
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    check_box,
    column,
    frame,
    icon_button,
    label,
    row,
    styled,
)
from seqstudio.ui.workers import Runner

_PADDING, _CAPTION_LINES = 6, 3
_THUMBNAIL_SIDE = 200
# A few screens' worth, so that memory does not grow with the collection.
_MOST_CACHED, _MOST_WAITING = 100, 16


def read_image(path: Path, side: int) -> QImage:
    """A photo as a Qt image that fits a square of this side."""
    photo = read_photo(path, side // 2)
    photo.thumbnail((side, side))
    layout = QImage.Format.Format_RGB888
    return QImage(photo.tobytes(), photo.width, photo.height, 3 * photo.width, layout).copy()


class _Thumbnails(QObject):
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


class _RowDelegate(QStyledItemDelegate):
    def __init__(self, view: QListView, photo_list: PhotoList) -> None:
        super().__init__(view)
        self._photo_list, self._thumbnails = photo_list, _Thumbnails(self)
        self._thumbnails.arrived.connect(view.viewport().update)

    def sizeHint(self, option: Any, index: Any) -> QSize:
        return QSize(100, (1 + _CAPTION_LINES) * option.fontMetrics.lineSpacing() + 2 * _PADDING)

    def paint(self, painter: QPainter, option: Any, index: Any) -> None:
        entry, colours = self._photo_list.entries[index.row()], theme().colours
        painter.save()
        painter.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        if option.state & QStyle.StateFlag.State_Selected:
            focused = option.state & QStyle.StateFlag.State_HasFocus
            painter.setPen(QColor(colours.accent if focused else colours.accent_soft))
            painter.setBrush(QColor(colours.accent_soft))
            painter.drawRoundedRect(QRectF(option.rect).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)
        inner = option.rect.adjusted(_PADDING, _PADDING, -_PADDING, -_PADDING)
        self._paint_text(painter, inner.adjusted(inner.height() + 10, 0, 0, 0), entry)
        self._paint_thumbnail(painter, QRectF(inner.x(), inner.y(), *[inner.height()] * 2), entry)
        painter.restore()

    def _paint_text(self, painter: QPainter, rect: QRect, entry: Entry) -> None:
        colours, metrics = theme().colours, painter.fontMetrics()
        status = "✓ Checked" if entry.checked else "Edited" if entry.review else ""
        painter.setPen(QColor(colours.accent))
        painter.drawText(rect, Qt.AlignmentFlag.AlignRight, status)
        room = rect.width() - metrics.horizontalAdvance(f" {status}")
        painter.setPen(QColor(colours.muted))
        painter.drawText(
            rect, 0, metrics.elidedText(entry.name, Qt.TextElideMode.ElideMiddle, room)
        )
        text = " ".join((entry.caption or entry.error or "No caption yet").split())
        # Wrapping wastes some of each line.
        room = round(0.85 * _CAPTION_LINES * rect.width())
        faded = colours.error if entry.error else colours.faint
        painter.setPen(QColor(colours.text if entry.caption else faded))
        painter.drawText(
            rect.adjusted(0, metrics.lineSpacing(), 0, 0),
            Qt.TextFlag.TextWordWrap,
            metrics.elidedText(text, Qt.TextElideMode.ElideRight, room),
        )

    def _paint_thumbnail(self, painter: QPainter, rect: QRectF, entry: Entry) -> None:
        corners, image = QPainterPath(), self._thumbnails.get(entry.photo)
        corners.addRoundedRect(rect, 6, 6)
        painter.fillPath(corners, QColor(theme().colours.hover))
        side = min(image.width(), image.height())
        middle = QRectF((image.width() - side) / 2, (image.height() - side) / 2, side, side)
        painter.setClipPath(corners, Qt.ClipOperation.IntersectClip)
        painter.drawImage(rect, image, middle)


class _ListView(QListView):
    check_pressed = Signal()
    edit_pressed = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self.check_pressed.emit()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_F2):
            self.edit_pressed.emit()
        else:
            super().keyPressEvent(event)


class Gallery(QWidget):
    """The list of open photos, with search and replace."""

    chosen = Signal()

    def __init__(self, photo_list: PhotoList, banner: Banner) -> None:
        super().__init__()
        self._photo_list, self._banner = photo_list, banner
        self.list = styled(_ListView(), "plain")
        self.list.setAccessibleName("Photos")
        self.list.setUniformItemSizes(True)
        self.list.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setModel(photo_list)
        self.list.setItemDelegate(_RowDelegate(self.list, photo_list))
        self.search, self.replacement = _field("Search"), _field("Replace with")
        self.replace_button = button("Replace all", self._replace_all)
        self._replacing = frame(row((self.replacement, 1), self.replace_button, gap=6))
        self._replacing.hide()
        opener = icon_button("Replace", self._toggle_replacing, "find-replace")
        self.unchecked_only = check_box("Hide checked")
        self.count = label(role="muted")
        self.setLayout(
            column(
                row((self.search, 1), opener, gap=4),
                self._replacing,
                (self.list, 1),
                row(self.count, STRETCH, self.unchecked_only),
                gap=6,
            )
        )
        self.list.selectionModel().currentChanged.connect(self.chosen)
        self.list.check_pressed.connect(self.toggle_check)
        self.search.textChanged.connect(self.filter)
        self.search.returnPressed.connect(self.list.setFocus)
        self.replacement.returnPressed.connect(self.replace_button.click)
        self.unchecked_only.toggled.connect(self.filter)
        photo_list.dataChanged.connect(self._show_count)

    @property
    def entry(self) -> Entry | None:
        index = self.list.currentIndex()
        return self._photo_list.entries[index.row()] if index.isValid() else None

    def start(self) -> None:
        self.search.clear()
        self.unchecked_only.setChecked(False)
        self.filter()

    def filter(self) -> None:
        """Hide what does not match. Not after an edit, or the photo in hand would vanish."""
        wanted, hiding = self.search.text().casefold(), self.unchecked_only.isChecked()
        for at, entry in enumerate(self._photo_list.entries):
            found = wanted in f"{entry.name}\n{entry.caption or entry.error}".casefold()
            if (hidden := not found or (hiding and entry.checked)) != self.list.isRowHidden(at):
                self.list.setRowHidden(at, hidden)
        self.replace_button.setEnabled(bool(wanted.strip()))
        if not self.entry or self.list.isRowHidden(self.list.currentIndex().row()):
            self._go_to(0)
        self._show_count()

    def toggle_check(self) -> None:
        if (entry := self.entry) and not self.list.isRowHidden(self.list.currentIndex().row()):
            self._photo_list.check(entry, not entry.checked)
            if entry.checked:
                self.advance()

    def advance(self) -> None:
        self._go_to(self.list.currentIndex().row() + 1)
        if self.unchecked_only.isChecked():
            self.filter()

    def _go_to(self, first: int) -> None:
        rows = (
            at
            for at in range(first, len(self._photo_list.entries))
            if not self.list.isRowHidden(at)
        )
        if (at := next(rows, None)) is not None:
            self.list.setCurrentIndex(self._photo_list.index(at))

    def _show_count(self) -> None:
        entries = self._photo_list.entries
        text = f"{sum(entry.checked for entry in entries):,} of {len(entries):,} checked"
        if self.search.text():
            found = sum(not self.list.isRowHidden(at) for at in range(len(entries)))
            text = f"{found:,} of {len(entries):,} found"
        self.count.setText(text)

    def _toggle_replacing(self) -> None:
        self._replacing.setVisible(self._replacing.isHidden())
        (self.replacement if self.search.text() else self.search).setFocus()

    def _replace_all(self) -> None:
        # Whole words, or replacing “man” would spoil “woman”.
        old, new = self.search.text().strip(), self.replacement.text().strip()
        start, end = (
            r"\b" if edge.isascii() and edge.isalnum() else "" for edge in (old[0], old[-1])
        )
        count, undo = self._photo_list.replace_all(
            re.compile(start + re.escape(old) + end, re.I), new
        )
        if count:
            note = f"Replaced “{old}” in {counted(count, 'caption')}."
            self._banner.show_note(note, {"Undo": undo})
        else:
            self._banner.show_note(f"No caption has “{old}” as whole words.")


def _field(name: str) -> QLineEdit:
    field = QLineEdit(placeholderText=name, clearButtonEnabled=True)
    field.setAccessibleName(name)
    return field
