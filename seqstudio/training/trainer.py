"""From files to a scored model in the library, the same way for every task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Point, Sample
from seqstudio.core.settings import TrainingSettings
from seqstudio.core.task import DirectTask, Learned, Model, NetworkTask, Parts, Scores, Split, Task
from seqstudio.library import store
from seqstudio.library.cards import Card, Training
from seqstudio.nn.engine import start_engine
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import Run

CHECKPOINT_SECONDS = 30
# Each weight has a gradient, two optimiser slots, an average and a best copy.
_COPIES_OF_EACH_WEIGHT = 6
_OPENINGS = {
    "finished": "Training finished.",
    "converged": "Training ended early, as the validation loss had stopped falling.",
    "stopped": "Training was stopped.",
}


@dataclass(frozen=True)
class Trained:
    name: str
    card: Card
    summary: str
    ending: str

    @property
    def diverged(self) -> bool:
        return self.ending == "diverged"


def require_memory(task: NetworkTask[Any, Any], settings: TrainingSettings, training: bool) -> None:
    require_room(*task.footprint(settings), training)


def require_room(weights: int, activations: int, training: bool) -> None:
    needed = 4 * (weights * _COPIES_OF_EACH_WEIGHT + activations if training else 2 * weights)
    free = psutil.virtual_memory().available
    if needed > free:
        raise UserError(
            f"These settings need about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB "
            "is free. Lower the width, the layers or the batch size."
        )


def untrained(
    task: NetworkTask[Any, Any], split: Split[Any], settings: TrainingSettings, monitor: Monitor
) -> tuple[Model[Any], Parts]:
    require_memory(task, settings, training=True)
    parts = task.fit(split, settings, monitor)
    start_engine(monitor)
    monitor.phase("Building the network")
    return task.assemble(settings, parts), parts


def layers_of(task: Task[Any, Any], data: Any, settings: Any, monitor: Monitor) -> list[Any]:
    """The `LayerSummary`s of the network that training would build with settled settings."""
    if isinstance(task, DirectTask):
        return task.layers(data, settings, monitor)
    assert isinstance(task, NetworkTask)
    model, _ = untrained(task, task.split(data, settings, monitor), settings, monitor)
    return model.network.layer_summaries()


def train(
    task: Task[Any, Any], paths: Sequence[Path], name: str, recipe: Recipe, monitor: Monitor
) -> Trained:
    """Train and store a model. A stop after the first step still stores the best weights."""
    settings = task.settings_type.parse(recipe.settings)
    if isinstance(task, NetworkTask):
        require_memory(task, settings, training=True)
    with store.reserved(name) as folder:
        monitor.phase("Reading the data")
        data = task.read(paths, settings, monitor)
        for repair in data.repairs:
            monitor.notice(repair)
        settings = task.settled(data, settings, monitor)
        if advice := task.suggestion(data, settings):
            change = " and ".join(f"{key}={value}" for key, value in advice.values.items())
            monitor.notice(f"{advice.reason} The setting for that is {change}.")
        split = task.split(data, settings, monitor) if isinstance(task, NetworkTask) else None
        recipe = replace(recipe, settings=settings.model_dump())
        run = Run(name, recipe, paths, data.fingerprint())
        try:
            if isinstance(task, DirectTask):
                learned = task.learn(data, settings, monitor, run.append)
                card = _store(folder, recipe, run, learned)
                score = f" On test data: {task.headline(card.scores)}." if card.scores else ""
                summary = f"{_OPENINGS[learned.ending]} The model is saved as “{name}”.{score}"
                trained = Trained(name, card, summary, learned.ending)
            else:
                assert isinstance(task, NetworkTask) and split
                trained = _Attempt(task, settings, recipe, split, run, monitor).train(folder)
        except BaseException as error:
            run.mark("stopped" if isinstance(error, Cancelled) else "failed")
            raise
        run.finish(trained.ending)
        return trained


class _Attempt:
    def __init__(
        self,
        task: NetworkTask[Any, Any],
        settings: TrainingSettings,
        recipe: Recipe,
        split: Split[Any],
        run: Run,
        monitor: Monitor,
    ) -> None:
        self._task, self._settings, self._recipe = task, settings, recipe
        self._split, self._run, self._monitor = split, run, monitor
        self._model, self._parts = untrained(task, split, settings, monitor)
        self._course = self._model.course(split, monitor)
        from seqstudio.training.loop import TrainingLoop

        self._loop = TrainingLoop(
            self._model.network, self._course, settings, monitor, self._record
        )
        self._checkpoint_seconds = 0.0

    def train(self, folder: Path) -> Trained:
        from seqstudio.training.loop import DIVERGED

        ending = self._loop.run()
        self._model.network.restore(self._weights())  # So that scores are of what is stored.
        scores: Scores = {}
        score = ""
        try:
            self._monitor.phase("Scoring on the test data")
            sample = self._course.sample(self._monitor.quiet())
            self._monitor.report(Sample(self._loop.step, sample))
            scores = self._model.evaluate(self._split.test, self._monitor)
            scores |= self._course.baselines(scores, self._monitor)
            score = f" On test data: {self._task.headline(scores)}."
        except Cancelled:
            pass
        except UserError as error:
            score = f" They could not be scored. {error}"
        finally:  # Whatever goes wrong with the score, the training is not lost.
            card = self._write(folder, ending, scores)
        opening = _OPENINGS.get(ending) or DIVERGED.format(step=self._loop.step)
        which = "best" if self._settings.restore_best else "last"
        summary = f"{opening} The {which} weights are saved as “{folder.name}”.{score}"
        return Trained(folder.name, card, summary, ending)

    def _record(self, point: Point) -> None:
        self._run.append(point)
        due = point.seconds - self._checkpoint_seconds >= CHECKPOINT_SECONDS
        if point.curve == "validation" and due:
            self._checkpoint_seconds = point.seconds
            self._run.checkpoint(point.step, lambda folder: self._write(folder, "stopped", {}))

    def _weights(self) -> dict[str, Any]:
        assert self._loop.kept
        kind = "float16" if self._settings.half_precision else "float32"
        return {name: array.astype(kind) for name, array in self._loop.kept.weights.items()}

    def _write(self, folder: Path, ending: str, scores: Scores) -> Card:
        assert self._loop.kept
        loop, size = self._loop, self._split.train.size()
        effort = loop.step, loop.epochs, loop.seconds
        learned = Learned(
            self._parts, self._weights(), scores, ending, *effort, self._loop.kept.loss, size
        )
        return _store(folder, self._recipe, self._run, learned)


def _store(folder: Path, recipe: Recipe, run: Run, learned: Learned) -> Card:
    card = Card(
        task=recipe.task,
        settings=recipe.settings,
        scores=learned.scores,
        parameters=sum(array.size for array in learned.weights.values()),
        about=recipe.about,
        training=Training(
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            ending=learned.ending,
            steps=learned.steps,
            epochs=round(learned.epochs, 2),
            seconds=round(learned.seconds, 1),
            validation_loss=learned.validation_loss,
            data_size=learned.data_size,
            data_fingerprint=run.fingerprint,
        ),
    )
    store.write_model(folder, card, learned.parts, learned.weights)
    return card
