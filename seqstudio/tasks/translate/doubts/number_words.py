"""Whether a number that is written in words has kept its value.

The words come from the Unicode CLDR's rules for spelling numbers out.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

from unicode_rbnf import FormatPurpose, RbnfEngine

from seqstudio.data.languages import Pair, base_code, is_unspaced

WORD = re.compile(r"\d+(?:[.,]\d+)*|(?:[^\W\d_]|[\u0900-\u0963\u0980-\u0dff])+")
"""A word or a number. \\w leaves out the vowel signs of Indian scripts."""

LANGUAGES = frozenset(
    "az be bg bs ca cs da de el en es et fa fi fr hi hr hu is it ja ko lt nb nl nn pl pt ro ru sk "  # noqa: SIM905
    "sl sq sr sv tr uk zh".split()
)
"""Those whose numbers are read rightly. Others join their words in ways that are not known here."""

_LOCALES = {"pt": ("pt", "pt_PT"), "sr": ("sr", "sr_Latn"), "zh": ("zh", "zh_Hant"), "nb": ("no",)}
_SCALES = (100, 1000, 10**4, 10**5, 10**6, 10**7, 10**8, 10**9, 10**12)
# In these, “half nine” is half past eight.
_HALF_BEFORE = {
    "af": "half", "da": "halv", "de": "halb", "et": "pool", "fi": "puoli", "hu": "fél",
    "is": "hálf", "nb": "halv", "nl": "half", "nn": "halv", "sv": "halv",
}  # fmt: skip
# Number words that as often mean something else.
_HOMONYMS = {
    "ca": "set nou deu", "de": "acht", "fi": "kuusi", "fr": "neuf", "hu": "hat hét",
    "it": "sei venti", "nb": "tre", "nl": "acht", "ro": "noua nouă", "sv": "sex", "tr": "altı",
}  # fmt: skip
# Forms that a number takes only beside another.
_UNLISTED = {
    "fr": {"vingts": 20}, "hu": {"két": 2}, "it": {"cent": 100}, "lt": {"tūkstančių": 1000},
    "de": {"zwo": 2}, "pt": {"quatorze": 14}, "ro": {"o": 1, "un": 1}, "zh": {"两": 2, "兩": 2},
}  # fmt: skip
_STEM_LETTERS = 3
_MAX_WORD_LETTERS = 80
_MAX_ORDINAL = 31


class _Number(NamedTuple):
    value: float
    text: str
    is_plain: bool
    """Whether it is surely a number, and would be one in any language."""
    is_ordinal: bool = False


@dataclass(frozen=True, eq=False)
class _Lexicon:
    """The words that a language builds its numbers from."""

    values: dict[str, int]
    ordinals: dict[str, int]
    joiners: frozenset[str]


def number_doubt(sentence: str, translation: str, languages: Pair) -> str:
    """Why their numbers in words differ. Empty if they agree, or a language is unknown."""
    source, target = map(base_code, languages)
    if not {source, target} <= LANGUAGES:
        return ""
    ours = list(_numbers(sentence, source))
    if not ours:
        return ""
    theirs = list(_numbers(translation, target))
    lost = [n for n in ours if _is_missing(n, theirs, translation, target)]
    added = [n for n in theirs if _is_missing(n, ours, sentence, source)]
    for old, new in product(lost, added):
        if _may_stand_for(old, new):
            return f"“{old.text}” may have become “{new.text}”"
    return next((f"the number “{n.text}” may be lost" for n in lost if n.is_plain), "")


def _may_stand_for(old: _Number, new: _Number) -> bool:
    """Digits on both sides are checked elsewhere, unless a word multiplies each: “2 million”."""
    if old.text[0].isdecimal() and new.text[0].isdecimal():
        return old.text[-1].isalpha() and new.text[-1].isalpha()
    return old.is_ordinal == new.is_ordinal


def _is_missing(number: _Number, others: list[_Number], text: str, language: str) -> bool:
    """Whether `text` lacks it, even as part of a word or in a case that CLDR does not list."""
    if number.value < 2 or any(number.value == other.value for other in others):
        return False
    digits = f"{number.value:.0f}"
    if re.search(rf"(?<!\w){re.escape(number.text)}(?!\w)", text):
        return False
    if number.value <= 12 and re.search(rf"\b{number.value + 12:.0f}(?:[:.h]\d\d| ?h| Uhr)", text):
        return False
    if number.value > 999 and digits in re.sub(r"(?<=\d)[., \xa0\u202f]", "", text):
        return False
    spellings = [word for word, value in _lexicon(language).values.items() if value == number.value]
    longer = {other.text.lower() for other in others}
    words = [word for word in WORD.findall(text.lower()) if not any(word in n for n in longer)]
    stems = tuple(word[: max(_STEM_LETTERS, len(word) - 2)] for word in spellings)
    if is_unspaced(language):
        return not any(stem in word for stem in stems for word in words)
    return not any(word.startswith(stems) for word in words)


def _numbers(text: str, language: str) -> Iterator[_Number]:
    """Each number, in digits, words or both."""
    lexicon = _lexicon(language)
    words = list(_words(text, language))
    index = 0
    while index < len(words):
        first = last = words[index]
        index += 1
        word = first[0].lower()
        if not (parts := list(_parts(word, lexicon))):
            if rank := lexicon.ordinals.get(word):
                yield _Number(rank, first[0], is_plain=False, is_ordinal=True)
            continue
        before = words[index - 2] if index > 1 else None
        while index < len(words):
            skip = words[index][0].lower() in lexicon.joiners and index + 1 < len(words)
            following = words[index + skip]
            more = _parts(following[0].lower(), lexicon)
            gap = text[last.end() : words[index].start()]
            if gap.strip(" -\xa0") or not more or not _continues(parts[-1], more, following[0]):
                break
            parts += more
            last, index = following, index + skip + 1
        value, written = _total(parts), text[first.start() : last.end()]
        if before and before[0].lower() == _HALF_BEFORE.get(language) and 1 <= value <= 12:
            yield _Number(value - 1 or 12, text[before.start() : last.end()], True)
        else:
            yield _Number(value, written, _is_plain(value, written, language))


def _words(text: str, language: str) -> Iterator[re.Match[str]]:
    return _unspaced_word(language).finditer(text) if is_unspaced(language) else WORD.finditer(text)


@cache
def _unspaced_word(language: str) -> re.Pattern[str]:
    known = sorted(_lexicon(language).values, key=len, reverse=True)
    return re.compile("|".join([r"\d+(?:[.,]\d+)*", *known]))


def _is_plain(value: float, written: str, language: str) -> bool:
    # Two is also “both” and “twice”, and a bare hundred or million is often a figure of speech.
    return not (
        value <= 2
        or value in _SCALES
        or written[0].isdecimal()
        or written.lower() in _HOMONYMS.get(language, "").split()
        or is_unspaced(language)
        or language == "ko"
    )


def _continues(last: float, parts: tuple[float, ...], word: str) -> bool:
    """Whether a word belongs to the number before it, as in “twenty one” but not “one twenty”."""
    if word[0].isdecimal():
        return False
    is_score = last == 4 and parts[0] == 20  # Quatre-vingts.
    is_round = last >= 10 and last % 10 == 0
    return parts[0] in _SCALES or is_score or (is_round and parts[0] < last)


def _total(parts: list[float]) -> float:
    """The value of a number's parts: one that is larger than those before it multiplies them."""
    terms: list[float] = []
    for part in parts:
        factor = 0.0
        while terms and terms[-1] < part and (part in _SCALES or (terms[-1], part) == (4, 20)):
            factor += terms.pop()
        terms.append((factor or 1) * part)
    return round(sum(terms), 3)


@lru_cache(maxsize=2**16)
def _parts(word: str, lexicon: _Lexicon) -> tuple[float, ...]:
    """The values that a word is made of, as 2, 100 and 34 in “zweihundertvierunddreißig”."""
    if len(word) > _MAX_WORD_LETTERS:
        return ()
    if word[0].isdecimal():
        whole = re.sub(r"[.,](?=\d{3}(?!\d))", "", word).replace(",", ".")
        return (float(whole),) if whole.count(".") < 2 else ()
    if word in lexicon.values:
        return (lexicon.values[word],)
    for cut in range(len(word) - 1, 0, -1):
        if (value := lexicon.values.get(word[:cut])) is None:
            continue
        rests = [word[cut:].removeprefix(joiner) for joiner in ("", *sorted(lexicon.joiners))]
        for rest in filter(None, (_parts(rest, lexicon) for rest in rests if rest)):
            if _continues(value, rest, word):
                return (value, *rest)
    return ()


@cache
def _lexicon(language: str) -> _Lexicon:
    """Learned from how CLDR spells a few hundred numbers."""
    engines = [RbnfEngine.for_language(each) for each in _LOCALES.get(language, (language,))]

    def spelled(number: int, purpose: FormatPurpose = FormatPurpose.CARDINAL) -> list[list[str]]:
        found = (engine.format_number(number, purpose).text_by_ruleset for engine in engines)
        return [WORD.findall(text.lower()) for texts in found for text in texts.values()]

    def single_words(numbers: Iterable[int], purpose: FormatPurpose) -> dict[str, int]:
        return {w[0]: number for number in numbers for w in spelled(number, purpose) if len(w) == 1}

    values = single_words((*range(1, 101), *range(200, 1000, 100)), FormatPurpose.CARDINAL)
    values |= _UNLISTED.get(language, {})
    values |= {w[0]: 100 for w in spelled(105) if len(w) > 1 and w[0] not in values}  # Ciento.
    for scale in _SCALES:
        so_far = _Lexicon(dict(values), {}, frozenset())
        for count in (1, 2, 3, 5):
            counts = sorted((word for word in values if values[word] == count), key=len)
            for words in spelled(count * scale):
                rest = re.sub(f"^(?:{'|'.join(reversed(counts))}) ?", "", " ".join(words))
                if WORD.fullmatch(rest) and not _parts(rest, so_far):
                    values.setdefault(rest, scale)
    if language == "zh":  # After a hundred, the teens begin with a one, and a gap is a zero.
        values |= {f"一{word}": value for word, value in values.items() if 10 <= value < 20}
        values |= {zero + w: n for w, n in values.items() if n < 100 for zero in "〇零"}
    inner = {word for number in (21, 34, 101, 134) for w in spelled(number) for word in w[1:-1]}
    joiners = inner - values.keys() | ({"and"} if language == "en" else set())
    try:
        ordinals = single_words(range(3, _MAX_ORDINAL + 1), FormatPurpose.ORDINAL)
    except ValueError:  # It has no rules for them.
        ordinals = {}
    return _Lexicon(values, ordinals, frozenset(joiners))
