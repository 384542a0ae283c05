"""The window, when the library or the preferences are not as they should be."""

import os

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QPushButton

from seqstudio.core import paths
from seqstudio.core.preferences import (
    Preferences,
    apply_preferences,
    preferences,
    save_preferences,
)
from seqstudio.data.export import write_rows
from seqstudio.ui import app
from seqstudio.ui.state import remember
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.exporter import Exporter


def press_in_dialog(*texts, before=lambda _dialog: None):
    def press():
        dialog = QApplication.activeModalWidget()
        try:
            before(dialog)
            for text in texts:
                [button] = [
                    each for each in dialog.findChildren(QPushButton) if each.text() == text
                ]
                button.click()
        finally:
            if dialog.isVisible():
                dialog.reject()

    QTimer.singleShot(0, press)


@pytest.fixture
def drive(qtbot, home, tmp_path, monkeypatch):
    """A drive that holds the library, and is not connected."""
    monkeypatch.delenv("SEQSTUDIO_HOME")
    monkeypatch.setattr(paths, "user_data_path", lambda *_, **__: home)
    save_preferences(Preferences(library=str(tmp_path / "drive" / "library")))
    apply_preferences()
    return tmp_path / "drive"


def test_a_library_that_cannot_be_made_gets_a_dialog_and_no_traceback(qtbot, write, monkeypatch):
    monkeypatch.setenv("SEQSTUDIO_HOME", str(write("file", "") / "library"))
    said = []
    press_in_dialog("Try again", "Quit", before=lambda box: said.append(box.banner.text.text()))
    assert app.run_window([]) == 1
    assert "library cannot be used" in said[0]


def test_the_drive_can_be_connected_and_tried_again(drive):
    press_in_dialog("Try again", before=lambda _: (drive / "library").mkdir(parents=True))
    assert app.open_library_or_ask()
    assert paths.home() == drive / "library"


def test_the_usual_library_can_stand_in_for_one_launch(drive, home):
    press_in_dialog("Use the usual one this time")
    assert app.open_library_or_ask()
    assert (paths.home(), preferences().library) == (home, str(drive / "library"))


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_another_folder_can_be_chosen_and_what_the_window_keeps_there_is_private(
    drive, write, monkeypatch
):
    folder = write("shared/notes.txt", "").parent
    folder.chmod(0o755)
    monkeypatch.setattr(app, "choose_folder", lambda *_: [folder])
    press_in_dialog("Choose another folder…")
    assert app.open_library_or_ask()
    remember("folder", "secret")
    kept = folder / "window.ini"
    assert preferences().library == str(folder)
    assert ("secret" in kept.read_text(), kept.stat().st_mode & 0o077) == (True, 0)


def test_damaged_preferences_are_pointed_out_until_they_are_saved(user, home):
    assert not user.window.preferences_warning.isVisible()
    user.quit()
    (home / "preferences.json").write_text('{"offline": tr')
    user.launch()
    warning = user.window.preferences_warning
    assert warning.isVisible() and "stays offline" in warning.banner.text.text()
    press_in_dialog("Cancel")
    user.press("Preferences…")
    assert warning.banner.isVisible()
    press_in_dialog("Save")
    user.press("Preferences…")
    assert (warning.isVisible(), preferences().offline) == (False, True)


def test_the_export_button_reports_cells_that_were_cut(qtbot, tmp_path):
    banner = Banner()
    exporter = Exporter(banner, {})
    qtbot.addWidget(banner)
    qtbot.addWidget(exporter)
    rows = [("text",), ("a" * 40_000,)]
    exporter.save(tmp_path / "out.xlsx", lambda file, monitor: write_rows(file, rows, monitor))
    qtbot.waitUntil(banner.isVisible, timeout=60_000)
    assert banner.text.text().startswith("Saved out.xlsx. 1 cell was cut")
