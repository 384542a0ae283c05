"""Telling screenshots and pages of text from photos.

In both, much of the detail is lines of small text on a plain ground. A screenshot also has areas
of exactly one shade, with level edges or light text. In doubt, a picture is a photo.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

PictureKind = Literal["photo", "screenshot", "page"]
_Pixels = NDArray[np.int16]

_MOST_PIXELS = 1 << 20  # Small print is still a few pixels high at this size.
_STRIP = 32  # About a word wide, so that a skewed line is level within it.
_INKED = 0.92  # On paper, at least this share of the words is darker than its ground.
_PAPER_SHAPES = (210 / 297, 8.5 / 11)  # A4 and Letter, upright.


@dataclass(frozen=True)
class _Text:
    """The text found in a picture. A word is the part of a line that lies in one strip."""

    words: int = 0
    lines: int = 0
    wide_lines: int = 0  # Those over four strips or more, unlike the labels on a chart's axis.
    share: float = 0  # Of all the picture's detail.
    dark: float = 0  # The share of the words that are darker than their ground.
    ground: float = 0  # The usual shade behind them.


def picture_kind(photo: Image.Image) -> PictureKind:
    """Whether an RGB picture is a screenshot, a page of text, or else a photo."""
    if min(photo.size) < 4 * _STRIP or not _has_plain_ground(photo):
        return "photo"
    grey = _grey(photo)
    text = _best_text(grey)
    if text.words < 12 or text.lines < 3 or not text.wide_lines or text.share < 0.2:
        return "photo"
    pixels = np.asarray(grey, np.int16)
    if _is_screenshot(pixels, text):
        return "screenshot"
    return "page" if _is_page(pixels, text) else "photo"


def _is_screenshot(pixels: _Pixels, text: _Text) -> bool:
    shape = pixels.shape[1] / pixels.shape[0]
    # A form that was never printed is as flat and level as any window.
    if text.dark >= _INKED and any(abs(shape / paper - 1) < 0.025 for paper in _PAPER_SHAPES):
        return False
    if (pixels[2:, 2:] == pixels[:-2, :-2]).mean() < 0.3:
        return False
    edges = _level_edges(pixels)
    if edges >= 3:
        return True
    if text.dark < _INKED and text.lines >= 7 and text.share > 0.4:
        return True
    screen_shaped = shape > 1.45 or shape < 0.62
    enough = text.words >= 35 and text.wide_lines >= 4
    return screen_shaped and enough and edges + _level_edges(pixels.T) > 0


def _is_page(pixels: _Pixels, text: _Text) -> bool:
    enough = text.words >= 40 and text.share > 0.3 and text.wide_lines * text.share > 2
    # The label of a product is darker than the backdrop; paper is not.
    on_paper = text.ground > float(np.median(pixels[::8, ::8])) - 30
    return enough and on_paper and text.dark >= _INKED


def _has_plain_ground(photo: Image.Image) -> bool:
    """Whether contrast mostly comes from marks on one shade: a quick test that most photos fail."""
    sample = np.asarray(photo.resize((128, 128), Image.Resampling.NEAREST).convert("L"), np.int16)
    blocks = np.sort(sample.reshape(16, 8, 16, 8).swapaxes(1, 2).reshape(256, 64))
    contrast = blocks[:, -1] - blocks[:, 0]
    spread = np.minimum(blocks[:, 28] - blocks[:, 3], blocks[:, -4] - blocks[:, -29])
    marked = contrast > max(30, np.sort(contrast)[-8] / 2)
    return bool((spread < 0.2 * contrast)[marked].sum() > 0.65 * marked.sum())


def _grey(photo: Image.Image) -> Image.Image:
    scale = min(1.0, (_MOST_PIXELS / (photo.width * photo.height)) ** 0.5)
    size = max(round(photo.width * scale), 4 * _STRIP), max(round(photo.height * scale), 4 * _STRIP)
    return photo.convert("L").resize(size, Image.Resampling.BOX)


def _level_edges(pixels: _Pixels) -> int:
    """The number of exactly level edges that cross a quarter of the picture, as toolbars do."""
    sample = pixels[::2, ::8]
    pieces = sample[:, : sample.shape[1] // 8 * 8].reshape(len(sample), -1, 8)
    even = np.ptp(pieces, axis=2) <= 1
    step = np.abs(np.diff(pieces[:, :, 0], axis=0))
    # Full black against white is a ruled line on paper.
    edge = even[1:] & even[:-1] & (step >= 5) & (step < 240)
    return int((edge.mean(axis=1) > 0.25).sum())


def _best_text(grey: Image.Image) -> _Text:
    """The clearest text at two sizes, upright or turned."""
    views = [np.asarray(view, np.int16) for view in (grey, grey.reduce(2))]
    found = [_find_text(turned) for view in views for turned in (view, view.T)]
    return max(found, key=lambda text: text.share)


def _find_text(pixels: _Pixels) -> _Text:
    """Find words: short runs of rows that cross several strokes, between rows of plain ground."""
    height, count = len(pixels), pixels.shape[1] // _STRIP
    # The strips are laid end to end, so that each array below has one value a row of a strip.
    strips = pixels[:, : count * _STRIP].reshape(height, count, _STRIP).T.reshape(_STRIP, -1)
    strips = np.ascontiguousarray(strips)
    steps = np.abs(np.diff(strips, axis=0))
    noise = 2 + int(np.median(steps[0, ::7]))
    detail = np.maximum(steps - noise, 0).sum(axis=0, dtype=np.int16)
    padded = np.pad(detail, 8)
    nearby = np.max([padded[shift : shift + len(detail)] for shift in range(17)], axis=0)
    busy = (detail > 0.3 * nearby) & (detail > 50)
    busy.reshape(count, height)[:, [0, 1, -2, -1]] = False
    bounds = np.flatnonzero(np.diff(busy)) + 1
    top, end = bounds[::2], bounds[1::2]
    rows, middle = end - top, (top + end) // 2

    total = np.add.reduceat(detail, bounds, dtype=np.int32)[::2]
    darkest = np.minimum.reduceat(strips.min(axis=0), bounds)[::2]
    contrast = np.maximum.reduceat(strips.max(axis=0), bounds)[::2] - darkest
    shade = strips.sum(axis=0, dtype=np.int16) / _STRIP
    above, below = shade[top - 2], shade[end + 1]
    ground = (above + below) / 2
    lightness = (ground - darkest) / contrast
    strokes = total / contrast
    word = (rows >= 3) & (rows <= 24) & (contrast > 30) & (strokes > 3 * rows)
    word &= (np.abs(above - below) < 0.2 * contrast) & (np.abs(lightness - 0.5) > 0.27)

    # A line goes on in the strip to the left or to the right.
    changes = np.zeros(len(detail) + 2 * height, np.int8)
    changes[top[word] + height], changes[end[word] + height] = 1, -1
    in_word = changes.cumsum() > 0
    # So does the gap above or below it, which is not so with stars, snowflakes or gravel.
    blocked = min(in_word[top[word] - 1].sum(), in_word[end[word]].sum())
    if in_word[middle[word]].sum() < 1.6 * blocked:
        return _Text()
    word &= in_word[middle] | in_word[middle + 2 * height]

    large = 0.036 * pixels.size**0.5  # The lettering of a sign or a logo.
    if word.sum() < 6 or np.median(rows[word]) > large or _is_pattern(strokes[word]):
        return _Text()
    lines = np.sort(np.bincount(middle[word] // height, minlength=4))
    return _Text(
        words=int(word.sum()),
        lines=int(lines[-1]),
        wide_lines=int(lines[-4]),
        share=float(total[word].sum() / detail.sum()),
        dark=float((lightness[word] > 0.5).mean()),
        ground=float(np.median(ground[word])),
    )


def _is_pattern(strokes: NDArray[np.floating]) -> bool:
    """Whether each row, or every other row, is like the last, as with tiles or bricks."""
    return any(np.median(np.abs(strokes[gap:] / strokes[:-gap] - 1)) < 0.05 for gap in (1, 2))
