"""From data and settled settings to what a model stores, the same way for every task."""

from dataclasses import replace
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Failed, Monitor, Sample, run_job
from seqstudio.core.journal import Checkpoint, Journal
from seqstudio.core.memory import free_memory
from seqstudio.core.settings import base_name
from seqstudio.core.task import DirectTask, Learned, Model, NetworkTask, Parts, Scores, Split, Task
from seqstudio.core.training_settings import TrainingSettings
from seqstudio.nn.engine import start_engine
from seqstudio.training.endings import LOOP, PARTS

# Each weight has a gradient, two optimiser slots, an average and a best copy.
_COPIES_OF_EACH_WEIGHT = 6
# With nothing held out, a validation loss cannot choose the weights.
_TO_THE_END = {"early_stopping": False, "restore_best": False}


def require_memory(task: Task[Any, Any], settings: Any, training: bool) -> None:
    if isinstance(task, NetworkTask):
        require_room(*task.footprint(settings), training)


def require_room(weights: int, activations: int, training: bool) -> None:
    needed = 4 * (weights * _COPIES_OF_EACH_WEIGHT + activations if training else 2 * weights)
    free = free_memory()
    if needed > free:
        raise UserError(
            f"These settings need about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB "
            "is free. Lower the width, the layers or the batch size."
        )


def layers_of(task: Task[Any, Any], data: Any, settings: Any, monitor: Monitor) -> list[Any]:
    """The `LayerSummary`s of the network that training would build with settled settings."""
    if isinstance(task, DirectTask):
        return task.layers(data, settings, monitor)
    assert isinstance(task, NetworkTask)
    model, _ = untrained(task, task.split(data, settings, monitor), settings, monitor)
    return model.network.layer_summaries()


def learn(
    task: Task[Any, Any], data: Any, settings: Any, monitor: Monitor, journal: Journal
) -> Learned:
    """It goes on from the journal's checkpoints. A stop after the first step still returns."""
    if isinstance(task, DirectTask):
        return task.learn(data, settings, monitor, journal)
    assert isinstance(task, NetworkTask)
    split = task.split(data, settings, monitor)
    if settings.use_all_data:
        split = Split(task.whole(data, split), split.test, split.test)
        settings = settings.model_copy(update=_TO_THE_END)
    fingerprint = split.fingerprint()  # Now, as files can be moved during a long training.
    model, parts = untrained(task, split, settings, monitor, journal)
    if (base := base_name(vars(settings))) and not journal.load(LOOP):
        model.inherit(base)
    course = model.course(split, monitor)
    from seqstudio.training.loop import TrainingLoop

    loop = TrainingLoop(model.network, course, settings, monitor, journal)
    ending, place = loop.run(), loop.place
    kind = "float16" if settings.half_precision else "float32"
    weights, last = (
        {k: v.astype(kind) for k, v in each.items()} for each in (loop.kept, loop.last)
    )
    learned = Learned(
        parts,
        weights,
        {},
        ending,
        place.step,
        place.step / course.steps_per_epoch,
        place.seconds,
        None if settings.use_all_data else place.kept_loss,
        split.train.size(),
        last if settings.keep_last and ending != "diverged" else {},
        split_fingerprint=fingerprint,
    )
    if not journal.full or settings.use_all_data:
        return learned
    model.network.restore(weights)  # So that scores are of what is stored.
    scores: Scores = {}

    def score(monitor: Monitor) -> None:
        monitor.phase("Scoring on the test data")
        monitor.report(Sample(place.step, course.sample(monitor.quiet())))
        scores.update(model.evaluate(split.test, monitor))
        scores.update(course.baselines(scores, monitor))

    # However scoring ends, the model is kept.
    outcome = run_job(score, monitor)
    remark = f"It could not be scored. {outcome.message}" if isinstance(outcome, Failed) else ""
    return replace(learned, scores=scores, remark=remark)


def untrained(
    task: NetworkTask[Any, Any],
    split: Split[Any],
    settings: TrainingSettings,
    monitor: Monitor,
    journal: Journal | None = None,
) -> tuple[Model[Any], Parts]:
    require_memory(task, settings, training=True)
    journal = journal or Journal()
    if earlier := journal.load(PARTS):
        parts = earlier.facts
    else:
        parts = task.fit(split, settings, monitor)
        journal.save(PARTS, Checkpoint(dict(parts), {}))
    start_engine(monitor)
    monitor.phase("Building the network")
    return task.assemble(settings, parts), parts
