"""How good a translator is: by what is known of its kind, and by a short test that it takes once.

The test's twenty sentences are model-written. They are in the languages that the ready models
other than Mozilla's serve, as that is where a user's model has rivals on disk.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from seqstudio import __version__
from seqstudio.core.cache import cached, find_cached, size_of
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import resource
from seqstudio.data.languages import Pair
from seqstudio.models.mozilla import marian_files
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import Card
from seqstudio.tasks.translate.catalogue import T5_MODELS
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.translator import Translator
from seqstudio.training.task import verdict_on, warning_for

# No published translator for general text is smaller: Mozilla's smallest takes 17 MB.
_MIN_PUBLISHED_BYTES = 10_000_000
# In points of chrF. A smaller gain on so few sentences may be chance.
_CLEAR_GAIN, _SLIGHT_LOSS = 3, 1
_SCORES_FILE = "scores.json"


class Standing(IntEnum):
    """What a model can be expected to be worth before it is tested, the best first."""

    MOZILLA = 0
    READY = 1
    PUBLISHED = 2
    """Imported, or added by another package."""
    HOME_MADE = 3
    USELESS = 4


def standing(spec: ModelSpec[Any], card: Card | None) -> Standing:
    """The standing of a model that is on disk. `card` is that of a stored one."""
    if card and warning_for(card.task, card.scores):
        return Standing.USELESS
    if marian_files(spec) and not (card and card.training):
        return Standing.MOZILLA
    if spec in T5_MODELS or spec.name == TASK.starter:
        return Standing.READY
    is_small = spec.folder and size_of(spec.folder) < _MIN_PUBLISHED_BYTES
    return Standing.HOME_MADE if is_small or (card and card.training) else Standing.PUBLISHED


def improves_on_base(card: Card) -> bool:
    """Whether fine-tuning came closer to the user's pairs, and kept what the base knew."""
    scores: dict[str, Any] = card.scores
    try:
        if "general_agreement" not in scores or verdict_on(card.task, scores).useful is False:
            return False
        # Whoever trains on all their corrections means to use the result. Any other model may
        # be an experiment, and is held to more than the verdict asks.
        loss = scores.get("untouched_general_chrf", 0) - scores.get("general_chrf", 0)
        return "trained_chrf" in scores or ("chrf" in scores and loss < _SLIGHT_LOSS)
    except (KeyError, TypeError):  # An imported card can hold any scores.
        return False


class Merit(NamedTuple):
    """The chrF on each part of the test."""

    everyday: float
    formal: float

    def beats(self, other: "Merit") -> bool:
        """Whether it is clearly better on the whole, and no worse on everyday sentences."""
        is_better = fmean(self) > fmean(other) + _CLEAR_GAIN
        return is_better and self.everyday > other.everyday - _SLIGHT_LOSS


def measure(
    key: str, languages: Pair, load: Callable[[Monitor], Translator], monitor: Monitor | None
) -> Merit | None:
    """The merit of the translator that `key` stands for. None if the test lacks its languages.

    Without a monitor it takes no test, and gives only the result of an earlier one.
    """
    test = _test()
    if not set(languages) <= test[0].keys():
        return None
    entry = ("merit", __version__, key)
    if folder := find_cached(entry):
        return Merit(*json.loads((folder / _SCORES_FILE).read_bytes()))
    if not monitor:
        return None
    from sacrebleu import CHRF

    monitor.phase("Comparing the models, once")
    source, target = languages
    scores = []
    try:
        translator = load(monitor.quiet())
        for kind in Merit._fields:
            rows = [row for row in test if row["kind"] == kind]
            outputs = translator.translate_each([row[source] for row in rows], monitor.quiet())
            scores.append(CHRF().corpus_score(outputs, [[row[target] for row in rows]]).score)
    except UserError:  # A damaged model must not keep the others from being used.
        return Merit(0, 0)

    def write(folder: Path) -> None:
        (folder / _SCORES_FILE).write_text(json.dumps(scores))

    with suppress(OSError):
        cached(entry, write)
    return Merit(*scores)


@cache
def _test() -> list[dict[str, str]]:
    lines = resource("translation-test.txt").read_text("utf-8").splitlines()
    headings, *rows = (line.split("\t") for line in lines)
    return [dict(zip(headings, row, strict=True)) for row in rows]
