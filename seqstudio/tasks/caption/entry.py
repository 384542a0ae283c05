"""A photo with all its captions, and the rules for which of them counts."""

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Literal, Self

from seqstudio.core.jobs import Monitor
from seqstudio.data.photo_metadata import PhotoMetadata, read_metadata
from seqstudio.data.photo_metadata.history import ExportHistory, is_among
from seqstudio.data.photo_metadata.reader import Found, distinct, folded
from seqstudio.tasks.caption.captioner import CaptionResult
from seqstudio.tasks.caption.export import CaptionRecord
from seqstudio.tasks.caption.keywords import suggest_keywords
from seqstudio.tasks.caption.prompted import alt_text
from seqstudio.tasks.caption.search import IndexedPhoto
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
    history: ExportHistory = field(default_factory=ExportHistory)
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
    def found(self) -> Found | None:
        """The caption that the photo came with, and its place. None if an export replaced it."""
        if not self.metadata.caption:
            return None
        return self.history.with_captions(self.exported_by_models).existing(self.metadata.captions)

    @property
    def existing(self) -> str:
        return found.text if (found := self.found) else ""

    @property
    def originals(self) -> list[str]:
        """The captions that the photo came with, those that an export replaced too."""
        return list(filter(None, (self.existing, *reversed(self.history.originals))))

    @property
    def has_original_caption(self) -> bool:
        """Whether the caption that counts came with the photo, and so need not describe it."""
        return is_among(self.caption, self.originals)

    @property
    def description(self) -> str:
        """What a model saw, for a search to find a photo whose own caption may not say it."""
        made = (self.general or self.vgg) if self.has_original_caption else None
        return made.description.caption if made and made.description.recognised else ""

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
        return EXISTING if self.has_original_caption or not self.caption else EARLIER_MODEL

    @property
    def keywords(self) -> tuple[str, ...]:
        """The photo's own and those suggested from the caption, as the user has changed them."""
        edits, offered = self.annotations, self._offered_keywords
        typed = _among(split_keywords(edits.keywords), (*split_keywords(edits.added), *offered))
        return distinct((*typed, *_without(offered, split_keywords(edits.removed))))

    @property
    def keyword_line(self) -> str:
        """The keywords for editing: as they were typed, while that is what they are."""
        typed, keywords = self.annotations.keywords or "", self.keywords
        return typed if split_keywords(typed) == keywords else join_keywords(keywords)

    @property
    def alt_text(self) -> str:
        """The user's; or else the photo's own; or else the caption, made short."""
        if self.annotations.alt_text is not None:
            return self.annotations.alt_text
        if self.metadata.alt_text and not self.history.added(self.metadata.alt_text):
            return self.metadata.alt_text
        caption = self._describing_caption
        return alt_text(caption) if caption else ""

    @property
    def alt_text_is_stale(self) -> bool:
        """Whether the user typed the alt text for an earlier caption."""
        return bool(self.annotations.alt_text) and self.annotations.caption not in (
            "",
            self.caption,
        )

    def with_keywords(self, text: str | None) -> Annotations:
        """Its annotations once this is typed as its keywords. None undoes all such changes."""
        edits, typed, offered = self.annotations, split_keywords(text), self._offered_keywords
        if text is None:
            return replace(edits, keywords=None, added=None, removed=None)
        # One that was deleted and is typed anew is the user's; one that a keystroke split is not.
        before = folded(edits.keywords or "")
        retyped = [each for each in split_keywords(edits.removed) if folded(each) not in before]
        added = _without(typed, _without(offered, (*split_keywords(edits.added), *retyped)))
        removed = _without(distinct((*split_keywords(edits.removed), *offered)), typed)
        return replace(
            edits, keywords=text, added=join_keywords(added), removed=join_keywords(removed)
        )

    def with_alt_text(self, text: str | None) -> Annotations:
        """Its annotations once this is typed as its alt text. None goes back to the suggested."""
        return replace(
            self.annotations, alt_text=text, caption=None if text is None else self.caption
        )

    def maker_of(self, caption: str) -> ModelCaption | None:
        """The model's description that offers this caption, whatever its spacing."""
        if words := caption.split():
            for made in filter(None, (self.general, self.vgg, *reversed(self.captions.values()))):
                offered = made.description.caption, *made.description.alternatives
                if any(text.split() == words for text in offered):
                    return made
        return None

    def indexed(self) -> IndexedPhoto:
        photo = self.photo
        return IndexedPhoto(photo.path, photo.digest, self.caption, self.keywords, self.description)

    def record(self) -> CaptionRecord:
        keywords = self.keywords
        return CaptionRecord(
            self.photo.path,
            self.caption.strip(),
            self.source,
            self.checked,
            doubt=self.doubt,
            keywords=keywords,
            alt_text=self.alt_text.strip(),
            removed_keywords=_without(self._own_keywords, keywords),
            model_captions=self.exported_by_models,
        )

    @property
    def exported_by_models(self) -> tuple[str, ...]:
        """The captions in or beside the photo that a model here wrote."""
        return tuple(text for text, _ in self.metadata.captions if self.maker_of(text))

    @property
    def _describing_caption(self) -> str:
        return "" if self.has_original_caption else self.caption.strip()

    @property
    def _own_keywords(self) -> tuple[str, ...]:
        return _without(self.metadata.keywords, self.history.keywords)

    @property
    def _offered_keywords(self) -> tuple[str, ...]:
        return distinct((*self._own_keywords, *suggest_keywords(self._describing_caption)))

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
        store.separate_copies(photos)
        histories = store.export_histories(photos)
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
            histories[photo],
        )
        for photo, name in zip(monitor.track(photos, "Reading their captions"), names, strict=True)
    ]


def split_keywords(text: str | None) -> tuple[str, ...]:
    """Keywords as they are typed: between commas or, if it has any, between semicolons."""
    return distinct(text.split(";" if ";" in text else ",")) if text else ()


def join_keywords(keywords: Sequence[str]) -> str:
    """The text that `split_keywords` reads as these."""
    if any("," in keyword for keyword in keywords):
        return "; ".join(keywords) + ";"
    return ", ".join(keywords)


def _among(keywords: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    wanted = set(map(folded, others))
    return tuple(keyword for keyword in keywords if folded(keyword) in wanted)


def _without(keywords: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    unwanted = set(map(folded, others))
    return tuple(keyword for keyword in keywords if folded(keyword) not in unwanted)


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
