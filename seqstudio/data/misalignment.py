"""Finding sentence pairs whose sides do not translate each other, by their lengths."""

from collections.abc import Sequence

import numpy as np

# Short sentences vary freely in length, so a ratio counts these bytes on both sides.
_SLACK_BYTES = 12
_MOST_RATIO = 2.5
_LEAST_COPIED_WORDS = 4
_WINDOW, _MOST_SHIFT = 25, 4
# A stretch has slipped if its lengths agree this much better with lines further on.
_SLIPPED_SHARE, _LEAST_DISAGREEMENT = 0.55, 0.15


def misaligned(pairs: Sequence[tuple[str, str]]) -> list[int]:
    """The places of those far apart in length, left untranslated, or in a slipped stretch."""
    sizes = np.array([(len(source.encode()), len(target.encode())) for source, target in pairs])
    sources, targets = np.log(sizes + _SLACK_BYTES).T
    targets = targets - np.median(targets - sources)
    apart = np.abs(targets - sources)
    copied = np.array([s == t and s.count(" ") + 1 >= _LEAST_COPIED_WORDS for s, t in pairs])
    # A corrector is trained on pairs that are often the same.
    wrong = (apart > np.log(_MOST_RATIO)) | (copied & (copied.mean() < 0.2))
    if len(pairs) >= 2 * _WINDOW:
        here = _running_mean(apart)
        shifts = [shift for shift in range(-_MOST_SHIFT, _MOST_SHIFT + 1) if shift]
        best = np.min([_running_mean(np.abs(np.roll(targets, s) - sources)) for s in shifts], 0)
        wrong |= (best < _SLIPPED_SHARE * here) & (here > _LEAST_DISAGREEMENT)
    return np.flatnonzero(wrong).tolist()


def _running_mean(values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, _WINDOW // 2, mode="reflect")
    return np.convolve(padded, np.full(_WINDOW, 1 / _WINDOW), mode="valid")
