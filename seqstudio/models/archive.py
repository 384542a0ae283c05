"""`.seqmodel` files: a model's folder as one zip."""

import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.paths import atomic, write_bytes
from seqstudio.models import naming, store
from seqstudio.models.checkpoint import WEIGHTS_FILE
from seqstudio.models.store import CARD_FILE, read_card

MAX_UNPACKED_BYTES = 4_000_000_000

_KIND = "a SeqStudio model"
_BINARY_FILES = (
    *(store.WEIGHTS_FILE, "model.bin", "marian.bin"),
    *("source.spm", "target.spm", "source.bpe"),
)


def export_model(
    name: str, file: Path, changed: Mapping[str, bytes] | None = None, *, new: bool = False
) -> None:
    """Pack the model's folder, with the `changed` files in place of its own.

    `new` is as for `atomic`. `tasks.model_export` decides what may leave the machine.
    """
    model, changed = store.find(name), changed or {}
    model.require_whole()
    with (
        atomic(file, new=new) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        for member in sorted(model.folder.iterdir()):
            if member.name in changed:
                archive.writestr(f"{model.name}/{member.name}", changed[member.name])
            elif _belongs(member.name):
                archive.write(member, f"{model.name}/{member.name}")


def import_model(
    file: Path, choose_name: Callable[[str], str], verify: Callable[[store.StoredModel], object]
) -> str:
    """Add the model to the library if `verify` accepts it, and return its name there."""
    with opened(file, _KIND) as archive:
        packed_name, members = _members(archive, file)
        name = choose_name(packed_name)
        with naming.reserved(name) as folder, store.new_folder(folder) as scratch:
            for member in members:
                target = scratch / member.filename.split("/")[1]
                with archive.open(member) as source, target.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
            verify(store.StoredModel(name, scratch))
            # A copy is not the run's own model, which resuming that run would replace.
            if (card := read_card(scratch, name)).training:
                card.training.run = ""
                write_bytes(scratch / CARD_FILE, card.to_bytes())
    return name


@contextmanager
def opened(file: Path, kind: str) -> Iterator[zipfile.ZipFile]:
    """A stranger's zip, if it is safe to unpack. Damage found while reading it is explained."""
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            require_size(file, sum(entry.file_size for entry in entries))
            for path in archive.namelist():
                if path.startswith("/") or ".." in path.split("/") or "\\" in path or ":" in path:
                    raise UserError(
                        f"{file.name} was refused: it holds a path outside its own folder."
                    )
            if any(entry.flag_bits & 1 or entry.header_offset < 0 for entry in entries):
                raise _not_a(kind, file)
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise _not_a(kind, file) from error


def require_size(file: Path, unpacked: int) -> None:
    """Refuse an archive that unpacks past the limit."""
    if unpacked > MAX_UNPACKED_BYTES:
        raise UserError(f"{file.name} unpacks to more than the limit of 4 GB.")


def _members(archive: zipfile.ZipFile, file: Path) -> tuple[str, list[zipfile.ZipInfo]]:
    entries = archive.infolist()
    cards = [e.filename for e in entries if e.filename.split("/")[1:] == [CARD_FILE]]
    if len(cards) != 1:
        raise _not_a(_KIND, file)
    name = cards[0].split("/")[0]
    inside = [entry for entry in entries if entry.filename.rpartition("/")[0] == name]
    return name, [entry for entry in inside if _belongs(entry.filename.rpartition("/")[2])]


def _belongs(file_name: str) -> bool:
    is_text = file_name.endswith((".json", "_vocabulary.txt")) and not file_name.startswith(".")
    return is_text or file_name in _BINARY_FILES or bool(WEIGHTS_FILE.fullmatch(file_name))


def _not_a(kind: str, file: Path) -> UserError:
    return UserError(f"{file.name} is not {kind}, or it is damaged. Export or download it again.")
