"""Where vectors come from: a file, a word2vec model, or the embedding layer of any other model."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open

from seqstudio.core.cache import cached, find_cached, stamp
from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.files import require_file
from seqstudio.data.vectors import VectorReading, Vectors, read_vectors
from seqstudio.models import store
from seqstudio.models.registry import find_model
from seqstudio.models.store import intact
from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary

WORDS_FILE = "words.json"
_MATRIX_FILE = "vectors.npy"
_EMBEDDING = "embedding.embeddings"
_MIN_CACHED_BYTES = 5_000_000


def open_vectors(name: str, reading: VectorReading, monitor: Monitor) -> Vectors:
    """The word vectors of the model of that name, or those in the file at that path."""
    path = Path(name)
    is_path = path.is_file() or path.suffix or len(path.parts) > 1
    if is_path and name not in (model.name for model in store.all_models()):
        return file_vectors(path, reading, monitor)
    # The store is asked first, as a spec would import the model's task.
    if store.exists(name) or find_model(name).folder:
        model = store.find(name)
        model.require_whole()
        # Either file marks a word2vec model, so that the loss of the other is reported as damage.
        is_word2vec = (model.folder / WORDS_FILE).is_file() or "vectors" in _weight_names(model)
        if is_word2vec or has_embedding_layer(model):
            with intact(model.name):
                return stored_vectors(model)
    raise UserError(f"“{name}” has no word vectors. Choose a text model that was trained here.")


def has_embedding_layer(model: store.StoredModel) -> bool:
    """Whether a model has a vocabulary and an embedding of its own. It reads only a header."""
    return (model.folder / TOKENIZER_FILE).is_file() and _EMBEDDING in _weight_names(model)


def stored_vectors(model: store.StoredModel) -> Vectors:
    """The vectors of a word2vec model, or the embedding layer of another."""
    if not has_embedding_layer(model):
        words = TypeAdapter(list[str]).validate_json(model.assets()[WORDS_FILE])
        return Vectors(words, _table(model, "vectors", len(words)))
    vocabulary = Vocabulary.from_json(model.assets()[TOKENIZER_FILE])
    names = _token_names(vocabulary)
    table = _table(model, _EMBEDDING, len(vocabulary))[list(names.values())]
    # All rows of a layer that also scores the output share one direction, which says nothing.
    return Vectors(list(names), table - table.mean(axis=0))


def file_vectors(path: Path, reading: VectorReading, monitor: Monitor) -> Vectors:
    """The vectors in a file. A large one is cached as plain arrays, which open at once."""
    require_file(path)
    key = ("vectors", str(path.resolve()), stamp(path), reading.model_dump())

    def write(folder: Path) -> None:
        np.save(folder / _MATRIX_FILE, vectors.matrix)
        (folder / WORDS_FILE).write_text(json.dumps([vectors.words, vectors.repairs]))

    if folder := find_cached(key):
        words, repairs = json.loads((folder / WORDS_FILE).read_bytes())
        vectors = Vectors(words, np.asarray(np.load(folder / _MATRIX_FILE, "r")), repairs)
    else:
        vectors = read_vectors(path, reading, monitor)
        if vectors.matrix.nbytes >= _MIN_CACHED_BYTES:
            with suppress(OSError):  # A full disk costs only the quick start.
                cached(key, write)
    monitor.notice(*vectors.repairs)
    return vectors


def _weight_names(model: store.StoredModel) -> list[str]:
    with suppress(OSError, SafetensorError):
        return list(safe_open(model.folder / store.WEIGHTS_FILE, "numpy").keys())
    return []


def _table(model: store.StoredModel, weight: str, words: int) -> np.ndarray:
    table = model.weights()[weight]
    if table.ndim != 2 or len(table) != words:
        raise ModelFileError("the weights do not fit the vocabulary")
    return table.astype(np.float32)


def _token_names(vocabulary: Vocabulary) -> dict[str, int]:
    """Token ids by name: words, then pieces that continue a word, as …ing, then characters."""
    pieces = vocabulary.pieces
    spaced = any(len(piece) > 1 for piece in pieces)

    def name(piece: str) -> str:
        if piece.isspace():
            return {" ": "␣", "\n": "↵", "\t": "⇥"}.get(piece, "")
        return piece.strip() if piece[0] == " " or not (spaced and piece.isalnum()) else f"…{piece}"

    shown = [(name(pieces[t]), t) for t in vocabulary.by_use() if pieces[t].strip().isprintable()]
    names: dict[str, int] = {}
    for word, token in sorted(shown, key=lambda each: (len(each[0]) < 2, each[0][:1] == "…")):
        if word:
            names.setdefault(word, token)
    return names
