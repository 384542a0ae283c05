"""A model's damaged files are the user's to replace. Any other failure to open it is a bug."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from seqstudio.core.streams import log_file
from seqstudio.models import store

USES = {
    "generate": ("generate", "The", "--length=3"),
    "translate": ("translate", "El perro."),
    "classify": ("classify", "It is late."),
    "embed": ("embed", "the"),
    "forecast": ("forecast", "SALES"),
}


@pytest.fixture
def use(run, released, sales):
    return lambda task: run(*(sales if w == "SALES" else w for w in USES[task]), "--model", task)


def assert_damaged(result):
    assert (result.status, "is damaged" in result.err) == (1, True), result.err
    assert not log_file().exists()


@pytest.mark.parametrize("error", [KeyError, ValueError, TypeError, IndexError, RuntimeError])
@pytest.mark.parametrize(
    ("task", "place"),
    [
        ("translate", "seqstudio.models.seq2seq.TransformerDecoder.__init__"),
        ("generate", "seqstudio.tasks.generate.inference.NetworkModel.__init__"),
        ("classify", "seqstudio.tasks.classify.classifier.Classifier.__init__"),
    ],
)
def test_a_bug_while_opening_a_model_is_logged_as_one(use, monkeypatch, task, place, error):
    def fail(self, *_):
        raise error("our own mistake")

    monkeypatch.setattr(place, fail)
    result = use(task)
    assert (result.status, "hit a bug" in result.err, "damaged" in result.err) == (1, True, False)
    assert "our own mistake" in log_file().read_text()


@pytest.mark.parametrize("task", USES)
@pytest.mark.parametrize("damage", ["lost", "cut short", "emptied", "another kind"])
def test_each_damaged_file_is_reported_as_damage(use, released, task, damage):
    for file in sorted((released / task).iterdir()):
        if file.name in ("report.json", "examples.jsonl"):  # It runs without them.
            continue
        whole = file.read_bytes()
        if damage == "lost":
            file.unlink()
        else:
            half = whole[: len(whole) // 2]
            file.write_bytes({"cut short": half, "emptied": b"{}"}.get(damage, b"[]"))
        assert_damaged(use(task))
        file.write_bytes(whole)


@pytest.mark.parametrize("task", USES)
def test_weights_of_another_shape_are_damage(use, released, task):
    file = released / task / "weights.safetensors"
    save_file({key: np.ascontiguousarray(each[1:]) for key, each in load_file(file).items()}, file)
    assert_damaged(use(task))


@pytest.mark.parametrize("task", ["generate", "translate", "classify", "forecast"])
def test_a_card_with_bad_settings_is_damage(use, released, task):
    card = json.loads((file := released / task / "model.json").read_text())
    file.write_text(json.dumps(card | {"settings": {"minutes": "many"}}))
    assert_damaged(use(task))


def test_zeroed_weights_are_found_by_their_checksum(run, sales, tmp_path):
    run("train", "forecast", sales, "--name=m", "--set=network=linear", "--set=steps=5")
    file = store.find("m").folder / "weights.safetensors"
    file.write_bytes(file.read_bytes()[:-64] + bytes(64))
    assert_damaged(run("forecast", sales, "--model=m"))
    assert_damaged(run("models", "update", "m", sales, "--name=n"))
    assert_damaged(run("models", "export", "m", tmp_path / "m.seqmodel", "--include-data"))
