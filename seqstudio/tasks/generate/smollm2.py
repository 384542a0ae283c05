"""SmolLM2 on CTranslate2, as a plain continuer of text, with no chat template."""

import os
import queue
import secrets
import threading
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import ctranslate2
from tokenizers import Tokenizer, decoders

from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Scores
from seqstudio.library.converted import converted
from seqstudio.library.downloads import SMOLLM2
from seqstudio.library.resident import Resident
from seqstudio.nn.runtime import thread_count
from seqstudio.readers.corpus import Corpus
from seqstudio.tasks.generate.scores import text_scores
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.tasks.generate.writer import Writer

# From the model's config.json and tokenizer.json, whose first tokens mark up chats and code.
_HEADS, _SHARED_HEADS, _ROTARY_BASE, _MARKUP_TOKENS = 9, 3, 100_000.0, 17
# A long text is written in rounds, so that the cost of a token stays bounded.
_CONTEXT_TOKENS, _ROUND_TOKENS, _SCORED_TOKENS = 384, 512, 256
_MOST_CHARACTERS_A_TOKEN = 16
_NO_REPEAT = 6


def _load(weights: Path, vocabulary: Path) -> tuple[Any, Tokenizer]:
    tokenizer = Tokenizer.from_str(vocabulary.read_text("utf-8"))
    tokenizer.encode_special_tokens = True

    def spec() -> Any:
        from seqstudio.nn.conversion import llama_spec

        tokens = [str(tokenizer.id_to_token(n)) for n in range(tokenizer.get_vocab_size())]
        return llama_spec(weights, tokens, _HEADS, _SHARED_HEADS, _ROTARY_BASE)

    folder = os.fsencode(converted(SMOLLM2[0], spec))
    return ctranslate2.Generator(folder, intra_threads=thread_count()), tokenizer


NETWORK = Resident(_load, *SMOLLM2)
# CTranslate2's seed is the process's. Nothing else samples with it.
_sampling = threading.Lock()


class SmolLM2(Writer):
    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        tokenizer = NETWORK.get(monitor)[1]
        context = request.seed[-_CONTEXT_TOKENS * _MOST_CHARACTERS_A_TOKEN :]
        # A word carries the space before it, so a typed last space belongs to the next word.
        spaced, stream = context.endswith(" "), decoders.DecodeStream()
        typed = context.removesuffix(" ").encode(errors="replace").decode()
        tokens = tokenizer.encode(typed or "\n").tokens
        monitor.phase("Writing")
        with _sampling:
            seed = secrets.randbits(31) if request.random_seed is None else request.random_seed
            ctranslate2.set_random_seed(seed)
            for done in range(0, request.length, _ROUND_TOKENS):
                count = min(_ROUND_TOKENS, request.length - done)
                for step in _round(tokens[-_CONTEXT_TOKENS:], count, request, monitor):
                    tokens.append(step.token)
                    piece = stream.step(tokenizer, step.token_id) or ""
                    yield piece.removeprefix(" ") if spaced else piece
                    spaced = False

    def evaluate(self, data: Corpus, monitor: Monitor) -> Scores:
        generator, tokenizer = NETWORK.get(monitor)
        tokens = [*tokenizer.encode("\n").tokens, *tokenizer.encode(data.text).tokens]
        loss = 0.0
        for start in monitor.track(range(1, len(tokens), _SCORED_TOKENS), "Scoring"):
            new = tokens[start : start + _SCORED_TOKENS]
            [scored] = generator.score_batch([tokens[max(start - _SCORED_TOKENS, 0) : start] + new])
            loss -= sum(scored.log_probs[-len(new) :])
        return text_scores(loss, len(tokens) - 1, len(data.text))


def _round(
    prompt: list[str], count: int, request: GenerateRequest, monitor: Monitor
) -> Iterator[Any]:
    generator, tokenizer = NETWORK.get(monitor)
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
        suppress_sequences=[[tokenizer.id_to_token(token)] for token in range(_MARKUP_TOKENS)],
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
