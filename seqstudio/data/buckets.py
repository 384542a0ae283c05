"""Batches of examples of about one length, in a few shapes."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from seqstudio.data.dataset import Batch

T = TypeVar("T")

# Each padded length costs a compilation, which only a large collection earns back.
_LEAST_EXAMPLES_FOR_BUCKETS = 5000
_QUANTILES = (0.5, 0.88, 1.0)


class Buckets(Generic[T]):
    """Examples grouped by length, which are served as padded batches.

    `rows` gives the batch size for a padded length; `fill` takes examples, rows and length.
    """

    def __init__(
        self,
        examples: Sequence[T],
        lengths: Sequence[int],
        rows: Callable[[int], int],
        fill: Callable[[Sequence[T], int, int], Batch],
    ) -> None:
        self._rows, self._fill = rows, fill
        quantiles = _QUANTILES if len(examples) >= _LEAST_EXAMPLES_FOR_BUCKETS else (1.0,)
        edges = np.unique(np.quantile(lengths, quantiles, method="higher"))
        self._buckets: dict[int, list[T]] = {int(edge): [] for edge in edges}
        for example, bucket in zip(examples, np.searchsorted(edges, lengths), strict=True):
            self._buckets[int(edges[bucket])].append(example)

    def __len__(self) -> int:
        return sum(map(self._batches_of, self._buckets))

    def shuffled(self, random: np.random.Generator) -> Iterator[Batch]:
        plan = [
            (chosen, length)
            for length, bucket in self._buckets.items()
            for chosen in np.array_split(random.permutation(len(bucket)), self._batches_of(length))
        ]
        for index in random.permutation(len(plan)):
            chosen, length = plan[index]
            examples = [self._buckets[length][row] for row in chosen]
            yield self._fill(examples, self._rows(length), length)

    def _batches_of(self, length: int) -> int:
        return math.ceil(len(self._buckets[length]) / self._rows(length))
