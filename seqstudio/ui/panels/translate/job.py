"""The page's background work: translating a draft into rows, and writing its translation."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Notice, Partial
from seqstudio.core.paths import write_bytes
from seqstudio.data.documents.document import Document, Piece
from seqstudio.data.documents.reader import render_as
from seqstudio.data.languages import Pair, detect_language
from seqstudio.tasks.translate.drafts import Draft, DraftStore, require_length
from seqstudio.tasks.translate.formatting import unformatted
from seqstudio.tasks.translate.glossary import glossary_for
from seqstudio.tasks.translate.memory import corrections_for, most_similar
from seqstudio.tasks.translate.planning import Plan, plan_translation
from seqstudio.tasks.translate.segments import Segment, Translation
from seqstudio.ui.panels.translate.bitext import Row
from seqstudio.ui.widgets.basics import utf16_length

Asked = tuple[str, str, str | Mapping[Pair, str]]
"""The source language, the target language and the model, as they are chosen."""

_ROWS_AT_ONCE = 600
# Looking for similar sentences stops here, as a long text and a large memory would take minutes.
_MAX_COMPARISONS = 5_000_000


class Started(NamedTuple):
    """What is known before the first sentence is translated."""

    plan: Plan
    document: Document
    corrections: Mapping[str, str]


class InTargetLanguage(NamedTuple):
    """The text is in the language that it was to be translated into."""

    language: str


class Rows(NamedTuple):
    """The next rows of a translation."""

    rows: Sequence[Row]
    is_last: bool


def translate_draft(draft: Draft, asked: Asked, beam: int, monitor: Monitor) -> None:
    """Report `Started` and then, if the models are on disk, the `Rows`; or `InTargetLanguage`.

    The model translates corrected sentences too, so that going back to it takes no time.
    """
    require_length(draft.text, "This text")
    document = draft.document()
    prose = document.prose()
    try:
        plan = plan_translation(prose, *asked, monitor)
    except UserError:
        if asked[0] or detect_language(prose).code != asked[1]:
            raise
        monitor.report(Partial(InTargetLanguage(asked[1])))
        return
    route = plan.route
    corrections = corrections_for(route.source, route.target)
    rows = RowMaker(corrections, document.marks)
    monitor.report(Partial(Started(plan, document, corrections)))
    if not (route.on_disk and document.text.strip()):
        return
    glossary = glossary_for(route.source, route.target)
    key = sha256(repr((route.key, beam, sorted(glossary.items()))).encode()).hexdigest()[:16]

    def without_notices(event: Event) -> None:
        if not isinstance(event, Notice):  # Each doubt is marked in the text.
            monitor.report(event)

    with closing(DraftStore()) as store:
        known: dict[str, Translation] = {}
        # A full disk must not stop the translation. Saving the text reports it.
        with suppress(UserError):
            known = store.translations(draft.id, key)
        translator, sentences = route.open(beam, glossary, monitor), set[str]()
        for chunk in translator.stream(document, known, monitor.relayed(without_notices)):
            new = {
                each.piece.sentence: each.translation
                for each in chunk
                if each.piece.sentence and each.piece.sentence not in known
            }
            known |= new
            sentences.update(each.piece.sentence for each in chunk)
            with suppress(UserError):
                store.save_translations(draft.id, key, new)
            for start in range(0, len(chunk), _ROWS_AT_ONCE):
                monitor.check()
                made = list(map(rows.make, chunk[start : start + _ROWS_AT_ONCE]))
                monitor.report(Partial(Rows(made, rows.characters >= len(document.text))))
        with suppress(UserError):
            store.keep_translations(draft.id, sentences)


class RowMaker:
    """Makes the rows of a text's segments, given in order."""

    def __init__(self, corrections: Mapping[str, str], marks: re.Pattern[str] | None) -> None:
        self._corrected, self._marks = list(corrections), marks
        self._comparisons = 0
        self._sentence, self._position = "", 0
        self.characters = 0
        self._seen = Counter[str]()

    def make(self, segment: Segment) -> Row:
        piece, start = segment.piece, self._position
        sentence = unformatted(piece.sentence, self._marks)
        self._sentence = sentence or self._sentence
        self._position += utf16_length(piece.text)
        self.characters += len(piece.text)
        name = sentence or f"{self._sentence}\n{piece.text}"
        row = Row((name, self._seen[name]), segment, (start, self._position), segment)
        self._seen[name] += 1
        if piece.sentence and self._corrected and self._comparisons < _MAX_COMPARISONS:
            self._comparisons += len(self._corrected)
            row.similar = most_similar(sentence, self._corrected)
        return row


def write_translation(
    file: Path, document: Document, segments: Sequence[Segment], languages: Pair
) -> None:
    """Write a translation. If `segments` stop short, the rest stays in its own language."""
    pieces: list[Piece] = [segment.piece for segment in segments]
    texts = [segment.translation.text for segment in segments]
    for piece in islice(document.pieces(*languages), len(segments), None):
        pieces.append(piece)
        texts.append(piece.sentence)
    write_bytes(file, render_as(file.suffix.lower(), document, pieces, texts, languages[1]))
