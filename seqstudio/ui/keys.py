"""The list of keys, for the Help menu."""

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from seqstudio.ui.widgets.basics import STRETCH, button, column, label, row

_KEYS = {
    "Ctrl+1 to Ctrl+8": "Go to a panel",
    "Ctrl+T": "Switch between Use and Train",
    "Ctrl+Enter": "Run the Use page, or start training",
    "Esc": "Stop what the page is doing",
    "Ctrl+O, Ctrl+V": "Open a file; paste a photo or cells",
    "Ctrl+F": "Search, in Caption and Embeddings",
    "Ctrl+Shift+S": "Swap the languages, in Translate",
    "Ctrl+D": "Show or hide the training dock",
    "Tab, arrows": "Move between controls, and within one",
    "Arrows, +, −, 0": "In a plot: read values or move, zoom, reset",
    "Menu key": "In a table: sort by a column",
}


def show_keys(parent: QWidget) -> None:
    dialog, grid = QDialog(parent), QGridLayout()
    dialog.setWindowTitle("Keys")
    grid.setHorizontalSpacing(24)
    control = QKeySequence("Ctrl+A").toString(QKeySequence.SequenceFormat.NativeText)[:-1]
    for place, (keys, action) in enumerate(_KEYS.items()):
        grid.addWidget(label(keys.replace("Ctrl+", control), "heading"), place, 0)
        grid.addWidget(label(action), place, 1)
    close = button("Close", dialog.accept, "primary")
    dialog.setLayout(column(grid, row(STRETCH, close), margin=16))
    dialog.exec()
    dialog.deleteLater()
