"""From files and settings to trained weights, the same way for every task.

A worker remembers the last result of each step before training. So a training goes on from what
the Train page had that worker read, resolve and split.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from seqstudio.core.cache import Stamp, stamp
from seqstudio.core.errors import UserError
from seqstudio.core.executor import run_abandonable
from seqstudio.core.jobs import Cancelled, Event, Failed, Monitor, Notice, Point, Sample, run_job
from seqstudio.core.memory import free_memory
from seqstudio.core.paths import home, source_listeners
from seqstudio.core.settings import base_name
from seqstudio.core.worker import in_worker
from seqstudio.data.dataset import Split
from seqstudio.models.downloads import all_on_disk
from seqstudio.models.spec import Scores
from seqstudio.models.store import CARD_FILE, Assets
from seqstudio.training.checkpoints import ASSETS, LOOP, Checkpoint, CheckpointStore
from seqstudio.training.leakage import CleanSplit, remove_leaks
from seqstudio.training.settings import NetworkSettings
from seqstudio.training.task import (
    AnyTrainable,
    BeforeAfter,
    DataLoaders,
    EstimatorTask,
    KerasModel,
    NetworkTask,
    TrainResult,
)

T = TypeVar("T")

# Each weight has a gradient, two optimiser slots, an average and a best copy.
_COPIES_OF_EACH_WEIGHT = 6
# With nothing held out, a validation loss cannot choose the weights.
_TO_THE_END = {"early_stopping": False, "restore_best": False}


class _Memo(NamedTuple):
    """A step's result, with what it was made from and what was said while making it."""

    data: object
    key: object
    stamps: dict[Path, Stamp | None]
    notices: list[str]
    value: Any


_memos: dict[str, _Memo] = {}


def _memoized(
    step: str, data: object, key: object, compute: Callable[[Monitor], T], monitor: Monitor
) -> T:
    """`compute`'s result. In a worker, it stands until `data`, `key` or a file read changes."""
    if not in_worker():
        return compute(monitor)
    memo = _memos.pop(step, None)
    same_files = memo and all(stamp(file) == then for file, then in memo.stamps.items())
    if memo and same_files and memo.data is data and memo.key == key:
        monitor.notice(*memo.notices)
    else:
        if step == "read":
            _memos.clear()  # They would keep the earlier data in memory.
        notices: list[str] = []
        stamps: dict[Path, Stamp | None] = {}
        del memo

        def listen(event: Event) -> None:
            if isinstance(event, Notice):
                notices.append(event.text)
            monitor.report(event)

        source_listeners.append(lambda file: stamps.update({file: stamp(file)}))
        try:
            memo = _Memo(data, key, stamps, notices, compute(monitor.relayed(listen)))
        finally:
            source_listeners.pop()
    _memos[step] = memo
    return memo.value


def read_data(
    task: AnyTrainable, paths: Sequence[Path], settings: Any, monitor: Monitor, step: str = "read"
) -> Any:
    """The dataset in these files."""
    options = settings.model_dump(include=set(task.read_options_type.model_fields))
    files = [file for path in paths for file in (path, *path.rglob("*"))]
    files += home().glob(f"models/*/{CARD_FILE}")  # Any step can depend on the base model.
    key = (task.name, home(), options, {file: stamp(file) for file in files})
    return _memoized(step, None, key, partial(task.read, paths, settings), monitor)


def resolve(
    task: AnyTrainable, paths: Sequence[Path], data: Any, asked: Any, monitor: Monitor
) -> tuple[Any, Any]:
    """The data as training takes it, and the settings with nothing left automatic."""
    compute = partial(task.resolve_settings, data, asked)
    required = task.required_files(data, asked)
    key = asked, bool(required and required.changes_plan and all_on_disk(required.files))
    settings = _memoized("resolve", data, key, compute, monitor)
    if task.reads_differently(asked, settings):
        data = read_data(task, paths, settings, monitor, "read again")
    return data, settings


def split_data(task: AnyTrainable, data: Any, settings: Any, monitor: Monitor) -> Split[Any]:
    """The task's split of the data."""
    return _memoized("split", data, settings, partial(task.split, data, settings), monitor)


def require_memory(task: AnyTrainable, settings: Any, training: bool) -> None:
    """Refuse settings whose network would not fit in the memory that is free."""
    if isinstance(task, NetworkTask):
        require_room(*task.memory_estimate(settings), training)


def require_room(weights: int, activations: int, training: bool) -> None:
    """Refuse a network of that many weights and activations, if it would not fit."""
    needed = 4 * (weights * _COPIES_OF_EACH_WEIGHT + activations if training else 2 * weights)
    free = free_memory()
    if needed > free:
        raise UserError(
            f"These settings need about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB "
            "is free. Lower the width, the layers or the batch size."
        )


def start_tensorflow(monitor: Monitor) -> str:
    """Import TensorFlow and the training loop, and return the name of the device that they use."""
    monitor.phase("Starting TensorFlow")
    from seqstudio.layers.network import device_name
    from seqstudio.training import loop  # noqa: F401

    return device_name()


def layers_of(task: AnyTrainable, data: Any, settings: Any, monitor: Monitor) -> list[Any]:
    """The `LayerSummary`s of the network that training would build with resolved settings."""
    if isinstance(task, EstimatorTask):
        return task.layers(data, settings, monitor)
    assert isinstance(task, NetworkTask)
    clean, _ = _clean_split(task, data, settings, monitor)
    model, _ = untrained(task, clean.split, settings, monitor)
    return model.network.layer_summaries()


def learn(
    task: AnyTrainable, data: Any, settings: Any, monitor: Monitor, checkpoints: CheckpointStore
) -> TrainResult:
    """Train and score, going on from any checkpoint. A stop after the first step still returns."""
    if isinstance(task, EstimatorTask):
        return task.fit(data, settings, monitor, checkpoints)
    assert isinstance(task, NetworkTask)
    clean, fingerprint = _clean_split(task, data, settings, monitor)
    model, assets = untrained(task, clean.split, settings, monitor, checkpoints)
    if (base := base_name(vars(settings))) and not checkpoints.load(LOOP):
        model.warm_start(base)
    loaders = model.data_loaders(clean.split, monitor)
    if loaders.assets:
        assets = {**assets, **loaders.assets}
        checkpoints.save(ASSETS, Checkpoint(dict(assets), {}))
    fitted = _fit(model.network, loaders, settings, monitor, checkpoints)
    dtype = "float16" if settings.half_precision else "float32"
    keeps_last = settings.keep_last and fitted.ending != "diverged"
    result = TrainResult(
        assets=assets,
        weights={name: array.astype(dtype) for name, array in fitted.kept.items()},
        scores={},
        ending=fitted.ending,
        steps=fitted.step,
        epochs=fitted.step / loaders.steps_per_epoch,
        seconds=fitted.seconds,
        validation_loss=None if settings.use_all_data else fitted.loss,
        data_size=clean.split.train.size(),
        last_weights={k: v.astype(dtype) for k, v in fitted.last.items()} if keeps_last else {},
        remark=clean.remark,
        split_fingerprint=fingerprint,
        example_ids=clean.ids,
    )
    is_tested = not (settings.use_all_data or clean.remark)
    if not (checkpoints.scores_at_end and (is_tested or loaders.comparison)):
        return result
    scores: Scores = {}
    changes: list[BeforeAfter] = []

    def score(monitor: Monitor) -> None:
        monitor.phase("Scoring on the test data")
        model.network.load_state_dict(result.weights)  # So that scores are of what is stored.
        monitor.report(Sample(result.steps, loaders.sample(monitor.quiet())))
        if is_tested:
            scores.update(model.evaluate(clean.split.test, monitor).scores)
            scores.update(loaders.baselines(scores, monitor))
        if loaders.comparison:
            comparison = loaders.comparison(monitor)
            scores.update(comparison.scores)
            changes.extend(comparison.examples)

    # However scoring ends, the model is kept.
    outcome = run_job(partial(run_abandonable, score), monitor)
    if isinstance(outcome, Failed):
        result = replace(result, remark=f"It could not be scored. {outcome.message}")
    return replace(result, scores=dict(scores), changes=list(changes))


def untrained(
    task: NetworkTask[Any, Any, Any],
    split: Split[Any],
    settings: NetworkSettings,
    monitor: Monitor,
    checkpoints: CheckpointStore | None = None,
) -> tuple[KerasModel[Any], Assets]:
    """A model with untrained weights, and the assets that were fitted to the training part."""
    require_memory(task, settings, training=True)
    checkpoints = checkpoints or CheckpointStore()
    if earlier := checkpoints.load(ASSETS):
        assets = earlier.metadata
    else:
        compute = partial(task.fit_preprocessor, split, settings)
        assets = _memoized("preprocess", split, settings, compute, monitor)
        checkpoints.save(ASSETS, Checkpoint(dict(assets), {}))
    start_tensorflow(monitor)
    monitor.phase("Building the network")
    return task.build_model(settings, assets), assets


def _clean_split(
    task: NetworkTask[Any, Any, Any], data: Any, settings: Any, monitor: Monitor
) -> tuple[CleanSplit[Any], str]:
    """The split that a network trains on, and its fingerprint from before leaks were removed."""

    def compute(monitor: Monitor) -> tuple[CleanSplit[Any], str]:
        split = task.split(data, settings, monitor)
        if settings.use_all_data:
            split = Split(task.whole(data, split), split.test, split.test)
        return remove_leaks(task, split, settings, monitor), split.fingerprint()

    return _memoized("clean split", data, settings, compute, monitor)


class _Fitted(NamedTuple):
    """What the training loop leaves: the weights to keep with their loss, and the last ones."""

    ending: str
    step: int
    seconds: float
    loss: float | None
    kept: dict[str, Any]
    last: dict[str, Any]


def _fit(
    network: Any, loaders: DataLoaders, settings: Any, monitor: Monitor, store: CheckpointStore
) -> _Fitted:
    """Run the loop. If a stop finds it compiling, or in a long step, keep the best that it has."""
    from seqstudio.training.loop import TrainingLoop

    unvalidated: dict[str, Any] = {}

    def listen(event: Event) -> None:
        # Weights cannot be read while a compilation holds them, so they are copied in good time.
        if isinstance(event, Point) and not loop.kept:
            unvalidated.update(network.state_dict())
        monitor.report(event)

    if settings.use_all_data:
        settings = settings.model_copy(update=_TO_THE_END)
    loop = TrainingLoop(network, loaders, settings, monitor.relayed(listen), store)
    try:
        ending = run_abandonable(lambda _: loop.run(), monitor)
    except Cancelled:
        if not (loop.kept or unvalidated):
            raise
        ending = "stopped"
    state, kept = loop.state, loop.kept or unvalidated
    return _Fitted(ending, state.step, state.seconds, state.kept_loss, kept, loop.last)
