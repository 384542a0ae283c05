"""Cutting series into scaled windows for a network."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from seqstudio.readers.tables.series import Series
from seqstudio.tasks.forecast.settings import MAX_HORIZON

SHAPE_FILE = "series.json"
# One wild value must not decide a whole update.
_WILDEST = 20


class Shape(BaseModel):
    """What a trained forecaster remembers of its data."""

    window: int = Field(ge=2, le=2000)
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    season: int = Field(ge=1)
    step: str
    seen_until: dict[str, int]
    """For each series, the calendar position after the last value that shaped the weights."""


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
