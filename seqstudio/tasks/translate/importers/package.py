"""A published translator as it was downloaded: reading its files, and adding it to the library."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqstudio.core.errors import MissingSettingsError, UserError
from seqstudio.core.jobs import Monitor, Progress
from seqstudio.data.files import require_memory
from seqstudio.data.languages import Pair, direction
from seqstudio.data.translator_files import AnyPath
from seqstudio.models import archive, naming, store
from seqstudio.models.checkpoint import folder_name
from seqstudio.models.store import CARD_FILE, About, Card
from seqstudio.tasks.translate.settings import ImportedSettings

_CHUNK_BYTES, _README_BYTES = 1 << 22, 100_000
_GZIP_START = b"\x1f\x8b"
_LFS_START = b"version https://git-lfs"
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html|\?xml)", re.IGNORECASE)


@dataclass
class Package:
    """The folder or zip that a translator came in. All that is read counts towards one limit."""

    path: Path
    root: AnyPath
    monitor: Monitor
    _unpacked: int = 0

    @property
    def name(self) -> str:
        """What its makers call it."""
        return folder_name(self.path, "" if self.path.is_dir() else self.path.stem)

    def copy(self, file: AnyPath, target: Path) -> None:
        """Copy a file, unpacked if it is gzipped. Browsers unpack some and keep the name."""
        self.monitor.phase(f"Copying {file.name}")
        with target.open("wb") as copy:
            copy.writelines(self._chunks(file, unpack=True))

    def read(self, file: AnyPath, copies: int = 1) -> bytes:
        """A file's content, if memory has room for it `copies` times over."""
        archive.require_size(self.path, size_of(file))
        require_memory(file.name, copies * size_of(file))
        content = io.BytesIO()
        content.writelines(self._chunks(file, unpack=False))
        return content.getvalue()

    def json(self, file: AnyPath, kind: type = dict) -> Any:
        """A file's value, which is empty if there is no such file."""
        try:
            content = json.loads(self.read(file, copies=10)) if file.is_file() else kind()
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, kind):
            raise damaged_file(file.name)
        return content

    def metadata(self) -> dict[str, Any]:
        """What an Argos package says of itself."""
        return dict(self.json(self.root / "metadata.json"))

    def readme(self) -> str:
        file = self.root / "README.md"
        if not file.is_file():
            return ""
        with file.open("rb") as opened:
            return opened.read(_README_BYTES).decode("utf-8", "replace")

    def require(self, name: str) -> AnyPath:
        """One of its files, or a refusal."""
        if not (self.root / name).is_file():
            raise UserError(
                f"{self.name} lacks its {name}. Download that file into the same folder, or "
                "download the whole model again."
            )
        return self.root / name

    def require_languages(self, languages: Pair, given: Pair) -> None:
        """Ask for the languages that are empty."""
        if not all(languages):
            raise MissingSettingsError(
                f"{self.name} does not say which languages it translates. "
                "Name them with --from and --to.",
                language_questions({side: "" for side in (0, 1) if not languages[side]}, given),
            )

    def write_card(self, folder: Path, settings: ImportedSettings, **about: str) -> None:
        way = direction(settings.source_language, settings.target_language)
        facts = {
            "description": f"Translates {way}.",
            "data": f"Imported from {self.name}, and trained elsewhere.",
            "terms": "As its makers give them.",
        }
        card = Card(
            task="translate",
            settings=settings.model_dump(),
            scores={},
            about=About(**facts | about),
        )
        (folder / CARD_FILE).write_bytes(card.to_bytes())

    def _chunks(self, file: AnyPath, unpack: bool) -> Iterator[bytes]:
        size = size_of(file)
        archive.require_size(self.path, self._unpacked + size)
        with file.open("rb") as raw:
            opening = raw.read(200)
            _require_content(file.name, opening)
            raw.seek(0)
            is_packed = unpack and opening.startswith(_GZIP_START)
            content = gzip.GzipFile(fileobj=raw) if is_packed else raw
            try:
                while chunk := content.read(_CHUNK_BYTES):
                    self.monitor.check()
                    self._unpacked += len(chunk)
                    archive.require_size(self.path, self._unpacked)
                    if size > _CHUNK_BYTES:
                        self.monitor.report(Progress(raw.tell() / size))
                    yield chunk
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise damaged_file(file.name) from error


@contextmanager
def new_model(name: str) -> Iterator[Path]:
    """Yield a folder that becomes the model of that name, or is deleted if the block fails."""
    with naming.reserved(name) as folder, store.new_folder(folder) as scratch:
        yield scratch


def language_questions(doubts: Mapping[int, str], given: Pair) -> dict[str, str]:
    """A question for the source (0) or target (1) that is in doubt, opened by the reason.

    The answers take the place of those `given`, so these are asked for again.
    """
    questions = {}
    for side, (setting, way) in enumerate((("source", "from"), ("target", "into"))):
        if side in doubts or given[side]:
            question = f"Which language does the model translate {way}? Give a name or a code."
            questions[f"{setting}_language"] = f"{doubts.get(side, '')} {question}".strip()
    return questions


def size_of(file: AnyPath) -> int:
    """A file's bytes, on the disk or once taken out of its zip."""
    if isinstance(file, Path):
        return file.stat().st_size
    return file.root.getinfo(file.at).file_size


def damaged_file(name: str, cause: str = "") -> UserError:
    """The error for one of a package's files."""
    cause = f": {cause}" if cause else ", or its download did not finish"
    return UserError(f"The model’s {name} is damaged{cause}. Download the model again.")


def _require_content(name: str, opening: bytes) -> None:
    if opening.startswith(_LFS_START):
        raise UserError(
            f"{name} is only Git LFS’s pointer to the real file. Run “git lfs pull” in its folder, "
            "or download the file itself."
        )
    if _WEB_PAGE.match(opening):
        raise damaged_file(name, "it is a web page that was saved in the file’s place")
    if not opening:
        raise damaged_file(name, "it is empty")
