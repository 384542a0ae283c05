"""Mozilla's public registry of Firefox Translations models: where it is, and what is released.

Its format is that of `PublicModelsJsonGenerator`, in db/updater.py of mozilla/translations.
"""

import os
import re
from contextlib import suppress
from typing import Annotated, Any, Self
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from seqstudio.core.errors import UserError
from seqstudio.core.preferences import preferences
from seqstudio.data.languages import Pair, language_code

BUCKET = "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data"
MIRROR_VARIABLE = "SEQSTUDIO_MOZILLA_MIRROR"
MAX_MODEL_BYTES = 500_000_000
SERBO_CROATIAN = "hbs"
"""One model reads Bosnian, Croatian and Serbian, and the registry lists it under this code."""
DIRECTION = re.compile(r"([a-z]{2,3}(?:_[a-z]{2,4})?)-([a-z]{2,3}(?:_[a-z]{2,4})?)")

_REGISTRY = "db/models.json"
_DESKTOP, _ANDROID = ("Release", "Release Desktop"), "Release Android"
_LARGEST_FIRST = ("base", "base-memory", "tiny")


def _inside(path: str) -> str:
    if any(part in ("", ".", "..") or "\\" in part or ":" in part for part in path.split("/")):
        raise ValueError("the path leaves the registry")
    return path


class _Entry(BaseModel, alias_generator=to_camel, defer_build=True):
    """A part of the registry. Its validator is built at first use, to spare the launch."""


class _File(_Entry):
    path: Annotated[str, AfterValidator(_inside)]


class _ModelFile(_File):
    uncompressed_size: Annotated[int, Field(gt=0, le=MAX_MODEL_BYTES)]
    uncompressed_hash: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class _Files(_Entry):
    model: _ModelFile
    src_vocab: _File
    trg_vocab: _File

    @model_validator(mode="before")
    @classmethod
    def _shared_vocabulary(cls, files: Any) -> Any:
        if isinstance(files, dict) and "vocab" in files:
            return {"srcVocab": files["vocab"], "trgVocab": files["vocab"]} | files
        return files


class Release(_Entry):
    """One model of a direction. Its files are gzipped."""

    architecture: str = ""
    release_status: str
    files: _Files

    @model_validator(mode="after")
    def _is_released(self) -> Self:
        if self.release_status not in (*_DESKTOP, _ANDROID):
            raise ValueError("it is not released")
        return self

    @property
    def rank(self) -> tuple[bool, int]:
        """Lowest for the best: what Firefox uses on a desktop, and of those the largest."""
        sizes = (*_LARGEST_FIRST, self.architecture)
        return self.release_status == _ANDROID, sizes.index(self.architecture)


class Registry(_Entry):
    """The registry's file. An entry is checked only when it is asked for."""

    base_url: str = ""
    models: dict[str, list[Any]]

    def release(self, languages: Pair) -> Release | None:
        """The best released model for a direction."""
        keys = [key for key in self.models if languages in directions_in(key)]
        # The direction's own entry goes before one that serves several.
        keys.sort(key=lambda key: key != "-".join(languages))
        return min(
            (release for key in keys for release in self._releases(key)),
            key=lambda release: release.rank,
            default=None,
        )

    def directions(self) -> list[Pair]:
        """Those that have a released model."""
        released = (key for key in self.models if self._releases(key))
        return sorted({pair for key in released for pair in directions_in(key)})

    def address_of(self, path: str) -> str:
        """A file's address. A mirror's copy of the registry may still name Mozilla's server."""
        root = root_address()
        base = self.base_url.rstrip("/")
        return f"{base if base.startswith(f'{root}/') else root}/{quote(path)}"

    def _releases(self, key: str) -> list[Release]:
        releases = []
        for entry in self.models[key]:
            with suppress(ValidationError):
                releases.append(Release.model_validate(entry))
        return releases


def directions_in(key: str) -> list[Pair]:
    """The directions that the registry means by a key such as de-en, in our codes."""
    if not (match := DIRECTION.fullmatch(key)):
        return []
    source, target = map(language_code, match.groups())
    sources = ("bs", "hr", "sr") if source == SERBO_CROATIAN else (source,)
    return [(each, target) for each in sources]


def mirror() -> str:
    """The mirror that the user named, if any. The environment overrides the preferences."""
    return os.environ.get(MIRROR_VARIABLE, "").strip() or preferences().mirror


def checked_mirror(typed: str) -> str:
    """A mirror's address without the registry's own path, or a refusal."""
    root = typed.strip().removesuffix(_REGISTRY).rstrip("/")
    with suppress(ValueError):
        parts = urlsplit(root)
        plain = root.isprintable() and not re.search(r"[ ?#]", root)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return root
    raise UserError(
        f"“{typed}” is not the address of a mirror. Give one that starts with https:// or "
        f"http://, and under which {_REGISTRY} lies."
    )


def root_address() -> str:
    """The address that the registry and the models lie under."""
    return checked_mirror(mirror() or BUCKET)


def registry_address() -> str:
    """The address of the registry's file."""
    return f"{root_address()}/{_REGISTRY}"
