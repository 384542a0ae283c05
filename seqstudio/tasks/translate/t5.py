"""The T5 models, converted for CTranslate2 when they are first used."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seqstudio.core.cache import cached
from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import language_name
from seqstudio.models.ctranslate import Runtime
from seqstudio.models.downloads import Download
from seqstudio.tasks.translate.engine import Engine
from seqstudio.tasks.translate.method import TranslationMethod
from seqstudio.tasks.translate.pretrained import PretrainedEngine, Speller
from seqstudio.tasks.translate.routes import plan
from seqstudio.tasks.translate.settings import Framing


class T5(TranslationMethod):
    def __init__(self, name: str, files: Sequence[Download], monitor: Monitor) -> None:
        self._name = name
        self._loaded = _load(files[0], files[0].path, files[1].path)

    def engine(self, source: str, target: str, monitor: Monitor) -> Engine:
        [leg] = plan(source, target, self._name).legs
        return framed(*self._loaded, leg.source, leg.target)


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
        from seqstudio.models.conversion import t5_spec

        return t5_spec(weights, speller.pieces.id_to_piece(list(range(len(speller.pieces)))))

    return Runtime(
        cached(("converted", download.sha256), lambda new: spec().save(str(new)))
    ), speller
