"""Batches of captions whose photos' features are read from disk as they are needed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seqstudio.core.task import Batch
from seqstudio.nn.vgg16 import FEATURES
from seqstudio.nn.vocabulary import END, START

# Each padded length costs a compilation, which only a large collection earns back.
_LEAST_CAPTIONS_FOR_BUCKETS = 5000
_BUCKET_QUANTILES = (0.5, 0.88, 1.0)


@dataclass(frozen=True)
class Example:
    features: Path
    tokens: list[int]


class CaptionBatches:
    def __init__(self, examples: Sequence[Example], rows: int) -> None:
        self._rows = rows
        lengths = np.array([len(example.tokens) + 1 for example in examples])
        quantiles = _BUCKET_QUANTILES if len(examples) >= _LEAST_CAPTIONS_FOR_BUCKETS else (1.0,)
        edges = np.unique(np.quantile(lengths, quantiles, method="higher"))
        self._buckets: dict[int, list[Example]] = {int(edge): [] for edge in edges}
        for example, bucket in zip(examples, np.searchsorted(edges, lengths), strict=True):
            self._buckets[int(edges[bucket])].append(example)

    def __len__(self) -> int:
        return sum(math.ceil(len(bucket) / self._rows) for bucket in self._buckets.values())

    def shuffled(self, random: np.random.Generator) -> Iterator[Batch]:
        plan = []
        for length, bucket in self._buckets.items():
            order = random.permutation(len(bucket))
            for chosen in np.array_split(order, math.ceil(len(bucket) / self._rows)):
                plan.append(([bucket[index] for index in chosen], length))
        for index in random.permutation(len(plan)):
            yield self._batch(*plan[index])

    def _batch(self, examples: Sequence[Example], length: int) -> Batch:
        features = np.zeros((self._rows, FEATURES), np.float32)
        tokens = np.zeros((self._rows, length + 1), np.int32)
        for row, example in enumerate(examples):
            features[row] = np.load(example.features)
            tokens[row, : len(example.tokens) + 2] = [START, *example.tokens, END]
        return features, tokens[:, :-1], tokens[:, 1:]
