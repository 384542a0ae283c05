"""A plan's table and forecast on disk, so that it reopens at once with the same numbers.

The file is a NumPy archive of two plain arrays: a JSON document, and the bytes of the arrays that
it refers to. Only the plain data of tables and forecasts is built from it. It
holds nothing that cannot be made again, so one that cannot be read is passed over.
"""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from seqstudio.core.paths import atomic
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.plan import Mark
from seqstudio.tasks.forecast.planning.sums import PastErrors

_FORMAT = 1
_FILE = "forecast.npz"
_PACKAGES = ("seqstudio.data.tables.", "seqstudio.tasks.forecast.")
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_ALIGNMENT = 8


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A whole forecast, and what it was made from."""

    digest: str
    """That of the file."""
    options: Mapping[str, Any]
    table: Table
    """As it was read, with no marks."""
    method: str
    """Its name, and the revision of one that was trained."""
    marks: tuple[Mark, ...]
    totals: bool
    forecast: PlanForecast
    is_tested: bool
    """Whether the backtests were finished."""
    warnings: tuple[str, ...] = ()
    """What the method said that it could not take into account."""


def save_snapshot(folder: Path, snapshot: Snapshot) -> None:
    """Keep it in a plan's folder, in place of the one before."""
    encoder = _Encoder()
    document = {"format": _FORMAT, "snapshot": encoder.encode(snapshot)}
    # In pieces, as one call would keep a window waiting.
    text = "".join(json.JSONEncoder(separators=(",", ":")).iterencode(document))
    with atomic(folder / _FILE) as scratch:
        parts = (np.frombuffer(each, np.uint8) for each in (text.encode(), encoder.data))
        np.savez(scratch, *parts)


def load_snapshot(folder: Path) -> Snapshot | None:
    """None if there is none, or it is damaged or of another version."""
    if not (folder / _FILE).exists():
        return None
    try:
        with (folder / _FILE).open("rb") as file:
            text, data = np.load(file, allow_pickle=False).values()
        document = json.loads(text.tobytes(), object_hook=_Decoder(data).decode)
        snapshot = document["snapshot"]
        return snapshot if document["format"] == _FORMAT and type(snapshot) is Snapshot else None
    except Exception:
        logging.getLogger("seqstudio").warning("A saved forecast was not read", exc_info=True)
        return None


class _Encoder:
    """Turns objects into JSON. One that comes again is referred to, and so keeps its identity."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._numbers: dict[int, int] = {}
        self._kept: list[object] = []  # An id is only unique while its object lives.

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Mapping):
            return {"dict": [[self.encode(key), self.encode(each)] for key, each in value.items()]}
        if type(value) in _COLLECTIONS.values():
            return {type(value).__name__: list(map(self.encode, value))}
        if id(value) in self._numbers:
            return {"same": self._numbers[id(value)]}
        encoded = self._object(value)
        self._numbers[id(value)] = len(self._kept)
        self._kept.append(value)
        return encoded

    def _object(self, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.data += bytes(-len(self.data) % _ALIGNMENT)
            place = [value.dtype.str, value.shape, len(self.data)]
            self.data += value.tobytes()
            return {"array": place}
        if isinstance(value, Hierarchy):
            return {"hierarchy": [self.encode(value.table), bool(value.totals)]}
        if isinstance(value, PastErrors):
            return {"errors": [self.encode(vars(value))]}
        name = f"{type(value).__module__}:{type(value).__qualname__}"
        values = [self.encode(getattr(value, each)) for each in _fields(name)]
        return {"object": [name, ",".join(_fields(name)), values]}


class _Decoder:
    """The reverse of `_Encoder`. JSON hands it each object after those within it."""

    def __init__(self, data: np.ndarray) -> None:
        self._data = data
        self._objects: list[Any] = []

    def decode(self, tagged: dict[str, Any]) -> Any:
        if "format" in tagged:
            return tagged
        [(tag, content)] = tagged.items()
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](content)
        if tag == "dict":
            return dict(content)
        if tag == "same":
            return self._objects[content]
        self._objects.append(self._object(tag, content))
        return self._objects[-1]

    def _object(self, tag: str, content: list[Any]) -> Any:
        if tag == "array":
            kind, shape, start = content
            count = int(np.prod(shape))
            return np.frombuffer(self._data, np.dtype(kind), count, start).reshape(shape)
        if tag == "hierarchy":
            return Hierarchy(*content)
        if tag == "errors":
            errors = object.__new__(PastErrors)
            vars(errors).update(*content)
            return errors
        name, names, values = content
        if names != ",".join(_fields(name)):
            raise ValueError(f"{name} has other fields now.")
        return _class(name)(**dict(zip(_fields(name), values, strict=True)))


@cache
def _class(name: str) -> Any:
    kind = resolve_name(name) if name.startswith(_PACKAGES) else None
    is_own = isinstance(kind, type) and kind.__module__.startswith(_PACKAGES)
    if not (is_own and (is_dataclass(kind) or hasattr(kind, "_fields"))):
        raise TypeError(f"{name} is not plain data.")
    return kind


@cache
def _fields(name: str) -> tuple[str, ...]:
    kind = _class(name)
    return tuple(
        (each.name for each in fields(kind) if each.init) if is_dataclass(kind) else kind._fields
    )
