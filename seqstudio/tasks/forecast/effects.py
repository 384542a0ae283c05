"""How much covariates that are known ahead, such as promotions, move a series."""

import numpy as np
import pandas as pd

from seqstudio.data.tables.series import interpolated, varies
from seqstudio.tasks.forecast.results import Case

_LEAST_LEVEL_STEPS = 13
_VALUES_PER_EFFECT = 4
# An effect is believed in part from this many standard errors on.
_STANDING_OUT = 1.5


def effects(case: Case, values: np.ndarray, season: int) -> np.ndarray:
    """Their sum at each step of `values`, which end at the origin, and of the horizon.

    The regression compares each step with those round it and with its place in the season, so
    that a covariate gets no credit for the trend or the season.
    """
    length, stop = len(values), case.origin + case.horizon
    start = case.origin - length
    columns = [c.as_of(case.origin, start, stop) for c in case.series.covariates if c.lead]
    inputs = np.array([_filled(each, length) for each in columns if varies(each[:length])]).T
    known = ~np.isnan(case.series.values[start : case.origin])
    if not inputs.size or known.sum() < _VALUES_PER_EFFECT * (inputs.shape[1] + 2):
        return np.zeros(length + case.horizon)
    inputs = (inputs - inputs[:length].mean(axis=0)) / np.ptp(inputs[:length], axis=0)
    frame = pd.DataFrame(np.column_stack([values, inputs[:length]]))
    frame -= frame.rolling(max(min(season, 26), _LEAST_LEVEL_STEPS), 1, center=True).mean()
    freedom = known.sum() - inputs.shape[1]
    if season > 1 and length >= 2 * season:
        frame -= frame.groupby(np.arange(length) % season).transform("mean")
        freedom -= season
    outcome, design = frame.to_numpy()[known, 0], frame.to_numpy()[known, 1:]
    # A touch of ridge, for columns that say the same, or nothing that the season does not.
    inverse = np.linalg.inv(design.T @ design + 1e-2 * np.eye(design.shape[1]))
    sizes = inverse @ design.T @ outcome
    doubt = np.sum((outcome - design @ sizes) ** 2) / max(freedom, 1) * np.diag(inverse)
    if design.shape[1] > 1:
        # Columns that overlap, like the words of one column, are only sure as a whole.
        doubt = np.minimum(doubt, doubt / np.diag(inverse) / (np.sum(design**2, axis=0) + 1e-2))
    credit = np.clip(1 - _STANDING_OUT**2 * doubt / np.maximum(sizes**2, 1e-300), 0, 1)
    return inputs @ (sizes * credit)


def _filled(values: np.ndarray, length: int) -> np.ndarray:
    """Where the plan runs out, a covariate is taken to be as it usually was of late."""
    past = interpolated(values[:length])
    usual = np.median(past[-2 * _LEAST_LEVEL_STEPS :])
    return np.append(past, np.nan_to_num(values[length:], nan=usual))
