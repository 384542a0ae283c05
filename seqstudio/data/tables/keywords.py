"""The words of tables: what headings suggest, and the names of months, weekdays and currencies.

A heading only chooses among the readings that the values allow.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

import babel

from seqstudio.core.cache import cached
from seqstudio.core.errors import UserError

_LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs hu ro tr ru uk el id ja zh ko"
_TIME_PARTS = ("year", "quarter", "month", "week", "day", "hour", "minute")
# Spellings that Babel lacks.
_OTHER_MONTHS = {"mrz": 3, "maerz": 3, "fevrier": 2, "aout": 8, "aoû": 8, "fév": 2, "decembre": 12}
_OTHER_WEEKDAYS = ("tues", "thur", "thurs")
_OTHER_TIME_PARTS = {
    "year": ("years", "yr", "yyyy", "yy", "année"),
    "quarter": ("qtr",),
    "month": ("mon", "mo", "月"),
    "week": ("wk", "kw"),
    "day": ("dd", "dy"),
    "hour": ("hr", "hh", "hour ending"),
}


def _pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


TOTAL = _pattern(
    r"(grand |sub-?|overall )?(totals?|totale|totaal|sum|summe|zwischensumme|gesamt\w*|insgesamt"
    r"|average|avg|mean|mittelwert)\b.*|.*\b(sub)?totals?:?|итого|всего|合計|合计|总计"
)
TOTAL_WORDS = _pattern(
    r"^(sub-?)?(totals?|totale|totaal|sum|summe|zwischensumme|gesamt|insgesamt|итого|всего|合計|合计)"
    r"\b( of\b| for\b)?|\b(sub-?)?totals?:?$"
)
"""The part of a subtotal's label that does not say of what."""
AVERAGE = _pattern(
    r"average|(^|[\W_])(avg|mean|median)($|[\W_])|mittel|durchschnitt|moyen|promedio"
)
ALL = _pattern(r"\(?(all|alle|tous|todos)( \w+)?\)?")
TIME = _pattern(
    r"(.*[\s_])?(date|time|timestamp|datetime|year|month|period\w*|day|week|epoch|unix\w*|ts|ds"
    r"|datum|zeit|uhrzeit|jahr|monat|fecha|année|año|yyyymm\w*)([\s_].*)?"
)
WEEK = _pattern(r"(year.?|iso.?|calendar )?(week|wk)|kw|woche|semaine|semana")
WEEKDAY = _pattern(r"week.?day|day.?of|^dow$|wochentag")
CODE = re.compile(
    r"(?i:(.*[\s_.-])?(id|idx|no\.?|nr\.?|#|row|code|key|sku|zip|unnamed: ?0|number|ref|phone)"
    r"|(row.?)?index|order|invoice|receipt|customer|\w*(nummer|nr\.?))|.*[a-z](I[Dd]|No|Code)"
)
PLACE = _pattern(r"(lat|lon|lng)(g?itude|g)?\b.*|elevation.*|altitude.*|stn")
KEY = _pattern(r"store|shop|item|dept|product|region|branch|site|series|station|sensor|meter")
PARTY = _pattern(
    r"(transaction )?(customer|client|payee|merchant|description|details|narration|memo|kunde"
    r"|cliente|empfänger|verwendungszweck|libellé|concepto|описание|контрагент|摘要)( name)?"
)
CARD = _pattern(r"card|method|tender|payment")
TRANSACTION = _pattern(
    r"(order|invoice|transaction|txn|receipt|booking|payment|ticket|bestell|rechnungs?|auftrags?"
    r"|beleg)[\s_.-]*(id|no\.?|nr\.?|num(ber|mer)?|ref(erence)?|#)|订单编?号|注文番号|номер заказа"
)
AMOUNT = _pattern(
    r"amount|quantity|qty|^units|sales|revenue|paid|payment|spent|cost|d[eé]bit|cr[eé]dit|deposit"
    r"|withdrawal|money (in|out)|total.?price|order.?(total|value)"
    r"|^(line|order|sub|grand|net)?\W*total\W*(\(.*\))?$"
    r"|^(gross|net|fees?|tax(es)?|tips?|shipping|profit|income|expenses?|soll|haben|brutto|netto)$"
    r"|betrag|umsatz|menge|montant|quantit[éàa]|vent[ae]s|importe|cantidad|importo|vendite|bedrag"
    r"|belopp|beløb|kwota|částka|сумма|金額|金额|数量"
)
ORDER_TOTAL = _pattern(r"^(?!.*(line|item|unit|price)).*(total|order|shipping|gesamt)")
RATE = _pattern(
    r"^(?!.*(total|gesamt)).*(price|preis|prix|precio)|\brate\b|discount|%|\bper\b|(unit|item).?cost"
    r"|balance|saldo|solde|kontostand|остаток|残高|余额"
    r"|rating|score|rank|average|\bavg\b|temp|\bage\b"
)
COUNT = _pattern(r"clicks|impressions|sessions|visits|views|users|orders|calls|count|sales|qty")
PROMOTION = _pattern(
    r"promo|campaign|discount|offer|holiday|event|advert|marketing|\bads?\b|aktion|rabatt|feiertag"
    r"|werbung"
)
PRICE = _pattern(r"price|preis|prix|precio")
DEAL = _pattern(
    r"promo|discount(?!er)|rabatt|aktion|descuento|remise|sconto|korting|coupon|mark.?down|%.?off\b"
    r"|(^|[\W_])(deals?|feat(ured?)?|display|tpr|bogo|on.?(offer|sale))($|[\W_](?!\d))"
)
# “Promo sales”, “Total price” and “Deals won” are results, and not something that was set.
RESULT = _pattern(
    r"(sales|revenue|volume)(?!.?(price|promo|discount))|units|qty|quantity|total|clicks|won"
    r"|impressions|closed|count\b(?<!discount)|index|umsatz|gesamt"
)
DEMAND = _pattern(
    r"sales(?!.?price)|sold|units|qty|quantit|demand|orders|revenue|shipments|bookings|absatz|menge"
    r"|umsatz|vent[ae]s|cantidad|vendite"
)
QUOTE = _pattern(
    r"(adj\w*\W*)?(open(ing)?|high|low|clos(e|ing)|bid|ask)(\W*(price|last))?|ticker|symbol"
    r"|market.?cap.*"
)
GROUP = _pattern(
    r"categor|kategorie|class|group|gruppe|family|brand|segment|channel|cluster|division|department"
    r"|district|zone|country|region|airport|product|warehouse|^market$"
)
REMARK = _pattern(r"comment|\bnotes?\b|remark|bemerkung|kommentar|status|flag|updated|source")
UNIT = _pattern(r"currency( code)?|ccy|währung|devise|moneda|uom|units?.of.measure(ment)?")
MEASURE_HEADING = _pattern(
    r"(metric|measure(ment)?|variable|indicator|kpi|parameter|statistic|key.?figure|kennzahl"
    r"|line.?item|scenario)s?([\s_]?(name|code|type))?"
)
MEASURE = _pattern(
    r"\b(sales|revenue|turnover|income|costs?|cogs|expenses?|opex|spend|profit|margin|ebitda?|units"
    r"|quantity|volume|price|orders|returns|visits|visitors|sessions|users|clicks|impressions"
    r"|customers|inventory|stock|headcount|actuals?|budget|forecast|target|imports|exports"
    r"|temperature|humidity|pressure|rainfall|umsatz|kosten|gewinn|menge|qty|amount|absatz|betrag)\b"
)
MEASURE_WORD = _pattern(
    rf"{MEASURE.pattern}|(umsatz|kosten|menge|betrag|wert|anzahl|gewicht|stück|bestand)\b"
    r"|\b(value|count|number|sold|demand|pieces|pcs|items|cases|pallets|weight|kg|tonnes|tons|litres"
    r"|liters|[kmg]wh|km|miles|distance|duration|hours|minutes|calls|views|leads|tickets|bookings"
    r"|shipments|transactions|staff|employees|gross|net|brutto|netto|tax(es)?|vat|fees?|tips?"
    r"|shipping|discounts?|refunds?|d[eé]bits?|cr[eé]dits?|deposits?|withdrawals?|balance|montant"
    r"|quantit[éàa]|vent[ae]s|importe|cantidad|importo|vendite|bedrag|aantal|omzet|belopp|antal"
    r"|beløb|kwota|ilość|částka|сумма|количество)\b|金額|金额|数量|[$€£¥₹]"
)
"""Any word of a heading that says what its column measures, or in what unit."""
NO_NAME = _pattern(r"(unique|series|item|ts)?[\s_]?(id|name)?|v1|y|values?|target|obs_value")
"""Headings that say nothing of what a series is."""
TARGET = _pattern(r"target|forecast|goal|quota|prognose|\bziel|\bsoll\b")
OUTLOOK = _pattern(r"temperatur|weather|wetter|\brain|budget|\bplan")
YES = {"1", "1.0", "vrai", "x", "y", "yes", "true", "ja", "oui", "si", "sí", "wahr", "✓"}
NO = {"0", "0.0", "faux", "n", "no", "false", "nein", "non", "falsch"}

# What values measure. These are searched for in a heading that has been `spaced`.
GOODS = _pattern(
    r"sales|sold|\bunits\b|qty|quantit|demand|shipments|absatz|menge|vent[ae]s|cantidad|vendite"
)
PERCENT = _pattern(r"%|per ?cent|\bpct\b|prozent|pourcent|porcent")
SHARE = _pattern(
    r"\bshare\b(?! (price|count))|proportion|fraction|occupancy|utili[sz]ation|probability|anteil"
    r"|auslastung|relative humidity|\bctr\b|uptime|availability|service level"
    r"|coverage|penetration|accuracy|compliance|load factor|\botif\b"
    r"|(conversion|churn|bounce|fill|open|click|through|unemployment|success|pass|defect) rate"
)
UNBOUNDED = _pattern(
    r"growth|change|\bchg\b|\b(yoy|mom|qoq|wow|vs|roi|fx|cpu|nrr|per share)\b|inflation|\bcpi\b"
    r"|returns?\b(?! rate)|yield|margin|mark ?up|lift|interest|target|\bplan|budget|quota|goal|gdp"
    r"|forecast|attain|achiev|varia|\bdiff|increase|index|annual rate|last year|revenue retention"
    r"|wachstum|änderung|\bziel|\b(days|weeks|months|stock)\b"
)
RATIO = _pattern(
    r"^(?!.*(total|gesamt)).*(price|preis|prix|precio)|\b(rate|ratio|index|score|rating|rank)s?\b"
    r"|\bper (?!hour|day|week|month|quarter|year|annum)|unit cost|\b(cpi|cpc|cpm|aov|arpu|nps)\b"
)
READING = _pattern(
    r"temperat|°|℃|℉|humidity|pressure|speed|voltage|latency|concentration|dew ?p|\bpm ?(2.?5|10)\b"
    r"|\b(temps?|t ?(max|min|avg)|deg ?[cf]|celsius|fahrenheit|mbar|hpa|pres|ppm|m/s|km/h|mph|bpm"
    r"|co2|aqi|glucose|(water|sea|river) level|age|kurs)\b|\(k\)|g/(kg|m|dl)|mol/"
)
CUMULATIVE = _pattern(
    r"[ck]umul|\bcum\b|acumul|to date|so far|running (total|sum|count)|lifetime|all.time|odometer"
    r"|meter reading|zählerstand|累[計计]"
)
RESTARTING = _pattern(r"\b[ymq]td\b|(year|month|quarter).to.date")
STOCK = _pattern(
    r"inventory|\bstocks?\b|on.hand|head ?count|employees|\b(staff|ftes?|wip|soh|mrr|arr|debt)\b"
    r"|subscribers|\bmembers\b|followers|population|balance|backlog|assets|installed base|saldo"
    r"|active (users|customers|accounts)|open (orders|tickets|cases)|bestand|mitarbeiter|einwohner"
)
FLOW = _pattern(
    r"\b(new|added|lost|left|gained|hired|sold|sales|change|received|costs?|hours|outs?|trade)\b"
    r"|\b(used|issued|turnover|turns|purchases|orders? placed|cubes?)\b"
)
GROWING = _pattern(r"^y$|\b(gdp|gnp|gni|bip|pib|income|output|consumption|emissions|supply)\b")
"""What may rise for decades without being a running total."""


def spaced(heading: str) -> str:
    """A heading as words: “stock_on_hand” and “StockOnHand” as “stock on hand”."""
    return re.sub(r"_|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", heading)


def is_key_name(name: str) -> bool:
    """Whether a heading suggests that its numbers are names, as “Store” and “SKU” do."""
    return bool(CODE.fullmatch(name) or KEY.fullmatch(name))


def time_part_named(name: str) -> str:
    """“month” for a heading such as Month or Monat, and so on. Otherwise empty."""
    return "" if name == "kW" else _time_parts().get(name.casefold(), "")


def month_number(name: str) -> int | None:
    """The number of the month that a cell names, in full or abbreviated."""
    return month_numbers().get(normalize("NFKC", name).lower().rstrip("."))


@cache
def month_numbers() -> dict[str, int]:
    """The months' numbers, by their names in lower case."""
    return _locale_names()["months"] | _OTHER_MONTHS


@cache
def weekday_names() -> frozenset[str]:
    """The names of the days of the week, in lower case."""
    return frozenset([*_locale_names()["weekdays"], *_OTHER_WEEKDAYS])


@cache
def currency_codes() -> frozenset[str]:
    """The ISO 4217 codes, such as EUR."""
    return frozenset(_locale_names()["currencies"])


@cache
def _time_parts() -> dict[str, str]:
    others = {word: part for part, words in _OTHER_TIME_PARTS.items() for word in words}
    return _locale_names()["time_parts"] | others


def cached_names(key: tuple[object, ...], collect: Callable[[], Any]) -> Any:
    """Names from the disk cache: the libraries that hold them load more slowly than most tables."""

    def write(folder: Path) -> None:
        (folder / "names.json").write_text(json.dumps(collect()), "ascii")

    with suppress(OSError, UserError):  # A table can be read with a full or absent library.
        return json.loads((cached(key, write) / "names.json").read_bytes())
    return collect()


@cache
def _locale_names() -> dict[str, Any]:
    return cached_names(("locale-names", babel.__version__, _LANGUAGES, _TIME_PARTS), _babel_names)


def _babel_names() -> dict[str, Any]:
    from babel.dates import get_day_names, get_month_names
    from babel.numbers import list_currencies
    from babel.units import format_unit

    forms: list[Any] = [
        (width, context, language)
        for language in [*_LANGUAGES.split(), "de_AT"]
        for width in ("wide", "abbreviated")
        for context in ("format", "stand-alone")
    ]
    months = [each for form in forms for each in get_month_names(*form).items()]
    weekdays = [name for form in forms for name in get_day_names(*form).values()]
    return {
        "months": {name.lower().rstrip("."): number for number, name in months},
        "weekdays": sorted({name.lower().rstrip(".") for name in weekdays}),
        "currencies": sorted(list_currencies()),
        "time_parts": {
            format_unit(1, f"duration-{part}", locale=language)[1:].strip().casefold(): part
            for part in _TIME_PARTS
            for language in _LANGUAGES.split()
        },
    }
