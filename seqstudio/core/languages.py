"""Languages by their ISO 639-1 codes, and the other ways in which people name them."""

import re

# The code, the English name, and then three-letter codes and native names.
_TABLE = """
af Afrikaans afr; ar Arabic ara arb; az Azerbaijani aze; bg Bulgarian bul; bn Bengali ben;
ca Catalan cat; cs Czech ces cze; cy Welsh cym; da Danish dan dansk; de German deu ger deutsch;
el Greek ell gre; en English eng englisch anglais inglés; eo Esperanto epo;
es Spanish spa español spanisch; et Estonian est; eu Basque eus; fa Persian fas pes;
fi Finnish fin suomi; fr French fra fre français französisch; ga Irish gle; gl Galician glg;
he Hebrew heb; hi Hindi hin; hr Croatian hrv; hu Hungarian hun magyar; id Indonesian ind;
is Icelandic isl; it Italian ita italiano; ja Japanese jpn; ko Korean kor; la Latin lat;
lt Lithuanian lit; lv Latvian lav; ms Malay msa; nb Norwegian nob nor norsk;
nl Dutch nld dut nederlands; pl Polish pol polski; pt Portuguese por português;
ro Romanian ron rum română; ru Russian rus русский; sk Slovak slk; sl Slovenian slv;
sq Albanian sqi; sr Serbian srp; sv Swedish swe svenska; sw Swahili swa; ta Tamil tam;
th Thai tha; tl Tagalog tgl; tr Turkish tur türkçe; uk Ukrainian ukr; ur Urdu urd;
vi Vietnamese vie; zh Chinese zho cmn chi
"""
_ROWS = [row.split() for row in _TABLE.split(";")]
_NAMES = {code: name for code, name, *_ in _ROWS}
_CODES = {spelling.casefold(): row[0] for row in _ROWS for spelling in row}
_WITH_REGION = re.compile(r"([a-z]{2,3})[-_](?:[a-z]{2}|[a-z]{4}|\d{3})")


def known_code(typed: str) -> str:
    """The code de for DE, de-AT, deu or German. Empty if it names no language of the table."""
    plain = typed.strip().casefold()
    regional = _WITH_REGION.fullmatch(plain)
    return _CODES.get(regional[1] if regional else plain, "")


def language_code(typed: str) -> str:
    """Any name will do for a language that the table lacks."""
    return known_code(typed) or typed.strip().casefold()


def language_name(code: str) -> str:
    return _NAMES.get(code, code)


def direction(source: str, target: str) -> str:
    return f"{language_name(source) or 'any language'} to {language_name(target) or 'any language'}"


def is_unspaced(code: str) -> bool:
    """Written without spaces between words."""
    return code in ("zh", "ja", "th")
