import pytest
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QLineEdit

from seqstudio.ui import workers
from seqstudio.ui.app import create_window

PATIENCE_MS = 180_000


class User:
    """Does to the window what a person's mouse and keyboard would."""

    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.launch()

    def launch(self):
        self.window = create_window()
        self.window.show()
        self.until(lambda: "Running on" in self.window.device.text())
        self.window.activateWindow()

    def quit(self):
        self.window.shut_down()
        self.until(lambda: not workers._running)
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def settle(self):
        """Wait for the page on show to finish its work, and return it."""
        self.until(lambda: not self.window.page.busy)
        return self.window.page

    def click(self, button):
        assert button.isVisible()
        assert button.isEnabled()
        self.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        self.until(lambda: not getattr(self.window.page, "starting", False))

    def press(self, text, within=None):
        buttons = (within or self.window).findChildren(QAbstractButton)
        [button] = [each for each in buttons if each.text().strip() == text and each.isVisible()]
        self.click(button)

    def go(self, panel, page="use"):
        self.click(self.window.sidebar.buttons[panel])
        if page != self.window.panel(panel).mode:
            self.click(self.window.panel(panel).switches[page])
        return self.window.page

    def type(self, field, text):
        field.selectAll()
        self.qtbot.keyClicks(field, text)

    def drop(self, *paths, onto=None):
        """Through the native window, so that Qt itself picks the widget that gets it."""
        mime = QMimeData()
        mime.setUrls([QUrl.fromLocalFile(path) for path in paths])
        place = (onto or self.window.page).mapTo(self.window, QPoint(30, 30))
        rest = (
            Qt.DropAction.CopyAction,
            mime,
            Qt.MouseButton.LeftButton,
            Qt.KeyboardModifier.NoModifier,
        )
        for event in (
            QDragEnterEvent(QPointF(place), *rest),
            QDragMoveEvent(QPointF(place), *rest),
            QDropEvent(QPointF(place), *rest),
        ):
            QApplication.sendEvent(self.window.windowHandle(), event)
        return self.settle()

    def save_as(self, path):
        def fill(dialog):
            dialog.findChild(QLineEdit).setText(str(path))
            dialog.accept()

        self.answer_dialog(fill)

    def answer_dialog(self, act):
        """Run `act` on the next modal dialog."""

        def look():
            if dialog := QApplication.activeModalWidget():
                act(dialog)
            else:
                QTimer.singleShot(10, look)

        QTimer.singleShot(0, look)


@pytest.fixture
def user(qtbot):
    user = User(qtbot)
    yield user
    user.quit()
