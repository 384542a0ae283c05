"""Light and dark: colours, the style sheet and icons."""

from dataclasses import asdict, dataclass
from functools import cache
from string import Template

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QWidget

from seqstudio.core.paths import resource

# Okabe and Ito's colours, which colour-blind readers tell apart.
SERIES_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")


@dataclass(frozen=True)
class Colours:
    """A theme's colours. Curves are blue and orange, which colour-blind readers tell apart."""

    window: str
    sidebar: str
    surface: str
    raised: str
    hover: str
    border: str
    outline: str
    text: str
    muted: str
    faint: str
    accent: str
    accent_soft: str
    button: str
    button_hover: str
    contrast: str
    own: str
    """Of what the user has corrected."""
    error: str
    error_soft: str
    on_button: str = "#ffffff"


LIGHT = Colours(
    window="#f6f7f9",
    sidebar="#eef0f4",
    surface="#ffffff",
    raised="#ffffff",
    hover="#e7eaf0",
    border="#dfe3ea",
    outline="#c9cfda",
    text="#1c2230",
    muted="#5b6476",
    faint="#98a0b0",
    accent="#3452cf",
    accent_soft="#e1e7fc",
    button="#3b5bdb",
    button_hover="#304dc2",
    contrast="#d06a00",
    own="#00805d",
    error="#b4232c",
    error_soft="#fce6e6",
)
DARK = Colours(
    window="#16181e",
    sidebar="#111318",
    surface="#1e2129",
    raised="#3b4150",
    hover="#2a2e39",
    border="#2d323d",
    outline="#414757",
    text="#e7e9ef",
    muted="#a0a8b9",
    faint="#687084",
    accent="#8da6ff",
    accent_soft="#252e4f",
    button="#4666e5",
    button_hover="#5574ee",
    contrast="#ffb04d",
    own="#4fd1a8",
    error="#ff9298",
    error_soft="#42242a",
)


class Theme(QObject):
    """The application's palette and style sheet, which can follow the system's."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.mode = ""
        self.colours = LIGHT
        self._styled = False
        QApplication.setStyle("Fusion")
        QApplication.styleHints().colorSchemeChanged.connect(self._apply)

    def set_mode(self, mode: str) -> None:
        self.mode = mode
        self._apply()

    def _apply(self) -> None:
        system_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        colours = DARK if self.mode == "dark" or (self.mode != "light" and system_dark) else LIGHT
        if self._styled and colours is self.colours:
            return
        self._styled, self.colours = True, colours
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        # Replacing one sheet by another restyles each widget once for every ancestor.
        app.setStyleSheet("")
        app.setPalette(_palette(colours))
        sheet = Template(resource("style.qss").read_text("utf-8"))
        app.setStyleSheet(
            sheet.safe_substitute(asdict(colours), icons=resource("icons").as_posix())
        )
        for widget in app.allWidgets():
            if glyph := widget.property("glyph"):
                set_glyph(widget, *glyph.split())
        self.changed.emit()


@cache
def theme() -> Theme:
    """The one `Theme`."""
    return Theme()


def tinted(colour: str, alpha: int) -> QColor:
    """A colour made partly transparent."""
    tint = QColor(colour)
    tint.setAlpha(alpha)
    return tint


@cache
def glyph_icon(name: str, colour: str) -> QIcon:
    """A Material Design icon in one colour, for the cells of a table."""
    return qtawesome.icon(f"mdi6.{name}", color=colour)


def set_glyph(widget: QWidget, name: str, colour: str = "muted") -> None:
    """Give a button or label a Material Design icon that follows the theme."""
    widget.setProperty("glyph", f"{name} {colour}")
    colours = theme().colours
    icon: QIcon = qtawesome.icon(
        f"mdi6.{name}",
        color=getattr(colours, colour),
        color_on=colours.accent if widget.property("role") == "nav" else getattr(colours, colour),
        color_disabled=colours.faint,
    )
    if isinstance(widget, QAbstractButton):
        widget.setIcon(icon)
    elif isinstance(widget, QLabel):
        widget.setPixmap(icon.pixmap(widget.size(), widget.devicePixelRatio()))


def _palette(colours: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colours.surface), QColor(colours.window))
    for part, colour in {
        role.WindowText: colours.text,
        role.Text: colours.text,
        role.ButtonText: colours.text,
        role.Base: colours.surface,
        role.AlternateBase: colours.window,
        role.PlaceholderText: colours.faint,
        role.Highlight: colours.button,
        role.HighlightedText: colours.on_button,
        role.Link: colours.accent,
    }.items():
        palette.setColor(part, QColor(colour))
    for part in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, part, QColor(colours.faint))
    return palette
