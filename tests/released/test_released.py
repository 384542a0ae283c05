"""What earlier releases stored must open whole. Never rewrite these folders."""

import json
import re
import shutil
from pathlib import Path

import pytest

from seqstudio.__main__ import main
from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import preferences
from seqstudio.models.downloads import Download
from seqstudio.tasks.caption.entry import Selection, load_entries
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.store import CaptionBatch, list_photos
from seqstudio.training import reports, resume, runs
from seqstudio.training.studies import Study
from tests.released.write_library import SETTINGS, probe


@pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("format-?")), ids=lambda p: p.name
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
        assert run.record.name in reports.EXPORTS[".html"](run)
    assert len(Study.of(runs.find_run("embed")).done) == 2
    assert resume.resume(runs.find_run("stopped"), Monitor()).card.training.steps == 40
    assert preferences().threads == 1


FAMILIES = Path(__file__).parent / "format-1-families"
RECORDED = json.loads((FAMILIES / "commands.json").read_text("utf-8"))


@pytest.fixture
def families(home, monkeypatch):
    """A library with the other kinds of model. `commands.json` has what the release printed."""
    shutil.copytree(FAMILIES, home, dirs_exist_ok=True)
    monkeypatch.chdir(home)


@pytest.mark.parametrize("recorded", RECORDED, ids=lambda each: " ".join(each["command"]))
def test_a_command_prints_what_the_release_did(recorded, families, capsys):
    assert main(recorded["command"]) == 0
    printed, expected = capsys.readouterr().out, recorded["output"]
    # On a blank picture, the release invented some text and a boy.
    expected = re.sub(r"A boy in a \w+ shirt is running.*", "A blank picture.", expected)
    expected = expected.replace("Red background with white text.", "A plain red background.")
    if recorded["command"][0] != "evaluate":
        # The release's own int8 models print other words on a processor with only AVX2.
        assert printed in (expected, recorded.get("on_avx2"))
        return
    scores, expected = json.loads(printed), json.loads(expected)
    # Fine-tuned SmolLM2 runs in int8, whose rounding depends on the processor.
    tolerance = 0.02 if "tuned" in recorded["command"] else 1e-3
    expected = {key: value for key, value in expected.items() if isinstance(value, int | float)}
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=tolerance)


def test_a_released_language_model_resumes(families):
    assert resume.resume(runs.find_run("stopped"), Monitor()).card.training.steps == 60


def test_released_captions_and_corrections_are_kept(
    families, home, monkeypatch, vgg_weights, smolvlm_weights
):
    # The release left no marker beside its downloads.
    monkeypatch.setattr(Download, "marker", home / "absent")
    red, blue = list_photos([home / "data/red.png", home / "data/blue.png"], Monitor())
    vgg, general = (
        CaptionBatch([red], model, CaptionRequest(), Monitor())
        for model in ("vgg16-flickr8k", "smolvlm")
    )
    assert (vgg.pending, general.pending) == ([red], [])
    first, second = load_entries([red, blue], Selection(general.variant, vgg.variant), Monitor())
    assert (first.caption, first.source) == ("Red background with white text.", "smolvlm")
    assert not first.judged
    # VGG's was never judged for doubt, so it is made again, and stays on offer.
    assert first.vgg is None
    assert first.maker_of("A boy in a red shirt is running through the grass.")
    assert (second.caption, second.checked) == ("A plain blue square.", True)
