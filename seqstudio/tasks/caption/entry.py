"""A photo with all its captions, and the rules for which of them counts."""

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Literal, Self

from seqstudio.core.jobs import Monitor
from seqstudio.data.photo_metadata import PhotoMetadata, read_metadata
from seqstudio.tasks.caption.captioner import CaptionResult
from seqstudio.tasks.caption.export import CaptionRecord
from seqstudio.tasks.caption.keywords import suggest_keywords
from seqstudio.tasks.caption.prompted import alt_text
from seqstudio.tasks.caption.store import Annotations, CaptionStore, ModelCaption, Photo, Review
from seqstudio.tasks.caption.variants import Variant

EDITED, EXISTING, EARLIER_MODEL = "edited", "existing", "earlier model"
"""The sources of a caption that are not a model's name."""

Status = Literal["unreadable", "checked", "doubtful", "unchecked"]


@dataclass(frozen=True)
class Selection:
    """The captioners that are switched on."""

    general: Variant | None = None
    vgg: Variant | None = None
    earlier: tuple[str, ...] = ()
    """The keys of the variants that were on before, the latest first. Their captions stand in."""

    @classmethod
    def of(cls, variant: Variant) -> Self:
        return cls(general=variant) if variant.general else cls(vgg=variant)


@dataclass(eq=False)
class Entry:
    """A photo, with all that is known of it.

    The caption that counts is the user's; else the one that the photo came with; else the general
    model's; else VGG's.
    """

    photo: Photo
    name: str
    review: Review | None = None
    annotations: Annotations = field(default_factory=Annotations)
    metadata: PhotoMetadata = field(default_factory=PhotoMetadata)
    captions: dict[str, ModelCaption] = field(default_factory=dict)
    """All that models have written, by variant's key, the newest last."""
    selection: Selection = field(default_factory=Selection)
    modified: float = 0
    """When the file was last changed, in seconds."""
    error: str = ""

    def add(self, variant: Variant, result: CaptionResult) -> None:
        self.error = result.error
        if not result.error:
            stored = self.captions.get(variant.key)
            if not stored or stored.description != result.description:
                # A new dictionary, as a job may be reading the old one.
                made = ModelCaption(variant, result.description)
                self.captions = self.captions | {variant.key: made}

    @property
    def general(self) -> ModelCaption | None:
        return self._caption_for(self.selection.general)

    @property
    def vgg(self) -> ModelCaption | None:
        return self._caption_for(self.selection.vgg)

    @property
    def existing(self) -> str:
        """The caption that the photo came with, unless it is a model's that was exported."""
        caption = self.metadata.caption
        return "" if caption and self.maker_of(caption) else caption

    @property
    def default_caption(self) -> str:
        """The caption that counts if the user has none. Empty if nothing was recognised."""
        if existing := self.existing:
            return existing
        if made := self.general or self.vgg:
            return made.description.caption if made.description.recognised else ""
        return self.metadata.caption

    @property
    def caption(self) -> str:
        return self.review.caption if self.review else self.default_caption

    @property
    def made(self) -> ModelCaption | None:
        """The model's caption that counts, if it is a model's."""
        if self.review:
            return None if self.review.edited else self.maker_of(self.review.caption)
        if self.existing:
            return None
        return self.general or self.vgg or self.maker_of(self.metadata.caption)

    @property
    def statement(self) -> str:
        """What stands in place of a caption where the model recognised nothing."""
        made = None if self.caption else self.made
        return made.description.caption if made else ""

    @property
    def checked(self) -> bool:
        return bool(self.review and self.review.checked)

    @property
    def doubt(self) -> str:
        """Why the caption may be wrong. Empty if there is no such sign, or a person has read it."""
        if self.checked or not (made := self.made):
            return ""
        description = made.description
        return description.doubt or ("" if description.recognised else description.caption)

    @property
    def judged(self) -> bool:
        """Whether the lack of a doubt means anything."""
        if self.checked or self.source in (EDITED, EXISTING):
            return True
        return bool((made := self.made) and made.judged)

    @property
    def status(self) -> Status:
        if self.error:
            return "unreadable"
        return "checked" if self.checked else "doubtful" if self.doubt else "unchecked"

    @property
    def source(self) -> str:
        """The name of the model that wrote the caption, or one of the other sources."""
        if self.review and self.review.edited:
            return EDITED
        if made := self.made:
            return made.variant.model or EARLIER_MODEL
        return EXISTING if self.caption == self.metadata.caption else EARLIER_MODEL

    @property
    def keywords(self) -> tuple[str, ...]:
        """The user's; or else the photo's own, and those suggested from the caption."""
        if self.annotations.keywords is not None:
            return split_keywords(self.annotations.keywords)
        return _distinct((*self.metadata.keywords, *suggest_keywords(self.caption)))

    @property
    def alt_text(self) -> str:
        """The user's; or else the photo's own; or else the caption, made short."""
        if self.annotations.alt_text is not None:
            return self.annotations.alt_text
        # Alt text that was made from an exported caption follows the caption.
        if self.metadata.alt_text not in ("", _alt_text(self.metadata.caption)):
            return self.metadata.alt_text
        return _alt_text(self.caption)

    def maker_of(self, caption: str) -> ModelCaption | None:
        """The model's description that offers this caption, whatever its spacing."""
        if words := caption.split():
            for made in filter(None, (self.general, self.vgg, *reversed(self.captions.values()))):
                offered = made.description.caption, *made.description.alternatives
                if any(text.split() == words for text in offered):
                    return made
        return None

    def record(self) -> CaptionRecord:
        keywords = self.keywords
        kept = set(map(str.casefold, keywords))
        return CaptionRecord(
            self.photo.path,
            self.caption.strip(),
            self.source,
            self.checked,
            doubt=self.doubt,
            keywords=keywords,
            alt_text=self.alt_text.strip(),
            removed_keywords=tuple(k for k in self.metadata.keywords if k.casefold() not in kept),
        )

    def _caption_for(self, wanted: Variant | None) -> ModelCaption | None:
        """That variant's caption or, until it is there, an earlier one of the same kind."""
        if wanted is None:
            return None
        if wanted.key in self.captions:
            return self.captions[wanted.key]
        for key in (*self.selection.earlier, *reversed(self.captions)):
            made = self.captions.get(key)
            # VGG's are often wrong, so one that was never judged is only offered.
            if made and made.variant.general == wanted.general and (wanted.general or made.judged):
                return made
        return None


def load_entries(photos: Sequence[Photo], selection: Selection, monitor: Monitor) -> list[Entry]:
    """The photos with what is stored for them and what they came with."""
    monitor.phase("Looking for earlier captions")
    with closing(CaptionStore()) as store:
        reviews, annotations = store.reviews(photos), store.annotations(photos)
        captions = store.model_captions(photos, monitor)
    names = _names([photo.path for photo in photos])
    return [
        Entry(
            photo,
            name,
            reviews[photo],
            annotations.get(photo, Annotations()),
            read_metadata(photo.path),
            captions.get(photo.digest, {}),
            selection,
            _modified(photo.path),
        )
        for photo, name in zip(monitor.track(photos, "Reading their captions"), names, strict=True)
    ]


def split_keywords(text: str) -> tuple[str, ...]:
    """Keywords as they are typed: between commas or, if it has any, between semicolons."""
    return _distinct(each.strip() for each in text.split(";" if ";" in text else ","))


def join_keywords(keywords: Sequence[str]) -> str:
    """The text that `split_keywords` reads as these."""
    if any("," in keyword for keyword in keywords):
        return "; ".join(keywords) + ";"
    return ", ".join(keywords)


def _distinct(keywords: Iterable[str]) -> tuple[str, ...]:
    first: dict[str, str] = {}
    for keyword in filter(None, keywords):
        first.setdefault(keyword.casefold(), keyword)
    return tuple(first.values())


def _alt_text(caption: str) -> str:
    return alt_text(caption) if caption.strip() else ""


def _modified(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def _names(paths: Sequence[Path]) -> list[str]:
    """Each path from the folder that holds them all."""
    split = [path.absolute().parts for path in paths]
    levels = zip(*(parts[:-1] for parts in split), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return ["/".join(parts[depth:]) for parts in split]
