"""Choosing tokens from a network's scores: the one sampler and the one beam search."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.models.vocabulary import END, PAD, START

Advance = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes each row's latest token, and the row of the previous call that it continues.

Returns log-probabilities, (rows, vocabulary). At the first call there is one row an input.
"""


class Scored(NamedTuple):
    """A sequence that a search found, with its score."""

    tokens: list[int]
    score: float


def sample(
    logits: np.ndarray,
    temperature: float,
    random: np.random.Generator,
    top_k: int = 0,
    top_p: float = 1.0,
) -> int:
    """Draw a token that stands for text. Temperature 0 takes the likeliest."""
    scores = logits[END + 1 :].astype(np.float64)
    if not temperature:
        return END + 1 + int(scores.argmax())
    kept = (
        np.argpartition(-scores, top_k)[:top_k]
        if 0 < top_k < len(scores)
        else np.arange(len(scores))
    )
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    running = np.exp((scores[kept] - scores[kept[0]]) / temperature).cumsum()
    # The token that crosses `top_p` is the last one in.
    mass = running[min(np.searchsorted(running, top_p * running[-1]), len(kept) - 1)]
    return END + 1 + int(kept[np.searchsorted(running, random.random() * mass)])


def beam_search(
    advance: Advance,
    limits: np.ndarray,
    width: int,
    length_penalty: float,
    no_repeat: int,
    keep: int = 1,
) -> list[list[Scored]]:
    """The `keep` best token sequences for each input, from 1 to its entry in `limits` tokens long.

    A sequence scores its log-probability over `length ** length_penalty`, and never holds the
    same `no_repeat` tokens in a row twice, which is what stops loops.
    """
    best: list[list[tuple[float, list[int]]]] = [[] for _ in limits]
    to_beat = np.full(len(limits), -np.inf)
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
            for row, beam in np.argwhere(endings > to_beat[alive, None]):
                own = best[alive[row]]
                own.append((-endings[row, beam], tokens[row * beams + beam, 1:].tolist()))
                own[:] = sorted(own)[:keep]
                if len(own) == keep:
                    to_beat[alive[row]] = -own[-1][0]

        totals[:, :, : END + 1] = -np.inf
        flat = totals.reshape(len(alive), -1)
        kept = min(width, flat.shape[1])
        chosen = np.argpartition(flat, -kept, axis=1)[:, -kept:]
        scores = np.take_along_axis(flat, chosen, axis=1)
        going = (length <= limits[alive]) & (scores.max(axis=1) / scale > to_beat[alive])
        parents = (np.arange(len(alive))[:, None] * beams + chosen // size)[going].ravel()
        tokens = np.column_stack([tokens[parents], (chosen % size)[going].ravel().astype(np.int32)])
        alive, scores = alive[going], scores[going]
    return [
        [Scored(tokens, -float(cost)) for cost, tokens in own] or [Scored([], -np.inf)]
        for own in best
    ]


def search_graphs(
    begin: Callable[..., Sequence[np.ndarray]],
    step: Callable[..., Sequence[np.ndarray]],
    inputs: np.ndarray,
    limits: np.ndarray,
    monitor: Monitor,
    *,
    width: int,
    length_penalty: float,
    no_repeat: int,
    keep: int = 1,
) -> list[list[Scored]]:
    """`beam_search` over a decoder's two graphs.

    `begin(inputs)` returns the cache, as arrays with a row for each input.
    `step(tokens, *cache)` returns the logits, and then the new cache.
    """
    cache = begin(inputs)

    def advance(tokens: np.ndarray, parents: np.ndarray) -> np.ndarray:
        nonlocal cache
        monitor.check()
        logits, *cache = step(np.ascontiguousarray(tokens), *(rows[parents] for rows in cache))
        return log_softmax(logits)

    return beam_search(advance, limits, width, length_penalty, no_repeat, keep)


def pad_sequences(sequences: Sequence[Sequence[int]]) -> np.ndarray:
    """The sequences as rows of one length, each with its end mark."""
    padded = np.full((len(sequences), max(map(len, sequences)) + 1), PAD, np.int32)
    for row, tokens in zip(padded, sequences, strict=True):
        row[: len(tokens) + 1] = [*tokens, END]
    return padded


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Log-probabilities along the last axis."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def _forbid_repeats(step: np.ndarray, tokens: np.ndarray, run: int) -> None:
    if tokens.shape[1] <= run:
        return
    windows = np.lib.stride_tricks.sliding_window_view(tokens, run, axis=1)
    rows, starts = np.nonzero((windows[:, :, :-1] == tokens[:, None, 1 - run :]).all(axis=2))
    step[rows, windows[rows, starts, -1]] = -np.inf
