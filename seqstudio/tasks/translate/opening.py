"""From a route to a translator that is ready."""

from seqstudio.core.jobs import Monitor
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.translate.method import TranslationMethod
from seqstudio.tasks.translate.routes import Route
from seqstudio.tasks.translate.translator import Translator


def open_route(route: Route, beam: int, monitor: Monitor) -> Translator:
    engines = []
    for leg in route.legs:
        method = open_model(leg.model, get_task("translate"), monitor)
        assert isinstance(method, TranslationMethod)
        engines.append(method.engine(leg.source, leg.target, monitor))
    return Translator(engines, beam)
