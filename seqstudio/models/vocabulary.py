"""Text to token numbers and back: characters, words or word pieces, in one JSON format."""

import json
import math
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Self

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from seqstudio.core.errors import ModelFileError
from seqstudio.core.jobs import Monitor

PAD, UNKNOWN, START, END = range(4)
TOKENIZER_FILE = "tokenizer.json"

Kind = Literal["character", "word", "subword"]

_SPECIALS = ["<pad>", "<unknown>", "<start>", "<end>"]
# A token owns the space before it, so joining tokens gives back the text exactly.
_PIECE = r" ?[\p{L}\p{M}]{1,40}| ?\p{N}{1,40}| ?\S|\s"
# Word counts have settled long before this; more would only make Stop wait.
_SAMPLE_CHARACTERS = 8_000_000
_CHUNK_TEXTS = 1024


class Vocabulary:
    """A tokenizer of characters, words or word pieces, whose tokens join to give the text back."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.encode_special_tokens = True  # A typed "<end>" is text.
        self._tokenizer = tokenizer
        numbers = tokenizer.get_vocab()
        self.pieces = [
            "" if piece in _SPECIALS else piece
            for piece in sorted(numbers, key=numbers.__getitem__)
        ]
        self._known = frozenset(self.pieces)

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            return cls(Tokenizer.from_str(text))
        except Exception as error:  # The library raises no narrower class.
            raise ModelFileError("the tokenizer cannot be read") from error

    @classmethod
    def fit(
        cls, texts: Sequence[str], kind: Kind, size: int, monitor: Monitor, letters: str = ""
    ) -> Self:
        """Learn from `texts`. Every character in them, and in `letters`, gets a token."""
        alphabet = set(letters)
        for chunk in monitor.track(_chunks(texts), "Building the vocabulary"):
            alphabet.update("".join(chunk))
        sample = _sample(texts)
        if kind == "subword":
            tokenizer = _tokenizer(models.BPE(unk_token=_SPECIALS[UNKNOWN]))
            trainer = trainers.BpeTrainer(
                vocab_size=size,
                min_frequency=2,
                special_tokens=_SPECIALS,
                initial_alphabet=sorted(alphabet),
                show_progress=False,
            )
            monitor.wait_for(lambda: tokenizer.train_from_iterator(sample, trainer))
            return cls(tokenizer)
        pieces = [*_SPECIALS, *sorted(alphabet)]
        if kind == "word":
            pieces += _common_words(sample, size - len(pieces), monitor)
        # With no merges, a word outside the vocabulary is spelled out: nothing is "unknown".
        numbers = {piece: number for number, piece in enumerate(pieces)}
        return cls(
            _tokenizer(models.BPE(numbers, [], unk_token=_SPECIALS[UNKNOWN], ignore_merges=True))
        )

    def extended(self, texts: Sequence[str], most: int, monitor: Monitor) -> Self:
        """With the letters of `texts` that it lacks, and up to `most` of their common words.

        Every earlier token keeps its number.
        """
        content = json.loads(self.to_json())
        letters = self.unseen("".join(texts))
        sample = [unicodedata.normalize("NFC", text) for text in _sample(texts)]
        common = _common_words(sample, 2**31, monitor) if most else []
        words = [word for word in common if word not in self._known][:most]
        added = {piece: number for number, piece in enumerate(letters + words, start=len(self))}
        content["model"]["vocab"] |= added
        content["model"]["ignore_merges"] |= bool(words)
        return self.from_json(json.dumps(content))

    def __len__(self) -> int:
        return len(self.pieces)

    def to_json(self) -> str:
        return str(self._tokenizer.to_str())

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text.encode(errors="replace").decode()).ids)

    def spans(self, text: str) -> list[tuple[int, int, int]]:
        """Each known token, with where it starts and ends in `text`."""
        encoded = self._tokenizer.encode(text.encode(errors="replace").decode())
        found = zip(encoded.ids, encoded.offsets, strict=True)
        return [(token, start, end) for token, (start, end) in found if token != UNKNOWN]

    def encode_all(self, texts: Sequence[str], monitor: Monitor) -> Iterator[list[int]]:
        for chunk in monitor.track(_chunks(texts), "Turning text into tokens"):
            yield from (encoded.ids for encoded in self._tokenizer.encode_batch_fast(chunk))

    def decode(self, tokens: Iterable[int]) -> str:
        return "".join(self.pieces[token] for token in tokens)

    def by_use(self) -> list[int]:
        """The tokens, commonest first. A piece that is only a step to longer ones is rare.

        Counts are not stored. Merges are in order of count, so Zipf's law estimates them.
        """
        merges = json.loads(self.to_json())["model"]["merges"]
        made = {left + right: (rank + 10) ** -1.2 for rank, (left, right) in enumerate(merges)}
        left_over = dict(made)
        for left, right in merges:
            for part in {left, right} & made.keys():
                left_over[part] -= made[left + right]
        tokens = (token for token, piece in enumerate(self.pieces) if piece)
        return sorted(tokens, key=lambda token: -left_over.get(self.pieces[token], 0))

    def unseen(self, text: str) -> list[str]:
        """The characters of `text` that the training data never held."""
        letters = dict.fromkeys(unicodedata.normalize("NFC", text))
        return [letter for letter in letters if letter not in self._known]


def _tokenizer(model: models.BPE) -> Tokenizer:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_PIECE), "isolated")
    tokenizer.decoder = decoders.Fuse()
    return tokenizer


def _sample(texts: Sequence[str]) -> list[str]:
    # Drawn at random: every second text would be one language of a set of pairs.
    share = min(1.0, _SAMPLE_CHARACTERS / max(1, sum(map(len, texts))))
    return random.Random(0).sample(texts, math.ceil(len(texts) * share))


def _common_words(texts: Sequence[str], most: int, monitor: Monitor) -> list[str]:
    splitter = pre_tokenizers.Split(Regex(_PIECE), "isolated")
    counts: Counter[str] = Counter()
    for text in monitor.track(texts, "Counting words"):
        counts.update(word for word, _span in splitter.pre_tokenize_str(text) if len(word) > 1)
    return [word for word, seen in counts.most_common(max(most, 0)) if seen > 1]


def _chunks(texts: Sequence[str]) -> list[Sequence[str]]:
    return [texts[start : start + _CHUNK_TEXTS] for start in range(0, len(texts), _CHUNK_TEXTS)]


def passages(text: str) -> list[str]:
    """Cut running text between tokens, into pieces short enough to tokenise one by one."""
    return re.findall(r".{1,400}[^\s]{0,400}", text, re.DOTALL)
