"""What every text model does with the pieces that it writes."""

from abc import abstractmethod
from collections.abc import Generator
from contextlib import closing

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.core.task import Method
from seqstudio.readers.corpus import Corpus
from seqstudio.tasks.generate.settings import GenerateRequest


class Writer(Method[Corpus]):
    @abstractmethod
    def pieces(self, request: GenerateRequest, monitor: Monitor) -> Generator[str, None, None]:
        """The text of each of `request.length` tokens."""

    def apply(self, request: GenerateRequest, monitor: Monitor) -> str:
        """The seed as typed and its continuation, which is also reported as it comes."""
        stop, written, held = request.stop.replace("\\n", "\n"), [request.seed], ""

        def release(text: str) -> None:
            if text:
                written.append(text)
                monitor.report(Partial(text))

        with closing(self.pieces(request, monitor)) as pieces:
            for piece in pieces:
                held += piece
                if stop and stop in held:
                    held = held.partition(stop)[0]
                    break
                # What may turn out to open the stop string is held back.
                safe = max(len(held) - max(len(stop) - 1, 0), 0)
                release(held[:safe])
                held = held[safe:]
        release(held)
        return "".join(written)
