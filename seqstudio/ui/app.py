"""Starting and ending the application."""

import gc
import logging
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from seqstudio.core.errors import UserError
from seqstudio.core.executor import stop_workers
from seqstudio.core.jobs import Failed
from seqstudio.core.logs import start_logging
from seqstudio.ui import workers
from seqstudio.ui.library_dialog import open_library_or_ask
from seqstudio.ui.window import MainWindow

# Python hands the interpreter to the window this often. At the default 5 ms, a busy worker
# makes every repaint crawl.
_SWITCH_SECONDS = 0.0002
# A full collection holds every thread up, and by default reading a large file sets off many.
_COLLECTION_THRESHOLDS = (2000, 10, 200)


def _start_qt() -> None:
    if not QApplication.instance():
        QApplication(["seqstudio"]).setApplicationName("SeqStudio")
        QApplication.setDesktopFileName("seqstudio")


def create_window() -> MainWindow:
    _start_qt()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    start_logging()
    return MainWindow()


def run_window(paths: Sequence[Path]) -> int:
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
    window = create_window()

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
