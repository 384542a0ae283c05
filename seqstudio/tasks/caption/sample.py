"""Example photos: one that comes with scikit-learn, and drawn shapes to train on."""

import random
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from PIL import Image, ImageDraw

from seqstudio.core.paths import atomic, write_text

_COLOURS = ("red", "green", "blue", "yellow")
_CORNERS = {"triangle": 3, "square": 4, "circle": 90}
_BACKGROUNDS = ("white", "black")
_COPIES = 3


def sample_photo() -> Path:
    """The path of a real photo that is always installed."""
    # Found without importing scikit-learn, which takes a second.
    package = find_spec("sklearn")
    assert package
    assert package.origin
    return Path(package.origin).parent / "datasets" / "images" / "china.jpg"


def write_sample(folder: Path) -> list[Path]:
    """Draw captioned shapes into `folder`, and return their folder and captions file."""
    photos = folder / "shapes"
    photos.mkdir(exist_ok=True)
    between = random.Random(0).randint
    lines = []
    for colour, shape, background, copy in product(
        _COLOURS, _CORNERS, _BACKGROUNDS, range(_COPIES)
    ):
        image = Image.new("RGB", (224, 224), background)
        circle = (between(85, 139), between(85, 139), between(55, 85))
        ImageDraw.Draw(image).regular_polygon(circle, _CORNERS[shape], fill=colour)
        name = f"{colour}-{shape}-on-{background}-{copy + 1}.png"
        with atomic(photos / name) as scratch:
            image.save(scratch)
        lines.append(f"{name}\tA {colour} {shape} on a {background} background\n")
    captions = folder / "shapes.tsv"
    write_text(captions, "".join(lines))
    return [photos, captions]
