"""Whether a name is lost or changed: a person's, or one that Babel knows in every language."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import babel
from babel.core import get_global

from seqstudio.data.languages import Pair, is_unspaced, known_code
from seqstudio.data.text import bare_letters
from seqstudio.tasks.translate.doubts.number_words import WORD

_TITLES = (
    r"Herrn?|Frau|Mrs?\.?|Ms\.?|Miss|Dr\.|Prof\.|Mme\.?|Mlle\.?|Monsieur|Madame|Sra?\.|Srta\."
    r"|[Ss]eñora?|[Ss]enhora?|[Ss]ignora?|Sig\.(?:ra)?|[Mm]eneer|[Mm]evrouw|[Dd]hr\."
)
_OFFICES = (
    r"(?:Vi[cz]e|Bundes|Premier|Prime)?-?(?:Pr[eéä]sident|Minist|Dire[ck]t|Do[ck]tor|Profess?or"
    r"|Kanzler|Kolleg|Lehrer|Bürgermeister|Vorsitzend|Speaker|Chair|Secret[aá]r|Mayor|Justice)"
)
_CAPITALISED = r"[A-ZÀ-ÖØ-Þ][^\W\dA-Z_]+"
_TITLED = re.compile(rf"\b(?:(?:{_TITLES}) )+(?!{_OFFICES})({_CAPITALISED})")
_FULL_NAME = re.compile(rf"(?:\w{{1,4}}\. ?)*({_CAPITALISED}) ({_CAPITALISED})\W?")
_COMPANY = re.compile(
    rf"(?:(?:{_CAPITALISED}|&|e|y|et|und|and),? ){{1,6}}"
    r"(?:Lda|Ltda?|GmbH|AG|Inc|S\.[ALp]\.\S*|B\.V|SARL)\.?"
)
_LATIN = re.compile(r"[A-Za-z]{2}")
# A unit's word is the one that the names of these currencies share.
_CURRENCIES = {
    "€": ("EUR",), "$": ("USD", "CAD"), "£": ("GBP", "EGP"), "¥": ("JPY",), "₹": ("INR", "PKR"),
    "₽": ("RUB", "BYN"), "CHF": ("CHF",), "kr": ("SEK", "NOK"), "MXN": ("MXN", "ARS"),
}  # fmt: skip
# Those with everyday names that are not their official ones, and those that are no places.
_MANY_NAMED = frozenset(
    {"US", "GB", "NL", "CZ", "MM", "AE", "CD", "CG", "PS", "EU", "UN", "EZ", "ZZ"}
)
_EVERYDAY_NAMES = {"en": {"TR": "Turkey", "CI": "Ivory Coast", "GB": "Britain", "US": "America"}}
# Names that are also common words, or the names of people.
_HOMONYMS = (
    "may march august turkey chad jordan georgia jersey guinea reunion réunion peru mars marte "
    "domingo julio mai maj marzo avril mali chile polish island granada"
)
_MIN_LETTERS, _STEM_LETTERS, _LONG_NAME = 4, 4, 9

Key = tuple[str, str]
"""A kind of name and a code, such as country and DE."""


class _Names(NamedTuple):
    """What one language calls things."""

    spellings: dict[Key, set[str]]
    abbreviations: dict[Key, str]
    keys: dict[str, Key]
    first_words: dict[str, list[str]]
    """The spellings that begin with each word, the longest first."""


def name_doubt(sentence: str, translation: str, languages: Pair) -> str:
    """Why their names differ. Empty if they agree."""
    listed = _listed_name(sentence, translation, *languages)
    return listed or _person(sentence, translation, languages[0])


def _person(sentence: str, translation: str, language: str) -> str:
    """A name after a title, or in a signature, must come through, unless the script changes."""
    if 4 * len(_LATIN.findall(translation)) < len(translation):
        return ""
    for name in _TITLED.findall(sentence):
        if _bare(name).removesuffix("s") not in _bare(translation):
            return f"the name “{name}” is lost or changed"
    if _COMPANY.fullmatch(sentence) and bare_letters(sentence) != bare_letters(translation):
        return "the company’s name is changed"
    ours, theirs = _FULL_NAME.fullmatch(sentence), _FULL_NAME.fullmatch(translation)
    if not (ours and theirs and known_code(language)):
        return ""
    if _bare(ours[2]) == _bare(theirs[2]):
        given, new = _bare(ours[1]), _bare(theirs[1])
        # A greeting or an office is rightly translated. A given name turns into one like it.
        is_changed = given != new and given[0] == new[0] and not re.match(_OFFICES, ours[1])
        return f"the name “{ours[1]}” may have become “{theirs[1]}”" if is_changed else ""
    # English headings and German nouns have capitals too, so there the given name must be kept.
    is_name = ours[1] == theirs[1] or language not in ("de", "en")
    if is_name and not any(_found(sentence, language)):
        return f"the name “{ours[2]}” may have become “{theirs[2]}”"
    return ""


def _listed_name(sentence: str, translation: str, source: str, target: str) -> str:
    if not (known_code(source) and known_code(target)):
        return ""
    if not (ours := dict(_found(sentence, source))):
        return ""
    theirs = dict(_found(translation, target))
    for key, name in ours.items():
        if key in theirs or _mentions(_without(translation, theirs, key), target, key, name):
            continue
        for other, new in theirs.items():
            rest = _without(sentence, ours, other)
            if other[0] == key[0] and other not in ours and not _mentions(rest, source, other, new):
                return f"“{name}” may have become “{new}”"
        if _must_come_through(key, name, translation):
            return f"“{name}” may be lost"
    return ""


def _without(text: str, found: Mapping[Key, str], wanted: Key) -> str:
    """The text without its other names of that kind, lest Australia pass for Austria."""
    for (kind, _), name in found.items():
        if kind == wanted[0]:
            text = text.replace(name, " ")
    return text


def _must_come_through(key: Key, name: str, translation: str) -> bool:
    kind, code = key
    if kind == "month" and re.search(rf"\d[./-]0?{code}\b|\b0?{code}[./-]\d", translation):
        return False
    is_sure = name.lower() not in _HOMONYMS.split() and code not in _MANY_NAMED
    return is_sure and kind in ("country", "month", "weekday") and len(name) >= _MIN_LETTERS


def _found(text: str, language: str) -> Iterator[tuple[Key, str]]:
    """The names in a text, as they are written there."""
    names = _names(language)
    if is_unspaced(language):
        yield from ((names.keys[name], name) for name in _any_name(language).findall(text))
        return
    done = 0
    for word in WORD.finditer(text):
        for name in names.first_words.get(word[0], ()):
            end = word.start() + len(name)
            is_whole = text.startswith(name, word.start()) and not text[end : end + 1].isalpha()
            if is_whole and word.start() >= done:
                done = end
                yield names.keys[name], name


@cache
def _any_name(language: str) -> re.Pattern[str]:
    longest_first = sorted(_names(language).keys, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)))


def _mentions(text: str, language: str, key: Key, original: str) -> bool:
    """Whether it has the name in any form: inflected, as an adjective, or as it was."""
    kind, code = key
    spellings = _names(language).spellings
    forms = {original, *spellings.get(key, ())}
    if kind == "country":
        spoken = get_global("territory_languages").get(code, {})
        official = (each for each in spoken if spoken[each].get("official_status"))
        forms.update(*(spellings.get(("language", each), ()) for each in official if each != "en"))
    elif kind == "language":
        country = get_global("likely_subtags").get(code, "").rpartition("_")[2]
        forms.update(spellings.get(("country", country), ()))
    elif kind == "currency" and any(sign in text for sign in (code, *_CURRENCIES[code])):
        return True
    elif kind in ("month", "weekday"):
        short = _names(language).abbreviations[key].rstrip(".")
        if re.search(rf"\b{re.escape(short)}\b", text):
            return True
    bare = _bare(text)
    return any(_stem(word) in bare for form in forms for word in _telling_words(form))


def _telling_words(name: str) -> list[str]:
    words = WORD.findall(_bare(name))
    return [word for word in words if len(word) >= _MIN_LETTERS] or words


def _stem(word: str) -> str:
    """What a word’s other forms have in common with it."""
    if word.isascii() and len(word) >= _LONG_NAME:
        return word[1:-2]  # Singapura is also Cingapura.
    return word[: max(_STEM_LETTERS - (not word.isascii()), len(word) - 2)]


def _bare(text: str) -> str:
    """In lower case, without the accents of Latin letters."""
    text = text.casefold()
    return (
        text
        if text.isascii()
        else re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    )


@cache
def _names(language: str) -> _Names:
    locale = babel.Locale.parse(known_code(language))
    spellings: dict[Key, set[str]] = defaultdict(set)
    for code, name in locale.languages.items():
        if len(code) == 2:
            spellings["language", code].add(name)
    for code, name in locale.territories.items():
        if code.isalpha():
            spellings["country", code].add(re.sub(r" \(.*", "", name))
    for code, name in _EVERYDAY_NAMES.get(language, {}).items():
        spellings["country", code].add(name)
    abbreviations: dict[Key, str] = {}
    for kind, names in (("month", locale.months), ("weekday", locale.days)):
        abbreviations |= {
            (kind, str(n)): name for n, name in names["format"]["abbreviated"].items()
        }
        for context in ("format", "stand-alone"):
            for number, name in names[context]["wide"].items():
                spellings[kind, str(number)].add(name)
    for sign, codes in _CURRENCIES.items():
        words = (set(WORD.findall(locale.currencies.get(code, ""))) for code in codes)
        if shared := sorted(set.intersection(*words), key=len):
            unit = shared[0] if len(codes) == 1 else shared[-1]
            spellings["currency", sign] |= {unit, unit.lower(), f"{unit.lower()}s"}
    keys = {
        written: key
        for key, own in spellings.items()
        for name in own
        for written in (name, name[:1].upper() + name[1:])
        if len(name) > 1
    }
    first_words = defaultdict(list)
    for name in sorted(keys, key=len, reverse=True):
        if first := WORD.match(name):
            first_words[first[0]].append(name)
    return _Names(dict(spellings), abbreviations, keys, dict(first_words))
