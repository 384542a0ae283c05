"""What VGG16 sees, in everyday words: ImageNet's classes as a tree of subjects.

`imagenet-subjects.tsv` is model-labelled. A row has a subject's own classes, its name, the wider
subject that it belongs to, and other words by which a caption may speak of it.
"""

import csv
import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from seqstudio.core.paths import resource
from seqstudio.models.vgg16 import CLASSES

_BROAD = (
    *("an animal", "a sea creature", "a plant", "food", "a landscape", "a building", "a vehicle"),
    *("an appliance", "an electronic device", "a musical instrument", "a tool", "a toy"),
    *("clothing", "furniture", "kitchenware"),
)
_WORN = ("clothing", "a mask", "a helmet", "sunglasses", "a wig", "a neck brace", "a seat belt")


@dataclass(frozen=True)
class Subject:
    """Something that a photo can be of."""

    phrase: str
    """As it follows “A photo of”: “an ostrich”, “broccoli”."""
    groups: tuple[str, ...]
    """The phrases of the wider subjects, the nearest first."""
    words: frozenset[str]

    @property
    def name(self) -> str:
        return re.sub(r"^an? ", "", self.phrase)

    @property
    def is_broad(self) -> bool:
        return self.phrase in _BROAD

    @property
    def is_worn(self) -> bool:
        """Whether it is mostly seen on a person, for whom ImageNet has no class."""
        return any(phrase in _WORN for phrase in (self.phrase, *self.groups))

    def is_named_in(self, caption: str) -> bool:
        return not self.words.isdisjoint(map(_stem, re.findall(r"\w+", caption)))


class Prediction(NamedTuple):
    """A subject, with the probability that a photo shows it."""

    subject: Subject
    probability: float


def likely_subjects(class_probs: np.ndarray, least: float) -> list[Prediction]:
    """The narrowest subjects that reach this probability: the likeliest first, broad ones last.

    A group is as likely as its members together, so five breeds at 20% each are surely a dog.
    """
    subjects, members = _tree()
    probs = members @ class_probs
    likely = [Prediction(subjects[at], float(probs[at])) for at in np.flatnonzero(probs >= least)]
    wider = {group for each in likely for group in each.subject.groups}
    narrowest = (each for each in likely if each.subject.phrase not in wider)
    return sorted(narrowest, key=lambda each: (each.subject.is_broad, -each.probability))


def probability_of(subject: Subject, class_probs: np.ndarray) -> float:
    """The probability of a subject's classes, with its members'."""
    subjects, members = _tree()
    return float(members[subjects.index(subject)] @ class_probs)


def _stem(word: str) -> str:
    return re.sub(r"e?s$|e$", "", word.casefold())


@cache
def _tree() -> tuple[list[Subject], np.ndarray]:
    """The subjects, and for each a row that is 1 at its own classes and its members'."""
    lines = resource("imagenet-subjects.tsv").read_text("utf-8").splitlines()
    rows = {row["subject"]: row for row in csv.DictReader(lines, delimiter="\t", restval="")}
    order = {phrase: at for at, phrase in enumerate(rows)}
    subjects, members = [], np.zeros((len(rows), CLASSES), np.float32)
    for phrase, row in rows.items():
        lineage = [phrase]
        while group := rows[lineage[-1]]["group"]:
            lineage.append(group)
        for span in row["classes"].split():
            first, _, last = span.partition("-")
            members[[order[each] for each in lineage], int(first) : int(last or first) + 1] = 1
        words = [
            word
            for each in lineage
            for word in (each.split()[-1], *rows[each]["other words"].split())
        ]
        subjects.append(Subject(phrase, tuple(lineage[1:]), frozenset(map(_stem, words))))
    return subjects, members
