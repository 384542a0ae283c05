"""The ready translators that can be downloaded: Mozilla's, and Google's T5 models."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, direction
from seqstudio.models import mozilla, pinned
from seqstudio.models.downloads import Download
from seqstudio.models.mozilla_registry import directions_in
from seqstudio.models.registry import models_for
from seqstudio.models.spec import ModelFamily, ModelSpec

if TYPE_CHECKING:
    from seqstudio.tasks.translate.translator import TranslationModel

# What one of Mozilla's models holds when loaded, for each byte that is downloaded.
_MEMORY_PER_BYTE = 4


def _t5(
    name: str, about: str, files: Sequence[Download], pairs: Sequence[Pair], memory: int
) -> ModelSpec["TranslationModel"]:
    def load(_monitor: Monitor) -> "TranslationModel":
        from seqstudio.models.t5 import load_t5
        from seqstudio.tasks.translate.translator import TranslationModel

        return TranslationModel(name, load_t5(files, pairs))

    return ModelSpec(
        name=name,
        task="translate",
        about=about,
        files=files,
        language_pairs=pairs,
        memory=memory,
        load=load,
    )


T5_MODELS = (
    _t5(
        "flan-t5-base",
        "A general model by Google. It knows the words of the news, and is slow. It can "
        "change the meaning, and leave a single word untranslated.",
        pinned.FLAN_T5_BASE,
        [(source, "en") for source in ("de", "fr", "es", "pt", "it", "ro")],
        memory=350_000_000,
    ),
    _t5(
        "t5-small",
        "A small model by Google, trained on news and parliamentary speech. It can be too "
        "literal with idioms and chat.",
        pinned.T5_SMALL,
        [("en", target) for target in ("de", "fr", "ro")],
        memory=120_000_000,
    ),
)


def mozilla_spec(languages: Pair) -> ModelSpec["TranslationModel"]:
    """The ready model for a direction, whether or not it is on disk or known to be released."""
    download = mozilla.download_of(languages)

    def load(_monitor: Monitor) -> "TranslationModel":
        from seqstudio.tasks.translate.translator import TranslationModel

        return TranslationModel(download.title, [mozilla.open_folder(download.path, languages)])

    return ModelSpec(
        name=download.title,
        task="translate",
        about=f"Mozilla’s model for {direction(*languages)}, with which Firefox translates.",
        files=(download,),
        language_pairs=[languages],
        memory=_MEMORY_PER_BYTE * download.size,
        load=load,
    )


def mozilla_for(source: str, target: str) -> ModelSpec[Any] | None:
    """Mozilla's model for a direction: one that is on disk, or else the one to download."""
    for spec in models_for("translate"):
        if (source, target) in spec.language_pairs and mozilla.marian_files(spec):
            return spec
    is_released = (source, target) in mozilla.released_directions()
    return mozilla_spec((source, target)) if is_released else None


def _mozilla_named(name: str) -> ModelSpec[Any] | None:
    family, _, key = name.partition("-")
    found = directions_in(key.replace("zh-hant", "zh_hant")) if family == "mozilla" else []
    return mozilla_spec(found[0]) if len(found) == 1 and found[0].count("en") == 1 else None


MOZILLA = ModelFamily(
    pattern="mozilla-XX-YY",
    present=lambda: list(map(mozilla_spec, mozilla.directions_begun())),
    listed=lambda: list(map(mozilla_spec, mozilla.released_directions())),
    named=_mozilla_named,
)
