"""Languages: their codes, the other ways to name them, and identifying them in text.

A code is that of ISO 639-1, but for traditional Chinese, which is `zh_hant` as at Mozilla.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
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

_PASSAGES = 24
_PASSAGE_END = re.compile(r"\n|(?<=[.!?])\s|(?<=[。\uff01\uff1f])")
_NOT_PROSE = re.compile(
    r"(?:[a-z]{2,9}://|www\.|[\w.+-]{0,64}@)[!-~]*|`[^`]*`|<[^<>]*>|\{[^{}]*\}|\d+", re.A
)
_QUOTED = re.compile(
    "|".join(f"{a}[^{a}{b}]*{b}" for a, b in ('""', "„“", "„”", "“”", "«»", "»«", "「」"))
)
_PARTICLES = {"and", "da", "de", "del", "di", "du", "la", "of", "the", "van", "von"}
_WIDE = r"[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]"  # Slow to compile, so not at launch.
# The odds of a language before the text is read, against those of one in the table.
_COMMON, _COMMON_ODDS = ("de", "en", "es", "fr", "it", "pt", "ru", "zh"), 3
_UNLISTED_ODDS, _LIKELY_ODDS = 0.02, 8
# Too alike to tell apart in a few sentences, and a model for one makes sense of the others.
_CLOSE = (("bs", "hr", "sr"), ("id", "ms"), ("nb", "nn"), ("zh", TRADITIONAL_CHINESE))
_SURE_OF_TEXT, _SURE_AMONG_CLOSE, _FAIRLY_LIKELY, _RULED_OUT = 0.85, 0.65, 0.25, 0.005
_EVEN_ODDS = 0.5
_MIN_PLAIN_LETTERS, _MAX_SHORT_WORDS, _MAX_CHOSEN_SHARE = 7, 12, 0.2


def known_languages() -> list[str]:
    """The codes of the table."""
    return list(_NAMES)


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


def detect_language(
    text: str, likely: Collection[str] = (), among: Collection[str] = ()
) -> Detection:
    """The language of a text.

    Where the text leaves that open, the guess is one of `among`, and `likely` ones are favoured.
    """
    sample = _sample(text)
    if not (passages := _passages(sample)):
        return Detection("", False)
    group = _surely_in(sample)
    found = _language_probabilities(_unquoted(sample) if group else passages)
    choices = [code for code in group or among if code in found] or found
    guess = max(choices, key=lambda code: found[code] * (_LIKELY_ODDS if code in likely else 1))
    if not group and found[guess] < _EVEN_ODDS:  # Too weak a guess to download a model for.
        plausible = (code for code in choices if code in likely and found[code] > _RULED_OUT)
        guess = max(plausible, key=found.__getitem__, default=guess)
    return Detection(guess, bool(group) and found[guess] > _SURE_AMONG_CLOSE)


def other_language(text: str, chosen: str) -> str:
    """The language that a text is surely in, if that is not `chosen`; and otherwise nothing.

    Names and quotations are no evidence, and neither is a foreign passage among others.
    """
    sample = _sample(text)
    passages = _without_names(_unquoted(sample))
    prose = " ".join(passages)
    # A Chinese character says about as much as a short word.
    if sum(map(str.isalpha, prose)) + 2 * len(re.findall(_WIDE, prose)) < _MIN_PLAIN_LETTERS:
        return ""
    found, own = _language_probabilities(passages), _close_to(chosen)
    if not found.keys() & own or _share(found, own) > _RULED_OUT:
        return ""
    in_chosen = sum(len(each) for each in passages if detect_language(each).code in own)
    if in_chosen > _MAX_CHOSEN_SHARE * len(prose) or _surely_in(sample) in ((), own):
        return ""
    return detect_language(text).code


def _surely_in(sample: str) -> Sequence[str]:
    """The language that a sample is surely in, with those close to it; or none."""
    passages = _unquoted(sample)
    found = _language_probabilities(passages)
    group = _close_to(max(found, key=found.__getitem__))
    if _share(found, group) <= _SURE_OF_TEXT:
        return ()
    if sum(len(passage.split()) for passage in passages) > _MAX_SHORT_WORDS:
        return group
    # Names and titles must not be all the evidence.
    plain = _without_names(passages)
    return group if plain and _share(_language_probabilities(plain), group) > _FAIRLY_LIKELY else ()


def _sample(text: str) -> str:
    """Stretches from all over a text, without addresses, code and numbers."""
    span = _SAMPLED_CHARACTERS * 2
    if len(text) > _PASSAGES * span:
        text = "\n".join(text[at : at + span] for at in range(0, len(text), len(text) // _PASSAGES))
    return _NOT_PROSE.sub(" ", text)


def _passages(text: str) -> list[str]:
    parts = [part.strip() for part in _PASSAGE_END.split(text) if any(map(str.isalpha, part))]
    return parts[:: math.ceil(len(parts) / _PASSAGES) or 1]


def _unquoted(text: str) -> list[str]:
    """The passages without what they quote, unless that is all."""
    return _passages(_QUOTED.sub(" ", text)) or _passages(text)


def _without_names(passages: Sequence[str]) -> list[str]:
    """Without their capitalised words, but for a first one that stands alone."""
    kept = []
    for passage in passages:
        words = (passage.lower() if passage.isupper() else passage).split()
        named = [next(filter(str.isalpha, word), "").isupper() for word in words]
        named[0] &= all(named[1:2])
        for at, word in enumerate(words[1:], start=1):
            named[at] |= word in _PARTICLES and named[at - 1] and any(named[at + 1 : at + 3])
        kept.append(" ".join(word for word, name in zip(words, named, strict=True) if not name))
    return list(filter(None, kept))


def _share(found: Mapping[str, float], codes: Sequence[str]) -> float:
    return sum(found.get(code, 0) for code in codes)


def _language_probabilities(passages: Sequence[str]) -> dict[str, float]:
    """By our codes, allowing for how often each language is met with."""
    prose, odds = " ".join(passages), {}
    # The identifier does better on a short text in lower case, with its words' edges marked.
    for name, probability in probabilities(f" {prose.lower()} ").items():
        code = language_code(name)
        prior = _COMMON_ODDS if code in _COMMON else 1 if code in _NAMES else _UNLISTED_ODDS
        odds[code] = probability * prior
    odds.pop("zxx", None)  # No language.
    # A character that only one of the two character sets has gives the script away.
    traditional, simplified = (len(prose.encode(name, "ignore")) for name in ("big5", "gb2312"))
    if traditional >= simplified:
        odds[TRADITIONAL_CHINESE] = odds.pop("zh") if traditional > simplified else odds["zh"] / 2
    total = sum(odds.values()) or 1
    return {code: value / total for code, value in odds.items()}


def _close_to(code: str) -> Sequence[str]:
    return next((group for group in _CLOSE if code in group), (code,))


def _subtags(typed: str) -> tuple[str, str, str]:
    plain = typed.strip().casefold()
    if tag := _TAG.fullmatch(plain):
        return tag[1], (tag[2] or "").title(), (tag[3] or "").upper()
    return plain, "", ""
