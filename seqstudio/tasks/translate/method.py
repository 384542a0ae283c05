"""Any translation model, behind the task contract."""

from abc import abstractmethod
from typing import Any

from seqstudio.core.jobs import Monitor
from seqstudio.data.pairs import Pairs
from seqstudio.models.spec import Evaluation, Model
from seqstudio.tasks.translate.engine import Engine
from seqstudio.tasks.translate.scoring import score
from seqstudio.tasks.translate.settings import TranslateRequest
from seqstudio.tasks.translate.translator import Translator


class TranslationMethod(Model[Any, Any]):
    @abstractmethod
    def engine(self, source: str, target: str, monitor: Monitor) -> Engine:
        """The languages matter only to a model that serves several pairs."""

    def translator(self, source: str, target: str, monitor: Monitor) -> Translator:
        return Translator([self.engine(source, target, monitor)])

    def predict(self, request: TranslateRequest, monitor: Monitor) -> str:
        engine = self.engine(request.source_language, request.target_language, monitor)
        return Translator([engine], request.beam).translate(request.text, monitor)

    def evaluate(self, data: Pairs, monitor: Monitor) -> Evaluation:
        return Evaluation(score(self.translator(*data.languages, monitor), data, monitor))


class OneWay(TranslationMethod):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def engine(self, source: str, target: str, monitor: Monitor) -> Engine:
        return self._engine
