"""Model selection: choosing a candidate on validation data, and scoring that one on test data."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from seqstudio.core.jobs import Cancelled, Sample
from seqstudio.core.wording import listed
from seqstudio.data.labelled.examples import Examples
from seqstudio.models.spec import Scores
from seqstudio.tasks.classify.candidates import (
    Candidate,
    TrainingContext,
    classic_candidates,
    linear_candidates,
    network_candidate,
)
from seqstudio.tasks.classify.classifier import Classifier, decide, probabilities
from seqstudio.tasks.classify.results import (
    CLASSIFIER_FILE,
    EXAMPLES_FILE,
    REPORT_FILE,
    ClassifierInfo,
    LeaderboardRow,
)
from seqstudio.tasks.classify.settings import CLASSICS, SENSOR_NETWORKS, TITLES
from seqstudio.training.task import TrainResult

_STANDARD_ERRORS = 2
_MIN_POSITIVES = 5


def select_model(run: TrainingContext, test: Examples | None) -> TrainResult:
    """Fit the candidates and keep the best, with its scores on `test`. A stop keeps one too."""
    monitor, candidates = run.monitor, list[Candidate]()
    try:
        for candidate in _candidates(run):
            candidates.append(candidate)
            lines = (f"{c.title}: validation loss {run.loss(c.logits):.3f}" for c in candidates)
            monitor.report(Sample(run.steps, "\n".join(lines)))
    except Cancelled:
        if not candidates:
            raise
    best = _best(candidates, run)
    info, (state, weights) = _info(best, run), best.predictor.stored()
    assets = {CLASSIFIER_FILE: json.dumps(info.model_dump(by_alias=True) | state)}
    seconds, scores = run.seconds, Scores()
    if test:
        with suppress(Cancelled):
            monitor.phase("Scoring on the test data")
            found = Classifier(info, best.predictor).evaluate(test, monitor)
            found.report.leaderboard = [_row(each, run, each is best) for each in candidates]
            scores = found.report.scores | {"model": best.title}
            assets[REPORT_FILE] = found.report.model_dump_json()
            assets[EXAMPLES_FILE] = "".join(json.dumps(each) + "\n" for each in found.predictions)
    if run.settings.half_precision:
        weights |= {k: v.astype(np.float16) for k, v in weights.items() if v.dtype == np.float32}
    return TrainResult(
        assets=assets,
        weights=weights,
        scores=scores,
        ending="stopped" if monitor.stopping and not scores else "finished",
        steps=run.steps,
        epochs=run.epochs,
        seconds=seconds,
        validation_loss=run.loss(best.logits),
        data_size=run.train.size(),
    )


def _candidates(run: TrainingContext) -> Iterator[Candidate]:
    model = run.settings.model
    if not run.train.channels and model in ("auto", "bag-linear"):
        yield from linear_candidates(run)
        return
    names = [*CLASSICS, *SENSOR_NETWORKS] if model == "auto" else [model]
    if classics := [name for name in names if name in CLASSICS]:
        yield from classic_candidates(classics, run)
    networks = names[len(classics) :]
    for done, name in enumerate(networks):
        if model == "auto" and run.seconds_left < 0:
            left = listed(TITLES[each] for each in networks[done:])
            run.monitor.notice(f"There was no time left to try {left}.")
            return
        yield network_candidate(name, run, run.seconds_left / (len(networks) - done))


def _best(candidates: Sequence[Candidate], run: TrainingContext) -> Candidate:
    """For text, the lowest loss. For sensors a later candidate must be clearly more often right.

    They have few recordings to validate on, and the best of thirteen would be the luckiest.
    """
    if not run.train.channels:
        return min(candidates, key=lambda candidate: run.loss(candidate.logits))
    best, labels = candidates[0], run.validation_targets.argmax(axis=1)
    for candidate in candidates[1:]:
        new, old = (each.logits.argmax(axis=1) == labels for each in (candidate, best))
        if new.sum() - old.sum() > _STANDARD_ERRORS * np.sqrt((new != old).sum()):
            best = candidate
    return best


def best_thresholds(probs: np.ndarray, targets: np.ndarray) -> list[float]:
    """For each label, the threshold with the best F1. With too few examples to tell, a half."""
    thresholds = []
    for own, true in zip(probs.T, targets.T, strict=True):
        ranked = np.argsort(-own)
        best = int(np.argmax(true[ranked].cumsum() / (np.arange(len(own)) + 1 + true.sum())))
        between = float(own[ranked[best : best + 2]].mean())
        thresholds.append(between if true.sum() >= _MIN_POSITIVES else 0.5)
    return thresholds


def _info(candidate: Candidate, run: TrainingContext) -> ClassifierInfo:
    probs = probabilities(candidate.logits, run.multi_label)
    return ClassifierInfo(
        title=candidate.title,
        classes=list(run.classes),
        multi_label=run.multi_label,
        priors=run.targets.mean(axis=0).tolist(),
        thresholds=best_thresholds(probs, run.validation_targets) if run.multi_label else [],
        channels=list(run.train.channels),
        window=run.train.window,
        text_column=run.train.text_column,
        label_columns=list(run.train.label_columns),
    )


def _row(candidate: Candidate, run: TrainingContext, chosen: bool) -> LeaderboardRow:
    labels = decide(probabilities(candidate.logits, run.multi_label), _info(candidate, run))
    return LeaderboardRow(
        title=candidate.title,
        accuracy=(labels == run.validation_targets).all(axis=1).mean(),
        log_loss=run.loss(candidate.logits),
        chosen=chosen,
    )
