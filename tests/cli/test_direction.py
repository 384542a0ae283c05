"""A translator is trained and scored the right way round, whichever way the file is."""

import codecs
import json
from itertools import product

import pytest

from seqstudio.models.registry import get_task
from seqstudio.training import runs
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import prepared

WHO = {"Mein Bruder": "My brother", "Der Lehrer": "The teacher", "Ihre Mutter": "Her mother"}
DOES = {"hat": "has", "kauft": "buys", "braucht": "needs", "sieht": "sees"}
WHAT = {"einen Hund": "a dog", "ein Haus": "a house", "eine Katze": "a cat", "ein Buch": "a book"}
GERMAN = [
    (f"{a} {b} {c}.", f"{WHO[a]} {DOES[b]} {WHAT[c]}.") for a, b, c in product(WHO, DOES, WHAT)
]


@pytest.fixture
def both_ways(write):
    def both_ways(pairs):
        return [
            write(f"{name}.txt", "\n".join("\t".join(pair[::step]) for pair in pairs))
            for name, step in (("forwards", 1), ("backwards", -1))
        ]

    return both_ways


def test_an_update_of_the_shipped_model_turns_english_and_german_round(run, both_ways):
    _, file = both_ways(GERMAN)
    status, out, err = run("models", "update", "tatoeba-de-en", file, "--name=m", "--set=steps=2")
    assert (status, "other way round" in err) == (0, True)
    shown = [line.split("  ")[0] for line in err.splitlines()]
    assert shown[shown.index("German") + 1] == GERMAN[0][0]
    assert json.loads(out)["chrf"] > 50
    again = run("evaluate", "m", file, "--held-out")
    assert json.loads(again.out)["chrf"] == pytest.approx(json.loads(out)["chrf"])


def test_scoring_finds_the_direction(run, both_ways):
    one, other = (run("evaluate", "tatoeba-de-en", file) for file in both_ways(GERMAN[::5]))
    assert (one.out, "other way round" in other.err) == (other.out, True)


def test_a_model_of_unnamed_languages_shows_its_own_direction(run, both_ways, tiny):
    made_up = [tuple(codecs.encode(side, "rot13") for side in pair) for pair in GERMAN]
    files = both_ways(made_up)
    settings = [f"--set={key}={value}" for key, value in tiny("translate", steps=150).items()]
    run("train", "translate", files[0], "--name=own", *settings, "--set=warmup_steps=10")
    updates = [run("models", "update", "own", file, "--name=m", "--dry-run") for file in files]
    assert updates[0].out == updates[1].out
    assert ["other way round" in each.err for each in updates] == [False, True]
    one, other = (run("evaluate", "own", file) for file in files)
    assert (one.status, one.out) == (0, other.out)


@pytest.mark.parametrize(
    ("heading", "settings", "first", "languages"),
    [
        ("", {"start_from": "tatoeba-de-en"}, "de", ("de", "en")),
        ("English\tGerman\n", {"start_from": "tatoeba-de-en"}, "de", ("de", "en")),
        ("German\tEnglish\n", {"start_from": "tatoeba-de-en"}, "de", ("de", "en")),
        ("German\tEnglish\n", {}, "en", ("en", "de")),
        ("German\tEnglish\n", {"headings": "right"}, "en", ("de", "en")),
        ("", {"start_from": "tatoeba-de-en", "swap": True}, "de", ("de", "en")),
        ("", {"start_from": "tatoeba-de-en", "source_language": "en"}, "en", ("en", "")),
        ("", {"start_from": "tatoeba-de-en", "find_direction": False}, "en", ("", "")),
        ("", {"source_language": "de", "target_language": "en"}, "de", ("de", "en")),
        ("", {"target_language": "en"}, "de", ("", "en")),
        ("", {}, "en", ("", "")),
    ],
)
def test_training_reads_the_way_round_that_was_asked_or_learned(
    write, monitor, heading, settings, first, languages
):
    task = get_task("translate")
    file = write("pairs.txt", heading + "\n".join(f"{en}\t{de}" for de, en in GERMAN))
    data, settled = prepared(task, [file], Recipe("translate", settings), monitor)
    assert data.pairs[0][0] == GERMAN[0][first == "en"]
    assert (settled.settings["source_language"], settled.settings["target_language"]) == languages
    # As a resumed run reads it, and as the recipe runs again.
    assert (
        task.read([file], task.settings_type.parse(settled.settings), monitor).pairs == data.pairs
    )
    assert prepared(task, [file], settled, monitor)[1] == settled


def test_pairs_in_another_language_are_pointed_out(run, write, tmp_path):
    [book] = get_task("translate").write_sample(tmp_path)
    file = write("p.txt", book.read_text("utf-8").split("\n", 1)[1])
    result = run("models", "update", "tatoeba-de-en", file, "--name=m", "--dry-run")
    assert "seem to hold Spanish" in result.err


@pytest.mark.parametrize("task", ["generate", "forecast", "classify", "embed"])
def test_a_dry_run_previews_an_update_and_trains_nothing(run, released, tmp_path, task):
    paths = get_task(task).write_sample(tmp_path)
    if task in ("classify", "embed"):  # An update reads their earlier files too.
        run("models", "remove", task)
        brief = "model=bag-linear" if task == "classify" else "epochs=1"
        run("train", task, *paths, "--name", task, "--set", brief)
    before = len(runs.all_runs())
    status, out, _ = run("models", "update", task, *paths, "--name=new", "--dry-run")
    assert (status, "The original stays" in out, len(out.splitlines()) > 3) == (0, True, True)
    assert len(runs.all_runs()) == before


def test_a_model_stored_under_an_older_code_for_its_language_is_found(run, released):
    card = json.loads((file := released / "translate/model.json").read_text())
    card["settings"]["source_language"] = "no"
    file.write_text(json.dumps(card))
    status, _, err = run("translate", "El perro.", "--from=no", "--to=en")
    assert (status, "with translate" in err) == (0, True)


def test_scoring_reads_the_variant_that_the_model_learned(run, released, write, tmp_path):
    card = json.loads((file := released / "translate/model.json").read_text())
    card["settings"]["variants"] = "en-GB"
    file.write_text(json.dumps(card))
    pairs = write("p.tsv", "es\ten-US\ten-GB\nEl color.\tThe color.\tThe colour.\n")
    assert run("evaluate", "translate", pairs, "--table", table := tmp_path / "t.csv").status == 0
    assert "The colour." in table.read_text("utf-8-sig")


def test_two_variants_of_one_language_are_not_turned(write, monitor):
    rows = "".join(f"The colour {n}.\tThe color {n}.\n" for n in range(30))
    recipe = Recipe("translate", {"source_language": "en-GB", "target_language": "en-US"})
    file = write("p.tsv", f"en-GB\ten-US\n{rows}")
    data, settled = prepared(get_task("translate"), [file], recipe, monitor)
    assert (data.pairs[0][0], settled.settings["swap"]) == ("The colour 0.", False)
