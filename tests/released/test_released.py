"""What earlier releases stored must open whole. Never rewrite these folders."""

import json
import shutil
from pathlib import Path

import pytest

from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import preferences
from seqstudio.tasks import sequels
from seqstudio.training import runs
from seqstudio.training.studies import Study
from tests.released.write_library import SETTINGS, probe


@pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("format-*")), ids=lambda p: p.name
)
def test_a_released_library_opens_whole(release, home, tmp_path, monkeypatch, vgg_weights):
    shutil.copytree(release, home, dirs_exist_ok=True)
    monkeypatch.chdir(home)
    for name, expected in json.loads((home / "expected.json").read_text()).items():
        assert probe(name, tmp_path) == pytest.approx(expected, rel=1e-3), name
    stored = runs.all_runs()
    assert {run.record.name for run in stored} == {*SETTINGS, "stopped"}
    for run in stored:
        assert run.points()
        assert run.record.name in sequels.EXPORTS[".html"](run)
    assert len(Study.of(runs.find_run("embed")).done) == 2
    assert sequels.resume(runs.find_run("stopped"), Monitor()).card.training.steps == 40
    assert preferences().threads == 1
