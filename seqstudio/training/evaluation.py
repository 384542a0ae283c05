"""Scoring a model on files: on all that it has not seen, or on the test part of its own data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.dataset import Dataset
from seqstudio.models import store
from seqstudio.models.loader import load
from seqstudio.models.registry import all_tasks, find_model, get_task, read_options_for
from seqstudio.models.spec import Evaluation, ModelSpec
from seqstudio.training.leakage import is_same_split, stored_test_part, unseen_part
from seqstudio.training.task import get_trainable

_OTHER_DATA = "Score it on data that it has not seen, without --held-out."


def _model_in_file(name: str, options: Mapping[str, Any]) -> ModelSpec[Any] | None:
    if not ((path := Path(name)).is_file() and path.suffix):
        return None
    return next(filter(None, (task.model_in_file(path, options) for task in all_tasks())), None)


def evaluate(
    name: str,
    paths: Sequence[Path],
    options: Mapping[str, Any],
    monitor: Monitor,
    held_out: bool = False,
) -> Evaluation:
    """Score a model on the files or, with `held_out`, on the test part that training set aside."""
    in_file = _model_in_file(name, options)
    spec = in_file or find_model(name)
    if not spec.task:
        raise UserError(f"“{name}” is a part of other models, and has no score of its own.")
    task = get_task(spec.task)
    if held_out:
        data = _test_part(spec, paths, options, monitor)
        model = load(spec, monitor)
    else:
        if in_file:  # The other options say how to read the model's file.
            options = {k: v for k, v in options.items() if k in task.read_options_type.model_fields}
        own = read_options_for(spec.name) if spec.folder else {}
        data = task.read_test(paths, task.read_options_type.parse(own | dict(options)), monitor)
        monitor.notice(*data.repairs)
        model = load(spec, monitor)
        data = task.for_scoring(data, model, monitor)
    if spec.folder:
        data = unseen_part(task, data, store.find(spec.name), monitor)
    return model.evaluate(data, monitor)


def _test_part(
    spec: ModelSpec[Any], paths: Sequence[Path], options: Mapping[str, Any], monitor: Monitor
) -> Dataset:
    """The test part of the files, or a refusal. `options` may only say how to read them."""
    name, card = spec.name, store.find(spec.name).card() if spec.folder else None
    if not (card and card.training):
        raise UserError(f"“{name}” was not trained here, so nothing was held out.")
    task = get_trainable(card.task)
    own = task.settings_type.parse(card.settings)
    if own.use_all_data:
        raise UserError(
            f"“{name}” was trained on all of its data, so nothing was held out. {_OTHER_DATA}"
        )
    if not card.training.data_fingerprint:
        raise UserError(
            f"“{name}” was exported without the record of its training data, so its test part "
            f"cannot be found. {_OTHER_DATA}"
        )
    settings = task.settings_type.parse({**card.settings, **options})
    changed = [key for key in options if getattr(settings, key) != getattr(own, key)]
    if fixed := [key for key in changed if key not in task.read_options_type.model_fields]:
        stored = listed(f"{key}={getattr(own, key)}" for key in fixed)
        raise UserError(
            f"--held-out finds the test part with the settings that “{name}” was trained with "
            f"({stored}). With others it could score examples that the model learned from, so "
            "leave them out."
        )
    data = task.read(paths, settings, monitor)
    if data.fingerprint() != card.training.data_fingerprint:
        raise UserError(f"“{name}” was not trained on this data, so none of it was held out.")
    # The split depends on what the base has seen, so without the base only the ids can tell.
    has_lost_base = card.based_on and not store.exists(card.based_on)
    if has_lost_base and (test := stored_test_part(task, data, store.find(name), monitor)):
        return test
    split = task.split(data, settings, monitor)
    # A salvaged model's card cannot show that other options divide the data alike.
    unprovable = (
        changed and not card.training.split_fingerprint and card.training.data_size == data.size()
    )
    if unprovable or not is_same_split(split, data, card.training):
        cause = (
            f"Leave out {listed(changed)}."
            if changed
            else "The files’ names, the model that it started from, or the way SeqStudio splits "
            f"such data has changed since. {_OTHER_DATA}"
        )
        raise UserError(f"This data does not divide as it did when “{name}” was trained. {cause}")
    monitor.notice(*split.test.repairs)
    return split.test
