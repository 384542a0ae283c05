"""Settings that name a file, and what may be shown of them to other people."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

FILE_SETTINGS = ("vectors",)


def without_folders(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with each file named alone, as a path can give away a user or a client."""
    # A Windows path splits at either kind of slash.
    names = {key: PureWindowsPath(settings[key]).name for key in FILE_SETTINGS if settings.get(key)}
    return {**settings, **names}
