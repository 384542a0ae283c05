"""What a model has seen, by the ids of its examples, and keeping that out of every score."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import write_bytes
from seqstudio.core.settings import base_name
from seqstudio.core.wording import counted
from seqstudio.data.dataset import D, Split
from seqstudio.models import store
from seqstudio.models.registry import find_model, get_task
from seqstudio.models.store import Training, damaged, intact
from seqstudio.models.task import Task
from seqstudio.training.runs import find_run
from seqstudio.training.task import AnyTrainable, get_trainable

IdsByPart = Mapping[str, np.ndarray]
"""Sorted ids for `train`, `validation` and `test`, and for all that the `base` model had seen."""

_SEEN_PARTS = ("base", "train", "validation")
_NO_IDS = np.zeros(0, np.uint64)


@dataclass(frozen=True)
class CleanSplit(Generic[D]):
    """A split whose held-out parts hold nothing that the model learns or its base has seen."""

    split: Split[D]
    ids: IdsByPart
    remark: str = ""
    """Why the test part must not be scored, if it must not."""


def remove_leaks(
    task: AnyTrainable, split: Split[D], settings: Any, monitor: Monitor
) -> CleanSplit[D]:
    """Drop seen examples from the held-out parts, and say how many they were."""
    if (trained := task.example_ids(split.train, monitor)) is None:
        return CleanSplit(split, {})
    ids = {"base": seen_by_base(settings, monitor), "train": np.unique(trained.ids)}
    parts, remark = {"validation": split.validation, "test": split.test}, ""
    for name, data in parts.items():
        examples = task.example_ids(data, monitor)
        assert examples is not None
        seen = task.seen(data, np.concatenate(list(ids.values())), monitor)
        ids[name] = np.unique(examples.ids[np.repeat(~seen, examples.counts)])
        if settings.use_all_data or not seen.any():
            continue
        if ids[name].size:
            parts[name] = task.select(data, ~seen)
            left_out = counted(int(seen.sum()), task.example_noun)
            monitor.notice(f"The {name} part leaves out {left_out} that the model has seen.")
        elif name == "test":
            remark = "It has no test score, as it has seen all that was held out for one."
    return CleanSplit(Split(split.train, **parts), ids, remark)


def seen_by_base(settings: Any, monitor: Monitor) -> np.ndarray:
    """The ids of all that the model named by `start_from` has seen, as far as that is known."""
    name = base_name(vars(settings))
    known = seen_by(store.find(name), monitor) if name and find_model(name).folder else None
    return _NO_IDS if known is None else known


def seen_by(model: store.StoredModel, monitor: Monitor) -> np.ndarray | None:
    """The ids of all that a model or its base has seen. None if it has no record of that."""
    if ids := _stored_ids(model) or _recovered_ids(model, monitor):
        return np.concatenate([ids.get(part, _NO_IDS) for part in _SEEN_PARTS]).astype(np.uint64)
    with intact(model.name):
        return get_task(model.card().task).ids_in_assets(model)


def unseen_part(task: Task[Any], data: D, model: store.StoredModel, monitor: Monitor) -> D:
    """`data` without what the model has seen, with a notice of how much that was."""
    examples = task.example_ids(data, monitor)
    if examples is None or not model.card().training:
        return data
    if (known := seen_by(model, monitor)) is None:
        monitor.notice(no_record(model.name))
        return data
    if not (seen := get_trainable(task.name).seen(data, known, monitor)).any():
        return data
    if not examples.counts[~seen].any():
        raise UserError(
            f"“{model.name}” has seen all of this data, so a score would flatter it. "
            "Score it on new data."
        )
    monitor.notice(
        f"“{model.name}” has seen {seen.sum():,} of these {counted(len(seen), task.example_noun)}. "
        f"The score is of the other {(~seen).sum():,}."
    )
    return task.select(data, ~seen)


def stored_test_part(
    task: Task[Any], data: D, model: store.StoredModel, monitor: Monitor
) -> D | None:
    """The examples in `data` whose ids the model stores as its test part, if it stores any."""
    ids, examples = _stored_ids(model), task.example_ids(data, monitor)
    if examples is None or "test" not in ids:
        return None
    return task.select(data, examples.among(ids["test"]))


def no_record(name: str) -> str:
    """What to tell someone who scores or trains on from a model that has no ids."""
    return (
        f"“{name}” has no record of its training data. If it has seen this data, the score "
        "is too good."
    )


def is_same_split(split: Split[Any], data: Any, training: Training) -> bool:
    """Whether `data` has divided as it did in that training."""
    if training.split_fingerprint:
        return split.fingerprint() == training.split_fingerprint
    # Without one, the card has the size of the training part or, if salvaged, of all the data.
    salvaged = training.ending == "stopped" and training.data_size == data.size()
    return salvaged or training.data_size == split.train.size()


def _stored_ids(model: store.StoredModel) -> IdsByPart:
    try:
        return load((model.folder / store.IDS_FILE).read_bytes())
    except FileNotFoundError:
        return {}
    except SafetensorError as error:
        raise damaged(model.name, f"its {store.IDS_FILE} cannot be read") from error


def _recovered_ids(model: store.StoredModel, monitor: Monitor) -> IdsByPart:
    """The ids of a model that was stored without them, from its run's data if that is unchanged."""
    card, quiet = model.card(), monitor.quiet()
    if not (card.training and card.training.run) or model.shipped:
        return {}
    task = get_trainable(card.task)
    settings = task.settings_of(model)
    try:
        data = task.read(find_run(card.training.run).paths, settings, quiet)
        if data.fingerprint() != card.training.data_fingerprint:
            return {}
        split = task.split(data, settings, quiet)
        if settings.use_all_data or not is_same_split(split, data, card.training):
            # Any of it may have been learned.
            split = Split(data, split.validation, split.test)
        ids = dict(remove_leaks(task, split, settings, quiet).ids)
    except UserError:
        return {}
    if ids:
        with suppress(OSError):  # It costs only the same work next time.
            write_bytes(model.folder / store.IDS_FILE, save(ids))
    return ids
