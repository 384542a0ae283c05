"""The arithmetic of combining forecasts."""

import numpy as np

from seqstudio.tasks.forecast.results import POINT, Bands, normal_bands

# A method's weight falls with this power of its error, given endless evidence. In a short
# history, a method's luck in one window says less about the next.
_SHARPNESS, _SHARPNESS_IF_SHORT = 6, 2.5
# Evidence counts half at this many windows, each of at least this many steps.
_HALF_EVIDENCE, _STEPS_IN_A_FULL_WINDOW = 2, 8
# Errors this small, as a share of the series' usual change, are all as good as none.
_NEGLIGIBLE = 0.1
# At each step this much weight is dropped from the highest forecasts, and from the lowest.
_TRIM = 0.15
_WIDENING = 1.05


def weigh(
    prior: np.ndarray, misses: list[np.ndarray], usual_change: float, short: bool
) -> np.ndarray:
    """`misses` holds (methods, steps) absolute errors for each past window.

    With few or short windows the weights stay near `prior`.
    """
    if not misses:
        return prior
    errors = np.mean([window.mean(axis=1) for window in misses], axis=0)
    errors += _NEGLIGIBLE * usual_change
    if not errors.min() > 0:
        return prior
    evidence = sum(min(1, np.sqrt(w.shape[1] / _STEPS_IN_A_FULL_WINDOW)) for w in misses)
    power = (_SHARPNESS_IF_SHORT if short else _SHARPNESS) * evidence / (evidence + _HALF_EVIDENCE)
    weights = prior * (errors.min() / errors) ** power
    return weights / weights.sum()


def trimmed(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of each of (methods, horizon) points, once the extremes have lost theirs."""
    order = np.argsort(points, axis=0)
    reached = np.cumsum(weights[order], axis=0)
    kept = reached.clip(_TRIM, 1 - _TRIM) - (reached - weights[order]).clip(_TRIM, 1 - _TRIM)
    return np.take_along_axis(kept, np.argsort(order, axis=0), axis=0) / kept.sum(axis=0)


def combine(members: np.ndarray, weights: np.ndarray) -> Bands:
    """A trimmed weighted mean of (methods, 5, horizon). Disagreement widens the bands."""
    points = members[:, POINT]
    by_step = trimmed(points, weights)
    point, weights = np.sum(by_step * points, axis=0), by_step.mean(axis=1)
    own = np.tensordot(weights, members - points[:, None], axes=1)
    spread = np.hypot.reduce(np.sqrt(weights)[:, None] * (points - point), axis=0)
    between = normal_bands(np.zeros_like(point), spread)
    sides = np.sign(normal_bands(np.zeros(1), np.ones(1)))
    return point + _WIDENING * sides * np.hypot(own, between)
