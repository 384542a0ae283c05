"""A native Excel chart of history, forecast and band."""

import math
from datetime import datetime
from typing import Any

import numpy as np

from seqstudio.data.tables.series import interpolated
from seqstudio.tasks.forecast.planning.outlook import Curves, tick_decimals
from seqstudio.tasks.forecast.planning.worksheet import (
    ACCENT,
    MUTED,
    PAGE_WIDTHS,
    RULE,
    Worksheet,
    date_and_format,
    number_format,
)

CHART_ROWS = 17
_ROW_PIXELS, _CHARACTER_PIXELS = 20, 7
_FONT = {"color": MUTED, "size": 9}
_DAY_ZERO, _SHORTEST_MONTH = datetime(1899, 12, 30), 28
_NO_BORDER = {"border": {"none": True}}
_LOOKS: dict[str, dict[str, Any]] = {
    "Likely from": {"fill": {"none": True}} | _NO_BORDER,
    "Likely range": {"fill": {"color": ACCENT, "transparency": 80}} | _NO_BORDER,
    "What happened": {"line": {"color": MUTED, "width": 1.25}},
    "Expected": {"line": {"color": ACCENT, "width": 2}},
    "Model": {"line": {"color": "#d06a00", "width": 1.25, "dash_type": "dash"}},
}


def native_chart(name: str, curves: Curves, points: Worksheet) -> Any:
    """Lines over the band, which is an area stacked on an unseen one. `points` gets their data."""
    columns = {title: values.tolist() for title, values in _columns(curves).items()}
    axis, categories = _time_axis(curves)
    times = curves.times if axis.get("date_axis") else categories
    rows = list(zip(times, *columns.values(), strict=True))
    points.sheet.set_column(0, len(columns), PAGE_WIDTHS[0])
    points.add_headings([name, *columns], rows)
    first, last = points.line, points.line + len(rows) - 1
    for row in rows:
        points.add_row(row)
    points.line += 1
    areas = points.book.add_chart({"type": "area", "subtype": "stacked"})
    lines = points.book.add_chart({"type": "line"})
    for column, (title, values) in enumerate(columns.items(), 1):
        series = {
            "name": title,
            "categories": [points.sheet.name, first, 0, last, 0],
            "values": [points.sheet.name, first, column, last, column],
            # Previews show these copies, as they do not read the cells.
            "categories_data": categories,
            "values_data": [None if math.isnan(each) else each for each in values],
        }
        (lines if "line" in _LOOKS[title] else areas).add_series(series | _LOOKS[title])
    areas.combine(lines)
    areas.set_x_axis({"num_font": _FONT, "line": {"color": RULE}, "label_position": "low"} | axis)
    areas.set_y_axis(_value_axis(curves.ticks()))
    areas.set_legend({"position": "bottom", "delete_series": [0], "font": _FONT})
    areas.set_title({"none": True})
    areas.set_chartarea(_NO_BORDER)
    height = _ROW_PIXELS * (CHART_ROWS - 1)
    areas.set_size({"width": _CHARACTER_PIXELS * sum(PAGE_WIDTHS), "height": height})
    return areas


def _columns(curves: Curves) -> dict[str, np.ndarray]:
    # An area cannot have gaps, so the band runs along the history, with no width.
    ahead = ~np.isnan(curves.plan)
    columns = {
        "Likely from": interpolated(np.where(ahead, curves.low, curves.actual)),
        "Likely range": np.where(ahead, curves.high - curves.low, 0),
        "What happened": curves.actual,
        "Expected": curves.joined(curves.plan),
    }
    if not np.isnan(curves.model).all():
        columns["Model"] = curves.joined(curves.model)
    return columns


def _time_axis(curves: Curves) -> tuple[dict[str, Any], list[Any]]:
    """The axis, and its points: day numbers or else, as a date axis knows no hours, titles."""
    dated = [each for time in curves.times if (each := date_and_format(time))]
    days = [(date - _DAY_ZERO).days for date, _ in dated]
    if len(days) < max(len(curves.times), 2) or len(set(days)) < len(days):
        slanted = _FONT | {"rotation": -30}
        axis = {"interval_unit": curves.stride, "interval_tick": curves.stride, "num_font": slanted}
        return axis, [each.title for each in curves.times]
    apart = np.diff(days)
    in_months = apart.min() >= _SHORTEST_MONTH
    unit = round(curves.stride * apart.mean() / (365.25 / 12 if in_months else 1))
    layout = "yyyy" if apart.min() >= 365 else "mmm yyyy" if in_months else "d mmm yyyy"
    axis = {"date_axis": True, "num_format": layout, "major_unit": unit}
    return axis | {"major_unit_type": "months" if in_months else "days"}, days


def _value_axis(ticks: np.ndarray) -> dict[str, Any]:
    step = float(ticks[1] - ticks[0])
    return {
        "num_font": _FONT,
        "num_format": number_format(tick_decimals(step)),
        "line": {"none": True},
        "min": float(ticks[0]),
        "max": float(ticks[-1]),
        "major_unit": step,
        "major_gridlines": {"visible": True, "line": {"color": RULE}},
    }
