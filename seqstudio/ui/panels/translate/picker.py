"""Choosing a route: its languages, its model, and the download that it needs."""

from collections.abc import Iterable
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox

from seqstudio.data.languages import direction, language_name
from seqstudio.models.task import Task
from seqstudio.tasks.translate.routes import Leg, Route, all_legs, find_route, targets_from
from seqstudio.ui.page import ModelPicker
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import DownloadOffer
from seqstudio.ui.widgets.basics import combo, styled

_BEST = "/best"  # No model can have this name.


class RoutePicker(ModelPicker):
    """The languages and the model, which each narrow the other's choices."""

    def __init__(self, task: Task[Any], with_methods: bool) -> None:
        self.source, self.target = (styled(combo(name), "language") for name in ("From", "Into"))
        self._legs: list[Leg] = []
        self.route = Route(())
        super().__init__(task, with_methods)
        for box in (self.source, self.target):
            box.setMaxVisibleItems(18)
            box.activated.connect(self._languages_chosen)

    @property
    def reversible(self) -> bool:
        route = self.route
        return bool(route.source) and route.source in targets_from(route.target, self._named())

    def refresh(self) -> None:
        self._legs = all_legs()
        self._list()
        source, _, target = recall("translate/languages", "de\ten").partition("\t")
        self.set_languages(source, target)

    def notice_downloads(self) -> None:
        """Choose again if a model has come or gone, also by way of the terminal."""
        route = self.route
        if any(leg.on_disk for leg in route.better) or not route.on_disk:
            self.set_languages(route.source, route.target)

    def set_languages(self, source: str, target: str) -> None:
        """Choose these languages, or others if no model serves them, with their last model."""
        model = recall(f"translate/model/{source}-{target}", _BEST)
        if Leg(model, source, target) not in self._legs:
            model = _BEST
            sources = [leg.source for leg in self._named()]
            source = source if source in sources else sources[0]
            targets = targets_from(source, self._named())
            target = target if target in targets else find_route(source).target
        self._set_route(source, target, model)

    def _first_entries(self) -> list[tuple[str, str]]:
        return [("Best for these languages", _BEST)]

    def _chosen(self) -> None:
        model, now = self.name, self.route
        own = [leg for leg in self._legs if leg.model == model]
        if not own:
            remember(f"translate/model/{now.source}-{now.target}", _BEST)
            self.set_languages(now.source, now.target)
            return
        leg = max(own, key=lambda leg: (leg.source == now.source) + (leg.target == now.target))
        remember(f"translate/model/{leg.source}-{leg.target}", model)
        self._set_route(leg.source, leg.target, model)

    def _languages_chosen(self) -> None:
        source, target = self.source.currentData(), self.target.currentData()
        self.set_languages(source, self.route.source if source == target else target)

    def _set_route(self, source: str, target: str, model: str) -> None:
        remember("translate/languages", f"{source}\t{target}")
        named = self._named()
        _fill(self.source, (leg.source for leg in named), source, "Source")
        _fill(self.target, targets_from(source, named), target, "Translation")
        with QSignalBlocker(self.choices):
            self.choices.setCurrentIndex(self.choices.findData(model))
        before, self.route = self.route, find_route(source, target, "" if model == _BEST else model)
        legs = self.route.legs
        if len(legs) > 1:
            lines = [f"{self.route}. The mistakes of both steps add up."]
        else:
            lines = self._facts(legs[0].model)
            if model == _BEST:
                lines.insert(0, f"Using {legs[0].model}.")
        self.about.setText("\n\n".join(lines))
        self._warn_of([leg.model for leg in legs])
        if self.route != before:
            self.changed.emit()

    def _named(self) -> list[Leg]:
        return [leg for leg in self._legs if all(leg.languages)]


class RouteOffer(DownloadOffer):
    """The offer of a model that a route needs, or of a better one until it is declined."""

    def __init__(self) -> None:
        super().__init__()
        self._better: list[Leg] = []
        self.declined.connect(self._remember_refusal)

    def offer_for(self, route: Route, has_text: bool) -> None:
        needed = [leg for leg in route.legs if not leg.on_disk]
        better = [leg for leg in route.better if not recall(_declined(leg), False)]
        self._better = better if has_text and not needed else []
        if not (legs := needed or self._better):
            self.withdraw()
            return
        names = " and ".join(leg.model for leg in legs)
        reason = (
            f"{direction(route.source, route.target)} needs {names}."
            if needed
            else f"{names} is better on news and other long sentences, though slower."
        )
        self.offer(reason, *(each for leg in legs for each in leg.downloads))

    def _remember_refusal(self) -> None:
        for leg in self._better:
            remember(_declined(leg), True)


def _declined(leg: Leg) -> str:
    return f"translate/declined/{leg.model}"


def _fill(box: QComboBox, codes: Iterable[str], chosen: str, unnamed: str) -> None:
    box.clear()
    for code in sorted({*codes, chosen}, key=language_name):
        box.addItem(language_name(code) or unnamed, code)
    box.setCurrentIndex(box.findData(chosen))
