"""Starting from an earlier model: which one, its weights, and the photos that it has seen."""

import hashlib
import json
from collections.abc import Iterable, Sequence

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.library import store
from seqstudio.readers.captions import CaptionedPhoto
from seqstudio.tasks.caption.settings import CaptionSettings

SHIPPED = "vgg16-flickr8k"
SEEN_FILE = "photos.json"

_SHAPE = ("decoder", "width", "embedding")
# At the rate that suits random weights, it would forget what it knew.
_GENTLE_RATE = 0.0005


def settled(
    photos: Sequence[CaptionedPhoto], settings: CaptionSettings, monitor: Monitor
) -> CaptionSettings:
    """With `start_from` as a name or "none", and the network shaped like that model's."""
    from_scratch = settings.model_copy(update={"start_from": "none"})
    if settings.start_from.casefold() == "none":
        return from_scratch
    base = store.find(settings.start_from or SHIPPED)
    if (card := base.card()).task != "caption":
        raise UserError(f"“{base.name}” is a {card.task} model. Start from a caption model.")
    changes = CaptionSettings.parse(card.settings).model_dump(include=set(_SHAPE))
    fits = changes == settings.model_dump(include=set(_SHAPE))
    if not settings.start_from and not fits:
        monitor.notice(f"It starts from scratch, as its network differs from “{base.name}”.")
        return from_scratch
    if not settings.start_from and 2 * len(unseen_by(base, photos)) < len(photos):
        monitor.notice(f"It starts from scratch, as “{base.name}” has seen these photos.")
        return from_scratch
    if settings.learning_rate == CaptionSettings().learning_rate:
        changes["learning_rate"] = _GENTLE_RATE
    shape = "" if fits else " It takes that model’s decoder, width and embedding size."
    monitor.notice(f"It starts from “{base.name}”, and learns any new words.{shape}")
    return settings.model_copy(update={**changes, "start_from": base.name})


def base_of(settings: CaptionSettings) -> store.StoredModel | None:
    return None if settings.start_from in ("", "none") else store.find(settings.start_from)


def unseen_by(
    base: store.StoredModel | None, photos: Sequence[CaptionedPhoto]
) -> list[CaptionedPhoto]:
    seen = _seen_by(base)
    return [photo for photo in photos if not seen or seen.isdisjoint(_marks(photo))]


def seen_after(base: store.StoredModel | None, photos: Iterable[CaptionedPhoto]) -> str:
    """The content of `SEEN_FILE`."""
    return json.dumps(sorted(_seen_by(base).union(*map(_marks, photos))), separators=(",", ":"))


def _seen_by(base: store.StoredModel | None) -> set[str]:
    return set(json.loads(base.parts().get(SEEN_FILE, "[]"))) if base else set()


def _marks(photo: CaptionedPhoto) -> list[str]:
    """One knows it under any name or caption, and the other after it was resized."""
    size = photo.path.stat().st_size
    with photo.path.open("rb") as file:
        file.seek(size // 2)  # Reading all of every photo would hold up each change of settings.
        content = f"{size} ".encode() + file.read(4096)
    named = f"{photo.path.stem}\t{min(photo.captions)}".casefold().encode(errors="replace")
    return [hashlib.sha256(each).hexdigest()[:11] for each in (content, named)]
