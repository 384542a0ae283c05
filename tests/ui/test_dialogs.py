from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QLineEdit

from seqstudio.ui.dialogs import choose_folder


def test_a_typed_folder_is_chosen_and_not_the_one_that_holds_it(qtbot, tmp_path):
    (album := tmp_path / "photos" / "album").mkdir(parents=True)

    def type_path():
        dialog = QApplication.activeModalWidget()
        field = dialog.findChild(QLineEdit, "fileNameEdit")
        qtbot.waitUntil(field.hasFocus)
        field.setText(album.parent.as_posix())
        field.clearFocus()  # As the list of completions does on X11.
        field.hide()  # Or Qt would write its selection into it.
        field.setText(album.as_posix())
        dialog.done(dialog.DialogCode.Accepted)

    QTimer.singleShot(0, type_path)
    assert choose_folder(None, "Open", album.parent) == [album]
