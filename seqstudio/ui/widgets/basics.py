"""Short ways to make the widgets, layouts and text marks that every page uses."""

from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate
from typing import TypeVar

from PySide6.QtCore import QObject, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QTextEdit,
    QVBoxLayout,
    QWidget,
)

from seqstudio.ui.theme import set_glyph

GAP = 12
STRETCH = None

Item = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
"""A widget or layout, one with its share of spare room, or `STRETCH`."""

W = TypeVar("W", bound=QWidget)
B = TypeVar("B", bound=QBoxLayout)


def styled(widget: W, role: str) -> W:
    """The widget, with its role in the style sheet."""
    widget.setProperty("role", role)
    return widget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """A label. It is always plain text, so that nothing a user wrote is taken for HTML."""
    made = styled(QLabel(), role)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setWordWrap(wrap)
    if wrap:
        made.setMinimumWidth(40)  # One long word must not widen the window.
    return made


def glyph(name: str, size: int, colour: str = "muted") -> QLabel:
    """An icon by itself."""
    made = QLabel()
    made.setFixedSize(size, size)
    set_glyph(made, name, colour)
    return made


def button(text: str, action: Callable[[], object], role: str = "", icon: str = "") -> QPushButton:
    """A push button that Tab reaches and Enter presses."""
    made = styled(QPushButton(f" {text}" if icon and text else text), role)
    made.setAccessibleName(text)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setAutoDefault(True)  # Enter presses it, as Space does.
    made.clicked.connect(lambda: action())
    if icon:
        made.setIconSize(QSize(17, 17))
        set_glyph(made, icon, "on_button" if role == "primary" else "muted")
    return made


def menu_button(
    text: str,
    actions: Mapping[str, Callable[[], object]] | None = None,
    role: str = "",
    icon: str = "",
) -> QPushButton:
    """A button that opens a menu of actions."""
    made = button(text, lambda: None, role, icon)
    made.setMenu(QMenu(made))
    for title, action in (actions or {}).items():
        made.menu().addAction(title, action)
    return made


def one_of(parent: QObject, buttons: Iterable[QPushButton]) -> None:
    """Make buttons a choice. Tab goes to the chosen one, and the arrows to the others."""
    group = QButtonGroup(parent)

    def follow() -> None:
        for each in group.buttons():
            policy = Qt.FocusPolicy.TabFocus if each.isChecked() else Qt.FocusPolicy.NoFocus
            each.setFocusPolicy(policy)

    for each in buttons:
        each.setCheckable(True)
        group.addButton(each)
    group.buttonToggled.connect(follow)


def icon_button(name: str, action: Callable[[], object], icon: str) -> QPushButton:
    """A button with only an icon, and its name as the tooltip."""
    made = button("", action, "quiet", icon)
    made.setAccessibleName(name)
    made.setToolTip(name)
    return made


def check_box(text: str, role: str = "") -> QCheckBox:
    """A check box."""
    made = styled(QCheckBox(text), role)
    made.setAccessibleName(text)
    return made


def combo(name: str) -> QComboBox:
    """A drop-down list that long items do not widen."""
    made = QComboBox()
    made.setAccessibleName(name)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.setMinimumContentsLength(6)
    return made


def delayed(parent: QObject, milliseconds: int, action: Callable[[], object]) -> QTimer:
    """A timer that acts once, that long after it was last started."""
    timer = QTimer(parent, singleShot=True, interval=milliseconds)
    timer.timeout.connect(action)
    return timer


def row(*items: Item, gap: int = 8, margin: int = 0) -> QHBoxLayout:
    """A horizontal layout."""
    return _filled(QHBoxLayout(), items, gap, margin)


def column(*items: Item, gap: int = GAP, margin: int = 0) -> QVBoxLayout:
    """A vertical layout."""
    return _filled(QVBoxLayout(), items, gap, margin)


def frame(layout: QLayout, role: str = "plain") -> QFrame:
    """A layout as a widget."""
    made = styled(QFrame(), role)
    made.setLayout(layout)
    return made


def scrolling(layout: QLayout) -> QScrollArea:
    """A layout that scrolls up and down."""
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(frame(layout))
    return area


def side_card(layout: QLayout, width: int) -> QFrame:
    """A card of fixed width whose content scrolls when the window is low."""
    layout.setContentsMargins(14, 12, 14, 12)
    card = frame(column(scrolling(layout), margin=2), "card")
    card.setFixedWidth(width)
    return card


class Fold(QWidget):
    """A heading that shows or hides its content."""

    toggled = Signal(bool)

    def __init__(self, title: str, content: QWidget) -> None:
        super().__init__()
        self._content = content
        self.heading = button(
            title, lambda: self.set_open(content.isHidden()), "fold", "chevron-right"
        )
        self.setLayout(column(self.heading, content, gap=6))
        content.hide()

    def set_open(self, is_open: bool) -> None:
        self._content.setVisible(is_open)
        set_glyph(self.heading, "chevron-down" if is_open else "chevron-right")
        self.toggled.emit(is_open)


def _filled(layout: B, items: tuple[Item, ...], gap: int, margin: int) -> B:
    layout.setSpacing(gap)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        part, share = item if isinstance(item, tuple) else (item, 0)
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, share)
        else:
            layout.addWidget(part, share)
    return layout


class DropZone(QFrame):
    """An empty page that says what to drop on it. The window itself takes the drop."""

    def __init__(self, icon: str, invitation: str, detail: str, *buttons: QPushButton) -> None:
        super().__init__()
        styled(self, "drop")
        lines = label(invitation, "lead", wrap=True), label(detail, "muted", wrap=True)
        for line in lines:
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(
            column(
                STRETCH,
                row(STRETCH, glyph(icon, 44, "accent"), STRETCH),
                *lines,
                row(STRETCH, *buttons, STRETCH),
                STRETCH,
                gap=10,
                margin=20,
            )
        )


def text_box(
    name: str, placeholder: str, role: str = "prose", read_only: bool = False
) -> QPlainTextEdit:
    """A plain-text editor."""
    made = styled(QPlainTextEdit(), role)
    made.setAccessibleName(name)
    made.setPlaceholderText(placeholder)
    made.setReadOnly(read_only)
    made.setTabChangesFocus(True)
    return made


def text_of(box: QPlainTextEdit) -> str:
    """A box's text. `toPlainText` would turn no-break spaces into ordinary ones."""
    return box.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")


def utf16_length(text: str) -> int:
    """A text's length as a text box counts it, with an emoji as two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def places_in(text: str) -> list[int]:
    """Where each character starts in a text box, and where the last one ends."""
    return [0, *accumulate(map(utf16_length, text))]


def span(box: QPlainTextEdit, start: int, end: int) -> QTextCursor:
    """A cursor that selects from `start` to `end`."""
    cursor = QTextCursor(box.document())
    cursor.setPosition(start)
    cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
    return cursor


def marked(cursor: QTextCursor, look: QTextCharFormat) -> QTextEdit.ExtraSelection:
    """A mark that gives a selection a format."""
    mark = QTextEdit.ExtraSelection()
    mark.cursor, mark.format = cursor, look
    return mark


def shaded(cursor: QTextCursor, colour: QColor) -> QTextEdit.ExtraSelection:
    """A mark that gives a selection a background."""
    look = QTextCharFormat()
    look.setBackground(colour)
    return marked(cursor, look)
