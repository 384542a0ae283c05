"""The choices that hold for the window and the terminal alike."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from seqstudio.core.paths import (
    PRIVATE_FOLDER,
    home,
    replace,
    use_library,
    usual_home,
    write_bytes,
    write_text,
)

# TensorFlow, XLA and the numerical libraries each read their own.
_THREAD_VARIABLES = ("TF_NUM_INTRAOP_THREADS", "NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# The library's place, once more, so that damaged preferences do not hide the user's models.
_LIBRARY_COPY = "library.txt"
# Those that every version writes.
_FIRST_NAMES = ("threads", "library", "offline", "cluster")

_threads = 0


@dataclass(frozen=True)
class Preferences:
    """The contents of the preferences file."""

    threads: int = 0
    """0 for every core."""
    library: str = ""
    offline: bool = False
    cluster: str = ""
    mirror: str = ""
    """The address of a copy of Mozilla's translation models."""

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


def preferences_file() -> Path:
    """The file that stores the preferences."""
    return usual_home() / "preferences.json"


def preferences() -> Preferences:
    """The preferences as they are stored now."""
    return _read()[0]


def preferences_fault() -> str:
    """What a user must be told if the file is damaged, and otherwise nothing."""
    if _read()[1]:
        return ""
    return (
        f"The preferences in {preferences_file()} cannot be read. Until you save them again, "
        f"SeqStudio stays offline, and uses the library in {home()}."
    )


def save_preferences(chosen: Preferences) -> None:
    """Store the preferences. A damaged file is kept beside the new one."""
    usual_home().mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    if preferences_fault():
        replace(preferences_file(), usual_home() / "preferences.damaged.json")
    write_text(preferences_file(), chosen.to_json())
    _keep_library_copy(chosen.library)


def apply_preferences() -> None:
    """Put the threads and the library folder into effect. They cannot change while work runs."""
    chosen = preferences()
    use_threads(chosen.threads)
    is_moved = chosen.library and not os.environ.get("SEQSTUDIO_HOME")
    use_library(Path(chosen.library) if is_moved else usual_home())
    _keep_library_copy(chosen.library)


def use_threads(count: int) -> None:
    """Limit this process's threads, before the numerical libraries are imported. 0 is no limit."""
    global _threads
    _threads = max(count, 0)
    if _threads:
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(count)))


def thread_limit() -> int:
    """The limit that `use_threads` set."""
    return _threads


def cores() -> int:
    """The cores that work may use."""
    return _threads or os.cpu_count() or 1


def thread_count() -> int:
    """The threads that an inference runtime should use."""
    import psutil

    return min(psutil.cpu_count(logical=False) or 1, cores(), 8)


def _read() -> tuple[Preferences, bool]:
    """The preferences, and whether the file is sound. No damage may let a download start."""
    try:
        stored = json.loads(preferences_file().read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return Preferences(), True
    except (OSError, ValueError):
        stored = None
    if not isinstance(stored, dict):
        return Preferences(offline=True, library=_library_copy()), False
    kinds = {field.name: field.type for field in fields(Preferences)}
    valid = {name: value for name, value in stored.items() if type(value) is kinds.get(name)}
    # Unknown names are a newer version's if all of ours are there, and otherwise ours, garbled.
    ours = {*_FIRST_NAMES, *stored.keys() & kinds.keys()}
    if valid.keys() in (stored.keys(), ours):
        return Preferences(**valid), True
    return Preferences(**{"library": _library_copy(), **valid, "offline": True}), False


def _library_copy() -> str:
    try:
        library = os.fsdecode((usual_home() / _LIBRARY_COPY).read_bytes())
    except (OSError, ValueError):
        return ""
    return library if Path(library).is_absolute() and "\0" not in library else ""


def _keep_library_copy(library: str) -> None:
    if library != _library_copy():
        with suppress(OSError):
            write_bytes(usual_home() / _LIBRARY_COPY, os.fsencode(library))
