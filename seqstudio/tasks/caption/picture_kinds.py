"""Telling screenshots and pages of text from photos, by their lines of text and plain ground."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

PictureKind = Literal["photo", "screenshot", "page"]

_SIDE = 1024  # Small print is still a few pixels high at this size.
_STRIP = 32  # About a word wide, so that a skewed line is level within it.


class _Text(NamedTuple):
    """The text found in a picture."""

    words: int
    lines: int
    share: float  # Of all the picture's detail.
    dark: float  # The share of the words that are darker than their ground.


def picture_kind(photo: Image.Image) -> PictureKind:
    """Whether an RGB picture is a screenshot, a page of text, or else a photo."""
    if min(photo.size) < 4 * _STRIP:
        return "photo"
    grey = _grey(photo)
    text = _best_text(grey)
    if text.lines < 4 or text.words < 12:
        return "photo"
    pixels = np.asarray(grey)
    flat = float((pixels[2:, 2:] == pixels[:-2, :-2]).mean())
    white = float((pixels > 250).mean())
    if flat > 0.5 and text.share > 0.15 and (text.dark < 0.9 or white < 0.6):
        return "screenshot"
    return "page" if text.share > 0.3 and text.dark > 0.8 else "photo"


def _grey(photo: Image.Image) -> Image.Image:
    scale = min(1.0, _SIDE / (photo.width * photo.height) ** 0.5)
    size = round(photo.width * scale), round(photo.height * scale)
    return photo.convert("L").resize(size, Image.Resampling.BOX)


def _best_text(grey: Image.Image) -> _Text:
    views = [np.asarray(view, np.int16) for view in (grey, grey.reduce(2))]
    found = [_find_text(turned) for view in views for turned in (view, view.T)]
    return max(found, key=lambda text: text.share)


def _find_text(pixels: NDArray[np.int16]) -> _Text:
    """Find words: short runs of rows that cross several strokes, with quiet rows around them."""
    height, count = len(pixels), pixels.shape[1] // _STRIP
    # One column for each row of each strip.
    strips = pixels[:, : count * _STRIP].reshape(height, count, _STRIP).T.reshape(_STRIP, -1)
    strips = np.ascontiguousarray(strips)
    detail = np.maximum(np.abs(np.diff(strips, axis=0)) - 2, 0).sum(axis=0, dtype=np.int16)
    padded = np.pad(detail, 8)
    nearby = np.max([padded[shift : shift + len(detail)] for shift in range(17)], axis=0)
    busy = (detail > 0.3 * nearby) & (detail > 50)
    busy.reshape(count, height)[:, [0, 1, -2, -1]] = False
    edges = np.flatnonzero(np.diff(busy)) + 1
    if not len(edges):
        return _Text(0, 0, 0, 0)
    top, end = edges[::2], edges[1::2]
    rows = end - top
    total = np.add.reduceat(detail, edges, dtype=np.int32)[::2]
    low = np.minimum.reduceat(strips.min(axis=0), edges)[::2]
    high = np.maximum.reduceat(strips.max(axis=0), edges)[::2]
    shade = strips.sum(axis=0, dtype=np.int16) / _STRIP
    above, below = shade[top - 2], shade[end + 1]
    contrast = high - low
    ground = ((above + below) / 2 - low) / contrast
    word = (
        (rows >= 3)
        & (rows <= 24)
        & (contrast > 30)
        & (total > 3 * rows * contrast)
        & (np.abs(above - below) < 0.2 * contrast)
        & (np.abs(ground - 0.5) > 0.27)
    )
    marks = np.zeros(len(detail) + 2 * height, np.int8)
    marks[top[word] + height] = 1
    marks[end[word] + height] = -1
    inside = marks.cumsum() > 0
    middle = (top + end) // 2
    word &= inside[middle] | inside[middle + 2 * height]
    if not word.any():
        return _Text(0, 0, 0, 0)
    middle = middle[word]
    lines = np.bincount(middle // height).max()
    share = total[word].sum() / detail.sum()
    return _Text(len(middle), int(lines), float(share), float((ground[word] > 0.5).mean()))
