"""A stratified split, in which duplicates and the windows of a recording stay together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.dataset import Split
from seqstudio.data.labelled.examples import Example, Examples
from seqstudio.data.splits import one_fold, related_groups
from seqstudio.tasks.classify.settings import ClassifySettings

_MIN_EXAMPLES, _MAX_HELD_OUT = 10, 5000
_PARTS = ("train", "validation", "test")


def trainable(data: Examples) -> Examples:
    """The data without the classes that are too rare to learn and check, or a refusal."""
    counts, repairs = data.counts(), list(data.repairs)
    rare = [name for name, count in counts.items() if count < 2]
    kept = [name for name in counts if name not in rare]
    named = listed(f"“{name}”" for name in rare)
    if len(counts) < 2 and not data.multi_label:
        raise UserError(
            f"Every example is of one class, “{data.classes[0]}”. A classifier needs examples of "
            "at least two."
        )
    if len(kept) < (1 if data.multi_label else 2):
        raise UserError(f"There is at most a single example of {named}. Each class needs several.")
    examples = data.examples
    if rare:
        repairs.append(
            f"Left out {named}: a class with at most a single example cannot be learned."
        )
        stripped = (
            e._replace(labels=tuple(n for n in e.labels if n not in rare)) for e in examples
        )
        examples = [each for each in stripped if each.labels or data.multi_label]
    if len(examples) < _MIN_EXAMPLES:
        raise UserError(
            f"That is too few examples: {len(examples)}. Training needs at least "
            f"{_MIN_EXAMPLES}, and a useful classifier needs dozens of each class."
        )
    return replace(data, examples=examples, classes=kept, repairs=repairs)


def split_examples(data: Examples, settings: ClassifySettings, monitor: Monitor) -> Split[Examples]:
    """The data in three parts. Any part that the files' names fix is kept as it is."""
    examples, counts = data.examples, data.counts()
    groups = related_groups(
        filter(None, (each.identity, each.group and (each.part, each.group)))
        for each in monitor.track(examples, "Splitting the data")
    )
    parts: dict[str, list[Example]] = {part: [] for part in _PARTS}
    strata: dict[object, list[list[Example]]] = defaultdict(list)
    leaked = 0
    for group in groups:
        own = [examples[index] for index in group]
        part = max((each.part or "train" for each in own), key=_PARTS.index)
        if part != "train":
            parts[part] += (each for each in own if each.part == part)
            leaked += sum(each.part != part for each in own)
            continue
        labels = {label for each in own for label in each.labels}
        mixed = len(labels) > 1 and bool(data.channels)
        rarest = min(labels, key=lambda name: (counts[name], name), default="")
        strata[None if mixed else rarest].append(own)
    if leaked:
        monitor.notice(f"Left out {counted(leaked, 'example')} that the held-out files have too.")
    shares = {"test": settings.test_share, "validation": settings.validation_share}
    wanted = {p: min(s, _MAX_HELD_OUT / len(examples)) for p, s in shares.items() if not parts[p]}
    if settings.folds and not wanted.pop("validation", 0):
        raise UserError("The validation file fixes what is held out. Leave it out for folds.")
    left = _hold_out(
        list(strata.values()), wanted, parts, np.random.default_rng(settings.random_seed)
    )
    folded = set(one_fold(range(len(left)), settings) if settings.folds else ())
    for index, related in enumerate(left):
        parts["validation" if index in folded else "train"] += related
    if not all(parts.values()):
        kind = "recordings or subjects" if data.channels else "distinct texts"
        raise UserError(
            f"There are too few {kind} to train on some and check on others. At least one class "
            "needs three."
        )
    learned = {label for each in parts["train"] for label in each.labels}
    if missing := [name for name in data.classes if name not in learned]:
        raise UserError(f"The training files have no example of {listed(missing)}. Add some.")
    return Split(*(data.only(parts[part]) for part in _PARTS))


def _hold_out(
    strata: Sequence[list[list[Example]]],
    shares: dict[str, float],
    parts: dict[str, list[Example]],
    random: np.random.Generator,
) -> list[list[Example]]:
    """Move each stratum's share of groups into `parts`, and return the groups that are left.

    The last group that has some class is never taken.
    """
    left = []
    groups_with = Counter(
        name for stratum in strata for group in stratum for name in _labels(group)
    )
    for stratum in strata:
        waiting = [stratum[index] for index in random.permutation(len(stratum))]
        total = sum(map(len, stratum))
        for later, (part, share) in zip(reversed(range(len(shares))), shares.items(), strict=True):
            wanted, taken = max(1, round(share * total)), 0
            largest = 2 * max(wanted, min(map(len, waiting)))
            for index in reversed(range(len(waiting))):
                # One group stays to train and, once this part has any, one for each later part.
                reserved = 1 + later if taken else 1
                if taken >= wanted or len(waiting) <= reserved:
                    break
                group = waiting[index]
                if len(group) <= largest and all(groups_with[name] > 1 for name in _labels(group)):
                    groups_with.subtract(_labels(group))
                    parts[part] += waiting.pop(index)
                    taken += len(group)
        left += waiting
    return left


def _labels(group: Sequence[Example]) -> set[str]:
    return {label for each in group for label in each.labels}
