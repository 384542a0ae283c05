"""Where training notes its curves and leaves checkpoints."""

import errno
import json
import logging
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Point
from seqstudio.core.paths import atomic
from seqstudio.training.runs import METRICS_FILE, Run


class Checkpoint(NamedTuple):
    facts: Mapping[str, Any]
    """Whatever JSON can hold."""
    arrays: Mapping[str, Any]


class CheckpointStore:
    """This one keeps nothing."""

    full = False
    """Whether the training is to end with a test score, and what a diagnosis needs."""

    @property
    def due(self) -> bool:
        """Whether it is time for a checkpoint."""
        return False

    def note(self, point: Point) -> None:
        pass

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        pass

    def load(self, name: str) -> Checkpoint | None:
        return None


class NestedCheckpointStore(CheckpointStore):
    """It leaves its checkpoints in another journal, and does not pass its points on."""

    def __init__(self, shelf: CheckpointStore, full: bool) -> None:
        self.shelf, self.full = shelf, full

    @property
    def due(self) -> bool:
        return self.shelf.due

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        self.shelf.save(name, checkpoint)

    def load(self, name: str) -> Checkpoint | None:
        return self.shelf.load(name)


CHECKPOINT_SECONDS = 30.0


class RunCheckpointStore(CheckpointStore):
    full = True

    def __init__(self, run: Run, prefix: str = "") -> None:
        self._run, self._prefix, self._saved = run, prefix, time.monotonic()
        self._opening = "\n" * (run.folder / METRICS_FILE).exists()  # Ends a line that was torn.

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved >= CHECKPOINT_SECONDS

    def note(self, point: Point) -> None:
        with (self._run.folder / METRICS_FILE).open("a", encoding="utf-8") as file:
            file.write(self._opening + json.dumps(asdict(point)) + "\n")
        self._opening = ""

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        import numpy as np

        self._run.checkpoints.mkdir(exist_ok=True)
        facts = np.frombuffer(json.dumps(checkpoint.facts).encode(), np.uint8)
        arrays = {key: np.asarray(array, order="C") for key, array in checkpoint.arrays.items()}
        file = self._run.checkpoints / self._file(name)
        try:
            _write_arrays(file, {**arrays, "facts": facts})
        except PermissionError:
            if not file.exists():
                raise
            # A backup or a virus scan can hold it for long. The earlier checkpoint still serves.
            logging.getLogger("seqstudio").warning("%s is in use, and was not replaced", file)
        self._saved = time.monotonic()

    def load(self, name: str) -> Checkpoint | None:
        from safetensors import SafetensorError
        from safetensors.numpy import load

        if not (file := self._run.checkpoints / self._file(name)).exists():
            return None
        try:
            arrays = load(file.read_bytes())
            return Checkpoint(json.loads(arrays.pop("facts").tobytes()), arrays)
        except (SafetensorError, KeyError, ValueError) as error:
            raise UserError(
                f"The checkpoint of “{self._run.record.name}” is damaged. Run it again instead."
            ) from error

    def _file(self, name: str) -> str:
        return f"{self._prefix}{name}.safetensors"


def _write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Straight to the file: making bytes of them first would hold the interpreter."""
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
