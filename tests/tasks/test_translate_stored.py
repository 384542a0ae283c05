"""Stored translators: what they have seen, weights that misfit, and routes to added ones."""

import csv
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Notice
from seqstudio.data.pairs import Pairs
from seqstudio.models import store
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.translate.routes import find_route
from seqstudio.tasks.translate.settings import TranslateSettings
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.translator import TranslationModel
from seqstudio.training.evaluation import evaluate
from seqstudio.training.recipes import Recipe
from seqstudio.training.sharing import verify
from seqstudio.training.trainer import train
from tests.tasks.test_translate_documents import Shouter

FAMILIES = Path(__file__).parents[1] / "released/format-1-families"
NEW = [
    (f"{name} {verb} {count} gatos.", f"{name} {english} {count} cats.")
    for name, (verb, english), count in product(
        ("Ana", "Luis", "Eva", "Juan"), (("ve", "sees"), ("lava", "washes")), range(2, 12)
    )
]


@pytest.fixture
def library(home, monkeypatch):
    shutil.copytree(FAMILIES, home, dirs_exist_ok=True)
    monkeypatch.chdir(home)


@pytest.fixture
def write_pairs(write):
    return lambda pairs: write("pairs.tsv", "\n".join(map("\t".join, pairs)))


@pytest.fixture
def seen_pairs(tiny, tmp_path, monitor):
    """The pairs that the new model “base” was trained on."""
    paths, values = TASK.write_sample(tmp_path), tiny("translate", steps=2)
    train(TASK, paths, "base", Recipe("translate", values), monitor)
    settings = TASK.settings_of(store.find("base"))
    return list(TASK.split(TASK.read(paths, settings, monitor), settings, monitor).train.pairs)


def test_scoring_leaves_out_pairs_seen_by_either_side_repeats_included(write_pairs, monitor):
    new = ("Ich mag zwölf Hunde.", "I like twelve dogs.")
    seen = [("ICH BIN MÜDE!", "Weary am I."), ("Ermattet bin ich.", "i am tired")]
    file = write_pairs([seen[0], new, seen[1], seen[0], new])
    found = evaluate("tatoeba-de-en", [file], {}, monitor)
    assert [example[:2] for example in found.examples] == [new, new]
    assert "has seen 3 of these 5 sentence pairs" in monitor.of(Notice)[-1].text
    found.save(table := file.with_name("table.csv"), "tatoeba-de-en", monitor)
    rows = list(csv.reader(table.read_text("utf-8-sig").splitlines()))
    assert rows[:2] == [["source", "reference", "output", "chrf"], [*new, new[1], "100"]]
    with pytest.raises(UserError, match="seen all"):
        evaluate("tatoeba-de-en", [write_pairs(seen)], {}, monitor)


def test_an_update_trains_on_seen_pairs_and_holds_out_new_ones(
    seen_pairs, write_pairs, tiny, monitor
):
    pairs = seen_pairs[:300] + NEW
    values = tiny("translate", steps=2, start_from="base")
    card = train(TASK, [write_pairs(pairs)], "update", Recipe("translate", values), monitor).card
    held_out = evaluate("update", [write_pairs(pairs)], {}, monitor, held_out=True)
    assert {example[:2] for example in held_out.examples} < set(NEW)
    assert held_out.scores["sentences"] == card.scores["sentences"] == 8
    assert card.training.data_size == "364 sentence pairs"
    with pytest.raises(UserError, match="seen all"):  # Only its base has seen these.
        evaluate("update", [write_pairs(seen_pairs[300:])], {}, monitor)

    settings = TranslateSettings(**card.settings)
    backwards = TASK.split(Pairs(pairs).swapped(), settings, monitor)
    assert set(backwards.test.swapped().pairs) < set(NEW)

    # Stored before there were ids, an update divided its data as a new model does.
    released = {key: value for key, value in card.settings.items() if key != "hold_out"}
    splits = [
        TASK.split(Pairs(pairs), TranslateSettings(**each), monitor)
        for each in (released, released | {"start_from": ""})
    ]
    assert splits[0] == splits[1]


@pytest.mark.parametrize(
    "change",
    [
        lambda weights: weights.pop("encoder.0.expand.bias"),
        lambda weights: weights.update({"decoder.9.expand.bias": np.zeros(4)}),
        lambda weights: weights.update({"decoder.0.cross_attention.mix.bias": np.zeros(3)}),
    ],
    ids=["missing", "extra", "other shape"],
)
def test_one_weight_that_does_not_fit_is_damage(home, monitor, change):
    folder = shutil.copytree(store.find("tatoeba-de-en").folder, home / "models/copy")
    change(weights := load_file(folder / store.WEIGHTS_FILE))
    save_file(weights, folder / store.WEIGHTS_FILE)
    with pytest.raises(UserError, match="do not fit"):
        verify(store.find("copy"), monitor)


def test_a_recurrent_model_translates_without_tensorflow_at_first_use(library):
    script = (
        "import sys; from seqstudio.__main__ import main\n"
        "main(['translate', 'Mi madre compra un coche rojo.', '--model', 'recurrent'])\n"
        "print({'tensorflow', 'keras'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines() == ["My mother buys a black bicycle.", "set()"]


def test_a_declared_translator_is_routed_to_by_its_language_pairs(hub, monkeypatch, monitor):
    spec = ModelSpec(
        name="shouter",
        task="translate",
        language_pairs=[("en", "fi")],
        load=lambda _: TranslationModel("shouter", [Shouter()]),
    )
    monkeypatch.setattr(TASK, "models", (*TASK.models, spec))
    route = find_route("German", "Finnish")
    assert [leg.model for leg in route.legs] == ["tatoeba-de-en", "shouter"]
    assert route.open(1, {}, monitor).translate("Ich mag Hunde.", monitor) == "I LIKE DOGS."
