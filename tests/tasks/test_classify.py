import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from sklearn import metrics

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Notice, Point, Sample
from seqstudio.data.labelled.examples import Example, Examples
from seqstudio.data.labelled.reader import unlabelled_lines
from seqstudio.models import archive, loader, store
from seqstudio.models.registry import get_task, open_model
from seqstudio.models.shared import MINILM
from seqstudio.tasks.classify.classifier import report_on
from seqstudio.tasks.classify.features import Tokenizer
from seqstudio.tasks.classify.results import ClassifierInfo, read_results
from seqstudio.tasks.classify.selection import best_thresholds
from seqstudio.tasks.classify.settings import CLASSICS, SENSOR_NETWORKS, ClassifySettings
from seqstudio.tasks.classify.splitting import split_examples
from seqstudio.training import evaluation, resume
from seqstudio.training.recipes import Recipe
from seqstudio.training.sharing import import_model
from seqstudio.training.trainer import train

TASK = get_task("classify")
SMALL = {"width": 16, "embedding": 16, "steps": 70, "learning_rate": 0.02, "minutes": 0}


@pytest.fixture
def messages(tmp_path):
    return TASK.write_sample(tmp_path)


def trained_and_reopened(paths, monitor, **values):
    """The test scores, which the stored model must repeat."""
    scores = train(TASK, paths, "mine", Recipe("classify", values), monitor).card.scores
    again = evaluation.evaluate("mine", paths, {}, Monitor(), held_out=True).scores
    assert again["examples"] == scores["examples"]
    assert again["log_loss"] == pytest.approx(scores["log_loss"], abs=1e-4)
    return scores


def test_each_step_of_preparation():
    def terms(**values):
        return Tokenizer(ClassifySettings(**values)).terms("The <b>Actors</b> didn’t shine&#33;")

    assert terms(ngrams=1) == ["the", "actors", "did", "n't", "shine", "!"]
    bare = {"stop_words": True, "punctuation": False, "stemming": "english"}
    assert terms(**bare) == ["actor", "did", "n't", "shine", "actor did", "did n't", "n't shine"]
    assert terms(lowercase=False, strip_html=False)[:4] == ["The", "<", "b", ">"]


@pytest.mark.parametrize(
    "values",
    [
        {"model": "bag-linear", "scoring": "binary", "extra_features": True},
        {"model": "bag-linear", "scoring": "frequency", "hashing": 512},
        {"model": "bag-mlp", "scoring": "count", **SMALL},
        {"model": "dense", **SMALL},
        {"model": "multi-cnn", **SMALL},
        {"model": "gru", "bidirectional": True, **SMALL},
        {"model": "cnn-lstm", **SMALL},
    ],
    ids=lambda values: values["model"],
)
def test_text_models_learn_and_reopen(messages, monitor, values):
    scores = trained_and_reopened(messages, monitor, **values)
    assert scores["accuracy"] > 0.9 > 0.4 > scores["baseline_accuracy"]
    assert {point.curve for point in monitor.of(Point)} - {"clean"} == {"training", "validation"}


def test_frozen_word_vectors_stay_as_given_and_bring_their_own_words(write, royals, monitor):
    rows = (
        f"the {word} number {i},{word == 'king'}" for i in range(30) for word in ("king", "man")
    )
    file = write("r.csv", "\n".join(["text,label", *rows]))
    trained_and_reopened(
        [file], monitor, model="cnn", vectors=str(royals), tune_vectors=False, **SMALL
    )
    royals.unlink()
    model = open_model("mine", TASK, monitor)
    assert model.predict(
        unlabelled_lines(["the queen number 3", "the woman number 3"]), monitor
    ).labels == ["True", "False"]


def test_auto_tries_minilm_and_exports_none_of_the_texts(messages, monitor, tmp_path):
    trained_and_reopened(messages, monitor)
    results = read_results(store.find("mine"))
    board = results.report.leaderboard
    assert [each.title for each in board[2:]] == ["MiniLM", "TF-IDF and MiniLM"]
    assert min(board, key=lambda each: each.log_loss).chosen
    assert len(results.predictions) == results.report.scores["examples"]
    archive.export_model("mine", tmp_path / "m.seqmodel")
    assert not any(
        "examples" in name or store.IDS_FILE in name
        for name in zipfile.ZipFile(tmp_path / "m.seqmodel").namelist()
    )
    assert import_model(tmp_path / "m.seqmodel", lambda _: "copy", monitor) == "copy"


def test_minilm_gives_the_reference_librarys_cosines(monitor):
    """benchmarks/minilm_reference.py prints these."""
    texts = [
        "A man is eating food.",
        "A man eats a piece of bread.",
        "The girl carries a baby, " * 80,
    ]
    vectors = loader.load(MINILM, monitor).vectors(texts, monitor)
    assert vectors[0] @ vectors[1:].T == pytest.approx([0.7374, -0.1149], abs=0.02)


def test_auto_works_offline_and_says_so(messages, monitor, hub):
    hub.status = 503
    loader.unload_idle(0)
    assert trained_and_reopened(messages, monitor)["model"].startswith("TF-IDF")
    assert "words alone" in monitor.of(Notice)[0].text


def test_a_stop_keeps_the_best_candidate_so_far(messages, recorder):
    monitor = recorder(lambda monitor, event: isinstance(event, Sample) and monitor.stop())
    assert train(TASK, messages, "mine", Recipe("classify"), monitor).ending == "stopped"
    model = open_model("mine", TASK, Monitor())
    assert model.explain("Can you send me an invoice?", Monitor()).labels == ["billing"]


def test_several_labels_get_thresholds_and_a_confusion_row_each(write, monitor):
    rows = (
        f"note {i} {'idiot' * (i % 3 == 0)} {'buy' * (i % 4 == 0)},{i % 3 == 0:d},{i % 4 == 0:d}"
        for i in range(400)
    )
    file = write("m.csv", "\n".join(["text,rude,spam", *rows]))
    assert trained_and_reopened([file], monitor, sentence_vectors=False)["accuracy"] == 1
    info, report, predictions = read_results(store.find("mine"))
    cells = [[sum(v.lies_in(r, c, info) for v in predictions) for c in range(4)] for r in range(2)]
    assert cells == report.confusion
    labelled = open_model("mine", TASK, monitor).predict(
        unlabelled_lines(["note idiot buy", "note", ""]), monitor
    )
    assert labelled.labels == ["rude, spam", "", ""]
    probs, truth = np.linspace(0, 0.4, 20)[:, None], (np.arange(20) > 13)[:, None]
    assert ((probs >= best_thresholds(probs, truth)) == truth).all()


def test_scores_equal_scikit_learns():
    random = np.random.default_rng(0)
    probs, truth = random.dirichlet([1] * 3, 90), random.integers(3, size=90)
    info = ClassifierInfo(title="", classes=list("abc"), multi_label=False, priors=[0.2, 0.5, 0.3])
    report, chosen = report_on(probs, np.eye(3)[truth], info), probs.argmax(axis=1)
    assert report.confusion == metrics.confusion_matrix(truth, chosen).tolist()
    assert [c.precision for c in report.classes] == pytest.approx(
        metrics.precision_score(truth, chosen, average=None)
    )
    expected = {
        "f1": metrics.f1_score(truth, chosen, average="macro"),
        "auc": metrics.roc_auc_score(truth, probs, multi_class="ovr"),
        "log_loss": metrics.log_loss(truth, probs),
        "baseline_accuracy": (truth == 1).mean(),
    }
    assert {key: report.scores[key] for key in expected} == pytest.approx(expected)


@given(
    st.lists(st.tuples(st.integers(0, 60), st.sampled_from("aab"), st.booleans()), min_size=40),
    st.integers(0, 9),
)
def test_duplicates_never_straddle_the_split(rows, seed):
    rows += [(100 + i, "ab"[i % 2], False) for i in range(8)]
    examples = [Example(f"Text {number}{'!' * loud}", (label,)) for number, label, loud in rows]
    split = split_examples(
        Examples(examples, ["a", "b"]), ClassifySettings(random_seed=seed), Monitor()
    )
    parts = vars(split).values()
    texts = [{text.rstrip("!") for text in part.items} for part in parts]
    assert sum(map(len, texts)) == len(set().union(*texts))
    assert sum(len(part.examples) for part in parts) == len(rows)
    assert all(count for part in parts for count in part.counts().values())


@pytest.mark.parametrize(
    ("labels", "message"),
    [("a" * 12, "one class, “a”"), ("a" * 12 + "b", "single example of “b”"), ("abab", "too few")],
)
def test_labels_that_cannot_be_learned_are_explained(write, monitor, labels, message):
    file = write("a.csv", "label,text\n" + "".join(f"{c},text {i}\n" for i, c in enumerate(labels)))
    with pytest.raises(UserError, match=message):
        train(TASK, [file], "mine", Recipe("classify"), monitor)


def test_subjects_stay_on_one_side(activities, monitor):
    data = TASK.read([activities], ClassifySettings(), monitor)
    split = split_examples(data, ClassifySettings(), monitor)
    subjects = [{each.group for each in part.examples} for part in vars(split).values()]
    assert sorted(subject for part in subjects for subject in part) == list("012345")


def test_auto_ranks_classics_and_networks_on_sensor_data(activities, monitor):
    scores = trained_and_reopened([activities], monitor, **SMALL | {"steps": 25, "window": 16})
    board = read_results(store.find("mine")).report.leaderboard
    assert len(board) == len(CLASSICS) + 5
    assert min(each.accuracy for each in board) > 0.6
    assert scores["accuracy"] > 0.9


@pytest.mark.parametrize("model", ["cnn", "extra-trees"])
def test_a_chosen_sensor_model_reopens_and_refuses_text(activities, monitor, model):
    assert trained_and_reopened([activities], monitor, model=model, **SMALL)["accuracy"] > 0.9
    with pytest.raises(UserError, match="2 sensor channels"):
        open_model("mine", TASK, monitor).predict(unlabelled_lines(["Hi"]), monitor)


def test_a_model_remembers_its_columns(write, monitor):
    rows = (
        f"{'invoice' if i % 2 else 'parcel'} {i},Much longer text {i},{'ab'[i % 2]},{'xy'[i > 30]}"
        for i in range(60)
    )
    file = write("t.csv", "\n".join(["Subject,Details,Team,Priority", *rows]))
    trained_and_reopened(
        [file], monitor, text_column="subject", label_columns="team", sentence_vectors=False
    )
    assert evaluation.evaluate("mine", [file], {}, monitor).scores["accuracy"] == 1


def test_a_score_leaves_out_what_the_model_has_seen_and_counts_it(messages, write, monitor):
    recipe = Recipe("classify", {"model": "bag-linear"})
    tested = train(TASK, messages, "mine", recipe, Monitor()).card.scores["examples"]
    assert evaluation.evaluate("mine", messages, {}, monitor).scores["examples"] == tested
    assert f"has seen {360 - tested} of these 360 examples" in monitor.of(Notice)[-1].text

    settings = ClassifySettings()
    learned = TASK.split(TASK.read(messages, settings, monitor), settings, monitor).train
    rows = (f'"{each.item.upper()}",{each.labels[0]}' for each in learned.examples)
    shouted = write("shouted.csv", "\n".join(["message,topic", *rows]))
    with pytest.raises(UserError, match="has seen all of this data"):
        evaluation.evaluate("mine", [shouted], {}, monitor)

    (store.find("mine").folder / store.IDS_FILE).unlink()  # As a released model is.
    assert evaluation.evaluate("mine", messages, {}, monitor).scores["examples"] == tested


def test_the_shipped_model_knows_each_part_of_its_data():
    model = store.find("sentiment")
    ids, card = load_file(model.folder / store.IDS_FILE), model.card()
    # Copies of a text share an id.
    assert len(ids["train"]) == pytest.approx(11_912, rel=0.01)
    assert len(ids["test"]) == pytest.approx(card.scores["examples"], rel=0.01)
    assert not np.intersect1d(ids["train"], ids["test"]).size


def test_an_update_is_refitted_on_old_and_new_examples(messages, write, monitor):
    train(TASK, messages, "old", Recipe("classify", {"model": "bag-linear"}), monitor)
    rows = (f"Thank you for the lovely gift number {i},praise" for i in range(40))
    new = write("new.csv", "\n".join(["message,topic", *rows]))
    recipe, paths = resume.update_of("old", [new])
    train(TASK, paths, "new", recipe, monitor)
    texts = unlabelled_lines(["A lovely gift", "Send me an invoice"])
    assert open_model("new", TASK, monitor).predict(texts, monitor).labels == ["praise", "billing"]
    ids = load_file(store.find("new").folder / store.IDS_FILE)
    assert sum(map(len, ids.values())) == 400


@pytest.mark.parametrize("model", ["bag-linear", "dense"])
def test_labelling_imports_neither_tensorflow_nor_scikit_learn(messages, monitor, model):
    train(TASK, messages, "mine", Recipe("classify", {"model": model, **SMALL}), monitor)
    script = (
        "import sys; from seqstudio.__main__ import main;"
        "main(['classify', 'Send me an invoice', '--model=mine']);"
        "print({'tensorflow', 'keras', 'sklearn'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (printed[1].split(",")[0], printed[2]) == ("billing", "set()")


@pytest.mark.parametrize("model", [name for name in SENSOR_NETWORKS if name != "cnn"])
def test_each_sensor_network_scores_alike_once_exported(activities, monitor, model):
    trained_and_reopened([activities], monitor, model=model, **SMALL | {"steps": 5})
