"""Whole texts through one engine, or through two by way of English."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from seqstudio.core.jobs import Monitor, Progress
from seqstudio.core.wording import counted, listed
from seqstudio.tasks.translate.engine import Engine
from seqstudio.tasks.translate.layout import take_apart
from seqstudio.tasks.translate.markup import Marked
from seqstudio.tasks.translate.results import Candidates, Closeup, Piece, Segment
from seqstudio.tasks.translate.sentences import gaze_of, translate_sentences
from seqstudio.tasks.translate.settings import DEFAULT_BEAM
from seqstudio.tasks.translate.wrapping import segment_of

# A text goes through in portions of about this long, so that results come as it goes.
_PORTION_SECONDS = 2.5
_FIRST_PORTION, _LARGEST_PORTION = 12, 384
_CLOSEUP_BEAM, _MOST_ALTERNATIVES = 8, 5
_QUOTED = 40


class Translator:
    def __init__(self, engines: Sequence[Engine], beam: int = DEFAULT_BEAM) -> None:
        self._engines, self._beam = engines, beam
        self.source, self.target = engines[0].source, engines[-1].target

    def translate(self, text: str, monitor: Monitor) -> str:
        return "".join(each.text for each in chain.from_iterable(self.portions(text, {}, monitor)))

    def portions(
        self, text: str, known: Mapping[str, str], monitor: Monitor
    ) -> Iterator[list[Segment]]:
        """The translation, from its start. Sentences in `known` are not translated again.

        As it ends, or is stopped, it gives notice of the sentences that were left untranslated.
        """
        if unseen := [letter for letter in self._engines[0].unseen(text) if letter.isalpha()]:
            monitor.notice(
                f"The model cannot read {listed(unseen)}, so words with those letters "
                "were left as they are."
            )
        line, failed = 1, list[tuple[str, Segment]]()
        try:
            for portion in self._portions(take_apart(text, self.source), len(text), known, monitor):
                for segment in portion:
                    if segment.problem:
                        failed.append((f"line {line:,}", segment))
                    line += segment.piece.text.count("\n")
                yield portion
        finally:
            monitor.notice(*_untranslated(failed))

    def translate_each(self, texts: Sequence[str], monitor: Monitor) -> list[str]:
        layouts = [list(take_apart(text, self.source)) for text in texts]
        portions = self._portions(chain.from_iterable(layouts), sum(map(len, texts)), {}, monitor)
        segments = chain.from_iterable(portions)
        by_text = [list(islice(segments, len(own))) for own in layouts]
        failed = [
            (f"pair {number:,}", segment)
            for number, own in enumerate(by_text, start=1)
            for segment in own
            if segment.problem
        ]
        monitor.notice(*_untranslated(failed))
        return ["".join(each.text for each in own) for own in by_text]

    def look_closer(self, sentence: str, translation: str, monitor: Monitor) -> Closeup:
        [found] = self._translate([sentence], max(self._beam, _CLOSEUP_BEAM), monitor, True)
        alternatives = list(dict.fromkeys([translation, *found.texts]))[:_MOST_ALTERNATIVES]
        sides = Marked(sentence).plain, Marked(translation).plain
        alone = len(self._engines) == 1 and not found.problem
        return Closeup(alternatives, gaze_of(self._engines[0], *sides, monitor) if alone else None)

    def _portions(
        self, pieces: Iterable[Piece], characters: int, known: Mapping[str, str], monitor: Monitor
    ) -> Iterator[list[Segment]]:
        monitor.phase("Translating")
        pieces, size, done, began = iter(pieces), _FIRST_PORTION, 0, monitor.clock()
        while True:
            started = monitor.clock()
            portion: list[Piece] = []
            new: dict[str, None] = {}
            for piece in pieces:
                monitor.check()
                portion.append(piece)
                if piece.sentence and piece.sentence not in known:
                    new[piece.sentence] = None
                if len(new) >= size:
                    break
            if not portion:
                return
            found = dict(zip(new, self._translate(list(new), self._beam, monitor), strict=True))
            best = {sentence: (own.texts[0], own.problem) for sentence, own in found.items()}
            yield [
                segment_of(p, *best.get(p.sentence, (known.get(p.sentence, ""), "")))
                for p in portion
            ]
            done += sum(len(piece.text) for piece in portion)
            left = (monitor.clock() - began) * (characters - done) / done
            monitor.report(Progress(done / characters, seconds_left=left))
            fitting = size * _PORTION_SECONDS / max(monitor.clock() - started, 1e-3)
            size = min(max(round(fitting), _FIRST_PORTION), _LARGEST_PORTION)

    def _translate(
        self, sentences: Sequence[str], beam: int, monitor: Monitor, every: bool = False
    ) -> list[Candidates]:
        """The best translation of each or, with `every`, all that the last engine found."""
        marked = list(map(Marked, sentences))
        texts = [text for each in marked for text in (each.plain, *each.phrases)]
        found = translate_sentences(self._engines[0], texts, beam, monitor)
        for engine in self._engines[1:]:
            onward = translate_sentences(engine, [own.texts[0] for own in found], beam, monitor)
            found = [_second_step(*each) for each in zip(texts, found, onward, strict=True)]
        results, remaining = [], iter(found)
        for each in marked:
            whole, *phrases = islice(remaining, 1 + len(each.phrases))
            hints = [phrase.texts for phrase in phrases]
            dressed = [each.dress(text, hints) for text in whole.texts[: None if every else 1]]
            results.append(Candidates(dressed, whole.problem))
        return results


def _second_step(source: str, first: Candidates, second: Candidates) -> Candidates:
    """What the second engine makes of a sentence that never reached its language is noise."""
    if first.problem and first.texts[0] == source:
        return first
    return Candidates(second.texts, first.problem or second.problem)


def _untranslated(failed: Sequence[tuple[str, Segment]]) -> Iterator[str]:
    """A notice for each cause, given the segments with their places."""
    for problem in dict.fromkeys(segment.problem for _, segment in failed):
        own = [(place, each.piece.sentence) for place, each in failed if each.problem == problem]
        shown = (
            f"“{sentence[:_QUOTED]}{'…' * (len(sentence) > _QUOTED)}” ({place})"
            for place, sentence in own
        )
        yield (
            f"Left {counted(len(own), 'sentence')} wholly or partly untranslated ({problem}): "
            f"{listed(shown, most=3)}."
        )
