"""Pretrained translators on CTranslate2 with SentencePiece vocabularies, such as T5 and OPUS-MT.

A vocabulary can lack letters, as T5's lacks Ä, œ and ñ. In the source each is read as its nearest
known spelling, and a word that comes through is given its letters back. In the output the model
leaves a gap, which is filled from the source or else with the model's likeliest letter.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair
from seqstudio.models.ctranslate import Runtime, Tokens
from seqstudio.models.translation import (
    NO_REPEAT,
    Engine,
    Hypothesis,
    Placeholders,
    max_output_tokens,
)

GAP = "\ufffd"

_WORD = re.compile(rf"(?:[^\W\d_]|{GAP})+")
_WITHOUT_A_BASE = dict(
    zip(
        "œæøłđðþıßħŋ",
        ("oe", "ae", "o", "l", "d", "d", "th", "i", "ss", "h", "ng"),
        strict=True,
    )
)
# Of letters with one nearest spelling, the first wins.
_OWN_LETTERS = {"de": "äöüßñë", "fr": "àçêèéœëïâîôûùñ", "ro": "șțăâî"}
_OTHER_LETTERS = "ñëíúãøłčšžćåïæäö"
_SENTENCE_OPENING = re.compile(r"(^|[.!?:«„“\"] ?)\W*$")
_FRENCH_LIGATURE = re.compile(r"(?<!\b[Gg]r)([Oo])[Ee](?=u|il|d[èé]m|sopha|tus\b|nolog)")
_ROMANIAN_COMMAS = str.maketrans("şţŞŢ", "șțȘȚ")
# Without its accent, a short word is too often another word.
_MIN_RESTORED_LETTERS = 5
_MAX_GAPS = 12


class Prompt(NamedTuple):
    """The tokens that a model needs round a sentence, and at the start of its translation."""

    source_prefix: Sequence[str] = ()
    source_suffix: Sequence[str] = ()
    target_prefix: Sequence[str] = ()


class Tokenizer:
    """A SentencePiece vocabulary that respells the letters it lacks."""

    def __init__(self, file: Path) -> None:
        self._processor = SentencePieceProcessor(model_proto=file.read_bytes())
        self.knows: Callable[[str], bool] = cache(self._survives)

    def tokens(self) -> Tokens:
        return self._processor.id_to_piece(list(range(len(self._processor))))

    def encode(self, text: str) -> Tokens:
        return list(self._processor.encode(_respell(text, self.knows), out_type=str))

    def decode(self, tokens: Tokens) -> str:
        # The library leaves the space mark in pieces that only the other side's vocabulary has.
        text = self._processor.decode_pieces([GAP if t == "<unk>" else t for t in tokens])
        return " ".join(text.replace("▁", " ").split())

    def _survives(self, character: str) -> bool:
        """Whether it comes back from encoding: not if unknown, or normalised as ² is to 2."""
        ids = self._processor.encode(character)
        return character == " " or self._processor.decode(ids) == character


class PretrainedEngine(Engine):
    """One direction of a pretrained translator."""

    # Models take these for abbreviations and numbers. Ones such as #1 get translated.
    placeholders = Placeholders(
        ("ZQ", "QX", "XJ", "VQ", "JZ", "QV"), ("7301", "7412", "7523", "7634")
    )
    reads_numbers = True
    max_tokens = 96

    def __init__(
        self, runtime: Runtime, tokenizers: Sequence[Tokenizer], languages: Pair, prompt: Prompt
    ) -> None:
        self._runtime, self._prompt = runtime, prompt
        self._input, self._output = tokenizers
        self.source, self.target = languages

    def unseen(self, text: str) -> list[str]:
        knows = self._input.knows
        return [c for c in dict.fromkeys(text) if not knows(c) and not _nearest_spelling(c, knows)]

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
        results = []
        for sentence, source, each in zip(sentences, sources, found, strict=True):
            outputs = [tokens[len(prefix) :] for tokens in each.hypotheses]
            texts = self._texts(outputs, sentence, source)
            results.append(list(map(Hypothesis, texts, each.scores)))
        return results

    def _texts(self, hypotheses: list[Tokens], sentence: str, source: Tokens) -> list[str]:
        # Hypotheses mostly differ further on, and so ask the same about a gap.
        log_probs = cache(partial(self._log_probs, source))
        texts = []
        for tokens in hypotheses:
            text = restore_letters(self._output.decode(tokens), sentence, self._input.knows)
            text = _fill_gaps(text, self.target, self._output.knows, log_probs)
            texts.append(_standardise_spelling(text, self.target, sentence))
        return texts

    def _log_probs(self, source: Tokens, texts: tuple[str, ...]) -> list[float]:
        targets = [[*self._prompt.target_prefix, *self._output.encode(text)] for text in texts]
        return self._runtime.log_probs(source, targets)


def _nearest_spelling(letter: str, known: Callable[[str], bool]) -> str:
    """The letter in characters that are known, or nothing if it has no such spelling."""
    lower = letter.lower()
    bare = _WITHOUT_A_BASE.get(lower) or unicodedata.normalize("NFD", lower)[0]
    spellings = (letter, lower, bare.capitalize() if letter.isupper() else bare)
    return next((each for each in spellings if letter.isalpha() and all(map(known, each))), "")


def _respell(text: str, known: Callable[[str], bool]) -> str:
    return "".join(c if known(c) else _nearest_spelling(c, known) or c for c in text)


def restore_letters(translation: str, source: str, known: Callable[[str], bool]) -> str:
    """Give the source's words their letters back, where they came through or left a gap."""
    for word in dict.fromkeys(_WORD.findall(source)):
        if all(map(known, word)):
            continue
        spellings = (
            re.escape(c) if known(c) else f"(?:{GAP}+|{re.escape(_respell(c, known))})"
            for c in word
        )
        is_long = len(word) >= _MIN_RESTORED_LETTERS
        ending = r"(?=s?(?!\w))" if is_long else r"(?!\w)"

        def put_back(found: re.Match[str], word: str = word, is_long: bool = is_long) -> str:
            if word[0].isupper():
                return word
            if is_long or GAP in found[0]:
                return word.capitalize() if found[0][0].isupper() else word
            return found[0]

        if len(word) > 1:
            pattern = rf"(?<![\w{GAP}]){''.join(spellings)}{ending}"
            translation = re.sub(pattern, put_back, translation, flags=re.IGNORECASE)
    return translation


def _fill_gaps(
    translation: str,
    language: str,
    known: Callable[[str], bool],
    log_probs: Callable[[tuple[str, ...]], Sequence[float]],
) -> str:
    """Put the likeliest letter in each gap. `log_probs` scores texts as the translation."""
    translation = re.sub(f"{GAP}+", GAP, translation)
    for _ in range(min(translation.count(GAP), _MAX_GAPS)):
        before, _, after = translation.partition(GAP)
        options = _letters_between(before, after, language, known)
        # The next few words settle it, and the rest would only take time.
        near = " ".join(after.split(" ")[:3])
        scores = log_probs(tuple(before + spelling + near for spelling in options))
        translation = before + list(options.values())[scores.index(max(scores))] + after
    return translation


def _letters_between(
    before: str, after: str, language: str, known: Callable[[str], bool]
) -> dict[str, str]:
    """What the gap may stand for, by its nearest spelling."""
    letters = _OWN_LETTERS.get(language, _OTHER_LETTERS)
    capitals = letters.replace("ß", "").upper()
    if language == "fr" and before.endswith(tuple("aou")):
        # A model that never saw Noël has no view on it, and the rule is simple.
        letters = "ë" if re.match(r"l|[ns]?(?!\w)", after) and not before.endswith("ma") else "ï"
    elif re.search(r"[A-Z]{2}$", before) or (before[-1:].isupper() and after[:1].isupper()):
        letters = capitals
    elif not before[-1:].isalpha():
        letters = capitals if _SENTENCE_OPENING.search(before) else letters + capitals
    options: dict[str, str] = {}
    for letter in letters:
        if not known(letter) and (spelling := _nearest_spelling(letter, known)):
            options.setdefault(spelling, letter)
    if not (before[-1:].isalpha() or after[:1].isalpha()):
        options["'"] = "'"
    return options or {GAP: GAP}


def _standardise_spelling(translation: str, language: str, source: str) -> str:
    """Undo the makeshift spellings, learned from keyboards that lack a letter."""
    if language == "ro":
        return translation.translate(_ROMANIAN_COMMAS)

    def ligated(word: re.Match[str]) -> str:
        if word[0] in source:
            return word[0]
        return _FRENCH_LIGATURE.sub(lambda found: "Œ" if found[1] == "O" else "œ", word[0])

    return _WORD.sub(ligated, translation) if language == "fr" else translation
