"""The interface of every language model, its results, and where the text that it writes ends."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.corpus import Corpus
from seqstudio.models.spec import Model
from seqstudio.tasks.generate.settings import GenerateRequest

if TYPE_CHECKING:
    from seqstudio.tasks.generate.copies import Runs

INSPECTED_CHARACTERS = 3000
"""Probabilities are given for this much of the end of a text."""
ENDINGS = {"text": "", "line": "\n", "block": "\n\n", "file": "\n\n\n"}
"""What a model learns to write after each example, by the unit of its examples."""
# Capabilities. Every stored model has the first, and can also be asked to `inspect` a text.
WRITES_TEXT, WRITES_EXAMPLES = "writes-text", "writes-examples"


class Token(NamedTuple):
    """A token's place in a text, and the probability that the model gave it."""

    start: int
    end: int
    probability: float


class Insight(NamedTuple):
    """How likely a text's tokens are, and what it copies from the model's corpus."""

    tokens: Sequence[Token]
    copied: Sequence[tuple[int, int]]
    """Spans that are in the corpus word for word."""
    knows_corpus: bool = True
    """Whether `copied` covers all the text that the model learned from. An export leaves it out."""


class NextToken(NamedTuple):
    """A token that could come next."""

    text: str
    probability: float


class LanguageModel(Model[GenerateRequest, str]):
    """A model that continues a text."""

    unit: str
    runs: "Runs"
    """What it knows of its corpus."""

    @abstractmethod
    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        """The text of each of `request.length` tokens."""

    @abstractmethod
    def next_tokens(self, text: str, count: int, monitor: Monitor) -> list[NextToken]:
        """The `count` tokens that are likeliest to follow `text`."""

    @abstractmethod
    def inspect(self, text: str, with_tokens: bool, monitor: Monitor) -> Insight:
        """What `text` copies from the corpus and, `with_tokens`, how likely its tokens are."""

    def predict(self, request: GenerateRequest, monitor: Monitor) -> str:
        """The seed as typed and its continuation, which is also reported as it comes."""
        written = [request.seed]
        with closing(self.pieces(request, monitor)) as pieces:
            ended = _first_examples(pieces, ENDINGS[self.unit], request.examples, monitor)
            for text in filter(None, _until(ended, request.stop.replace("\\n", "\n"))):
                written.append(text)
                monitor.report(Partial(text))
        return "".join(written)


def target_texts(corpus: Corpus, unit: str) -> list[str]:
    """Pieces to tokenise one by one. Joined, they are the text that a model is to predict."""
    from seqstudio.models.vocabulary import passages

    if unit == "text":
        return passages(corpus.text)
    return [example + ENDINGS[unit] for example in corpus.examples(unit)]


def prefix_of(unit: str) -> str:
    """What a model reads before a text, as if an earlier one had just ended."""
    return ENDINGS[unit] or "\n"


def _first_examples(
    pieces: Iterable[str], ending: str, count: int, monitor: Monitor
) -> Iterator[str]:
    """The pieces up to the end of `count` examples. An ending counts only after some text."""
    breaks, begun = "", False
    for piece in pieces:
        ready = ""
        for letter in piece:
            if not (ending and begun and letter == "\n"):
                ready, breaks = ready + breaks + letter, ""
                begun = begun or not letter.isspace()
            elif (breaks := breaks + letter) == ending:
                count, begun = count - 1, False
                if not count:
                    yield ready
                    return
        yield ready
    if ending:
        monitor.notice("The length ran out before the last example ended. Raise it to get more.")
    yield breaks


def _until(pieces: Iterable[str], stop: str) -> Iterator[str]:
    """The pieces up to `stop`."""
    held = ""
    for piece in pieces:
        held += piece
        if stop and stop in held:
            held = held.partition(stop)[0]
            break
        # What may turn out to open the stop string is held back.
        safe = max(len(held) - max(len(stop) - 1, 0), 0)
        yield held[:safe]
        held = held[safe:]
    yield held
