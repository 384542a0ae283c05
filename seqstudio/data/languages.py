"""Languages by their ISO 639-1 codes, and the other ways in which people name them."""

import re

# The code, the English name, and then three-letter codes and native names.
_TABLE = """
af Afrikaans afr; ar Arabic ara arb; az Azerbaijani aze; bg Bulgarian bul; bn Bengali ben;
ca Catalan cat; cs Czech ces cze; cy Welsh cym; da Danish dan dansk; de German deu ger deutsch;
el Greek ell gre; en English eng englisch anglais inglés; eo Esperanto epo;
es Spanish spa español spanisch; et Estonian est; eu Basque eus; fa Persian fas pes;
fi Finnish fin suomi; fr French fra fre français französisch; ga Irish gle; gl Galician glg;
he Hebrew iw heb; hi Hindi hin; hr Croatian hrv; hu Hungarian hun magyar; id Indonesian ind;
is Icelandic isl; it Italian ita italiano; ja Japanese jpn; ko Korean kor; la Latin lat;
lt Lithuanian lit; lv Latvian lav; ms Malay msa; nb Norwegian no nob nor norsk;
nn Nynorsk nno; nl Dutch nld dut nederlands; pl Polish pol polski;
pt Portuguese por português;
ro Romanian ron rum română; ru Russian rus русский; sk Slovak slk; sl Slovenian slv;
sq Albanian sqi; sr Serbian srp; sv Swedish swe svenska; sw Swahili swa; ta Tamil tam;
th Thai tha; tl Tagalog tgl fil; tr Turkish tur türkçe; uk Ukrainian ukr; ur Urdu urd;
vi Vietnamese vie; zh Chinese zho cmn chi
"""
_ROWS = [row.split() for row in _TABLE.split(";")]
_NAMES = {code: name for code, name, *_ in _ROWS}
_CODES = {spelling.casefold(): row[0] for row in _ROWS for spelling in row}
# A BCP 47 tag: a language, perhaps a script and a region, and a private use or a spelling's year.
_TAG = re.compile(
    r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3}))?(?:-x-[a-z\d-]+|-\d{4})?"
)


def known_code(typed: str) -> str:
    """The code de for DE, de-AT, deu or German. Empty if it names no language of the table."""
    return _CODES.get(_subtags(typed)[0], "")


def language_code(typed: str) -> str:
    """Any name will do for a language that the table lacks."""
    return known_code(typed) or typed.strip().casefold()


def language_tag(typed: str) -> str:
    """The code with any script and region, as in zh-Hans-CN."""
    code, (_, script, region) = known_code(typed), _subtags(typed)
    return "-".join(filter(None, (code, script, region))) if code else language_code(typed)


def written_form(tag: str) -> tuple[str, str]:
    """The same for variants that one model can learn as one, such as en-US and en-GB.

    Those in different scripts are not, and nor are Brazilian and European Portuguese.
    """
    from babel.core import get_global

    code, (_, script, region) = language_code(tag), _subtags(tag)
    if code == "pt":
        return code, "BR" if region in ("BR", "") else "PT"
    likely = get_global("likely_subtags")
    usual = likely.get(f"{code}_{region}") or likely.get(code, "")
    return code, script or _subtags(usual)[1]


def language_name(code: str) -> str:
    """Of a code or a tag: Chinese, or Chinese (zh-TW)."""
    if "-" in code and (language := known_code(code)):
        return f"{_NAMES[language]} ({code})"
    return _NAMES.get(code, code)


def _subtags(typed: str) -> tuple[str, str, str]:
    plain = typed.strip().casefold()
    if tag := _TAG.fullmatch(plain):
        return tag[1], (tag[2] or "").title(), (tag[3] or "").upper()
    return plain, "", ""


def direction(source: str, target: str) -> str:
    return f"{language_name(source) or 'any language'} to {language_name(target) or 'any language'}"


def is_unspaced(code: str) -> bool:
    """Written without spaces between words."""
    return code in ("zh", "ja", "th")
