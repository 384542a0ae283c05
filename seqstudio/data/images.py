"""Photos as the eye sees them: upright, in RGB, with no transparency."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from seqstudio.core.errors import UserError
from seqstudio.data.files import require_file, require_memory

MAX_MEGAPIXELS = 250

_MOST_PIXELS_KEPT, _TILE_SIDE = 16_000_000, 256
# How many times its own size a photo takes while it is decoded. WebP, HEIC and AVIF take four.
_DECODER_COPIES = {"JPEG": 1, "MPO": 1, "PNG": 1, "BMP": 1, "GIF": 2, "TIFF": 2}
_ORIENTATION = ExifTags.Base.Orientation

register_heif_opener()
# The limit is checked below, from the header, with a message of our own.
Image.MAX_IMAGE_PIXELS = None


def read_photo(path: Path, side: int) -> Image.Image:
    """Read a photo, decoding a large JPEG no larger than needed to show it `side` pixels wide."""
    require_file(path)
    try:
        with Image.open(path) as image:
            megapixels = image.width * image.height / 1e6
            if megapixels > MAX_MEGAPIXELS:
                raise UserError(
                    f"{path.name} has {megapixels:,.0f} megapixels and the limit is "
                    f"{MAX_MEGAPIXELS}. Save a smaller copy."
                )
            # Whatever the size asked for, a progressive JPEG is held whole.
            needed = 6 * image.width * image.height if image.info.get("progressive") else 0
            image.draft(None, (2 * side, 2 * side))
            require_memory(path.name, needed + _decoding_bytes(image))
            image.load()
            photo = _flattened(image)
            with suppress(Exception):  # Broken metadata does not make a broken photo.
                photo.getexif()[_ORIENTATION] = image.getexif()[_ORIENTATION]
                ImageOps.exif_transpose(photo, in_place=True)
            return photo
    except PermissionError as error:
        raise UserError(f"You do not have permission to read {path.name}.") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise UserError(
            f"{path.name} is not a photo, or it is damaged. "
            "JPEG, PNG, HEIC, AVIF, WebP, TIFF, GIF and BMP all work."
        ) from error


def read_ahead(paths: Iterable[Path], side: int) -> Iterator[tuple[Path, Image.Image | UserError]]:
    """Each photo, or why it cannot be read. The next is decoded while the caller uses one."""

    def read(path: Path) -> tuple[Path, Image.Image | UserError]:
        try:
            return path, read_photo(path, side)
        except UserError as error:
            return path, error

    with ThreadPoolExecutor(1) as pool:
        reading = (pool.submit(read, path) for path in paths)
        for current, _next in pairwise(chain(reading, [None])):
            assert current
            yield current.result()


def page_count(path: Path) -> int:
    """The number of pages in a TIFF, or 1 for any other file."""
    # Later pages can be damaged in any way, and the first still be whole.
    with suppress(Exception), Image.open(path) as image:
        return int(getattr(image, "n_frames", 1)) if image.format == "TIFF" else 1
    return 1


def embedded_metadata(file: BinaryIO) -> tuple[bytes, bytes]:
    """A photo's XMP and EXIF blocks, which are empty if it has none or is damaged."""
    with suppress(Exception), Image.open(file) as image:
        return image.info.get("xmp") or b"", image.info.get("exif") or b""
    return b"", b""


def _decoding_bytes(image: Image.Image) -> int:
    pixels = image.width * image.height
    depth = 1 if image.mode in ("1", "L", "P") else 2 if image.mode.startswith("I;16") else 4
    result = 8 * min(pixels, _MOST_PIXELS_KEPT)
    # Pillow keeps a pointer to each row.
    return (depth * pixels + 8 * image.height) * _DECODER_COPIES.get(image.format or "", 4) + result


def _flattened(image: Image.Image) -> Image.Image:
    """The image in RGB, reduced if huge. It goes by tiles, to copy no more than those."""
    factor = math.ceil(math.sqrt(image.width * image.height / _MOST_PIXELS_KEPT))
    step = _TILE_SIDE * factor
    boxes = [
        (left, top, min(left + step, image.width), min(top + step, image.height))
        for top in range(0, image.height, step)
        for left in range(0, image.width, step)
    ]
    white = _white_level(image, boxes) if image.mode.startswith(("I", "F")) else 0
    backdrop = _backdrop(image)
    photo = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for box in boxes:
        tile = image.crop(box)
        if white:  # Pillow's own conversion clips everything above 255 to white.
            tile = Image.fromarray((_levels(tile) * (255 / white)).round().astype(np.uint8))
        if tile.has_transparency_data:
            paper = Image.new("RGBA", tile.size, backdrop)
            tile = Image.alpha_composite(paper, tile.convert("RGBA"))
        photo.paste(tile.convert("RGB").reduce(factor), (box[0] // factor, box[1] // factor))
    return photo


def _backdrop(image: Image.Image) -> str:
    """The colour behind transparency: white, unless the picture would vanish on it."""
    if not image.has_transparency_data:
        return "white"
    sample = np.asarray(image.resize((256, 256), Image.Resampling.NEAREST).convert("RGBA"))
    is_visible = sample[..., 3] > 127
    is_white = sample[is_visible, :3].min(axis=1) > 215
    return "#404040" if 0 < is_visible.mean() < 0.9 and is_white.mean() > 0.5 else "white"


def _white_level(image: Image.Image, boxes: list[tuple[int, int, int, int]]) -> float:
    peak = max(float(_levels(image.crop(box)).max()) for box in boxes)
    # Cameras and microscopes keep 10, 12 or 14 bits in a 16-bit file.
    depths = (1,) if image.mode == "F" else (1, 255, 1023, 4095, 16383, 65535)
    return next((top for top in depths if peak <= top), peak)


def _levels(tile: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(tile, dtype=np.float32)).clip(min=0)
