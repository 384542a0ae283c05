"""Training the candidates, choosing one on validation data, and scoring that one on test data."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Sample
from seqstudio.core.wording import listed
from seqstudio.data.dataset import Split
from seqstudio.data.labelled.examples import Examples
from seqstudio.layers.engine import import_tensorflow
from seqstudio.models.spec import Scores
from seqstudio.tasks.classify.classifier import Classifier
from seqstudio.tasks.classify.metrics import best_thresholds, decide
from seqstudio.tasks.classify.predictor import Entrant, Lesson, probabilities
from seqstudio.tasks.classify.results import (
    CLASSIFIER_FILE,
    EXAMPLES_FILE,
    REPORT_FILE,
    Outline,
    Standing,
)
from seqstudio.tasks.classify.settings import (
    CLASSICS,
    SENSOR_NETWORKS,
    TEXT_NETWORKS,
    TITLES,
    ClassifySettings,
)
from seqstudio.training.checkpoints import CheckpointStore
from seqstudio.training.task import TrainResult

_STANDARD_ERRORS = 2


def require_fitting_model(data: Examples, settings: ClassifySettings) -> None:
    fitting = [*SENSOR_NETWORKS, *CLASSICS] if data.channels else ["bag-linear", *TEXT_NETWORKS]
    if settings.model not in ("auto", *fitting):
        kind = "sensor readings" if data.channels else "texts"
        raise UserError(
            f"“{settings.model}” cannot classify {kind}. Choose auto, {listed(fitting, most=20)}."
        )


def untrained_network(name: str, lesson: Lesson) -> Any:
    import_tensorflow(lesson.monitor)
    from seqstudio.tasks.classify.sensor_networks import SensorModel
    from seqstudio.tasks.classify.text_networks import untrained_text_network

    sensors = lesson.train.channels
    return SensorModel.untrained(name, lesson) if sensors else untrained_text_network(lesson)


def hold_contest(
    split: Split[Examples],
    settings: ClassifySettings,
    monitor: Monitor,
    journal: CheckpointStore,
) -> TrainResult:
    lesson, entrants = Lesson(split, settings, monitor, journal), list[Entrant]()
    try:
        for entrant in _entrants(lesson):
            entrants.append(entrant)
            lines = (
                f"{e.title}: validation loss {lesson.loss(e.validation):.3f}" for e in entrants
            )
            monitor.report(Sample(lesson.steps, "\n".join(lines)))
    except Cancelled:
        if not entrants:
            raise
    winner = _winner(entrants, lesson)
    state, weights = winner.predictor.stored()
    outline = _outline(winner, lesson)
    parts = {CLASSIFIER_FILE: json.dumps(outline.model_dump() | state)}
    seconds, scores = lesson.seconds, Scores()
    if journal.full and not settings.use_all_data:
        with suppress(Cancelled):
            monitor.phase("Scoring on the test data")
            report, verdicts = Classifier(outline, winner.predictor).judge(split.test, monitor)
            report.leaderboard = [_standing(each, lesson, each is winner) for each in entrants]
            scores = report.scores | {"model": winner.title}
            parts[REPORT_FILE] = report.model_dump_json()
            parts[EXAMPLES_FILE] = "".join(json.dumps(each) + "\n" for each in verdicts)
    return TrainResult(
        assets=parts,
        weights={
            name: array.astype(np.float16)
            if settings.half_precision and array.dtype == np.float32
            else array
            for name, array in weights.items()
        },
        scores=scores,
        ending="stopped" if monitor.stopping and not scores else "finished",
        steps=lesson.steps,
        epochs=lesson.epochs,
        seconds=seconds,
        validation_loss=lesson.loss(winner.validation),
        data_size=split.train.size(),
        split_fingerprint=split.fingerprint(),
    )


def _entrants(lesson: Lesson) -> Iterator[Entrant]:
    model, sensors = lesson.settings.model, bool(lesson.train.channels)
    if not sensors and model in ("auto", "bag-linear"):
        from seqstudio.tasks.classify.linear_models import linear_entrants

        yield from linear_entrants(lesson)
        return
    names = [*CLASSICS, *SENSOR_NETWORKS] if model == "auto" else [model]
    if classics := [name for name in names if name in CLASSICS]:
        from seqstudio.tasks.classify.classics import classic_entrants

        yield from classic_entrants(classics, lesson)
    networks = names[len(classics) :]
    for done, name in enumerate(networks):
        if model == "auto" and lesson.seconds_left < 0:
            left = listed(TITLES[each] for each in networks[done:])
            lesson.monitor.notice(f"There was no time left to try {left}.")
            return
        share = lesson.seconds_left / (len(networks) - done)
        yield untrained_network(name, lesson).train(TITLES[name], lesson, share)


def _winner(entrants: Sequence[Entrant], lesson: Lesson) -> Entrant:
    """For text, the lowest loss. For sensors a later entrant must be clearly more often right.

    They have few recordings to validate on, and the best of thirteen would be the luckiest.
    """
    if not lesson.train.channels:
        return min(entrants, key=lambda entrant: lesson.loss(entrant.validation))
    winner, truth = entrants[0], lesson.validation_truth.argmax(axis=1)
    for entrant in entrants[1:]:
        new, old = (each.validation.argmax(axis=1) == truth for each in (entrant, winner))
        if new.sum() - old.sum() > _STANDARD_ERRORS * np.sqrt((new != old).sum()):
            winner = entrant
    return winner


def _outline(entrant: Entrant, lesson: Lesson) -> Outline:
    shares = probabilities(entrant.validation, lesson.multi_label)
    return Outline(
        title=entrant.title,
        classes=list(lesson.classes),
        multi_label=lesson.multi_label,
        shares=lesson.truth.mean(axis=0).tolist(),
        thresholds=best_thresholds(shares, lesson.validation_truth) if lesson.multi_label else [],
        channels=list(lesson.train.channels),
        window=lesson.train.window,
        text_column=lesson.train.text_column,
        label_columns=list(lesson.train.label_columns),
    )


def _standing(entrant: Entrant, lesson: Lesson, chosen: bool) -> Standing:
    labels = decide(
        probabilities(entrant.validation, lesson.multi_label), _outline(entrant, lesson)
    )
    return Standing(
        title=entrant.title,
        accuracy=(labels == lesson.validation_truth).all(axis=1).mean(),
        log_loss=lesson.loss(entrant.validation),
        chosen=chosen,
    )
