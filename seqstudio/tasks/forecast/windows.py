"""Cutting series into scaled windows for a network."""

import hashlib
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from seqstudio.readers.tables.series import Series
from seqstudio.tasks.forecast.settings import MAX_HORIZON

SHAPE_FILE = "series.json"
# One wild value must not decide a whole update.
_WILDEST = 20


class Seen(BaseModel):
    """The stretch of a series that shaped the weights, in calendar positions."""

    name: str
    first: int
    until: int
    opening: str
    """A hash of its first values, by which it is known under any name."""

    @classmethod
    def of(cls, series: Series) -> "Seen":
        until = series.first + len(series.values)
        return cls(
            name=series.name, first=series.first, until=until, opening=_opening(series.values)
        )

    def reach(self, series: Series, dated: bool) -> int:
        """How many of `series`' first values may have been seen."""
        start = self.first - series.first
        if start >= len(series.values):
            return 0
        same = start >= 0 and _opening(series.values[start:]) == self.opening
        # Under its own name and dates it is the same series, even if figures were revised.
        return (
            max(0, self.until - series.first) if same or (dated and series.name == self.name) else 0
        )


def _opening(values: np.ndarray) -> str:
    return hashlib.sha256(values[:12].tobytes()).hexdigest()[:16]


class Shape(BaseModel):
    """What a trained forecaster remembers of its data."""

    window: int = Field(ge=2, le=2000)
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    season: int = Field(ge=1)
    step: str
    seen: list[Seen]


def scaled(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row on its own scale, so that one network serves any level; its centre; its unit."""
    centre = windows.mean(axis=1, keepdims=True)
    unit = np.abs(windows - centre).mean(axis=1, keepdims=True) + 1e-3 * np.abs(centre)
    inputs = np.divide(windows - centre, unit, out=np.zeros_like(windows), where=unit > 0)
    return inputs.clip(-_WILDEST, _WILDEST).astype(np.float32), centre, unit


def past(values: np.ndarray, origins: np.ndarray, length: int) -> np.ndarray:
    """The `length` values before each origin. A gap is filled from before, never from after."""
    latest_known = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    return values[latest_known][np.maximum(origins[:, None] - length + np.arange(length), 0)]


def future(values: np.ndarray, origins: np.ndarray, length: int) -> np.ndarray:
    """The `length` values from each origin on, NaN beyond the end."""
    return np.append(values, np.nan)[np.minimum(origins[:, None] + np.arange(length), len(values))]


def examples(
    series: Sequence[Series], shape: Shape, most: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Up to about `most` windows, each with its targets and which of those are known."""
    origins = [_origins(each, shape) for each in series]
    share = min(1.0, most / sum(map(len, origins)))
    windows, targets = [], []
    for each, own in zip(series, origins, strict=True):
        chosen = random.permutation(own)[: int(np.ceil(len(own) * share))]
        windows.append(past(each.values, chosen, shape.window))
        targets.append(future(each.values, chosen, shape.horizon))
    inputs, centre, unit = scaled(np.concatenate(windows))
    ahead = np.concatenate(targets) - centre
    known = ~np.isnan(ahead)
    wanted = np.divide(ahead, unit, out=np.zeros_like(ahead), where=known & (unit > 0))
    return inputs, wanted.clip(-_WILDEST, _WILDEST).astype(np.float32), known.astype(np.float32)


def count_examples(series: Sequence[Series], shape: Shape) -> int:
    return sum(len(_origins(each, shape)) for each in series)


def _origins(series: Series, shape: Shape) -> np.ndarray:
    first = series.scored_from or min(shape.window, len(series.values) // 2)
    return first + np.flatnonzero(~np.isnan(series.values[first:]))
