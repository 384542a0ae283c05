"""What an exported model holds of its training data."""

import io
import json
import sys
import zipfile

import pytest

from seqstudio.core.jobs import Monitor
from seqstudio.models import store
from seqstudio.models.registry import get_task, open_model, task_names
from seqstudio.training import sharing
from tests.cli.test_direction import GERMAN
from tests.released.write_library import probe


@pytest.fixture
def file(tmp_path):
    return tmp_path / "m.seqmodel"


@pytest.fixture
def copy(run, file):
    """Export a model and import it as “copy”. Returns all the text in the archive."""

    def copy(name):
        assert run("models", "export", name, file, "--include-data").status == 0
        assert run("models", "import", file, "--name=copy").status == 0
        with zipfile.ZipFile(file) as packed:
            return "".join(packed.read(each).decode("latin-1") for each in packed.namelist())

    return copy


@pytest.mark.parametrize("task", task_names())
def test_an_export_holds_no_hashes_and_gives_the_same_results(
    run, released, copy, tmp_path, task, request
):
    if task == "caption":
        request.getfixturevalue("vgg_weights")
    model, exported = store.find(task), copy(task)
    private = [model.card().training.data_fingerprint, model.card().training.run]
    if task == "generate":
        private.append(json.loads(model.assets()["runs.json"])["hashes"][:40])
    if task == "caption":
        private += json.loads(model.assets()["photos.json"])
    assert [each for each in private if each in exported] == []
    assert "examples.jsonl" not in [each.name for each in store.find("copy").folder.iterdir()]
    assert probe("copy", tmp_path) == probe(task, tmp_path)
    assert "without the record" in run("evaluate", "copy", tmp_path, "--held-out").err


@pytest.mark.parametrize("task", task_names())
def test_a_model_with_truncated_weights_is_not_exported(run, released, file, task):
    weights = released / task / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-10])
    status, _, err = run("models", "export", task, file, "--include-data")
    assert (status, "is damaged" in err, file.exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("task", "named"),
    [("forecast", "“Passengers”"), ("classify", "“billing”"), ("embed", "vocabulary")],
)
def test_what_a_model_needs_of_the_data_is_exported_only_with_consent(
    run, released, file, task, named
):
    status, _, err = run("models", "export", task, file)
    assert (status, named in err, "--include-data" in err, file.exists()) == (1, True, True, False)


@pytest.mark.parametrize(("answer", "exported"), [("y\n", True), ("\n", False), ("", False)])
def test_a_person_at_a_terminal_is_asked(run, released, file, monkeypatch, answer, exported):
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert "[y/N]" in run("models", "export", "embed", file).err
    assert file.exists() == exported


def test_a_classical_models_features_are_asked_about(run, activities, file, copy):
    run("train", "classify", activities, "--name=m", "--set=model=forest")
    assert "features and the label of" in run("models", "export", "m", file).err
    copy("m")
    one, other = (run("classify", "--file", activities, "--model", m) for m in ("m", "copy"))
    assert (one.status, one.out) == (0, other.out)


def test_paths_and_typed_settings_are_left_out(run, royals, copy, tmp_path):
    paths = get_task("classify").write_sample(tmp_path)
    settings = ("model=cnn", f"vectors={royals}", "steps=3", "sheet=Payroll", "width=8")
    assert run("train", "classify", *paths, "--name=m", *(f"--set={s}" for s in settings))[0] == 0
    exported = copy("m")
    assert [word for word in (tmp_path.name, "royals", "Payroll") if word in exported] == []
    assert probe("copy", tmp_path) == probe("m", tmp_path)


def test_a_copy_does_not_claim_to_know_its_training_text(run, poem, tiny, file):
    settings = [f"--set={key}={value}" for key, value in tiny("generate", steps=3).items()]
    run("train", "generate", poem, "--name=m", *settings)
    assert "can repeat names" in run("models", "export", "m", file).err
    assert run("models", "export", "m", file, "--include-data").status == 0
    run("models", "import", file, "--name=copy")
    assert "no record" in run("models", "update", "copy", poem, "--name=on", *settings).err
    insights = [
        open_model(name, get_task("generate"), Monitor()).inspect(
            poem.read_text(), False, Monitor()
        )
        for name in ("m", "copy", "on")
    ]
    assert [each.knows_corpus for each in insights] == [True, False, False]
    assert [bool(each.copied) for each in insights] == [True, False, True]


def test_a_file_that_appeared_meanwhile_stays(run, file, monkeypatch):
    monkeypatch.setattr(sharing, "verify", lambda *_: file.write_text("theirs"))
    assert run("models", "export", "sentiment", file).status == 1
    assert (file.read_text(), zipfile.is_zipfile(file.with_stem("m-2"))) == ("theirs", True)
    assert run("models", "export", "sentiment", file, "--force").status == 0
    assert zipfile.is_zipfile(file)


def test_an_update_is_judged_against_its_base_and_keeps_its_credit(run, write, file, copy):
    pairs = write("pairs.txt", "\n".join(map("\t".join, GERMAN)))
    _, out, err = run("models", "update", "tatoeba-de-en", pairs, "--name=m", "--set=steps=2")
    assert json.loads(out)["untouched_chrf"] > 50
    assert "for the model it began from. On 100 general sentences it scores" in err
    assert "General sentences: " in err
    asked = run("models", "export", "m", file).err
    assert ("can repeat names" in asked, "vocabulary" in asked) == (True, False)
    copy("m")
    base, card = (store.find(name).card() for name in ("tatoeba-de-en", "copy"))
    assert (card.about.credit, card.about.terms) == (base.about.credit, base.about.terms)
    assert (card.based_on, base.about.limits in card.about.limits) == ("tatoeba-de-en", True)


def test_an_imported_classifier_says_why_it_cannot_be_updated(run, released, copy, tmp_path):
    copy("classify")
    paths = get_task("classify").write_sample(tmp_path)
    assert "came from elsewhere" in run("models", "update", "copy", *paths, "--name=m").err
