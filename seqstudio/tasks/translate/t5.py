"""The T5 models, converted for CTranslate2 when they are first used."""

from functools import cache, partial
from pathlib import Path

from filelock import FileLock

from seqstudio.core.jobs import Monitor
from seqstudio.core.languages import language_name
from seqstudio.core.paths import stored
from seqstudio.library.catalogue import ReadyMethod
from seqstudio.library.resident import Resident
from seqstudio.library.store import new_folder
from seqstudio.nn.runtime import Runtime
from seqstudio.tasks.translate.engine import Engine
from seqstudio.tasks.translate.method import TranslationMethod
from seqstudio.tasks.translate.pretrained import PretrainedEngine, Speller
from seqstudio.tasks.translate.routes import plan
from seqstudio.tasks.translate.settings import Framing


class T5(TranslationMethod):
    def __init__(self, method: ReadyMethod) -> None:
        self._name = method.name
        converted = f"{method.name}-{method.downloads[0].sha256[:12]}"
        self.resident = Resident(partial(_load, converted), *method.downloads)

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


def _load(name: str, weights: Path, vocabulary: Path) -> tuple[Runtime, Speller]:
    speller, folder = Speller(vocabulary), stored("cache", "converted") / name
    with FileLock(stored("locks") / f".{name}.lock"):
        if not folder.exists():
            from seqstudio.nn.conversion import t5_spec

            tokens = speller.pieces.id_to_piece(list(range(len(speller.pieces))))
            with new_folder(folder) as scratch:
                t5_spec(weights, tokens).save(str(scratch))
    return Runtime(folder), speller
