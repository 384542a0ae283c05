"""Writing a caption, alt text and keywords as XMP, in a sidecar or into the photo."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from seqstudio.core.errors import UserError
from seqstudio.core.paths import PRIVATE_FILE, atomic, write_if_absent
from seqstudio.data.files import PHOTO_SUFFIXES
from seqstudio.data.images import read_photo
from seqstudio.data.photo_metadata import sidecars, xmp
from seqstudio.data.photo_metadata.blocks import (
    MALFORMED,
    OTHER_FORMAT,
    CannotEmbedError,
    Changes,
    Splice,
    copy_spliced,
)
from seqstudio.data.photo_metadata.formats import read_blocks, splices_for
from seqstudio.data.photo_metadata.history import ExportHistory
from seqstudio.data.photo_metadata.merging import PROPERTIES, Merger, NewMetadata
from seqstudio.data.photo_metadata.reader import Sources

_DAMAGED = "the file or its metadata is damaged"
_CHECKED_SIDE = 128
_FAT_TICK_NANOSECONDS = 2_000_000_000


@dataclass(frozen=True)
class Written:
    """What writing did for one photo."""

    conflict: str = ""
    """What the photo has that would have been replaced. Nothing was written then."""
    in_photo: bool = False
    in_sidecar: bool = False
    why_not_embedded: str = ""
    hides_caption: bool = False
    """Whether the photo still holds another caption, which the sidecar overrules."""
    history: ExportHistory = field(default_factory=ExportHistory, compare=False)


@dataclass
class _Plan:
    conflict: str = ""
    changes: Changes | None = None
    splices: list[Splice] = field(default_factory=list)
    sidecars: dict[Path, xmp.Packet] = field(default_factory=dict)
    refusal: str = ""
    history: ExportHistory = field(default_factory=ExportHistory)
    hides_caption: bool = False


class MetadataWriter:
    """The writer of one photo's metadata.

    Make those of a batch before any of them writes: a folder is listed anew once it has changed.
    """

    def __init__(self, photo: Path, new: NewMetadata, embed: bool = False) -> None:
        self.photo, self._new, self._embed = photo, new, embed
        self._sidecars: list[Path] = []
        self._text_file: Path | None = None
        self._new_sidecar = photo.with_name(f"{photo.name}.xmp")
        with suppress(OSError):  # Writing will say why.
            self._sidecars, self._text_file = sidecars.xmp_files(photo), sidecars.text_file(photo)
            self._new_sidecar = sidecars.new_xmp_file(photo)

    def conflict(self) -> str:
        """What writing would replace, in words. Empty if nothing, or if writing would fail."""
        with suppress(OSError, UserError), self.photo.open("rb") as file:
            return self._plan(file).conflict
        return ""

    def write(self, replace: bool = False) -> Written:
        """Write what the photo lacks. With a conflict, nothing is written unless `replace`."""
        try:
            return self._write(replace)
        except OSError as error:
            cause = error.strerror or str(error)
            raise UserError(
                f"The caption of {self.photo.name} was not written: {cause}."
            ) from error

    def _write(self, replace: bool) -> Written:
        with self.photo.open("rb") as file:
            opened, plan = os.fstat(file.fileno()), self._plan(file)
        if plan.conflict and not replace:
            return Written(plan.conflict)
        for target in [*([self.photo] if plan.splices else []), *plan.sidecars]:
            _require_writable(target)
        if plan.splices:
            self._rewrite_photo(plan, opened)
        for sidecar, packet in plan.sidecars.items():
            if sidecar in self._sidecars:
                with _replacing(sidecar) as scratch:
                    scratch.write_bytes(packet.to_bytes() + b"\n")
            else:  # A caption is no less private than its photo.
                mode = opened.st_mode & 0o666 | PRIVATE_FILE
                write_if_absent(sidecar, packet.to_bytes() + b"\n", mode)
        return Written(
            "",
            bool(plan.splices),
            bool(plan.sidecars),
            plan.refusal,
            plan.hides_caption,
            plan.history,
        )

    def _plan(self, file: BinaryIO) -> _Plan:
        beside = {sidecar: _readable_packet(sidecar) for sidecar in self._sidecars}
        merger = Merger(Sources(read_blocks(file), beside, self._text_file), self._new)
        plan = _Plan()
        if self._embed:
            try:
                plan.changes, plan.splices = self._embedding(file, merger)
            except CannotEmbedError as reason:
                plan.refusal = str(reason)
        embeds = self._embed and not plan.refusal
        plan.conflict, plan.history = merger.conflict(embeds), merger.history_after(embeds)
        plan.hides_caption = not embeds and bool(merger.replaced_inside)
        if not embeds and not beside:
            beside = {self._new_sidecar: self._empty_sidecar()}
        for sidecar, packet in beside.items():
            # A sidecar that says nothing of these cannot hide what goes into the photo.
            if (not embeds or any(map(packet.has, PROPERTIES))) and merger.update(packet):
                plan.sidecars[sidecar] = packet
        return plan

    def _empty_sidecar(self) -> xmp.Packet:
        packet = xmp.Packet()
        if self._new_sidecar.stem != self.photo.name:  # In case another file takes the same stem.
            packet.set_text(xmp.SIDECAR_FOR, self.photo.suffix[1:].upper())
        return packet

    def _embedding(self, file: BinaryIO, merger: Merger) -> tuple[Changes | None, list[Splice]]:
        if self.photo.suffix.lower() not in PHOTO_SUFFIXES:  # Most RAW files are TIFFs inside.
            raise CannotEmbedError(OTHER_FORMAT)
        try:
            if not (changes := merger.embedded_changes()):
                return None, []
            splices = splices_for(file, merger.sources.blocks, changes)
        except MALFORMED as error:
            raise CannotEmbedError(_DAMAGED) from error
        if os.fstat(file.fileno()).st_nlink > 1:
            raise CannotEmbedError("a new copy would break the file's hard links")
        return changes, splices

    def _rewrite_photo(self, plan: _Plan, opened: os.stat_result) -> None:
        with _replacing(self.photo) as scratch:
            with self.photo.open("rb") as source, scratch.open("r+b") as target:
                with suppress(*MALFORMED):  # The check below then fails.
                    copy_spliced(source, target, plan.splices)
                blocks = read_blocks(target)
            stale = Merger(Sources(blocks), self._new).replaced_inside
            is_read_back = plan.changes and blocks.xmp == plan.changes.xmp and not stale
            if not is_read_back or not _look_alike(self.photo, scratch):
                raise UserError(
                    f"{self.photo.name} was left as it is: the new copy did not read back whole. "
                    "Write a sidecar for it instead."
                )
            now = self.photo.stat()
            if (now.st_mtime_ns, now.st_size) != (opened.st_mtime_ns, opened.st_size):
                raise UserError(f"Another program was changing {self.photo.name}. Try again.")
            # Many photos have no other date. Backup programs compare the size and this date.
            later = _FAT_TICK_NANOSECONDS if scratch.stat().st_size == opened.st_size else 0
            os.utime(scratch, ns=(opened.st_atime_ns, opened.st_mtime_ns + later))


def _readable_packet(sidecar: Path) -> xmp.Packet:
    try:
        return sidecars.read_packet(sidecar)
    except ValueError as error:
        raise UserError(
            f"{sidecar.name} is not valid XMP, and was left as it is. Repair or remove it."
        ) from error


def _require_writable(file: Path) -> None:
    """Refuse what is marked read-only, even where the system would let it be replaced."""

    def is_read_only(path: Path) -> bool:
        return not os.access(path, os.W_OK) or not path.stat().st_mode & 0o222

    real = file.resolve()
    if real.exists() and is_read_only(real):
        raise UserError(f"{file.name} is read-only. Make it writable first.")
    # On Windows that mark on a folder means only that it has a look of its own.
    if sys.platform != "win32" and is_read_only(real.parent):
        raise UserError(f"The folder {real.parent} is read-only. Make it writable, or copy it.")


@contextmanager
def _replacing(file: Path) -> Iterator[Path]:
    """Yield an empty file that replaces `file` whole, with its owner and permissions."""
    real = file.resolve()
    with atomic(real) as scratch:
        scratch.touch(PRIVATE_FILE)
        before = real.stat()
        if sys.platform != "win32":
            for owner in ((-1, before.st_gid), (before.st_uid, -1)):
                with suppress(OSError):  # Only an administrator may give a file away.
                    os.chown(scratch, *owner)
        with suppress(OSError):  # Memory cards and some shares keep no permissions.
            shutil.copystat(real, scratch)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())


def _look_alike(photo: Path, copy: Path) -> bool:
    original = read_photo(photo, _CHECKED_SIDE)
    try:
        return read_photo(copy, _CHECKED_SIDE).tobytes() == original.tobytes()
    except UserError:
        return False
