"""Which models take a text from one language to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from seqstudio.core.errors import UserError
from seqstudio.core.wording import listed
from seqstudio.data.languages import direction, language_code
from seqstudio.models import store
from seqstudio.models.cards import Card
from seqstudio.models.downloads import Download, all_on_disk
from seqstudio.models.registry import find_model
from seqstudio.tasks.translate.ready import BEST_TRANSLATORS, MODELS

PIVOT = "en"


class Leg(NamedTuple):
    model: str
    source: str
    target: str

    @property
    def downloads(self) -> tuple[Download, ...]:
        return tuple(find_model(self.model).files)

    @property
    def on_disk(self) -> bool:
        return all_on_disk(self.downloads)

    def serves(self, source: str, target: str) -> bool:
        return source in ("", self.source) and target in ("", self.target)


@dataclass(frozen=True)
class Route:
    legs: tuple[Leg, ...]
    better: tuple[Leg, ...] = ()
    """Those that would be used if they were downloaded."""

    @property
    def source(self) -> str:
        return self.legs[0].source

    @property
    def target(self) -> str:
        return self.legs[-1].target

    @property
    def on_disk(self) -> bool:
        return all(leg.on_disk for leg in self.legs)

    def __str__(self) -> str:
        through = ", through English" if len(self.legs) > 1 else ""
        way = direction(self.source, self.target)
        return f"{way}{through}, with {' and '.join(leg.model for leg in self.legs)}"


def languages_of(card: Card) -> tuple[str, str]:
    """A stored translator's source and target, as today's codes. Empty where it names none."""
    source, target = (card.settings.get(f"{side}_language", "") for side in ("source", "target"))
    return language_code(str(source)), language_code(str(target))


def all_legs() -> list[Leg]:
    """For each pair of languages, the catalogue's best model comes first."""
    stored = [Leg(name, *languages_of(card)) for name, card in store.cards_for("translate").items()]
    ready = [Leg(method.name, *pair) for method in MODELS for pair in method.language_pairs]
    return sorted(ready + stored, key=lambda leg: BEST_TRANSLATORS.get(leg[1:]) != leg.model)


def targets_from(source: str, legs: Sequence[Leg]) -> set[str]:
    direct = {leg.target for leg in legs if leg.source == source}
    onward = {leg.target for leg in legs if leg.source == PIVOT} - {source}
    return direct | onward if PIVOT in direct else direct


def plan(source: str = "", target: str = "", model: str = "") -> Route:
    """A language left empty is the first that a model offers."""
    source, target, legs = language_code(source), language_code(target), all_legs()
    if model:
        return _with_model(source, target, model, legs)
    named = [leg for leg in legs if leg.source and leg.target]
    if first := next((leg for leg in named if leg.serves(source, target)), None):
        steps = [first[1:]]
    elif target in targets_from(source, named):
        steps = [(source, PIVOT), (PIVOT, target)]
    else:
        pairs = listed(dict.fromkeys(f"{leg.source}→{leg.target}" for leg in named), most=20)
        raise UserError(
            f"No model translates {direction(source, target)}. There are models for {pairs}. "
            "Import an Argos package or a CTranslate2 folder, or train a model."
        )
    ranked = [[leg for leg in named if leg.serves(*step)] for step in steps]
    chosen = tuple(next((leg for leg in own if leg.on_disk), own[0]) for own in ranked)
    return Route(chosen, tuple(own[0] for own in ranked if own[0] not in chosen))


def _with_model(source: str, target: str, model: str, legs: Sequence[Leg]) -> Route:
    name = find_model(model).name
    own = [leg for leg in legs if leg.model == name]
    for leg in own:
        # A model trained without naming its languages is taken at the user's word.
        if leg.serves(source if leg.source else "", target if leg.target else ""):
            return Route((leg,))
    served = listed((direction(leg.source, leg.target) for leg in own), most=12)
    raise UserError(f"“{name}” translates only {served}, not {direction(source, target)}.")
