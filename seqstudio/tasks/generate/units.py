"""What one example is: all the running text, a line, a block between blank lines, or a file."""

import random
import re
from itertools import pairwise
from statistics import median

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import Split
from seqstudio.tasks.generate.settings import GenerateSettings

ENDINGS = {"text": "", "line": "\n", "block": "\n\n", "file": "\n\n\n"}
"""What a model learns to write after each example."""

LEAST_CHARACTERS, LEAST_EXAMPLES = 200, 5
MOST_HELD_OUT_CHARACTERS = 200_000

_BLANK_LINES = re.compile(r"\n\s*\n")
_GLANCE = 100_000
_LEAST_LISTED, _MOST_NAME_WORDS, _MOST_SHORT_FILE = 20, 3, 4000


def likely_unit(corpus: Corpus) -> str:
    """Running text, unless it is plainly a list or a collection of short files."""
    lengths = [end - start for start, end in pairwise(corpus.edges)]
    if len(lengths) >= LEAST_EXAMPLES and median(lengths) <= _MOST_SHORT_FILE:
        return "file"
    opening = corpus.text[:_GLANCE]
    lines = [line.strip().casefold() for line in opening.splitlines() if line.strip()]
    if len(lines) < _LEAST_LISTED or len(_BLANK_LINES.findall(opening)) > len(lengths):
        return "text"
    short = median(len(line.split()) for line in lines) <= _MOST_NAME_WORDS
    in_order = sum(before <= after for before, after in pairwise(lines)) > 0.9 * len(lines)
    # Chinese prose has short lines without spaces too, and they end like sentences.
    prose = 2 * sum(line[-1] in "。！？”」" for line in lines) > len(lines)
    return "line" if in_order or (short and not prose and median(map(len, lines)) <= 30) else "text"


def examples_in(corpus: Corpus, unit: str) -> list[str]:
    if unit == "line":
        found = corpus.text.split("\n")
    elif unit == "block":
        found = _BLANK_LINES.split(corpus.text)
    else:
        found = [_BLANK_LINES.sub("\n\n", document) for document in corpus.documents()]
    return [example.strip("\n").rstrip() for example in found if example.strip()]


def texts_of(corpus: Corpus, unit: str) -> list[str]:
    """Pieces to tokenise one by one. Joined, they are the text that a model is to predict."""
    from seqstudio.models.vocabulary import passages

    if unit == "text":
        return passages(corpus.text)
    return [example + ENDINGS[unit] for example in examples_in(corpus, unit)]


def opening_of(unit: str) -> str:
    """What a model reads before a text, as if an earlier one had just ended."""
    return ENDINGS[unit] or "\n"


def opening_words(corpus: Corpus, unit: str) -> str:
    """A seed for samples. A model of examples starts its own."""
    return " ".join(corpus.text[:200].split()[:2])[:30] if unit == "text" else ""


def split_corpus(corpus: Corpus, settings: GenerateSettings) -> Split[Corpus]:
    if len(corpus.text) < LEAST_CHARACTERS:
        raise UserError(
            f"That is too little text: {corpus.size()}. Training needs at least "
            f"{LEAST_CHARACTERS}, and learns a style from about 100,000."
        )
    return (_split_running if settings.unit == "text" else _split_examples)(corpus, settings)


def _split_running(corpus: Corpus, settings: GenerateSettings) -> Split[Corpus]:
    """Hold out the end, in one piece: scattered windows would overlap the training text."""
    text = corpus.text

    def start_of(share: float, end: int) -> int:
        cut = end - min(MOST_HELD_OUT_CHARACTERS, max(2, round(share * len(text))))
        return max(text.rfind(" ", max(cut - 15, 1), cut + 1), 0) or cut

    test = start_of(settings.test_share, len(text))
    if settings.folds:
        start, end = ((settings.fold + side) * test // settings.folds for side in (0, 1))
        train = Corpus(text[:start] + text[end:test])
        return Split(train, Corpus(text[start:end][:MOST_HELD_OUT_CHARACTERS]), Corpus(text[test:]))
    validation = start_of(settings.validation_share, test)
    return Split(Corpus(text[:validation]), Corpus(text[validation:test]), Corpus(text[test:]))


def _split_examples(corpus: Corpus, settings: GenerateSettings) -> Split[Corpus]:
    """At random. Copies of an example stay on one side."""
    from seqstudio.data.splits import split_groups

    examples, groups = examples_in(corpus, settings.unit), dict[str, list[int]]()
    for index, example in enumerate(examples):
        groups.setdefault(example.casefold(), []).append(index)
    if len(groups) < LEAST_EXAMPLES:
        raise UserError(
            f"That is {counted(len(groups), f'different {settings.unit}')}, and training needs at "
            f"least {LEAST_EXAMPLES}. Choose running text as the unit."
        )
    most = max(1, MOST_HELD_OUT_CHARACTERS * len(examples) // len(corpus.text))
    parts = split_groups(examples, list(groups.values()), settings, most)
    for part in parts:
        random.Random(settings.random_seed).shuffle(part)
    return Split(*map(Corpus.of, parts))
