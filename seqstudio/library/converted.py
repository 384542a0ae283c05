"""Downloaded networks, converted once for CTranslate2, and again if the copy is damaged."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import atomic, content_hash, stored
from seqstudio.library.checksums import checksum
from seqstudio.library.downloads import Download

_KEPT_VARIANTS = 3
_MANIFEST = "checksums.json"


def converted(weights: Download, make_spec: Callable[[], Any], variant: str = "") -> Path:
    """The folder of the converted network. `make_spec` must read only files from `fetch`.

    Of a network's fine-tuned variants, only the latest few stay on disk.
    """
    base = f"{weights.title.lower().replace(' ', '-')}-{weights.sha256[:12]}"
    name = f"{base}-{variant}" if variant else base
    folder = stored("cache", "converted") / name
    with FileLock(stored("locks") / f".{base}.lock"):
        if not _is_intact(folder):
            shutil.rmtree(folder, ignore_errors=True)
            with atomic(folder) as scratch:
                scratch.mkdir()
                make_spec().save(str(scratch))
                digests = {file.name: content_hash(file) for file in scratch.iterdir()}
                (scratch / _MANIFEST).write_text(json.dumps(digests))
        folder.touch()
        variants = sorted(folder.parent.glob(f"{base}-*"), key=lambda each: each.stat().st_mtime)
        for old in variants[:-_KEPT_VARIANTS]:
            shutil.rmtree(old, ignore_errors=True)
    return folder


def _is_intact(folder: Path) -> bool:
    """Not without a manifest: such a copy may have been made from a damaged download."""
    try:
        digests = dict(json.loads((folder / _MANIFEST).read_bytes()))
        return bool(digests) and all(
            checksum(folder / name, Monitor()) == digest for name, digest in digests.items()
        )
    except (OSError, ValueError, TypeError):
        return False
