"""Logistic regression on sparse or dense rows, with live curves and its penalty chosen for it."""

from typing import Any

import numpy as np
from scipy import optimize

from seqstudio.core.jobs import Cancelled, Point
from seqstudio.tasks.classify.predictor import Lesson, log_loss, probabilities

# As scikit-learn's C, for rows of length 1. Each fit starts from the one before.
_FREEDOMS = (0.3, 1.5, 7, 30, 150, 1000)
_MOST_ITERATIONS, _TOLERANCE = 40, 1e-4


def fit_linear(
    rows: Any, validation: Any, lesson: Lesson, emphasis: np.ndarray | None = None
) -> np.ndarray:
    """Weights as (features + 1, classes), the last being the bias.

    `emphasis` scales each feature for each class, and so loosens its penalty.
    """
    monitor, truth, several = lesson.monitor, lesson.truth, lesson.multi_label
    count, classes = truth.shape
    length = max(float(np.sqrt((rows * rows).sum() / count)), 1e-6)
    scale = np.float32(1 / length) if emphasis is None else emphasis / length
    shape, iterations, training_loss = (rows.shape[1] + 1, classes), 0, 0.0

    def weights_of(flat: np.ndarray) -> np.ndarray:
        weights = flat.reshape(shape).astype(np.float32)
        weights[:-1] *= scale
        return weights

    def objective(flat: np.ndarray, freedom: float) -> tuple[float, np.ndarray]:
        nonlocal training_loss
        monitor.check()
        shares = probabilities(apply_linear(rows, weights_of(flat)), several)
        training_loss = log_loss(shares, truth, several)
        errors, free = shares - truth, flat.reshape(shape)[:-1]
        gradient = np.vstack([(rows.T @ errors) * scale + free / freedom, errors.sum(axis=0)])
        total = training_loss * count * (classes if several else 1)
        return total + float(np.square(free).sum()) / freedom / 2, gradient.ravel()

    def report(flat: np.ndarray) -> None:
        nonlocal iterations
        iterations += 1
        if iterations % 2:
            held_out = lesson.loss(apply_linear(validation, weights_of(flat)))
            for curve, loss in (("training", training_loss), ("validation", held_out)):
                monitor.report(Point(curve, iterations, iterations, 0, loss))

    flat = np.zeros(shape)
    flat[-1] = np.log((truth.sum(axis=0) + 1) / (count + 1))
    best, lowest = None, np.inf
    for freedom in _FREEDOMS:
        options = {"maxiter": _MOST_ITERATIONS, "ftol": _TOLERANCE, "maxcor": 6}
        try:
            flat = optimize.minimize(
                objective,
                flat.ravel(),
                (freedom,),
                "L-BFGS-B",
                True,
                callback=report,
                options=options,
            ).x
        except Cancelled:
            if best is None:
                raise
            break
        loss = lesson.loss(apply_linear(validation, weights := weights_of(flat)))
        if best is not None and loss >= lowest:
            break
        best, lowest = weights, loss
        if lesson.seconds_left < 0:
            break
    assert best is not None
    return best


def apply_linear(rows: Any, weights: np.ndarray) -> np.ndarray:
    return np.asarray(rows @ weights[:-1] + weights[-1])


def telling_words(rows: Any, truth: np.ndarray) -> np.ndarray:
    """How one-sided each word is, by naive Bayes (Wang and Manning, 2012): (words, classes)."""
    present = rows.sign()
    inside = present.T @ truth + 1
    outside = present.sum(axis=0)[:, None] - inside + 2
    ratio = np.abs(np.log(inside / inside.sum(axis=0) / (outside / outside.sum(axis=0))))
    return (0.25 + np.minimum(ratio, 3)).astype(np.float32)
