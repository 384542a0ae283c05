"""What the Caption page shows again at the next launch."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from seqstudio.ui.panels.caption.sources import relocated
from seqstudio.ui.state import recall, remember

_PATHS, _VIEW, _UNREADABLE = "caption/last-opened", "caption/view", "caption/unreadable"


class Place(BaseModel, frozen=True):
    """Where the user is in the gallery. By default, at its first photo."""

    chosen: str = ""
    """The photo's path."""
    scroll: int | None = None
    """In pixels. None for wherever shows the photo."""


class GalleryView(BaseModel, frozen=True):
    """How the gallery is set."""

    place: Place = Place()
    before_search: Place | None = None
    sort: str = ""
    filter: str = ""
    search: str = ""
    everywhere: bool = False


def last_paths() -> list[Path]:
    """The photos and folders that were open."""
    return [Path(name) for name in recall(_PATHS, list[str]()) if isinstance(name, str)]


def remember_paths(paths: list[Path]) -> None:
    """Store what is open."""
    remember(_PATHS, list(map(str, paths)))


def last_view() -> GalleryView:
    """The view that was stored, or else the default one."""
    with suppress(ValidationError):
        return GalleryView.model_validate(recall(_VIEW, dict[str, object]()))
    return GalleryView()


def remember_view(view: GalleryView) -> None:
    """Store the view."""
    remember(_VIEW, view.model_dump())


def relocate(missing: Path, folder: Path) -> None:
    """Store that the photos of a missing path are now in this folder."""
    remember_paths([relocated(path, missing, folder) for path in last_paths()])
    if (view := last_view()).place.chosen:
        chosen = str(relocated(Path(view.place.chosen), missing, folder))
        place = Place(chosen=chosen, scroll=view.place.scroll)
        remember_view(view.model_copy(update={"place": place}))


def last_errors() -> dict[str, list[str]]:
    """The digest of each file that could not be read, and the reason, by its path."""
    return recall(_UNREADABLE, dict[str, list[str]]())


def remember_errors(errors: dict[str, list[str]]) -> None:
    """Store them, as only a captioner finds them out, and none runs at launch."""
    remember(_UNREADABLE, errors)
