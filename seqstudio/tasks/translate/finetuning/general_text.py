"""General text in a model's source language, which fine-tuning replays so as not to forget.

None is shipped for fifty languages, so it is made from what is at hand: the data that the model
was trained on, some pages of English and German, and the user's own sentences with other words
of the vocabulary in them.
"""

import json
import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal

import regex

from seqstudio import __version__
from seqstudio.core.cache import cached
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import resource, write_text
from seqstudio.data.languages import Pair, is_unspaced
from seqstudio.data.pairs import Pairs
from seqstudio.data.text import bare_letters
from seqstudio.models import store
from seqstudio.models.downloads import all_on_disk
from seqstudio.models.loader import load
from seqstudio.models.registry import find_model
from seqstudio.models.translation import Engine, Hypothesis
from seqstudio.tasks.translate.finetuning.bases import reverse_model
from seqstudio.tasks.translate.finetuning.terms import (
    WORD,
    Correction,
    corrected_words,
    find_terms,
    with_terms,
    words_of,
)
from seqstudio.training.leakage import seen_by
from seqstudio.training.runs import find_run
from seqstudio.training.task import get_trainable

Origin = Literal["earlier", "written", "translated", "assembled"]
"""The model's first data, our own pages, those through a model for the way back, or the user's."""

_TEST_SENTENCES, _VALIDATION_SENTENCES, _ASSEMBLED_SENTENCES = 100, 40, 600
_TRIED_WORDS = 10_000
_MIN_LOG_PROB = -1.0
_CHUNK = 128
# A word in more of the general sentences than this is grammar, and is never swapped or avoided.
_COMMON_SHARE, _OWN_COMMON_SHARE = 0.02, 0.1
_SWAPPED_SHARE = 0.35
_SENTENCES_A_TERM, _FRAMES = 12, 600


@dataclass(frozen=True)
class GeneralText:
    """Sentences that are not the user's: to train, validate and test on."""

    train: Sequence[Pair]
    validation: Sequence[Pair]
    """These two have the untouched model's translations."""
    test: Sequence[Pair]
    """Each with its right translation, or with nothing if that is not known."""
    with_terms: Sequence[Pair]
    """Some of `train`, with the user's terms put into both sides."""
    origin: Origin


def general_text(
    base: str,
    engine: Engine,
    words: Sequence[str],
    corrections: Sequence[Correction],
    count: int,
    seed: int,
    monitor: Monitor,
) -> GeneralText:
    """Text for the model `base`, with `count` sentences to train on.

    `words` are those of its vocabulary, commonest first.
    """
    draw, own = random.Random(seed), [each.source for each in corrections]
    learned, pairs = _earlier_data(base, engine, monitor)
    learned = draw.sample(learned, min(len(learned), count * 3 // 4))
    origin: Origin = "earlier"
    if len(pairs) < _VALIDATION_SENTENCES:
        pairs, origin = _pages(engine, monitor)
    common = _common_words([source for source, _ in pairs])
    # Replaying a word that the user translates differently would teach the old word back.
    avoided, users = corrected_words(corrections, common), set(map(bare_letters, own))
    words = _source_words(base, engine, words[: min(_TRIED_WORDS, 4 * count)], monitor)
    known = [word for word in words if not words_of(word) & avoided]
    common = (common or _common_words(own, _OWN_COMMON_SHARE)) - avoided

    def is_fit(source: str) -> bool:
        return not (words_of(source) & avoided or bare_letters(source) in users)

    def varied(sentences: Sequence[str], count: int) -> list[str]:
        chosen = draw.choices(sentences, k=count)
        return [_swapped(each, avoided, common, known, draw) for each in chosen]

    pairs = [pair for pair in pairs if is_fit(pair[0])]
    if len(pairs) < _VALIDATION_SENTENCES:
        pairs, origin = [(each, "") for each in varied(own, _ASSEMBLED_SENTENCES)], "assembled"
    draw.shuffle(pairs)
    tested = min(_TEST_SENTENCES, len(pairs) // 2)
    checked = tested + min(_VALIDATION_SENTENCES, len(pairs) // 4)
    sources = [source for source, _ in pairs]
    plain = [*filter(is_fit, learned), *sources[checked:]][: count * 3 // 4]
    # The user's sentences with other words in them show that only the terms are to change.
    more = list(filter(is_fit, varied(own, count // 4)))
    more += varied(plain, count - len(plain) - len(more))
    plain_pairs, more_pairs, validation = (
        list(zip(part, translations(engine, part, monitor), strict=True))
        for part in (plain, more, sources[tested:checked])
    )
    made = []
    if origin != "assembled" and not any(map(is_unspaced, (engine.source, engine.target))):
        frames = plain_pairs[:_FRAMES]
        common |= _common_words([target for _, target in frames])
        alone = sorted({word for source, _ in frames for word in WORD.findall(source)})
        lexicon = dict(zip(alone, map(words_of, translations(engine, alone, monitor)), strict=True))
        terms = find_terms(corrections, common)
        made = with_terms(terms, frames, lexicon, common, _SENTENCES_A_TERM, draw)
    made = draw.sample(made, min(len(made), max(len(own), _ASSEMBLED_SENTENCES // 4)))
    return GeneralText(plain_pairs + more_pairs, validation, pairs[:tested], made, origin)


def translations(engine: Engine, sentences: Sequence[str], monitor: Monitor) -> list[str]:
    """The engine's own quickest translation of each, with none of the checks that users get."""
    return [each.text for each in _hypotheses(engine, sentences, monitor)]


def _hypotheses(engine: Engine, sentences: Sequence[str], monitor: Monitor) -> list[Hypothesis]:
    order = sorted(dict.fromkeys(sentences), key=len)
    found: dict[str, Hypothesis] = {}
    for start in monitor.track(range(0, len(order), _CHUNK), "Preparing general sentences"):
        chunk = order[start : start + _CHUNK]
        for sentence, own in zip(chunk, engine.decode(chunk, 1, monitor), strict=True):
            found[sentence] = own[0] if own else Hypothesis("")
    return [found[sentence] for sentence in sentences]


def _common_words(sentences: Sequence[str], share: float = _COMMON_SHARE) -> set[str]:
    times = Counter(chain.from_iterable(map(words_of, sentences)))
    return {word for word in times if times[word] > share * len(sentences) + 1}


def _swapped(
    sentence: str,
    always: Collection[str],
    never: Collection[str],
    known: Sequence[str],
    draw: random.Random,
) -> str:
    """The sentence with some of its words exchanged for `known` ones, capitals kept."""

    def swap(found: regex.Match[str]) -> str:
        word = found[0]
        by_chance = word.lower() not in never and draw.random() < _SWAPPED_SHARE
        if not (known and (by_chance or word.lower() in always)):
            return word
        # In German, a capital marks a noun.
        alike = (each for each in draw.choices(known, k=8) if each.islower() == word.islower())
        return next(alike, draw.choice(known))

    return WORD.sub(swap, sentence)


def _source_words(base: str, engine: Engine, words: Sequence[str], monitor: Monitor) -> list[str]:
    """Those of the words that are in the source language: the model is sure of each alone."""

    def write(folder: Path) -> None:
        outputs = _hypotheses(engine, words, monitor)
        # A vocabulary can hold both languages. What the model writes is of the other one.
        foreign = words_of("\n".join(output.text for output in outputs))
        found = [
            word
            for word, output in zip(words, outputs, strict=True)
            if word.lower() not in foreign and output.log_prob > _MIN_LOG_PROB
        ]
        write_text(folder / "words.json", json.dumps(found))

    folder = cached(("source-words", __version__, find_model(base).key, len(words)), write)
    return json.loads((folder / "words.json").read_bytes()) or list(words)


def _pages(engine: Engine, monitor: Monitor) -> tuple[list[Pair], Origin]:
    """Our own sentences in the source language, with their English if that is the target."""
    english = resource("general-english.txt").read_text("utf-8").splitlines()
    reverse = reverse_model(engine.source)
    origin: Origin = "written"
    pairs: list[Pair] = []
    if engine.source == "en":
        pairs = [(sentence, "") for sentence in english]
    elif engine.source == "de":
        lines = resource("general-german.txt").read_text("utf-8").splitlines()
        pairs = [(german, other) for german, _, other in (s.partition("\t") for s in lines)]
    if reverse and all_on_disk(reverse.files):
        sources = translations(load(reverse, monitor).engine("en", engine.source), english, monitor)
        pairs, origin = [*pairs, *zip(sources, english, strict=True)], "translated"
    elif reverse and not pairs:
        monitor.notice(
            f"With “{reverse.name}” on this computer it could practise on real sentences, and "
            "would forget less."
        )
    return [(s, target if engine.target == "en" else "") for s, target in pairs if s], origin


def _earlier_data(base: str, engine: Engine, monitor: Monitor) -> tuple[list[str], list[Pair]]:
    """The sources that the model and its own bases learned, if their files are still there.

    Also the pairs that were held out from the first of them, if it was trained from scratch.
    """
    learned: list[str] = []
    held_out: list[Pair] = []
    task, quiet = get_trainable("translate"), monitor.quiet()
    for model in _lineage(base):
        card = model.card()
        with suppress(UserError):
            if not (card.training and card.training.run):
                continue
            monitor.phase(f"Reading the data of “{model.name}”")
            settings = task.settings_of(model)
            data: Pairs = task.read(find_run(card.training.run).paths, settings, quiet)
            languages = settings.source_language, settings.target_language
            known = seen_by(store.find(base), quiet)
            is_same = data.fingerprint() == card.training.data_fingerprint
            if known is None or not is_same or languages != (engine.source, engine.target):
                continue
            seen = task.seen(data, known, quiet)
            for pair, was_seen in zip(data.all_pairs, seen, strict=True):
                if was_seen:
                    learned.append(pair[0])
                elif not card.based_on:
                    held_out.append(pair)
    return learned, held_out[: 2 * (_TEST_SENTENCES + _VALIDATION_SENTENCES)]


def _lineage(name: str) -> Iterator[store.StoredModel]:
    """The model, its base, and so on, as far as they are in the library."""
    visited = set()
    while name and name not in visited and store.exists(name):
        visited.add(name)
        yield (model := store.find(name))
        name = model.card().based_on
