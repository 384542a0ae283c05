"""Downloaded networks, converted once for CTranslate2."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from seqstudio.core.paths import stored
from seqstudio.library.downloads import Download
from seqstudio.library.store import new_folder

_KEPT_VARIANTS = 3


def converted(weights: Download, make_spec: Callable[[], Any], variant: str = "") -> Path:
    """Of a network's fine-tuned variants, only the latest few stay on disk."""
    base = f"{weights.title.lower().replace(' ', '-')}-{weights.sha256[:12]}"
    name = f"{base}-{variant}" if variant else base
    folder = stored("cache", "converted") / name
    with FileLock(stored("locks") / f".{base}.lock"):
        if not folder.exists():
            with new_folder(folder) as scratch:
                make_spec().save(str(scratch))
        folder.touch()
        variants = sorted(folder.parent.glob(f"{base}-*"), key=lambda each: each.stat().st_mtime)
        for old in variants[:-_KEPT_VARIANTS]:
            shutil.rmtree(old, ignore_errors=True)
    return folder
