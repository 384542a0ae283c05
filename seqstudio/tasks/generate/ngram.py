"""The baseline: an interpolated Kneser-Ney model of characters, which only counts."""

import numpy as np

from seqstudio.core.jobs import Monitor

ORDER = 6
MOST_CHARACTERS = 3_000_000
_DISCOUNT = 0.85
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def ngram_nats(train: str, test: str, monitor: Monitor) -> float:
    """The total loss on `test`, from the counts in the end of `train`."""
    seen, asked = (_codes(text) for text in (train[-MOST_CHARACTERS:], test))
    chances = np.full(len(asked), 1 / (len(np.unique(seen)) + 1))
    contexts = np.zeros_like(seen), np.zeros_like(asked)
    for order in range(1, ORDER + 1):
        monitor.check()
        runs = contexts[0] * _MIXER + seen, contexts[1] * _MIXER + asked
        counted = np.arange(len(seen))
        if order < ORDER:  # A shorter run counts once for each character that it has followed.
            _, counted = np.unique(runs[0] * _MIXER + _before(seen, order), return_index=True)
        kinds, first, counts = np.unique(runs[0][counted], return_index=True, return_counts=True)
        openings, owner, followers = np.unique(
            contexts[0][counted][first], return_inverse=True, return_counts=True
        )
        totals = _look_up(openings, np.bincount(owner, counts), contexts[1])
        own = np.maximum(_look_up(kinds, counts, runs[1]) - _DISCOUNT, 0)
        spare = _DISCOUNT * _look_up(openings, followers, contexts[1])
        chances = np.where(totals > 0, (own + spare * chances) / np.maximum(totals, 1), chances)
        contexts = _before(runs[0], 1), _before(runs[1], 1)
    return float(-np.log(chances).sum())


def _codes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4").astype(np.uint64) + np.uint64(
        1
    )


def _before(values: np.ndarray, steps: int) -> np.ndarray:
    return np.concatenate([np.zeros(steps, values.dtype), values])[: len(values)]


def _look_up(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, values[places], 0)
