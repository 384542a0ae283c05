import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.__main__ import main
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Point
from seqstudio.models import store
from seqstudio.models.registry import get_task
from seqstudio.training import disk, evaluation, reports, resume, runs
from seqstudio.training.diagnosis import diagnose
from seqstudio.training.recipes import Recipe, read_recipe
from seqstudio.training.trainer import train

FORECAST = get_task("forecast")
LINEAR = {"network": "linear", "minutes": 0, "steps": 40}


@pytest.fixture
def command(capsys):
    def command(*words, status=0):
        assert main([str(word) for word in words]) == status
        return capsys.readouterr().out

    return command


def test_a_run_is_listed_exported_changed_and_finalised(command, sales, tmp_path):
    command("train", "forecast", sales, "--name=a&b", "--minutes=0.01", "--set=network=linear")
    assert "MASE" in command("runs", "list").splitlines()[1]
    assert 'network = "linear"' in command("runs", "show", "A&B")
    run = runs.find_run("a&b")
    for name in ("r.toml", "m.csv", "r.html"):
        command("runs", "export", "a&b", tmp_path / name, "--steps")
    command("runs", "export", "a&b", tmp_path / "r.html", status=1)
    exact = read_recipe(tmp_path / "r.toml", "forecast").settings
    assert exact["minutes"] == 0
    assert exact["steps"] >= run.points()[-1].step
    assert len(list(csv.DictReader(io.StringIO((tmp_path / "m.csv").read_text())))) == len(
        run.points()
    )
    report = (tmp_path / "r.html").read_text("utf-8")
    assert "<h1>a&amp;b</h1>" in report
    assert report.count("<polyline") == 2
    assert str(tmp_path) not in report

    import tensorflow as tf

    command("runs", "export", "a&b", tmp_path / "board", "--tensorboard")
    [file] = (tmp_path / "board").glob("*/events.out.tfevents.*")
    events = tf.compat.v1.train.summary_iterator(str(file))
    logged = [v.simple_value for e in events for v in e.summary.value if v.tag == "loss/validation"]
    assert logged == pytest.approx([p.loss for p in run.points() if p.curve == "validation"])

    again = json.loads(command("runs", "again", "a&b", "--set=minutes=0", "--set=steps=9"))
    assert store.find(again["name"]).card().training.steps == 9
    assert json.loads(command("runs", "finalise", "a&b")) == {"name": "a&b-final"}
    final = store.find("a&b-final").card()
    assert final.training.data_size.startswith("96 values")
    assert final.training.steps == [point.step for point in run.points() if point.best][-1]
    with pytest.raises(UserError, match="has seen all of this data"):
        evaluation.evaluate("a&b-final", [sales], {}, Monitor())
    command("runs", "finalise", "a&b-final", status=1)
    updated = command("models", "update", "a&b-final", sales, "--name=u", "--set=steps=2")
    assert json.loads(updated) == {"name": "u"}  # It had seen what would be the test part.
    command("runs", "remove", "a&b")
    assert store.find("a&b").card().scores


def test_update_goes_on_from_the_weights_and_leaves_the_original(command, sales, write):
    older = write("older.csv", "\n".join(sales.read_text().splitlines()[:73]))
    train(FORECAST, [older], "old", Recipe("forecast", LINEAR), Monitor())
    before = {file.name: file.read_bytes() for file in store.find("old").folder.iterdir()}
    command("models", "update", "old", sales, "--name=new", "--set=steps=1")
    assert before == {file.name: file.read_bytes() for file in store.find("old").folder.iterdir()}
    old, new = (store.find(name).weights() for name in ("old", "new"))
    assert all(new[key] == pytest.approx(old[key], abs=0.01) for key in old)
    assert any((new[key] != old[key]).any() for key in old)


def test_a_translator_is_updated_with_new_letters(command, write):
    pairs = [f"Ich habe {n} Hunde.\tI have {n} dogs ☂." for n in range(40)]
    file = write("pairs.tsv", "\n".join(pairs))
    scores = json.loads(
        command("models", "update", "tatoeba-de-en", file, "--name=m", "--set=steps=2")
    )
    assert scores["chrf"] > 25
    assert "☂" in store.find("m").assets()["tokenizer.json"]


def test_word_vectors_are_updated_by_refitting_on_old_and_new_text(command, write, tmp_path):
    [old] = get_task("embed").write_sample(tmp_path)
    command("train", "embed", old, "--name=old", "--set=epochs=1")
    new = write("new.txt", " ".join(f"The quokka number {n} is here." for n in range(60)))
    command("models", "update", "old", new, "--name=new")
    assert {"quokka", "statement"} <= set(json.loads(store.find("new").assets()["words.json"]))
    old.unlink()
    with pytest.raises(UserError, match=r"cannot find .*python-reference"):
        resume.update_of("old", [new])


def test_an_update_chooses_afresh_what_suited_the_old_data(sales):
    recipe, _ = resume.update_of("tatoeba-de-en", [sales])
    assert recipe.settings["width"] == store.find("tatoeba-de-en").card().settings["width"]
    assert not recipe.settings.keys() & {"swap", "find_direction", "learning_rate", "encoding"}


def failed(error):
    recipe = Recipe("forecast", FORECAST.settings_type().model_dump())
    with (
        runs.Run.begin(recipe, [], {}, name="m", data_fingerprint="") as run,
        pytest.raises(UserError),
        runs.recording_failure(run),
    ):
        run.checkpoints.mkdir()
        (run.checkpoints / "training.safetensors").touch()
        raise error
    return runs.Run.open(run.folder)


def test_divergence_is_known_by_the_type_of_the_error_and_not_its_wording():
    diverged = failed(runs.DivergedError("In other words."))
    assert reports.diagnosis_of(diverged).verdict == "diverged"
    assert not diverged.resumable
    other = failed(UserError(str(runs.DivergedError.at(3))))
    assert reports.diagnosis_of(other) is None
    assert other.resumable


@pytest.mark.parametrize(
    ("message", "diverged"),
    [
        ("The loss blew up (it became NaN or enormous) at step 2. Lower the learning rate…", True),
        ("These settings need about 9.0 GB of memory and 1.0 GB is free.", False),
    ],
)
def test_a_released_record_says_that_it_diverged_only_by_its_message(message, diverged, command):
    file = failed(UserError(message)).folder / runs.RECORD_FILE
    record = json.loads(file.read_text())
    del record["diverged"]
    file.write_text(json.dumps(record))
    assert ("Diverged." in command("runs", "show", "m")) == diverged


def test_a_run_of_a_task_that_is_gone_is_listed_and_exported_without_folders(command, tmp_path):
    recipe = Recipe("gone", {"size": 3, "lexicon": str(tmp_path / "words.txt")})
    with runs.Run.begin(recipe, [], {}, name="m", data_fingerprint="") as run:
        run.update(status="stopped", scores={"skill": 1})
    assert "gone" in command("runs", "list")
    assert 'lexicon = "words.txt"' in command("runs", "show", "m")
    assert str(tmp_path) not in reports.html_report(run)
    command("runs", "again", "m", status=1)


def curves(training, validation, clean):
    return [
        *(Point("training", 10 * n, n, n, loss) for n, loss in enumerate(training)),
        *(Point("validation", 10 * n, n, n, loss) for n, loss in enumerate(validation, 1)),
        Point("clean", 10 * len(validation), 0, 0, clean),
    ]


@pytest.mark.parametrize(
    ("verdict", "points", "changed"),
    [
        ("overfit", curves([4, 2, 1, 0.3], [2.4, 2.2, 2.6, 3], 0.3), "dropout"),
        # Dropout keeps the training curve above validation's, and hides the gap.
        ("overfit", curves([4, 3, 2.5, 2.4], [2.6, 2.2, 2.2, 2.2], 0.8), "dropout"),
        ("underfit", curves([4, 3, 3, 3], [3.1, 3, 3, 3], 3), "width"),
        ("good fit", curves([4, 2, 1, 1], [1.5, 1.1, 1.1, 1.1], 0.8), "use_all_data"),
        ("still improving", curves([4, 3, 2.5, 2], [3.3, 2.8, 2.4, 2], 1.9), "minutes"),
        ("diverged", curves([4, 9, 30, 50], [8, 20, 40, 55], 50), "learning_rate"),
    ],
)
def test_each_shape_of_curve_gets_its_verdict_and_a_valid_change(verdict, points, changed):
    settings = FORECAST.settings_type().model_dump()
    found = diagnose(points, "finished", settings, sizes=["width"])
    assert found.verdict == verdict
    assert found.change.values[changed] != settings[changed]
    assert FORECAST.settings_type.parse(settings | found.change.values)


def test_a_network_of_a_given_size_is_not_resized():
    settings = FORECAST.settings_type(dropout=0.6).model_dump()
    underfit = curves([4, 3, 3, 3], [3.1, 3, 3, 3], 3)
    overfit = curves([4, 2, 1, 0.3], [2.4, 2.2, 2.6, 3], 0.3)
    for points in (underfit, overfit):
        assert list(diagnose(points, "finished", settings).change.values) == ["learning_rate"]


@given(st.lists(st.floats(0.01, 9), min_size=9, max_size=9), st.sampled_from([0.25, 64]))
def test_a_verdict_does_not_depend_on_the_unit_of_the_loss(losses, unit):
    settings = FORECAST.settings_type().model_dump()
    one, other = (
        diagnose(curves(own[:4], own[4:8], own[8]), "finished", settings)
        for own in (losses, [unit * loss for loss in losses])
    )
    assert one.verdict == other.verdict


def test_freeing_disk_space_leaves_the_models(shelve, home, hub):
    folder = shelve("mine")
    (home / "cache/converted/x").mkdir(parents=True)
    (home / "cache/converted/x/model.bin").write_bytes(bytes(5000))
    [space] = disk.spaces()
    assert (space.title, space.size) == ("Cache", 5000)
    space.free()
    assert disk.spaces() == []
    assert store.find("mine").folder == folder
