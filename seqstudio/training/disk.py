"""What takes up disk space beside the models, and can be freed."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqstudio.core.cache import derived_folders, size_of
from seqstudio.core.paths import home
from seqstudio.models.downloads import HubFile, own_files
from seqstudio.models.loader import unload_idle
from seqstudio.models.registry import pretrained_networks
from seqstudio.models.spec import ModelSpec
from seqstudio.training.runs import Run, readable_runs
from seqstudio.training.task import trainable_tasks

# Younger scratch files may be in use.
_ABANDONED_SECONDS = 3600
_SCRATCH = ("models/.*.partial*", "models/*/.*.partial*", "runs/*/**/.*.partial*")


@dataclass(frozen=True)
class Space:
    """Files that can be deleted together, and what that would cost."""

    title: str
    consequence: str
    paths: list[Path]
    size: int
    run: Run | None = None
    """Whose checkpoints these are."""

    def free(self) -> None:
        if self.run:
            self.run.free_checkpoints()
            return
        unload_idle(0)  # Windows cannot delete a file that a loaded model has mapped.
        for path in self.paths:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)


def spaces() -> list[Space]:
    """All that can be freed, the largest first."""
    scratch = (path for pattern in _SCRATCH for path in home().glob(pattern))
    old = [path for path in scratch if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS]
    examples = {file for task in trainable_tasks() for each in task.example_data for file in each}
    found = [
        *map(download_space, pretrained_networks()),
        _space(
            "Cache",
            "Converted networks, photo features and word vectors. Made again when next used.",
            derived_folders(),
        ),
        _space(
            "Example data",
            "Downloaded again when asked for. Runs on it need it to resume.",
            own_files(examples),
        ),
        _space("Left by crashes", "Nothing needs these half-written files.", old),
        *(_checkpoints(run) for run in readable_runs() if run.record.status != "running"),
    ]
    return sorted((space for space in found if space.size), key=lambda space: -space.size)


def download_space(network: ModelSpec[Any]) -> Space:
    """The files of a pretrained network that SeqStudio itself downloaded."""
    again = "Downloaded again when next used."
    if isinstance(network.files[0], HubFile):
        again += " Other programs may share this copy."
    return _space(f"{network.files[0].title} download", again, own_files(network.files))


def _space(title: str, consequence: str, paths: list[Path]) -> Space:
    return Space(title, consequence, paths, sum(map(size_of, paths)))


def _checkpoints(run: Run) -> Space:
    title = f"Checkpoint of “{run.record.name}”, {run.record.started.astimezone():%Y-%m-%d %H:%M}"
    consequence = "The run cannot go on from where it was. Its model, if any, stays."
    return Space(title, consequence, [run.checkpoints], run.checkpoint_bytes, run)
