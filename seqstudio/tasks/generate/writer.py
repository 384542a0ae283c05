"""What every text model does with the pieces that it writes."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.corpus import Corpus
from seqstudio.models.spec import Model
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.tasks.generate.units import ENDINGS, opening_words


class Writer(Model[Any, Any]):
    unit = "text"

    @abstractmethod
    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        """The text of each of `request.length` tokens."""

    def predict(self, request: GenerateRequest, monitor: Monitor) -> str:
        """The seed as typed and its continuation, which is also reported as it comes."""
        written = [request.seed]
        with closing(self.pieces(request, monitor)) as pieces:
            ended = _examples(pieces, ENDINGS[self.unit], request.examples, monitor)
            for text in filter(None, _until(ended, request.stop.replace("\\n", "\n"))):
                written.append(text)
                monitor.report(Partial(text))
        return "".join(written)

    def sampler(self, held_out: Corpus, length: int) -> Callable[[Monitor], str]:
        """What the dock shows as it learns: always the same seed and the same draws."""
        seed = opening_words(held_out, self.unit)
        request = GenerateRequest(seed=seed, length=length, examples=8, random_seed=0)
        return partial(self.predict, request)


def _examples(pieces: Iterable[str], ending: str, count: int, monitor: Monitor) -> Iterator[str]:
    """An ending counts once something has been written, so that Continue starts a new example."""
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
