"""Vectors as word2vec text, and as the files of TensorBoard's projector."""

from collections.abc import Iterator
from pathlib import Path

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic, require_new
from seqstudio.models.store import new_folder
from seqstudio.tasks.embed.space import Space

_CHUNK_ROWS = 1000
_PROJECTOR_CONFIG = """embeddings {
  tensor_name: "words"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


def write_word2vec(space: Space, file: Path, monitor: Monitor) -> None:
    with atomic(file) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as text:
        text.write(f"{len(space)} {space.vectors.shape[1]}\n")
        for word, numbers in zip(space.words, _rows(space, " ", monitor), strict=True):
            text.write(f"{_on_one_line(word).replace(' ', '_')} {numbers}")


def write_projector(space: Space, folder: Path, monitor: Monitor) -> None:
    require_new(folder)
    with new_folder(folder) as scratch:
        with (scratch / "vectors.tsv").open("w", encoding="utf-8", newline="\n") as text:
            text.writelines(_rows(space, "\t", monitor))
        # With one column, the projector expects no header.
        labels = "".join(f"{_on_one_line(word)}\n" for word in space.words)
        (scratch / "metadata.tsv").write_bytes(labels.encode())
        (scratch / "projector_config.pbtxt").write_bytes(_PROJECTOR_CONFIG.encode())


def _rows(space: Space, separator: str, monitor: Monitor) -> Iterator[str]:
    layout = separator.join(["%.7g"] * space.vectors.shape[1]) + "\n"
    for start in monitor.track(range(0, len(space), _CHUNK_ROWS), "Writing the vectors"):
        yield from (
            layout % tuple(row) for row in space.vectors[start : start + _CHUNK_ROWS].tolist()
        )


def _on_one_line(word: str) -> str:
    """A blank one would shift every label after it."""
    return " ".join(word.split()) or "␣"
