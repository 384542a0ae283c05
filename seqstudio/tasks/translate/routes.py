"""Which models take a text from one language to another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.languages import Pair, choose_direction, direction, language_code
from seqstudio.models.downloads import Download, all_on_disk
from seqstudio.models.registry import find_model, models_for, open_model
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.translator import Translator

PIVOT = "en"
BEST_MODELS = {("de", "en"): "flan-t5-base"}
"""Where several ready models serve a pair: the winner in benchmarks/translate_defaults.py."""


@dataclass(frozen=True)
class Leg:
    """One model, used in one direction."""

    model: str
    source: str
    target: str
    downloads: Sequence[Download] = field(default=(), compare=False)

    @property
    def languages(self) -> Pair:
        return self.source, self.target

    @property
    def on_disk(self) -> bool:
        return all_on_disk(self.downloads)


@dataclass(frozen=True)
class Route:
    """The models that a text goes through: one, or two by way of English."""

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

    def open(self, beam: int, glossary: Mapping[str, str], monitor: Monitor) -> Translator:
        """Its models, loaded."""
        engines = [open_model(leg.model, TASK, monitor).engine(*leg.languages) for leg in self.legs]
        return Translator(*([engine] for engine in engines), beam=beam, glossary=glossary)

    def __str__(self) -> str:
        through = ", through English" if len(self.legs) > 1 else ""
        way = direction(self.source, self.target)
        return f"{way}{through}, with {' and '.join(leg.model for leg in self.legs)}"


def all_legs() -> list[Leg]:
    """Every direction of every translator. For each pair of languages, the best comes first."""
    legs = [_leg(spec, pair) for spec in models_for(TASK.name) for pair in spec.language_pairs]
    return sorted(legs, key=lambda leg: BEST_MODELS.get(leg.languages) != leg.model)


def targets_from(source: str, legs: Sequence[Leg]) -> set[str]:
    """The languages that these legs reach from `source`, directly or through English."""
    direct = {leg.target for leg in legs if leg.source == source}
    onward = {leg.target for leg in legs if leg.source == PIVOT} - {source}
    return direct | onward if PIVOT in direct else direct


def find_route(source: str = "", target: str = "", model: str = "") -> Route:
    """The route with that model, or else the best on disk. An empty language is any on offer."""
    source, target = language_code(source), language_code(target)
    if model:
        spec = find_model(model, TASK.name)
        return Route(
            (_leg(spec, choose_direction(spec.name, spec.language_pairs, source, target)),)
        )
    legs = [leg for leg in all_legs() if all(leg.languages)]
    direct = [leg for leg in legs if source in ("", leg.source) and target in ("", leg.target)]
    if direct:
        steps = [direct[0].languages]
    elif target in targets_from(source, legs):
        steps = [(source, PIVOT), (PIVOT, target)]
    else:
        pairs = listed(dict.fromkeys(f"{leg.source}→{leg.target}" for leg in legs), most=20)
        raise UserError(
            f"No model translates {direction(source, target)}. There are models for {pairs}. "
            "Import an Argos package or a CTranslate2 folder, or train a model."
        )
    ranked = [[leg for leg in legs if leg.languages == step] for step in steps]
    chosen = tuple(next((leg for leg in own if leg.on_disk), own[0]) for own in ranked)
    return Route(chosen, tuple(own[0] for own in ranked if own[0] not in chosen))


def _leg(spec: ModelSpec[Any], languages: Pair) -> Leg:
    return Leg(spec.name, *languages, spec.files)
