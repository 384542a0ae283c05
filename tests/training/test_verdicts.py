"""The verdict says first whether a model is any use; and what is exported holds no folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.__main__ import main
from seqstudio.core.jobs import Point
from seqstudio.models import store
from seqstudio.models.registry import get_task, task_names
from seqstudio.training import runs
from seqstudio.training.diagnosis import diagnose
from seqstudio.training.evaluation import evaluate
from seqstudio.training.recipes import read_recipe
from seqstudio.training.task import verdict_on

RELEASED = Path(__file__).parents[1] / "released/format-1"


def classified(right, commonest, count, f1=0.4, log_loss=0.7):
    own = {"accuracy": right / count, "f1": f1, "log_loss": log_loss, "examples": count}
    rule = {"accuracy": commonest / count, "f1": 0.4, "log_loss": 0.7}
    return own | {f"baseline_{key}": value for key, value in rule.items()}


def forecast(own, naive, seasonal):
    return {"mae": own, "naive_mae": naive, "seasonal_naive_mae": seasonal, "mase": None}


UPDATED = {"bleu": 30, "chrf": 55, "copy_chrf": 16}
SHOPS = forecast(57, 50, 100) | {"series": 3}
TEXT = {"loss_per_character": 1.0, "ngram_loss_per_character": 1.3}


@pytest.mark.parametrize(
    ("task", "scores", "useful", "heading"),
    [
        ("forecast", forecast(57, 200, 100), True, "Beats a simple rule by 43%"),
        ("forecast", forecast(57, 50, 100), False, "Worse than a simple rule"),
        ("forecast", forecast(0, 0, 0), False, "No better than a simple rule"),
        ("forecast", SHOPS | {"wins_over_naive": 2}, None, "Beats a simple rule on 2 of 3 series"),
        ("forecast", SHOPS | {"wins_over_naive": 1}, False, "Beats a simple rule only on 1 of 3"),
        ("forecast", SHOPS | {"wins_over_naive": 0}, False, "Worse than a simple rule"),
        ("classify", classified(12, 13, 36), False, "No better than guessing"),
        ("classify", classified(30, 50, 100), False, "Worse than guessing"),
        ("translate", UPDATED | {"untouched_chrf": 40}, True, "Beats the model it began from, on"),
        ("translate", UPDATED | {"untouched_chrf": 55}, False, "No better than the model"),
        ("translate", UPDATED | {"untouched_chrf": 70}, False, "Worse than the model"),
        ("generate", TEXT, True, "Beats a simple rule by 23%"),
        ("generate", TEXT | {"untouched_loss_per_character": 0.9}, False, "Worse than the model"),
        ("classify", classified(0, 5, 10), False, "No use"),
        ("classify", classified(54, 50, 100), False, "No better than guessing"),
        ("classify", classified(70, 50, 100), True, "Beats guessing"),
        ("classify", classified(95, 95, 100), False, "No better than guessing"),
        ("classify", classified(96, 95, 100, 0.8, 0.3), True, "Beats guessing on the rarer"),
        ("classify", classified(2, 1, 2), None, "Too little test data"),
        ("translate", {"bleu": 0.1, "chrf": 18}, False, "No use"),
        ("translate", {"bleu": 30, "chrf": 55, "copy_chrf": 60}, False, "No better than leaving"),
        ("translate", {"bleu": 30, "chrf": 55, "copy_chrf": 16}, True, "Beats leaving"),
        ("caption", {"cider": 0.3, "shuffled_cider": 0.3, "photos": 50}, False, "No better"),
        ("caption", {"cider": 0.6, "shuffled_cider": 0.1, "photos": 50}, True, "Better"),
        ("caption", {"cider": 0, "shuffled_cider": 0, "photos": 1}, None, "Too little"),
        ("embed", {"context_accuracy": 0.51}, False, "No better than chance"),
        ("embed", {"context_accuracy": 0.7}, True, "Better than chance"),
        *((task, {}, None, "Not tested") for task in task_names()),
    ],
)
def test_scores_are_judged_against_the_baseline(task, scores, useful, heading):
    verdict = verdict_on(task, scores)
    assert verdict.useful is useful
    assert str(verdict).startswith(heading)


@given(st.integers(1, 400), st.data())
def test_more_right_answers_never_get_a_worse_verdict(count, data):
    commonest, fewer, more = (data.draw(st.integers(0, count)) for _ in range(3))
    low, high = (
        [False, None, True].index(verdict_on("classify", classified(n, commonest, count)).useful)
        for n in sorted((fewer, more))
    )
    assert low <= high


@given(st.integers(2, 400), st.data())
def test_guessing_is_beaten_where_a_binomial_test_says_so(count, data):
    from scipy.stats import binomtest

    commonest, right = (data.draw(st.integers(1, count - 1)) for _ in range(2))
    chance = binomtest(right, count, commonest / count, "greater").pvalue
    verdict = verdict_on("classify", classified(right, commonest, count))
    assert (verdict.heading == "Beats guessing") == (chance < 0.05)


def test_a_forecast_of_several_series_counts_those_that_it_wins(write, monitor):
    rows = (f"{1950 + n},{10 + 3 * n},{20 + 2 * n},{min(n, 20)}\n" for n in range(60))
    file = write("shops.csv", "Year,North,South,Full\n" + "".join(rows))
    scores = evaluate("drift", [file], {"column": "North, South, Full"}, monitor).scores
    assert "on 2 of 3 series" in str(verdict_on("forecast", scores))


@pytest.mark.parametrize(("fitted", "place"), [(0.01505, "above"), (0.11, "near")])
def test_only_losses_that_are_near_are_called_so(fitted, place):
    points = [
        *(Point("training", 10 * n, n, n, loss) for n, loss in enumerate([4, 1, fitted, fitted])),
        *(Point("validation", 10 * n, n, n, 0.1166) for n in range(1, 5)),
    ]
    found = diagnose(points, "stopped", get_task("forecast").settings_type().model_dump(), None)
    assert f"{place} the training loss" in found.change.reason


def test_curves_alone_do_not_make_a_good_fit():
    points = [
        *(Point("training", 10 * n, n, n, loss) for n, loss in enumerate([4, 2, 1, 1])),
        *(Point("validation", 10 * n, n, n, 1.1) for n in range(1, 5)),
    ]
    settings = get_task("forecast").settings_type().model_dump()
    assert diagnose(points, "finished", settings, useful=True).verdict == "good fit"
    for useful in (False, None):
        found = diagnose(points, "finished", settings, useful)
        assert found.verdict == "levelled off"
        assert "use_all_data" not in found.change.values


def test_a_classifier_of_random_labels_is_called_no_use_everywhere(write, capsys, tmp_path):
    random = np.random.default_rng(1)
    words = [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    rows = (f"{' '.join(random.choice(words, 6))},{'ab'[n % 2]}\n" for n in range(400))
    file = write("noise.csv", "text,label\n" + "".join(rows))
    assert main(["train", "classify", str(file), "--name=m", "--set=model=bag-linear"]) == 0
    opening = capsys.readouterr().err.splitlines()[-1].split(".")[0]
    assert opening in ("No better than guessing", "Worse than guessing")
    assert main(["runs", "show", "m"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith(opening)
    assert main(["runs", "export", "m", str(tmp_path / "m.html")]) == 0
    assert f"</h1>\n<h2>{opening}</h2>" in (tmp_path / "m.html").read_text("utf-8")


def test_released_runs_are_judged_by_the_scores_that_they_have(home):
    shutil.copytree(RELEASED / "runs", home / "runs")
    records = [run.record for run in runs.all_runs()]
    assert {each.name: verdict_on(each.task, each.scores).useful for each in records} == {
        **dict.fromkeys(["forecast", "classify", "embed"], True),
        **dict.fromkeys(["generate", "translate", "caption"], False),
        "stopped": None,
    }


def test_exports_name_no_folder_and_the_run_still_finds_its_files(
    royals, write, tmp_path, monkeypatch, capsys
):
    rows = (f"the {word} number {n},{word}\n" for n in range(20) for word in ("king", "girl"))
    write("texts.csv", "text,label\n" + "".join(rows))
    monkeypatch.chdir(tmp_path)
    settings = ("model=cnn", "vectors=royals.txt", "minutes=0", "steps=2", "width=8")
    assert (
        main(["train", "classify", "texts.csv", "--name=m", *(f"--set={s}" for s in settings)]) == 0
    )

    monkeypatch.chdir(write("elsewhere/empty", "").parent)
    capsys.readouterr()
    assert main(["runs", "show", "m"]) == 0
    shared = [capsys.readouterr().out]
    for file in (tmp_path / "m.toml", tmp_path / "m.html"):
        assert main(["runs", "export", "m", str(file)]) == 0
        shared.append(file.read_text("utf-8"))
    assert all("royals.txt" in text and tmp_path.name not in text for text in shared)
    assert Path(read_recipe(tmp_path / "m.toml", "classify").settings["vectors"]) == royals
    capsys.readouterr()
    assert main(["runs", "again", "m"]) == 0
    assert store.find(json.loads(capsys.readouterr().out)["name"]).card().scores


def test_a_translator_that_was_tested_on_a_few_sentences_says_so():
    scores = {"bleu": 100.0, "chrf": 100.0, "sentences": 3}
    assert verdict_on("translate", scores).useful is None
    assert get_task("translate").brief_scores(scores).endswith("on only 3 sentences")
    assert verdict_on("translate", scores | {"sentences": 300}).useful


def test_a_run_that_did_not_finish_is_not_told_that_more_training_is_useless():
    points = [Point("training", 0, 0, 0, 4.0)]
    points += [Point(c, n, n, n, 1.0) for n in range(1, 20) for c in ("training", "validation")]
    settings = {"dropout": 0.0, "learning_rate": 0.01}
    assert diagnose(points, "finished", settings, None).verdict == "levelled off"
    assert diagnose(points, "interrupted", settings, None) is None
