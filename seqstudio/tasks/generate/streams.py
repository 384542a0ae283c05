"""Tokens as batches of windows, for training and for scoring."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from seqstudio.data.dataset import Batch
from seqstudio.models.vocabulary import PAD

_LEAST_STEPS_PER_EPOCH = 8
_MOST_SCORED_STREAMS = 32
# More than this are seen too few times for a model to learn their order.
_MOST_SHUFFLED = 200_000


class Stream:
    """`encoded` holds the tokens of each piece of a text, or of each example."""

    def __init__(self, encoded: Iterable[list[int]]) -> None:
        self._ends: list[int] = []

        def each_token() -> Iterator[int]:
            for piece in encoded:
                self._ends.append(len(piece) + (self._ends[-1] if self._ends else 0))
                yield from piece

        self.tokens = np.fromiter(each_token(), np.int32)

    def shape(self, rows: int, context: int) -> tuple[int, int, int]:
        """Steps in an epoch, rows and context. The last two shrink to fit a short text."""
        per_step = max(2, len(self.tokens) // _LEAST_STEPS_PER_EPOCH)
        context = min(context, per_step)
        rows = max(1, min(rows, per_step // context))
        return max(1, len(self.tokens) // (rows * context)), rows, context

    def epoch(
        self, shape: tuple[int, int, int], shuffled: bool, random: np.random.Generator
    ) -> Iterator[Batch]:
        """Each row reads on from where it stopped, so the state carries across windows."""
        (steps, rows, context), tokens = shape, self.tokens
        if shuffled and len(self._ends) <= _MOST_SHUFFLED:
            pieces = np.split(tokens, self._ends[:-1])
            tokens = np.concatenate([pieces[place] for place in random.permutation(len(pieces))])
        starts = random.integers(len(tokens)) + np.arange(rows)[:, None] * steps * context
        for step in range(steps):
            window = tokens[(starts + step * context + np.arange(context + 1)) % len(tokens)]
            yield window[:, :-1], window[:, 1:]

    def scored(self, first: int, context: int, least: int = 0) -> list[Batch]:
        """Batches in which every token is a target exactly once. `first` comes before them.

        Rows run side by side, each of at least `least` tokens. With none there is one row.
        """
        count = len(self.tokens)
        rows = max(1, min(_MOST_SCORED_STREAMS, count // least)) if least else 1
        context = min(context, math.ceil(count / rows))
        length = math.ceil(count / rows / context) * context
        padded = np.full(rows * length + 1, PAD, np.int32)
        padded[0], padded[1 : count + 1] = first, self.tokens
        inputs, targets = padded[:-1].reshape(rows, -1), padded[1:].reshape(rows, -1)
        return [
            (inputs[:, start : start + context], targets[:, start : start + context])
            for start in range(0, length, context)
        ]
