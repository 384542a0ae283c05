"""What every format of document shares: its pieces, and the interface that writes them back."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

VERBATIM = (
    r"(?:https?://|www\.)[^\s<>]*[^\s.,;:!?)\]\"'”“»<>*_]|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
    r"|\b(?:[a-z\d-]{2,40}\.){1,4}(?:com|org|net|io|edu|gov|info|eu|de|fr|uk)\b(?:/[^\s<>]*\w/?)?"
    r"|`[^`]+`|</?[A-Za-z][^<>]{0,200}>|\[\^\w+\]|(?<!\w)[@#][^\W\d]\w+"
    r"|\[![A-Z]+\]|!?\[\[[^\[\]]{1,200}\]\]|<!--.{0,300}?-->|&#?\w{2,8};|<\d[\d:.]{4,12}>"
    r"|\{+[^{}]{1,60}\}+|%\(\w+\)[sd]|(?<!\w)%[sd]\b|\b[^\W_]{1,40}(?:_[^\W_]+)+"
)
"""Addresses, code, tags, footnote marks, handles, placeholders and names with underscores."""


@dataclass(frozen=True, slots=True)
class Piece:
    """A part of the source. Joined in order, pieces give it back."""

    text: str
    sentence: str = ""
    """What there is to translate, on one line. Empty for layout, which stays as it is."""
    breaks: tuple[tuple[float, str], ...] = ()
    """The line breaks inside the sentence: how far along each comes, and its text."""

    def filled(self, translation: str) -> str:
        """What takes its place: the translation, with line breaks as far along as they were."""
        if not self.sentence:
            return self.text
        if not self.breaks:
            return translation
        gaps = [gap.span() for gap in re.finditer(" ", translation)]
        if len(gaps) < len(self.breaks):
            # Too few words, or a script without spaces. An empty line would end a subtitle.
            gaps = [(at, at + (translation[at] == " ")) for at in range(1, len(translation))]
        parts, done = [], 0
        for index, (share, text) in enumerate(self.breaks):
            spare = len(self.breaks) - index - 1
            ahead = [gap for gap in gaps if gap[0] > done]
            start, end = min(
                ahead[: max(len(ahead) - spare, 1)],
                key=lambda gap: _break_cost(translation, gap[0], share),
                default=(len(translation),) * 2,
            )
            parts += [translation[done:start], text]
            done = end
        return "".join(parts) + translation[done:]


class Document(ABC):
    """A text in some format."""

    text: str
    """What a person reads of it."""
    suffix: str
    """That of the format which `render` writes."""
    editable: bool = True
    """Whether `text` is all of it, so that an edit of that is a document of the same format."""

    @abstractmethod
    def pieces(self, language: str, target: str = "") -> Iterator[Piece]:
        """Its sentences and the layout between them. Joined in order, they give `text`."""

    @abstractmethod
    def render(self, pieces: Sequence[Piece], translations: Sequence[str], language: str) -> bytes:
        """The file in `language`, given a translation for each piece. Layout has an empty one."""


def _break_cost(text: str, offset: int, share: float) -> float:
    """How far a break is from `share` of the way along. One after a comma is worth a detour."""
    distance = abs(offset - share * len(text))
    return distance - 6 if text[offset - 1] in ",;" else distance
