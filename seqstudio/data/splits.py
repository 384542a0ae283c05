"""Splitting examples at random while keeping related ones on the same side."""

from array import array
from collections.abc import Hashable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from seqstudio.core.errors import UserError

T = TypeVar("T")


class FoldSettings(Protocol):
    """The settings that choose a fold for cross-validation."""

    folds: int
    fold: int


class SplitSettings(FoldSettings, Protocol):
    """The settings that choose the held-out parts."""

    random_seed: int
    test_share: float
    validation_share: float


def related_groups(keys_by_example: Iterable[Iterable[Hashable]]) -> list[list[int]]:
    """Group the examples' indices: those that share a key, even through others, go together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_with_key: dict[Hashable, int] = {}
    sources, targets, count = array("i"), array("i"), 0
    for index, keys in enumerate(keys_by_example):
        count += 1
        for key in keys:
            if (first := first_with_key.setdefault(key, index)) != index:
                sources.append(index)
                targets.append(first)
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(count, count))
    groups: dict[int, list[int]] = {}
    for index, component in enumerate(connected_components(graph, directed=False)[1].tolist()):
        groups.setdefault(component, []).append(index)
    return list(groups.values())


def one_fold(items: Sequence[T], settings: FoldSettings) -> Sequence[T]:
    """The items of the chosen fold, taken at a stride so that sorted classes are spread evenly."""
    if len(items) < settings.folds:
        raise UserError(f"There is too little data for {settings.folds} folds. Use fewer.")
    return items[settings.fold :: settings.folds]


def split_groups(
    examples: Sequence[T], groups: Sequence[list[int]], settings: SplitSettings, most: int
) -> tuple[list[T], list[T], list[T]]:
    """Training, validation and test examples. Needs three groups; holds out about `most` each."""
    order = np.random.default_rng(settings.random_seed).permutation(len(groups)).tolist()
    # The largest group always trains, so that it cannot swallow a held-out part.
    largest = max(order, key=lambda index: len(groups[index]))
    order.remove(largest)

    def members(chosen: Iterable[int]) -> list[T]:
        return [examples[index] for group in chosen for index in groups[group]]

    def hold_out(share: float, groups_to_leave: int) -> list[T]:
        wanted = min(most, max(1, round(share * len(examples))))
        part: list[T] = []
        while len(part) < wanted and len(order) > groups_to_leave:
            part += members([order.pop()])
        return part

    test = hold_out(settings.test_share, groups_to_leave=1)
    if settings.folds:
        fold = set(one_fold(order, settings))
        validation = members(sorted(fold))
        order = [group for group in order if group not in fold]
    else:
        validation = hold_out(settings.validation_share, groups_to_leave=0)
    return members([largest, *order]), validation, test
