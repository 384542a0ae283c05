"""Opening, scoring and importing models by name, for the window and the terminal alike."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Method, Model, Scores
from seqstudio.library import archive, store
from seqstudio.library.cards import CARD_FILE, damaged
from seqstudio.library.catalogue import ready_method
from seqstudio.nn.engine import start_engine
from seqstudio.readers.files import require_file
from seqstudio.tasks.registry import get_task
from seqstudio.training.trainer import require_memory

# The last model opened for each task, with what identified its folder at the time.
_open: dict[str, tuple[object, Model[Any]]] = {}
_opening = threading.Lock()


def task_of(name: str) -> str:
    method = ready_method(name)
    return method.task if method else store.find(name).card().task


def reading_for(name: str) -> dict[str, Any]:
    """What a model needs read from a file, where the user does not say otherwise."""
    if ready_method(name):
        return {}
    stored = store.find(name)
    card = stored.card()
    try:
        return get_task(card.task).reading_for(card.settings, stored.parts())
    except (KeyError, ValueError) as error:
        raise damaged(stored.name, "its files are incomplete or do not match") from error


def require_task(name: str, task: str) -> None:
    if (actual := task_of(name)) != task:
        raise UserError(f"“{name}” is a {actual} model. Choose one made to {task}.")


def open_model(name: str, task: str, monitor: Monitor) -> Method[Any]:
    require_task(name, task)
    if method := ready_method(name):
        return get_task(task).method(method.name)
    stored = store.find(name)
    identity = (stored.folder, (stored.folder / CARD_FILE).read_bytes())
    start_engine(monitor)
    with _opening:
        if task not in _open or _open[task][0] != identity:
            monitor.phase(f"Loading {stored.name}")
            _open[task] = identity, load(stored, monitor)
        return _open[task][1]


def load(stored: store.StoredModel, monitor: Monitor) -> Model[Any]:
    card = stored.card()
    task = get_task(card.task)
    try:
        settings = task.settings_type.parse(card.settings)
    except UserError as error:
        raise damaged(stored.name, f"its settings are not valid ({error})") from error
    require_memory(task, settings, training=False)
    weights = stored.weights()
    start_engine(monitor)
    try:
        model = task.assemble(settings, stored.parts())
        model.network.restore(weights)
    except (KeyError, ValueError, TypeError) as error:
        raise damaged(stored.name, "its files are incomplete or do not match") from error
    return model


def evaluate(
    name: str,
    paths: Sequence[Path],
    options: Mapping[str, Any],
    monitor: Monitor,
    held_out: bool = False,
) -> Scores:
    """Score on all the data or, with `held_out`, on the test part that training set aside."""
    task = get_task(task_of(name))
    card = None if ready_method(name) else store.find(name).card()
    if not held_out:
        data = task.read(paths, task.reading_type.parse(reading_for(name) | dict(options)), monitor)
        if card and data.fingerprint() == card.training.data_fingerprint:
            monitor.notice(
                f"“{name}” was trained on this data, so the score may flatter it. "
                "Add --held-out to score only the part that it has not seen."
            )
    elif card:
        settings = task.settings_type.parse({**card.settings, **options})
        data = task.read(paths, settings, monitor)
        if data.fingerprint() != card.training.data_fingerprint:
            raise UserError(f"“{name}” was not trained on this data, so none of it was held out.")
        data = task.split(data, settings, monitor).test
    else:
        raise UserError(f"“{name}” is a method and not a trained model: nothing was held out.")
    for repair in data.repairs:
        monitor.notice(repair)
    return open_model(name, task.name, monitor).evaluate(data, monitor)


def import_model(file: Path, choose_name: Callable[[str], str], monitor: Monitor) -> str:
    """Only a model that really loads gets into the library."""
    require_file(file)
    return archive.import_model(file, choose_name, lambda stored: load(stored, monitor))
