"""A translation as it is on show: the model's sentences, under the user's edits and corrections.

Positions are a text box's, in UTF-16 units. Each change gives the replacements that bring the box
up to date.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count, groupby, product, takewhile
from typing import NamedTuple, TypeVar

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel, Postfix, Prefix

from seqstudio.data.documents.document import Piece
from seqstudio.data.languages import Pair, is_unspaced
from seqstudio.tasks.translate.drafts import Edit, PieceKey
from seqstudio.tasks.translate.formatting import unformatted, with_marks
from seqstudio.tasks.translate.memory import one_line
from seqstudio.tasks.translate.segments import Segment, Translation
from seqstudio.ui.widgets.basics import utf16_length

K = TypeVar("K")
V = TypeVar("V")

_SENTENCES_OF_A_NEW_TEXT, _MAX_CHANGED_ROWS = 3, 8
# Of 100: below this, a sentence has been replaced and not changed.
_MIN_SIMILARITY = 45


@dataclass(slots=True)
class Row:
    """A piece of the source with its translation."""

    key: PieceKey
    model: Segment
    source_span: tuple[int, int]
    segment: Segment
    """With the translation that counts, which may be the user's."""
    similar: str = ""
    """Another sentence, whose correction may suit this one."""
    text: str = ""
    size: int = 0

    @property
    def piece(self) -> Piece:
        return self.model.piece

    @property
    def sentence(self) -> str:
        """Its piece's sentence, without formatting."""
        return self.piece.sentence and self.key[0]

    @property
    def is_deleted(self) -> bool:
        return self.segment.translation.corrected and not self.text.strip()


class Replacement(NamedTuple):
    """A change to make in a text box."""

    start: int
    end: int
    text: str


class Change(NamedTuple):
    """New edits and corrections. None removes one."""

    edits: dict[PieceKey, Edit | None]
    corrections: dict[str, str | None]


def update(entries: dict[K, V], changes: Mapping[K, V | None]) -> None:
    """Set entries, and remove those that are given None."""
    for key, text in changes.items():
        if text is None:
            entries.pop(key, None)
        else:
            entries[key] = text


def filled(segment: Segment) -> str:
    """A segment's text as it is edited, without the escapes that its file needs."""
    piece = segment.piece if segment.piece.escape is str else replace(segment.piece, escape=str)
    return piece.filled(segment.translation.text)


def narrowed(start: int, old: str, new: str) -> Replacement:
    """The smallest replacement that turns `old`, which is at `start`, into `new`."""
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    start += utf16_length(old[:head])
    end = start + utf16_length(old[head : len(old) - tail])
    return Replacement(start, end, new[head : len(new) - tail])


class Bitext:
    """The rows of a translation. While it is made again, old rows stay until new ones come."""

    def __init__(self, languages: Pair) -> None:
        self.languages = languages
        self.rows: list[Row] = []
        self.edits: dict[PieceKey, Edit] = {}
        """Unlike a correction, an edit is for one text."""
        self.corrections: dict[str, str] = {}
        """Without formatting, on either side."""
        self.marks: re.Pattern[str] | None = None
        """Those of the document's formatting, which are kept and not shown."""
        self.fresh = 0
        """How many rows are of the source as it was last read."""
        self._starts: list[int] = []
        self._places: dict[PieceKey, int] = {}
        self._old_places: dict[PieceKey, int] = {}
        self._old_used = 0

    @property
    def starts(self) -> list[int]:
        """Where each row starts, and the last one ends."""
        self._starts = self._starts or [0, *accumulate([row.size for row in self.rows])]
        return self._starts

    @property
    def places(self) -> dict[PieceKey, int]:
        self._places = self._places or {row.key: index for index, row in enumerate(self.rows)}
        return self._places

    def row_at(self, position: int) -> int:
        return min(bisect_right(self.starts, position), len(self.rows)) - 1

    def row_at_source(self, position: int) -> int:
        return bisect_right(self.rows, position, hi=self.fresh, key=lambda r: r.source_span[0]) - 1

    def begin(self) -> None:
        """Expect rows from the start of the text again."""
        self.fresh, self._old_places, self._old_used = 0, self.places, 0

    def merge(self, new: Sequence[Row], is_last: bool) -> tuple[list[Replacement], Change]:
        """Take the next rows. Edits of layout move with it, which is the change."""
        known = (self._old_places.get(row.key, -1) for row in reversed(new))
        used = next((place + 1 for place in known if place >= self._old_used), None)
        sentences = sum(bool(row.piece.sentence) for row in new)
        is_new_text = used is None and not self.fresh and sentences >= _SENTENCES_OF_A_NEW_TEXT
        first = self.fresh
        taken = len(self.rows) - first if is_last or is_new_text else 0
        taken = taken or (used - self._old_used if used else 0)
        old, moved = self.rows[first : first + taken], Change({}, {})
        starts = self.starts[first : first + taken + 1]
        replacements = []
        for before, after, at in _paired(old, new):
            self._carry_over(before, after, moved)
            for row in after:
                self._update(row)
            texts = ["".join(row.text for row in rows) for rows in (before, after)]
            if texts[0] != texts[1]:
                replacements.append(narrowed(starts[at], *texts))
        # In a long text, working these out afresh for every part would hold the window up.
        if at_the_end := first + taken == len(self.rows):
            self._starts[first:] = accumulate((row.size for row in new), initial=starts[0])
        elif [row.size for row in old] != [row.size for row in new]:
            self._starts = []
        if at_the_end and not old and self._places is not self._old_places:
            self.places.update((row.key, index) for index, row in enumerate(new, first))
        elif [row.key for row in old] != [row.key for row in new]:
            self._places = {}
        self.rows[first : first + taken] = new
        self.fresh += len(new)
        self._old_used += taken
        return replacements, moved

    def apply(self, change: Change, also: Iterable[int] = ()) -> list[Replacement]:
        """Make a change. The rows in `also` are brought up to date too."""
        update(self.edits, change.edits)
        update(self.corrections, change.corrections)
        keys = [*change.edits, *(key for s in change.corrections for key in self.keys_of(s))]
        places, starts, replacements = self.places, self.starts, []
        indices = sorted({*also, *(places[key] for key in keys if key in places)})
        for _, run in groupby(enumerate(indices), lambda each: each[1] - each[0]):
            rows = [self.rows[index] for _, index in run]
            old = "".join(row.text for row in rows)
            for row in rows:
                self._update(row)
            if (new := "".join(row.text for row in rows)) != old:
                replacements.append(narrowed(starts[places[rows[0].key]], old, new))
        self._starts = []
        return replacements

    def reverse_of(self, change: Change) -> Change:
        """What would undo a change that is yet to be made."""
        return Change(
            {key: self.edits.get(key) for key in change.edits},
            {sentence: self.corrections.get(sentence) for sentence in change.corrections},
        )

    def suggestion(self, row: Row) -> str:
        """The correction of a similar sentence, unless this one has its own."""
        return "" if row.segment.translation.corrected else self.corrections.get(row.similar, "")

    def origin(self, row: Row) -> Row:
        """The row whose source this one's text translates: itself, unless they were reordered."""
        edit = self.edits.get(row.key)
        place = self.places.get((edit.origin, 0)) if edit and edit.origin else None
        return row if place is None else self.rows[place]

    def place_of_translation(self, index: int) -> int:
        """The reverse of `origin`, by places."""
        seen = [self.rows[index].key]
        while (key := self.origin(self.rows[self.places[seen[-1]]]).key) not in seen:
            seen.append(key)
        return self.places[seen[-1]] if key == seen[0] else index

    def is_reused(self, row: Row) -> bool:
        """Whether a row's text is the correction that other texts get too."""
        own = self.corrections.get(self.origin(row).sentence)
        return own is not None and (row.key not in self.edits or own == self.as_correction(row))

    def as_correction(self, row: Row) -> str:
        return unformatted(row.segment.translation.text, self.marks)

    def formatted(self, row: Row, translation: str) -> str:
        """A translation with the marks of the model's."""
        model = row.model.translation.text
        return with_marks(translation, model, self.marks) if self.marks else translation

    def keys_of(self, sentence: str) -> Iterator[PieceKey]:
        return takewhile(self.places.__contains__, ((sentence, number) for number in count()))

    def note_typed(self, index: int, text: str) -> None:
        """Record what the box now holds for a row."""
        self.rows[index].text, self.rows[index].size = text, utf16_length(text)
        self._starts = []

    def plain(self, text: str) -> str:
        return self.marks.sub("", text) if self.marks else text

    def marked_text(self, row: Row) -> str:
        """A row's text with its marks."""
        return edit.text if (edit := self.edits.get(row.key)) else filled(row.segment)

    def unedited_text(self, row: Row) -> str:
        return self.plain(filled(row.model))

    def on_one_line(self, piece: Piece, text: str) -> str:
        """An edited sentence without the line breaks, or subtitle times, that run through it."""
        for _, layout in piece.breaks:
            text = text.replace(layout, "" if is_unspaced(self.languages[1]) else " ", 1)
        return one_line(text)

    def exact_segment(self, row: Row) -> Segment:
        """A row with the user's own layout too, for a format that is only text."""
        if (edit := self.edits.get(row.key)) is None:
            return row.segment
        if not row.piece.sentence:
            return Segment(Piece(edit.text))
        return Segment(replace(row.piece, breaks=(), unspaced=False), Translation(edit.text))

    def _update(self, row: Row) -> None:
        piece, edit = row.piece, self.edits.get(row.key)
        own = self.corrections.get(row.key[0]) if piece.sentence else None
        doubt = edit.doubt if edit else ""
        if edit and piece.sentence:
            typed = edit.text and self.on_one_line(piece, edit.text)
            # A change of spacing alone settles no doubt.
            is_new = not typed or typed != one_line(row.model.translation.text)
            own = typed if own or doubt or is_new else None
        elif own:
            own = self.formatted(row, own)
        row.segment = row.model if own is None else Segment(piece, Translation(own, doubt, True))
        text = filled(row.segment) if edit is None else edit.text
        # A text box counts \r\n as one character.
        row.text = (self.plain(text) if piece.sentence else text).replace("\r\n", "\n")
        row.size = utf16_length(row.text)

    def _carry_over(self, old: Sequence[Row], new: Sequence[Row], moved: Change) -> None:
        """Give the rows of a changed passage what the user had made of its old ones."""
        corrected = [row for row in old if row.similar or row.sentence in self.corrections]
        for was, row in product(corrected[:_MAX_CHANGED_ROWS], new[:_MAX_CHANGED_ROWS]):
            sentence = was.sentence
            if not row.similar and fuzz.ratio(sentence, row.sentence) >= _MIN_SIMILARITY:
                row.similar = sentence if sentence in self.corrections else was.similar
        edited = {r.piece.text: r.key for r in old if not r.piece.sentence and r.key in self.edits}
        for row in reversed(new):
            if not row.piece.sentence and (key := edited.pop(row.piece.text, row.key)) != row.key:
                self.edits[row.key] = moved.edits[row.key] = self.edits[key]


def _paired(
    old: Sequence[Row], new: Sequence[Row]
) -> Iterator[tuple[Sequence[Row], Sequence[Row], int]]:
    """Old rows with those that replace them, and where they start. Unchanged ones come singly."""
    done = taken = 0
    keys = [[row.key for row in rows] for rows in (old, new)]
    for start, new_start, size in Indel.editops(*keys).as_matching_blocks():
        yield old[done:start], new[taken:new_start], done
        for offset in range(size):
            yield [old[start + offset]], [new[new_start + offset]], start + offset
        done, taken = start + size, new_start + size
