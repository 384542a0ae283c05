"""What a run's curves say, in plain words, and what to change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any, Literal

from seqstudio.core.jobs import Point
from seqstudio.core.settings import base_name
from seqstudio.core.wording import figure
from seqstudio.training.task import Suggestion

Verdict = Literal["diverged", "overfit", "still improving", "underfit", "levelled off", "good fit"]

_LEAST_CHECKS = 3
# Shares of the untrained loss.
_REBOUND, _WIDE_GAP, _LEAST_LATE_GAIN, _LEARNED_WELL, _LEARNED_LITTLE = 0.04, 0.25, 0.005, 0.3, 0.8
_SPIKE, _WORSE = 3, 1.05
# A share of the validation loss, and one of all that training gained.
_NARROW_GAP, _LATE_SHARE = 0.04, 0.05
_NEAR = 0.25  # Of the validation loss.
_SIZES = ("width", "embedding", "feed_forward", "recurrent_width", "dimensions")
_MOST_SIZE, _MOST_DROPOUT = 1024, 0.6


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    change: Suggestion


def diagnose(
    points: Sequence[Point], ending: str, settings: Mapping[str, Any], useful: bool | None = True
) -> Diagnosis | None:
    """The shape of the curves, or None while there is too little to go by.

    Only a model that is `useful`, by its test scores, can be a good fit.
    """
    training, checks, clean = (
        [point for point in points if point.curve == curve]
        for curve in ("training", "validation", "clean")
    )
    if ending == "diverged":
        return _diverged(settings)
    if len(checks) < _LEAST_CHECKS or not training:
        return None
    untrained, last = max(training[0].loss, 1e-9), checks[-1]
    best = min(checks, key=lambda point: point.loss)
    recent = mean(point.loss for point in training[-max(1, len(training) // 10) :])
    # Dropout makes training loss look worse than it is. A finished run has measured it without.
    fitted = clean[-1].loss if clean else recent * (1 - settings.get("dropout", 0) / 4)
    # After a spike a network can be dead, and then its loss settles at chance.
    spiked = max(point.loss for point in training) > _SPIKE * untrained
    if min(recent, last.loss) > _WORSE * untrained or (
        spiked and best.loss > _LEARNED_LITTLE * untrained
    ):
        return _diverged(settings)
    gap, rebound = last.loss - fitted, last.loss - best.loss
    narrow = gap < _NARROW_GAP * last.loss
    both = f"{figure(fitted)} on training data, without dropout, and {figure(last.loss)} held out"
    if (rebound > _REBOUND * untrained and not narrow) or gap > _WIDE_GAP * untrained:
        return _overfit(settings, f"It is learning its training data by heart: the loss is {both}.")
    halfway = min((p.loss for p in checks if p.step <= last.step * 0.6), default=untrained)
    if halfway - best.loss > max(
        _LATE_SHARE * (untrained - best.loss), _LEAST_LATE_GAIN * untrained
    ):
        reason = (
            f"Validation loss fell from {figure(halfway)} to {figure(best.loss)} late in the run."
        )
        longer = {k: 2 * settings[k] for k in ("minutes", "epochs", "steps") if settings.get(k)}
        return Diagnosis("still improving", Suggestion(reason, "Train twice as long", longer))
    if narrow and best.loss > _LEARNED_WELL * untrained:
        return _underfit(
            settings, f"It has stopped learning, and fits neither: the loss is {both}."
        )
    place = "near" if abs(gap) <= _NEAR * last.loss else "above" if gap > 0 else "below"
    reason = f"Validation loss has levelled off, {place} the training loss: the loss is {both}."
    if not useful:
        reason += " Training for longer will not help. More or better data may."
        return Diagnosis("levelled off", _underfit(settings, reason).change)
    return Diagnosis(
        "good fit", Suggestion(reason, "Finalise on all the data", {"use_all_data": True})
    )


def _diverged(settings: Mapping[str, Any]) -> Diagnosis:
    reason = "The loss rose instead of falling: the updates are too large."
    values = {"learning_rate": float(f"{settings['learning_rate'] / 10:.3g}"), "clip_norm": 1.0}
    return Diagnosis(
        "diverged", Suggestion(reason, "Use a tenth of the rate", _known(values, settings))
    )


def _overfit(settings: Mapping[str, Any], reason: str) -> Diagnosis:
    reason += " More data would help most."
    if settings.get("dropout", 1) >= _MOST_DROPOUT:
        return Diagnosis(
            "overfit", Suggestion(reason, "Halve the network", _resized(settings, 0.5))
        )
    dropout = round(min(settings["dropout"] + 0.2, _MOST_DROPOUT), 2)
    values = {"dropout": dropout, "early_stopping": True, "restore_best": True}
    return Diagnosis("overfit", Suggestion(reason, f"Raise dropout to {dropout:g}", values))


def _underfit(settings: Mapping[str, Any], reason: str) -> Diagnosis:
    if base_name(settings) or settings.get("architecture") == "smollm2":
        faster = {"learning_rate": 2 * settings["learning_rate"]}
        return Diagnosis("underfit", Suggestion(reason, "Double the learning rate", faster))
    values = _resized(settings, 2) | _known({"dropout": settings.get("dropout", 0) / 2}, settings)
    return Diagnosis("underfit", Suggestion(reason, "Double the network", values))


def _resized(settings: Mapping[str, Any], factor: float) -> dict[str, Any]:
    sizes = {key: settings[key] for key in _SIZES if settings.get(key)}
    return {k: min(max(8 * round(v * factor / 8), 8), max(_MOST_SIZE, v)) for k, v in sizes.items()}


def _known(values: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in settings}
