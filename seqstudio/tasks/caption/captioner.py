"""The interface of every captioner, and what it makes of a photo."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL.Image import Image
from pydantic import BaseModel, Field

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.captions import CaptionDataset
from seqstudio.data.images import page_count, read_ahead
from seqstudio.models.spec import Model
from seqstudio.tasks.caption.scoring import CaptionEvaluation, score
from seqstudio.tasks.caption.settings import CaptionRequest


class Description(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """What a captioner makes of a photo, as it is stored."""

    caption: str = ""
    alternatives: tuple[str, ...] = ()
    objects: tuple[tuple[str, float], ...] = ()
    """What the encoder sees, in everyday words, with the probabilities."""
    attention: tuple[str, ...] = Field(
        default=(), validation_alias="gaze", serialization_alias="gaze"
    )
    """For each word, the attention on the 7 × 7 regions: hex bytes, with ff for the most."""
    note: str = ""
    doubt: str = ""
    """Why the caption may be wrong, as a sentence. Empty if there is no such sign."""
    recognised: bool = True
    """False if the caption only says that nothing was recognised. No file gets such a one."""


@dataclass(frozen=True)
class CaptionResult:
    """A photo's description or, if it could not be read, the reason."""

    photo: Path
    description: Description
    error: str = ""

    @property
    def caption(self) -> str:
        return self.description.caption


@dataclass(frozen=True)
class Draft:
    """A caption as far as it has got."""

    photo: Path
    text: str


class Captioner(Model[CaptionRequest, list[CaptionResult]]):
    """A model that describes photos."""

    side: int
    """The width in pixels at which it looks at a photo."""

    @abstractmethod
    def describe_many(
        self, photos: Iterable[tuple[Path, Image]], request: CaptionRequest, monitor: Monitor
    ) -> Iterator[Description]:
        """A description of each photo, in order. Each photo comes with its file's path."""

    def predict(self, request: CaptionRequest, monitor: Monitor) -> list[CaptionResult]:
        results, made = [], self.captions(request.photos, request, monitor)
        for _ in monitor.track(request.photos, "Captioning"):
            results.append(next(made))
            monitor.report(Partial(results[-1]))
        return results

    def captions(
        self, paths: Iterable[Path], request: CaptionRequest, monitor: Monitor
    ) -> Iterator[CaptionResult]:
        """Each photo's result, in order. A file that cannot be read is no error of the job's."""
        waiting: deque[tuple[Path, str]] = deque()

        def readable() -> Iterator[tuple[Path, Image]]:
            for path, photo in read_ahead(paths, self.side):
                monitor.check()
                waiting.append((path, str(photo) if isinstance(photo, UserError) else ""))
                if not isinstance(photo, UserError):
                    yield path, photo

        def unreadable() -> Iterator[CaptionResult]:
            while waiting and waiting[0][1]:
                path, error = waiting.popleft()
                yield CaptionResult(path, Description(), error)

        for description in self.describe_many(readable(), request, monitor):
            yield from unreadable()
            path, _ = waiting.popleft()
            if (pages := page_count(path)) > 1:
                note = f"It has {pages} pages. The first was captioned."
                description = description.model_copy(update={"note": note})
            yield CaptionResult(path, description)
        yield from unreadable()

    def caption(self, path: Path, request: CaptionRequest, monitor: Monitor) -> CaptionResult:
        [result] = self.captions([path], request, monitor)
        return result

    def evaluate(self, data: CaptionDataset, monitor: Monitor) -> CaptionEvaluation:
        photos, captions = [], []
        paths = (photo.path for photo in data.photos)
        made = self.captions(paths, CaptionRequest(), monitor.quiet())
        for photo, result in zip(monitor.track(data.photos, "Captioning"), made, strict=True):
            if result.error:
                monitor.notice(f"A photo was left out. {result.error}")
            else:
                photos.append(photo)
                captions.append(result.caption)
        if not photos:
            raise UserError("None of the photos could be read. Replace the damaged files.")
        return score(photos, captions, monitor)
