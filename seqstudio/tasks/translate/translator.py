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
from seqstudio.tasks.translate.markup import InlineMarkup
from seqstudio.tasks.translate.segments import (
    Segment,
    Translation,
    doubt_notices,
    untranslated_notices,
)
from seqstudio.tasks.translate.sentences import attention_map
from seqstudio.tasks.translate.settings import (
    LENGTHS_FILE,
    TranslateRequest,
    TranslateSettings,
)
from seqstudio.tasks.translate.steps import Result, Step, translate_steps

# A text goes through in chunks of about this long, so that results come as it goes.
_CHUNK_SECONDS = 2.0
_MIN_CHUNK, _MAX_CHUNK = 8, 1024
_DETAIL_BEAM, _MAX_ALTERNATIVES = 8, 5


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
        self, *steps: Step, beam: int = 0, glossary: Mapping[str, str] | None = None
    ) -> None:
        self._steps, self._beam, self._glossary = steps, beam, glossary or {}
        self.source, self.target = steps[0][0].source, steps[-1][0].target

    def translate(self, text: str, monitor: Monitor) -> str:
        return "".join(
            each.text for each in chain.from_iterable(self.stream(text_document(text), {}, monitor))
        )

    def translate_sentence(self, sentence: str, monitor: Monitor) -> str:
        """One sentence of a document, with its marks."""
        marked = InlineMarkup(sentence)
        [(whole, hints)] = self._translate([marked], self._beam, self._glossary, monitor)
        return marked.apply(whole.text, hints)

    def stream(
        self, document: Document, known: Mapping[str, Translation], monitor: Monitor
    ) -> Iterator[list[Segment]]:
        """The translation, from its start. Sentences in `known` are not translated again.

        As it ends, or is stopped, it gives notice of the first few doubts, with their lines.
        """
        pieces = document.pieces(self.source, self.target)
        line, doubtful, letters = 1, list[tuple[str, Segment]](), set[str]()
        try:
            for chunk in self._chunks(pieces, len(document.text), known, self._glossary, monitor):
                for segment in chunk:
                    if segment.translation.doubt:
                        doubtful.append((f"line {line:,}", segment))
                    if not segment.translation.corrected:
                        letters.update(segment.piece.sentence)
                    line += segment.piece.text.count("\n")
                yield chunk
        finally:
            monitor.notice(*self._unread_notices(letters), *doubt_notices(doubtful))

    def stream_each(
        self, texts: Sequence[str], known: Mapping[str, Translation], monitor: Monitor
    ) -> Iterator[list[Segment]]:
        """The segments of each text, in order. The texts share their batches."""
        return self._each(texts, known, self._glossary, monitor)

    def translate_each(self, texts: Sequence[str], monitor: Monitor) -> list[str]:
        """The models' own translation of each, for scoring: the glossary has no say."""
        by_text = list(self._each(texts, {}, {}, monitor))
        placed = [(f"pair {n:,}", each) for n, own in enumerate(by_text, start=1) for each in own]
        monitor.notice(*untranslated_notices(placed))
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
        """Alternatives from every engine, and the attention of the one that wrote `translation`."""
        beam, marked = max(self._beam, _DETAIL_BEAM), InlineMarkup(sentence)
        [(whole, hints)] = self._translate([marked], beam, self._glossary, monitor, ask_all=True)
        texts = (marked.apply(text, hints) for text in whole.texts if text != marked.plain)
        alternatives = list(dict.fromkeys([translation, *texts]))[:_MAX_ALTERNATIVES]
        if len(self._steps) > 1 or whole.text == marked.plain:
            return SentenceDetail(alternatives, None)
        plain = InlineMarkup(translation).plain
        author = next((each for each in whole.attempts if plain in each.texts), whole.attempts[0])
        attention = attention_map(author.engine, marked.plain, plain, monitor)
        return SentenceDetail(alternatives, attention)

    def _unread_notices(self, characters: Iterable[str]) -> Iterator[str]:
        letters = sorted(filter(str.isalpha, characters))
        for engine in self._steps[0]:
            letters = engine.unseen("".join(letters))
        if letters:
            yield (
                f"The model cannot read {listed(letters)}, so words with those letters "
                "were left as they are."
            )

    def _each(
        self,
        texts: Sequence[str],
        known: Mapping[str, Translation],
        glossary: Mapping[str, str],
        monitor: Monitor,
    ) -> Iterator[list[Segment]]:
        layouts = [list(text_document(text).pieces(self.source)) for text in texts]
        pieces, characters = chain.from_iterable(layouts), sum(map(len, texts))
        segments = chain.from_iterable(self._chunks(pieces, characters, known, glossary, monitor))
        return (list(islice(segments, len(own))) for own in layouts)

    def _chunks(
        self,
        pieces: Iterable[Piece],
        characters: int,
        known: Mapping[str, Translation],
        glossary: Mapping[str, str],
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
            marked = list(map(InlineMarkup, new))
            results = self._translate(marked, self._beam, glossary, monitor)
            found = {
                sentence: Translation(own.apply(whole.text, hints), whole.doubt)
                for sentence, own, (whole, hints) in zip(new, marked, results, strict=True)
            }
            yield [
                Segment(piece, found.get(piece.sentence) or known[piece.sentence])
                if piece.sentence
                else Segment(piece)
                for piece in chunk
            ]
            done += sum(len(piece.text) for piece in chunk)
            left = (monitor.clock() - began) * (characters - done) / done
            monitor.report(Progress(done / characters, seconds_left=left))
            fitting = size * _CHUNK_SECONDS / max(monitor.clock() - started, 1e-3)
            size = min(max(round(fitting), _MIN_CHUNK), _MAX_CHUNK)

    def _translate(
        self,
        sentences: Sequence[InlineMarkup],
        beam: int,
        glossary: Mapping[str, str],
        monitor: Monitor,
        ask_all: bool = False,
    ) -> list[tuple[Result, list[list[str]]]]:
        """The result for each sentence, with the candidates for each of its marked phrases."""
        texts = [text for each in sentences for text in (each.plain, *each.phrases)]
        found = iter(translate_steps(self._steps, texts, beam, glossary, monitor, ask_all))
        return [(next(found), [next(found).texts for _ in each.phrases]) for each in sentences]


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
    return TrainedEngine(
        decoder,
        vocabulary,
        languages,
        min(longest, settings.max_length),
        settings.label_smoothing,
        settings.vocabulary_size,
    )
