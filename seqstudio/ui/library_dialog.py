"""The dialog at launch when the library folder cannot be used."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QDialog

from seqstudio.core.errors import UserError
from seqstudio.core.home import forget_library, open_library
from seqstudio.core.paths import home, use_library, usual_home
from seqstudio.core.preferences import preferences, save_preferences
from seqstudio.ui.dialogs import choose_folder
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import STRETCH, button, column, label, row

_ABOUT = (
    "The library holds your models and runs. Nothing in it has been changed. If it is on another "
    "drive, connect that and try again."
)


class LibraryDialog(QDialog):
    """It is accepted once a library is open."""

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
        self.setLayout(column(self.banner, label(_ABOUT, "muted", wrap=True), actions, margin=16))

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
    """False if the user would rather quit."""
    try:
        open_library(writable=True)
    except UserError as error:
        theme().set_mode("system")
        return bool(LibraryDialog(str(error)).exec())
    return True
