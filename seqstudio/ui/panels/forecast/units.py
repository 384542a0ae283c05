"""How a series' numbers are written: their decimals, and the % sign of a share."""

import numpy as np

from seqstudio.data.tables.series import Series
from seqstudio.tasks.forecast.planning.outlook import in_percent
from seqstudio.ui.panels.forecast.entry import decimals_for, written

_RECENT_STEPS = 24


def max_decimals(series: Series, decimals: int) -> int:
    """No more than the recent history needs, so that a forecast near zero is not “3.973”."""
    recent = np.nan_to_num(series.values[-_RECENT_STEPS:])
    return min(decimals, decimals_for(recent)) if recent.any() else decimals


def with_unit(series: Series, value: float, decimals: int | None = None) -> str:
    """One of the series' values."""
    if in_percent(series) and np.isfinite(value):
        return f"{written(value, decimals)}%"
    return written(value, decimals)
