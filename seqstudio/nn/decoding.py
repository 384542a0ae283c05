"""Choosing tokens from a network's scores: the one sampler and the one beam search."""

from collections.abc import Callable
from itertools import count

import numpy as np

from seqstudio.nn.vocabulary import END, START

Advance = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes each row's latest token, and the row of the previous call that it continues.

Returns log-probabilities, (rows, vocabulary). At the first call there is one row an input.
"""


def sample(logits: np.ndarray, temperature: float, random: np.random.Generator) -> int:
    """Draw a token that stands for text. Temperature 0 takes the likeliest."""
    scores = logits[END + 1 :].astype(np.float64)
    # Adding Gumbel noise and taking the largest is a draw from the softmax.
    return END + 1 + int(np.argmax(scores + temperature * random.gumbel(size=len(scores))))


def beam_search(
    advance: Advance, limits: np.ndarray, width: int, length_penalty: float, no_repeat: int
) -> list[list[int]]:
    """The best token sequence for each input, from 1 to its entry in `limits` tokens long.

    A sequence scores its log-probability over `length ** length_penalty`, and never holds the
    same `no_repeat` tokens in a row twice, which is what stops loops.
    """
    best: list[list[int]] = [[] for _ in limits]
    best_score = np.full(len(limits), -np.inf)
    alive = parents = np.arange(len(limits))
    tokens = np.full((len(limits), 1), START, np.int32)
    scores = np.zeros((len(limits), 1), np.float32)
    for length in count(1):
        if not len(alive):
            break
        step = np.array(advance(tokens[:, -1], parents.astype(np.int32)))
        _forbid_repeats(step, tokens, no_repeat)
        beams, size = scores.shape[1], step.shape[1]
        totals = scores[:, :, None] + step.reshape(len(alive), beams, size)
        scale = length**length_penalty

        if length > 1:
            endings = totals[:, :, END] / scale
            for row in np.flatnonzero(endings.max(axis=1) > best_score[alive]):
                beam = endings[row].argmax()
                best_score[alive[row]] = endings[row, beam]
                best[alive[row]] = tokens[row * beams + beam, 1:].tolist()

        totals[:, :, : END + 1] = -np.inf
        flat = totals.reshape(len(alive), -1)
        kept = min(width, flat.shape[1])
        chosen = np.argpartition(flat, -kept, axis=1)[:, -kept:]
        scores = np.take_along_axis(flat, chosen, axis=1)
        going = (length <= limits[alive]) & (scores.max(axis=1) / scale > best_score[alive])
        parents = (np.arange(len(alive))[:, None] * beams + chosen // size)[going].ravel()
        tokens = np.column_stack([tokens[parents], (chosen % size)[going].ravel().astype(np.int32)])
        alive, scores = alive[going], scores[going]
    return best


def _forbid_repeats(step: np.ndarray, tokens: np.ndarray, run: int) -> None:
    if tokens.shape[1] <= run:
        return
    windows = np.lib.stride_tricks.sliding_window_view(tokens, run, axis=1)
    rows, starts = np.nonzero((windows[:, :, :-1] == tokens[:, None, 1 - run :]).all(axis=2))
    step[rows, windows[rows, starts, -1]] = -np.inf
