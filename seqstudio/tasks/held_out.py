"""Finding again the test part that a model's training set aside, and proving that it is the one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Data, Split
from seqstudio.core.wording import listed
from seqstudio.library.cards import Card, Training
from seqstudio.tasks.registry import get_task

_OTHER_DATA = "Score it on data that it has not seen, without --held-out."


def held_out_part(
    name: str,
    card: Card | None,
    paths: Sequence[Path],
    options: Mapping[str, Any],
    monitor: Monitor,
) -> Data:
    """The test part of the files, or a refusal. `options` may only say how to read them."""
    if not (card and card.training):
        raise UserError(f"“{name}” was not trained here, so nothing was held out.")
    task = get_task(card.task)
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
    if fixed := [key for key in changed if key not in task.reading_type.model_fields]:
        stored = listed(f"{key}={getattr(own, key)}" for key in fixed)
        raise UserError(
            f"--held-out finds the test part with the settings that “{name}” was trained with "
            f"({stored}). With others it could score examples that the model learned from, so "
            "leave them out."
        )
    data = task.read(paths, settings, monitor)
    if data.fingerprint() != card.training.data_fingerprint:
        raise UserError(f"“{name}” was not trained on this data, so none of it was held out.")
    split = task.split(data, settings, monitor)
    if not _is_same_split(split, data, card.training, bool(changed)):
        cause = (
            f"Leave out {listed(changed)}."
            if changed
            else "The files’ names, the model that it started from, or the way SeqStudio splits "
            f"such data has changed since. {_OTHER_DATA}"
        )
        raise UserError(f"This data does not divide as it did when “{name}” was trained. {cause}")
    monitor.notice(*split.test.repairs, *task.overlap_warnings(settings))
    test: Data = split.test
    return test


def _is_same_split(split: Split[Any], data: Data, training: Training, changed: bool) -> bool:
    if training.split_fingerprint:
        return split.fingerprint() == training.split_fingerprint
    # Without one, the card has the size of the training part or, if salvaged, of all the data.
    salvaged = training.ending == "stopped" and training.data_size == data.size()
    return not changed if salvaged else training.data_size == split.train.size()
