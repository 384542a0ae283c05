"""The bases of the pages: what every page has, and what a task's Use page adds."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QLayout, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Failed, Notice, Outcome, Partial
from seqstudio.models.downloads import Download, fetch
from seqstudio.models.registry import declared_models, find_model, get_task
from seqstudio.models.store import Card, cards_for
from seqstudio.models.task import Task
from seqstudio.training.task import warning_for
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.activity import Activity, offer_text
from seqstudio.ui.widgets.banner import Actions, Banner
from seqstudio.ui.widgets.basics import STRETCH, column, combo, label, row, side_card
from seqstudio.ui.workers import Runner

_OWN = Qt.FindChildOption.FindDirectChildrenOnly


class Page(QWidget):
    """The base of every page: a banner, a background runner and a row of actions."""

    banner_type = Banner

    def __init__(self) -> None:
        super().__init__()
        self.banner = self.banner_type()
        self.runner = Runner(self)
        self.activity = Activity(self.runner)
        self.first_field: QWidget = self
        """It gets the focus when the page is opened. A focus proxy would upset the Tab order."""
        self.header: QWidget | None = None
        """What goes beside the panel's title, in place of its purpose."""
        self.downloading = False
        self._after_failure: Actions = {}
        self.runner.started.connect(self._job_started)
        self.runner.reported.connect(self._job_reported)
        self.runner.ended.connect(self._job_ended)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """Take files that were dropped or opened."""
        raise NotImplementedError

    def shut_down(self) -> None:
        """Save what is waiting to be saved, as the window is closing."""

    def take_focus(self) -> None:
        (self.first_field if self.first_field.isVisibleTo(self) else self).setFocus()

    def on_ctrl_enter(self, action: Callable[[], object]) -> None:
        for keys in ("Ctrl+Return", "Ctrl+Enter"):
            QShortcut(QKeySequence(keys), self).activated.connect(action)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.activity.isVisible():
            self.activity.stop_button.click()
        else:
            super().keyPressEvent(event)

    def lay_out(self, body: QLayout, *actions: QWidget) -> None:
        self.setLayout(column(self.banner, (body, 1), row((self.activity, 1), *actions), gap=10))

    def offer_download(
        self,
        downloads: Sequence[Download],
        purpose: str,
        then: Callable[[], object],
        instead: Actions | None = None,
    ) -> bool:
        """If any is not on disk, ask and return true. `then` runs once they all are."""
        if all(download.on_disk for download in downloads):
            return False
        if self.downloading and self.runner.busy:
            return True

        def accept() -> None:
            self.runner.run(lambda job: [fetch(each, job) for each in downloads], lambda _: then())
            self.downloading = True

        self._after_failure = {"Try again": accept, **(instead or {})}
        self.banner.show_note(
            offer_text(f"{purpose} needs", downloads),
            {"Download": accept, **(instead or {"Not now": self.banner.clear})},
        )
        return True

    def offer_model_download(self, model: str, then: Callable[[], object]) -> bool:
        """Likewise, for what a model needs. Opening a damaged one will say what is wrong."""
        try:
            files = find_model(model).files
        except UserError:
            return False
        return self.offer_download(files, f"“{model}”", then)

    @property
    def busy(self) -> bool:
        return any(runner.busy for runner in self.findChildren(Runner, options=_OWN))

    def _job_started(self) -> None:
        self.downloading = False

    def _job_reported(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.banner.add_notes(event.text)

    def _job_ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed) and self.downloading:
            self.banner.show_error(outcome.message, self._after_failure)
        else:
            self.banner.show_if_failed(outcome)


class ModelPicker(QWidget):
    """A task's models in a list, with the facts of the chosen one."""

    changed = Signal()

    def __init__(self, task: Task[Any], with_methods: bool) -> None:
        super().__init__()
        self._task = task
        self._methods = {
            each.name: each for each in declared_models() if with_methods and each.task == task.name
        }
        self._cards: dict[str, Card] = {}
        self.choices = combo("Model")
        self.choices.setMaxVisibleItems(18)
        self.about = label(role="muted", wrap=True)
        self.heading = label("Model", "heading")
        self.warning = label(role="warning", wrap=True)
        self.warning.hide()
        self.setLayout(column(self.heading, self.choices, self.warning, gap=6))
        self.choices.currentIndexChanged.connect(self._chosen)
        self.refresh()

    @property
    def name(self) -> str:
        return self.choices.currentData() or self._task.starter

    @property
    def card(self) -> Card | None:
        return self._cards.get(self.name)

    def refresh(self) -> None:
        before = self.choices.currentData() or recall(f"{self._task.name}/model", "")
        self._list()
        with QSignalBlocker(self.choices):
            self.choices.setCurrentIndex(self._place_of(before))
        if self.name != before:
            self.changed.emit()
        self._describe()

    def select(self, name: str) -> None:
        self.refresh()
        self.choices.setCurrentIndex(self._place_of(name))

    def _place_of(self, name: str) -> int:
        """Failing that, the starter's, which needs no download."""
        places = map(self.choices.findData, (name, self._task.starter))
        return next((place for place in places if place >= 0), 0)

    def _first_entries(self) -> list[tuple[str, str]]:
        """Titles and names to list before the task's methods and models."""
        return []

    def _list(self) -> None:
        self._cards = cards_for(self._task.name)
        names = (*self._methods, *self._cards)
        with QSignalBlocker(self.choices):
            self.choices.clear()
            for title, name in (
                *self._first_entries(),
                *(
                    (self._methods[name].label if name in self._methods else name, name)
                    for name in names
                ),
            ):
                self.choices.addItem(title, name)

    def _chosen(self) -> None:
        remember(f"{self._task.name}/model", self.name)
        self._describe()
        self.changed.emit()

    def _describe(self) -> None:
        self.about.setText("\n\n".join(self._facts(self.name)))
        self._warn_of([self.name])

    def _warn_of(self, names: Sequence[str]) -> None:
        cards = (self._cards[name] for name in names if name in self._cards)
        warnings = filter(None, (warning_for(card.task, card.scores) for card in cards))
        self.warning.setText("\n".join(map(str, warnings)))
        self.warning.setVisible(bool(self.warning.text()))

    def _facts(self, name: str) -> list[str]:
        if method := self._methods.get(name):
            return [method.about]
        if not (card := self._cards.get(name)):
            return []
        score = self._task.describe_scores(card.scores)
        lines = (
            card.about.description or (card.training and f"Trained on {card.training.data_size}."),
            card.based_on and f"It began from “{card.based_on}”.",
            f"On test data: {score}." if score else "It has no test score.",
            card.about.limits,
        )
        return [line for line in lines if line]


class UsePage(Page):
    """The base of a task's Use page."""

    training_wanted = Signal(list)
    """On these paths."""
    update_wanted = Signal(str, list, dict)
    """Of the model of that name, on these paths, with these settings changed."""

    lists_methods = True
    picker_type = ModelPicker

    def __init__(self, task: str) -> None:
        super().__init__()
        self.task = get_task(task)
        self.picker = self.picker_type(self.task, self.lists_methods)
        self.runner.reported.connect(self._relay_partial)
        self.on_ctrl_enter(self.run)

    def run(self) -> None:
        """Do the page's job with what is on it now."""
        raise NotImplementedError

    def use_model(self, name: str) -> None:
        self.picker.select(name)

    def show_partial(self, value: Any) -> None:
        pass

    def lay_out_with_options(
        self,
        body: QLayout,
        options: list[QWidget],
        *actions: QWidget,
        above: Sequence[QWidget] = (),
    ) -> None:
        side = side_card(column(self.picker, *options, self.picker.about, STRETCH), 270)
        self.lay_out(column(*above, (row((body, 1), side, gap=12), 1), gap=10), *actions)

    def _relay_partial(self, event: Event) -> None:
        if isinstance(event, Partial):
            self.show_partial(event.value)
