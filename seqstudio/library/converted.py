"""Downloaded networks, converted once for CTranslate2."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from seqstudio.core.paths import stored
from seqstudio.library.downloads import Download
from seqstudio.library.store import new_folder


def converted(weights: Download, make_spec: Callable[[], Any]) -> Path:
    name = f"{weights.title.lower().replace(' ', '-')}-{weights.sha256[:12]}"
    folder = stored("cache", "converted") / name
    with FileLock(stored("locks") / f".{name}.lock"):
        if not folder.exists():
            with new_folder(folder) as scratch:
                make_spec().save(str(scratch))
    return folder
