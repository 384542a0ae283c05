"""Checking a decoder's sentence against what the encoder sees, and what the decoder has learned."""

from typing import Literal

import numpy as np

from seqstudio.tasks.caption.captioner import Description
from seqstudio.tasks.caption.novelty import Novelty, NoveltyDetector
from seqstudio.tasks.caption.picture_kinds import PictureKind
from seqstudio.tasks.caption.subjects import Subject, likely_subjects, probability_of

Kind = PictureKind | Literal["blank"]

_SURE, _LIKELY, _POSSIBLE, _SHOWN = 0.8, 0.5, 0.2, 0.05
_MOST_SHOWN = 5
# Shares of the training photos.
_RARE, _COMMON = 0.003, 0.05

_KINDS = {
    "screenshot": "A screenshot.",
    "page": "A scanned page of text.",
    "blank": "A blank picture.",
}
_OPENINGS = {_SURE: "A photo of", _LIKELY: "Probably", _POSSIBLE: "Possibly"}
_UNLIKE = "This photo is unlike those that the model learned from"


def checked(
    written: Description,
    kind: Kind,
    class_probs: np.ndarray,
    vector: np.ndarray,
    detector: NoveltyDetector | None,
) -> Description:
    """The decoder's description, with a doubt or a plainer caption if the photo calls for one.

    A model without a `detector` keeps its sentence: it may have learned from just such photos.
    """
    shown = likely_subjects(class_probs, _SHOWN)[:_MOST_SHOWN]
    objects = tuple((each.subject.name, round(each.probability, 4)) for each in shown)
    written = written.model_copy(update={"objects": objects})
    novelty = detector(vector) if detector else Novelty.FAMILIAR
    if kind != "photo" and not detector:
        return _doubted(written, "This does not look like a photo.", _KINDS[kind])
    if kind != "photo" and novelty:
        return _replaced(written, _KINDS[kind])
    subject, sureness = _subject(class_probs)
    if not subject:
        if novelty is Novelty.OUTSIDE:
            return _unrecognised(written, f"{_UNLIKE}.")
        return _doubted(written, f"{_UNLIKE}.") if novelty else written

    share = probability_of(subject, detector.class_shares) if detector else 0
    is_named = subject.is_named_in(written.caption)
    # What is worn does not speak against a sentence about the one who wears it.
    is_missed = sureness >= _LIKELY and share < _RARE and not is_named and not subject.is_worn
    # A model of one kind of thing may have its own words for it, in any language.
    is_learned = share >= _COMMON or (is_named and share >= _RARE)
    is_sure = sureness == _SURE
    plain = f"{_OPENINGS[sureness]} {subject.phrase}."
    if (novelty is Novelty.OUTSIDE and not is_learned) or (novelty and is_missed and is_sure):
        doubt = "" if is_sure else f"{_UNLIKE}, and “{subject.name}” is only its best guess."
        return _replaced(written, plain, doubt)
    if is_missed:
        doubt = f"The photo seems to show {subject.phrase}, which the caption does not name."
        return _doubted(written, doubt, plain)
    return _doubted(written, f"{_UNLIKE}.", plain) if novelty else written


def _replaced(written: Description, caption: str, doubt: str = "") -> Description:
    """The description with another caption. The decoder's own stays on offer."""
    changes = {"caption": caption, "alternatives": (written.caption,), "attention": ()}
    return written.model_copy(update=changes | {"doubt": doubt})


def _unrecognised(written: Description, doubt: str) -> Description:
    """The description of a photo of which nothing reliable can be said."""
    described = _replaced(written, "The subject was not recognised.", doubt)
    return described.model_copy(update={"recognised": False})


def _doubted(written: Description, doubt: str, *offered: str) -> Description:
    alternatives = (*offered, *written.alternatives)
    return written.model_copy(update={"doubt": doubt, "alternatives": alternatives})


def _subject(class_probs: np.ndarray) -> tuple[Subject | None, float]:
    """What the encoder sees, and the level of probability that it reaches.

    A guess is better than a broad word.
    """
    found = [
        (each.subject, least)
        for least in (_SURE, _LIKELY, _POSSIBLE)
        for each in likely_subjects(class_probs, least)
        if least > _POSSIBLE or not each.subject.is_broad
    ]
    return min(found, key=lambda each: each[0].is_broad, default=(None, 0))
