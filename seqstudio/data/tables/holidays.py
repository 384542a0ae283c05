"""Public holidays: the countries and regions that have them, and a covariate that counts them."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from seqstudio.core.errors import Question, UserError
from seqstudio.core.wording import searchable
from seqstudio.data.tables.calendars import DAY, Calendar, Fixed, OpeningHours, Steps, Weekdays
from seqstudio.data.tables.keywords import cached_names
from seqstudio.data.tables.options import HOLIDAYS, MAX_HORIZON, NATIONWIDE_UK
from seqstudio.data.tables.series import Covariate, Series

_LAST_YEAR = 2100
_LANGUAGES = ("en", "de", "fr", "es")
_MOVED = re.compile(r" \((observed|estimated|observed, estimated)\)$")
# English names that the holidays package lacks.
_ENGLISH = {
    "AT": "2 Carinthia, 3 Lower Austria, 4 Upper Austria, 6 Styria, 7 Tyrol, 9 Vienna",
    "CH": "GE Geneva, GR Grisons, LU Lucerne, SG St Gallen",
    "DE": "BY Bavaria, HE Hesse, MV Mecklenburg-Western Pomerania, NI Lower Saxony, "
    "NW North Rhine-Westphalia, RP Rhineland-Palatinate, SN Saxony, ST Saxony-Anhalt, TH Thuringia",
    "ES": "AN Andalusia, CL Castile and León, CN Canary Islands, CT Catalonia, "
    "IB Balearic Islands, NC Navarre, PV Basque Country, VC Valencia",
    "IT": "BZ South Tyrol, FI Florence, GE Genoa, MI Milan, NA Naples, RM Rome, TO Turin, "
    "VE Venice",
    "PT": "11 Lisbon, 20 Azores",
}
_OTHER_COUNTRY_NAMES = {
    "CZ": ("Czech Republic",),
    "GB": ("Great Britain", "Britain"),
    "NL": ("Holland",),
    "US": ("United States of America", "America"),
}


class Place(NamedTuple):
    """A country, or one of its regions, by the codes of the holidays package."""

    title: str
    country: str
    region: str
    names: Sequence[str]
    """All that it is called, codes included, without its country's name."""


@cache
def places() -> list[Place]:
    """Each country, followed by its regions."""
    key = ("holiday-places", version("holidays"), _LANGUAGES, _ENGLISH, _OTHER_COUNTRY_NAMES)
    return [Place(*each) for each in cached_names(key, _list_places)]


def find_place(wanted: str) -> tuple[Place, str]:
    """The place with this name or code, and a note that says which it is.

    A country comes before a region, so that Georgia and CA are not the states of the USA.
    """
    found = _places_by_name().get(_plain(wanted), [])
    if not found:
        raise UserError(f"No holidays are known for “{wanted}”. {_hint(wanted)}")
    place, *others = sorted(found, key=lambda each: bool(each.region))
    if place.region and others:
        raise UserError(
            f"“{wanted}” can be several places: {'; '.join(each.title for each in found)}. "
            "Say which.",
            Question("holidays", {each.title: each.title for each in found[:4]}),
        )
    note = f"Public holidays: {place.title}."
    if place.country == "GB" and not place.region and place.title != NATIONWIDE_UK:
        # All four nations share too few to be of use: not even Easter Monday.
        note = "Public holidays: United Kingdom, as in England and Wales."
        return place._replace(region="ENG"), f"{note} Scotland and Northern Ireland have their own."
    # A code that only happens to be a region's too, as “US” is in El Salvador, needs no remark.
    regions = {_plain(each.title.partition(": ")[2]): each.title for each in others}
    if namesake := regions.get(_plain(wanted)):
        note = f"Public holidays: {place.title}, the country, and not “{namesake}”."
    return place, note


def with_holidays(series: Sequence[Series], place: Place, calendar: Calendar) -> list[Series]:
    """The series, each with a covariate that counts a place's public holidays in each step."""
    first, stop = min(each.first for each in series), max(each.end for each in series) + MAX_HORIZON
    counts, names = np.zeros(stop - first), defaultdict[int, list[str]](list)
    for steps, name in _holidays_by_step(place, calendar, first, stop):
        counts[steps] += 1
        for step in steps:
            names[first + step].append(name)
    labels = {position: "; ".join(dict.fromkeys(own)) for position, own in names.items()}

    def added(each: Series) -> Covariate:
        own = counts[each.first - first :]
        return Covariate(HOLIDAYS, HOLIDAYS, own, len(own) - len(each.values), labels)

    return [replace(each, covariates=(*each.covariates, added(each))) for each in series]


def has_steps_within_a_day(calendar: Calendar) -> bool:
    """Whether a holiday is made of whole steps."""
    is_short = isinstance(calendar, Fixed) and calendar.size <= DAY
    return is_short or isinstance(calendar, Weekdays | OpeningHours)


def _holidays_by_step(
    place: Place, calendar: Calendar, first: int, stop: int
) -> list[tuple[range, str]]:
    """Each holiday's steps, counted from `first`, and its name."""
    from holidays import country_holidays

    if isinstance(calendar, Steps):
        raise UserError("Holidays need dates, and this table has none. Choose no country.")
    edges = calendar.times(np.arange(first, stop + 1)).astype("datetime64[D]")
    since, until = edges[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
    years = range(since, min(until, _LAST_YEAR) + 1)
    known = country_holidays(place.country, place.region or None, years, language="en_US")
    days = np.array(sorted(known), "M8[D]")
    if has_steps_within_a_day(calendar):
        starts, stops = (np.searchsorted(edges[:-1], days + extra) for extra in (0, 1))
    else:
        starts = calendar.holding(days.astype("M8[ms]")) - first
        stops = starts + 1
    return [
        (range(start, end), "; ".join(_MOVED.sub("", name) for name in known.get_list(day)))
        for day, start, end in zip(days.tolist(), starts.tolist(), stops.tolist(), strict=True)
        if 0 <= start < end <= stop - first
    ]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", searchable(name).removeprefix("the "))


def _hint(wanted: str) -> str:
    if close := difflib.get_close_matches(_plain(wanted), _places_by_name(), n=1, cutoff=0.75):
        return f"Did you mean {_places_by_name()[close[0]][0].title}?"
    return "Give a country or region in English, or a code such as DE or US-CA."


@cache
def _places_by_name() -> dict[str, list[Place]]:
    """A region goes by its own names, and by each with one of its country's before or after."""
    found, countries = defaultdict[str, list[Place]](list), list[str]()
    for place in places():
        names = set(map(_plain, place.names))
        if place.region:
            pairs = [(country, name) for country in countries for name in names]
            # “US” and “A” together are no region.
            names |= {text for a, b in pairs for text in (a + b, b + a) if len(text) > 3}
        else:
            countries = list(names) or countries
        for name in names | {_plain(place.title)}:
            found[name].append(place)
    return dict(found)


def _list_places() -> list[Place]:
    from babel import Locale
    from holidays import country_holidays
    from holidays.registry import COUNTRIES

    listed, in_languages = [], [Locale(each).territories for each in _LANGUAGES]
    for key, (_, code, *codes) in COUNTRIES.items():
        title = re.sub(
            r" (And|Of|The)\b", lambda word: word[0].lower(), key.replace("_", " ").title()
        )
        country = country_holidays(code)
        names = [title, code, *codes, *_OTHER_COUNTRY_NAMES.get(code, ())]
        names += [each[code] for each in in_languages if code in each]
        listed.append(Place(title, code, "", names))
        if code == "GB":
            listed.append(Place(NATIONWIDE_UK, code, "", ()))
        ours = dict(each.split(" ", 1) for each in _ENGLISH.get(code, "").split(", ") if each)
        regions = []
        for region in country.subdivisions:
            aliases = [name for name, own in country.subdivisions_aliases.items() if own == region]
            own, *_ = [name for name in aliases if not name.isupper()] or [region]
            shown = f"{ours[region]} ({own})" if ours.get(region, own) != own else own
            names = [region, ours.get(region, region), *aliases]
            regions.append(Place(f"{title}: {shown}", code, region, names))
        listed += sorted(regions)
    return listed
