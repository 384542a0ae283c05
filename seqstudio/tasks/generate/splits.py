"""Dividing a corpus so that its held-out parts hold nothing that the model learns."""

import random
from dataclasses import replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import Split
from seqstudio.data.splits import split_groups
from seqstudio.models import store
from seqstudio.tasks.generate.copies import RUNS_FILE, Runs, corpus_ids, id_stride, select
from seqstudio.tasks.generate.settings import LEAST_EXAMPLES, GenerateSettings

_LEAST_CHARACTERS, _MOST_HELD_OUT_CHARACTERS = 200, 200_000


def split_corpus(corpus: Corpus, settings: GenerateSettings, monitor: Monitor) -> Split[Corpus]:
    """The corpus's three parts, or a refusal if it is too short or the base has learned it."""
    if len(corpus.text) < _LEAST_CHARACTERS:
        raise UserError(
            f"That is too little text: {corpus.size()}. Training needs at least "
            f"{_LEAST_CHARACTERS}, and learns a style from about 100,000."
        )
    split = _divide(corpus, settings)
    if settings.use_all_data:
        return split
    # A few repeated passages only need leaving out of the held-out parts, as leak removal does.
    if settings.unit == "text" and _holds_out_repeats(split, monitor):
        distinct = _without_repeats(corpus, monitor)
        if _LEAST_CHARACTERS <= len(distinct.text) < len(corpus.text):
            repeated = counted(len(corpus.text) - len(distinct.text), "character")
            monitor.notice(f"Left out {repeated} that repeat earlier text, for a fair test.")
            split = _divide(distinct, settings)
    return _train_on_seen(split, settings) if settings.start_from else split


def _divide(corpus: Corpus, settings: GenerateSettings) -> Split[Corpus]:
    parts = (_divide_text if settings.unit == "text" else _divide_examples)(corpus, settings)
    return _as_split(parts, settings.unit)


def _as_split(parts: list[Corpus], unit: str) -> Split[Corpus]:
    """The parts, all with ids as sparse as those of the training part, so that they compare."""
    stride = id_stride(parts[0])
    return Split(*(replace(part, unit=unit, id_stride=stride) for part in parts))


def _divide_text(corpus: Corpus, settings: GenerateSettings) -> list[Corpus]:
    """Hold out the end, in one piece: scattered windows would overlap the training text."""
    text = corpus.text

    def start_of(share: float, end: int) -> int:
        cut = end - min(_MOST_HELD_OUT_CHARACTERS, max(2, round(share * len(text))))
        return max(text.rfind(" ", max(cut - 15, 1), cut + 1), 0) or cut

    test = start_of(settings.test_share, len(text))
    if settings.folds:
        start, end = ((settings.fold + side) * test // settings.folds for side in (0, 1))
        fold = text[start:end][:_MOST_HELD_OUT_CHARACTERS]
        return [Corpus(text[:start] + text[end:test]), Corpus(fold), Corpus(text[test:])]
    validation = start_of(settings.validation_share, test)
    return [Corpus(text[:validation]), Corpus(text[validation:test]), Corpus(text[test:])]


def _divide_examples(corpus: Corpus, settings: GenerateSettings) -> list[Corpus]:
    """Hold out examples at random. Copies of an example stay on one side."""
    examples, groups = corpus.examples(settings.unit), dict[str, list[int]]()
    for index, example in enumerate(examples):
        groups.setdefault(example.casefold(), []).append(index)
    if len(groups) < LEAST_EXAMPLES:
        raise UserError(
            f"That is {counted(len(groups), f'different {settings.unit}')}, and training needs at "
            f"least {LEAST_EXAMPLES}. Choose running text as the unit."
        )
    most = max(1, _MOST_HELD_OUT_CHARACTERS * len(examples) // len(corpus.text))
    parts = split_groups(examples, list(groups.values()), settings, most)
    for part in parts:
        random.Random(settings.random_seed).shuffle(part)
    return list(map(Corpus.of, parts))


def _holds_out_repeats(split: Split[Corpus], monitor: Monitor) -> bool:
    """Whether a held-out part is mostly a copy of training text."""
    trained = corpus_ids(split.train, monitor).ids
    held_out = (corpus_ids(part, monitor) for part in (split.validation, split.test))
    return any(part.among(trained).mean() > 0.5 for part in held_out)


def _without_repeats(corpus: Corpus, monitor: Monitor) -> Corpus:
    """Running text without the passages that mostly repeat what came before them."""
    passages = corpus_ids(corpus, monitor)
    owners = np.repeat(np.arange(len(passages.counts)), passages.counts)
    _, firsts = np.unique(passages.ids, return_index=True)
    new = np.bincount(owners[firsts], minlength=len(passages.counts))
    repeated = 2 * new <= passages.counts
    # The passage in which a repeat begins would bring some of it along.
    repeated[1:-1] |= repeated[2:]
    return Corpus(select(corpus, ~repeated).text)


def _train_on_seen(split: Split[Corpus], settings: GenerateSettings) -> Split[Corpus]:
    """Move the examples, or lines of running text, that the base has learned to training."""
    base = Runs.model_validate_json(store.find(settings.start_from).assets()[RUNS_FILE])
    running = settings.unit == "text"

    def pieces(part: Corpus) -> list[str]:
        return part.text.split("\n") if running else part.examples(settings.unit)

    seen: list[str] = []
    held_out: list[list[str]] = []
    for texts in map(pieces, (split.validation, split.test)):
        held_out.append([])
        for text, copied in zip(texts, base.mostly_copied(texts), strict=True):
            (seen if copied else held_out[-1]).append(text)
        if not "".join(held_out[-1]).strip():
            raise UserError(
                f"“{settings.start_from}” has learned the text that would be held out, so no test "
                "would be fair. Use new text, or start from scratch."
            )
    if not seen:
        return split
    parts = [pieces(split.train) + seen, *held_out]
    joined = [Corpus("\n".join(texts)) if running else Corpus.of(texts) for texts in parts]
    return _as_split(joined, settings.unit)
