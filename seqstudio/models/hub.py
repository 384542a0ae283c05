"""Checkpoints by their name on the Hugging Face hub.

The first look-up pins a name to one revision, in a record in the library. Later ones, and those of
a checkpoint that is whole in the hub's cache, make no network call.
"""

import hashlib
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from seqstudio.core import paths
from seqstudio.core.cache import checksum
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.models.checkpoint import (
    CONFIG_FILE,
    MAX_JSON_BYTES,
    PREPROCESSOR_FILE,
    UNKNOWN_TERMS,
    Checkpoint,
    checkpoint_in,
    needed_files,
    read_json,
    require_type,
    stated_licence,
)
from seqstudio.models.downloads import HubFile

_FOLDER = "hub"
_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_SUFFIXES = (".seqmodel", ".argosmodel", ".zip", ".bin", ".gz", ".safetensors", ".txt", ".vec")
_SHA256_LENGTH = 64


@dataclass(frozen=True, kw_only=True)
class _RecordedFile(HubFile):
    """A file of a checkpoint that was looked up. Deleting the download deletes the record too."""

    @property
    def own_files(self) -> list[Path]:
        return [*super().own_files, _record_file(self.repository)]


@dataclass(frozen=True, kw_only=True)
class _GitFile(_RecordedFile):
    """A small file, of which the hub gives only Git's id. That takes the place of its `sha256`."""

    @property
    def on_disk(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size == self.size

    def matches(self, monitor: Monitor) -> bool:
        return _git_id(self.path) == self.sha256

    def accepts(self, digest: str) -> bool:
        return _git_id(self.partial) == self.sha256


class _Entry(BaseModel):
    """What matters of the hub's entry for a model."""

    sha: str
    tags: list[str] = []
    siblings: list[dict[str, Any]]


class _File(BaseModel):
    name: str = Field(pattern=r"^\w[\w.-]*$")
    size: int
    digest: str = Field(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")


class _Record(BaseModel):
    """What a look-up found."""

    repository: str = Field(pattern=f"^{_NAME.pattern}$")
    revision: str = Field(pattern="^[0-9a-f]{40}$")
    licence: str
    config: dict[str, Any]
    preprocessor: dict[str, Any]
    files: list[_File] = Field(min_length=2)

    def checkpoint(self) -> Checkpoint:
        terms = f"“{self.licence}” licence" if self.licence else UNKNOWN_TERMS
        downloads = [
            (_RecordedFile if len(file.digest) == _SHA256_LENGTH else _GitFile)(
                title=self.repository,
                repository=self.repository,
                revision=self.revision,
                file=file.name,
                size=file.size,
                sha256=file.digest,
                terms=f"{terms}, from Hugging Face",
            )
            for file in self.files
        ]
        return Checkpoint(
            name=self.repository,
            config=self.config,
            preprocessor=self.preprocessor,
            downloads=downloads,
        )


def is_hub_name(text: str) -> bool:
    """Whether it is OWNER/NAME. What may be a mistyped path is not, and so is sent nowhere."""
    if not _NAME.fullmatch(text) or text.lower().endswith(_FILE_SUFFIXES):
        return False
    return not Path(text).parent.exists()


def recorded_checkpoints() -> list[Checkpoint]:
    """Those that have been looked up. A damaged record is left for the next look-up to replace."""
    found = []
    for file in sorted(paths.home().glob(f"{_FOLDER}/*.json")):
        with suppress(OSError, ValidationError):
            found.append(_Record.model_validate_json(file.read_bytes()).checkpoint())
    return found


def look_up(
    repository: str, types: Sequence[str], verify: Callable[[Checkpoint], object], monitor: Monitor
) -> Checkpoint:
    """The checkpoint of that name, recorded if `verify` accepts it. No weights are downloaded."""
    monitor.phase(f"Looking up {repository}")
    record = _in_cache(repository, types, monitor) or _on_hub(repository, types, monitor)
    verify(record.checkpoint())
    paths.library_folder(_FOLDER)
    paths.write_text(_record_file(repository), record.model_dump_json(indent=2))
    return record.checkpoint()


def _record_file(repository: str) -> Path:
    return paths.home() / _FOLDER / f"{repository.lower().replace('/', '--')}.json"


def _any_file(repository: str) -> HubFile:
    """What tells the address, place, credential and ban that all of a repository's files share."""
    return HubFile(
        title="", repository=repository, revision="main", file="", size=0, sha256="", terms=""
    )


def _in_cache(repository: str, types: Sequence[str], monitor: Monitor) -> _Record | None:
    """The newest revision that is whole in the hub's cache, whichever program put it there."""
    configs = _any_file(repository).path.parent.glob(f"*/{CONFIG_FILE}")
    for config in sorted(configs, key=lambda file: -file.lstat().st_mtime):
        with suppress(UserError, ValidationError):
            found = checkpoint_in(config.parent, types, repository)
            phase = f"Checking {repository}"
            return _Record(
                repository=repository,
                revision=config.parent.name,
                licence=stated_licence(config.parent),
                config=dict(found.config),
                preprocessor=dict(found.preprocessor),
                files=[
                    _File(name=f.name, size=f.stat().st_size, digest=checksum(f, monitor, phase))
                    for f in found.paths
                ],
            )
    return None


def _on_hub(repository: str, types: Sequence[str], monitor: Monitor) -> _Record:
    from huggingface_hub import constants

    from seqstudio.models.transfer import RefusedError, TransferError, file_facts, receive

    hub = _any_file(repository)
    if ban := hub.ban():
        raise UserError(f"“{repository}” is not on this computer, and {ban}")
    token = monitor.wait_for(hub.token)

    def get(address: str, name: str) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, name)
            receive(address, token, file, MAX_JSON_BYTES, monitor.quiet(), exact=False)
            return read_json(file, repository)

    def read(name: str) -> dict[str, Any]:
        return get(replace(hub, file=name).address(), name) if name in present else {}

    def measure(name: str) -> _File:
        size, digest = file_facts(replace(hub, file=name).address(), token, monitor)
        return _File.model_validate({"name": name, "size": size, "digest": digest})

    failed = f"“{repository}” could not be looked up on Hugging Face"
    try:
        entry = _Entry.model_validate(get(f"{constants.ENDPOINT}/api/models/{repository}", "entry"))
        hub, present = replace(hub, revision=entry.sha), [f["rfilename"] for f in entry.siblings]
        require_type(repository, config := read(CONFIG_FILE), types)
        licences = (tag.partition(":")[2] for tag in entry.tags if tag.startswith("license:"))
        return _Record(
            repository=repository,
            revision=entry.sha,
            licence=", ".join(licences),
            config=config,
            preprocessor=read(PREPROCESSOR_FILE),
            files=list(map(measure, needed_files(repository, present, read))),
        )
    except RefusedError as error:
        way_out = "Check its name. A private or gated model needs your token in HF_TOKEN."
        raise UserError(f"{failed}: {error.cause}. {way_out}") from error
    except TransferError as error:
        raise UserError(f"{failed}: {error}") from error
    except (ValidationError, KeyError) as error:
        raise UserError(f"{failed}: its files were not described. Try again later.") from error


def _git_id(file: Path) -> str:
    content = file.read_bytes()
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()
