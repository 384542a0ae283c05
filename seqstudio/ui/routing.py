"""Which page a dropped file belongs on, by the kinds of file that the tasks declare."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QMimeData

from seqstudio.data import kinds
from seqstudio.models.registry import all_tasks
from seqstudio.models.task import PageFiles
from seqstudio.training.task import TrainableTask

PageId = tuple[str, str]
"""A panel's name, and "use" or "train"."""


def local_paths(mime: QMimeData) -> list[Path]:
    """The files in a drop or on the clipboard."""
    return [Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()]


def route(paths: Sequence[Path], current: PageId) -> PageId:
    """The page for these files. The current one comes first, and then its panel's Train page."""
    pages = _files_by_page()
    kind = kinds.kind_of(paths, (kind for each in pages.values() for kind in each.opens))
    if current in pages and pages[current].takes(kind):
        return current
    training = current[0], "train"
    if training in pages and kind in pages[training].opens:
        return training
    if kind is kinds.UNKNOWN:
        kind = kinds.guess_kind(paths[0])
    return page_for(kind)


def page_for(kind: kinds.FileKind) -> PageId:
    """The first page that opens files of this kind."""
    return next(page for page, files in _files_by_page().items() if kind in files.opens)


def _files_by_page() -> dict[PageId, PageFiles]:
    pages = {("models", "use"): PageFiles(opens=[kinds.MODEL], keeps=[kinds.UNKNOWN])}
    for task in all_tasks():
        pages[task.name, "use"] = task.use_files
        if isinstance(task, TrainableTask):
            pages[task.name, "train"] = task.train_files
    return pages
