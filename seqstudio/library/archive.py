"""`.seqmodel` files: a model's folder as one zip."""

import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.paths import atomic
from seqstudio.library import store
from seqstudio.library.cards import CARD_FILE

SUFFIX = ".seqmodel"
MAX_UNPACKED_BYTES = 4_000_000_000


def export_model(name: str, file: Path) -> None:
    model = store.find(name)
    with atomic(file) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for member in sorted(model.folder.iterdir()):
            if _belongs(member.name):
                archive.write(member, f"{model.name}/{member.name}")


def import_model(
    file: Path, choose_name: Callable[[str], str], verify: Callable[[store.StoredModel], object]
) -> str:
    """Add the model to the library if `verify` accepts it, and return its name there."""
    try:
        with zipfile.ZipFile(file) as archive:
            packed_name, members = _members(archive, file)
            name = choose_name(packed_name)
            with store.reserved(name) as folder, store.new_folder(folder) as scratch:
                for member in members:
                    target = scratch / member.filename.split("/")[1]
                    with archive.open(member) as source, target.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
                verify(store.StoredModel(name, scratch))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise _not_a_model(file) from error
    return name


def _members(archive: zipfile.ZipFile, file: Path) -> tuple[str, list[zipfile.ZipInfo]]:
    entries = archive.infolist()
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise UserError(f"{file.name} unpacks to more than the limit of 4 GB.")
    for entry in entries:
        path = entry.filename
        if path.startswith("/") or ".." in path.split("/") or "\\" in path or ":" in path:
            raise UserError(f"{file.name} was refused: it holds a path outside its own folder.")
    cards = [e.filename for e in entries if e.filename.split("/")[1:] == [CARD_FILE]]
    encrypted = any(entry.flag_bits & 1 for entry in entries)
    if len(cards) != 1 or encrypted:
        raise _not_a_model(file)
    name = cards[0].split("/")[0]
    inside = [entry for entry in entries if entry.filename.rpartition("/")[0] == name]
    return name, [entry for entry in inside if _belongs(entry.filename.rpartition("/")[2])]


def _belongs(file_name: str) -> bool:
    return file_name == store.WEIGHTS_FILE or file_name.endswith(".json")


def _not_a_model(file: Path) -> UserError:
    return UserError(
        f"{file.name} is not a SeqStudio model, or it is damaged. "
        f"Choose a {SUFFIX} file exported from SeqStudio."
    )
