"""Finding the user's files, and the checks that every reader makes before it opens one."""

import zipfile
from collections.abc import Collection, Iterable
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.memory import free_memory
from seqstudio.core.paths import note_source
from seqstudio.core.wording import file_size

TEXT_SUFFIXES = (".txt", ".md", ".text", ".docx")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
PHOTO_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".heic", ".heif", ".avif"),
)

_SMALL_BYTES = 10_000_000


def require_file(path: Path, limit_mb: int | None = None) -> None:
    """Refuse a file that is missing, empty or too large, and record that it is being read."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the name and the folder.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Choose a file.")
    note_source(path)
    size = path.stat().st_size
    if size == 0 and path.is_file():
        raise empty_file_error(path.name)
    if limit_mb and size > limit_mb * 1e6:
        raise UserError(
            f"{path.name} is {size / 1e6:,.0f} MB and the limit is {limit_mb:,} MB. "
            "Use a part of it."
        )


def empty_file_error(name: str) -> UserError:
    """The refusal of a file that holds nothing."""
    return UserError(f"{name} is empty. Choose a file with something in it.")


def require_memory(name: str, needed_bytes: int) -> None:
    """Refuse to read a file whose estimated memory is more than is free."""
    # A folder of small files would spend longer on asking than on reading.
    if needed_bytes > _SMALL_BYTES and needed_bytes > (free := free_memory()):
        raise UserError(
            f"{name} needs about {file_size(needed_bytes)} of memory and {file_size(free)} is "
            "free. Close other programs, or use a smaller file."
        )


def require_unpacked_size(path: Path, limit_mb: int) -> int:
    """The bytes that a zip container declares, within the limit. Any other file gives its size.

    Python's `zipfile` reads no more of a member than is declared for it.
    """
    require_file(path, limit_mb)
    try:
        with zipfile.ZipFile(path) as container:
            size = sum(member.file_size for member in container.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return path.stat().st_size
    if size > limit_mb * 1e6:
        raise UserError(
            f"{path.name} unpacks to {size / 1e6:,.0f} MB and the limit is {limit_mb:,} MB. "
            "Use a part of it."
        )
    return size


def files_below(folder: Path, suffixes: Collection[str] = ()) -> list[Path]:
    """The files at any depth in a folder, but for hidden ones. `suffixes` narrows them down."""
    return [
        file
        for file in sorted(folder.rglob("*"))
        if (not suffixes or file.suffix.lower() in suffixes)
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
        and file.is_file()
    ]


def expand_folders(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    """Replace each folder by the files below it. One with none is refused."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = files_below(path, suffixes)
        if not inside:
            kinds = ", ".join(list(suffixes)[:4])
            raise UserError(f"The folder {path} holds no files of the right kind ({kinds}).")
        found += inside
    return list(dict.fromkeys(found))
