"""What can wait in the training lane."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import preferences
from seqstudio.tasks.registry import get_task
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import Run
from seqstudio.training.trainer import Trained, train


@dataclass(frozen=True)
class Order:
    name: str
    task: str
    work: Callable[[Monitor], Trained]
    """It can be pickled."""
    has_trials: bool = False


def training(name: str, paths: Sequence[Path], recipe: Recipe) -> Order:
    return Order(name, recipe.task, partial(train, get_task(recipe.task), paths, name, recipe))


def resuming(run: Run) -> Order:
    from seqstudio.tasks.sequels import resume

    work = partial(resume, run, cluster=preferences().cluster)
    return Order(run.record.name, run.record.task, work, run.record.kind != "training")
