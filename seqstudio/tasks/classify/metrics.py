"""Scores of a classifier, beside those of always answering with the commonest class."""

import numpy as np

from seqstudio.tasks.classify.predictor import log_loss
from seqstudio.tasks.classify.results import ClassScores, Outline, Report

_ROC_POINTS = 120
_LEAST_POSITIVES = 5


def decide(shares: np.ndarray, outline: Outline) -> np.ndarray:
    """Which labels each example gets."""
    if outline.multi_label:
        return shares >= np.array(outline.thresholds)
    return np.arange(shares.shape[1]) == shares.argmax(axis=1)[:, None]


def best_thresholds(shares: np.ndarray, truth: np.ndarray) -> list[float]:
    """For each label, the one with the best F1. With too few examples to tell, a half."""
    thresholds = []
    for own, right in zip(shares.T, truth.T, strict=True):
        order = np.argsort(-own)
        best = int(np.argmax(right[order].cumsum() / (np.arange(len(own)) + 1 + right.sum())))
        between = float(own[order[best : best + 2]].mean())
        thresholds.append(between if right.sum() >= _LEAST_POSITIVES else 0.5)
    return thresholds


def report_on(shares: np.ndarray, truth: np.ndarray, outline: Outline) -> Report:
    several, right, chosen = outline.multi_label, truth > 0, decide(shares, outline)
    usual = np.broadcast_to(outline.shares, shares.shape)
    majority = usual > 0.5 if several else decide(usual, outline)
    classes = [
        _of_class(*each) for each in zip(outline.classes, shares.T, right.T, chosen.T, strict=True)
    ]
    present = [each for each in classes if each.examples] or classes
    aucs = [each.auc for each in classes if each.auc is not None]
    scores = {
        "accuracy": float((chosen == right).all(axis=1).mean()),
        "f1": float(np.mean([each.f1 for each in present])),
        "auc": float(np.mean(aucs)) if aucs else None,
        "log_loss": log_loss(shares, truth, several),
        "baseline_accuracy": float((majority == right).all(axis=1).mean()),
        "baseline_f1": float(np.mean(_f1(right, majority)[right.any(axis=0) | (not right.any())])),
        "baseline_log_loss": log_loss(usual, truth, several),
        "examples": len(truth),
    }
    if several:
        cells = [(right == r) & (chosen == c) for r in (True, False) for c in (True, False)]
        confusion = np.stack(cells).sum(axis=1).T
    else:
        confusion = right.T.astype(int) @ chosen
    return Report(scores=scores, classes=classes, confusion=confusion.tolist())


def _f1(right: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return 2 * (right & chosen).sum(axis=0) / np.maximum(right.sum(axis=0) + chosen.sum(axis=0), 1)


def _of_class(name: str, shares: np.ndarray, right: np.ndarray, chosen: np.ndarray) -> ClassScores:
    from sklearn.metrics import auc, roc_curve

    area, curve, found = None, np.zeros((0, 2)), (right & chosen).sum()
    if 0 < right.sum() < len(right):
        false, true, _ = roc_curve(right, shares)
        kept = np.unique(np.linspace(0, len(false) - 1, _ROC_POINTS).round().astype(int))
        area, curve = auc(false, true), np.column_stack([false, true])[kept].round(4)
    return ClassScores(
        name=name,
        precision=found / max(chosen.sum(), 1),
        recall=found / max(right.sum(), 1),
        f1=float(_f1(right, chosen)),
        auc=area,
        examples=int(right.sum()),
        roc=[(x, y) for x, y in curve.tolist()],
    )
