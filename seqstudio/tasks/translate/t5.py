"""The T5 models, converted for CTranslate2 when they are first used."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from seqstudio.core.jobs import Monitor
from seqstudio.core.languages import language_name
from seqstudio.library.catalogue import ReadyMethod
from seqstudio.library.converted import converted
from seqstudio.library.downloads import Download
from seqstudio.library.resident import Resident
from seqstudio.nn.runtime import Runtime
from seqstudio.tasks.translate.engine import Engine
from seqstudio.tasks.translate.method import TranslationMethod
from seqstudio.tasks.translate.pretrained import PretrainedEngine, Speller
from seqstudio.tasks.translate.routes import plan
from seqstudio.tasks.translate.settings import Framing


class T5(TranslationMethod):
    def __init__(self, method: ReadyMethod) -> None:
        self._name = method.name
        self.resident = Resident(partial(_load, method.downloads[0]), *method.downloads)

    def engine(self, source: str, target: str, monitor: Monitor) -> Engine:
        [leg] = plan(source, target, self._name).legs
        return framed(*self.resident.get(monitor), leg.source, leg.target)


t5_for = cache(T5)


def framed(runtime: Runtime, speller: Speller, source: str, target: str) -> Engine:
    order = f"translate {language_name(source)} to {language_name(target)}:"
    frame = Framing(
        source_language=source,
        target_language=target,
        source_prefix=tuple(speller.encode(order)),
        source_suffix=("</s>",),
    )
    return PretrainedEngine(runtime, speller, speller, frame)


def _load(download: Download, weights: Path, vocabulary: Path) -> tuple[Runtime, Speller]:
    speller = Speller(vocabulary)

    def spec() -> Any:
        from seqstudio.nn.conversion import t5_spec

        return t5_spec(weights, speller.pieces.id_to_piece(list(range(len(speller.pieces)))))

    return Runtime(converted(download, spec)), speller
