"""From a text and what the user asked for to the route that it takes, with remarks on that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import (
    Detection,
    Pair,
    detect_language,
    language_code,
    language_name,
    other_language,
)
from seqstudio.models.downloads import describe, fetch
from seqstudio.models.registry import find_model
from seqstudio.tasks.translate.routes import (
    PIVOT,
    Leg,
    Route,
    Translators,
    directions_of,
    find_route,
)
from seqstudio.tasks.translate.task import TASK


@dataclass(frozen=True)
class Plan:
    """How a text is to be translated."""

    route: Route
    remarks: tuple[str, ...] = ()
    """A line each, for the user."""
    detection: Detection | None = None
    """If the source language was left open. The window shows it beside the text."""
    other_language: str = ""
    """The language that the text is surely in, if that is not the route's."""


def plan_translation(
    text: str,
    source: str,
    target: str,
    model: str | Mapping[Pair, str],
    monitor: Monitor,
    download: bool = False,
) -> Plan:
    """The plan for a text. An empty source is detected, and an empty target or model is chosen.

    `model` is a name, or the user's choices by direction. `download` is for the terminal: it gets
    what is needed without asking, and remarks on the commands that would get something better.
    """
    source, target = language_code(source), language_code(target)
    translators, detection, remarks = Translators(), None, []
    if not source and (detection := _detect(text, target, model, translators)):
        source = detection.code
        if source and download and not detection.sure:
            taken = f"It was taken for {language_name(source)}; --from names another."
            remarks.append(f"The language of this text is hard to tell. {taken}")

    def choose() -> Route:
        name = model if isinstance(model, str) else model.get((source, target), "")
        if name or download:
            return find_route(source, target, name, monitor)
        return translators.route(source, target, monitor)

    route = choose()
    other = "" if detection and detection.sure else other_language(text, route.source)
    if other:
        remarks = [f"This text seems to be in {_name(other)}, not {language_name(route.source)}."]
    if download and not route.on_disk:
        for leg in route.legs:
            _download(leg, may_fall_back=not model, monitor=monitor)
        route = choose()
    if download:
        remarks += _advice(route)
    return Plan(route, tuple(remarks), detection, other)


def unavailable(legs: Sequence[Leg], has_other: bool) -> str:
    """The line that says that these models cannot be had. `has_other` if others are on disk."""
    outcome = ", so the best on this computer is used" if has_other else ""
    return f"{names_of(legs)} cannot be had, as {legs[0].obstacle}{outcome}."


def names_of(legs: Sequence[Leg]) -> str:
    """Their models, in words."""
    return " and ".join(leg.model for leg in legs)


def _detect(
    text: str, target: str, model: str | Mapping[Pair, str], translators: Translators
) -> Detection | None:
    """The source language, as one that can be translated. None if the text has no say."""
    if model and isinstance(model, str):
        served = directions_of(find_model(model, TASK.name))
        sources = [pair[0] for pair in served if target in ("", pair[1])]
        if len(set(sources)) < 2:
            return None
        found = detect_language(text, likely=sources[:1], among=sources)
        return found if found.code in ("", *sources) else Detection(sources[0], False)
    into = target or PIVOT
    sources = sorted(translators.sources_for(into))
    ready = translators.sources_for(into, ready=True)
    # On the way to a download, a few words are likeliest to be English, or what is read already.
    likely = ready or {PIVOT, *translators.sources_for(PIVOT, ready=True)}
    found = detect_language(text, likely, among=sources)
    if not (sources and (found.sure or found.code in sources)):
        return None
    if found.code == into:
        raise UserError(
            f"The text is in {language_name(into)} already. Choose the language to translate it "
            "into, or name the one to translate from."
        )
    if found.code not in sources:
        raise UserError(
            f"The text seems to be in {_name(found.code)}, which no model translates into "
            f"{language_name(into)}. If it is in another language, name that one."
        )
    return found


def _name(code: str) -> str:
    """The name of a language, of which the identifier knows more than our table."""
    from babel import Locale

    name = language_name(code)
    return str(Locale("en").languages.get(code, code)) if name == code else name


def _download(leg: Leg, may_fall_back: bool, monitor: Monitor) -> None:
    """Get a leg's model or, where Mozilla's cannot be had at all, the one that stands in for it."""
    if leg.on_disk:
        return
    if not any(each.ban() for each in leg.downloads):
        monitor.notice(f"{leg.model} is a one-time download ({describe(*leg.downloads)}).")
    try:
        for each in leg.downloads:
            fetch(each, monitor)
    except UserError:
        # One that was cut short is worth resuming: the others are far larger, and worse.
        was_begun = any(each.received for each in leg.downloads)
        fallbacks = find_route(*leg.languages).fallbacks if may_fall_back and not was_begun else ()
        if not fallbacks:
            raise
        _download(fallbacks[0], False, monitor)


def _advice(route: Route) -> Iterator[str]:
    def command(leg: Leg) -> str:
        return f"“seqstudio models download {leg.model}” gets it ({describe(*leg.downloads)})."

    if blocked := [leg for leg in route.better if leg.obstacle]:
        yield unavailable(blocked, has_other=True)
    yield from (
        f"{leg.model} is better. {command(leg)}" for leg in route.better if not leg.obstacle
    )
    for leg in route.fallbacks:
        yield f"{leg.model} may do better on news and other long sentences. {command(leg)}"
