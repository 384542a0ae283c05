"""The languages and the model, which each narrow the other's choices."""

from collections.abc import Iterable
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox

from seqstudio.data.languages import language_name
from seqstudio.models.task import Task
from seqstudio.tasks.translate.routes import Leg, Route, all_legs, plan, targets_from
from seqstudio.ui.panels.use_page import ModelPicker
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import combo, styled

_BEST = "/best"  # No model can have this name.


class RoutePicker(ModelPicker):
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
        """A model may have come or gone, also by way of the terminal."""
        route = self.route
        if any(leg.on_disk for leg in route.better) or not route.on_disk:
            self.set_languages(route.source, route.target)

    def set_languages(self, source: str, target: str) -> None:
        """With the model last chosen for them. Those that no model serves give way to others."""
        model = recall(f"translate/model/{source}-{target}", _BEST)
        if Leg(model, source, target) not in self._legs:
            model = _BEST
            sources = [leg.source for leg in self._named()]
            source = source if source in sources else sources[0]
            targets = targets_from(source, self._named())
            target = target if target in targets else plan(source).target
        self._settle(source, target, model)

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
        self._settle(leg.source, leg.target, model)

    def _languages_chosen(self) -> None:
        source, target = self.source.currentData(), self.target.currentData()
        self.set_languages(source, self.route.source if source == target else target)

    def _settle(self, source: str, target: str, model: str) -> None:
        remember("translate/languages", f"{source}\t{target}")
        named = self._named()
        _offer(self.source, (leg.source for leg in named), source, "Source")
        _offer(self.target, targets_from(source, named), target, "Translation")
        with QSignalBlocker(self.choices):
            self.choices.setCurrentIndex(self.choices.findData(model))
        before, self.route = self.route, plan(source, target, "" if model == _BEST else model)
        legs = self.route.legs
        if len(legs) > 1:
            lines = [f"{self.route}. The mistakes of both steps add up."]
        else:
            lines = [f"Using {legs[0].model}."] * (model == _BEST) + self._facts(legs[0].model)
        self.about.setText("\n\n".join(lines))
        self._warn_of([leg.model for leg in legs])
        if self.route != before:
            self.changed.emit()

    def _named(self) -> list[Leg]:
        return [leg for leg in self._legs if leg.source and leg.target]


def _offer(box: QComboBox, codes: Iterable[str], chosen: str, unnamed: str) -> None:
    box.clear()
    for code in sorted({*codes, chosen}, key=language_name):
        box.addItem(language_name(code) or unnamed, code)
    box.setCurrentIndex(box.findData(chosen))
