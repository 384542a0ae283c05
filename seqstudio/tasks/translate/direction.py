"""Which side of some sentence pairs is the source, found from their text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import (
    SURE,
    Pair,
    direction,
    identifier_code,
    identify_sides,
    known_code,
    language_name,
    sample_sides,
)
from seqstudio.data.pairs import Pairs
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.translate.finetuning.bases import base_languages, fits_base
from seqstudio.tasks.translate.settings import MARIAN, TranslateSettings
from seqstudio.tasks.translate.translator import Translator

_TRANSLATED_PAIRS = 24
# Below this, a language's probability is noise.
_MIN_PROBABILITY = 0.01
_CLEAR_LOG_ODDS, _CLEAR_CHRF_RATIO, _CLEAR_CHRF_GAP = 2.0, 1.25, 2.0


@dataclass(frozen=True)
class Orientation:
    """How pairs are to be taken, and what to tell the user about that."""

    backwards: bool
    languages: Pair
    notes: Sequence[str] = ()

    def applied_to(self, data: Pairs) -> Pairs:
        return replace(data.swapped() if self.backwards else data, languages=self.languages)


def orient_for_training(data: Pairs, settings: TranslateSettings, monitor: Monitor) -> Orientation:
    """The direction that the user named or, failing that, that of the model it starts from."""
    if settings.architecture == MARIAN:
        return _orient_for_mozillas(data, settings, monitor)
    if not settings.find_direction:
        return Orientation(False, data.languages)
    if not settings.start_from:
        return _orient(data, data.languages, None, monitor)
    learned = base_languages(settings.start_from)
    asked = settings.source_language, settings.target_language

    def translator() -> Translator:
        base = open_model(settings.start_from, get_task("translate"), monitor)
        return Translator([base.engine(*learned)])

    turned = any(one and one != other for one, other in zip(asked, learned, strict=True))
    if all(learned) and (turned or _other_languages(data, learned)):
        # It is being taught another pair of languages, or the other direction.
        return _orient(data, data.languages, None, monitor)
    wanted = (learned[0] or asked[0], learned[1] or asked[1])
    return _orient(data, wanted, translator, monitor)


def _orient_for_mozillas(data: Pairs, settings: TranslateSettings, monitor: Monitor) -> Orientation:
    """Its own direction, or a refusal: its vocabulary and its weights are for no other."""
    name, learned = settings.start_from, base_languages(settings.start_from)
    found = Orientation(False, learned)
    if settings.find_direction:
        found = _orient(data, learned, None, monitor)
    asked = settings.source_language, settings.target_language
    named = data.languages[::-1] if found.backwards else data.languages
    for languages in (asked, named) if data.named else (asked,):
        if not fits_base(name, languages):
            raise UserError(
                f"“{name}” translates {direction(*learned)}, and cannot be taught "
                f"{direction(*languages)}. Start from a model for those languages."
            )
    return replace(found, languages=learned)


def orient_for_scoring(data: Pairs, translator: Translator, monitor: Monitor) -> Pairs:
    """The pairs the way round that `translator` works."""
    found = _orient(data, (translator.source, translator.target), lambda: translator, monitor)
    monitor.notice(*found.notes)
    return found.applied_to(data)


def _orient(
    data: Pairs, wanted: Pair, translator: Callable[[], Translator] | None, monitor: Monitor
) -> Orientation:
    """The orientation by the file's names, else by the languages found, else by translating."""
    if data.named and any(wanted):
        sides = zip(wanted, data.languages[::-1], strict=True)
        # Between two variants of one language, the reader has already chosen the order.
        distinct = data.languages[0] != data.languages[1]
        backwards: bool | None = distinct and any(one == other for one, other in sides)
    else:
        backwards = _by_language(data, wanted) if any(wanted) else None
    if backwards is None and translator:
        backwards = _by_translating(data, translator(), monitor)
    own = data.languages[::-1] if backwards and data.named else data.languages
    languages = own if data.named else (wanted[0] or own[0], wanted[1] or own[1])
    notes = []
    if backwards:
        way = direction(*languages) if any(languages) else "the model’s direction"
        notes.append(f"The pairs were the other way round, so they were turned to give {way}.")
    elif backwards is None and translator:
        notes.append(
            "The text does not show which side is the source, so the sides were left as they "
            "were read. The “swap” setting reverses them."
        )
    if all(wanted) and (others := _other_languages(data, wanted)):
        found = " and ".join(map(language_name, others))
        notes.append(f"The pairs are taken for {direction(*wanted)}, but seem to hold {found}.")
    return Orientation(bool(backwards), languages, notes)


def _by_language(data: Pairs, wanted: Pair) -> bool | None:
    """Whether the pairs are backwards. None if it is unclear."""
    first, second = identify_sides(data.pairs)

    def log_odds(language: str) -> float:
        one, other = (
            side.get(identifier_code(language), 0) + _MIN_PROBABILITY for side in (first, second)
        )
        return math.log(one / other)

    forwards = log_odds(wanted[0]) - log_odds(wanted[1])
    return forwards < 0 if abs(forwards) > _CLEAR_LOG_ODDS else None


def _by_translating(data: Pairs, translator: Translator, monitor: Monitor) -> bool | None:
    """The same by chrF. Even a poor model writes more like its target than like its source."""
    from sacrebleu import CHRF

    monitor.phase("Finding the direction")
    first, second = sample_sides(data.pairs, _TRANSLATED_PAIRS)
    forwards, backwards = (
        CHRF().corpus_score(translator.translate_each(sources, monitor.quiet()), [targets]).score
        for sources, targets in ((first, second), (second, first))
    )
    low, high = sorted((forwards, backwards))
    clear = high > max(low * _CLEAR_CHRF_RATIO, low + _CLEAR_CHRF_GAP)
    return backwards > forwards if clear else None


def _other_languages(data: Pairs, languages: Pair) -> list[str]:
    """The languages that the pairs are surely in, other than those."""
    if data.named:
        found = list(data.languages)
    else:
        found = [
            code for side in identify_sides(data.pairs) for code, p in side.items() if p > SURE
        ]
    own = set(map(identifier_code, languages))
    return [
        code
        for code in dict.fromkeys(found)
        if known_code(code) and identifier_code(code) not in own
    ]
