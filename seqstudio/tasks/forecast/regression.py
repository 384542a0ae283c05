"""A robust regression of one series on its drivers, beside a moving level and the seasons.

The level and the seasons take what they can explain, so a driver gets no credit for them. How
freely each may move is learned from the series, by MacKay's updates of the evidence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

_ROUNDS = 7
_MIN_KNOTS, _MAX_KNOTS, _STEPS_PER_KNOT = 48, 200, 40
_MAX_PHASES, _HARMONICS = 200, (1, 2)
_MAX_DENSE_CELLS = 200_000
# A value's weight halves at this many deviations from the fit, and soon falls to nothing.
_OUTLIER = 3
_DEVIATIONS_IN_A_MEDIAN = 1.4826
_MIN_NOISE = 1e-3
# Those weights make normal errors look smaller than they are.
_TRIMMING = 1.1
# With this share of zeros, a sale is no outlier.
_INTERMITTENT = 0.3
# Where there are zeros, logarithms are taken of the values plus this share of a usual one.
_OFFSET = 0.3
_FEW_VALUES, _STOCK_OUT = 60, 0.25
_MAX_LAG = 48
# The level may move by as much as the noise from one knot to the next, and no more.
_FIRST_LEVEL_PENALTY, _MIN_LEVEL_PENALTY = 30, 1
_MAX_PENALTY, _MIN_PENALTY = 1e6, 1e-6
_MAX_LOG = 20


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one series says of its terms' sizes: a normal likelihood, with the rest fitted."""

    precision: np.ndarray
    weighted: np.ndarray
    """The precision times the likeliest sizes."""
    prior_variances: np.ndarray
    """As given, or as learned for a family."""
    proportional: bool
    unit: float
    """If it is not proportional, sizes are shares of this."""
    baseline: np.ndarray
    """The fitted level and seasons."""
    loss: float
    """The logarithm of the typical error, to compare a proportional fit with one that is not."""

    def posterior(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sizes and their covariance, given a normal prior for each."""
        covariance = np.linalg.inv(self.precision + np.diag(1 / variances))
        return covariance @ (self.weighted + means / variances), covariance

    def with_part(self, part: "Evidence", among: np.ndarray) -> "Evidence":
        """`part` for the terms that it was fitted on alone, and this evidence for the others."""
        own, rest = np.ix_(among, among), np.ix_(~among, ~among)
        precision, weighted = np.zeros_like(self.precision), self.weighted.copy()
        shared, priors = self.precision[np.ix_(among, ~among)], self.prior_variances.copy()
        gain = np.linalg.solve(self.precision[own] + np.diag(1 / priors[among]), shared).T
        precision[rest] = self.precision[rest] - gain @ shared
        weighted[~among] -= gain @ self.weighted[among]
        precision[own], weighted[among] = part.precision, part.weighted
        priors[among] = part.prior_variances
        return replace(part, precision=precision, weighted=weighted, prior_variances=priors)


class _Block(NamedTuple):
    """Coefficients that share a learned penalty."""

    columns: np.ndarray
    shape: np.ndarray
    rank: int
    least: float


def fit(
    values: np.ndarray,
    inputs: np.ndarray,
    prior_variances: np.ndarray,
    families: Sequence[str],
    phases: Mapping[int, np.ndarray],
    trusted: np.ndarray,
    proportional: bool,
) -> Evidence:
    """Regress values, NaN where missing, on (steps, terms) inputs.

    `phases` gives each step's place in each season. A `trusted` step is never an outlier.
    """
    known = ~np.isnan(values)
    outcome, count = values[known], inputs.shape[1]
    unit = float(outcome[outcome > 0].mean() if proportional else np.ptp(outcome))
    outcome = (outcome - (0 if proportional else outcome.mean())) / unit
    offset = _OFFSET if proportional and outcome.min() < 0.01 * _OFFSET else 0
    intermittent = np.mean(values[known] == 0) >= _INTERMITTENT

    whole, blocks = _design(inputs, phases)
    for family in dict.fromkeys(filter(None, families)):
        columns = np.flatnonzero(np.array(families) == family)
        blocks.append(_Block(columns, np.eye(len(columns)), len(columns), _MIN_PENALTY))
    design = whole[known]
    penalties = np.array([_FIRST_LEVEL_PENALTY] + [0.1] * (len(blocks) - 1))

    fitted = np.full(len(outcome), np.log(outcome.mean()) if offset else 0.0)
    robustness, variance = np.ones(len(outcome)), 0.1
    if proportional and not intermittent and len(outcome) < _FEW_VALUES:
        # Among few values, the level and the season would bend to a stock-out and hide it.
        flagged = (inputs[known] == 1).any(axis=1)
        robustness[(outcome < _STOCK_OUT * np.median(outcome)) & ~flagged] = 0
    for _ in range(_ROUNDS):
        errors, slopes = _errors(outcome, fitted, proportional, offset)
        weights = robustness * slopes**2
        target = fitted + (np.clip(errors / slopes, -2, 2) if offset else errors)
        weighted = design.T * weights
        gram, sums = weighted @ design, weighted @ target
        gram = gram.toarray() if sparse.issparse(gram) else gram
        penalty = np.diag(np.full(len(gram), _MIN_PENALTY))
        penalty[:count, :count] += np.diag(variance / prior_variances)
        for block, size in zip(blocks, penalties, strict=True):
            penalty[np.ix_(block.columns, block.columns)] += size * block.shape
        inverse = np.linalg.inv(gram + penalty)
        sizes = inverse @ sums
        fitted = (design @ sizes).clip(-_MAX_LOG, _MAX_LOG)

        errors, _ = _errors(outcome, fitted, proportional, offset)
        spare = max(1 - np.sum(inverse * gram) / len(outcome), 0.1)
        noise = max(_spread(errors, intermittent) / np.sqrt(spare), _MIN_NOISE)
        if not intermittent:
            robustness = np.where(trusted[known], 1, 1 / (1 + (errors / (_OUTLIER * noise)) ** 4))
        kept = robustness * errors
        noise = max(np.sqrt(np.sum(kept * errors) / robustness.sum() / spare), _MIN_NOISE)
        variance = (_TRIMMING * noise) ** 2 * error_inflation(kept)
        for index, block in enumerate(blocks):
            own, part = sizes[block.columns], inverse[np.ix_(block.columns, block.columns)]
            freedom = block.rank - penalties[index] * np.sum(part * block.shape)
            learned = variance * max(freedom, 1e-9) / max(own @ block.shape @ own, 1e-18)
            penalties[index] = np.clip(learned, block.least, _MAX_PENALTY)

    prior_variances = prior_variances.copy()
    for block, size in zip(blocks[1 + len(phases) :], penalties[1 + len(phases) :], strict=True):
        prior_variances[block.columns] = np.minimum(prior_variances[block.columns], variance / size)
    # The Schur complement leaves what the level and the seasons cannot also explain.
    rest = np.linalg.solve((gram + penalty)[count:, count:], gram[count:, :count]).T
    baseline = whole[:, count:] @ sizes[count:]
    if proportional:
        baseline, stretch = np.exp(baseline.clip(-_MAX_LOG, _MAX_LOG)) * unit, outcome + offset
    else:
        baseline, stretch = baseline * unit + values[known].mean(), np.ones(1)
    return Evidence(
        (gram[:count, :count] - rest @ gram[count:, :count]) / variance,
        (sums[:count] - rest @ sums[count:]) / variance,
        prior_variances,
        proportional,
        unit,
        baseline,
        float(np.log(noise * unit) + np.log(stretch).mean() + _OUTLIER * (1 - robustness.mean())),
    )


def _design(
    inputs: np.ndarray, phases: Mapping[int, np.ndarray]
) -> tuple[np.ndarray | sparse.csr_array, list[_Block]]:
    """The inputs, a trend, smooth waves, a level that runs straight between knots, and seasons.

    The waves have no penalty, or the weather would take the credit for every summer.
    """
    length = len(inputs)
    knots = min(length, _MIN_KNOTS + length // _STEPS_PER_KNOT, _MAX_KNOTS)
    places = np.linspace(0, knots - 1, length)
    left = np.minimum(places.astype(int), knots - 2)
    angles = [
        2 * np.pi * own / (own.max() + 1) * turns
        for season, own in phases.items()
        for turns in _HARMONICS
        if season >= 6 * turns
    ]
    first = np.column_stack([inputs, np.linspace(-1, 1, length), *np.sin(angles), *np.cos(angles)])
    start = count = first.shape[1]
    ones = np.ones(length)
    entries = [(start + left, 1 + left - places), (start + left + 1, places - left)]
    changes = np.diff(np.eye(knots), axis=0)
    blocks = [_Block(start + np.arange(knots), changes.T @ changes, knots - 1, _MIN_LEVEL_PENALTY)]
    start += knots
    for season, own in phases.items():
        bins = own // -(-season // _MAX_PHASES)
        size = int(bins.max()) + 1
        entries.append((start + bins, ones))
        blocks.append(_Block(start + np.arange(size), np.eye(size), size, 1e-3))
        start += size
    rows = np.tile(np.arange(length), len(entries))
    columns, weights = (np.concatenate(each) for each in zip(*entries, strict=True))
    if length * start > _MAX_DENSE_CELLS:
        rest = sparse.csr_array((weights, (rows, columns - count)))
        return sparse.hstack([sparse.csr_array(first), rest], format="csr"), blocks
    design = np.zeros((length, start))
    design[:, :count], design[rows, columns] = first, weights
    return design, blocks


def _errors(
    outcome: np.ndarray, fitted: np.ndarray, proportional: bool, offset: float
) -> tuple[np.ndarray, np.ndarray]:
    """The errors, and how fast each falls as its fitted value rises."""
    if not proportional:
        return outcome - fitted, np.ones(len(outcome))
    expected = np.exp(fitted)
    return np.log((outcome + offset) / (expected + offset)), expected / (expected + offset)


def _spread(errors: np.ndarray, intermittent: bool) -> float:
    if intermittent:
        return float(errors.std())
    sizes = np.abs(errors)
    return max(_DEVIATIONS_IN_A_MEDIAN * float(np.median(sizes)), float(sizes.mean()) / 4)


def error_inflation(errors: np.ndarray) -> float:
    """How many errors in a row say as much as one, if neighbours go together."""
    total, factor = errors @ errors, 1.0
    for lag in range(1, min(_MAX_LAG, len(errors) // 4)):
        if (product := errors[lag:] @ errors[:-lag]) <= 0:
            break
        factor += 2 * product / total
    return factor
