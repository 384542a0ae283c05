"""The tokenizers of pretrained translators: SentencePiece, and Moses with byte-pair encoding.

A vocabulary can lack a character, as T5's lacks Ä, œ and 。. Each is read as its nearest spelling.
"""

import io
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import cache
from itertools import pairwise

from sentencepiece import SentencePieceProcessor

from seqstudio.core.errors import ModelFileError
from seqstudio.data.languages import base_code
from seqstudio.models.ctranslate import Tokens

GAP = "\ufffd"
"""Stands in a translation where the model wrote its unknown token."""

_UNKNOWN = "<unk>"
_WITHOUT_A_BASE = dict(
    zip(
        "œæøłđðþıßħŋ",
        ("oe", "ae", "o", "l", "d", "d", "th", "i", "ss", "h", "ng"),
        strict=True,
    )
)
# OPUS-MT's training text had its punctuation made Western. Persian is typed on Arabic keyboards.
_EQUIVALENTS = dict(
    zip("。、《》「」『』【】〈〉،؛؟يیكک\u200c", '.,""""""[]<>,;?یيکك ', strict=True)
)
# Normalising these changes the meaning: 10² becomes 102, and it´s two words.
_CHANGED_BY_NORMALISING = ("No", "Sk", "So")
_BPE_CODES = re.compile(r"(#version: 0\.[12]\n)?+([^ \n]+ [^ \n]+ ?\n)++")


class Tokenizer(ABC):
    """One side's way between text and the tokens in a model's `vocabulary`."""

    def __init__(self, vocabulary: Collection[str]) -> None:
        self._vocabulary = frozenset(vocabulary)
        self.knows: Callable[[str], bool] = cache(self._knows)

    def encode(self, text: str) -> Tokens:
        return self._split(respell(text, self.knows))

    def decode(self, tokens: Tokens) -> str:
        text = self._join([GAP if token == _UNKNOWN else token for token in tokens])
        return " ".join(text.split())

    def can_spell(self, text: str) -> bool:
        """Whether the model has tokens for the text, as it is written."""
        return self._vocabulary.issuperset(self._split(text))

    @abstractmethod
    def surfaces(self, tokens: Tokens) -> list[str]:
        """Each token's own text, with a space before one that opens a word."""

    @abstractmethod
    def _knows(self, character: str) -> bool: ...

    @abstractmethod
    def _split(self, text: str) -> Tokens: ...

    @abstractmethod
    def _join(self, tokens: Tokens) -> str: ...


class SentencePieceTokenizer(Tokenizer):
    """A SentencePiece model. With no `vocabulary`, the network has exactly its pieces."""

    def __init__(self, content: bytes, vocabulary: Collection[str] = ()) -> None:
        try:
            self._processor = SentencePieceProcessor(model_proto=content)
            self.pieces: Tokens = self._processor.id_to_piece(list(range(len(self._processor))))
        except (RuntimeError, UnicodeDecodeError) as error:
            raise ModelFileError("its SentencePiece file cannot be read") from error
        if not self.pieces:
            raise ModelFileError("its SentencePiece file is empty")
        super().__init__(vocabulary or self.pieces)

    def surfaces(self, tokens: Tokens) -> list[str]:
        return [token.replace("▁", " ").replace(_UNKNOWN, GAP) for token in tokens]

    def _knows(self, character: str) -> bool:
        """It knows what it normalises, as ？ to ?, since its training text went the same way."""
        pieces, category = self._split(character), unicodedata.category(character)
        if not pieces:
            return category[0] in "CZ"
        read = self._join(pieces).strip()
        if category in _CHANGED_BY_NORMALISING and read != character:
            return False
        return self._vocabulary.issuperset(pieces) or self._vocabulary.issuperset(read)

    def _split(self, text: str) -> Tokens:
        return list(self._processor.encode(text, out_type=str))

    def _join(self, tokens: Tokens) -> str:
        # The library leaves the space mark in pieces that only the other side's vocabulary has.
        return str(self._processor.decode_pieces(tokens)).replace("▁", " ")


class MosesTokenizer(Tokenizer):
    """Moses' punctuation and word rules, and then subword-nmt's merges."""

    def __init__(self, codes: bytes, vocabulary: Collection[str], language: str) -> None:
        import sacremoses
        from subword_nmt.apply_bpe import BPE

        super().__init__(vocabulary)
        merges = codes.decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip("\n") + "\n"
        # The library ends the process at a malformed line.
        if not _BPE_CODES.fullmatch(merges):
            raise ModelFileError("its list of word parts (BPE codes) cannot be read")
        # Given the vocabulary, it undoes a merge that the network has no token for.
        self._merges = BPE(io.StringIO(merges), vocab=self._vocabulary)
        self._alphabet = frozenset("".join(vocabulary))
        self._normaliser = sacremoses.MosesPunctNormalizer(base_code(language))
        self._splitter = sacremoses.MosesTokenizer(base_code(language))
        self._joiner = sacremoses.MosesDetokenizer(base_code(language))

    def surfaces(self, tokens: Tokens) -> list[str]:
        return [
            ("" if before.endswith("@@") else " ") + self.decode([token])
            for before, token in pairwise(["", *tokens])
        ]

    def _knows(self, character: str) -> bool:
        return self._alphabet.issuperset("".join(self._words(character)))

    def _split(self, text: str) -> Tokens:
        return list(self._merges.segment_tokens(self._words(text)))

    def _join(self, tokens: Tokens) -> str:
        return str(self._joiner.detokenize(re.sub("@@( |$)", "", " ".join(tokens)).split()))

    def _words(self, text: str) -> Tokens:
        # A model with this token, as OPUS-MT's have, was trained on words cut at their hyphens.
        at_hyphens = "@-@" in self._vocabulary
        plain = self._normaliser.normalize(text)
        return list(self._splitter.tokenize(plain, aggressive_dash_splits=at_hyphens))


def nearest_spelling(character: str, known: Callable[[str], bool]) -> str | None:
    """The character in ones that are known, or None if it has no such spelling."""
    category, lower = unicodedata.category(character), character.lower()
    spellings = [character, _EQUIVALENTS.get(character, character), lower]
    if category not in _CHANGED_BY_NORMALISING:
        spellings.append(unicodedata.normalize("NFKC", character))
    bare = _WITHOUT_A_BASE.get(lower) or unicodedata.normalize("NFD", lower)[0]
    # In other scripts a mark makes another letter, as が is to か.
    if character.isalpha() and bare.isascii():
        spellings.append(bare.capitalize() if character.isupper() else bare)
    if category == "Cf":  # It has no shape, as the marks of direction have none.
        spellings.append("")
    return next((each for each in spellings if all(map(known, each))), None)


def respell(text: str, known: Callable[[str], bool]) -> str:
    """The text with each unknown character in its nearest spelling, where it has one."""
    spellings = {c: nearest_spelling(c, known) for c in set(text) if not known(c)}
    return text.translate({ord(c): each for c, each in spellings.items() if each is not None})
