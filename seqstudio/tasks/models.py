"""Opening, scoring and importing models by name, for the window and the terminal alike."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import Settings
from seqstudio.core.task import Method, Model, NetworkTask, Scores, Task
from seqstudio.library import archive, store
from seqstudio.library.cards import CARD_FILE, damaged, intact
from seqstudio.library.catalogue import ready_method
from seqstudio.library.downloads import Download
from seqstudio.library.resident import unload_idle
from seqstudio.nn.engine import start_engine
from seqstudio.readers.files import require_file
from seqstudio.tasks.held_out import held_out_part
from seqstudio.tasks.registry import TASK_NAMES, get_task
from seqstudio.training.learning import require_memory

# The last models opened for each task, by what identified their folders at the time. There are two,
# as a translation through English takes two.
_open: dict[str, dict[object, Method[Any]]] = {}
_used: dict[str, float] = {}
_KEPT_OPEN = 2
_opening = {task: threading.Lock() for task in TASK_NAMES}


def task_of(name: str) -> str:
    method = ready_method(name)
    return method.task if method else store.find(name).card().task


def reading_for(name: str) -> dict[str, Any]:
    """What a model needs read from a file, where the user does not say otherwise."""
    if ready_method(name):
        return {}
    stored = store.find(name)
    task, settings = _task_and_settings(stored)
    with intact(stored.name):
        return task.reading_for(settings.model_dump(), stored.parts())


def downloads_of(name: str) -> Sequence[Download]:
    if method := ready_method(name):
        return method.downloads
    stored = store.find(name)
    task, settings = _task_and_settings(stored)
    with intact(stored.name):
        return task.downloads_for(settings.model_dump(), stored.parts())


def require_task(name: str, task: str) -> None:
    if (actual := task_of(name)) != task:
        raise UserError(f"“{name}” is a model for the {actual} task. Choose one made to {task}.")


def open_model(name: str, task: str, monitor: Monitor) -> Method[Any]:
    require_task(name, task)
    if method := ready_method(name):
        return get_task(task).method(method.name)
    stored = store.find(name)
    identity = (stored.folder, (stored.folder / CARD_FILE).read_bytes())
    with _opening[task]:
        kept, _used[task] = _open.setdefault(task, {}), time.monotonic()
        kept[identity] = model = kept.pop(identity, None) or _quickest(stored, monitor)
        for stale in list(kept)[:-_KEPT_OPEN]:
            del kept[stale]
        return model


def close_idle(seconds: float) -> None:
    """Let go of the models and pretrained networks that nothing has asked for in that time."""
    for task, used in list(_used.items()):
        if time.monotonic() - used > seconds:
            _open.pop(task, None)
    unload_idle(seconds)


def _task_and_settings(stored: store.StoredModel) -> tuple[Task[Any, Any], Settings]:
    card = stored.card()
    task = get_task(card.task)
    kind = task.settings_type if card.training else task.imported_settings_type
    if kind is None:
        raise damaged(stored.name, f"its {CARD_FILE} does not say how it was trained")
    try:
        return task, kind.parse(card.settings)
    except UserError as error:
        raise damaged(stored.name, f"its settings are not valid ({error})") from error


def _quickest(stored: store.StoredModel, monitor: Monitor) -> Method[Any]:
    task, _ = _task_and_settings(stored)
    stored.require_whole()
    with intact(stored.name):
        light = task.open_stored(stored.name, stored.folder, monitor)
    return light or load(stored, monitor)


def load(stored: store.StoredModel, monitor: Monitor) -> Model[Any]:
    task, settings = _task_and_settings(stored)
    assert isinstance(task, NetworkTask)
    require_memory(task, settings, training=False)
    stored.require_whole()
    weights = stored.weights()
    start_engine(monitor)
    monitor.phase(f"Loading {stored.name}")
    with intact(stored.name):
        model = task.assemble(settings, stored.parts())
        model.network.restore(weights)
    return model


def verify(stored: store.StoredModel, monitor: Monitor) -> None:
    """Refuse a model that does not load, as it is on the disk now."""
    # Keras checks the shape of every weight, which the quicker runtime takes on trust.
    card = stored.card()
    is_keras = card.training and isinstance(get_task(card.task), NetworkTask)
    (load if is_keras else _quickest)(stored, monitor)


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
    if held_out:
        data = held_out_part(name, card, paths, options, monitor)
        return open_model(name, task.name, monitor).evaluate(data, monitor)
    reading = task.reading_type.parse(reading_for(name) | dict(options))
    data = task.read_test(paths, reading, monitor)
    monitor.notice(*data.repairs)
    model = open_model(name, task.name, monitor)
    data = task.for_scoring(data, model, monitor)
    if card and card.training and data.fingerprint() == card.training.data_fingerprint:
        way_out = " Add --held-out to score only the part that it has not seen."
        monitor.notice(
            f"“{name}” was trained on this data, so the score may flatter it."
            + ("" if card.settings.get("use_all_data") else way_out)
        )
    return model.evaluate(data, monitor)


def import_model(
    path: Path,
    choose_name: Callable[[str], str],
    monitor: Monitor,
    languages: tuple[str, str] = ("", ""),
) -> str:
    """Only a model that really loads gets into the library. `languages` are for a translator."""
    if not path.is_dir():
        require_file(path)
    if path.is_dir() or path.suffix.lower() == archive.ARGOS_SUFFIX:
        from seqstudio.tasks.translate.packages import import_package

        return import_package(path, choose_name, languages, monitor)
    return archive.import_model(path, choose_name, lambda stored: verify(stored, monitor))
