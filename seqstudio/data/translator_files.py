"""Recognising published translators by their files' names, in a folder or a zip."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import cast

AnyPath = Path | zipfile.Path

ARGOS_SUFFIX = ".argosmodel"
TRANSLATOR_SUFFIXES = (ARGOS_SUFFIX, ".zip", ".bin", ".gz", ".safetensors", ".npz")
"""Of a package, and of the weights that stand for the folder that they are in."""

# A browser numbers a second copy, and marks a download that has not finished.
_ENDING = r"( ?\(\d+\))?(\.gz)?(?P<unfinished>\.part|\.crdownload|\.download)?"
MOZILLA_FILE = re.compile(
    rf"(?P<kind>model|lex|(src|trg)?vocab)(\.\d+)*(\.(?P<pair>[a-z_-]+))?\b.*\.(bin|spm){_ENDING}",
    re.IGNORECASE,
)
HUB_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_MARKERS = (
    *("model/model.bin", "shared_vocabulary.json", "shared_vocabulary.txt", "decoder.yml"),
    *HUB_WEIGHTS,
    *("source.spm", "source.bpe", "sentencepiece.model", "bpe.model"),
)
# The window's thread looks into a dropped folder, which can hold anything.
_MAX_ENTRIES = 300


def is_translator_package(path: Path) -> bool:
    """Whether it is a published translator's folder or zip, or one of the files in its folder."""
    try:
        if path.is_dir():
            return _holds_a_translator(path)
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                names = {name.rpartition("/")[2] for name in zipped.namelist()}
            # With no vocabulary, a model.bin in a zip is word vectors.
            return any(name in _MARKERS or ".intgemm" in name for name in names)
        return path.suffix.lower() == ARGOS_SUFFIX or is_part_of_a_folder(path)
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


def is_part_of_a_folder(file: Path) -> bool:
    """Whether it is a translator's weights or vocabulary, whose other files lie beside it."""
    if is_mozilla_model(file) or file.suffix == ".spm" or file.name.endswith(".spm.gz"):
        return True
    if (found := MOZILLA_FILE.fullmatch(file.name)) and found["kind"] == "lex":
        return True
    is_weights = file.name in (*HUB_WEIGHTS, "model.bin") or file.suffix == ".npz"
    return is_weights and any(
        any(file.parent.glob(name)) for name in ("*.spm", "*.bpe", "*_vocabulary.*")
    )


def distinct_packages(paths: Sequence[Path]) -> list[Path]:
    """The paths with each translator once, where several of its files were chosen together."""
    parts = [path for path in paths if path.is_file() and is_part_of_a_folder(path)]
    kept = [path for path in parts if is_mozilla_model(path)]
    for path in parts:
        if all(path.parent != each.parent for each in kept):
            kept.append(path)
    folders = {path.parent for path in kept}

    def is_companion(path: Path) -> bool:
        is_whole = path.is_dir() or (path not in parts and zipfile.is_zipfile(path))
        return path.parent in folders and path not in kept and not is_whole

    return [path for path in paths if not is_companion(path)]


def is_mozilla_model(file: AnyPath) -> bool:
    """Whether it is named as Mozilla's weights are: model.pten.intgemm.alphas.bin."""
    found = MOZILLA_FILE.fullmatch(file.name)
    if not (found and found["kind"].lower() == "model" and found["pair"]):
        return False
    return "intgemm" in file.name or any(
        "vocab." in each.name for each in entries_of(folder_of(file))
    )


def folder_of(file: AnyPath) -> AnyPath:
    """The folder that a file is in, on the disk or in its zip."""
    return cast("AnyPath", file.parent)


def folders_in(root: AnyPath, depth: int) -> Iterator[AnyPath]:
    """The folder and those in it, the shallowest first."""
    level = [root]
    for _ in range(depth):
        yield from level
        inside = (each for folder in level for each in entries_of(folder) if each.is_dir())
        level = list(islice(inside, _MAX_ENTRIES))
    yield from level


def entries_of(folder: AnyPath) -> list[AnyPath]:
    """What a folder holds, by name, without what macOS and Git keep in it."""
    try:
        entries: list[AnyPath] = list(islice(folder.iterdir(), 10 * _MAX_ENTRIES))
    except (PermissionError, FileNotFoundError):
        return []
    visible = (each for each in entries if not each.name.startswith((".", "__MACOSX")))
    return sorted(visible, key=lambda each: each.name)


def model_root(top: AnyPath) -> AnyPath | None:
    """Where a translator other than Mozilla's has its files: here, or in the only folder here."""
    if isinstance(top, Path) and (top / "refs/main").is_file():  # A model in the hub's cache.
        top = top / "snapshots" / Path((top / "refs/main").read_text("latin-1").strip()).name
    inside = [each for each in entries_of(top) if each.is_dir()]
    places = (top, *inside) if len(inside) == 1 or isinstance(top, zipfile.Path) else (top,)
    return next((each for each in places if any((each / n).is_file() for n in _MARKERS)), None)


def _holds_a_translator(root: Path) -> bool:
    if model_root(root) or (root / "model.bin").is_file():
        return True
    near = (file for folder in islice(folders_in(root, 2), 10) for file in entries_of(folder))
    return any(map(is_mozilla_model, near))
