"""Numbers, times, dates and sums in digits: their values, and how another language writes them.

1,250.75 and 1.250,75 are one number, and 2:30 pm and 14.30 one time. What each language writes is
taken from Babel.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from seqstudio.data.languages import Pair, identifier_code, language_tag

_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "₽": "RUB", "₩": "KRW"}
_CURRENCY = rf"(?:[A-Z]{{1,2}}\$|[{''.join(_CURRENCIES)}])"
_SIGN = r"(?<![\w)%.,/–-])[-−–+±]"
_GROUPED = r"\d{1,3}(?:[ \xa0\u202f'’]\d{3})+(?!\d)(?:[.,]\d+)?"
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{2}(?=\1))*(?:[.,]\d{3})+")
_DOTTED_TIME = re.compile(r"([01]?\d|2[0-4])(?:\.([0-5]\d))?")
_ARABIC_MARKS = str.maketrans("٫٬", ".,")
_FIRST_WIDE = 0x3000  # From here on, scripts let one word touch the next.
# Countries that share a language and differ in its numbers.
_OTHER_LOCALES = {"es": "es_MX", "pt": "pt_PT"}
_NOON, _DAWN = 12, 5
_NEAR = 12
_ROMAN = re.compile(r"\b(?=[IVX]{2})(X{0,3})(IX|IV|V?I{0,3})\b")
_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")


class _Conventions(NamedTuple):
    """How a language writes values."""

    pattern: re.Pattern[str]
    decimals: str
    """Its decimal mark, and any other that some of its speakers use."""
    group: str
    scales: dict[str, int]
    afternoon: re.Pattern[str]


@dataclass(frozen=True)
class Value:
    """A number, time, date or telephone number in a sentence, with any sign and currency."""

    start: int
    end: int
    text: str
    readings: frozenset[Any]
    """All that it can mean, as 14.30 is a number and a time. Two that share one are the same."""
    digits: str = ""
    """A number's own part of the text."""
    scaled: Decimal | None = None
    """The number times the word after it, such as “million”."""
    currency: str = ""
    time: str = ""
    """On the 24-hour clock, for a time with am or pm."""
    is_late: bool = False
    """Whether a word such as “evening” stands close by."""


def find_values(sentence: str, language: str, strict: bool = False) -> list[Value]:
    """The values in a sentence. If `strict`, a number with foreign separators has no value."""
    if not any(map(str.isdecimal, sentence)):
        return []
    conventions, values = _conventions(language), list[Value]()
    folded = sentence.casefold()
    late_words = [found.start() for found in conventions.afternoon.finditer(folded)]
    for found in conventions.pattern.finditer(sentence):
        value = _read(found, conventions, bool(late_words), strict)
        if not value.time and any(-_NEAR < at - value.end < _NEAR for at in late_words):
            value = replace(value, is_late=True)
        last = values[-1] if values else None
        if last and last.scaled and sentence[last.end : value.start].strip() in conventions.scales:
            values[-1] = _compound(sentence, last, value) or last
            if values[-1] is not last:
                continue
        values.append(value)
    return values


def written(value: Value, languages: Pair) -> str:
    """The value as the target language writes it."""
    source, target = map(_conventions, languages)
    if value.time and languages[1] not in ("en", ""):
        return value.time
    parsed = _parse(value.digits, source.decimals) if all(languages) else []
    if len(parsed) != 1:
        return value.text
    groups, mark, fraction = parsed[0]
    # It may be a version, a section or a time, and a point cannot be misread there.
    if mark == "." and len(groups) == 1 and len(fraction) != 3 and not value.currency:
        return value.text
    digits = target.group.join(groups) + (target.decimals[0] + fraction if mark else "")
    return value.text.replace(value.digits, digits, 1)


def lost_values(values: Sequence[Value], translation: str, language: str) -> list[Value]:
    """Those of a source's values that its translation lacks."""
    return _unmatched(values, translation, language)[0]


def mend_separators(values: Sequence[Value], translation: str, languages: Pair) -> str:
    """The translation, with each number rewritten that has the right digits and another value."""
    for _ in values:
        lost, spare = _unmatched(values, translation, languages[1])
        starts = {each.start + each.text.find(each.digits) for each in spare}
        for value in lost:
            runs = re.findall(r"\d+", value.digits)
            pattern = rf"{'[., ]{0,2}'.join(runs)}(?![.,]?\d)"
            places = [m for m in re.finditer(pattern, translation) if runs and m.start() in starts]
            right = written(replace(value, text=value.digits), languages)
            if places and places[0][0] != right:
                start, end = places[0].span()
                translation = translation[:start] + right + translation[end:]
                break
        else:
            break
    return translation


def _unmatched(
    values: Sequence[Value], translation: str, language: str
) -> tuple[list[Value], list[Value]]:
    """The source's values that have no partner, and the translation's."""
    if not values:
        return [], []
    lost, spare = [], find_values(translation, language, strict=True)
    for found in _ROMAN.finditer(translation):  # As many languages write centuries.
        number = 10 * len(found[1]) + _ROMAN_UNITS.index(found[2])
        spare.append(Value(*found.span(), found[0], frozenset({Decimal(number)})))
    # Those with one reading choose first.
    for value in sorted(values, key=lambda each: len(each.readings)):
        partner = next((each for each in spare if _same(value, each)), None)
        if partner and _names_currency(translation, value.currency, language):
            spare.remove(partner)
        else:
            lost.append(value)
    return sorted(lost, key=lambda each: each.start), spare


def _same(one: Value, other: Value) -> bool:
    if one.scaled and other.scaled:
        return one.scaled == other.scaled
    time = one.time or other.time
    if time and (one.is_late or other.is_late) and _DAWN <= int(time.split(":")[0]) < _NOON:
        return False
    return not one.readings.isdisjoint(other.readings)


def _read(found: re.Match[str], conventions: _Conventions, late: bool, strict: bool) -> Value:
    """The value of a match. `late` says that the sentence speaks of the afternoon or evening."""
    value = Value(*found.span(), found[0], frozenset())
    if found["phone"]:
        return replace(value, readings=frozenset({"+" + _ascii(re.sub(r"\D", "", found[0]))}))
    if found["date"]:
        return replace(value, readings=frozenset({tuple(map(int, re.findall(r"\d+", found[0])))}))
    if found["half"]:
        hour = int(found["half_hour"]) % _NOON + (_NOON if found["half"].lower() == "p" else 0)
        time = f"{hour}:{int(found['half_minute'] or 0):02}"
        return replace(value, readings=frozenset({time}), time=time)
    if found["hour"]:
        return replace(value, readings=frozenset(_times(found["hour"], found["minute"], late)))

    digits = found["digits"]
    sign = (found["sign"] or found["inner_sign"] or "").translate(str.maketrans("−–", "--"))
    numbers = [
        Decimal(f"{'-' if sign == '-' else ''}{''.join(groups)}.{fraction}")
        for groups, mark, fraction in _parse(digits, conventions.decimals)
        if not (strict and _is_foreign(groups, mark, conventions))
    ]
    scale = conventions.scales.get((found["scale"] or "").casefold(), 1)
    readings: set[Any] = {*numbers, *(number * scale for number in numbers)}
    if sign == "±" or not numbers or re.fullmatch(r"0\d\d+", digits):
        readings = {sign + _ascii(digits)}
    elif not sign and (dotted := _DOTTED_TIME.fullmatch(_ascii(digits))):
        readings |= _times(dotted[1], dotted[2], late)
    return replace(
        value,
        readings=frozenset(readings),
        digits=digits,
        scaled=numbers[0] * scale if scale > 1 and len(numbers) == 1 else None,
        currency=found["before"] or found["after"] or "",
    )


def _compound(sentence: str, first: Value, second: Value) -> Value | None:
    """Two parts of one number as a whole, as 1万2000 is 12,000 in Japanese."""
    assert first.scaled
    rest = second.scaled or next((r for r in second.readings if isinstance(r, Decimal)), None)
    is_wide = unicodedata.east_asian_width(sentence[first.end]) == "W"
    if not is_wide or rest is None or rest >= first.scaled:
        return None
    total, text = first.scaled + rest, sentence[first.start : second.end]
    return Value(first.start, second.end, text, frozenset({total}), scaled=total)


def _times(hour: str, minute: str | None, late: bool) -> set[str]:
    own = int(hour) % 24
    hours = [own, (own + _NOON) % 24] if late and own <= _NOON else [own]
    return {f"{each}:{int(minute or 0):02}" for each in hours}


def _parse(digits: str, decimals: str) -> list[tuple[list[str], str, str]]:
    """Each way to read a number: its groups of digits, its decimal mark and its fraction."""
    text = _ascii(digits).translate(_ARABIC_MARKS)
    if not (found := re.fullmatch(r"(.*?)(?:([.,])(\d+))?", text)) or not text:
        return []
    whole, mark, fraction = found[1], found[2] or "", found[3] or ""
    as_decimal = [([whole], mark, fraction)]
    if _THOUSANDS.fullmatch(text) and len(set(re.findall("[.,]", text))) == 1:
        as_whole = [(re.split("[.,]", text), "", "")]
        if not whole.isdecimal() or mark not in decimals:
            return as_whole
        return as_decimal + as_whole if len(decimals) > 1 else as_decimal
    if whole.isdecimal():
        return as_decimal
    is_grouped = _THOUSANDS.fullmatch(whole) or re.fullmatch(_GROUPED, whole)
    if not is_grouped or (mark and mark in whole):
        return []
    return [(re.split(r"\D", whole), mark, fraction)]


def _is_foreign(groups: list[str], mark: str, conventions: _Conventions) -> bool:
    return mark not in conventions.decimals and (mark == "," or len(groups) > 1)


def _ascii(digits: str) -> str:
    return re.sub(r"\d", lambda digit: str(int(digit[0])), digits)


def _names_currency(text: str, symbol: str, language: str) -> bool:
    """Whether the text has that currency's symbol, code or name."""
    if not symbol or symbol in text:
        return True
    if not (code := _CURRENCIES.get(symbol)):
        return "$" in text  # Some country's dollar, such as R$.
    name = locales(language)[0].currencies.get(code, "").casefold()
    # The start of a word survives its endings. Without spaces, the currency comes last.
    stems = [w[:3] if w.isascii() or " " in name else w[-2:] for w in re.findall(r"\w{2,}", name)]
    starts = [word.casefold() for word in re.findall(r"[^\W\d]+", text)]
    return code in text or any(
        word.startswith(stem) or (not stem.isascii() and stem in word)
        for stem in stems
        if len(stem) > 2 or not stem.isascii()
        for word in starts
    )


@cache
def locales(language: str) -> list[Any]:
    """Babel's data for a language, or for English if it has none."""
    from babel import Locale, localedata

    names = (language_tag(language).replace("-", "_"), identifier_code(language), "en")
    own = next(name for name in names if re.fullmatch(r"\w+", name) and localedata.exists(name))
    return [Locale.parse(name) for name in (own, _OTHER_LOCALES.get(own)) if name]


@cache
def _conventions(language: str) -> _Conventions:
    own = locales(language)
    symbols = [locale.number_symbols["latn"] for locale in own]
    scales: dict[str, int] = {}
    for locale in own:
        for length in ("short", "long"):
            for patterns in locale.compact_decimal_formats[length].values():
                for size, each in patterns.items():
                    found = re.fullmatch(r"(0+)\s?([^0']+)('\.')?", each.pattern)
                    # A single letter is as likely a unit.
                    if found and (len(found[2]) > 2 or not found[2].isascii()):
                        word = " ".join(found[2].casefold().split())
                        scales.setdefault(word, int(size) // 10 ** (len(found[1]) - 1))
    decimals = "".join(dict.fromkeys(each["decimal"] for each in symbols))
    pattern = _pattern(language, sorted(scales, key=len, reverse=True))
    return _Conventions(pattern, decimals, symbols[0]["group"], scales, _late_words(own[0]))


def _late_words(locale: Any) -> re.Pattern[str]:
    """The words for the parts of a day after noon."""
    rules = locale.day_period_rules.get(None, {})
    periods = [
        "pm",
        *(name for name, [rule] in rules.items() if rule.get("from", 0) >= _NOON * 3600),
    ]
    names = {
        locale.day_periods[context][width].get(period, "").casefold()
        for context, width, period in product(
            ("format", "stand-alone"), ("abbreviated", "wide"), periods
        )
    }
    # English has “in the evening”, and people write “this evening”.
    words = [name.split(" ")[-1] if name.isascii() else name for name in names if len(name) > 1]
    edged = (
        re.escape(w) if ord(w[0]) >= _FIRST_WIDE else rf"\b{re.escape(w)}(?!\w)" for w in words
    )
    return re.compile("|".join([r"(?<![a-z])p\.? ?m\b", *edged]))


def _pattern(language: str, scales: Sequence[str]) -> re.Pattern[str]:
    # Elsewhere “am” can be a word.
    halves = r"[AaPp]" if language == "en" else r"[Pp]|[Aa](?=\.)|A(?=M)"
    scale = "|".join(re.escape(w) + (r"\b" if ord(w[-1]) < _FIRST_WIDE else "") for w in scales)
    return re.compile(
        r"(?P<phone>(?<!\w)\+\d(?:[ ()/-]{0,2}\d){7,})"
        r"|(?P<date>\d{1,4}(?P<mark>[./-])\d{1,2}(?P=mark)(?:\d{4}|\d\d?)(?![.,]?\d))"
        r"|(?P<half_hour>1[0-2]|0?[1-9])(?:[:.](?P<half_minute>[0-5]\d))? ?"
        rf"(?P<half>{halves})(?:\. ?[Mm]\b(?:\.(?!$))?|[Mm]\b)"
        r"|(?P<hour>\d\d?)(?:[:h時点點时]| h |시 ?)(?P<minute>\d\d)(?!\d)"
        rf"|(?P<sign>{_SIGN})?(?:(?P<before>{_CURRENCY}) ?(?P<inner_sign>[-−])?)?"
        rf"(?P<digits>{_GROUPED}|\d+(?:[.,٫٬]\d+)*)(?: ?(?P<after>{_CURRENCY})(?! ?\d))?"
        rf"(?:(?= ?(?P<scale>(?i:{scale or '(?!)'}))))?"
    )
