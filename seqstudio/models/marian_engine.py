"""Mozilla's translators as an engine: their vocabularies, batches and search."""

import unicodedata
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sentencepiece import SentencePieceProcessor

from seqstudio import __version__
from seqstudio.core.cache import cached, checksum
from seqstudio.core.errors import ModelFileError
from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import thread_count
from seqstudio.data.languages import Pair, is_unspaced
from seqstudio.models.decoding import beam_search, pad_sequences
from seqstudio.models.marian import SHIFT, MarianModel, read_marian
from seqstudio.models.onnx import Session
from seqstudio.models.translation import (
    NO_REPEAT,
    AttentionMap,
    Engine,
    Hypothesis,
    Placeholders,
    max_output_tokens,
    sum_by_word,
    word_log_probs,
)
from seqstudio.models.vocabulary import END, START

TokenIds = list[int]

# A batch's activations then stay in the processor's cache.
_BATCH_TOKENS, _BATCH_ROWS = 1536, 96
# Dropping finished rows copies the others, so it waits for this share of them.
_FINISHED_SHARE = 0.15


class _Decoded(NamedTuple):
    """A translation without its end, and for each token with the end: its score and alignment."""

    tokens: TokenIds
    log_probs: np.ndarray
    alignment: np.ndarray


def open_marian(model_file: Path, vocabularies: Sequence[Path], languages: Pair) -> Engine:
    """The engine for one of Mozilla's files, whose graphs are built at its first use."""

    def write(folder: Path) -> None:
        model = read_marian(model_file)
        _require_fit(model, tokenizers)
        for name, graph in _graphs(model).items():
            (folder / name).write_bytes(graph)

    tokenizers = _tokenizers([file.read_bytes() for file in vocabularies])
    key = ("marian", __version__, checksum(model_file, Monitor()), *map(len, tokenizers))
    folder = cached(key, write)
    return MarianEngine(folder / "encoder.onnx", folder / "step.onnx", tokenizers, languages)


def marian_engine(model: MarianModel, vocabularies: Sequence[bytes], languages: Pair) -> Engine:
    """The engine for weights that are in memory."""
    tokenizers = _tokenizers(vocabularies)
    _require_fit(model, tokenizers)
    encoder, step = _graphs(model).values()
    return MarianEngine(encoder, step, tokenizers, languages)


class MarianEngine(Engine):
    """One direction of a Marian translator. Each batch runs on one thread, several at a time."""

    placeholders = Placeholders(
        [f"X{number}" for number in range(1, 10)], ("7301", "7412", "7523", "7634", "7745", "7856")
    )
    reads_numbers = reads_headings = True
    max_tokens = 128
    max_loss = 0.14
    # The models learned from their teacher's best translations, so that a beam adds little.
    default_beam = 1
    batch_tokens = 50_000

    def __init__(
        self,
        encoder: Path | bytes,
        step: Path | bytes,
        tokenizers: Sequence[SentencePieceProcessor],
        languages: Pair,
    ) -> None:
        self._encoder, self._step = Session(encoder, threads=1), Session(step, threads=1)
        self._input, self._output = tokenizers
        self.source, self.target = languages
        self._reads = cache(self._can_read)

    def unseen(self, text: str) -> list[str]:
        return [each for each in dict.fromkeys(text) if not self._reads(each)]

    def count_tokens(self, sentence: str) -> int:
        return len(self._input.encode(sentence))

    def decode(
        self, sentences: Sequence[str], beam: int, monitor: Monitor
    ) -> list[list[Hypothesis]]:
        sources = [_encode(self._input, sentence) for sentence in sentences]

        def translate(rows: list[int]) -> list[list[_Decoded]]:
            batch = [sources[row] for row in rows]
            if beam == 1:
                return [[each] for each in self._greedy(batch, monitor)]
            return self._beam(batch, beam, monitor)

        batches, found = list(_batches(sources, beam)), dict[int, list[_Decoded]]()
        with ThreadPoolExecutor(thread_count()) as pool:
            for rows, results in zip(batches, pool.map(translate, batches), strict=True):
                found.update(zip(rows, results, strict=True))
        return [
            [self._hypothesis(source, each) for each in found[row]]
            for row, source in enumerate(sources)
        ]

    def attention(self, sentence: str, translation: str, monitor: Monitor) -> AttentionMap | None:
        source, target = _encode(self._input, sentence), _encode(self._output, translation)
        if not (source and target):
            return None
        [forced] = self._greedy([source], monitor, [target])
        return AttentionMap.of_tokens(
            _pieces(self._input, source),
            _pieces(self._output, target),
            forced.alignment[:-1, :-1],
            (self.source, self.target),
        )

    def _can_read(self, character: str) -> bool:
        """Whether it has a token, and keeps its value. Normalising makes ² a 2, and 10² a 102."""
        tokens = self._input.encode(character)
        if unicodedata.category(character) == "No":
            return self._input.decode(tokens) == character
        # Chinese and its neighbours have too many letters for tokens, and spell some in bytes.
        in_bytes = any(map(self._input.is_byte, tokens))
        is_own = is_unspaced(self.source) or self.source == "ko"
        return self._input.unk_id() not in tokens and (
            not in_bytes or (is_own and character.isalpha())
        )

    def _begin(self, sources: Sequence[TokenIds]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The encoder's outputs, and the decoder's empty cells."""
        memory = self._encoder(pad_sequences(sources))
        _, heads, size, _ = memory[1].shape
        cell = np.zeros((len(sources), 1, heads * size), np.float32)
        return memory, [cell] * (len(memory) // 2)

    def _greedy(
        self, sources: Sequence[TokenIds], monitor: Monitor, targets: Sequence[TokenIds] = ()
    ) -> list[_Decoded]:
        """The likeliest token at each step or, to score them, those of `targets`."""
        monitor.check()
        memory, cells = self._begin(sources)
        forced = pad_sequences(targets) if targets else None
        limits = np.array([*map(len, targets)] or [max_output_tokens(len(s)) for s in sources])
        shape = len(sources), limits.max() + 1
        tokens, log_probs = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        alignment = np.zeros((*shape, memory[0].shape[-1]), np.float32)
        rows, last = np.arange(len(sources)), np.full(len(sources), START, np.int32)
        finished = np.zeros(len(sources), bool)
        for position in range(shape[1]):
            monitor.check()
            scores, attention, *cells = self._step(
                last[:, None], np.array([position], np.int64), *memory, *cells
            )
            last = scores.argmax(1).astype(np.int32) if forced is None else forced[rows, position]
            last[limits[rows] == position] = END
            tokens[rows, position], alignment[rows, position] = last, attention
            log_probs[rows, position] = scores[np.arange(len(rows)), last]
            finished |= last == END
            if finished.all():
                break
            if finished.mean() >= _FINISHED_SHARE:
                going = np.flatnonzero(~finished)
                rows, last, finished = rows[going], last[going], finished[going]
                memory, cells = ([each[going] for each in group] for group in (memory, cells))
        return [
            _Decoded(
                tokens[row, :end].tolist(),
                log_probs[row, : end + 1],
                alignment[row, : end + 1, : len(sources[row]) + 1].copy(),
            )
            for row, end in enumerate((tokens == END).argmax(1))
        ]

    def _beam(self, sources: list[TokenIds], width: int, monitor: Monitor) -> list[list[_Decoded]]:
        memory, cells = self._begin(sources)
        position = np.array([-1], np.int64)

        def advance(tokens: np.ndarray, parents: np.ndarray) -> np.ndarray:
            nonlocal memory, cells, position
            monitor.check()
            memory, position = [each[parents] for each in memory], position + 1
            cells = [each[parents] for each in cells]
            scores, _, *cells = self._step(tokens[:, None].copy(), position, *memory, *cells)
            return scores

        limits = np.array([max_output_tokens(len(source)) for source in sources])
        found = beam_search(advance, limits, width, 1.0, 2 * NO_REPEAT, keep=width)
        repeated = [source for source, own in zip(sources, found, strict=True) for _ in own]
        scored = iter(self._greedy(repeated, monitor, [e.tokens for own in found for e in own]))
        return [[next(scored) for _ in own] for own in found]

    def _hypothesis(self, source: TokenIds, decoded: _Decoded) -> Hypothesis:
        text = self._output.decode([token - SHIFT for token in decoded.tokens])
        received, log_probs = decoded.alignment[:-1, :-1].sum(0).tolist(), decoded.log_probs
        coverage = sum_by_word(_pieces(self._input, source), received, self.source)
        pieces = _pieces(self._output, decoded.tokens)
        words = word_log_probs(pieces, log_probs.tolist(), self.target)
        return Hypothesis(text, float(log_probs.mean()), coverage, words)


def _graphs(model: MarianModel) -> dict[str, bytes]:
    from seqstudio.models.marian_graphs import build_encoder, build_step
    from seqstudio.models.onnx_builder import GraphBuilder

    graphs = {}
    for name, build in (("encoder.onnx", build_encoder), ("step.onnx", build_step)):
        graph = GraphBuilder()
        graphs[name] = graph.to_bytes(build(graph, model))
    return graphs


def _tokenizers(vocabularies: Sequence[bytes]) -> list[SentencePieceProcessor]:
    try:
        loaded = {each: SentencePieceProcessor(model_proto=each) for each in set(vocabularies)}
    except RuntimeError as error:
        raise ModelFileError("its vocabulary is not a SentencePiece file") from error
    if not all(vocabularies) or any((t.eos_id(), t.unk_id()) != (0, 1) for t in loaded.values()):
        raise ModelFileError("its vocabulary was not made for Marian")
    return [loaded[each] for each in vocabularies]


def _require_fit(model: MarianModel, tokenizers: Sequence[SentencePieceProcessor]) -> None:
    if [*map(len, tokenizers)] != [model.config.source_vocabulary, model.config.target_vocabulary]:
        raise ModelFileError("its vocabulary belongs to another model")


def _encode(tokenizer: SentencePieceProcessor, text: str) -> TokenIds:
    """The tokens as the graphs number them."""
    return [token + SHIFT for token in tokenizer.encode(text)]


def _pieces(tokenizer: SentencePieceProcessor, tokens: TokenIds) -> list[str]:
    pieces = tokenizer.id_to_piece([token - SHIFT for token in tokens])
    if any(piece.startswith("<0x") for piece in pieces):
        decoded = tokenizer.decode([token - SHIFT for token in tokens], out_type="proto")
        return [piece.surface for piece in decoded.pieces]
    return [piece.replace("▁", " ") for piece in pieces]


def _batches(sources: Sequence[TokenIds], beam: int) -> Iterator[list[int]]:
    """The rows of each batch, the longest first, and small enough that every thread has one."""
    order = sorted(range(len(sources)), key=lambda row: -len(sources[row]))
    tokens = min(_BATCH_TOKENS // beam, sum(len(each) + 1 for each in sources) // thread_count())
    while order:
        size = max(1, min(tokens // (len(sources[order[0]]) + 1), _BATCH_ROWS // beam))
        yield order[:size]
        order = order[size:]
