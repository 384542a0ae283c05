"""Choosing a route: its languages, its model, and the download that it needs."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker

from seqstudio.core.preferences import preferences
from seqstudio.data.languages import Detection, Pair, direction, language_name
from seqstudio.models.spec import ModelSpec
from seqstudio.models.task import Task
from seqstudio.tasks.translate.planning import Plan, names_of, unavailable
from seqstudio.tasks.translate.routes import (
    PIVOT,
    Leg,
    Route,
    Translators,
    directions_of,
    find_route,
)
from seqstudio.ui.page import ModelPicker
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import DownloadOffer, offer_text
from seqstudio.ui.widgets.languages import LanguageBox

_BEST = "/best"  # No model can have this name.
_DETECT = "/detect"


class RoutePicker(ModelPicker):
    """The languages and the model, which each narrow the other's choices.

    While it is `detecting`, the route is that of the language last detected.
    """

    def __init__(self, task: Task[Any], with_methods: bool) -> None:
        self.source, self.target = LanguageBox("From"), LanguageBox("Into")
        self.route = Route(())
        # Whoever chose languages before there was detection keeps them.
        self.detecting = recall("translate/detect", not recall("translate/languages", ""))
        self._detection: Detection | None = None
        self._translators: Translators
        self._was_on_disk = True
        self._models: dict[Pair, str] = {}
        super().__init__(task, with_methods)
        self.source.activated.connect(self._source_chosen)
        self.target.activated.connect(self._target_chosen)

    @property
    def asked(self) -> tuple[str, str, str | Mapping[Pair, str]]:
        """The source, target and model, as `plan_translation` takes them."""
        if self.detecting:
            return "", self.route.target, dict(self._models)
        return self.route.source, self.route.target, "" if self.name == _BEST else self.name

    @property
    def reversible(self) -> bool:
        return self.route.source in self._translators.targets_from(self.route.target)

    def refresh(self) -> None:
        self._read_library()
        source, _, target = recall("translate/languages", "de\ten").partition("\t")
        self._choose(source, target, self.detecting)

    def notice_downloads(self) -> None:
        """Choose again if a model has come or gone, also by way of the terminal."""
        route = self.route
        has_come = any(leg.on_disk for leg in (*route.better, *route.fallbacks))
        if has_come or not (route.on_disk and self._was_on_disk):
            self.refresh()

    def set_languages(self, source: str, target: str) -> None:
        """Choose these languages, or others if no model serves them, with their last model."""
        self._choose(source, target, detecting=False)

    def detect(self, target: str) -> None:
        """Choose this target, and leave the source to be detected."""
        source, sources = self.route.source, self._translators.sources_for(target)
        if source not in sources:
            source = self.route.target if self.route.target in sources else min(sources, default="")
        self._choose(source, target, detecting=True)

    def follow(self, plan: Plan) -> None:
        """Show the route that a text takes. This is no change of what was `asked`."""
        before = self.route, self._detection, self._was_on_disk
        self.route, self._detection = plan.route, plan.detection
        if (self.route, self._detection, self.route.on_disk) != before:
            self._read_library()
            self._show()

    def show_detected(self, language: str) -> None:
        """Show the language of a text that takes no route, or that it is not known."""
        self._detection = Detection(language, True) if language else None
        self._show()

    def note_use(self) -> None:
        """Remember that the route's languages have been used, as ones to turn to."""
        used = [self.route.target, self.route.source, *recall("translate/used", list[str]())]
        remember("translate/used", list(dict.fromkeys(used)))

    def last_target_for(self, source: str) -> str:
        """The last other language that was used, of those that this one translates into."""
        targets = self._translators.targets_from(source) - {source, ""}
        return next((code for code in recall("translate/used", list[str]()) if code in targets), "")

    def _read_library(self) -> None:
        self._translators = Translators()
        specs = self._translators.specs
        self._methods = {name: spec for name, spec in specs.items() if not spec.folder}
        self._list()
        self._models = chosen_models(specs)

    def _first_entries(self) -> list[tuple[str, str]]:
        return [("Best for these languages", _BEST)]

    def _chosen(self) -> None:
        model, now = self.name, (self.route.source, self.route.target)
        spec = self._translators.specs.get(model)
        own = directions_of(spec) if spec else []
        pair = max(own, key=lambda pair: (pair[0] == now[0]) + (pair[1] == now[1]), default=now)
        remember(_model_key(pair), model if own else _BEST)
        self._models.pop(pair, None)
        self._models |= {pair: model} if own else {}
        self._choose(*pair, self.detecting and pair == now and all(pair))

    def _source_chosen(self) -> None:
        source, now = self.source.currentData(), self.route
        if source == _DETECT:
            self.detect(now.target or PIVOT)
        else:
            self.set_languages(source, now.source if source == now.target else now.target)

    def _target_chosen(self) -> None:
        if self.detecting:
            self.detect(self.target.currentData())
        else:
            self.set_languages(self.route.source, self.target.currentData())

    def _choose(self, source: str, target: str, detecting: bool) -> None:
        translators, before = self._translators, (self.route, self.route.legs and self.asked)
        if model := self._models.get((source, target)):
            self.route = find_route(source, target, model)
        else:
            source = source if translators.targets_from(source) else ""
            target = target if target in translators.targets_from(source) else ""
            self.route = translators.route(source, target)
        self.detecting = detecting
        if not (detecting and self._detection and self._detection.code == self.route.source):
            self._detection = None
        remember("translate/detect", detecting)
        self._show()
        if (self.route, self.asked) != before:
            self.changed.emit()

    def _show(self) -> None:
        route, translators = self.route, self._translators
        self._was_on_disk = route.on_disk
        remember("translate/languages", f"{route.source}\t{route.target}")
        model = self._models.get((route.source, route.target), _BEST)
        with QSignalBlocker(self.choices):
            self.choices.setCurrentIndex(self.choices.findData(model))
        self._show_languages(route, translators)
        if len(route.legs) > 1:
            lines = [f"{route}. The mistakes of both steps add up."]
        elif route.legs[0].partner:
            lines = [f"Using {' or '.join(route.models)}, whichever is surer of each sentence."]
        else:
            lines = [f"Using {route.models[0]}."] if model == _BEST and route.on_disk else []
            lines += self._facts(route.models[0]) or [spec.about for spec in route.legs[0].specs]
        self.about.setText("\n\n".join(lines))
        self._warn_of(route.models)

    def _show_languages(self, route: Route, translators: Translators) -> None:
        sources = {source for source, _ in translators.offered}
        # Choosing the target as the source swaps the two.
        ready = translators.sources_for(route.target, ready=True)
        ready |= {route.target} & translators.sources_for(route.source, ready=True)
        first = {_DETECT: "Detect language"} | ({} if route.source else {"": "Source"})
        self.source.fill(sources, ready, _DETECT if self.detecting else route.source, first)
        if self.detecting and self._detection and self._detection.code:
            how = "detected" if self._detection.sure else "a guess"
            self.source.show_text(f"{language_name(self._detection.code)} ({how})")
        targets = translators.targets_from(route.source) | {route.target} - {""}
        if self.detecting:
            targets = {target for _, target in translators.offered}
        ready = translators.targets_from(route.source, ready=True)
        self.target.fill(targets, ready, route.target, {} if route.target else {"": "Translation"})


class RouteOffer(DownloadOffer):
    """The offer of a model that a route needs, or of a better one until it is declined."""

    def __init__(self) -> None:
        super().__init__()
        self._route, self._has_text = Route(()), False
        self._optional: Sequence[Leg] = ()
        self.declined.connect(self._remember_refusal)

    def offer_for(self, route: Route, has_text: bool) -> None:
        self._route, self._has_text = route, has_text
        if self.runner.busy:
            return
        needed = [leg for leg in route.legs if not leg.on_disk]
        better = [leg for leg in route.better if not recall(_declined(leg), False)]
        self._optional = better if has_text and not needed else ()
        if not (legs := needed or self._optional):
            self.withdraw()
        elif blocked := [leg for leg in legs if leg.obstacle]:
            self._offer_otherwise(legs, blocked)
        else:
            way = direction(route.source, route.target)
            reason = (
                f"{way} needs {names_of(legs)}."
                if needed
                else f"{way} is better with {names_of(legs)}."
            )
            self.offer(reason, *(each for leg in legs for each in leg.downloads))

    def _offer_otherwise(self, legs: Sequence[Leg], blocked: Sequence[Leg]) -> None:
        """Say that a model cannot be had, with whatever could be done about that."""
        wanted = [each for leg in legs for each in leg.downloads]
        text = unavailable(blocked, has_other=bool(self._optional))
        if preferences().offline:
            text += " See File ▸ Preferences."
        is_banned = any(each.ban() for each in wanted)
        actions = {} if is_banned else {"Try again": partial(self.start, *wanted)}
        pairs = {leg.languages for leg in legs}
        if others := [leg for leg in self._route.fallbacks if leg.languages in pairs]:
            files = [each for leg in others for each in leg.downloads]
            role = "may help on long sentences" if self._optional else "can stand in for it"
            text += offer_text(f" {names_of(others)} {role}, and is", files)
            actions[f"Download {names_of(others)}"] = partial(self.start, *files)
        self.banner.show_note(text, actions | {"Not now": self.decline} if actions else {})
        self.show()

    def show_failure(self, message: str) -> None:
        route, failed = self._route, {each.title for each in self.downloads}
        if any(leg.obstacle for leg in (*route.legs, *route.better) if leg.model in failed):
            # A model that was chosen by name has no stand-in, and the route then differs.
            now = find_route(route.source, route.target)
            if now.legs == route.legs and now.fallbacks:
                self.offer_for(now, self._has_text)
                return
        super().show_failure(message)

    def _remember_refusal(self) -> None:
        for leg in self._optional:
            remember(_declined(leg), True)


def chosen_models(specs: Mapping[str, ModelSpec[Any]]) -> dict[Pair, str]:
    """Those of the models that the user has chosen by name, by direction."""
    return {
        pair: name
        for name, spec in specs.items()
        for pair in directions_of(spec)
        if recall(_model_key(pair), _BEST) == name
    }


def _model_key(languages: Pair) -> str:
    return f"translate/model/{'-'.join(languages)}"


def _declined(leg: Leg) -> str:
    return f"translate/declined/{leg.model}"
