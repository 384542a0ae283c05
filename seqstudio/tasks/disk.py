"""What takes up disk space beside the models, and can be freed."""

import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from seqstudio.core.cache import size_of
from seqstudio.core.paths import home
from seqstudio.models.downloads import Download
from seqstudio.models.examples import EXAMPLES
from seqstudio.models.registry import pretrained_networks
from seqstudio.training.runs import Run, readable_runs

# Younger scratch files may be in use.
_ABANDONED_SECONDS = 3600
_EXAMPLES_FREED = "Downloaded again when asked for. Runs on it need it to resume."
_CACHE_FREED = "Converted networks, photo features and word vectors. Made again when next used."


@dataclass(frozen=True)
class Space:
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
        for path in self.paths:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)


def spaces() -> list[Space]:
    """The largest first."""
    again = "Downloaded again when next used. Other programs may share this copy."
    patterns = ("models/.*.partial*", "models/*/.*.partial*", "runs/*/**/.*.partial*")
    scratch = (path for pattern in patterns for path in home().glob(pattern))
    old = [path for path in scratch if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS]
    examples = {file for group in EXAMPLES.values() for each in group for file in each}
    found = [
        *(
            (f"{files[0].title} download", again, _own_files(files))
            for files in pretrained_networks()
        ),
        ("Cache", _CACHE_FREED, [home() / "cache"]),
        ("Example data", _EXAMPLES_FREED, _own_files(examples)),
        ("Left by crashes", "Nothing needs these half-written files.", old),
    ]
    sized = [Space(title, words, paths, sum(map(size_of, paths))) for title, words, paths in found]
    sized += [_checkpoints(run) for run in readable_runs() if run.record.status != "running"]
    return sorted((space for space in sized if space.size), key=lambda space: -space.size)


def _checkpoints(run: Run) -> Space:
    title = f"Checkpoint of “{run.record.name}”, {run.record.started.astimezone():%Y-%m-%d %H:%M}"
    consequence = "The run cannot go on from where it was. Its model, if any, stays."
    return Space(title, consequence, [run.checkpoints], run.checkpoint_bytes, run)


def _own_files(downloads: Iterable[Download]) -> list[Path]:
    return [path for each in downloads for path in each.own_files]
