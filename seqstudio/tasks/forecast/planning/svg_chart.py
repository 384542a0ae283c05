"""The shapes of a chart on a web page, in a box that stretches to the page's width."""

import math
from dataclasses import dataclass

import numpy as np

from seqstudio.tasks.forecast.planning.outlook import Curves, tick_decimals

_BOX, _MIDNIGHT = 1000, " 00:00"
_SUFFIXES = ((1e12, "tn"), (1e9, "bn"), (1e6, "m"))


@dataclass(frozen=True)
class Chart:
    """SVG paths in a box of 1000 by 1000, and marks placed in percent from its top left."""

    actual: str
    plan: str
    band: str
    model: str
    set_aside: list[tuple[float, float]]
    today: float
    """Where the forecast starts."""
    values: list[tuple[float, str]]
    times: list[tuple[float, str]]


def draw_chart(curves: Curves, tight: bool = False) -> Chart:
    """The chart of these curves. A `tight` one fills its box, and is meant to have no axes."""
    ticks, count = curves.ticks(), len(curves.times)
    bottom, top = ticks[0], ticks[-1]
    if tight:
        shown = np.concatenate([curves.actual, curves.low, curves.high])
        if np.nanmax(shown) > np.nanmin(shown):
            bottom, top = np.nanmin(shown), np.nanmax(shown)
    across = np.linspace(0, _BOX, count) if count > 1 else np.array([_BOX / 2])
    first = curves.first_ahead

    def down(values: np.ndarray) -> np.ndarray:
        return _BOX * (top - values) / (top - bottom)

    low, high = down(curves.joined(curves.low)), down(curves.joined(curves.high))
    ahead = ~np.isnan(low)
    outline = (
        np.append(across[ahead], across[ahead][::-1]),
        np.append(high[ahead], low[ahead][::-1]),
    )
    labelled = range(first % curves.stride, count, curves.stride)
    titles = [curves.times[index].title for index in labelled]
    if all(each.endswith(_MIDNIGHT) for each in titles):
        titles = [each.removesuffix(_MIDNIGHT) for each in titles]
    aside = zip(across, down(curves.set_aside), strict=True)
    return Chart(
        actual=_path(across, down(curves.actual)),
        plan=_path(across, down(curves.joined(curves.plan))),
        band=_path(*outline) + "Z",
        model=_path(across, down(curves.joined(curves.model))),
        set_aside=[(_percent(x), _percent(y)) for x, y in aside if not np.isnan(y)],
        today=_percent(across[max(first - 1, 0)]),
        values=list(zip(map(_percent, down(ticks)), _tick_labels(ticks), strict=True)),
        times=list(zip(map(_percent, across[labelled]), titles, strict=True)),
    )


def _percent(place: float) -> float:
    return round(float(100 * place / _BOX), 1)


def _path(across: np.ndarray, down: np.ndarray) -> str:
    """A line that breaks at missing values. A point that stands alone becomes a dot."""
    pieces, drawing = [], False
    for x, y in zip(across.tolist(), down.tolist(), strict=True):
        if not math.isnan(y):
            point = f"{round(x, 1):g},{y:.0f}"
            pieces.append(f" {point}" if drawing else f"M{point}L{point}")
        drawing = not math.isnan(y)
    return "".join(pieces)


def _tick_labels(ticks: np.ndarray) -> list[str]:
    step = ticks[1] - ticks[0]
    size = min(np.abs(ticks).max(), 10 * step)
    unit, suffix = next((each for each in _SUFFIXES if size > each[0]), (1, ""))
    places = tick_decimals(step / unit)
    return [f"{tick / unit:,.{places}f}{suffix}" if tick else "0" for tick in ticks]
