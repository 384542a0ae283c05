"""The few things that are asked in a dialog."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit, QListView, QMessageBox, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Failed, Monitor, run_job
from seqstudio.core.paths import atomic, require_not_source
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.banner import Banner


def file_filter(kind: str, suffixes: Iterable[str]) -> str:
    """A file dialog's filter for these suffixes."""
    return f"{kind} ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"


def choose_files(parent: QWidget, title: str, kinds: str = "") -> list[Path]:
    """Ask for files to open. None if the user cancels."""
    names, _ = QFileDialog.getOpenFileNames(parent, title, _last_folder(), kinds)
    return _remembered(names)


def choose_folder(parent: QWidget, title: str, start: Path | None = None) -> list[Path]:
    """Ask for a folder, as a list of one. None if the user cancels."""
    dialog = QFileDialog(parent, title, str(start or _last_folder()))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    if field := dialog.findChild(QLineEdit, "fileNameEdit"):
        field.textChanged.connect(partial(_prefer_typed_path, dialog))
    chosen = _remembered(dialog.selectedFiles()[:1]) if dialog.exec() else []
    dialog.deleteLater()
    return chosen


def _prefer_typed_path(dialog: QFileDialog, text: str) -> None:
    """Qt's own dialog selects each folder that a typed path passes through, and returns one."""
    if len(Path(text).parts) > 1 and (listing := dialog.findChild(QListView, "listView")):
        listing.clearSelection()


def choose_target(
    banner: Banner, suggestion: str, formats: Mapping[str, str] | None = None
) -> Path | None:
    """Where to save, or None. A file that was read as data is refused, in `banner`.

    `formats` names each suffix on offer. The dialog adds the suffix before it asks about
    replacing a file.
    """
    suffix = Path(suggestion).suffix
    dialog = QFileDialog(banner.window(), "Save", _last_folder(), f"*{suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    if formats:
        filters = {f"{name} (*{each})": each for each, name in formats.items()}
        dialog.setNameFilters(list(filters))
        dialog.filterSelected.connect(lambda name: dialog.setDefaultSuffix(filters[name]))
    dialog.selectFile(suggestion)
    chosen = _remembered(dialog.selectedFiles()) if dialog.exec() else []
    dialog.deleteLater()
    if not chosen:
        return None
    try:
        require_not_source(chosen[0])
    except UserError as error:
        banner.report_unsaved(Failed(str(error)))
        return None
    return chosen[0]


def save_file(
    banner: Banner, suggestion: str, write: Callable[[Path], object], remark: str = ""
) -> None:
    """Ask where, write the file whole or not at all, and report in `banner`."""
    if not (target := choose_target(banner, suggestion)):
        return

    def save(_monitor: Monitor) -> None:
        with atomic(target) as scratch:
            write(scratch)

    outcome = run_job(save, Monitor())
    if isinstance(outcome, Failed):
        banner.report_unsaved(outcome)
    else:
        banner.report_saved(f"Saved {target.name}.{remark}")


def save_text(banner: Banner, suggestion: str, text: str, remark: str = "") -> None:
    """Ask where, and save a text."""
    # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
    encoding = "utf-8-sig" if suggestion.endswith(".csv") else "utf-8"
    save_file(banner, suggestion, lambda file: file.write_text(text, encoding), remark)


def confirm(parent: QWidget, question: str, detail: str, action: str) -> bool:
    """Ask whether to go on. Cancel is the default."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, "SeqStudio", question, parent=parent)
    box.setInformativeText(detail)
    box.setTextFormat(Qt.TextFormat.PlainText)  # Last, so that it holds for both texts.
    accept = box.addButton(action, QMessageBox.ButtonRole.AcceptRole)
    box.setDefaultButton(box.addButton("Cancel", QMessageBox.ButtonRole.RejectRole))
    box.exec()
    accepted = box.clickedButton() is accept
    box.deleteLater()
    return accepted


def _last_folder() -> str:
    return recall("folder", str(Path.home()))


def _remembered(names: Iterable[str]) -> list[Path]:
    paths = [Path(name) for name in names if name]
    if paths:
        remember("folder", str(paths[0].parent))
    return paths


def local_paths(mime: QMimeData) -> list[Path]:
    """The files in a drop or on the clipboard."""
    return [Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()]
