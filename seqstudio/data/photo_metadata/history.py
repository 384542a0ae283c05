"""What was written into a photo's metadata, which tells that from what the photo came with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from seqstudio.data.photo_metadata.reader import Found, same_text


@dataclass(frozen=True)
class ExportHistory:
    """What all the exports for one photo wrote, and the captions that they found."""

    captions: tuple[str, ...] = ()
    originals: tuple[str, ...] = ()
    """The captions that came with the photo. One that was copied is among `captions` too."""
    texts: tuple[str, ...] = ()
    """The alt texts and translations that were added."""
    keywords: tuple[str, ...] = ()
    """The keywords that were added, and are still there."""

    def wrote(self, caption: str) -> bool:
        return is_among(caption, self.captions)

    def is_ours(self, caption: str) -> bool:
        """Whether a caption is there only because it was exported."""
        return self.wrote(caption) and not is_among(caption, self.originals)

    def added(self, text: str) -> bool:
        """Whether an export added this alt text or translation."""
        return is_among(text, self.texts)

    def existing(self, captions: Sequence[Found]) -> Found | None:
        """Of all a photo's captions, the one of its own that counts.

        An export overrules those that were there before it, and none that came later.
        """
        if not captions or not self.wrote(captions[0].text):
            return next(iter(captions), None)
        known = *self.captions, *self.originals
        later = (found for found in captions if not is_among(found.text, known))
        return next(later, None if self.is_ours(captions[0].text) else captions[0])

    def with_captions(self, written: Iterable[str], found: Iterable[str] = ()) -> Self:
        """The history once these captions are written where those were found."""
        originals = (text for text in found if text and not self.wrote(text))
        return replace(
            self,
            captions=tuple(dict.fromkeys((*self.captions, *filter(None, written)))),
            originals=tuple(dict.fromkeys((*self.originals, *originals))),
        )


def is_among(text: str, texts: Iterable[str]) -> bool:
    """Whether a text is one of these, whatever its spacing."""
    return any(same_text(text, each) for each in texts)
