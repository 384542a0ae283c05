"""Splitting examples at random while keeping related ones on the same side."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.training.settings import NetworkSettings, TrainSettings

T = TypeVar("T")


def related_groups(keys_by_example: Iterable[Iterable[Hashable]]) -> list[list[int]]:
    """Group the examples' indices: those that share a key, even through others, go together."""
    leader: list[int] = []
    first_with_key: dict[Hashable, int] = {}

    def root(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    for index, keys in enumerate(keys_by_example):
        leader.append(index)
        for key in keys:
            low, high = sorted((root(index), root(first_with_key.setdefault(key, index))))
            leader[high] = low
    groups: dict[int, list[int]] = {}
    for index in range(len(leader)):
        groups.setdefault(root(index), []).append(index)
    return list(groups.values())


def one_fold(items: Sequence[T], settings: TrainSettings) -> Sequence[T]:
    """Every so manyth, so that items in order of class give each fold its share of each."""
    if len(items) < settings.folds:
        raise UserError(f"There is too little data for {settings.folds} folds. Use fewer.")
    return items[settings.fold :: settings.folds]


def split_groups(
    examples: Sequence[T], groups: Sequence[list[int]], settings: NetworkSettings, most: int
) -> tuple[list[T], list[T], list[T]]:
    """Training, validation and test examples. Needs three groups; holds out about `most` each."""
    order = np.random.default_rng(settings.random_seed).permutation(len(groups)).tolist()
    # The largest group always trains, so that it cannot swallow a held-out part.
    largest = max(order, key=lambda index: len(groups[index]))
    order.remove(largest)
    held_out: list[list[T]] = []
    for share, spare in ((settings.test_share, 1), (settings.validation_share, 0)):
        wanted = min(most, max(1, round(share * len(examples))))
        part: list[T] = []
        if settings.folds and not spare:
            chosen = set(one_fold(order, settings))
            part = [examples[index] for group in sorted(chosen) for index in groups[group]]
            order, wanted = [group for group in order if group not in chosen], 0
        while len(part) < wanted and len(order) > spare:
            part += (examples[index] for index in groups[order.pop()])
        held_out.append(part)
    train = [examples[index] for group in (largest, *order) for index in groups[group]]
    return train, held_out[1], held_out[0]
