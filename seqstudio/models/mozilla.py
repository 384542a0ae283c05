"""Mozilla's Firefox Translations models in the library, and downloading them.

Mozilla replaces its models as it trains better ones, so these are not pinned. The registry says
which files make a direction, and the checksums that they arrived with are kept beside them.
"""

import gzip
import json
import shutil
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqstudio.core.cache import checksum, known_checksum, size_of
from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic, content_hash, home, replace, write_text
from seqstudio.data.languages import Pair, direction
from seqstudio.models.downloads import Download
from seqstudio.models.mozilla_registry import (
    DIRECTION,
    MIRROR_VARIABLE,
    Registry,
    Release,
    directions_in,
    mirror,
    registry_address,
)
from seqstudio.models.spec import ModelSpec

if TYPE_CHECKING:
    from seqstudio.models.translation import Engine

CREDIT = "Firefox Translations, by Mozilla and the Bergamot project"
TERMS = "MPL 2.0 licence, from Mozilla"
MODEL_FILE = "marian.bin"
VOCABULARY_FILES = ("source.spm", "target.spm")

_FILES = (MODEL_FILE, *VOCABULARY_FILES)
_CHECKSUMS, _RELEASE, _DIRECTIONS = "checksums.json", "release.json", "directions.json"
_MAX_REGISTRY_BYTES = _MAX_VOCABULARY_BYTES = 20_000_000
_FAILURE_SECONDS = 24 * 3600

# What the registry had released in September 2026, by the megabytes of a download.
_INTO_ENGLISH = {
    14: "bn da el fa gu he hi id kn lt lv ml ms nb ro sk sq sv te tr uk vi",
    24: "af ar bg bs ca cs de es et eu fi fr gl hr hu is it mr nl pl pt ru sl sr ta th ur",
    34: "zh_hant",
    45: "ja ko zh",
}
_FROM_ENGLISH = {
    14: "az bn da el fa gu he hi id kn ml ms nb ro sv te tr",
    24: "af ar bg bs ca cs de es et eu fi fr gl hr hu is it lt lv mr nl pl pt sk sl sr ta th uk "
    "ur vi",
    34: "ja ko ru zh zh_hant",
}
_MEGABYTES = {
    **{(code, "en"): size for size, codes in _INTO_ENGLISH.items() for code in codes.split()},
    **{("en", code): size for size, codes in _FROM_ENGLISH.items() for code in codes.split()},
}
_USUAL_MEGABYTES = 24


class _UnusableError(Exception):
    """What arrived is not the model. The message is the cause, as a clause."""


@dataclass(frozen=True, kw_only=True)
class MozillaDownload(Download):
    """The files of one direction, in a folder. Until they are there, `size` is an estimate."""

    languages: Pair

    @property
    def path(self) -> Path:
        return _folder() / "-".join(self.languages)

    def address(self) -> str:
        return registry_address()

    def ban(self) -> str:
        if mirror().casefold() == "off":
            return f"{MIRROR_VARIABLE} forbids downloading it. Unset that variable and try again."
        return super().ban()

    @property
    def failure(self) -> str:
        """Why the last try failed, as a clause, if that was lately and at the same address."""
        with suppress(OSError, ValueError, TypeError):
            when, where, cause = json.loads(self.beside("failed").read_bytes())
            if where == mirror() and time.time() - when < _FAILURE_SECONDS:
                return str(cause)
        return ""

    @property
    def stored_size(self) -> int:
        return size_of(self.path)

    @property
    def exact_size(self) -> bool:
        return False

    @property
    def fingerprint(self) -> str:
        return " ".join(digest for _, digest in self._checksums().values())

    @property
    def on_disk(self) -> bool:
        try:
            recorded = self._checksums()
            return bool(recorded) and all(
                file.stat().st_size == size and known_checksum(file) in (None, digest)
                for file, (size, digest) in recorded.items()
            )
        except OSError:
            return False

    @property
    def own_files(self) -> list[Path]:
        return [self.partial, self.path]

    @property
    def received(self) -> int:
        return self.size if self.on_disk else sum(map(size_of, self.partial.glob("*.gz")))

    def matches(self, monitor: Monitor) -> bool:
        return all(
            checksum(file, monitor, f"Checking {self.title}") == digest
            for file, (_, digest) in self._checksums().items()
        )

    def retrieve(self, monitor: Monitor) -> None:
        from seqstudio.models.transfer import RefusedError, TransferError

        elsewhere = "Name a mirror in Preferences, or import the model from a folder."
        try:
            self._install(monitor)
        except RefusedError as error:
            raise self._failed(error.cause, elsewhere) from error
        except TransferError as error:
            raise self._failed(error.cause, error.way_out) from error
        except _UnusableError as error:
            raise self._failed(str(error), elsewhere) from error
        except OSError as error:
            cause = f"it could not be saved in {_folder()} ({error.strerror})"
            raise self._failed(cause, "Free some space, and try again.") from error
        self.beside("failed").unlink(missing_ok=True)

    def _failed(self, cause: str, way_out: str) -> UserError:
        with suppress(OSError):
            write_text(self.beside("failed"), json.dumps([time.time(), mirror(), cause]))
        return self.failed(f"{cause}. {way_out}")

    def _checksums(self) -> dict[Path, tuple[int, str]]:
        """Each file's size and SHA-256 as it arrived, or nothing."""
        try:
            stored = json.loads((self.path / _CHECKSUMS).read_bytes())
            return {self.path / name: (stored[name][0], str(stored[name][1])) for name in _FILES}
        except (OSError, ValueError, LookupError, TypeError):
            return {}

    def _install(self, monitor: Monitor) -> None:
        registry = self._read_registry(monitor)
        if not (release := registry.release(self.languages)):
            lacks = "the mirror has no released" if mirror() else "Mozilla has released no"
            raise _UnusableError(f"{lacks} model for {direction(*self.languages)}")
        # What was received of another release is of no use.
        record = self.partial / _RELEASE
        resumed = record.is_file() and record.read_bytes() == release.model_dump_json().encode()
        if resumed:
            with suppress(_UnusableError):  # The fault may lie in the part that was kept.
                self._receive(registry, release, monitor)
                return
        shutil.rmtree(self.partial, ignore_errors=True)
        self.partial.mkdir()
        write_text(record, release.model_dump_json())
        try:
            self._receive(registry, release, monitor)
        except _UnusableError:
            shutil.rmtree(self.partial, ignore_errors=True)
            raise

    def _read_registry(self, monitor: Monitor) -> Registry:
        file = self.beside("registry")
        file.unlink(missing_ok=True)
        try:
            self.receive(self.address(), file, _MAX_REGISTRY_BYTES, monitor.quiet())
            registry = Registry.model_validate_json(file.read_bytes())
        except ValueError as error:
            raise _UnusableError("what answered is not Mozilla’s list of models") from error
        finally:
            file.unlink(missing_ok=True)
        keys = ["-".join(pair) for pair in registry.directions()]
        write_text(_folder() / _DIRECTIONS, json.dumps(keys))
        return registry

    def _receive(self, registry: Registry, release: Release, monitor: Monitor) -> None:
        """Receive what is missing of the release, check it, and put it in place."""
        model, vocabularies = (
            release.files.model,
            (release.files.src_vocab, release.files.trg_vocab),
        )
        paths = [each.path for each in (model, *vocabularies)]
        limits = model.uncompressed_size, _MAX_VOCABULARY_BYTES, _MAX_VOCABULARY_BYTES
        # Named by us, so that no path of the registry's touches the disk.
        packed = [self.partial / f"{paths.index(path)}.gz" for path in paths]
        for path, file, limit in dict.fromkeys(zip(paths, packed, limits, strict=True)):
            # Gzip can add a little to what it cannot shrink.
            self.receive(registry.address_of(path), file, limit + limit // 100 + 1000, monitor)
        monitor.phase("Checking the download")
        folder = self.partial / "unpacked"
        folder.mkdir(exist_ok=True)
        for file, name, limit in zip(packed, _FILES, limits, strict=True):
            _unpack(file, folder / name, limit, monitor)
        checksums = {name: (size_of(folder / name), content_hash(folder / name)) for name in _FILES}
        if checksums[MODEL_FILE] != (model.uncompressed_size, model.uncompressed_hash):
            raise _UnusableError("it arrived damaged")
        try:  # The vocabularies have no checksum, but they must open, and fit the network.
            open_folder(folder, self.languages)
        except ModelFileError as error:
            raise _UnusableError(f"its files cannot be used, as {error}") from error
        write_text(folder / _CHECKSUMS, json.dumps(checksums))
        shutil.rmtree(self.path, ignore_errors=True)
        replace(folder, self.path)
        shutil.rmtree(self.partial, ignore_errors=True)


def _unpack(packed: Path, target: Path, limit: int, monitor: Monitor) -> None:
    try:
        with gzip.open(packed) as source, atomic(target) as scratch, scratch.open("wb") as unpacked:
            while chunk := source.read(1 << 20):
                monitor.check()
                if unpacked.tell() + len(chunk) > limit:
                    raise _UnusableError("it unpacks to more than it should")
                unpacked.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _UnusableError("it arrived damaged") from error


def _folder() -> Path:
    return home() / "mozilla"


def model_name(languages: Pair) -> str:
    """The ready model's name, such as mozilla-de-en."""
    return "-".join(("mozilla", *languages))


def download_of(languages: Pair) -> MozillaDownload:
    """The download of a direction, whether or not Mozilla is known to have it."""
    size = _MEGABYTES.get(languages, _USUAL_MEGABYTES) * 1_000_000
    title = model_name(languages)
    return MozillaDownload(title=title, size=size, sha256="", terms=TERMS, languages=languages)


def released_directions() -> list[Pair]:
    """Those known at this release, and any others that the registry had when it was last read."""
    gained: list[Pair] = []
    with suppress(OSError, ValueError, TypeError):
        keys = json.loads((_folder() / _DIRECTIONS).read_bytes())
        gained = [pair for key in keys for pair in directions_in(key)]
    return sorted({*_MEGABYTES, *gained})


def directions_begun() -> list[Pair]:
    """Those that are in the library, whole or in part."""
    names = (path.name.removeprefix(".").removesuffix(".partial") for path in _folder().glob("*"))
    return sorted({(match[1], match[2]) for name in names if (match := DIRECTION.fullmatch(name))})


def marian_files(spec: ModelSpec[Any]) -> tuple[Path, tuple[Path, Path]] | None:
    """The model file and vocabularies of one of Mozilla's models, downloaded or imported."""
    downloads = (each.path for each in spec.files if isinstance(each, MozillaDownload))
    folder = spec.folder or next(downloads, None)
    return _files_in(folder) if folder and (folder / MODEL_FILE).is_file() else None


def open_folder(folder: Path, languages: Pair) -> "Engine":
    """The engine for a direction's files."""
    from seqstudio.models.marian_engine import open_marian

    return open_marian(*_files_in(folder), languages)


def _files_in(folder: Path) -> tuple[Path, tuple[Path, Path]]:
    return folder / MODEL_FILE, (folder / VOCABULARY_FILES[0], folder / VOCABULARY_FILES[1])
