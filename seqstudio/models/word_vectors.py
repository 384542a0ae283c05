"""Where vectors come from: a file, a word2vec model, or the embedding layer of any other model."""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import library_folder
from seqstudio.data.files import require_file
from seqstudio.data.vectors import VectorReading, Vectors, read_vectors
from seqstudio.models import store
from seqstudio.models.cards import intact
from seqstudio.models.registry import find_model
from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary

WORDS_FILE = "words.json"
_LEAST_CACHED_BYTES, _FILES_CACHED = 5_000_000, 3


def open_vectors(name: str, reading: VectorReading, monitor: Monitor) -> Vectors:
    """`name` is a model's, or the path of a file."""
    path = Path(name)
    if name not in (model.name for model in store.all_models()) and (
        path.is_file() or path.suffix or len(path.parts) > 1
    ):
        return _from_file(path, reading, monitor)
    if not find_model(name).folder:
        raise _no_vectors(name)
    model = store.find(name)
    model.require_whole()
    with intact(model.name):
        return stored_vectors(model)


def stored_vectors(model: store.StoredModel) -> Vectors:
    card = model.card()
    if card.task == "embed":
        words = TypeAdapter(list[str]).validate_json(model.assets()[WORDS_FILE])
        return Vectors(words, _rows(model, "vectors", len(words)))
    if not (model.folder / TOKENIZER_FILE).is_file():
        raise _no_vectors(model.name)
    vocabulary = Vocabulary.from_json(model.assets()[TOKENIZER_FILE])
    names = _token_names(vocabulary)
    table = _rows(model, "embedding.embeddings", len(vocabulary))[list(names.values())]
    # All rows of a layer that also scores the output share one direction, which says nothing.
    return Vectors(list(names), table - table.mean(axis=0))


def _rows(model: store.StoredModel, weight: str, words: int) -> np.ndarray:
    table = model.weights()[weight]
    if table.ndim != 2 or len(table) != words:
        raise ModelFileError("the weights do not fit the vocabulary")
    return table.astype(np.float32)


def _token_names(vocabulary: Vocabulary) -> dict[str, int]:
    """Words first, then the pieces that continue a word, as …ing, and then single characters."""
    pieces = vocabulary.pieces
    spaced = any(len(piece) > 1 for piece in pieces)

    def name(piece: str) -> str:
        if piece.isspace():
            return {" ": "␣", "\n": "↵", "\t": "⇥"}.get(piece, "")
        return piece.strip() if piece[0] == " " or not (spaced and piece.isalnum()) else f"…{piece}"

    shown = [(name(pieces[t]), t) for t in vocabulary.by_use() if pieces[t].strip().isprintable()]
    names: dict[str, int] = {}
    for word, place in sorted(shown, key=lambda each: (len(each[0]) < 2, each[0][:1] == "…")):
        if word:
            names.setdefault(word, place)
    return names


def _from_file(path: Path, reading: VectorReading, monitor: Monitor) -> Vectors:
    """A large file is kept as plain arrays, which open at once the next time."""
    require_file(path)
    status, cache = path.stat(), library_folder("cache", "vectors")
    identity = (str(path.resolve()), status.st_size, status.st_mtime_ns, reading)
    folder = cache / hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]
    try:
        content = json.loads((folder / WORDS_FILE).read_bytes())
        matrix = np.asarray(np.load(folder / "vectors.npy", mmap_mode="r"))
        vectors = Vectors(content["words"], matrix, content["repairs"])
        folder.touch()
    except (OSError, ValueError, KeyError, EOFError):
        vectors = read_vectors(path, reading, monitor)
        if vectors.matrix.nbytes >= _LEAST_CACHED_BYTES:
            with suppress(OSError):  # A full disk costs only the quick start.
                _keep(vectors, folder)
    monitor.notice(*vectors.repairs)
    return vectors


def _keep(vectors: Vectors, folder: Path) -> None:
    others = sorted(folder.parent.glob("[!.]*"), key=lambda each: -each.stat().st_mtime)
    for stale in (folder, *others[_FILES_CACHED - 1 :]):
        shutil.rmtree(stale, ignore_errors=True)
    with store.new_folder(folder) as scratch:
        np.save(scratch / "vectors.npy", vectors.matrix)
        content = {"words": vectors.words, "repairs": vectors.repairs}
        (scratch / WORDS_FILE).write_text(json.dumps(content))


def _no_vectors(name: str) -> UserError:
    return UserError(f"“{name}” has no word vectors. Choose a text model that was trained here.")
