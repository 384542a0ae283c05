"""SmolLM2 on CTranslate2, as a plain continuer of text, with no chat template."""

import hashlib
import os
import queue
import re
import secrets
import threading
from collections.abc import Generator, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer, decoders

from seqstudio.core.cache import cached
from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import thread_count
from seqstudio.data.corpus import Corpus
from seqstudio.models.loader import load
from seqstudio.models.pinned import SMOLLM2
from seqstudio.models.spec import Evaluation, ModelSpec
from seqstudio.tasks.generate.copies import Runs, copied_spans
from seqstudio.tasks.generate.results import INSPECTED_CHARACTERS, Insight, Option, Token
from seqstudio.tasks.generate.scores import text_scores
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.tasks.generate.units import opening_of, texts_of
from seqstudio.tasks.generate.writer import Writer

# From the model's config.json and tokenizer.json, whose first tokens mark up chats and code.
_HEADS, _SHARED_HEADS, _ROTARY_BASE, MARKUP_TOKENS = 9, 3, 100_000.0, 17
# A long text is written in rounds, so that the cost of a token stays bounded.
_CONTEXT_TOKENS, _ROUND_TOKENS, _SCORED_TOKENS, _GLANCED_TOKENS = 384, 512, 256, 64
_MOST_CHARACTERS_A_TOKEN = 16
_NO_REPEAT = 6
_RUN_OF_MARKS = re.compile(r",,|([-=*_#~.!?+/])\1{3}")

Changes = Mapping[str, np.ndarray]
Loaded = tuple[Any, Tokenizer]


def read_tokenizer(file: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_str(file.read_text("utf-8"))
    tokenizer.encode_special_tokens = True
    return tokenizer


def _load(weights: Path, vocabulary: Path, changes: Changes | None = None) -> Loaded:
    tokenizer = read_tokenizer(vocabulary)

    def spec() -> Any:
        from seqstudio.models.conversion import llama_spec

        tokens = [str(tokenizer.id_to_token(n)) for n in range(tokenizer.get_vocab_size())]
        return llama_spec(weights, tokens, _HEADS, _SHARED_HEADS, _ROTARY_BASE, changes or {})

    variant = ""
    if changes:
        content = b"".join(changes[name].astype("float32").tobytes() for name in sorted(changes))
        variant = hashlib.sha256(content).hexdigest()[:12]
    folder = os.fsencode(
        cached(("converted", SMOLLM2[0].sha256, variant), lambda new: spec().save(str(new)))
    )
    return ctranslate2.Generator(folder, intra_threads=thread_count()), tokenizer


def _network(changes: Changes) -> ModelSpec[Loaded]:
    return ModelSpec(
        name="SmolLM2",
        files=SMOLLM2,
        memory=250_000_000,
        revision=str(id(changes)) if changes else "",
        load=lambda _: _load(SMOLLM2[0].path, SMOLLM2[1].path, changes),
    )


def load_ready(monitor: Monitor) -> "SmolLM2":
    return SmolLM2()


# CTranslate2's seed is the process's. Nothing else samples with it.
_sampling = threading.Lock()


class SmolLM2(Writer):
    def __init__(self, unit: str = "text") -> None:
        self.unit = unit

    def network(self, monitor: Monitor) -> Loaded:
        return load(_network({}), monitor)

    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        network, stream = self.network(monitor), decoders.DecodeStream()
        tokenizer = network[1]
        tokens, spaced = self._read(tokenizer, request.seed)
        monitor.phase("Writing")
        with _sampling:
            seed = secrets.randbits(31) if request.random_seed is None else request.random_seed
            ctranslate2.set_random_seed(seed)
            for done in range(0, request.length, _ROUND_TOKENS):
                count = min(_ROUND_TOKENS, request.length - done)
                for step in _round(network, tokens[-_CONTEXT_TOKENS:], count, request, monitor):
                    tokens.append(step.token)
                    piece = stream.step(tokenizer, step.token_id) or ""
                    yield piece.removeprefix(" ") if spaced else piece
                    spaced = False

    def evaluate(self, data: Corpus, monitor: Monitor) -> Evaluation:
        generator, tokenizer = self.network(monitor)
        texts = texts_of(data, self.unit)
        encoded = tokenizer.encode_batch([opening_of(self.unit), *texts])
        tokens = [encoded[0].tokens[-1], *(t for each in encoded[1:] for t in each.tokens)]
        loss = -sum(_log_chances(generator, tokens, monitor))
        return Evaluation(text_scores(loss, len(tokens) - 1, sum(map(len, texts))))

    def _read(self, tokenizer: Tokenizer, text: str) -> tuple[list[str], bool]:
        """Its last tokens, and whether its last space was left unread."""
        context = text[-_CONTEXT_TOKENS * _MOST_CHARACTERS_A_TOKEN :]
        # A word carries the space before it, so a typed last space belongs to the next word.
        typed = context.removesuffix(" ").encode(errors="replace").decode()
        tokens = tokenizer.encode(typed).tokens
        # What the network predicts at its very first position is unreliable.
        if self.unit != "text" or len(tokens) < 2:
            tokens = tokenizer.encode(opening_of(self.unit)).tokens + tokens
        return tokens, context.endswith(" ")


class FineTuned(SmolLM2):
    """With the changes that fine-tuning made merged into its matrices."""

    def __init__(self, unit: str, changes: Changes, runs: Runs) -> None:
        super().__init__(unit)
        self._runs = runs
        self._network = _network(changes)

    def network(self, monitor: Monitor) -> Loaded:
        return load(self._network, monitor)

    def options(self, text: str, count: int, monitor: Monitor) -> list[Option]:
        generator, tokenizer = self.network(monitor)
        tokens, spaced = self._read(tokenizer, text)
        chances = np.array(
            generator.forward_batch([tokens[-_GLANCED_TOKENS:]], return_log_probs=True)
        )[0, -1]
        likeliest = MARKUP_TOKENS + np.argsort(-chances[MARKUP_TOKENS:])[:count]
        return [
            Option(
                tokenizer.decode([token]).removeprefix(" " * spaced), float(np.exp(chances[token]))
            )
            for token in likeliest
        ]

    def inspect(self, text: str, with_tokens: bool, monitor: Monitor) -> Insight:
        generator, tokenizer = self.network(monitor)
        origin = max(len(text) - INSPECTED_CHARACTERS, 0) if with_tokens else len(text)
        encoded = tokenizer.encode(text[origin:].encode(errors="replace").decode())
        first = tokenizer.encode(opening_of(self.unit)).tokens[-1]
        chances = np.exp(_log_chances(generator, [first, *encoded.tokens], monitor.quiet()))
        tokens = [
            Token(origin + start, origin + end, float(chance))
            for (start, end), chance in zip(encoded.offsets, chances, strict=True)
        ]
        return Insight(tokens, copied_spans(text, self._runs), self._runs.complete)


def _log_chances(generator: Any, tokens: list[str], monitor: Monitor) -> list[float]:
    """Of each token but the first."""
    found: list[float] = []
    for start in monitor.track(range(1, len(tokens), _SCORED_TOKENS), "Scoring"):
        new = tokens[start : start + _SCORED_TOKENS]
        [scored] = generator.score_batch([tokens[max(start - _SCORED_TOKENS, 0) : start] + new])
        found += scored.log_probs[-len(new) :]
    return found


@lru_cache(2)
def _unwanted(tokenizer: Tokenizer, loops: bool) -> list[str]:
    """With `loops`, also tokens such as ,,,, and ====, whose many lengths evade the other rules."""
    runs = filter(_RUN_OF_MARKS.search, tokenizer.get_vocab()) if loops else ()
    return [*(str(tokenizer.id_to_token(token)) for token in range(MARKUP_TOKENS)), *runs]


def _round(
    network: Loaded, prompt: list[str], count: int, request: GenerateRequest, monitor: Monitor
) -> Iterator[Any]:
    generator, tokenizer = network
    steps, over = queue.SimpleQueue[Any](), threading.Event()

    def take(step: Any) -> bool:
        steps.put(step)
        return over.is_set()

    [pending] = generator.generate_batch(
        [prompt],
        asynchronous=True,
        include_prompt_in_result=False,
        max_length=count,
        end_token=[],
        suppress_sequences=[[token] for token in _unwanted(tokenizer, bool(request.repetition))],
        sampling_temperature=request.temperature or 1,
        sampling_topk=request.top_k if request.temperature else 1,
        sampling_topp=request.top_p,
        repetition_penalty=1 + request.repetition / 10,
        no_repeat_ngram_size=_NO_REPEAT if request.repetition else 0,
        callback=take,
    )
    try:
        while not (pending.done() and steps.empty()):
            monitor.check()
            try:
                yield steps.get(timeout=monitor.REPORT_SECONDS / 10)
            except queue.Empty:
                continue
    finally:
        over.set()
        pending.result()
