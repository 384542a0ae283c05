"""Importing and exporting models. An export leaves out all of the user's data that it can spare."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.files import require_file
from seqstudio.models import archive, store
from seqstudio.models.registry import all_tasks, read_options_for, spec_of
from seqstudio.models.store import CARD_FILE, Card, intact
from seqstudio.training.task import get_trainable


def data_in(name: str) -> list[str]:
    """What an export would still hold of the user's data, in words. Ask before exporting that."""
    model = store.find(name)
    if model.shipped or not model.card().training:
        return []
    model.require_whole()
    with intact(model.name):
        return get_trainable(model.card().task).data_in(model)


def export_model(name: str, file: Path, monitor: Monitor, *, new: bool = False) -> None:
    """Write a model that loads, without the records of its data. `new` is as for `atomic`."""
    model = store.find(name)
    verify(model, monitor)
    monitor.phase(f"Saving {file.name}")
    card = model.card()
    with intact(model.name):
        changed = dict(get_trainable(card.task).exported_assets(model)) if card.training else {}
    card.checksums |= {key: hashlib.sha256(text).hexdigest() for key, text in changed.items()}
    if card.training:
        card.training.data_fingerprint = card.training.split_fingerprint = card.training.run = ""
        if card.based_on not in [each.name for each in store.all_models() if each.shipped]:
            card.based_on = ""
        card.settings = _shareable_settings(model.name, card)
    archive.export_model(model.name, file, changed | {CARD_FILE: card.to_bytes()}, new=new)


def _shareable_settings(name: str, card: Card) -> dict[str, Any]:
    """Without the columns, sheets and dates that the user typed, unless the model reads by them."""
    task = get_trainable(card.task)
    fields = task.settings_type.model_fields
    typed = {
        key for key, field in task.read_options_type.model_fields.items() if field.annotation is str
    }
    # These name a model or a file on this machine, and matter only to training.
    local = {"start_from", *task.file_settings}
    blanked = (typed - read_options_for(name).keys()) | local
    return {
        key: fields[key].default if key in blanked else value
        for key, value in card.settings.items()
    }


def text_model_data(model: store.StoredModel) -> Iterator[str]:
    """What a model that writes text holds of its data, in words."""
    yield (
        "What it has learned: a model that writes text can repeat names and whole sentences from "
        "its data"
    )
    pieces, card = _pieces(model), model.card()
    inherited = 0
    for other in store.all_models():
        with suppress(UserError):
            if other.shipped or (other.name == card.based_on and _is_imported(other.card())):
                # An update keeps the vocabulary that it began from, and adds to its end.
                earlier = _pieces(other) if other.card().task == card.task else []
                if pieces[: len(earlier)] == earlier:
                    inherited = max(inherited, len(earlier))
    own = [piece.strip() for piece in pieces[inherited:]]
    yield from vocabulary_data([piece for piece in own if len(piece) > 1], "words and word pieces")


def _pieces(model: store.StoredModel) -> list[str]:
    from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary

    text = model.assets().get(TOKENIZER_FILE)
    return list(Vocabulary.from_json(text).pieces) if text else []


def _is_imported(card: Card) -> bool:
    return not (card.training and card.training.data_fingerprint)


def vocabulary_data(words: Sequence[str], kind: str) -> Iterator[str]:
    """A line on a vocabulary. Its longest words are shown, as the likeliest to be names."""
    if words:
        longest = sorted(words, key=len, reverse=True)[:3]
        yield f"A vocabulary of {len(words):,} {kind}, such as {quoted(longest)}"


def quoted(names: Sequence[str]) -> str:
    """The first few names, in quotes."""
    return listed(f"“{name[:40]}”" for name in names)


def import_model(
    path: Path,
    choose_name: Callable[[str], str],
    monitor: Monitor,
    options: Mapping[str, Any] | None = None,
) -> str:
    """Add a model to the library if it really loads. `options` are for another program's model."""
    if not path.is_dir():
        require_file(path)
    for task in all_tasks():
        if name := task.import_model(path, choose_name, options or {}, monitor):
            return name
    return archive.import_model(path, choose_name, lambda stored: verify(stored, monitor))


def verify(model: store.StoredModel, monitor: Monitor) -> None:
    """Refuse a model that does not load, as it is on the disk now."""
    spec_of(model).load(monitor)
