"""Checkpoint stores: where training logs its curves and saves its state."""

import errno
import json
import logging
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Point
from seqstudio.core.paths import atomic

METRICS_FILE, CHECKPOINTS = "metrics.jsonl", "checkpoints"
# The checkpoints of the loop and of the assets, and the prefix of the weights that will be kept.
LOOP, ASSETS, KEPT = "training", "parts", "kept."
CHECKPOINT_SECONDS = 30.0


class Checkpoint(NamedTuple):
    """A saved state: whatever JSON can hold, and arrays."""

    metadata: Mapping[str, Any]
    arrays: Mapping[str, Any]


class CheckpointStore:
    """A checkpoint store that discards what it is given."""

    scores_at_end = False
    """Whether the training is to end with a test score, and what a diagnosis needs."""

    @property
    def due(self) -> bool:
        """Whether it is time for a checkpoint."""
        return False

    def log(self, point: Point) -> None:
        """Add a point to the curves."""

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        """Replace the checkpoint of that name."""

    def load(self, name: str) -> Checkpoint | None:
        return None


class NestedCheckpointStore(CheckpointStore):
    """A checkpoint store that saves into another one, and discards its curves."""

    def __init__(self, parent: CheckpointStore, scores_at_end: bool) -> None:
        self.parent, self.scores_at_end = parent, scores_at_end

    @property
    def due(self) -> bool:
        return self.parent.due

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        self.parent.save(name, checkpoint)

    def load(self, name: str) -> Checkpoint | None:
        return self.parent.load(name)


class _Run(Protocol):
    folder: Path


class RunCheckpointStore(CheckpointStore):
    """A checkpoint store in a run's folder. The names of its files begin with `prefix`."""

    scores_at_end = True

    def __init__(self, run: _Run, prefix: str = "") -> None:
        self._folder, self._metrics = run.folder / CHECKPOINTS, run.folder / METRICS_FILE
        self._prefix, self._saved = prefix, time.monotonic()
        self._separator = "\n" if self._metrics.exists() else ""  # Ends a line that was torn.

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved >= CHECKPOINT_SECONDS

    def log(self, point: Point) -> None:
        with self._metrics.open("a", encoding="utf-8") as file:
            file.write(self._separator + json.dumps(asdict(point)) + "\n")
        self._separator = ""

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        import numpy as np

        self._folder.mkdir(exist_ok=True)
        metadata = np.frombuffer(json.dumps(checkpoint.metadata).encode(), np.uint8)
        arrays = {key: np.asarray(array, order="C") for key, array in checkpoint.arrays.items()}
        file = self._file(name)
        try:
            _write_arrays(file, {**arrays, "facts": metadata})
        except PermissionError:
            if not file.exists():
                raise
            # A backup or a virus scan can hold it for long. The earlier checkpoint still serves.
            logging.getLogger("seqstudio").warning("%s is in use, and was not replaced", file)
        self._saved = time.monotonic()

    def load(self, name: str) -> Checkpoint | None:
        from safetensors import SafetensorError
        from safetensors.numpy import load

        if not (file := self._file(name)).exists():
            return None
        try:
            arrays = load(file.read_bytes())
            return Checkpoint(json.loads(arrays.pop("facts").tobytes()), arrays)
        except (SafetensorError, KeyError, ValueError) as error:
            raise UserError("This run’s checkpoint is damaged. Run it again instead.") from error

    def _file(self, name: str) -> Path:
        return self._folder / f"{self._prefix}{name}.safetensors"


def _write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Write a safetensors file, whole or not at all, and flush it to the disk."""
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    with atomic(path) as scratch:
        try:
            save_file(arrays, scratch)
        except SafetensorError as error:
            full = shutil.disk_usage(path.parent).free <= sum(a.nbytes for a in arrays.values())
            raise OSError(errno.ENOSPC if full else errno.EIO, str(error), str(path)) from error
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
