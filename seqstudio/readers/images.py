"""Photos as the eye sees them: upright, in RGB, on white."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from seqstudio.core.errors import UserError
from seqstudio.readers.files import require_file

MAX_MEGAPIXELS = 250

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
            image.draft(None, (2 * side, 2 * side))
            image.load()
            with suppress(Exception):  # Broken metadata does not make a broken photo.
                ImageOps.exif_transpose(image, in_place=True)
            return _on_white(image)
    except PermissionError as error:
        raise UserError(f"You do not have permission to read {path.name}.") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise UserError(
            f"{path.name} is not a photo, or it is damaged. "
            "JPEG, PNG, HEIC, AVIF, WebP, TIFF, GIF and BMP all work."
        ) from error


def page_count(path: Path) -> int:
    # Later pages can be damaged in any way, and the first still be whole.
    with suppress(Exception), Image.open(path) as image:
        return int(getattr(image, "n_frames", 1)) if image.format == "TIFF" else 1
    return 1


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips everything above 255 to white.
        levels = np.nan_to_num(np.asarray(image, dtype=np.float32)).clip(min=0)
        peak = float(levels.max())
        # Cameras and microscopes keep 10, 12 or 14 bits in a 16-bit file.
        depths = (1,) if image.mode == "F" else (1, 255, 1023, 4095, 16383, 65535)
        white = next((top for top in depths if peak <= top), peak)
        image = Image.fromarray((levels * (255 / white)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
