"""A run's folder: its recipe, its data's fingerprint, its curves and its checkpoint."""

import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from seqstudio.core.jobs import Point
from seqstudio.core.paths import stored, write_text
from seqstudio.training.recipes import Recipe

FORMAT_VERSION = 1


class Run:
    def __init__(self, name: str, recipe: Recipe, paths: Sequence[Path], fingerprint: str) -> None:
        started = datetime.now().astimezone()
        prefix = f"{started:%Y-%m-%d-%H%M%S}-{name}-"
        self.folder = Path(tempfile.mkdtemp(prefix=prefix, dir=stored("runs")))
        self.fingerprint = fingerprint
        self._record = {
            "format_version": FORMAT_VERSION,
            "name": name,
            "started": started.isoformat(timespec="seconds"),
            "data": [str(path.absolute()) for path in paths],
            "data_fingerprint": fingerprint,
        }
        write_text(self.folder / "recipe.toml", recipe.to_toml())
        self.mark("running")

    def mark(self, status: str) -> None:
        record = json.dumps({**self._record, "status": status}, indent=2)
        write_text(self.folder / "run.json", record + "\n")

    def append(self, point: Point) -> None:
        with (self.folder / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(asdict(point)) + "\n")

    def checkpoint(self, step: int, write: Callable[[Path], object]) -> None:
        """Write a whole model folder, and only then drop the one before."""
        older = self._checkpoints()
        write(self.folder / f"checkpoint-{step}")
        for folder in older:
            shutil.rmtree(folder)

    def finish(self, status: str) -> None:
        """Call once the library holds the weights: the checkpoint is then a mere copy."""
        self.mark(status)
        for folder in self._checkpoints():
            shutil.rmtree(folder)

    def _checkpoints(self) -> list[Path]:
        return list(self.folder.glob("checkpoint-*"))
