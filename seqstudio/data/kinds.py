"""The kinds of file that the readers take, each recognised by its name and first lines."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from seqstudio.data.documents.formats import FORMAT_NAMES
from seqstudio.data.files import PHOTO_SUFFIXES, TABLE_SUFFIXES, TEXT_SUFFIXES
from seqstudio.data.translator_files import ARGOS_SUFFIX, is_translator_package

MODEL_SUFFIX = ".seqmodel"

_PLAIN_SUFFIXES = ("", ".txt", ".text", ".md", ".csv", ".tsv")
_DOCUMENT_SUFFIXES = tuple(suffix for suffix in FORMAT_NAMES if suffix not in TEXT_SUFFIXES)
_VECTORS_NAME = re.compile(r"glove|vec|w2v|embed|\.bin\.", re.IGNORECASE)
# A word and many numbers, unlike a row of a table, which starts with a time or has few.
_VECTOR_LINE = re.compile(r"(?!\d)\S+(?: -?\d*\.\d+(?:e-?\d+)?){8}")
_LABEL_COLUMN = re.compile(
    r'^__label__|(^\W*|[\t;,])"?(label|class|sentiment|activity|toxic)"?($|[\t;,])', re.IGNORECASE
)
_LABEL_KEY = re.compile(r'"(labels?|class|category|sentiment|topic|intent)" *:', re.IGNORECASE)
_PHOTO_NAME = re.compile("|".join(map(re.escape, PHOTO_SUFFIXES)), re.IGNORECASE)


class FileSample:
    """A file's name and first lines."""

    def __init__(self, path: Path) -> None:
        self.path, self.suffix = path, path.suffix.lower()

    @cached_property
    def lines(self) -> list[str]:
        try:
            with self.path.open("rb") as file:
                opening = file.read(4000)
        except OSError:
            return []
        # Only ASCII marks matter here, and without its zero bytes UTF-16 shows them too.
        return list(filter(None, opening.replace(b"\0", b"").decode("latin-1").splitlines()))

    @cached_property
    def _inner_suffixes(self) -> list[str]:
        inside = islice(self.path.rglob("*"), 200) if self.path.is_dir() else ()
        return [file.suffix.lower() for file in inside]

    def count(self, suffixes: Sequence[str]) -> int:
        """How many of a folder's first files have one of the suffixes."""
        return sum(suffix in suffixes for suffix in self._inner_suffixes)

    def mostly(self, test: Callable[[str], object]) -> bool:
        """Whether it is plain text, and most of its lines pass the test."""
        passed = sum(bool(test(line)) for line in self.lines)
        return self.suffix in _PLAIN_SUFFIXES and passed > len(self.lines) / 2

    def opens_with(self, pattern: re.Pattern[str], *suffixes: str) -> bool:
        """Whether it has one of the suffixes, and the pattern in its first line."""
        return self.suffix in suffixes and any(map(pattern.search, self.lines[:1]))


@dataclass(frozen=True)
class FileKind:
    """A kind of file, known by its suffix or else by a test of a sample of it."""

    name: str
    suffixes: Sequence[str] = ()
    matches: Callable[[FileSample], bool] = lambda _sample: False


def _is_document_folder(sample: FileSample) -> bool:
    """Whether it holds documents that only Translate reads, and more of those than of the rest."""
    return sample.count(_DOCUMENT_SUFFIXES) > sample.count((*PHOTO_SUFFIXES, *TEXT_SUFFIXES))


def _is_photo_folder(sample: FileSample) -> bool:
    # Captions come in .txt files, so those do not count against it.
    return sample.count(PHOTO_SUFFIXES) >= max(sample.count((".docx", ".md")), 1)


def _is_vectors(sample: FileSample) -> bool:
    if sample.suffix in (".zip", ".gz") and _VECTORS_NAME.search(sample.path.name):
        return True
    return bool(sample.lines) and all(map(_VECTOR_LINE.match, sample.lines[1:3] or sample.lines))


def _is_captions(sample: FileSample) -> bool:
    return sample.opens_with(_PHOTO_NAME, ".jsonl") or sample.mostly(_PHOTO_NAME.search)


def _is_labelled(sample: FileSample) -> bool:
    has_column = sample.opens_with(_LABEL_COLUMN, *_PLAIN_SUFFIXES)
    return has_column or sample.opens_with(_LABEL_KEY, ".jsonl")


def _is_pairs(sample: FileSample) -> bool:
    def is_pair(line: str) -> bool:
        """Two cells of words, and no number but perhaps a leading id."""
        cells = re.split("[\t;,]" if sample.suffix in TABLE_SUFFIXES else "\t", line)
        wordy = [sum(map(str.isalpha, cell)) > len(cell) / 3 for cell in cells if cell.strip()]
        return sum(wordy) >= 2 and all(wordy[1:])

    if sample.path.name.lower().endswith(".tmx.gz"):
        return True
    return bool(sample.suffix == ".jsonl" and sample.lines) or sample.mostly(is_pair)


def _is_numbers(sample: FileSample) -> bool:
    if sample.suffix in TABLE_SUFFIXES:
        return bool(sample.lines)
    return sample.mostly(lambda line: 3 * sum(map(str.isdigit, line)) > len(line))


def _is_prose(sample: FileSample) -> bool:
    return sample.path.is_dir() or sample.mostly(bool)


def _is_model(sample: FileSample) -> bool:
    is_sharded = sample.path.is_dir() and (sample.path / "model.safetensors.index.json").is_file()
    return is_sharded or is_translator_package(sample.path)


MODEL = FileKind("model", (MODEL_SUFFIX, ARGOS_SUFFIX), _is_model)
PHOTOS = FileKind("photos", tuple(PHOTO_SUFFIXES))
PHOTO_FOLDER = FileKind("photo folder", (), _is_photo_folder)
DOCUMENTS = FileKind("documents", _DOCUMENT_SUFFIXES, _is_document_folder)
VECTORS = FileKind("word vectors", (".vec", ".bin", ".w2v"), _is_vectors)
CAPTIONS = FileKind("captions", (".json",), _is_captions)
LABELLED = FileKind("labelled examples", (".ts",), _is_labelled)
PAIRS = FileKind("sentence pairs", (".tmx",), _is_pairs)
NUMBERS = FileKind("numbers", (), _is_numbers)
PROSE = FileKind("prose", (".docx",), _is_prose)
UNKNOWN = FileKind("unknown")

# The stricter tests come first.
_KINDS = (
    *(MODEL, PHOTOS, DOCUMENTS, PHOTO_FOLDER, VECTORS),
    *(CAPTIONS, LABELLED, PAIRS, NUMBERS, PROSE),
)


def kind_of(paths: Sequence[Path], declared: Iterable[FileKind] = ()) -> FileKind:
    """The kind of files that were dropped together. New kinds among `declared` are tried first."""
    from seqstudio.data.pairs import languages_in_names

    kinds = [*(kind for kind in declared if kind not in _KINDS), *_KINDS]

    def kind_of_one(sample: FileSample) -> FileKind:
        if MODEL.matches(sample):  # Mozilla's weights end in .bin, as word vectors do.
            return MODEL
        named = [k for k in kinds if sample.suffix in k.suffixes and not sample.path.is_dir()]
        return named[0] if named else next((k for k in kinds if k.matches(sample)), UNKNOWN)

    found = [kind_of_one(FileSample(path)) for path in paths[:20]]
    if CAPTIONS in found:
        return CAPTIONS
    return PAIRS if found[0] in (PROSE, UNKNOWN) and all(languages_in_names(paths)) else found[0]


def guess_kind(path: Path) -> FileKind:
    """The kind whose reader will best say what is wrong with a file of no known kind."""
    return NUMBERS if path.suffix.lower() in TABLE_SUFFIXES else PROSE
