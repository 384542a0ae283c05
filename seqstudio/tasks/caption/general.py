"""The general captioners: the ready SmolVLMs, and any other checkpoint of that family."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Progress
from seqstudio.core.wording import file_size
from seqstudio.data.files import require_memory
from seqstudio.models import archive, naming, pinned, store
from seqstudio.models.checkpoint import (
    CONFIG_FILE,
    INDEX_FILE,
    PREPROCESSOR_FILE,
    Checkpoint,
    checkpoint_in,
    read_json,
    stated_licence,
)
from seqstudio.models.smolvlm_config import MODEL_TYPES, SmolVlmConfig
from seqstudio.models.spec import ModelSpec, deferred

if TYPE_CHECKING:
    from seqstudio.tasks.caption.captioner import Captioner

_REVISION = "3"
"""Raise it when the graphs, prompts or doubts change, so that stored captions are made again."""
_CHUNK_BYTES = 1 << 22


def _spec(checkpoint: Checkpoint, name: str, about: str) -> ModelSpec["Captioner"]:
    return ModelSpec(
        name=name,
        task="caption",
        title=checkpoint.name,
        about=about,
        files=checkpoint.downloads,
        capabilities=frozenset({"style"}),
        memory=SmolVlmConfig.of(checkpoint).memory,
        revision=_REVISION,
        load=deferred(
            "seqstudio.tasks.caption.prompted:PromptedCaptioner",
            "seqstudio.models.smolvlm:SmolVlm",
            checkpoint,
        ),
    )


def checkpoint_spec(checkpoint: Checkpoint) -> ModelSpec["Captioner"]:
    """The captioner of a checkpoint that the user chose, or a refusal of its config."""
    spec = _spec(checkpoint, checkpoint.name, "")

    def load(monitor: Monitor) -> "Captioner":
        require_memory(checkpoint.name, spec.memory)
        return spec.load(monitor)

    about = f"A SmolVLM captioner. It needs about {file_size(spec.memory)} of memory."
    return replace(spec, about=about, load=load, revision=f"{_REVISION} {checkpoint.fingerprint}")


def is_imported(model: store.StoredModel) -> bool:
    """Whether a stored captioner is a checkpoint, and not one of VGG's decoders."""
    return (model.folder / CONFIG_FILE).is_file()


def imported_spec(model: store.StoredModel) -> ModelSpec["Captioner"]:
    """The captioner of the checkpoint in a stored model's folder."""
    return checkpoint_spec(checkpoint_in(model.folder, MODEL_TYPES, model.name))


def stored_spec(model: store.StoredModel, plain: ModelSpec["Captioner"]) -> ModelSpec["Captioner"]:
    """An imported checkpoint's spec, from the one that every stored model has."""
    own, revision = imported_spec(model), f"{_REVISION} {plain.revision}"
    return replace(plain, capabilities=own.capabilities, memory=own.memory, revision=revision)


def import_checkpoint(
    path: Path, choose_name: Callable[[str], str], monitor: Monitor
) -> str | None:
    """Copy a checkpoint's folder into the library, if it works, and return its name there.

    Its weights may stand for the folder. It returns None for what does not look at photos.
    """
    source = path.parent if path.suffix == ".safetensors" else path
    if "vision_config" not in read_json(source / CONFIG_FILE, source.name):
        return None
    checkpoint = checkpoint_in(source, MODEL_TYPES)
    about, licence = checkpoint_spec(checkpoint).about, stated_licence(source)
    configs = (source / name for name in (CONFIG_FILE, PREPROCESSOR_FILE, INDEX_FILE))
    files = [*checkpoint.paths, *filter(Path.is_file, configs)]
    if (size := sum(file.stat().st_size for file in files)) > archive.MAX_UNPACKED_BYTES:
        raise UserError(
            f"“{checkpoint.name}” takes {file_size(size)}, and the limit for an import is 4 GB. "
            "Add it by its name on Hugging Face, or give its folder to “caption --model”."
        )
    name = choose_name(checkpoint.name)
    with naming.reserved(name) as folder, store.new_folder(folder) as scratch:
        card = store.Card(
            task="caption",
            settings={},
            scores={},
            about=store.About(
                description=about,
                data=f"Imported from {checkpoint.name}, and trained elsewhere.",
                terms=f"The “{licence}” licence." if licence else "As its makers give them.",
            ),
            checksums={file.name: _copy(file, scratch, monitor) for file in files},
        )
        (scratch / store.CARD_FILE).write_bytes(card.to_bytes())
        imported_spec(store.StoredModel(name, scratch)).load(monitor)
    return name


def _copy(file: Path, folder: Path, monitor: Monitor) -> str:
    """Copy a file into a folder, and return its SHA-256."""
    monitor.phase(f"Copying {file.name}")
    digest, size = hashlib.sha256(), file.stat().st_size
    with file.open("rb") as source, (folder / file.name).open("wb") as copy:
        while chunk := source.read(_CHUNK_BYTES):
            monitor.check()
            digest.update(chunk)
            copy.write(chunk)
            if size > _CHUNK_BYTES:
                monitor.report(Progress(source.tell() / size))
    return digest.hexdigest()


SMOLVLM = _spec(
    pinned.SMOLVLM_CHECKPOINT,
    "smolvlm",
    "SmolVLM knows most everyday subjects. It can still invent details.",
)
SMOLVLM_500M = _spec(
    pinned.SMOLVLM_500M_CHECKPOINT,
    "smolvlm-500m",
    "A larger SmolVLM, which knows more subjects and is slower. It can still invent details.",
)
