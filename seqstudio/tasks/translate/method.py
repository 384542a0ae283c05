"""Any translation model, behind the task contract."""

from abc import abstractmethod

from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Method, Scores
from seqstudio.readers.pairs import Pairs
from seqstudio.tasks.translate.engine import Engine
from seqstudio.tasks.translate.scoring import score
from seqstudio.tasks.translate.settings import TranslateRequest
from seqstudio.tasks.translate.translator import Translator


class TranslationMethod(Method[Pairs]):
    @abstractmethod
    def engine(self, source: str, target: str, monitor: Monitor) -> Engine:
        """The languages matter only to a model that serves several pairs."""

    def translator(self, source: str, target: str, monitor: Monitor) -> Translator:
        return Translator([self.engine(source, target, monitor)])

    def apply(self, request: TranslateRequest, monitor: Monitor) -> str:
        engine = self.engine(request.source_language, request.target_language, monitor)
        return Translator([engine], request.beam).translate(request.text, monitor)

    def evaluate(self, data: Pairs, monitor: Monitor) -> Scores:
        return score(self.translator(*data.languages, monitor), data, monitor)


class OneWay(TranslationMethod):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def engine(self, source: str, target: str, monitor: Monitor) -> Engine:
        return self._engine
