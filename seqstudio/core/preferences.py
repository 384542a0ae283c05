"""The choices that hold for the window and the terminal alike."""

import json
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from platformdirs import user_data_path

# TensorFlow, XLA and the numerical libraries each read their own.
_THREAD_VARIABLES = ("TF_NUM_INTRAOP_THREADS", "NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class Preferences:
    threads: int = 0
    """0 for every core."""
    library: str = ""
    offline: bool = False
    cluster: str = ""

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


def usual_home() -> Path:
    chosen = os.environ.get("SEQSTUDIO_HOME")
    return Path(chosen).expanduser() if chosen else user_data_path("SeqStudio", appauthor=False)


def preferences_file() -> Path:
    return usual_home() / "preferences.json"


def preferences() -> Preferences:
    """A value that cannot be read is taken as its default."""
    try:
        stored = dict(json.loads(preferences_file().read_bytes()))
    except (OSError, ValueError, TypeError):
        return Preferences()
    kinds = {field.name: field.type for field in fields(Preferences)}
    return Preferences(**{k: v for k, v in stored.items() if type(v) is kinds.get(k)})


def apply_preferences() -> None:
    """At start-up. Threads and the library folder cannot change while work is running."""
    chosen = preferences()
    if chosen.threads > 0:
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(chosen.threads)))
    if chosen.library and not os.environ.get("SEQSTUDIO_HOME"):
        os.environ["SEQSTUDIO_LIBRARY"] = chosen.library


def cores() -> int:
    return int(os.environ.get(_THREAD_VARIABLES[0], 0)) or os.cpu_count() or 1
