"""Which models take a text from one language to another."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, choose_direction, direction, known_code, language_code
from seqstudio.models import mozilla, store
from seqstudio.models.downloads import Download, all_on_disk
from seqstudio.models.loader import MEMORY_BUDGET
from seqstudio.models.mozilla_registry import SERBO_CROATIAN, directions_in
from seqstudio.models.registry import find_model, models_for, open_model
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.translate.catalogue import mozilla_spec
from seqstudio.tasks.translate.merit import Merit, Standing, improves_on_base, measure, standing
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.translator import Translator

PIVOT = "en"
_USUAL_PAIRS = (("de", PIVOT), (PIVOT, "de"))


@dataclass(frozen=True)
class Leg:
    """One step of a route: a model, used in one direction."""

    model: str
    source: str
    target: str
    partner: str = ""
    """A second model, for the sentences that the first is unsure of."""
    specs: Sequence[ModelSpec[Any]] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(cls, languages: Pair, first: ModelSpec[Any], *second: ModelSpec[Any]) -> "Leg":
        return cls(first.name, *languages, second[0].name if second else "", (first, *second[:1]))

    @property
    def languages(self) -> Pair:
        return self.source, self.target

    @property
    def models(self) -> list[str]:
        return list(filter(None, (self.model, self.partner)))

    @property
    def downloads(self) -> list[Download]:
        return [file for spec in self.specs for file in spec.files]

    @property
    def on_disk(self) -> bool:
        return all_on_disk(self.downloads)

    @property
    def obstacle(self) -> str:
        """Why its download cannot be had, as a clause; or nothing, as far as is known."""
        if any(each.ban() for each in self.downloads):
            return "downloads are turned off"
        own = (each for each in self.downloads if isinstance(each, mozilla.MozillaDownload))
        return next((each.failure for each in own), "")


@dataclass(frozen=True)
class Route:
    """The models that a text goes through: in one step, or in two by way of English."""

    legs: tuple[Leg, ...]
    better: tuple[Leg, ...] = ()
    """Mozilla's models that would be used if they were downloaded."""
    fallbacks: tuple[Leg, ...] = ()
    """Other downloads, for the steps where Mozilla's model cannot be had."""

    @property
    def source(self) -> str:
        return self.legs[0].source

    @property
    def target(self) -> str:
        return self.legs[-1].target

    @property
    def models(self) -> list[str]:
        return [name for leg in self.legs for name in leg.models]

    @property
    def on_disk(self) -> bool:
        return all(leg.on_disk for leg in self.legs)

    @property
    def key(self) -> str:
        """What changes whenever its results may."""
        steps = ((*leg.languages, *(spec.key for spec in leg.specs)) for leg in self.legs)
        return "/".join(map(" ".join, steps))

    def open(self, beam: int, glossary: Mapping[str, str], monitor: Monitor) -> Translator:
        """Its models, loaded."""
        steps = (
            [open_model(name, TASK, monitor).engine(*leg.languages) for name in leg.models]
            for leg in self.legs
        )
        return Translator(*steps, beam=beam, glossary=glossary)

    def __str__(self) -> str:
        through = ", through English" if len(self.legs) > 1 else ""
        models = " and ".join(" or ".join(leg.models) for leg in self.legs)
        return f"{direction(self.source, self.target)}{through}, with {models}"


class Translators:
    """The translators that are on disk or on offer now, and the choice among them."""

    def __init__(self) -> None:
        self._cards = store.cards_for(TASK.name)
        self._released = set(mozilla.released_directions())
        self.specs = {spec.name: spec for spec in models_for(TASK.name)}
        self._present: dict[Pair, list[ModelSpec[Any]]] = defaultdict(list)
        self._absent: dict[Pair, list[ModelSpec[Any]]] = defaultdict(list)
        for spec in self.specs.values():
            group = self._present if all_on_disk(spec.files) else self._absent
            for pair in filter(all, directions_of(spec)):
                group[pair].append(spec)
        self.ready = set(self._present)
        """The directions that need no download."""
        self.offered = self.ready | set(self._absent) | self._released

    def sources_for(self, target: str, ready: bool = False) -> set[str]:
        """The languages from which `target` is reached, directly or through English."""
        pairs = self.ready if ready else self.offered
        return _reached(target, {pair[::-1] for pair in pairs})

    def targets_from(self, source: str, ready: bool = False) -> set[str]:
        """The languages that are reached from `source`, likewise."""
        return _reached(source, self.ready if ready else self.offered)

    def route(self, source: str, target: str, monitor: Monitor | None = None) -> Route:
        """The best route on disk, or else the one to download. An empty language is any.

        With a monitor, models whose merit is not yet known are tested, where that could matter.
        """
        pair = self._completed(source, target)
        legs = self._best(pair, monitor)
        if not legs:
            steps = [pair] if pair in self.offered else _through_english(pair)
            legs = tuple(self._best_or_wanted(step, monitor) for step in steps)
        if sum(spec.memory for leg in legs for spec in leg.specs) > MEMORY_BUDGET:
            # Or the loader would drop one model to load another, at every run.
            legs = tuple(replace(leg, partner="", specs=leg.specs[:1]) for leg in legs)
        better = tuple(each for leg in legs if leg.on_disk for each in self._better(leg))
        fallbacks = (
            Leg.of(leg.languages, spec)
            for leg in (*legs, *better)
            if not leg.on_disk and leg.obstacle
            for spec in self._absent.get(leg.languages, ())
            if spec.name != leg.model
        )
        return Route(legs, better, tuple(leg for leg in fallbacks if not leg.obstacle))

    def _completed(self, source: str, target: str) -> Pair:
        fitting = [p for p in self.offered if source in ("", p[0]) and target in ("", p[1])]
        if fitting:
            return min(
                fitting,
                key=lambda p: (p not in self.ready, p not in _USUAL_PAIRS, p[1] != PIVOT, p),
            )
        if target in self.targets_from(source):
            return source, target
        raise self._refusal(source, target)

    def _refusal(self, source: str, target: str) -> UserError:
        if source == target:
            return UserError(f"There is nothing to translate from {direction(source, target)}.")
        pair = source or PIVOT, target or PIVOT
        steps = [pair] if PIVOT in pair else _through_english(pair)
        lacking = next((step for step in steps if step not in self.offered), pair)
        asking = (
            f" If Mozilla has released one lately, “seqstudio models download "
            f"{mozilla.model_name(lacking)}” or Models ▸ Download gets it."
        )
        return UserError(
            f"No model translates {direction(*pair)}. Import one, or train one."
            + (asking if all(map(known_code, lacking)) else "")
        )

    def _best_or_wanted(self, pair: Pair, monitor: Monitor | None) -> Leg:
        if legs := self._best(pair, monitor):
            return legs[0]
        return Leg.of(pair, mozilla_spec(pair) if pair in self._released else self._absent[pair][0])

    def _better(self, leg: Leg) -> list[Leg]:
        """Mozilla's model, unless it is on disk or the user has brought another of its class."""
        pair, peers = leg.languages, (Standing.MOZILLA, Standing.PUBLISHED)
        if pair not in self._released or mozilla.model_name(pair) in self._cards:
            return []
        has_peer = any(self._standing(spec) in peers for spec in leg.specs)
        better = Leg.of(pair, mozilla_spec(pair))
        has_own = any(self._standing(spec) is Standing.MOZILLA for spec in self._present[pair])
        return [] if has_peer or has_own else [better]

    def _best(self, pair: Pair, monitor: Monitor | None) -> tuple[Leg, ...]:
        """The likeliest to be good of all on disk, unless another does better in the test."""
        if not (candidates := self._candidates(pair, monitor)):
            return ()
        best, *rivals = candidates
        for rival in rivals:
            held, shown = (_merit(legs, monitor) for legs in (best, rival))
            if not (held and shown):
                continue
            if shown.beats(held):
                best = rival
            elif best[0].model == TASK.starter and len(best + rival) == 2 and shown[1] > held[1]:
                # It may still do for the sentences that are beyond the starter.
                team = (Leg.of(pair, best[0].specs[0], rival[0].specs[0]),)
                if (together := _merit(team, monitor)) and together.beats(held):
                    best = team
        return best

    def _candidates(self, pair: Pair, monitor: Monitor | None) -> list[tuple[Leg, ...]]:
        """The ways on disk to translate a pair, by their standing."""
        ranked = sorted(self._present.get(pair, ()), key=self._order)
        known = [spec for spec in ranked if self._standing(spec) <= Standing.READY]
        # Mozilla's model works alone. The starter and FLAN are each better on some sentences.
        team = known[:1] if known and self._standing(known[0]) is Standing.MOZILLA else known[:2]
        team = [self._latest(spec, ranked) for spec in team]
        others = [spec for spec in ranked if spec not in known and spec not in team]
        candidates: list[tuple[Leg, ...]] = [(Leg.of(pair, spec),) for spec in others]
        if team:
            candidates.insert(0, (Leg.of(pair, *team),))
        steps = _through_english(pair)
        if PIVOT not in pair and self.ready.issuperset(steps):
            place = bool(team) + sum(self._standing(spec) is Standing.PUBLISHED for spec in others)
            candidates.insert(place, tuple(self._best(step, monitor)[0] for step in steps))
        return candidates

    def _latest(self, base: ModelSpec[Any], among: Sequence[ModelSpec[Any]]) -> ModelSpec[Any]:
        """The newest fine-tuning of a model that improved on it, or else the model itself."""
        heirs = {
            card.training.finished: spec
            for spec in among
            if (card := self._cards.get(spec.name))
            and card.training
            and card.based_on == base.name
            and improves_on_base(card)
        }
        rest = [spec for spec in among if spec not in heirs.values()]
        return self._latest(heirs[max(heirs)], rest) if heirs else base

    def _standing(self, spec: ModelSpec[Any]) -> Standing:
        return standing(spec, self._cards.get(spec.name))

    def _order(self, spec: ModelSpec[Any]) -> tuple[Standing, bool, int]:
        return self._standing(spec), spec.name != TASK.starter, -spec.memory


def directions_of(spec: ModelSpec[Any]) -> list[Pair]:
    """The directions that a model serves. An empty language is any."""
    return [
        each
        for pair in spec.language_pairs
        for each in (directions_in("-".join(pair)) if pair[0] == SERBO_CROATIAN else [pair])
    ]


def find_route(
    source: str = "", target: str = "", model: str = "", monitor: Monitor | None = None
) -> Route:
    """The route with that model, or else the best, as `Translators.route` gives it."""
    source, target = language_code(source), language_code(target)
    if not model:
        return Translators().route(source, target, monitor)
    spec = find_model(model, TASK.name)
    return Route((Leg.of(choose_direction(spec.name, directions_of(spec), source, target), spec),))


def _through_english(pair: Pair) -> list[Pair]:
    return [(pair[0], PIVOT), (PIVOT, pair[1])]


def _reached(start: str, pairs: set[Pair]) -> set[str]:
    direct = {target for source, target in pairs if source == start}
    onward = {target for source, target in pairs if source == PIVOT} - {start}
    return direct | onward if PIVOT in direct else direct


def _merit(legs: tuple[Leg, ...], monitor: Monitor | None) -> Merit | None:
    route = Route(legs)
    return measure(route.key, (route.source, route.target), partial(route.open, 0, {}), monitor)
