"""Pictures with nothing or next to nothing in them, of which a captioner would invent a subject."""

import colorsys

import numpy as np
from PIL import Image

_SIDE = 256  # Averaging down to it evens out noise, and keeps a line of text.
_BLANK_RANGE, _LEAST_DETAIL = 8, 6
# Where each ends on the colour wheel, in degrees.
_HUES = {
    15: "red",
    42: "orange",
    70: "yellow",
    165: "green",
    190: "turquoise",
    255: "blue",
    295: "purple",
    340: "pink",
    360: "red",
}


def plain_colour(picture: Image.Image) -> str:
    """The name of an RGB picture's only colour, or nothing if it has more than one."""
    pixels = _pixels(picture).reshape(-1, 3)
    if np.ptp(pixels, axis=0).max() > _BLANK_RANGE:
        return ""
    hue, saturation, value = colorsys.rgb_to_hsv(*pixels.mean(axis=0) / 255)
    if value < 0.12:
        return "black"
    if saturation < 0.1:
        return "white" if value > 0.9 else "grey"
    name = next(name for end, name in _HUES.items() if hue * 360 <= end)
    if name == "orange" and value < 0.7:
        return "brown"
    if name in ("orange", "yellow") and saturation < 0.3:
        return "beige"
    return "pink" if name == "red" and saturation < 0.5 and value > 0.8 else name


def is_featureless(picture: Image.Image) -> bool:
    """Whether an RGB picture has next to no edges, as a gradient or a covered lens has."""
    pixels = _pixels(picture)
    steps = (np.abs(np.diff(pixels, axis=axis)) for axis in (0, 1))
    return all((each > _LEAST_DETAIL).mean() < 1e-4 for each in steps)


def _pixels(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BOX), np.int16)
