"""`evaluate --held-out` scores the part that training set aside, or nothing."""

import json

import pytest

from seqstudio.models import store
from seqstudio.models.registry import get_task


def forget_split(name):
    """As the first release stored it."""
    file = store.find(name).folder / "model.json"
    card = json.loads(file.read_text())
    del card["training"]["split_fingerprint"]
    file.write_text(json.dumps(card))


@pytest.fixture
def forecaster(run, sales):
    settings = ("--set=network=linear", "--set=minutes=0", "--set=steps=20")
    return json.loads(run("train", "forecast", sales, "--name=m", *settings).out)


@pytest.mark.parametrize("task", ["generate", "translate", "classify"])
def test_settings_that_move_the_split_are_refused(run, released, tmp_path, task):
    words = ("evaluate", task, *get_task(task).write_sample(tmp_path), "--held-out")
    key = get_task(task).metrics[0].key
    stored = store.find(task).card().scores[key]
    assert json.loads(run(*words, "--set=random_seed=0").out)[key] == pytest.approx(stored, 0.05)
    for change in ("random_seed=1", "test_share=0.3", "validation_share=0.3", "folds=3"):
        status, out, err = run(*words, "--set", change)
        assert (status, out, change.split("=")[0] in err) == (1, "", True)


def test_a_finalised_model_has_nothing_held_out(run, tmp_path):
    paths = get_task("classify").write_sample(tmp_path)
    run("train", "classify", *paths, "--name=m", "--set=model=bag-linear")
    assert run("runs", "finalise", "m").status == 0
    for more in ((), ("--set=use_all_data=false",)):
        status, out, err = run("evaluate", "m-final", *paths, "--held-out", *more)
        assert (status, out, "nothing was held out" in err) == (1, "", True)
    assert run("evaluate", "m", *paths).status == 0


@pytest.mark.parametrize("recorded", [True, False])
def test_a_way_of_reading_is_allowed_unless_it_moves_the_split(run, sales, forecaster, recorded):
    if not recorded:
        forget_split("m")
    same = run("evaluate", "m", sales, "--held-out", "--encoding=utf-8", "--column=Sales")
    assert json.loads(same.out)["mae"] == pytest.approx(forecaster["mae"])
    status, out, err = run("evaluate", "m", sales, "--held-out", "--horizon=18")
    assert (status, out, "Leave out horizon" in err) == (1, "", True)


def test_the_same_examples_in_other_files_are_refused(run, write):
    def rows(numbers):
        return "text,label\n" + "".join(f"word{n} is {n % 2},{'ab'[n % 2]}\n" for n in numbers)

    files = write("train.csv", rows(range(60))), write("test.csv", rows(range(60, 80)))
    run("train", "classify", *files, "--name=m", "--set=model=bag-linear")
    assert run("evaluate", "m", *files, "--held-out").status == 0
    status, out, err = run("evaluate", "m", write("all.csv", rows(range(80))), "--held-out")
    assert (status, out, "does not divide as it did" in err) == (1, "", True)


def test_a_split_of_the_same_size_with_other_examples_is_refused(run, tmp_path, monkeypatch):
    from seqstudio.tasks.classify import splitting

    paths = get_task("classify").write_sample(tmp_path)
    run("train", "classify", *paths, "--name=m", "--set=model=bag-linear")
    split = splitting.split_examples

    def reshuffled(data, settings, monitor):
        return split(data, settings.model_copy(update={"random_seed": 5}), monitor)

    monkeypatch.setattr(splitting, "split_examples", reshuffled)
    assert "does not divide as it did" in run("evaluate", "m", *paths, "--held-out").err


def test_an_update_finds_its_test_part_after_its_base_is_deleted(run, released, tmp_path):
    [book] = get_task("translate").write_sample(tmp_path)
    pairs = tmp_path / "new.tsv"
    rows = (f"Veo {n} gatos y {n + 1} perros.\tI see {n} cats and {n + 1} dogs." for n in range(90))
    pairs.write_text("\n".join([book.read_text("utf-8").splitlines()[0], *rows]), "utf-8")
    trained = run("models", "update", "translate", pairs, "--name=m", "--set=steps=5")
    assert run("models", "remove", "translate").status == 0
    again = run("evaluate", "m", pairs, "--held-out")
    assert json.loads(again.out)["chrf"] == pytest.approx(json.loads(trained.out)["chrf"], 0.05)
