"""Running commands, and the small models of the first release, for tests of stored models."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from seqstudio.__main__ import main

RELEASED = Path(__file__).parents[1] / "released/format-1"


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    return lambda *words: Result(main([str(word) for word in words]), *capsys.readouterr())


@pytest.fixture
def released(home):
    """The library's folder of models, with one for each task, named after it."""
    return shutil.copytree(RELEASED / "models", home / "models")
