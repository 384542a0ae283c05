"""What the window remembers between launches."""

import json
from typing import Any, TypeVar

from PySide6.QtCore import QSettings

from seqstudio.core.paths import home

T = TypeVar("T")


def _store() -> QSettings:
    return QSettings(str(home() / "window.ini"), QSettings.Format.IniFormat)


def remember(key: str, value: Any) -> None:
    """Store a JSON value for later launches."""
    _store().setValue(key, json.dumps(value))


def recall(key: str, default: T) -> T:
    """The stored value, unless it is absent or of another type than `default`."""
    try:
        value = json.loads(str(_store().value(key, "null")))
    except ValueError:
        return default
    return value if isinstance(value, type(default)) else default
