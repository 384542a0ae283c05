"""What a run's curves say, in plain words, and what to change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any, Literal

from seqstudio.core.jobs import Point
from seqstudio.core.wording import figure
from seqstudio.training.task import Suggestion

Verdict = Literal["diverged", "overfit", "still improving", "underfit", "levelled off", "good fit"]

_MIN_VALIDATIONS = 3
# Shares of the untrained loss.
_REBOUND, _WIDE_GAP, _MIN_LATE_GAIN, _LEARNED_WELL, _LEARNED_LITTLE = 0.04, 0.25, 0.005, 0.3, 0.8
_SPIKE, _WORSE = 3, 1.05
_NARROW_GAP, _NEAR = 0.04, 0.25  # Shares of the validation loss.
_LATE_SHARE = 0.05  # Of all that training gained.
_MAX_SIZE, _MAX_DROPOUT = 1024, 0.6


@dataclass(frozen=True)
class Diagnosis:
    """The shape of a run's curves, and the change that it calls for."""

    verdict: Verdict
    change: Suggestion


def diagnose(
    points: Sequence[Point],
    ending: str,
    settings: Mapping[str, Any],
    useful: bool | None = True,
    sizes: Sequence[str] = (),
) -> Diagnosis | None:
    """The diagnosis of these curves, or None while there is too little to go by.

    Only a model that is `useful`, by its test scores, can be a good fit. `sizes` are the settings
    that a change may halve or double.
    """
    training, validation, clean = (
        [point for point in points if point.curve == curve]
        for curve in ("training", "validation", "clean")
    )
    if ending == "diverged":
        return _diverged(settings)
    if len(validation) < _MIN_VALIDATIONS or not training:
        return None
    untrained, last = max(training[0].loss, 1e-9), validation[-1]
    best = min(validation, key=lambda point: point.loss)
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
        reason = f"It is learning its training data by heart: the loss is {both}."
        return Diagnosis(
            "overfit", _regularise(settings, sizes, f"{reason} More data would help most.")
        )
    halfway = min((p.loss for p in validation if p.step <= last.step * 0.6), default=untrained)
    min_gain = max(_LATE_SHARE * (untrained - best.loss), _MIN_LATE_GAIN * untrained)
    if halfway - best.loss > min_gain:
        fall = f"from {figure(halfway)} to {figure(best.loss)}"
        reason = f"Validation loss fell {fall} late in the run."
        longer = {k: 2 * settings[k] for k in ("minutes", "epochs", "steps") if settings.get(k)}
        return Diagnosis("still improving", Suggestion(reason, "Train twice as long", longer))
    if ending == "interrupted":
        return None  # The loss often falls again once the learning rate does.
    if narrow and best.loss > _LEARNED_WELL * untrained:
        reason = f"It has stopped learning, and fits neither: the loss is {both}."
        return Diagnosis("underfit", _enlarge(settings, sizes, reason))
    position = "near" if abs(gap) <= _NEAR * last.loss else "above" if gap > 0 else "below"
    reason = f"Validation loss has levelled off, {position} the training loss: the loss is {both}."
    if not useful:
        reason += " Training for longer will not help. More or better data may."
        return Diagnosis("levelled off", _enlarge(settings, sizes, reason))
    finalise = Suggestion(reason, "Finalise on all the data", {"use_all_data": True})
    return Diagnosis("good fit", finalise)


def _diverged(settings: Mapping[str, Any]) -> Diagnosis:
    reason = "The loss rose instead of falling: the updates are too large."
    values = {"learning_rate": float(f"{settings['learning_rate'] / 10:.3g}"), "clip_norm": 1.0}
    return Diagnosis("diverged", Suggestion(reason, "Use a tenth of the rate", values))


def _regularise(settings: Mapping[str, Any], sizes: Sequence[str], reason: str) -> Suggestion:
    if settings["dropout"] < _MAX_DROPOUT:
        dropout = round(min(settings["dropout"] + 0.2, _MAX_DROPOUT), 2)
        values = {"dropout": dropout, "early_stopping": True, "restore_best": True}
        return Suggestion(reason, f"Raise dropout to {dropout:g}", values)
    if smaller := _resized(settings, sizes, 0.5):
        return Suggestion(reason, "Halve the network", smaller)
    slower = {"learning_rate": settings["learning_rate"] / 2}
    return Suggestion(reason, "Halve the learning rate", slower)


def _enlarge(settings: Mapping[str, Any], sizes: Sequence[str], reason: str) -> Suggestion:
    if larger := _resized(settings, sizes, 2):
        return Suggestion(
            reason, "Double the network", larger | {"dropout": settings["dropout"] / 2}
        )
    faster = {"learning_rate": 2 * settings["learning_rate"]}
    return Suggestion(reason, "Double the learning rate", faster)


def _resized(settings: Mapping[str, Any], sizes: Sequence[str], factor: float) -> dict[str, Any]:
    now = {key: settings[key] for key in sizes if settings.get(key)}
    return {k: min(max(8 * round(v * factor / 8), 8), max(_MAX_SIZE, v)) for k, v in now.items()}
