"""A CTranslate2 model with SentencePiece vocabularies, as an engine."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from seqstudio.core.jobs import Monitor
from seqstudio.models.ctranslate import Runtime, Tokens
from seqstudio.tasks.translate import letters
from seqstudio.tasks.translate.carrying import Markers
from seqstudio.tasks.translate.engine import NO_REPEAT, Engine, longest_output
from seqstudio.tasks.translate.settings import Framing

_UNKNOWN = "<unk>"


class Speller:
    def __init__(self, file: Path) -> None:
        self.pieces = SentencePieceProcessor(model_proto=file.read_bytes())
        self.knows: Callable[[str], bool] = cache(self._survives)

    def encode(self, text: str) -> Tokens:
        return list(self.pieces.encode(letters.respelled(text, self.knows), out_type=str))

    def decode(self, tokens: Tokens) -> str:
        # The library leaves the space mark in pieces that only the other side's vocabulary has.
        text = self.pieces.decode_pieces([letters.GAP if t == _UNKNOWN else t for t in tokens])
        return " ".join(text.replace("▁", " ").split())

    def _survives(self, character: str) -> bool:
        """An unknown character does not, and nor does one that is normalised, as ² is to 2."""
        numbers = self.pieces.encode(character)
        return character == " " or self.pieces.decode(numbers) == character


class PretrainedEngine(Engine):
    # Models take these for abbreviations and numbers. Markers such as #1 get translated.
    markers = Markers(("ZQ", "QX", "XJ", "VQ", "JZ", "QV"), ("7301", "7412", "7523", "7634"))
    reads_numbers = True
    longest = 96

    def __init__(self, runtime: Runtime, reader: Speller, writer: Speller, frame: Framing) -> None:
        self.source, self.target = frame.source_language, frame.target_language
        self._runtime, self._reader, self._writer, self._frame = runtime, reader, writer, frame

    def unseen(self, text: str) -> list[str]:
        knows = self._reader.knows
        return [c for c in dict.fromkeys(text) if not knows(c) and not letters.nearest(c, knows)]

    def length(self, sentence: str) -> int:
        return len(self._reader.encode(sentence))

    def decode(self, sentences: Sequence[str], beam: int, monitor: Monitor) -> list[list[str]]:
        frame = self._frame
        bare = list(map(self._reader.encode, sentences))
        sources = [[*frame.source_prefix, *tokens, *frame.source_suffix] for tokens in bare]
        prefix = list(frame.target_prefix)
        found = self._runtime.search(
            sources,
            monitor,
            target_prefix=[prefix] * len(sources) if prefix else None,
            beam_size=beam,
            num_hypotheses=beam,
            # Small vocabularies spell a long word in so many pieces that it could not recur.
            no_repeat_ngram_size=2 * NO_REPEAT,
            max_decoding_length=longest_output(max(map(len, bare))),
        )
        return [
            self._spelled([tokens[len(prefix) :] for tokens in each.hypotheses], sentence, source)
            for sentence, source, each in zip(sentences, sources, found, strict=True)
        ]

    def _spelled(self, found: list[Tokens], sentence: str, source: Tokens) -> list[str]:
        # Candidates mostly differ further on, and so ask the same about a gap.
        likelihoods = cache(partial(self._likelihoods, source))
        texts = []
        for tokens in found:
            text = letters.restored(self._writer.decode(tokens), sentence, self._reader.knows)
            text = letters.filled(
                text, self.target, self._writer.knows, lambda texts: likelihoods(tuple(texts))
            )
            texts.append(letters.in_standard_spelling(text, self.target, sentence))
        return texts

    def _likelihoods(self, source: Tokens, texts: tuple[str, ...]) -> list[float]:
        targets = [[*self._frame.target_prefix, *self._writer.encode(text)] for text in texts]
        return self._runtime.likelihoods(source, targets)
