"""Judging edits: which sentence each translates, and whether other texts may have it too."""

import re
from collections.abc import Iterator, Mapping

from rapidfuzz import fuzz

from seqstudio.core.wording import listed
from seqstudio.data.documents.document import sentence_spans
from seqstudio.data.text import has_letter
from seqstudio.tasks.translate.drafts import Edit
from seqstudio.tasks.translate.formatting import unformatted
from seqstudio.tasks.translate.lengths import length_error
from seqstudio.tasks.translate.memory import one_line
from seqstudio.tasks.translate.values import find_values, lost_values
from seqstudio.ui.panels.translate.alignment import origins
from seqstudio.ui.panels.translate.bitext import Bitext, Change, Row, filled

# Sentences that were replaced together are looked for this many rows from an edit.
_ROWS_AROUND = 24
# Of 100: beside a deleted sentence, a greater change than this may have taken that in.
_MIN_SIMILARITY = 70
_LENGTH_MARGIN = 0.1
_FULL_STOP = re.compile(r"[.!?…。！？؟।][\"'”“’»)\]」]*$")


class Review:
    """Works out all that follows from new edits, which are given by their rows' places.

    An edit is always kept. It is also a correction if it plainly translates one sentence alone.
    `earlier` has each sentence's correction from before it was typed in, and is added to.
    """

    def __init__(
        self, bitext: Bitext, edits: Mapping[int, Edit], earlier: dict[str, str | None]
    ) -> None:
        self._bitext, self._rows, self._earlier = bitext, bitext.rows, earlier
        self._edits = dict(edits)

    def change(self) -> Change:
        bitext, rows, change = self._bitext, self._rows, Change({}, {})
        self._add_affected()
        sources = {index: bitext.origin(rows[index]) for index in self._edits}
        corrections = {}
        for source in sources.values():
            own = bitext.corrections.get(source.sentence)
            corrections[source.sentence] = self._earlier.setdefault(source.sentence, own)
        unclear = self._match(sources)
        for index, edit in self._edits.items():
            row, source = rows[index], sources[index]
            earlier, doubt = self._earlier[source.sentence], ""
            if has_letter(text := self._text(index)) or text.isdecimal():
                doubt = self._lost_values(source, text, earlier)
                is_new = earlier is not None or text != self._model(source)
                if is_new and not doubt and index not in unclear and self._alone(index, source):
                    corrections[source.sentence] = text
            origin = "" if source is row else source.sentence
            change.edits[row.key] = Edit(edit.text, edit.shared, origin, doubt)
        for index, edit in self._edits.items():
            row = rows[index]
            is_plain = sources[index] is row and not corrections.get(row.sentence)
            if is_plain and edit.text and edit.text == filled(row.model):
                change.edits[row.key] = None
        for sentence, correction in corrections.items():
            if correction != bitext.corrections.get(sentence):
                change.corrections[sentence] = correction
        return change

    def _add_affected(self) -> None:
        """Judge afresh the edits just made beside these, or together with them."""
        if not self._edits:
            return
        first, last, rows = min(self._edits), max(self._edits), self._rows
        beside = {*self._neighbours(first), *self._neighbours(last)}
        any_shared = any(edit.shared for edit in self._edits.values())
        for index in range(max(first - _ROWS_AROUND, 0), min(last + _ROWS_AROUND + 1, len(rows))):
            if index in self._edits or not (edit := self._bitext.edits.get(rows[index].key)):
                continue
            is_recent = self._bitext.origin(rows[index]).sentence in self._earlier
            if is_recent and ((index in beside and not edit.doubt) or (edit.shared and any_shared)):
                self._edits[index] = edit

    def _match(self, sources: dict[int, Row]) -> set[int]:
        """Give reordered sentences their sources. Returns those whose source is not clear."""
        shared = sorted(index for index, edit in self._edits.items() if edit.shared)
        texts = [self._text(index) for index in shared]
        if not any(texts):
            return set()
        pool = [sources[index] for index in shared]
        found = dict(zip(shared, origins(texts, list(map(self._before, pool))), strict=True))
        sources.update((index, pool[place]) for index, (place, _) in found.items())
        return {index for index, (_, is_clear) in found.items() if not is_clear}

    def _alone(self, index: int, source: Row) -> bool:
        """Whether a row's text is all of its source's translation, and nothing else."""
        text, before, edit = self._text(index), self._before(source), self._edits[index]
        languages = self._bitext.languages
        if any(
            each.strip() and each not in edit.text for _, each in self._rows[index].piece.breaks
        ):
            return False  # A subtitle's times have been typed over.
        approved = self._earlier[source.sentence]
        error = abs(length_error(source.sentence, text, languages))
        allowed = abs(length_error(source.sentence, approved, languages)) if approved else 0
        if error > (allowed and allowed + _LENGTH_MARGIN):
            return False
        counts = [len(list(sentence_spans(each, languages[1]))) for each in (text, before)]
        added = text.removeprefix(before) if text.startswith(before) else ""
        if counts[0] > max(counts[1], 1) or (_FULL_STOP.search(before) and has_letter(added)):
            return False
        for other in self._neighbours(index):
            if self._text(other):
                if self._runs_on(*sorted((index, other))):
                    return False
                continue
            deleted = self._model(self._rows[other])
            both = f"{deleted} {before}" if other < index else f"{before} {deleted}"
            if edit.shared or fuzz.ratio(text, before) < max(
                _MIN_SIMILARITY, fuzz.ratio(text, both)
            ):
                return False
        return True

    def _runs_on(self, first: int, second: int) -> bool:
        """Whether two neighbours now read as one sentence."""
        rows = self._rows
        between = "".join(row.text for row in rows[first + 1 : second])
        if _FULL_STOP.search(self._text(first)) or "\n" in between or "\t" in between:
            return False
        had_break = any("\n" in row.piece.text for row in rows[first + 1 : second])
        return had_break or bool(_FULL_STOP.search(self._before(self._bitext.origin(rows[first]))))

    def _lost_values(self, source: Row, text: str, earlier: str | None) -> str:
        """The doubt, if the text lacks a value that the user has not done without before."""
        languages = self._bitext.languages
        values = find_values(source.sentence, languages[0])
        if not (lost := lost_values(values, text, languages[1])):
            return ""
        # A model that is in no doubt has written the value some other way, such as in words.
        sound = earlier or ("" if source.model.translation.doubt else self._model(source))
        excused = lost_values(values, sound, languages[1]) if sound else []
        names = [f"“{value.text}”" for value in lost if value not in excused]
        return f"your translation lacks the source’s {listed(names, most=4)}" if names else ""

    def _neighbours(self, index: int) -> Iterator[int]:
        """The sentences before and after a row."""
        for side in (range(index - 1, index - 4, -1), range(index + 1, index + 4)):
            for other in side:
                if 0 <= other < len(self._rows) and self._rows[other].sentence:
                    yield other
                    break

    def _text(self, index: int) -> str:
        """What a row will hold, as a correction would have it."""
        bitext, row = self._bitext, self._rows[index]
        text = edit.text if (edit := self._edits.get(index)) else row.text
        return text and unformatted(bitext.on_one_line(row.piece, text), bitext.marks)

    def _model(self, row: Row) -> str:
        return unformatted(one_line(row.model.translation.text), self._bitext.marks)

    def _before(self, row: Row) -> str:
        """A sentence's translation from before it was typed in."""
        own = self._earlier.get(row.sentence, self._bitext.corrections.get(row.sentence))
        return own or self._model(row)
