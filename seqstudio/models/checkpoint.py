"""A pretrained model's files as `transformers` saves them: config, safetensors and tokenizer."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqstudio.core.cache import stamp
from seqstudio.core.errors import UserError
from seqstudio.core.wording import listed
from seqstudio.models.downloads import HubFile

if TYPE_CHECKING:
    import numpy as np
    from tokenizers import Tokenizer

CONFIG_FILE, PREPROCESSOR_FILE = "config.json", "preprocessor_config.json"
INDEX_FILE, TOKENIZER_FILE = "model.safetensors.index.json", "tokenizer.json"
WEIGHTS_FILE = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
MAX_JSON_BYTES = 5_000_000
UNKNOWN_TERMS = "on the terms that its makers give"

_ONE_FILE = "model.safetensors"
_LFS_START = b"version https://git-lfs"


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """A checkpoint's configs, and where its weights and tokenizer are. It holds no code."""

    name: str
    """Its hub name, or its folder's."""
    config: Mapping[str, Any]
    preprocessor: Mapping[str, Any] = field(default_factory=dict)
    downloads: Sequence[HubFile] = ()
    """If it is on the hub: the weights, and then the tokenizer."""
    local_files: Sequence[Path] = ()
    """The same, if it is in a folder."""

    @property
    def paths(self) -> Sequence[Path]:
        return self.local_files or [each.path for each in self.downloads]

    @property
    def fingerprint(self) -> str:
        """What changes with its content, and not when its folder is renamed."""
        files = [*map(stamp, self.local_files), *(each.fingerprint for each in self.downloads)]
        return json.dumps([self.config, self.preprocessor, files], sort_keys=True)

    def weights(self) -> dict[str, "np.ndarray"]:
        """The arrays of all its shards, mapped into memory."""
        from seqstudio.models.weights import map_safetensors

        weights: dict[str, np.ndarray] = {}
        for file in self.paths[:-1]:
            try:
                weights |= map_safetensors(file)
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                raise self._unreadable(file) from error
        return weights

    def tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        try:
            return Tokenizer.from_buffer(self.paths[-1].read_bytes())
        except ValueError as error:
            raise self._unreadable(self.paths[-1]) from error

    def _unreadable(self, file: Path) -> UserError:
        with file.open("rb") as opened:
            if opened.read(len(_LFS_START)) == _LFS_START:
                cause = f"its {file.name} is only Git LFS’s pointer to the real file"
                return unusable(self.name, cause, "Run “git lfs pull” in its folder.")
        return damaged(self.name, file.name)


def unusable(name: str, cause: str, way_out: str = "Choose another checkpoint.") -> UserError:
    """The refusal of a checkpoint."""
    return UserError(f"“{name}” cannot be used: {cause}. {way_out}")


def damaged(name: str, file: str) -> UserError:
    """The refusal of a checkpoint with a file that cannot be read."""
    return unusable(name, f"its {file} is damaged or cut short", "Download it again.")


def read_json(file: Path, name: str) -> dict[str, Any]:
    """One of the JSON files of the checkpoint called `name`. It is empty if there is none."""
    if not file.is_file():
        return {}
    try:
        content = json.loads(file.read_bytes()) if file.stat().st_size < MAX_JSON_BYTES else None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise damaged(name, file.name)
    return content


def require_type(name: str, config: Mapping[str, Any], types: Sequence[str]) -> None:
    """Refuse a checkpoint whose `model_type` is none of these."""
    if not config:
        raise unusable(name, f"it has no {CONFIG_FILE}", "Choose a Transformers checkpoint.")
    if (kind := config.get("model_type", "unnamed")) not in types:
        known = listed(f"“{each}”" for each in types)
        way_out = f"The types that work here are {known}."
        raise unusable(name, f"it is a checkpoint of the type “{kind}”", way_out)


def needed_files(
    name: str, present: Collection[str], read: Callable[[str], Mapping[str, Any]]
) -> list[str]:
    """The names of the weights, and then the tokenizer's. `read` parses a JSON file."""
    files = [_ONE_FILE]
    if _ONE_FILE not in present and INDEX_FILE in present:
        places = read(INDEX_FILE).get("weight_map")
        files = sorted(set(map(str, places.values()))) if isinstance(places, dict) else []
        if not (files and all(map(WEIGHTS_FILE.fullmatch, files))):
            raise damaged(name, INDEX_FILE)
    files.append(TOKENIZER_FILE)
    if absent := [file for file in files if file not in present]:
        way_out = "It needs its weights as safetensors, and its tokenizer, in one folder."
        raise unusable(name, f"it lacks {listed(absent)}", way_out)
    return files


def checkpoint_in(folder: Path, types: Sequence[str], name: str = "") -> Checkpoint:
    """The checkpoint in a folder, which must be of one of these types."""
    name = name or folder_name(folder)
    config = read_json(folder / CONFIG_FILE, name)
    require_type(name, config, types)
    present = [file.name for file in folder.iterdir() if file.is_file()]
    files = needed_files(name, present, lambda file: read_json(folder / file, name))
    return Checkpoint(
        name=name,
        config=config,
        preprocessor=read_json(folder / PREPROCESSOR_FILE, name),
        local_files=[folder.resolve() / file for file in files],
    )


def folder_name(folder: Path, otherwise: str = "") -> str:
    """What a model's makers call it, going by the hub's cache; else `otherwise`, or its folder."""
    folder = folder.resolve()
    for each in (folder, *folder.parents[:2]):
        if each.name.startswith("models--"):  # The hub's cache: models--OWNER--NAME.
            return each.name.rpartition("--")[2]
    return otherwise or folder.name


def stated_licence(folder: Path) -> str:
    """The licence that the README.md in a checkpoint's folder names, or nothing."""
    file = folder / "README.md"
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        found = re.search(rb"^license: *([\w.-]+)", opened.read(100_000), re.MULTILINE)
    return found[1].decode() if found else ""
