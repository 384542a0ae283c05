"""Keeping forecasts to what a series can do: shares stay in bounds, and running totals rise."""

from dataclasses import replace

import numpy as np

from seqstudio.data.tables.series import Series
from seqstudio.tasks.forecast.results import POINT, Bands, Case, sort_bands

# Between the errors of any two steps of one forecast: a level that is off is off for all of them.
_ERROR_CORRELATION = 0.3


def increments(series: Series) -> Series:
    """What a running total gained in each step. After a gap, its mean gain over the gap."""
    known = np.flatnonzero(~np.isnan(series.values))
    gains = np.full(len(series.values), np.nan)
    gains[known[1:]] = np.diff(series.values[known]) / np.diff(known)
    gains[0] = gains[known[1]] if len(known) > 1 else 0
    return replace(series, values=gains, kind="amount", bounds=(-np.inf, np.inf))


def accumulated(case: Case, gains: Bands) -> Bands:
    """A running total's bands, from those of its increments."""
    points, widths = np.maximum(gains[POINT], 0), gains - gains[POINT]
    apart, together = np.hypot.accumulate(np.abs(widths), axis=1), np.cumsum(widths, axis=1)
    spread = np.hypot(
        np.sqrt(1 - _ERROR_CORRELATION) * apart, np.sqrt(_ERROR_CORRELATION) * together
    )
    last = np.flatnonzero(~np.isnan(case.series.values[: case.origin]))[-1]
    reached = case.series.values[last] + (case.origin - 1 - last) * points[0]
    return reached + np.cumsum(points) + np.sign(together) * spread


def within_bounds(case: Case, bands: Bands) -> Bands:
    """The bands inside the series' bounds and, for a running total, never falling."""
    (low, high), past = case.series.bounds, case.series.values[: case.origin]
    if case.series.kind == "running total":
        bands = np.maximum.accumulate(np.maximum(bands, past[~np.isnan(past)][-1]), axis=1)
    if np.isfinite(high - low):
        least, most = np.clip([np.nanmin(past), np.nanmax(past)], low, high)

        def eased(values: np.ndarray) -> np.ndarray:
            return -_levelled(-_levelled(values, most, high), -least, -low)

        # The far side moves with the point. Cut off at the bound, it would shrink to nothing.
        moved = eased(bands[POINT]) - bands[POINT]
        is_far = (bands - bands[POINT]) * moved > 0
        bands = np.where(is_far, bands + moved, eased(bands))
    return sort_bands(np.clip(bands, low, high))


def _levelled(values: np.ndarray, record: float, bound: float) -> np.ndarray:
    """The values, bent towards the bound from where they pass the highest so far."""
    room = bound - record
    beyond = room * np.tanh((values - record) / room) if room > 0 else 0
    return np.where(values > record, record + beyond, values)
