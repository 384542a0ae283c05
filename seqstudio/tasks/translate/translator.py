"""Whole texts and test sets through one engine, or through two by way of English."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from seqstudio.core.jobs import Monitor, Progress
from seqstudio.core.wording import listed
from seqstudio.data.documents.document import Document, Piece
from seqstudio.data.documents.reader import text_document
from seqstudio.data.languages import choose_direction, is_unspaced, language_code
from seqstudio.data.pairs import Pairs
from seqstudio.models.spec import Evaluation, Model
from seqstudio.models.store import Assets
from seqstudio.models.translation import AttentionMap, Engine
from seqstudio.tasks.translate.doubts import doubt_notices
from seqstudio.tasks.translate.markup import InlineMarkup
from seqstudio.tasks.translate.sentences import Candidates, attention_map, translate_sentences
from seqstudio.tasks.translate.settings import (
    LENGTHS_FILE,
    TranslateRequest,
    TranslateSettings,
)

# A text goes through in chunks of about this long, so that results come as it goes.
_CHUNK_SECONDS = 2.5
_MIN_CHUNK, _MAX_CHUNK = 12, 384
_DETAIL_BEAM, _MAX_ALTERNATIVES = 8, 5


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


@dataclass(frozen=True)
class SentenceDetail:
    """Other translations of one sentence, and the model's attention."""

    alternatives: Sequence[str]
    attention: AttentionMap | None


class ScoredSentence(NamedTuple):
    """A row of the table of translations. Its fields are the table's headings."""

    source: str
    reference: str
    output: str
    chrf: float


@dataclass(frozen=True)
class TranslationEvaluation(Evaluation):
    """sacreBLEU and chrF over a test set, with each source, reference and output."""

    examples: Sequence[tuple[str, str, str]]

    def rows(self, monitor: Monitor) -> list[ScoredSentence]:
        """The examples with their own chrF, which takes a while."""
        from sacrebleu import CHRF

        chrf, rows = CHRF(), []
        for source, reference, output in monitor.track(self.examples, "Scoring each sentence"):
            score = chrf.sentence_score(output, [reference]).score
            rows.append(ScoredSentence(source, reference, output, round(score, 1)))
        return rows

    def save(self, file: Path, model: str, monitor: Monitor) -> None:
        from seqstudio.data.export import write_rows

        write_rows(file, [ScoredSentence._fields, *self.rows(monitor)], monitor, new=True)


class Translator:
    """Translates texts with their layout kept, in one step or a chain of them.

    A step has the engines that it chooses among. A `beam` of 0 is each engine's own.
    """

    def __init__(
        self, *steps: Sequence[Engine], beam: int = 0, glossary: Mapping[str, str] | None = None
    ) -> None:
        engines = [step[0] for step in steps]
        self._engines, self._beam, self._glossary = engines, beam, glossary or {}
        self.source, self.target = engines[0].source, engines[-1].target

    def translate(self, text: str, monitor: Monitor) -> str:
        return "".join(
            each.text for each in chain.from_iterable(self.stream(text_document(text), {}, monitor))
        )

    def stream(
        self, document: Document, known: Mapping[str, Translation], monitor: Monitor
    ) -> Iterator[list[Segment]]:
        """The translation, from its start. Sentences in `known` are not translated again.

        As it ends, or is stopped, it gives notice of the first few doubts, with their lines.
        """
        text = document.text
        if unseen := [letter for letter in self._engines[0].unseen(text) if letter.isalpha()]:
            monitor.notice(
                f"The model cannot read {listed(unseen)}, so words with those letters "
                "were left as they are."
            )
        line, failed = 1, list[tuple[str, Segment]]()
        try:
            for chunk in self._chunks(document.pieces(self.source), len(text), known, monitor):
                for segment in chunk:
                    if segment.translation.doubt:
                        failed.append((f"line {line:,}", segment))
                    line += segment.piece.text.count("\n")
                yield chunk
        finally:
            monitor.notice(*doubt_notices(failed))

    def translate_each(self, texts: Sequence[str], monitor: Monitor) -> list[str]:
        layouts = [list(text_document(text).pieces(self.source)) for text in texts]
        chunks = self._chunks(chain.from_iterable(layouts), sum(map(len, texts)), {}, monitor)
        segments = chain.from_iterable(chunks)
        by_text = [list(islice(segments, len(own))) for own in layouts]
        failed = [
            (f"pair {number:,}", segment)
            for number, own in enumerate(by_text, start=1)
            for segment in own
            if segment.translation.doubt
        ]
        monitor.notice(*doubt_notices(failed))
        return ["".join(each.text for each in own) for own in by_text]

    def evaluate(self, data: Pairs, monitor: Monitor) -> TranslationEvaluation:
        from sacrebleu import BLEU, CHRF

        sources, references = zip(*data.all_pairs, strict=True)
        outputs = self.translate_each(sources, monitor)
        tokenize = "char" if is_unspaced(self.target) else None
        metrics = {
            "bleu": BLEU(tokenize=tokenize, force=True),
            "bleu_lowercase": BLEU(tokenize=tokenize, force=True, lowercase=True),
            "chrf": CHRF(),
        }
        scores: dict[str, Any] = monitor.wait_for(
            lambda: {key: m.corpus_score(outputs, [references]).score for key, m in metrics.items()}
        )
        scores |= {"signature": str(metrics["bleu"].get_signature()), "sentences": len(outputs)}
        return TranslationEvaluation(scores, list(zip(sources, references, outputs, strict=True)))

    def detail(self, sentence: str, translation: str, monitor: Monitor) -> SentenceDetail:
        beam = max(self._beam, _DETAIL_BEAM)
        [found] = self._translate([sentence], beam, monitor, keep_all=True)
        alternatives = list(dict.fromkeys([translation, *found.texts]))[:_MAX_ALTERNATIVES]
        sides = InlineMarkup(sentence).plain, InlineMarkup(translation).plain
        direct = len(self._engines) == 1 and not found.problem
        attention = attention_map(self._engines[0], *sides, monitor) if direct else None
        return SentenceDetail(alternatives, attention)

    def _chunks(
        self,
        pieces: Iterable[Piece],
        characters: int,
        known: Mapping[str, Translation],
        monitor: Monitor,
    ) -> Iterator[list[Segment]]:
        monitor.phase("Translating")
        pieces, size, done, began = iter(pieces), _MIN_CHUNK, 0, monitor.clock()
        while True:
            started = monitor.clock()
            chunk: list[Piece] = []
            new: dict[str, None] = {}
            for piece in pieces:
                monitor.check()
                chunk.append(piece)
                if piece.sentence and piece.sentence not in known:
                    new[piece.sentence] = None
                if len(new) >= size:
                    break
            if not chunk:
                return
            found = dict(zip(new, self._translate(list(new), self._beam, monitor), strict=True))
            yield [
                Segment(piece, Translation(result.texts[0], result.problem))
                if (result := found.get(piece.sentence))
                else Segment(piece, known.get(piece.sentence, Translation("")))
                for piece in chunk
            ]
            done += sum(len(piece.text) for piece in chunk)
            left = (monitor.clock() - began) * (characters - done) / done
            monitor.report(Progress(done / characters, seconds_left=left))
            fitting = size * _CHUNK_SECONDS / max(monitor.clock() - started, 1e-3)
            size = min(max(round(fitting), _MIN_CHUNK), _MAX_CHUNK)

    def _translate(
        self, sentences: Sequence[str], beam: int, monitor: Monitor, keep_all: bool = False
    ) -> list[Candidates]:
        """The best translation of each or, with `keep_all`, all that the last engine found."""
        marked = list(map(InlineMarkup, sentences))
        texts = [text for each in marked for text in (each.plain, *each.phrases)]
        found = translate_sentences(self._engines[0], texts, beam, monitor, self._glossary)
        for engine in self._engines[1:]:
            onward = translate_sentences(engine, [own.texts[0] for own in found], beam, monitor)
            found = [_second_step(*each) for each in zip(texts, found, onward, strict=True)]
        results, remaining = [], iter(found)
        for each in marked:
            whole, *phrases = islice(remaining, 1 + len(each.phrases))
            hints = [phrase.texts for phrase in phrases]
            kept = whole.texts if keep_all else whole.texts[:1]
            results.append(Candidates([each.apply(text, hints) for text in kept], whole.problem))
        return results


class TranslationModel(Model[TranslateRequest, str]):
    """What a translator's spec loads: an engine for each direction that it serves."""

    def __init__(self, name: str, engines: Sequence[Engine]) -> None:
        self._name = name
        self._engines = {(engine.source, engine.target): engine for engine in engines}

    def engine(self, source: str, target: str) -> Engine:
        """The engine for those languages. A model with one direction ignores them."""
        served = list(self._engines)
        if len(served) == 1:
            return self._engines[served[0]]
        asked = language_code(source), language_code(target)
        return self._engines[choose_direction(self._name, served, *asked)]

    def predict(self, request: TranslateRequest, monitor: Monitor) -> str:
        engine = self.engine(request.source_language, request.target_language)
        return Translator([engine], beam=request.beam).translate(request.text, monitor)

    def evaluate(self, data: Pairs, monitor: Monitor) -> TranslationEvaluation:
        return Translator([self.engine(*data.languages)]).evaluate(data, monitor)


class _Lengths(BaseModel):
    longest_source: int


def trained_engine(
    settings: TranslateSettings,
    assets: Assets,
    weights: Mapping[str, Any],
    graphs: Mapping[str, Any],
) -> Engine:
    """A model trained here: a Transformer from its `weights`, and any other from its `graphs`."""
    from seqstudio.models.ctranslate import TransformerConfig
    from seqstudio.models.seq2seq import RecurrentDecoder, TrainedEngine, TransformerDecoder
    from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary

    vocabulary = Vocabulary.from_json(assets[TOKENIZER_FILE])
    longest = _Lengths.model_validate_json(assets[LENGTHS_FILE]).longest_source
    config = TransformerConfig(**settings.model_dump(include=set(TransformerConfig._fields)))
    decoder = (
        RecurrentDecoder(graphs)
        if settings.is_recurrent
        else TransformerDecoder(weights, config, len(vocabulary))
    )
    languages = settings.source_language, settings.target_language
    return TrainedEngine(decoder, vocabulary, languages, min(longest, settings.max_length))


def _second_step(source: str, first: Candidates, second: Candidates) -> Candidates:
    """The second engine's result, unless the sentence never reached its language."""
    if first.problem and first.texts[0] == source:
        return first
    return Candidates(second.texts, first.problem or second.problem)
