"""Which page a dropped file belongs on."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from PySide6.QtCore import QMimeData

from seqstudio.data.files import PHOTO_SUFFIXES, TABLE_SUFFIXES
from seqstudio.data.kinds import ARGOS_SUFFIX, MODEL_SUFFIX
from seqstudio.data.pairs import languages_in_names
from seqstudio.data.tmx import is_tmx

Place = tuple[str, str]
"""A panel's name, and "use" or "train"."""

_HOME_OF = {
    "model": ("models", "use"),
    "photos": ("caption", "use"),
    "captions": ("caption", "train"),
    "pairs": ("translate", "train"),
    "subtitles": ("translate", "use"),
    "numbers": ("forecast", "use"),
    "labelled": ("classify", "train"),
    "vectors": ("embed", "use"),
    "prose": ("generate", "train"),
}
# What a page keeps when it is the one on show. Its reader then says if the file is unfit.
_KEEPS = {
    ("generate", "train"): {"labelled", "prose", "pairs", "unknown"},
    ("caption", "use"): {"unknown"},
    ("caption", "train"): {"labelled", "photo folder", "prose", "pairs", "numbers", "unknown"},
    ("translate", "use"): {"prose", "unknown"},
    ("translate", "train"): {"labelled", "prose", "numbers", "unknown"},
    ("forecast", "use"): {"labelled", "unknown"},
    ("forecast", "train"): {"labelled", "numbers", "unknown"},
    ("classify", "use"): {"labelled", "prose", "pairs", "numbers", "unknown"},
    ("classify", "train"): {"prose", "pairs", "numbers", "unknown"},
    ("embed", "use"): {"numbers", "unknown"},
    ("embed", "train"): {"labelled", "prose", "pairs", "unknown"},
    ("models", "use"): {"unknown"},
}
_BY_SUFFIX = {
    **dict.fromkeys((MODEL_SUFFIX, ARGOS_SUFFIX), "model"),
    ".json": "captions",
    **dict.fromkeys((".srt", ".vtt"), "subtitles"),
    **dict.fromkeys(PHOTO_SUFFIXES, "photos"),
    **dict.fromkeys((".vec", ".bin", ".w2v"), "vectors"),
    ".docx": "prose",
    ".tmx": "pairs",
    ".ts": "labelled",
}
_VECTORS_NAME = re.compile(r"glove|vec|w2v|embed|\.bin\.", re.IGNORECASE)
# A word and many numbers, unlike a row of a table, which starts with a time or has few.
_VECTOR_LINE = re.compile(r"(?!\d)\S+(?: -?\d*\.\d+(?:e-?\d+)?){8}")
_LABELLED = re.compile(
    r'^__label__|(^\W*|[\t;,])"?(label|class|sentiment|activity|toxic)"?($|[\t;,])', re.IGNORECASE
)
_LABEL_KEY = re.compile(r'"(labels?|class|category|sentiment|topic|intent)" *:', re.IGNORECASE)
_PHOTO_NAME = re.compile("|".join(map(re.escape, PHOTO_SUFFIXES)), re.IGNORECASE)


def local_paths(mime: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()]


def route(paths: Sequence[Path], current: Place) -> Place:
    kinds = [_kind(path) for path in paths[:20]]
    kind = "captions" if "captions" in kinds else kinds[0]
    if kind in ("prose", "unknown") and all(languages_in_names(paths)):
        kind = "pairs"
    if kind == "prose" and current == ("embed", "use"):
        return "embed", "train"
    if kind in _KEEPS.get(current, ()):
        return current
    if kind == "unknown":
        return _HOME_OF["numbers" if paths[0].suffix.lower() in TABLE_SUFFIXES else "prose"]
    return _HOME_OF["photos" if kind == "photo folder" else kind]


def _kind(path: Path) -> str:
    suffix = path.suffix.lower()
    if (path / "model.bin").is_file() or (path / "model" / "model.bin").is_file():
        return "model"
    if path.is_dir():
        inside = (file.suffix.lower() for file in islice(path.rglob("*"), 200))
        return "photo folder" if any(each in PHOTO_SUFFIXES for each in inside) else "prose"
    if kind := _BY_SUFFIX.get(".tmx" if is_tmx(path) else suffix):
        return kind
    try:
        with path.open("rb") as file:
            opening = file.read(4000)
    except OSError:
        return "unknown"
    # Only ASCII marks matter here, and without its zero bytes UTF-16 shows them too.
    lines = [line for line in opening.replace(b"\0", b"").decode("latin-1").splitlines() if line]
    packed = suffix in (".zip", ".gz") and _VECTORS_NAME.search(path.name)
    if packed or (lines and all(map(_VECTOR_LINE.match, lines[1:3] or lines))):
        return "vectors"
    if suffix == ".jsonl" and lines:
        labelled = _LABEL_KEY.search(lines[0])
        return "captions" if _PHOTO_NAME.search(lines[0]) else "labelled" if labelled else "pairs"
    if not lines or suffix not in ("", ".txt", ".text", ".md", ".csv", ".tsv"):
        return "numbers" if suffix in TABLE_SUFFIXES else "unknown"

    def mostly(test: Callable[[str], object]) -> bool:
        return sum(bool(test(line)) for line in lines) > len(lines) / 2

    if mostly(_PHOTO_NAME.search):
        return "captions"
    if _LABELLED.search(lines[0]):
        return "labelled"
    separators = "[\t;,]" if suffix in TABLE_SUFFIXES else "\t"
    if mostly(lambda line: _is_pair(re.split(separators, line))):
        return "pairs"
    if suffix in TABLE_SUFFIXES or mostly(lambda line: 3 * sum(map(str.isdigit, line)) > len(line)):
        return "numbers"
    return "prose"


def _is_pair(cells: list[str]) -> bool:
    """Two cells of words, and no number but perhaps a leading id."""
    wordy = [sum(map(str.isalpha, cell)) > len(cell) / 3 for cell in cells if cell.strip()]
    return sum(wordy) >= 2 and all(wordy[1:])
