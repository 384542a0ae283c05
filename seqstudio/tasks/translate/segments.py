"""Translated sentences, and what people are told about those that are probably wrong."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from seqstudio.core.wording import counted, listed
from seqstudio.data.documents.document import Piece

_MIN_DOUBTS_TO_REJECT = 3
_LISTED_SENTENCES = 5
_QUOTED_CHARACTERS = 40


class Translation(NamedTuple):
    """The translation of one sentence, on one line."""

    text: str
    doubt: str = ""
    """Why it is probably wrong, as a phrase."""
    corrected: bool = False
    """Whether it is the user's own."""


class Segment(NamedTuple):
    """A piece of the source with its translation, which is empty for layout."""

    piece: Piece
    translation: Translation = Translation("")

    @property
    def text(self) -> str:
        """What takes the piece's place."""
        return self.piece.filled(self.translation.text)


def doubt_summary(segments: Iterable[Segment]) -> str:
    """A sentence that counts the doubts, or says that the model fails. Empty if there are none."""
    sentences = [each for each in segments if each.piece.sentence]
    doubtful = [each for each in sentences if each.translation.doubt]
    if not doubtful:
        return ""
    if len(sentences) == 1:
        return "This translation may be wrong."
    count = f"{len(doubtful):,} of {counted(len(sentences), 'sentence')} may be wrong"
    # By length, so that the address lines of a letter do not outvote its body.
    is_most = 2 * _length(doubtful) > _length(sentences)
    if is_most and len(doubtful) >= _MIN_DOUBTS_TO_REJECT:
        return f"This model cannot translate this text: {count}."
    return f"{count}."


def doubt_notices(doubtful: Sequence[tuple[str, Segment]]) -> Iterator[str]:
    """The first few doubts, given the segments with their places. Counting is the summary's job."""
    for place, segment in doubtful[:_LISTED_SENTENCES]:
        yield f"Check {place}, “{_shorten(segment.piece.sentence)}”: {segment.translation.doubt}."


def untranslated_notices(placed: Iterable[tuple[str, Segment]]) -> Iterator[str]:
    """For a score: a notice for each cause of a doubtful sentence that came back as it was."""
    by_cause = defaultdict(list)
    for place, (piece, translation) in placed:
        if translation.doubt and translation.text == piece.sentence:
            by_cause[translation.doubt].append(f"“{_shorten(piece.sentence)}” ({place})")
    for cause, own in list(by_cause.items())[:_LISTED_SENTENCES]:
        yield f"{counted(len(own), 'sentence')} came back unchanged ({cause}): {listed(own, 3)}."


def _length(segments: Iterable[Segment]) -> int:
    return sum(len(each.piece.sentence) for each in segments)


def _shorten(text: str) -> str:
    return f"{text[:_QUOTED_CHARACTERS]}…" if len(text) > _QUOTED_CHARACTERS else text
