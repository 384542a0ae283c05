"""Captioning through the window and the command line, and beside the tutorial recipe.

python benchmarks/caption_speed.py --data FOLDER

Each timing has photos of its own, since a caption that was made before is only looked up.
"""

import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

from driver import Driver
from harness import data_folder, print_header, print_row, scratch_library, seconds
from PIL import Image

from seqstudio.core.jobs import Monitor
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.caption.settings import CaptionRequest

VGG = "vgg16-flickr8k"


def camera_sized(data: Path, scratch: Path) -> Iterator[Path]:
    for photo in sorted((data / "captioning/images").iterdir()):
        Image.open(photo).resize((4000, 3000)).save(scratch / photo.name, quality=92)
        yield scratch / photo.name


def through_both_fronts(photos: Iterator[Path]) -> None:
    driver = Driver()
    page = driver.window.show_panel("caption", "use")

    def in_the_window(batch: list[Path]) -> float:
        return seconds(lambda: (page.open_paths(batch), driver.settle()))

    print_header("12-megapixel JPEGs", "Window", "Command")
    for title, model, count in (
        ("VGG, the first photo", VGG, 1),
        ("VGG, another", VGG, 1),
        ("VGG, 50 photos", VGG, 50),
        ("Both, the first photo", "smolvlm", 1),
        ("Both, another", "smolvlm", 1),
    ):
        page.choices.general.setChecked(model != VGG)
        page.runner.stop()
        driver.settle()
        times = [in_the_window(list(islice(photos, count)))]
        if "another" not in title:
            words = ["-m", "seqstudio", "caption", "--model", model, *islice(photos, count)]
            line = [sys.executable, *words]
            times.append(seconds(lambda c=line: subprocess.run(c, check=True, capture_output=True)))
        print_row([title, *(f"{took:.2f} s" for took in times), ""][:3])
    driver.close()


def beside_the_textbook(data: Path) -> None:
    import textbook

    model, peer = open_model(VGG, get_task("caption"), Monitor()), textbook.captioner()
    photos, ours, theirs = sorted((data / "captioning/samples").iterdir()), [], []
    for photo in (photos[0], *photos):
        request, made = CaptionRequest(photos=(photo,)), []
        ours.append(seconds(lambda r=request, m=made: m.extend(model.predict(r, Monitor()))))
        theirs.append(seconds(lambda p=photo, m=made: peer(p, len(m[0].caption.split()) + 1)))
    mine, other = median(ours[1:]), median(theirs[1:])
    print_header("A warm VGG caption", "Textbook recipe", "Speed-up")
    print_row([f"{mine:.3f} s", f"{other:.3f} s", f"{other / mine:.1f}×"])


if __name__ == "__main__":
    with scratch_library() as folder:
        through_both_fronts(camera_sized(data_folder(__doc__), folder))
        beside_the_textbook(data_folder(__doc__))
