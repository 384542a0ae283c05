"""Captioning many photos, so that an interrupted batch goes on where it stopped."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.data.files import PHOTO_SUFFIXES, expand_folders
from seqstudio.data.images import read_photo
from seqstudio.models import store
from seqstudio.models.cards import CARD_FILE
from seqstudio.models.downloads import all_on_disk, never_replaced
from seqstudio.models.pinned import SMOLVLM, VGG16
from seqstudio.models.registry import find_model
from seqstudio.tasks.caption.describer import Describer
from seqstudio.tasks.caption.heritage import SHIPPED
from seqstudio.tasks.caption.notebook import Notebook, Photo
from seqstudio.tasks.caption.results import Captioned
from seqstudio.tasks.caption.settings import CaptionRequest

GENERAL = "smolvlm"


def default_model() -> str:
    return GENERAL if all_on_disk(SMOLVLM) else SHIPPED


def list_photos(paths: Sequence[Path], monitor: Monitor) -> list[Photo]:
    def digest(path: Path) -> str:
        try:
            return content_hash(path)
        except OSError:
            return ""  # Captioning it will say why.

    found = expand_folders(paths, PHOTO_SUFFIXES)
    if len(found) == 1:  # Refused now, and not after seconds of loading a network.
        read_photo(found[0], 1)
    return [Photo(path, digest(path)) for path in monitor.track(found, "Listing the photos")]


class Batch:
    """`done` holds what this model made of these photos before, with these options."""

    def __init__(
        self, photos: Sequence[Photo], model: str, request: CaptionRequest, monitor: Monitor
    ) -> None:
        self._request = request
        if not find_model(model).folder:
            maker, downloads = f"{SMOLVLM[0].revision} {request.style}", SMOLVLM
        else:
            card = store.find(model).folder / CARD_FILE
            maker, downloads = f"{content_hash(card)} {request.beam}", (VGG16,)
        self._maker = f"{maker} checked"
        # Version 0.1 kept captions under the plain name, and could make them from a damaged file.
        trusts_old = never_replaced(downloads, monitor)
        with closing(Notebook()) as notebook:
            kept = {
                photo: notebook.description(photo, self._maker)
                or (notebook.description(photo, maker) if trusts_old else None)
                for photo in monitor.track(photos, "Looking for earlier captions")
            }
        self.done = {p.path: Captioned(p.path, found) for p, found in kept.items() if found}
        self.pending = [photo for photo, found in kept.items() if not found]

    def run(self, describer: Describer, phase: str, monitor: Monitor) -> Iterator[Captioned]:
        describer.load(monitor)
        with closing(Notebook()) as notebook:
            for photo in monitor.track(self.pending, phase):
                result = describer.caption(photo.path, self._request, monitor)
                if photo.digest and not result.error:
                    notebook.keep_description(photo, self._maker, result.description)
                yield result
