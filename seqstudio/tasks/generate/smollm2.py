"""SmolLM2, untouched or fine-tuned, as a plain continuer of text, with no chat template."""

import re
import secrets
from collections.abc import Generator
from typing import Any

import numpy as np
from tokenizers import Tokenizer, decoders

from seqstudio.core.jobs import Monitor
from seqstudio.data.corpus import Corpus
from seqstudio.models.llama import SMOLLM2, Weights, seeded
from seqstudio.models.loader import load
from seqstudio.models.spec import Evaluation
from seqstudio.tasks.generate.copies import NO_RECORD, Runs
from seqstudio.tasks.generate.metrics import text_scores
from seqstudio.tasks.generate.model import (
    INSPECTED_CHARACTERS,
    Insight,
    LanguageModel,
    NextToken,
    Token,
    prefix_of,
    target_texts,
)
from seqstudio.tasks.generate.settings import GenerateRequest

MARKUP_TOKENS = 17
"""The first tokens of its vocabulary, which mark up chats and code."""
# A long text is written in rounds, so that the cost of a token stays bounded.
_CONTEXT_TOKENS, _ROUND_TOKENS, _CURSOR_CONTEXT_TOKENS = 384, 512, 64
_MOST_CHARACTERS_A_TOKEN = 16
_NO_REPEAT = 6
_RUN_OF_MARKS = re.compile(r",,|([-=*_#~.!?+/])\1{3}")


class SmolLM2(LanguageModel):
    """SmolLM2, with the `lora` weights and the corpus's `runs` if it has been fine-tuned."""

    def __init__(
        self, unit: str = "text", lora: Weights | None = None, runs: Runs = NO_RECORD
    ) -> None:
        self.unit, self.runs, self._spec = unit, runs, SMOLLM2.spec(lora)
        self._mark_runs: list[str] = []

    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        llama, stream = load(self._spec, monitor), decoders.DecodeStream()
        tokens, spaced = self._read(llama.tokenizer, request.seed)
        options = self._sampling_options(llama.tokenizer, request)
        monitor.phase("Writing")
        seed = secrets.randbits(31) if request.random_seed is None else request.random_seed
        with seeded(seed, monitor):
            for done in range(0, request.length, _ROUND_TOKENS):
                context, count = (
                    tokens[-_CONTEXT_TOKENS:],
                    min(_ROUND_TOKENS, request.length - done),
                )
                for step in llama.generate(context, monitor, max_length=count, **options):
                    tokens.append(step.token)
                    piece = stream.step(llama.tokenizer, step.token_id) or ""
                    yield piece.removeprefix(" ") if spaced else piece
                    spaced = False

    def next_tokens(self, text: str, count: int, monitor: Monitor) -> list[NextToken]:
        llama = load(self._spec, monitor)
        tokens, spaced = self._read(llama.tokenizer, text)
        probs = np.exp(llama.next_log_probs(tokens[-_CURSOR_CONTEXT_TOKENS:]))
        found = []
        for token in MARKUP_TOKENS + np.argsort(-probs[MARKUP_TOKENS:])[:count]:
            piece = llama.tokenizer.decode([token])
            found.append(
                NextToken(piece.removeprefix(" ") if spaced else piece, float(probs[token]))
            )
        return found

    def inspect(self, text: str, with_tokens: bool, monitor: Monitor) -> Insight:
        llama = load(self._spec, monitor)
        origin = max(len(text) - INSPECTED_CHARACTERS, 0) if with_tokens else len(text)
        encoded = llama.tokenizer.encode(text[origin:].encode(errors="replace").decode())
        first = llama.tokenizer.encode(prefix_of(self.unit)).tokens[-1]
        probs = np.exp(llama.log_probs([first, *encoded.tokens], monitor.quiet()))
        tokens = [
            Token(origin + start, origin + end, float(prob))
            for (start, end), prob in zip(encoded.offsets, probs, strict=True)
        ]
        return Insight(tokens, self.runs.copied_spans(text), self.runs.complete)

    def evaluate(self, data: Corpus, monitor: Monitor) -> Evaluation:
        llama, texts = load(self._spec, monitor), target_texts(data, self.unit)
        prefix, *encoded = llama.tokenizer.encode_batch([prefix_of(self.unit), *texts])
        tokens = [prefix.tokens[-1], *(token for each in encoded for token in each.tokens)]
        loss = -sum(llama.log_probs(tokens, monitor))
        return Evaluation(text_scores(loss, len(tokens) - 1, sum(map(len, texts))))

    def _read(self, tokenizer: Tokenizer, text: str) -> tuple[list[str], bool]:
        """The last tokens of `text`, and whether its last space was left unread."""
        context = text[-_CONTEXT_TOKENS * _MOST_CHARACTERS_A_TOKEN :]
        # A word carries the space before it, so a typed last space belongs to the next word.
        typed = context.removesuffix(" ").encode(errors="replace").decode()
        tokens = tokenizer.encode(typed).tokens
        # What the network predicts at its very first position is unreliable.
        if self.unit != "text" or len(tokens) < 2:
            tokens = tokenizer.encode(prefix_of(self.unit)).tokens + tokens
        return tokens, context.endswith(" ")

    def _sampling_options(self, tokenizer: Tokenizer, request: GenerateRequest) -> dict[str, Any]:
        unwanted = list(map(tokenizer.id_to_token, range(MARKUP_TOKENS)))
        if request.repetition:
            # Tokens such as ,,,, and ==== come in so many lengths that they evade the other rules.
            if not self._mark_runs:
                self._mark_runs = list(filter(_RUN_OF_MARKS.search, tokenizer.get_vocab()))
            unwanted += self._mark_runs
        return {
            "end_token": [],
            "suppress_sequences": [[token] for token in unwanted],
            "sampling_temperature": request.temperature or 1,
            "sampling_topk": request.top_k if request.temperature else 1,
            "sampling_topp": request.top_p,
            "repetition_penalty": 1 + request.repetition / 10,
            "no_repeat_ngram_size": _NO_REPEAT if request.repetition else 0,
        }


def load_untouched(_monitor: Monitor) -> SmolLM2:
    """The ready model. Its network is loaded at each use."""
    return SmolLM2()
