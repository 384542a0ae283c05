"""Converting OPUS-MT as it is downloaded: the hub's folder, or the project's own zip."""

import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml
from pydantic import ValidationError

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.data.files import require_memory
from seqstudio.data.translator_files import HUB_WEIGHTS, AnyPath, entries_of
from seqstudio.models import archive
from seqstudio.models.opus_mt import HubConfig, hub_spec, marian_spec, vocabulary_as_yaml
from seqstudio.models.subwords import SentencePieceTokenizer
from seqstudio.models.torch_checkpoint import torch_weights_in
from seqstudio.models.weights import safetensors_in
from seqstudio.tasks.translate.importers.package import Package, damaged_file, size_of

# The file, its arrays, their copies in float32, and the result.
_COPIES = 5


def convert_hub_model(package: Package, folder: Path) -> None:
    """Write a `MarianMTModel` into `folder` as a CTranslate2 model."""
    try:
        config = HubConfig.model_validate(package.json(package.require("config.json")))
    except ValidationError as error:
        raise damaged_file("config.json", "it does not give the network’s sizes") from error
    vocabularies = _hub_vocabularies(package)
    # A partial clone can have a pointer in place of one of the two.
    present = [file for name in HUB_WEIGHTS if (file := package.root / name).is_file()]
    whole = [file for file in present if 4 * size_of(file) > max(map(size_of, present))]
    file = [*whole, *present][0] if present else package.require(HUB_WEIGHTS[0])
    package.monitor.phase(f"Reading {file.name}")
    content = package.read(file, _COPIES)
    _save(package, folder, lambda: hub_spec(_weights(file.name, content), config, vocabularies))


def convert_marian_model(package: Package, folder: Path) -> None:
    """Write the model that decoder.yml names into `folder` as a CTranslate2 model."""
    try:
        decoder = yaml.safe_load(package.read(package.require("decoder.yml")))
        names = [str(name) for name in (decoder["models"][0], *decoder["vocabs"][:2])]
    except (yaml.YAMLError, LookupError, TypeError) as error:
        raise damaged_file("decoder.yml") from error
    weights, *vocabularies = (_named_file(package, name) for name in names)
    contents = [_marian_vocabulary(package, file) for file in vocabularies]
    package.monitor.phase(f"Reading {weights.name}")
    npz = package.read(weights, _COPIES)
    unpacked = _unpacked_size(weights.name, npz)
    archive.require_size(package.path, unpacked)
    require_memory(weights.name, _COPIES * unpacked)
    _save(package, folder, lambda: marian_spec(npz, contents))


def is_marian_model(root: AnyPath) -> bool:
    """Whether it is laid out as OPUS-MT's own zips are."""
    return any(each.name == "decoder.yml" or each.suffix == ".npz" for each in entries_of(root))


def _save(package: Package, folder: Path, convert: Callable[[], Any]) -> None:
    package.monitor.phase("Converting the model")
    package.monitor.wait_for(convert).save(str(folder))


def _weights(name: str, content: bytes) -> dict[str, np.ndarray]:
    try:
        if name.endswith(".bin"):
            return torch_weights_in(content)
        return safetensors_in(np.frombuffer(content, np.uint8))
    except ModelFileError as error:
        raise damaged_file(name, str(error)) from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged_file(name) from error


def _hub_vocabularies(package: Package) -> list[dict[str, int]]:
    """The number of each token, for the source and for the target."""
    separate = package.json(package.root / "tokenizer_config.json").get("separate_vocabs")
    separate = separate or (package.root / "target_vocab.json").is_file()
    names = ("vocab.json", "target_vocab.json" if separate else "vocab.json")
    found = [package.json(package.require(name)) for name in names]
    for name, numbers in zip(names, found, strict=True):
        if not all(isinstance(number, int) for number in numbers.values()):
            raise damaged_file(name)
    source, target = (
        SentencePieceTokenizer(package.read(package.require(f"{side}.spm"))).pieces
        for side in ("source", "target")
    )
    # Some models with two vocabularies, as opus-mt-tc-big-en-ko, were uploaded with the target's
    # alone. Each side's tokens are then numbered as in its SentencePiece file.
    is_targets = all(found[0].get(piece) == number for number, piece in enumerate(target))
    if is_targets and not separate and len(source) == len(target):
        added = {token: number for token, number in found[0].items() if number >= len(target)}
        found[0] = added | {piece: number for number, piece in enumerate(source)}
    return found


def _named_file(package: Package, name: str) -> AnyPath:
    """A file that decoder.yml names. One written on its makers' machine has their folders."""
    path = PureWindowsPath(name)  # This kind takes either slash.
    if not (package.root / path.name).is_file() and (path.anchor or ".." in path.parts):
        raise UserError(f"{package.name} was refused: it names a path outside its own folder.")
    return package.require(path.name)


def _marian_vocabulary(package: Package, file: AnyPath) -> bytes:
    content = package.read(file)
    if re.search(r"\.ya?ml$", file.name):
        return content
    if file.name.endswith(".spm"):
        content = "\n".join(SentencePieceTokenizer(content).pieces).encode()
    return vocabulary_as_yaml(content)


def _unpacked_size(name: str, npz: bytes) -> int:
    try:
        with zipfile.ZipFile(io.BytesIO(npz)) as zipped:
            return sum(entry.file_size for entry in zipped.infolist())
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise damaged_file(name) from error
