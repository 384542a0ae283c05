"""Turning what is typed in a translation into the edits and corrections of its sentences."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from seqstudio.data.documents.text import TextDocument
from seqstudio.data.text import has_letter
from seqstudio.tasks.translate.drafts import Edit, PieceKey
from seqstudio.tasks.translate.formatting import unformatted, with_marks
from seqstudio.tasks.translate.segments import Segment, Translation
from seqstudio.ui.panels.translate.alignment import align, is_reordered
from seqstudio.ui.panels.translate.bitext import Bitext, Change, Replacement, Row, filled, narrowed
from seqstudio.ui.panels.translate.review import Review
from seqstudio.ui.widgets.basics import utf16_length

# Typing runs on into deleted sentences, and looks this many rows ahead for the one that it means.
_ROWS_AHEAD = 12


class Result(NamedTuple):
    """What a text box must do after an edit."""

    replacements: Sequence[Replacement] = ()
    cursor: int | None = None
    layout_restored: bool = False


class _Step(NamedTuple):
    undo: Change
    redo: Change


class Editor:
    """Edits a `Bitext`, with an undo history that outlasts new translations."""

    def __init__(self, bitext: Bitext, save: Callable[[Change], None]) -> None:
        self.bitext, self._save = bitext, save
        self.layout_is_fixed = False
        """As in a Word document, where only the sentences can be changed."""
        self._undo: list[_Step] = []
        self._redo: list[_Step] = []
        self.typing_in: PieceKey | None = None
        self._in_a_word = False
        # Each sentence's correction from before the typing began. Deleting a sentence here must
        # not delete it from other texts, nor leave its last letter as the correction.
        self._earlier: dict[str, str | None] = {}

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def typed(self, start: int, end: int, text: str) -> Result:
        """Follow the box, in which `text` has replaced what was from `start` to `end`."""
        bitext = self.bitext
        rows, starts, cursor = bitext.rows, bitext.starts, start + utf16_length(text)
        if end > start and text:  # An input method reports its whole paragraph.
            first, last = self._rows_between(start, end)
            old = "".join(row.text for row in rows[first : last + 1])
            start, end, text = narrowed(
                start, _between(old, start - starts[first], end - starts[first]), text
            )
        if start == end and not text:
            return Result()
        first, last = self._rows_between(start, end)
        head = _between(rows[first].text, 0, start - starts[first])
        tail = _between(rows[last].text, end - starts[last], rows[last].size)
        owner = next((i for i in range(first, last + 1) if rows[i].piece.sentence), first)
        texts = dict.fromkeys(range(first, last + 1), "")
        texts[first] += head
        texts[owner] += text
        texts[last] += tail
        in_box = dict(texts)
        at = self._spread(texts, owner, text)
        # The cursor, counted from the end of that row, as other rows may change in length.
        cursor -= start + utf16_length(text)
        if last in (at, owner) or not texts[last]:
            cursor -= utf16_length(tail)
        if self.layout_is_fixed:
            texts = {i: t.replace("\n", " ") for i, t in texts.items() if rows[i].piece.sentence}

        continued = rows[owner].key == self.typing_in and first == last
        if not continued:
            for row in rows[first : last + 1] if self._earlier else ():
                self._earlier.pop(bitext.origin(row).sentence, None)
        edits, layout = self._edits_for(texts)
        # Layout is judged as it will be, which for a fixed one is as it was.
        for index, held in texts.items():
            if index in in_box and not rows[index].piece.sentence:
                bitext.note_typed(index, held)
        change = Review(bitext, edits, self._earlier).change()
        change.edits.update(layout.edits)
        for index, held in in_box.items():
            bitext.note_typed(index, held)
        is_letter = end - start + len(text) == 1 and not text.isspace()
        joined = continued and is_letter and self._in_a_word
        region = range(first, max([*texts, last]) + 1)
        restored = self.layout_is_fixed and not any(change.edits)
        replacements = self._make(change, region, joined)
        self.typing_in, self._in_a_word = rows[at].key, is_letter or bool(text)
        if not replacements:
            return Result()
        cursor = start if restored else max(bitext.starts[at + 1] + cursor, 0)
        return Result(replacements, cursor, restored or ("\n" in text and self.layout_is_fixed))

    def correct(self, index: int, translation: str) -> Result:
        """Make this the correction of the sentence that a row translates."""
        bitext = self.bitext
        source = bitext.origin(row := bitext.rows[index])
        correction = unformatted(translation, bitext.marks)
        edit = None
        if source is not row:
            edit = Edit(bitext.formatted(row, correction), origin=source.sentence)
        elif translation not in (correction, bitext.formatted(row, correction)):
            # Its own marks are better placed than any that are worked out.
            edit = Edit(filled(Segment(row.piece, Translation(translation))))
        return self._command(Change({row.key: edit}, {source.sentence: correction}))

    def confirm(self, index: int) -> Result:
        """Make a row's text a correction, in no doubt. It stays exactly as it was typed."""
        bitext = self.bitext
        edit = bitext.edits.get((row := bitext.rows[index]).key)
        edits = {row.key: edit and Edit(edit.text, origin=edit.origin)}
        return self._command(
            Change(edits, {bitext.origin(row).sentence: bitext.as_correction(row)})
        )

    def propose(self, index: int, translation: str, doubt: str) -> Result:
        """Put a translation in place for this text alone, in doubt until it is seen to."""
        row = self.bitext.rows[index]
        text = filled(Segment(row.piece, Translation(self.bitext.formatted(row, translation))))
        return self._command(Change({row.key: Edit(text, doubt=doubt)}, {}))

    def revert(self, indices: Iterable[int]) -> Result:
        """Go back to the model's translation of these rows, and of any that they changed with."""
        bitext, rows = self.bitext, dict[PieceKey, Row]()
        for row in (bitext.rows[index] for index in indices):
            while row.key not in rows:
                rows[row.key], row = row, bitext.origin(row)
        edits = [key for key in rows if key in bitext.edits]
        sentences = [row.sentence for row in rows.values() if row.sentence in bitext.corrections]
        return self._command(Change(dict.fromkeys(edits), dict.fromkeys(sentences)))

    def restore_deleted(self) -> Result:
        """Bring back all that was deleted whole, with any correction that it had."""
        bitext, change = self.bitext, Change({}, {})
        for key, edit in bitext.edits.items():
            if bitext.plain(edit.text).strip():
                continue
            change.edits[key] = None
            if (place := bitext.places.get((edit.origin, 0))) is not None:
                text = bitext.corrections.get(edit.origin) or bitext.rows[place].model.text
                change.edits[key] = edit._replace(text=text)
        return self._command(change)

    def follow_memory(self, corrections: Mapping[str, str | None]) -> Result:
        """Show corrections that were changed elsewhere, in place of what was typed here."""
        change, self._earlier = Change({}, dict(corrections)), {}
        for key, edit in self.bitext.edits.items():
            if (sentence := edit.origin or key[0]) in corrections:
                own = corrections[sentence] or edit.text
                change.edits[key] = Edit(own, origin=sentence) if edit.origin else None
        self._save(Change(change.edits, {}))
        return Result(self.bitext.apply(change))

    def undo(self) -> Result:
        return self._travel(self._undo, self._redo, lambda step: step.undo)

    def redo(self) -> Result:
        return self._travel(self._redo, self._undo, lambda step: step.redo)

    def _travel(
        self, source: list[_Step], target: list[_Step], side: Callable[[_Step], Change]
    ) -> Result:
        self.typing_in, self._earlier = None, {}
        while source:
            change = side(step := source.pop())
            # The correction of a sentence that has left the source is not undone unseen.
            if places := [self.bitext.places[k] for k in change.edits if k in self.bitext.places]:
                target.append(step)
                self._save(change)
                replacements = self.bitext.apply(change)
                start, end = self.bitext.starts[min(places) : min(places) + 2]
                own = (r.start + utf16_length(r.text) for r in replacements if r.start >= start)
                return Result(replacements, min(next(own, end), end))
        return Result()

    def _command(self, change: Change) -> Result:
        self.typing_in, self._earlier = None, {}
        for sentence in change.corrections:
            change.edits.setdefault((sentence, 0), self.bitext.edits.get((sentence, 0)))
        return Result(self._make(change))

    def _make(
        self, change: Change, also: Iterable[int] = (), joined: bool = False
    ) -> list[Replacement]:
        if change.edits:
            step = _Step(self.bitext.reverse_of(change), change)
            if joined and self._undo:
                earlier = self._undo.pop()
                step = _Step(_after(step.undo, earlier.undo), _after(earlier.redo, step.redo))
            self._undo.append(step)
            self._redo.clear()
            self._save(change)
        return self.bitext.apply(change, also)

    def _rows_between(self, start: int, end: int) -> tuple[int, int]:
        """The first and last rows that an edit touches. At a row's edge, a sentence is meant."""
        rows, starts = self.bitext.rows, self.bitext.starts
        if end > start:
            return bisect_right(starts, start) - 1, bisect_left(starts, end) - 1
        near = range(max(bisect_left(starts, start) - 1, 0), self.bitext.row_at(start) + 1)
        typing = self.bitext.places.get(self.typing_in) if self.typing_in else None
        if typing is None or typing not in near or not rows[typing].piece.sentence:
            typing = next((index for index in near if rows[index].piece.sentence), near[0])
        return typing, typing

    def _spread(self, texts: dict[int, str], owner: int, typed: str) -> int:
        """Share the owner's sentences among the rows that were replaced or are empty after it.

        Returns the row that gets the last of them.
        """
        rows, last = self.bitext.rows, max(texts)
        if not typed or not rows[owner].piece.sentence:
            return owner
        tail = texts[last] if last != owner else ""
        region = list(range(owner, last + 1))
        for index in islice(range(last + 1, len(rows)), 0 if tail else _ROWS_AHEAD):
            if rows[index].text and (rows[index].piece.sentence or not self.layout_is_fixed):
                break
            region.append(index)
        sentences = [index for index in region if rows[index].piece.sentence]
        if len(sentences) < 2:
            return owner
        language = self.bitext.languages[1]
        pieces = list(TextDocument(texts[owner]).pieces(language))
        if sum(bool(piece.sentence) for piece in pieces) < 2 and has_letter(tail):
            return owner  # The rest of the last sentence stays its own.
        if tail and rows[last].piece.sentence:
            pieces, texts[last] = list(TextDocument(texts[owner] + tail).pieces(language)), ""
        new = [piece.text for piece in pieces if piece.sentence]
        places = iter(self._sentences_for(new, sentences, by_key=len(typed) == 1 and not tail))
        at, layout, texts[owner] = owner, "", ""
        for piece in pieces:
            if not piece.sentence:
                layout += piece.text
                continue
            following = next(places)
            gap = following - 1 if following > at and not rows[following - 1].piece.sentence else at
            texts[gap] = texts.get(gap, "") + layout
            at, layout = following, ""
            texts[at] = texts.get(at, "") + piece.text
        texts[at] += layout
        return at

    def _sentences_for(self, new: Sequence[str], places: Sequence[int], by_key: bool) -> list[int]:
        """Which of the rows at `places` takes each new sentence."""
        rows = [self.bitext.rows[index] for index in places]
        old = [row.text or self.bitext.unedited_text(row) for row in rows]
        # A sentence that is yet to be typed may belong in any row, so none is passed over.
        if (by_key and not self.layout_is_fixed) or is_reordered(new, old):
            return [places[min(index, len(places) - 1)] for index in range(len(new))]
        return [places[index] for index in align(new, old)]

    def _edits_for(self, texts: Mapping[int, str]) -> tuple[dict[int, Edit], Change]:
        """The edits of the sentences that change, and the change of the layout between them."""
        bitext, edits, layout = self.bitext, dict[int, Edit](), Change({}, {})
        several = sum(bool(bitext.rows[index].piece.sentence) for index in texts) > 1
        for index, text in texts.items():
            if text == (row := bitext.rows[index]).text:
                continue
            if not row.piece.sentence:
                layout.edits[row.key] = None if text == row.piece.text else Edit(text)
                continue
            if bitext.marks:
                text = with_marks(text, bitext.marked_text(row), bitext.marks)
            before = bitext.edits.get(row.key)
            edits[index] = Edit(text, several or bool(before and before.shared))
        return edits, layout


def _between(text: str, start: int, end: int) -> str:
    """A slice by a text box's positions."""
    return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")


def _after(first: Change, second: Change) -> Change:
    return Change(first.edits | second.edits, first.corrections | second.corrections)
