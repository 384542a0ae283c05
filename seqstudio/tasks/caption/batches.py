"""Batches of captions whose photos' features are read from disk as they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seqstudio.data.buckets import Buckets
from seqstudio.data.dataset import Batch
from seqstudio.models.vgg16 import FEATURES
from seqstudio.models.vocabulary import END, START


@dataclass(frozen=True)
class Example:
    features: Path
    tokens: list[int]


def caption_batches(examples: Sequence[Example], rows: int) -> Buckets[Example]:
    lengths = [len(example.tokens) + 1 for example in examples]
    return Buckets(examples, lengths, lambda _length: rows, _batch)


def _batch(examples: Sequence[Example], rows: int, length: int) -> Batch:
    features = np.zeros((rows, FEATURES), np.float32)
    tokens = np.zeros((rows, length + 1), np.int32)
    for row, example in enumerate(examples):
        features[row] = np.load(example.features)
        tokens[row, : len(example.tokens) + 2] = [START, *example.tokens, END]
    return features, tokens[:, :-1], tokens[:, 1:]
