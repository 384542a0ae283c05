"""Starting the application, with a dialog if its library cannot be used, and ending it."""

import gc
import logging
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QDialog

from seqstudio.core.errors import UserError
from seqstudio.core.executor import stop_workers
from seqstudio.core.home import forget_library, open_library
from seqstudio.core.jobs import Failed
from seqstudio.core.paths import home, use_library, usual_home
from seqstudio.core.preferences import preferences, save_preferences
from seqstudio.core.streams import start_logging
from seqstudio.ui import workers
from seqstudio.ui.dialogs import choose_folder
from seqstudio.ui.state import recall
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import STRETCH, button, column, label, row
from seqstudio.ui.window import MainWindow

# Python hands the interpreter to the window this often. At the default 5 ms, a busy reader
# makes every repaint crawl.
_SWITCH_SECONDS = 0.0002
# A full collection holds every thread up, and by default reading a large file sets off many.
_COLLECTION_THRESHOLDS = (2000, 10, 200)
_ABOUT_LIBRARY = (
    "The library holds your models and runs. Nothing in it has been changed. If it is on another "
    "drive, connect that and try again."
)


def _start_qt() -> None:
    if not QApplication.instance():
        QApplication(["seqstudio"]).setApplicationName("SeqStudio")
        QApplication.setDesktopFileName("seqstudio")


def create_window(on_last_panel: bool = True) -> MainWindow:
    """The main window, not yet shown."""
    _start_qt()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    start_logging()
    return MainWindow(recall("panel", "") if on_last_panel else "")


def run_window(paths: Sequence[Path]) -> int:
    """Show the window with these files open until it closes, and return the exit status."""
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, displays)):
        print(
            "seqstudio: there is no display. See `seqstudio --help` for the commands.",
            file=sys.stderr,
        )
        return 1
    _start_qt()
    if not open_library_or_ask():
        return 1
    # Where a file opens depends on the panel, and the command must do the same each time.
    window = create_window(on_last_panel=not paths)

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if isinstance(error, UserError):
            window.page.banner.show_error(str(error))
            return
        logging.getLogger("seqstudio").error("The window hit a bug", exc_info=error)
        details = "".join(traceback.format_exception(kind, error, trace))
        window.page.banner.show_failure(Failed(f"SeqStudio hit a bug ({kind.__name__}).", details))

    sys.excepthook = report
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QApplication.exit())
    # Python sees a signal only while it runs, and Qt's loop is not Python.
    heartbeat = QTimer(interval=250)
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    window.painted.connect(lambda: window.open_paths(paths))
    window.show()
    QApplication.exec()
    window.shut_down()
    window.hide()
    QApplication.processEvents()
    workers.stop_all()
    workers.wait_for_all()
    stop_workers()
    return 0


class LibraryDialog(QDialog):
    """Says why the library cannot be used, and is accepted once one is open."""

    def __init__(self, fault: str) -> None:
        super().__init__()
        self.setWindowTitle("SeqStudio")
        self.setMinimumWidth(660)
        self._first_choice = home()
        self.banner = Banner()
        self.banner.show_error(fault)
        again = button("Try again", lambda: self._use(self._first_choice), "primary")
        again.setDefault(True)
        ways = [button("Choose another folder…", self._choose)]
        if home() != usual_home():
            ways.append(button("Use the usual one this time", lambda: self._use(usual_home())))
        actions = row(*ways, STRETCH, button("Quit", self.reject), again)
        self.setLayout(
            column(self.banner, label(_ABOUT_LIBRARY, "muted", wrap=True), actions, margin=16)
        )

    def _use(self, folder: Path) -> bool:
        use_library(folder)
        try:
            open_library(writable=True)
        except UserError as error:
            self.banner.show_error(str(error))
            return False
        self.accept()
        return True

    def _choose(self) -> None:
        folders = choose_folder(self, "Choose the library folder")
        if folders == [self._first_choice]:
            forget_library()
        # SEQSTUDIO_HOME overrides the preference, so then the choice is for this launch only.
        if folders and self._use(folders[0]) and not os.environ.get("SEQSTUDIO_HOME"):
            with suppress(OSError):  # It is then asked again at the next launch.
                save_preferences(replace(preferences(), library=str(folders[0])))


def open_library_or_ask() -> bool:
    """Open the library, or ask for another. False if the user would rather quit."""
    try:
        open_library(writable=True)
    except UserError as error:
        theme().set_mode("system")
        return bool(LibraryDialog(str(error)).exec())
    return True
