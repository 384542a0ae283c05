"""Pretrained translators on CTranslate2, such as T5 and OPUS-MT, as engines."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, language_name
from seqstudio.models.ctranslate import Runtime, Tokens
from seqstudio.models.letter_repair import (
    fill_gaps_from_source,
    guess_gaps,
    restore_letters,
    standardise_spelling,
)
from seqstudio.models.subwords import Tokenizer, nearest_spelling
from seqstudio.models.translation import (
    NO_REPEAT,
    Engine,
    Hypothesis,
    Placeholders,
    max_output_tokens,
    word_log_probs,
)


class Prompt(NamedTuple):
    """The tokens that a model needs round a sentence, and at the start of its translation."""

    source_prefix: Sequence[str] = ()
    source_suffix: Sequence[str] = ()
    target_prefix: Sequence[str] = ()


class PretrainedEngine(Engine):
    """One direction of a pretrained translator."""

    # Models take these for abbreviations and numbers. Ones such as #1 get translated.
    placeholders = Placeholders(
        ("ZQ", "QX", "XJ", "VQ", "JZ", "QV"), ("7301", "7412", "7523", "7634")
    )
    reads_numbers = True
    max_tokens = 96
    # An estimate. Trained with label smoothing, these should sound less sure than T5.
    max_loss = 0.5

    def __init__(
        self, runtime: Runtime, tokenizers: Sequence[Tokenizer], languages: Pair, prompt: Prompt
    ) -> None:
        self._runtime, self._prompt = runtime, prompt
        self._input, self._output = tokenizers
        self.source, self.target = languages

    def unseen(self, text: str) -> list[str]:
        knows = self._input.knows
        unknown = (each for each in dict.fromkeys(text) if not knows(each))
        return [each for each in unknown if nearest_spelling(each, knows) is None]

    def count_tokens(self, sentence: str) -> int:
        return len(self._input.encode(sentence))

    def decode(
        self, sentences: Sequence[str], beam: int, monitor: Monitor
    ) -> list[list[Hypothesis]]:
        prompt, encoded = self._prompt, list(map(self._input.encode, sentences))
        sources = [[*prompt.source_prefix, *tokens, *prompt.source_suffix] for tokens in encoded]
        prefix = list(prompt.target_prefix)
        found = self._runtime.search(
            sources,
            monitor,
            target_prefix=[prefix] * len(sources) if prefix else None,
            beam_size=beam,
            num_hypotheses=beam,
            return_scores=True,
            # Small vocabularies spell a long word in so many pieces that it could not recur.
            no_repeat_ngram_size=2 * NO_REPEAT,
            max_decoding_length=max_output_tokens(max(map(len, encoded))),
        )
        outputs = [[[t for t in h if t not in prefix] for h in each.hypotheses] for each in found]
        results = [
            list(map(Hypothesis, self._texts(own, sentence, source), each.scores))
            for own, sentence, source, each in zip(outputs, sentences, sources, found, strict=True)
        ]
        # Scoring each word takes half as long again, and only a doubt has a use for it.
        unsure = [row for row, own in enumerate(results) if own[0].log_prob < -self.max_loss]
        scored = self._runtime.token_log_probs(
            [sources[row] for row in unsure], [prefix + outputs[row][0] for row in unsure], monitor
        )
        for row, log_probs in zip(unsure, scored, strict=True):
            pieces = self._output.surfaces(outputs[row][0])
            words = word_log_probs(pieces, log_probs[len(prefix) :], self.target)
            results[row][0] = results[row][0]._replace(words=words)
        return results

    def _texts(self, hypotheses: list[Tokens], sentence: str, source: Tokens) -> list[str]:
        decoded = map(self._output.decode, hypotheses)
        texts = [restore_letters(text, sentence, self._input.knows) for text in decoded]
        filled = self._fill_gaps(texts, sentence, source)
        return [standardise_spelling(text, self.target, sentence) for text in filled]

    def _fill_gaps(self, texts: list[str], sentence: str, source: Tokens) -> list[str]:
        """The texts with the gaps filled whose meaning is plain. The others stay to be seen."""

        def can_spell(word: str) -> bool:
            return self._input.can_spell(word) and self._output.can_spell(word)

        return [fill_gaps_from_source(text, sentence, can_spell) for text in texts]


class T5Engine(PretrainedEngine):
    """One direction of a T5. Its vocabulary lacks everyday letters, so a gap is one of those."""

    max_loss = Engine.max_loss

    def _fill_gaps(self, texts: list[str], sentence: str, source: Tokens) -> list[str]:
        @cache  # Hypotheses mostly differ further on, and so ask the same about a gap.
        def log_probs(options: tuple[str, ...]) -> list[float]:
            return self._runtime.log_probs(source, list(map(self._output.encode, options)))

        return [guess_gaps(text, self.target, self._output.knows, log_probs) for text in texts]


def t5_prompt(tokenizer: Tokenizer, languages: Pair) -> Prompt:
    """The instruction that T5 was trained to translate by."""
    source, target = map(language_name, languages)
    return Prompt(tokenizer.encode(f"translate {source} to {target}:"), source_suffix=["</s>"])
