"""Spreading the user's overrides over the series and steps that they cover."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MAX_ROUNDS = 200
_TOLERANCE = 1e-9


class Target(NamedTuple):
    """What a block of series and steps must add up to."""

    series: np.ndarray
    steps: range
    total: float
    is_remainder: bool = False
    """Whether it is what is left after what has happened, and so not a figure that was typed."""

    def lies_within(self, other: "Target") -> bool:
        """Whether it covers a part of the other's block, and not all of it."""
        inside = other.steps.start <= self.steps.start and self.steps.stop <= other.steps.stop
        smaller = len(self.series) * len(self.steps) < len(other.series) * len(other.steps)
        return inside and smaller and bool(np.isin(self.series, other.series).all())


def apply_targets(
    points: np.ndarray, targets: Sequence[Target], bounds: np.ndarray
) -> tuple[np.ndarray, list[bool]]:
    """The points, (series, steps), scaled to meet the targets; and whether each target was met.

    `bounds` has each series' least and greatest value.
    A target leaves alone the cells of those within it. Targets that cross, like a region's and a
    product's, are met in turn until all hold: iterative proportional fitting.
    """
    points = points.copy()
    narrowest_first = sorted(targets, key=lambda each: len(each.series) * len(each.steps))
    free = [_free_cells(target, targets) for target in narrowest_first]
    for _ in range(_MAX_ROUNDS):
        moved = False
        for target, own in zip(narrowest_first, free, strict=True):
            moved |= _meet(points, target, own, bounds)
        if not moved:
            break
    return points, [
        _is_met(_block(points, each), each.total, 1000 * _TOLERANCE) for each in targets
    ]


def _block(points: np.ndarray, target: Target) -> np.ndarray:
    return points[target.series, target.steps.start : target.steps.stop]


def _is_met(block: np.ndarray, total: float, tolerance: float = _TOLERANCE) -> bool:
    return bool(abs(block.sum() - total) <= tolerance * (np.abs(block).sum() + abs(total)))


def _free_cells(target: Target, targets: Sequence[Target]) -> np.ndarray:
    free, offset = np.ones((len(target.series), len(target.steps)), bool), target.steps.start
    for inner in targets if free.size > 1 else ():
        if inner.lies_within(target):
            rows = np.isin(target.series, inner.series)
            free[rows, inner.steps.start - offset : inner.steps.stop - offset] = False
    return free


def _meet(points: np.ndarray, target: Target, free: np.ndarray, bounds: np.ndarray) -> bool:
    """Share out what the block lacks, by the size of its free cells. Returns whether any moved."""
    block = _block(points, target)
    if _is_met(block, target.total) or not free.any():
        return False
    sizes = np.abs(block) * free
    shares = sizes / sizes.sum() if sizes.any() else free / free.sum()
    moved = block + shares * (target.total - block.sum())
    # A single cell is whatever the user says, such as a month of returns.
    if block.size > 1 or target.is_remainder:
        moved = np.where(free, moved.clip(*bounds[target.series].T[..., None]), block)
    points[target.series, target.steps.start : target.steps.stop] = moved
    return not np.array_equal(moved, block)
