"""Training data, translation and scoring for a Transformer."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Batch, Course, Model, Parts, Scores, Split
from seqstudio.core.wording import counted, listed
from seqstudio.nn.compiled import integers
from seqstudio.nn.searcher import Searcher
from seqstudio.nn.vocabulary import END, PAD, TOKENIZER_FILE, Vocabulary
from seqstudio.readers.pairs import Pair, Pairs
from seqstudio.readers.text import has_letter, tidy
from seqstudio.tasks.translate.carrying import MARKERS, conceal, reveal, vary
from seqstudio.tasks.translate.layout import Piece, take_apart
from seqstudio.tasks.translate.network import TranslationNetwork
from seqstudio.tasks.translate.packing import Encoded, pack
from seqstudio.tasks.translate.settings import TranslateRequest, TranslateSettings

_SENTENCES_AT_ONCE = 48
_LIVE_SCORE_PAIRS = 96
_VALIDATION_BATCHES = 20
_LEAST_STEPS_PER_EPOCH = 4
_MOST_WORDS_IN_A_HEADING = 3


class Translator(Model[Pairs]):
    network: TranslationNetwork

    def __init__(self, settings: TranslateSettings, parts: Parts, longest_source: int) -> None:
        self.settings = settings
        self.vocabulary = Vocabulary.from_json(parts[TOKENIZER_FILE])
        self.network = TranslationNetwork(settings, len(self.vocabulary))
        self._longest_source = min(longest_source, settings.max_length)
        self._searcher = Searcher(self.network.begin, self.network.step, integers(None, None))

    def course(self, split: Split[Pairs], monitor: Monitor) -> Course:
        settings = self.settings
        train = self._encoded(vary(split.train.pairs, settings.random_seed, monitor), monitor)
        held_out = self._encoded(split.validation.pairs, monitor)
        if skipped := len(split.train.pairs) - len(train):
            monitor.notice(
                f"Left out {counted(skipped, 'pair')} of over {settings.max_length} tokens."
            )
        longest = max(len(side) + 1 for pair in train + held_out for side in pair)
        length = max(longest, min(32, settings.max_length))
        packed = pack(train, length, monitor)
        rows = max(1, min(settings.batch_tokens // length, len(packed) // _LEAST_STEPS_PER_EPOCH))
        steps = len(packed) // rows
        checked = pack(held_out, length, monitor)[: rows * _VALIDATION_BATCHES]
        validation = [(part,) for part in np.array_split(checked, math.ceil(len(checked) / rows))]

        def epoch(random: np.random.Generator) -> Iterator[Batch]:
            for chosen in random.permutation(len(packed))[: steps * rows].reshape(steps, rows):
                yield (packed[chosen],)

        def show(monitor: Monitor) -> str:
            sources = [source for source, _ in split.validation.pairs[:3]]
            results = zip(sources, self._translate_texts(sources, 2, monitor), strict=True)
            return "\n".join(f"{source}\n→ {result}" for source, result in results)

        score = partial(self.evaluate, Pairs(split.validation.pairs[:_LIVE_SCORE_PAIRS]))
        return Course(epoch, steps, lambda: validation, show, score, "tokens")

    def apply(self, request: TranslateRequest, monitor: Monitor) -> str:
        if unseen := [
            letter for letter in self.vocabulary.unseen(request.text) if letter.isalpha()
        ]:
            monitor.notice(
                f"The model has never seen {listed(unseen)}, so words with those letters "
                "were left as they are."
            )
        return self._translate_texts([request.text], request.beam, monitor)[0]

    def evaluate(self, data: Pairs, monitor: Monitor) -> Scores:
        from sacrebleu import BLEU, CHRF

        beam = TranslateRequest.model_fields["beam"].default
        results = self._translate_texts([source for source, _ in data.pairs], beam, monitor)
        references = [[target for _, target in data.pairs]]
        # Chinese and Japanese have no spaces to split words on.
        unspaced = self.settings.target_language.lower()[:2] in ("zh", "ja", "th")
        bleu = BLEU(tokenize="char" if unspaced else None, force=True)
        return {
            "bleu": monitor.wait_for(lambda: bleu.corpus_score(results, references).score),
            "chrf": monitor.wait_for(lambda: CHRF().corpus_score(results, references).score),
            "signature": str(bleu.get_signature()),
            "sentences": len(results),
        }

    def _encoded(self, pairs: Sequence[Pair], monitor: Monitor) -> list[Encoded]:
        sides = self.vocabulary.encode_all([f" {side}" for pair in pairs for side in pair], monitor)
        limit = self.settings.max_length
        fitting = [pair for pair in zip(sides, sides, strict=True) if max(map(len, pair)) < limit]
        if len(fitting) < len(pairs) / 2:
            raise UserError(
                f"Most pairs are longer than {limit} tokens. Put one sentence in each pair, "
                "or raise the “max_length” setting."
            )
        return fitting

    def _translate_texts(self, texts: Sequence[str], beam: int, monitor: Monitor) -> list[str]:
        language = self.settings.source_language
        layouts = []
        for text in texts:
            pieces = []
            for piece in take_apart(text, language, self._fits):
                monitor.check()
                pieces.append(piece)
            layouts.append(pieces)
        sentences = list(dict.fromkeys(p.text for pieces in layouts for p in pieces if p.translate))
        results = self._translate_sentences(sentences, beam, monitor)
        return [
            "".join(_in_place(p, results[p.text]) if p.translate else p.text for p in pieces)
            for pieces in layouts
        ]

    def _concealed(self, sentence: str) -> tuple[str, list[str]]:
        unseen = self.vocabulary.unseen
        marked, carried = conceal(tidy(sentence), unseen)
        return _as_sentence(marked, unseen), carried

    def _fits(self, sentence: str) -> bool:
        marked, carried = self._concealed(sentence)
        tokens = self.vocabulary.encode(f" {marked}")
        return len(carried) <= len(MARKERS) and len(tokens) <= self._longest_source

    def _translate_sentences(
        self, sentences: Sequence[str], beam: int, monitor: Monitor
    ) -> dict[str, str]:
        results = {sentence: sentence for sentence in sentences}
        work = []
        for sentence in sentences:
            marked, carried = self._concealed(sentence)
            if has_letter(marked):
                work.append((sentence, carried, [*self.vocabulary.encode(f" {marked}"), END]))
        work.sort(key=lambda item: len(item[2]))
        for start in monitor.track(range(0, len(work), _SENTENCES_AT_ONCE), "Translating"):
            batch = work[start : start + _SENTENCES_AT_ONCE]
            sources = np.full((len(batch), len(batch[-1][2])), PAD, np.int32)
            for row, (_, _, tokens) in zip(sources, batch, strict=True):
                row[: len(tokens)] = tokens
            limits = 2 * np.count_nonzero(sources, axis=1) + 8
            found = self._searcher.search(
                sources, limits, monitor, width=beam, length_penalty=1.0, no_repeat=4
            )
            for (sentence, carried, _), [tokens] in zip(batch, found, strict=True):
                results[sentence] = reveal(self.vocabulary.decode(tokens), carried) or sentence
        return results


def _as_sentence(text: str, unseen: Callable[[str], list[str]]) -> str:
    """Write it as training sentences are written. Given a bare word, a model rambles on."""
    words = len(text.split())
    written = text.capitalize() if text.isupper() and words > 1 else text[:1].upper() + text[1:]
    if words <= _MOST_WORDS_IN_A_HEADING and text[-1:].isalnum():
        written += "."
    return text if unseen(written) else written


def _in_place(piece: Piece, translation: str) -> str:
    """The model writes whole sentences; a part of one must not look like a whole."""
    ending = piece.text[-1]
    if ending.isalnum() or (not piece.closes and ending in ",;:"):
        translation = translation.rstrip(".,;:") + ("" if ending.isalnum() else ending)
    first_word = translation.split(" ")[0]
    if not piece.opens and piece.text[0].islower() and len(first_word.split("'")[0]) > 1:
        keeps_capital = first_word.strip(",.") in piece.text
        return translation if keeps_capital else translation[0].lower() + translation[1:]
    return translation
