"""Starting from an earlier model: which one, its weights, and the photos that it has seen."""

import hashlib
import json
from collections.abc import Iterable, Sequence

from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import base_name
from seqstudio.data.captions import CaptionedPhoto
from seqstudio.models import store
from seqstudio.tasks.caption.settings import CaptionSettings
from seqstudio.training.warm_start import base_settings, fine_tuning_rate

SHIPPED = "vgg16-flickr8k"
SEEN_FILE = "photos.json"

_SHAPE = ("decoder", "width", "embedding")


def settled(
    photos: Sequence[CaptionedPhoto], settings: CaptionSettings, monitor: Monitor
) -> CaptionSettings:
    """With `start_from` as a name or "none", and the network shaped like that model's."""
    from_scratch = settings.model_copy(update={"start_from": "none"})
    if settings.start_from.casefold() == "none":
        return from_scratch
    base = store.find(settings.start_from or SHIPPED)
    changes = base_settings(base.name, "caption", _SHAPE)
    fits = all(changes[key] == getattr(settings, key) for key in _SHAPE)
    if not settings.start_from and not fits:
        monitor.notice(f"It starts from scratch, as its network differs from “{base.name}”.")
        return from_scratch
    if not settings.start_from and 2 * len(unseen_by(base, photos)) < len(photos):
        monitor.notice(f"It starts from scratch, as “{base.name}” has seen these photos.")
        return from_scratch
    shape = "" if fits else " It takes that model’s decoder, width and embedding size."
    monitor.notice(f"It starts from “{base.name}”, and learns any new words.{shape}")
    return settings.model_copy(update=changes | fine_tuning_rate(settings))


def base_of(settings: CaptionSettings) -> store.StoredModel | None:
    return store.find(name) if (name := base_name(vars(settings))) else None


def unseen_by(
    base: store.StoredModel | None, photos: Sequence[CaptionedPhoto]
) -> list[CaptionedPhoto]:
    seen = _seen_by(base)
    return [photo for photo in photos if not seen or seen.isdisjoint(_marks(photo))]


def seen_after(base: store.StoredModel | None, photos: Iterable[CaptionedPhoto]) -> str:
    """The content of `SEEN_FILE`."""
    return json.dumps(sorted(_seen_by(base).union(*map(_marks, photos))), separators=(",", ":"))


def _seen_by(base: store.StoredModel | None) -> set[str]:
    return set(json.loads(base.assets().get(SEEN_FILE, "[]"))) if base else set()


def _marks(photo: CaptionedPhoto) -> list[str]:
    """One knows it under any name or caption, and the other after it was resized."""
    size = photo.path.stat().st_size
    with photo.path.open("rb") as file:
        file.seek(size // 2)  # Reading all of every photo would hold up each change of settings.
        content = f"{size} ".encode() + file.read(4096)
    named = f"{photo.path.stem}\t{min(photo.captions)}".casefold().encode(errors="replace")
    return [hashlib.sha256(each).hexdigest()[:11] for each in (content, named)]
