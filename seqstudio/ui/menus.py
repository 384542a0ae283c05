"""The menu bar."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QUrl
from PySide6.QtGui import QAction, QDesktopServices, QKeySequence
from PySide6.QtWidgets import QApplication

from seqstudio.core.logs import log_file
from seqstudio.core.paths import library_folder
from seqstudio.ui.about import About
from seqstudio.ui.dialogs import choose_files
from seqstudio.ui.keys import show_keys
from seqstudio.ui.panels.panel import ENTRIES, title_of_panel

if TYPE_CHECKING:
    from seqstudio.ui.window import MainWindow

Keys = QKeySequence.StandardKey


def add_menus(window: "MainWindow") -> None:
    bar = window.menuBar()
    file = bar.addMenu("&File")
    file.addAction("&Open…", Keys.Open, lambda: window.open_paths(choose_files(window, "Open")))
    library = QUrl.fromLocalFile(library_folder())
    file.addAction("Show &library folder", lambda: QDesktopServices.openUrl(library))
    file.addAction("&Preferences…", QKeySequence("Ctrl+,"), window.edit_preferences)
    file.addSeparator()
    file.addAction("&Quit", QKeySequence("Ctrl+Q"), window.close)

    edit = bar.addMenu("&Edit")
    for title in ("Undo", "Redo", "Cut", "Copy", "Paste"):
        edit.addAction(title, getattr(Keys, title), partial(_edit, window, title.lower()))

    view = bar.addMenu("&View")
    for number, name in enumerate(ENTRIES, start=1):
        view.addAction(
            title_of_panel(name), QKeySequence(f"Ctrl+{number}"), partial(window.show_panel, name)
        )
    view.addSeparator()
    view.addAction("Switch Use and &Train", QKeySequence("Ctrl+T"), window.switch_page)
    view.addAction("Training &dock", QKeySequence("Ctrl+D"), window.toggle_dock)

    helping = bar.addMenu("&Help")
    helping.addAction("&Keys", Keys.HelpContents, lambda: show_keys(window))
    helping.addAction("Open the &log", _open_log)
    helping.addAction("&About", lambda: About(window).show()).setMenuRole(
        QAction.MenuRole.AboutRole
    )


def _open_log() -> None:
    log_file().touch()
    QDesktopServices.openUrl(QUrl.fromLocalFile(log_file()))


def _edit(window: "MainWindow", action: str) -> None:
    """The field in focus gets the action; failing that, the page."""
    for target in (QApplication.focusWidget(), window.page):
        if callable(method := getattr(target, action, None)):
            method()
            return
