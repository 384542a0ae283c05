"""A run's folder: what it was asked, how far it got, and its curves."""

import errno
import json
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Point
from seqstudio.core.paths import library_folder, rename, scratch_beside, write_text
from seqstudio.core.wording import listed
from seqstudio.models.registry import get_task, is_task
from seqstudio.models.store import StoredScores, new_folder
from seqstudio.models.task import Task
from seqstudio.training.checkpoints import ASSETS, CHECKPOINTS, METRICS_FILE
from seqstudio.training.recipes import Recipe, read_recipe
from seqstudio.training.task import BeforeAfter

FORMAT_VERSION = 1
RECORD_FILE, RECIPE_FILE, CHANGES_FILE = "run.json", "recipe.toml", "changes.json"

Ending = Literal["finished", "converged", "stopped", "diverged"]
DIVERGED = (
    "The loss blew up (it became NaN or enormous) at step {step:,}. "
    "Lower the learning rate or turn gradient clipping on, and train again."
)
ENDING_MESSAGES = {
    "finished": "Training finished.",
    "converged": "Training ended early, as the validation loss had stopped falling.",
    "stopped": "Training was stopped, and can be resumed.",
    "diverged": DIVERGED,
}

_POINT, _CHANGES = TypeAdapter(Point), TypeAdapter(list[BeforeAfter])
_FULL_DISK = (errno.ENOSPC, errno.EDQUOT)
# Records from before the field `diverged` say so only by this message. Never change it.
_RELEASED_DIVERGED = "The loss blew up (it became NaN or enormous) at step "


class DivergedError(UserError):
    """Training diverged, and left no weights to keep."""

    @classmethod
    def at(cls, step: int) -> Self:
        return cls(DIVERGED.format(step=step))


class RunRecord(BaseModel):
    """A run's run.json: what it trained on, and how it ended."""

    format_version: int = FORMAT_VERSION
    name: str
    task: str
    kind: Literal["training", "search", "repeats"] = "training"
    started: datetime
    data: list[str]
    data_fingerprint: str
    data_size: str = ""
    status: str = "running"
    """One of the loop's endings, or "failed". "interrupted" is "running" with no process."""
    message: str = ""
    diverged: bool = False
    """Whether it failed because training diverged."""
    seconds: float = 0
    validation_loss: float | None = None
    scores: StoredScores = {}
    offered: bool = False
    """Whether a launch has offered to resume it, and been declined."""


@dataclass
class Run:
    """A training, a search or a set of repeats, in its folder in the library."""

    folder: Path
    record: RunRecord

    @classmethod
    @contextmanager
    def begin(
        cls, recipe: Recipe, paths: Sequence[Path], files: dict[str, str], **fields: Any
    ) -> Iterator[Self]:
        """Make a new run, and lock it. Its folder appears whole, with any other `files`."""
        started, data = datetime.now().astimezone(), [str(path.absolute()) for path in paths]
        record = RunRecord(task=recipe.task, started=started, data=data, **fields)
        name = f"{started:%Y-%m-%d-%H%M%S}-{record.name}-{uuid.uuid4().hex[:6]}"
        run = cls(library_folder("runs") / name, record)
        files = files | {
            RECIPE_FILE: recipe.to_toml(with_folders=True),
            RECORD_FILE: _as_json(record),
        }
        with run.locked():
            with new_folder(run.folder) as scratch:
                for file, text in files.items():
                    write_text(scratch / file, text)
            yield run

    @classmethod
    def open(cls, folder: Path) -> Self:
        run = cls(folder, _read_record(folder))
        if run.record.status == "running":
            with suppress(Timeout), run._lock().acquire(blocking=False):
                run.record = _read_record(folder)  # It may have ended meanwhile.
                if run.record.status == "running":
                    run.record.status = "interrupted"
        return run

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def task(self) -> Task[Any]:
        """Its task or, if that is not installed, a blank one that describes no scores."""
        return get_task(self.record.task) if is_task(self.record.task) else Task()

    @property
    def paths(self) -> list[Path]:
        return [Path(name) for name in self.record.data]

    @property
    def checkpoints(self) -> Path:
        return self.folder / CHECKPOINTS

    @property
    def checkpoint_bytes(self) -> int:
        try:
            return sum(file.stat().st_size for file in self.checkpoints.iterdir())
        except OSError:  # There is none, or a run is replacing it.
            return 0

    @property
    def resumable(self) -> bool:
        status = self.record.status
        has_progress = self.record.kind != "training" or self.checkpoints.exists()
        return status == "interrupted" or (status in ("stopped", "failed") and has_progress)

    def recipe(self) -> Recipe:
        try:
            return read_recipe(self.folder / RECIPE_FILE, self.record.task)
        except UserError as error:
            raise UserError(f"This run is damaged: its {RECIPE_FILE} cannot be read.") from error

    def points(self) -> list[Point]:
        """Its curves. A line torn by a crash is skipped, and a repeated step counts once."""
        file, found = self.folder / METRICS_FILE, dict[tuple[int, str], Point]()
        for line in file.read_bytes().splitlines() if file.exists() else ():
            with suppress(ValueError):
                point = _POINT.validate_json(line)
                found[point.step, point.curve] = point
        return [found[key] for key in sorted(found)]

    def changes(self) -> list[BeforeAfter]:
        """Its examples before and after fine-tuning, if it has any that can be read."""
        with suppress(OSError, ValueError):
            return _CHANGES.validate_json((self.folder / CHANGES_FILE).read_bytes())
        return []

    def save_changes(self, changes: Sequence[BeforeAfter]) -> None:
        write_text(self.folder / CHANGES_FILE, _CHANGES.dump_json(list(changes)).decode())

    def update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        write_text(self.folder / RECORD_FILE, _as_json(self.record))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock it against other threads and processes, until the block or the process ends."""
        try:
            lock = self._lock().acquire(timeout=0.5)
        except Timeout:
            raise UserError(f"“{self.record.name}” is running. Stop it first.") from None
        with lock:
            yield

    def drop_checkpoints(self) -> None:
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def free_checkpoints(self) -> None:
        """Delete its checkpoints at the user's wish, unless it is running."""
        with self.locked(), suppress(FileNotFoundError):
            shutil.rmtree(self.checkpoints)

    def _lock(self) -> FileLock:
        return FileLock(library_folder("locks") / f".{self.id}.lock")


@dataclass(frozen=True)
class DamagedRun:
    """A run's folder that cannot be read, and why."""

    folder: Path
    message: str


def all_runs() -> list[Run | DamagedRun]:
    """Every run in the library: the newest first, and damaged ones last."""
    runs, damaged = list[Run](), list[DamagedRun]()
    for folder in library_folder("runs").glob("[!.]*/"):
        try:
            runs.append(Run.open(folder))
        except UserError as error:
            if folder.exists():
                damaged.append(DamagedRun(folder, str(error)))
    return [*sorted(runs, key=lambda run: run.record.started.timestamp(), reverse=True), *damaged]


def readable_runs() -> list[Run]:
    """Every run that is not damaged, the newest first."""
    return [run for run in all_runs() if isinstance(run, Run)]


def find_run(name: str, unfinished: bool = False) -> Run:
    """The newest run with that name or folder name. With `unfinished`, a resumable one wins."""
    runs = readable_runs()
    named = [
        run for run in runs if name.casefold() in (run.record.name.casefold(), run.id.casefold())
    ]
    if not named:
        known = listed(dict.fromkeys(run.record.name for run in runs), most=12) or "none yet"
        raise UserError(f"There is no readable run named “{name}”. The latest are: {known}.")
    return next((run for run in named if unfinished and run.resumable), named[0])


def remove_run(run: Run | DamagedRun) -> None:
    """Delete a run, unless it is running. Its model stays."""
    with run.locked() if isinstance(run, Run) else nullcontext():
        shutil.rmtree(rename(run.folder, scratch_beside(run.folder)))


def _as_json(record: RunRecord) -> str:
    # Not pydantic's own, which refuses a file name that is not Unicode.
    return json.dumps(record.model_dump(), indent=2, default=datetime.isoformat) + "\n"


def _read_record(folder: Path) -> RunRecord:
    try:
        content = json.loads((folder / RECORD_FILE).read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise UserError("This run was saved by a newer SeqStudio. Update to open it.")
        if "diverged" not in content:
            content["diverged"] = str(content.get("message")).startswith(_RELEASED_DIVERGED)
        return RunRecord.model_validate(content)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(f"This run is damaged: its {RECORD_FILE} cannot be read.") from error


@contextmanager
def recording_failure(run: Run) -> Iterator[None]:
    """Record in the run how the block failed, if it does."""
    try:
        yield
    except BaseException as error:
        full = isinstance(error, OSError) and error.errno in _FULL_DISK
        stopped, diverged = isinstance(error, Cancelled), isinstance(error, DivergedError)
        status = "interrupted" if full else "stopped" if stopped else "failed"
        # Searches and Classify's Auto have checkpoints before they have any curve.
        has_weights = any(not file.stem.endswith(ASSETS) for file in run.checkpoints.glob("*"))
        if diverged or (isinstance(error, UserError) and not has_weights):
            run.drop_checkpoints()  # Going on would end the same way.
        message = "The disk was full." if full else str(error)
        with suppress(OSError):
            run.update(status=status, message=message, diverged=diverged)
        if full:
            raise UserError(
                f"The disk is full. Free some space, then resume “{run.record.name}”."
            ) from error
        raise
