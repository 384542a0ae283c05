"""From data and settled settings to what a model stores, the same way for every task."""

from dataclasses import replace
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Failed, Monitor, Sample, run_job
from seqstudio.core.memory import free_memory
from seqstudio.core.settings import base_name
from seqstudio.data.dataset import Split
from seqstudio.layers.engine import import_tensorflow
from seqstudio.models.spec import Scores
from seqstudio.models.store import Assets
from seqstudio.training.checkpoints import Checkpoint, CheckpointStore
from seqstudio.training.endings import LOOP, PARTS
from seqstudio.training.leakage import remove_leaks
from seqstudio.training.settings import NetworkSettings
from seqstudio.training.task import (
    AnyTrainable,
    EstimatorTask,
    KerasModel,
    NetworkTask,
    TrainResult,
)

# Each weight has a gradient, two optimiser slots, an average and a best copy.
_COPIES_OF_EACH_WEIGHT = 6
# With nothing held out, a validation loss cannot choose the weights.
_TO_THE_END = {"early_stopping": False, "restore_best": False}


def require_memory(task: AnyTrainable, settings: Any, training: bool) -> None:
    if isinstance(task, NetworkTask):
        require_room(*task.memory_estimate(settings), training)


def require_room(weights: int, activations: int, training: bool) -> None:
    needed = 4 * (weights * _COPIES_OF_EACH_WEIGHT + activations if training else 2 * weights)
    free = free_memory()
    if needed > free:
        raise UserError(
            f"These settings need about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB "
            "is free. Lower the width, the layers or the batch size."
        )


def layers_of(task: AnyTrainable, data: Any, settings: Any, monitor: Monitor) -> list[Any]:
    """The `LayerSummary`s of the network that training would build with settled settings."""
    if isinstance(task, EstimatorTask):
        return task.layers(data, settings, monitor)
    assert isinstance(task, NetworkTask)
    model, _ = untrained(task, task.split(data, settings, monitor), settings, monitor)
    return model.network.layer_summaries()


def learn(
    task: AnyTrainable, data: Any, settings: Any, monitor: Monitor, journal: CheckpointStore
) -> TrainResult:
    """It goes on from the journal's checkpoints. A stop after the first step still returns."""
    if isinstance(task, EstimatorTask):
        return task.fit(data, settings, monitor, journal)
    assert isinstance(task, NetworkTask)
    split = task.split(data, settings, monitor)
    if settings.use_all_data:
        split = Split(task.whole(data, split), split.test, split.test)
        settings = settings.model_copy(update=_TO_THE_END)
    fingerprint = split.fingerprint()  # Now, as files can be moved during a long training.
    clean = remove_leaks(task, split, settings, monitor)
    split = clean.split
    model, parts = untrained(task, split, settings, monitor, journal)
    if (base := base_name(vars(settings))) and not journal.load(LOOP):
        model.warm_start(base)
    course = model.data_loaders(split, monitor)
    from seqstudio.training.loop import TrainingLoop

    loop = TrainingLoop(model.network, course, settings, monitor, journal)
    ending, place = loop.run(), loop.place
    kind = "float16" if settings.half_precision else "float32"
    weights, last = (
        {k: v.astype(kind) for k, v in each.items()} for each in (loop.kept, loop.last)
    )
    learned = TrainResult(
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
        clean.remark,
        fingerprint,
        clean.ids,
    )
    if not journal.full or settings.use_all_data or clean.remark:
        return learned
    model.network.load_state_dict(weights)  # So that scores are of what is stored.
    scores: Scores = {}

    def score(monitor: Monitor) -> None:
        monitor.phase("Scoring on the test data")
        monitor.report(Sample(place.step, course.sample(monitor.quiet())))
        scores.update(model.evaluate(split.test, monitor).scores)
        scores.update(course.baselines(scores, monitor))

    # However scoring ends, the model is kept.
    outcome = run_job(score, monitor)
    remark = f"It could not be scored. {outcome.message}" if isinstance(outcome, Failed) else ""
    return replace(learned, scores=scores, remark=remark)


def untrained(
    task: NetworkTask[Any, Any, Any],
    split: Split[Any],
    settings: NetworkSettings,
    monitor: Monitor,
    journal: CheckpointStore | None = None,
) -> tuple[KerasModel[Any], Assets]:
    require_memory(task, settings, training=True)
    journal = journal or CheckpointStore()
    if earlier := journal.load(PARTS):
        parts = earlier.facts
    else:
        parts = task.fit_preprocessor(split, settings, monitor)
        journal.save(PARTS, Checkpoint(dict(parts), {}))
    import_tensorflow(monitor)
    monitor.phase("Building the network")
    return task.build_model(settings, parts), parts
