"""What a heading suggests. A hint only chooses among readings that the values allow."""

import re

from babel.units import format_unit

from seqstudio.data.tables.times import LANGUAGES

_PARTS = {
    format_unit(1, f"duration-{part}", locale=language)[1:].strip().casefold(): part
    for part in ("year", "quarter", "month", "week", "day", "hour", "minute")
    for language in LANGUAGES.split()
}
_PARTS |= dict.fromkeys(("years", "yr", "yyyy", "yy", "année"), "year")
_PARTS |= dict.fromkeys(("mon", "mo", "月"), "month") | {
    "qtr": "quarter",
    "wk": "week",
    "kw": "week",
}
_PARTS |= dict.fromkeys(("hr", "hh", "hour ending"), "hour") | {"dd": "day", "dy": "day"}


def _heading(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


TIME = _heading(
    r"(.*[\s_])?(date|time|timestamp|datetime|year|month|period\w*|day|week|epoch|unix\w*|ts|ds"
    r"|datum|zeit|uhrzeit|jahr|monat|fecha|année|año|yyyymm\w*)([\s_].*)?"
)
WEEK = _heading(r"(year.?|iso.?|calendar )?(week|wk)|kw|woche|semaine|semana")
WEEKDAY = _heading(r"week.?day|day.?of|^dow$|wochentag")
CODE = re.compile(
    r"(?i:(.*[\s_.-])?(id|idx|no\.?|nr\.?|#|row|code|key|sku|zip|unnamed: ?0|number|ref|phone)"
    r"|(row.?)?index|order|invoice|receipt|customer|\w*(nummer|nr\.?))|.*[a-z](I[Dd]|No|Code)"
)
PLACE = _heading(r"(lat|lon|lng)(g?itude|g)?\b.*|elevation.*|altitude.*|stn")
LABEL = _heading(r"store|shop|item|dept|product|region|branch|site|series|station|sensor|meter")
PARTY = _heading(
    r"(transaction )?(customer|client|payee|merchant|description|details|narration|memo|kunde"
    r"|cliente|empfänger|verwendungszweck|libellé|concepto|описание|контрагент|摘要)( name)?"
)
CARD = _heading(r"card|method|tender|payment")
TRANSACTION = _heading(
    r"(order|invoice|transaction|txn|receipt|booking|payment|ticket|bestell|rechnungs?|auftrags?"
    r"|beleg)[\s_.-]*(id|no\.?|nr\.?|num(ber|mer)?|ref(erence)?|#)|订单编?号|注文番号|номер заказа"
)
AMOUNT = _heading(
    r"amount|quantity|qty|^units|sales|revenue|paid|payment|spent|cost|d[eé]bit|cr[eé]dit|deposit"
    r"|withdrawal|money (in|out)|total.?price|order.?(total|value)"
    r"|^(line|order|sub|grand|net)?\W*total\W*(\(.*\))?$"
    r"|^(gross|net|fees?|tax(es)?|tips?|shipping|profit|income|expenses?|soll|haben|brutto|netto)$"
    r"|betrag|umsatz|menge|montant|quantit[éàa]|vent[ae]s|importe|cantidad|importo|vendite|bedrag"
    r"|belopp|beløb|kwota|částka|сумма|金額|金额|数量"
)
ORDER_TOTAL = _heading(r"^(?!.*(line|item|unit|price)).*(total|order|shipping|gesamt)")
RATE = _heading(
    r"^(?!.*(total|gesamt)).*(price|preis|prix|precio)|\brate\b|discount|%|\bper\b|(unit|item).?cost"
    r"|balance|saldo|solde|kontostand|остаток|残高|余额"
    r"|rating|score|rank|average|\bavg\b|temp|\bage\b"
)
COUNT = _heading(r"clicks|impressions|sessions|visits|views|users|orders|calls|count|sales|qty")
EFFORT = _heading(
    r"promo|campaign|discount|offer|holiday|event|advert|marketing|\bads?\b|aktion|rabatt|feiertag"
    r"|werbung"
)
PRICE = _heading(r"price|preis|prix|precio")
OUTLOOK = _heading(r"temperatur|weather|wetter|\brain|budget|\bplan")


def time_part_named(name: str) -> str:
    """“month” for a heading such as Month or Monat, and so on. Otherwise empty."""
    return "" if name == "kW" else _PARTS.get(name.casefold(), "")


def is_label_name(name: str) -> bool:
    return bool(CODE.fullmatch(name) or LABEL.fullmatch(name))
