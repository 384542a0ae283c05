"""How long the Caption page holds the window's thread, with 20,000 captioned photos open.

python benchmarks/caption_gallery.py

The photos are tiny, and their captions are made up and stored beforehand. No model is needed.
"""

import random
import time
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from driver import Driver
from harness import print_header, print_row, scratch_library
from PIL import Image
from PySide6.QtCore import QTimer

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.caption.captioner import Description
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.store import CaptionBatch, CaptionStore, list_photos
from seqstudio.tasks.caption.task import TASK
from seqstudio.ui.state import remember

PHOTOS = 20_000
WORDS = (
    ("A dog", "A cat", "A man", "A woman", "A child", "A horse", "A bird"),
    ("runs", "sits", "sleeps", "stands", "plays", "waits"),
    ("on a beach", "in the snow", "by a red car", "under a tree", "in a kitchen"),
)


def make_album(folder: Path) -> None:
    chance = random.Random(0)
    for number in range(PHOTOS):
        Image.frombytes("L", (4, 1), number.to_bytes(4)).save(folder / f"IMG_{number}.png")
    key = CaptionBatch([], TASK.starter, CaptionRequest(), Monitor()).variant.key
    with closing(CaptionStore()) as store:
        for photo in list_photos([folder], Monitor()):
            caption = " ".join(map(chance.choice, WORDS)) + "."
            doubt = "It is unsure." if chance.random() < 0.2 else ""
            store.save_description(photo, key, Description(caption=caption, doubt=doubt))


def main(folder: Path) -> None:
    make_album(folder)
    remember("caption/General caption", False)
    driver = Driver()
    page = driver.window.show_panel("caption", "use")
    gallery, ticks = page.gallery, list[float]()
    clock = QTimer(interval=1)
    clock.timeout.connect(lambda: ticks.append(time.perf_counter()))
    clock.start()

    def measure(title: str, action: Callable[[], object]) -> None:
        ticks[:] = [began := time.perf_counter()]
        action()
        driver.settle()
        seconds = time.perf_counter() - began
        driver.until(lambda: not page.finder.indexer.is_behind)
        longest = max(after - before for before, after in pairwise(ticks))
        print_row([title, f"{seconds:.2f} s", f"{1000 * longest:.0f} ms"])

    print_header("Action", "Done after", "Longest pause of the window")
    measure("Open", lambda: page.open_paths([folder]))
    measure("Sort by doubt", lambda: gallery.sort.setCurrentText("Doubtful first"))
    measure("Sort by caption", lambda: gallery.sort.setCurrentText("Caption, A to Z"))
    measure("Filter", lambda: gallery.filter.setCurrentIndex(gallery.filter.findData("Unchecked")))
    measure("Check and go on", gallery.toggle_check)
    measure("A keystroke", lambda: page.detail.editor.insertPlainText("x"))
    measure("First search", lambda: gallery.search.setText("beach dog"))
    measure("Next search", lambda: gallery.search.setText("cat"))
    measure("Replace in 2,900", gallery.replace_button.click)
    measure("Search all folders", lambda: gallery.scope.setCurrentIndex(1))
    measure("Clear the search", gallery.search.clear)
    measure("Change the captioners", page.choices.vgg.click)
    driver.close()


if __name__ == "__main__":
    with scratch_library(), TemporaryDirectory() as scratch:
        main(Path(scratch))
