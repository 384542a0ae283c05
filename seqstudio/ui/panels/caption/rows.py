"""The gallery's rows: which photos are shown and in what order, and how each is drawn."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from html import escape
from typing import Any

from PySide6.QtCore import QObject, QRect, QRectF, QSize, QSizeF, QStringListModel, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate

from seqstudio.tasks.caption.entry import EDITED, EXISTING, Entry, Status
from seqstudio.ui.panels.caption.pictures import Thumbnails
from seqstudio.ui.theme import glyph_icon, theme

FILTERS: dict[str, tuple[Status, ...]] = {
    "All": ("unreadable", "checked", "doubtful", "unchecked"),
    "Doubtful": ("doubtful",),
    "Unchecked": ("doubtful", "unchecked"),
    "Checked": ("checked",),
    "Unreadable": ("unreadable",),
}
TRANSLATION_FILTER = "Check translation"
SORTS: dict[str, Callable[[Entry, Status], Any]] = {
    "By name": lambda entry, status: 0,  # They come by name or, from a search, the best first.
    "Doubtful first": lambda entry, status: status != "doubtful",
    "Unchecked first": lambda entry, status: status not in FILTERS["Unchecked"],
    "Newest first": lambda entry, status: -entry.modified,
    "Oldest first": lambda entry, status: entry.modified,
    "Caption, A to Z": lambda entry, status: (not (text := entry.caption), text.casefold()),
}

_PADDING, _CAPTION_LINES = 6, 3


class GalleryModel(QStringListModel):
    """Those of some photos that pass a filter, sorted. It counts them all by their status.

    Its strings are empty. They let Qt count the rows, which it does for each row, without Python.
    """

    def __init__(self, parent: QObject, translation_problems: Mapping[Entry, str]) -> None:
        super().__init__(parent)
        self.translation_problems = translation_problems
        self.shown: list[Entry] = []
        self.similar: Collection[Entry] = ()
        """Those that a search found by meaning alone."""
        self._statuses: dict[Entry, Status] = {}
        self._known: dict[Entry, Status] = {}
        self._counts = Counter[Status]()

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role not in (Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole):
            return None
        entry = self.shown[index.row()]
        title = ", ".join(filter(None, (entry.name, badge(entry)[2].lower())))
        parts = title, _text(entry), entry.doubt, self.translation_problems.get(entry)
        lines = list(dict.fromkeys(filter(None, parts)))
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return ". ".join(line.rstrip(".") for line in lines)
        return "".join(f"<p>{escape(line)}</p>" for line in lines)

    def count(self, wanted: str) -> int:
        if wanted == TRANSLATION_FILTER:
            return len(self._passing(wanted))
        return sum(self._counts[status] for status in FILTERS[wanted])

    def forget(self) -> None:
        """Let go of the photos that were open."""
        self._known = {}

    def set_photos(self, entries: Sequence[Entry], similar: Collection[Entry] = ()) -> None:
        """The photos to choose among. `arranged` then gives the rows."""
        known = self._known
        known.update({entry: entry.status for entry in entries if entry not in known})
        self._statuses, self.similar = {entry: known[entry] for entry in entries}, similar
        self._counts = Counter(self._statuses.values())

    def recount(self, changed: Sequence[Entry]) -> None:
        for entry in changed:
            status = self._known[entry] = entry.status
            if entry in self._statuses:
                self._counts[self._statuses[entry]] -= 1
                self._counts[status] += 1
                self._statuses[entry] = status

    def arranged(self, wanted: str, order: str, kept: Entry | None = None) -> list[Entry]:
        """The rows for a filter and a sort.

        `kept` stays, though it may no longer pass, and with it the rows that the user dealt with.
        """
        statuses, passing, key = self._statuses, self._passing(wanted), SORTS[order]
        if kept:
            passing |= {kept, *(e for e in self.shown if e.review or wanted == TRANSLATION_FILTER)}
        rows = [entry for entry in statuses if entry in passing]
        rows.sort(key=lambda entry: key(entry, statuses[entry]))
        if kept and kept.review and kept in statuses and kept in self.shown:
            # An edit must not move it, or the next photo would be another one.
            following = self.shown[self.shown.index(kept) + 1 :][:1]
            rows.remove(kept)
            at = rows.index(following[0]) if following and following[0] in rows else len(rows)
            rows.insert(at, kept)
        return rows

    def show(self, rows: list[Entry]) -> None:
        self.shown = rows
        self.setStringList([""] * len(rows))

    def _passing(self, wanted: str) -> set[Entry]:
        if wanted == TRANSLATION_FILTER:
            return {entry for entry in self.translation_problems if entry in self._statuses}
        return {entry for entry, status in self._statuses.items() if status in FILTERS[wanted]}


def badge(entry: Entry) -> tuple[str, str, str]:
    """What a row says of its caption: an icon, its colour, and a word. Empty for nothing."""
    for applies, icon, colour, word in (
        (entry.error, "alert-circle-outline", "error", "Unreadable"),
        (entry.checked, "check-circle-outline", "own", "Checked"),
        (entry.doubt, "alert", "contrast", "Doubtful"),
        (entry.source == EDITED, "pencil-outline", "own", "Edited"),
        (entry.caption and entry.source == EXISTING, "tag-outline", "muted", "From the file"),
        (entry.caption and not entry.judged, "help-circle-outline", "muted", "Not judged"),
    ):
        if applies:
            return icon, colour, word
    return "", "", ""


def _text(entry: Entry) -> str:
    return " ".join((entry.caption or entry.error or entry.statement or "No caption yet").split())


class RowDelegate(QStyledItemDelegate):
    """Draws a thumbnail beside a photo's name, status, caption and doubt."""

    def __init__(self, view: QListView, model: GalleryModel) -> None:
        super().__init__(view)
        self._model, self._thumbnails = model, Thumbnails(self)
        self._thumbnails.arrived.connect(view.viewport().update)

    def sizeHint(self, option: Any, index: Any) -> QSize:
        return QSize(100, (1 + _CAPTION_LINES) * option.fontMetrics.lineSpacing() + 2 * _PADDING)

    def paint(self, painter: QPainter, option: Any, index: Any) -> None:
        entry, colours = self._model.shown[index.row()], theme().colours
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
        text = inner.adjusted(inner.height() + 10, 0, 0, 0)
        self._paint_title(painter, text, entry)
        self._paint_caption(
            painter, text.adjusted(0, option.fontMetrics.lineSpacing(), 0, 0), entry
        )
        self._paint_thumbnail(painter, QRectF(inner.x(), inner.y(), *[inner.height()] * 2), entry)
        painter.restore()

    def _paint_title(self, painter: QPainter, rect: QRect, entry: Entry) -> None:
        colours, metrics = theme().colours, painter.fontMetrics()
        (icon, colour, word), room, side = badge(entry), rect.width(), metrics.height()
        name = f"Similar · {entry.name}" if entry in self._model.similar else entry.name
        icons = [(icon, colour)] if icon else []
        if entry in self._model.translation_problems:
            icons.append(("translate", "contrast"))
        # The icon says enough where the word would cut the name.
        if metrics.horizontalAdvance(name + word) + len(icons) * (side + 3) + 6 <= room:
            painter.setPen(QColor(colours.muted if colour == "muted" else colours.text))
            painter.drawText(rect, Qt.AlignmentFlag.AlignRight, word)
            room -= metrics.horizontalAdvance(word)
        for icon, colour in icons:
            room -= side + 3
            place = QRect(rect.x() + room, rect.y(), side, side)
            glyph_icon(icon, getattr(colours, colour)).paint(painter, place)
        painter.setPen(QColor(colours.muted))
        painter.drawText(rect, 0, metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, room - 4))

    def _paint_caption(self, painter: QPainter, rect: QRect, entry: Entry) -> None:
        colours, metrics, text = theme().colours, painter.fontMetrics(), _text(entry)
        reason = "" if entry.doubt == text else entry.doubt
        reason = reason or self._model.translation_problems.get(entry, "")
        wrap, cut, line = (
            Qt.TextFlag.TextWordWrap,
            Qt.TextElideMode.ElideRight,
            metrics.lineSpacing(),
        )

        def draw(text: str, colour: str, first: int, most: int) -> int:
            # Wrapping wastes some of each line but the last.
            text = metrics.elidedText(text, cut, round((0.8 * most + 0.2) * rect.width()))
            box = QRect(rect.x(), rect.y() + first * line, rect.width(), most * line)
            painter.setPen(QColor(colour))
            painter.drawText(box, wrap, text)
            return min(most, round(metrics.boundingRect(box, wrap, text).height() / line))

        faded = colours.error if entry.error else colours.muted
        used = draw(
            text, colours.text if entry.caption else faded, 0, _CAPTION_LINES - bool(reason)
        )
        if reason:
            font = painter.font()
            font.setItalic(True)
            painter.setFont(font)
            draw(reason, colours.muted, used, _CAPTION_LINES - used)

    def _paint_thumbnail(self, painter: QPainter, rect: QRectF, entry: Entry) -> None:
        corners, image = QPainterPath(), self._thumbnails.get(entry.photo)
        if not image.isNull():
            middle = rect.center()
            rect.setSize(
                QSizeF(image.size()).scaled(rect.size(), Qt.AspectRatioMode.KeepAspectRatio)
            )
            rect.moveCenter(middle)
        corners.addRoundedRect(rect, 4, 4)
        painter.fillPath(corners, QColor(theme().colours.hover))
        painter.setClipPath(corners, Qt.ClipOperation.IntersectClip)
        painter.drawImage(rect, image)
