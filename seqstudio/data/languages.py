"""Languages: their codes, the other ways to name them, and identifying them in text.

A code is that of ISO 639-1, but for traditional Chinese, which is `zh_hant` as at Mozilla.
"""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from seqstudio.core.errors import UserError
from seqstudio.core.wording import listed
from seqstudio.data.identifier import probabilities

Pair = tuple[str, str]
"""A source and its target: two sentences, or the codes of two languages."""

# The code, the English name, and then three-letter codes and native names. Babel's far longer list
# would take column headings such as “to” and “src” for languages.
_TABLE = """
af Afrikaans afr; ar Arabic ara arb; az Azerbaijani aze; be Belarusian bel; bg Bulgarian bul;
bn Bengali ben bangla; bs Bosnian bos; ca Catalan cat; cs Czech ces cze; cy Welsh cym;
da Danish dan dansk; de German deu ger deutsch; el Greek ell gre;
en English eng englisch anglais inglés; eo Esperanto epo; es Spanish spa español spanisch;
et Estonian est; eu Basque eus; fa Persian fas pes farsi; fi Finnish fin suomi;
fr French fra fre français französisch; ga Irish gle; gl Galician glg; gu Gujarati guj;
he Hebrew iw heb; hi Hindi hin; hr Croatian hrv; hu Hungarian hun magyar; id Indonesian ind;
is Icelandic isl; it Italian ita italiano; ja Japanese jpn; kn Kannada kan; ko Korean kor;
la Latin lat; lt Lithuanian lit; lv Latvian lav; mk Macedonian mkd; ml Malayalam mal;
mr Marathi mar; ms Malay msa; mt Maltese mlt; nb Norwegian no nob nor norsk; nn Nynorsk nno;
nl Dutch nld dut nederlands; pl Polish pol polski; pt Portuguese por português;
ro Romanian ron rum română; ru Russian rus русский; sk Slovak slk; sl Slovenian slv;
sq Albanian sqi; sr Serbian srp; sv Swedish swe svenska; sw Swahili swa; ta Tamil tam; te Telugu;
th Thai tha; tl Tagalog tgl fil; tr Turkish tur türkçe; uk Ukrainian ukr; ur Urdu urd;
vi Vietnamese vie; zh Chinese zho cmn chi
"""
TRADITIONAL_CHINESE = "zh_hant"
_ROWS = [
    *(row.split() for row in _TABLE.split(";")),
    ["zh", "Chinese", "Simplified Chinese", "Chinese (Simplified)"],
    [TRADITIONAL_CHINESE, "Chinese (Traditional)", "Traditional Chinese", "zt"],
]
_NAMES = {code: name for code, name, *_ in _ROWS}
_CODES = {spelling.casefold(): row[0] for row in _ROWS for spelling in row}
_RIGHT_TO_LEFT = ("ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi")
# A BCP 47 tag: a language, perhaps a script and a region, and a private use or a spelling's year.
_TAG = re.compile(
    r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3}))?(?:-x-[a-z\d-]+|-\d{4})?"
)
SURE = 0.95
"""The probability above which a text is taken to be in a language."""
_IDENTIFIED_PAIRS, _SAMPLED_CHARACTERS = 200, 200
# A few words are too little to overrule a heading.
_MIN_CHARACTERS = 200


def known_code(typed: str) -> str:
    """The code de for DE, de-AT, deu or German. Empty if it names no language of the table."""
    language, script, region = _subtags(typed)
    code = _CODES.get(language, "")
    if code == "zh" and (script == "Hant" or (not script and region in ("TW", "HK", "MO"))):
        return TRADITIONAL_CHINESE
    return code


def language_code(typed: str) -> str:
    """The code of a language, or the name as typed if the table lacks it."""
    return known_code(typed) or typed.strip().casefold()


def base_code(typed: str) -> str:
    """The code without a script: zh for either way of writing Chinese."""
    code = language_code(typed)
    return "zh" if code == TRADITIONAL_CHINESE else code


def language_tag(typed: str) -> str:
    """The code with any script and region, as in zh-Hans-CN."""
    code, (_, script, region) = known_code(typed), _subtags(typed)
    if code == TRADITIONAL_CHINESE and not region:
        script = "Hant"
    return (
        "-".join(filter(None, (base_code(code), script, region))) if code else language_code(typed)
    )


def written_form(tag: str) -> tuple[str, str]:
    """A key shared by variants that one model can learn as one, such as en-US and en-GB.

    Those in different scripts differ, and so do Brazilian and European Portuguese.
    """
    from babel.core import get_global

    code, (_, script, region) = base_code(tag), _subtags(tag)
    if code == "pt":
        return code, "BR" if region in ("BR", "") else "PT"
    likely = get_global("likely_subtags")
    usual = likely.get(f"{code}_{region}") or likely.get(code, "")
    return code, script or _subtags(usual)[1]


def language_name(code: str) -> str:
    """The English name of a code or a tag: Chinese, or Chinese (zh-TW)."""
    if "-" in code and known_code(code):
        return f"{_NAMES[base_code(code)]} ({code})"
    return _NAMES.get(code, code)


def direction(source: str, target: str) -> str:
    """Two languages in words: German to English."""
    return f"{language_name(source) or 'any language'} to {language_name(target) or 'any language'}"


def is_unspaced(code: str) -> bool:
    """Whether the language is written without spaces between words."""
    return base_code(code) in ("zh", "ja", "th")


def is_right_to_left(code: str) -> bool:
    """Whether the language is written from right to left."""
    return base_code(code) in _RIGHT_TO_LEFT


def choose_direction(model: str, served: Sequence[Pair], source: str, target: str) -> Pair:
    """The first of a model's directions that fits, or a refusal. An empty language fits any."""
    for pair in served:
        sides = zip(pair, (source, target), strict=True)
        if all(own == asked for own, asked in sides if own and asked):
            return pair
    names = listed((direction(*pair) for pair in served), most=12)
    raise UserError(f"“{model}” translates only {names}, not {direction(source, target)}.")


def sample_sides(pairs: Sequence[Pair], size: int) -> tuple[list[str], list[str]]:
    """Each side of up to `size` pairs from all over the file."""
    spread = pairs[:: math.ceil(len(pairs) / size)]
    return (
        [source[:_SAMPLED_CHARACTERS] for source, _ in spread],
        [target[:_SAMPLED_CHARACTERS] for _, target in spread],
    )


def identify_sides(pairs: Sequence[Pair]) -> list[dict[str, float]]:
    """For each side, the probability of each language."""
    texts = ["\n".join(side) for side in sample_sides(pairs, _IDENTIFIED_PAIRS)]
    return [probabilities(text) for text in texts]


def contradicts(pairs: Sequence[Pair], languages: Pair) -> bool:
    """Whether each side is surely in the language that is named for the other."""
    first, second = map(identifier_code, languages)
    if first == second or sum(len(source) for source, _ in pairs[:200]) < _MIN_CHARACTERS:
        return False
    one, other = identify_sides(pairs)
    return one.get(second, 0) > SURE and other.get(first, 0) > SURE


def identifier_code(language: str) -> str:
    """The identifier's code: with no region, and “no” for Bokmål."""
    code = base_code(language.split("-")[0])
    return "no" if code == "nb" else code


class Detection(NamedTuple):
    """The likeliest language of a text, which is empty if the text has no words."""

    code: str
    sure: bool


def detect_language(text: str, likely: Collection[str] = ()) -> Detection:
    """The language of a text."""
    found = probabilities(text[:2000])
    best = next(iter(found))
    return Detection(language_code(best), found[best] > 0.8)


def _subtags(typed: str) -> tuple[str, str, str]:
    plain = typed.strip().casefold()
    if tag := _TAG.fullmatch(plain):
        return tag[1], (tag[2] or "").title(), (tag[3] or "").upper()
    return plain, "", ""
