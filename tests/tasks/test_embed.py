import random

import numpy as np
import pytest
from gensim.models import KeyedVectors
from safetensors.numpy import load_file

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Notice, Partial, Point, Progress, Sample
from seqstudio.data.text import words_in
from seqstudio.data.vectors import VectorReading
from seqstudio.data.word_tests import read_word_test
from seqstudio.models import archive, store, word_vectors
from seqstudio.models.registry import get_task
from seqstudio.tasks.embed.embeddings import (
    Embeddings,
    UnknownWordError,
    draw_map,
    open_embeddings,
    write_projector,
    write_word2vec,
)
from seqstudio.tasks.embed.settings import Query
from seqstudio.training import evaluation
from seqstudio.training.recipes import Recipe
from seqstudio.training.sharing import import_model
from seqstudio.training.trainer import train


def opened(name):
    return open_embeddings(str(name), VectorReading(), Monitor())


def nearest(embeddings, text, top=1):
    return [each.word for each in embeddings.predict(embeddings.parse(text, top), Monitor())]


@pytest.fixture
def topics(write):
    """Each sentence draws on the words of one topic."""
    draw = random.Random(0)
    words = [[f"{topic}{i}" for i in range(12)] for topic in ("Tier", "farbe", "stadt", "obst")]
    lines = (" ".join(draw.choices(draw.choice(words), k=8)) + "." for _ in range(3000))
    return write("topics.txt", "\n".join(lines))


@pytest.mark.parametrize("method", ["skip-gram", "cbow"])
def test_word2vec_learns_topics_and_survives_export(topics, monitor, tmp_path, write, method):
    recipe = Recipe("embed", {"method": method, "dimensions": 16, "epochs": 8, "subsampling": 0})
    trained = train(get_task("embed"), [topics], "mine", recipe, monitor)
    losses = [point.loss for point in monitor.of(Point) if point.curve == "validation"]
    assert losses[-1] < 0.7 * losses[0]
    assert trained.card.scores["context_accuracy"] > 0.8
    assert trained.card.training.epochs == 8
    assert ":" in monitor.of(Sample)[-1].text
    archive.export_model("mine", tmp_path / "m.seqmodel")
    import_model(tmp_path / "m.seqmodel", lambda _: "copy", Monitor())
    assert all(word.startswith("tier") for word in nearest(opened("copy"), "Tier3", 8))
    pairs = write("p.txt", "tier1 tier2 9\ntier1 obst2 1\nobst1 obst2 8\nobst1 x 3\n")
    scores = evaluation.evaluate("copy", [pairs], {}, Monitor()).scores
    assert (scores["pearson"] > 0.9, scores["covered"], scores["questions"]) == (True, 3, 4)


def test_a_stop_keeps_the_vectors(topics, recorder):
    def stop(monitor, event):
        if isinstance(event, Progress) and "epoch" in event.detail:
            monitor.stop()

    trained = train(
        get_task("embed"), [topics], "mine", Recipe("embed", {"epochs": 0}), recorder(stop)
    )
    assert (trained.ending, len(opened("mine"))) == ("stopped", 48)


def test_words_keep_their_accents_marks_and_apostrophes():
    assert words_in("L’été, well-known हिन्दी 東京!") == ["L'été", "well-known", "हिन्दी", "東", "京"]


@pytest.mark.parametrize(
    "text", ["king - man + woman", "King−man+Woman", "woman king –man", "-man + king + woman"]
)
def test_an_analogy_however_it_is_typed(royals, text):
    assert nearest(opened(royals), text) == ["queen"]


def test_a_known_word_keeps_its_hyphen_and_an_unknown_one_gets_suggestions(royals):
    embeddings = Embeddings(["x-ray", "-", "x", "ray", "New_York"], np.eye(5, dtype="f4"))
    assert embeddings.parse("x-ray - x") == Query(plus=("x-ray",), minus=("x",))
    assert embeddings.parse("-") == Query(plus=("-",))
    assert embeddings.parse("New York - x, ray+x-ray") == Query(
        plus=("New York", "ray", "x-ray"), minus=("x",)
    )
    with pytest.raises(UnknownWordError, match="Did you mean “queen”"):
        nearest(opened(royals), "quen")
    with pytest.raises(UserError, match="cancel"):
        nearest(opened(royals), "king - king")


def test_texts_are_compared_by_their_known_words(royals, monitor):
    embeddings = opened(royals)
    assert embeddings.similarity("king", "queen", monitor) == pytest.approx(0.5, abs=0.1)
    assert embeddings.similarity("The king, a woman!", "queen man", monitor) > 0.8
    assert "The, a" in monitor.of(Notice)[0].text


def test_scores_and_exports_agree_with_gensim(royals, write, tmp_path, monitor):
    draw, plain = random.Random(1), opened(royals)
    embeddings = Embeddings(
        [*plain.words[:14], "KING", "Girl"], plain.vectors[[*range(14), 2, 5]] + 0.01
    )
    write_word2vec(embeddings, tmp_path / "v.txt", monitor)
    theirs = KeyedVectors.load_word2vec_format(tmp_path / "v.txt")
    np.testing.assert_allclose(theirs.vectors, embeddings.vectors, rtol=1e-6)
    words = [*plain.words[:9], "unknown"]
    questions = write(
        "q.txt", ": all\n" + "".join(" ".join(draw.sample(words, 4)) + "\n" for _ in range(400))
    )
    pairs = write(
        "p.tsv",
        "".join(
            "{}\t{}\t{}\n".format(*draw.sample(words, 2), draw.randint(1, 9)) for _ in range(60)
        ),
    )
    ours = [
        embeddings.evaluate(read_word_test([file], "", monitor), monitor).scores
        for file in (questions, pairs)
    ]
    assert 0 < ours[0]["accuracy"] == theirs.evaluate_word_analogies(questions)[0]
    pearson, spearman, unknown = theirs.evaluate_word_pairs(pairs)
    assert ours[1]["pearson"] == pytest.approx(pearson[0], abs=1e-5)
    assert ours[1]["spearman"] == pytest.approx(spearman[0], abs=0.01)
    assert ours[1]["covered"] == round(60 * (1 - unknown / 100))

    write_projector(embeddings, tmp_path / "board", monitor)
    assert (tmp_path / "board/metadata.tsv").read_text("utf-8").splitlines() == embeddings.words
    np.testing.assert_allclose(
        np.loadtxt(tmp_path / "board/vectors.tsv"), embeddings.vectors, rtol=1e-6
    )
    with pytest.raises(UserError, match="exists"):
        write_projector(embeddings, tmp_path / "board", monitor)


def test_a_large_file_is_read_once_until_it_changes(royals, monkeypatch):
    monkeypatch.setattr(word_vectors, "_MIN_CACHED_BYTES", 0)
    first = opened(royals)
    with monkeypatch.context() as patch:
        patch.setattr(word_vectors, "read_vectors", lambda *_: pytest.fail("It was read again."))
        assert nearest(opened(royals), "boy", 5) == nearest(first, "boy", 5)
    royals.write_text("a 1 2\nb 3 4\n")
    assert opened(royals).words == ["a", "b"]


def test_the_shipped_models_show_their_embedding_layers():
    assert "girl" in nearest(opened("vgg16-flickr8k"), "boy − man + woman", 2)
    assert "␣" in opened("shakespeare").words
    assert "dog" in opened("tatoeba-de-en").words
    with pytest.raises(UserError, match="no word vectors"):
        opened("t5-small")


@pytest.mark.parametrize("projection", ["pca", "tsne"])
def test_a_map_keeps_clusters_apart_and_places_rarer_words(monitor, projection):
    kinds = np.arange(150) % 3
    vectors = np.eye(8)[kinds] + np.random.default_rng(0).normal(0, 0.05, (150, 8))
    embeddings = Embeddings(list(map(str, range(150))), vectors.astype("f4"))
    points = draw_map(embeddings, projection, 120, monitor).locate(range(150))
    centres = np.array([points[:120][kinds[:120] == kind].mean(axis=0) for kind in range(3)])
    assert (np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1) == kinds).all()


def test_tsne_stops_midway(royals, recorder):
    monitor = recorder(lambda monitor, event: isinstance(event, Partial) and monitor.stop())
    with pytest.raises(Cancelled):
        draw_map(opened(royals), "tsne", 200, monitor)
    assert len(monitor.of(Partial)) == 1


def test_a_file_of_vectors_is_scored_like_a_model(royals, write, monitor):
    questions = write("q.txt", "man king woman queen\na b c d\n")
    scores = evaluation.evaluate(str(royals), [questions], {"member": ""}, monitor).scores
    assert (scores["accuracy"], scores["covered"]) == (1, 1)
    royals.write_text("man 1 0\nking 1 1\nwoman 0 1\nqueen -1 0\nprince 0 2\n")
    assert evaluation.evaluate(str(royals), [questions], {}, monitor).scores["accuracy"] == 0


def test_only_models_with_a_vocabulary_and_an_embedding_are_offered():
    offered = {
        model.name for model in store.all_models() if word_vectors.has_embedding_layer(model)
    }
    assert offered == {"shakespeare", "tatoeba-de-en", "vgg16-flickr8k"}
    with pytest.raises(UserError, match="no word vectors"):
        opened("sentiment")


def test_passages_get_ids_and_word_tests_do_not(topics, write, monitor):
    task = get_task("embed")
    train(task, [topics], "mine", Recipe("embed", {"epochs": 1, "dimensions": 4}), monitor)
    ids = load_file(store.find("mine").folder / store.IDS_FILE)
    assert [len(ids[part]) for part in ("train", "validation", "test")] == [2880, 60, 60]
    test = read_word_test([write("q.txt", "a b c d\n")], "", monitor)
    assert task.example_ids(test, monitor) is None


def test_a_text_pasted_twice_is_not_scored_on_its_copy(write, monitor):
    """With no full stops, the two copies are cut into passages at different words."""
    text = " ".join(random.Random(0).choices([f"word{i}" for i in range(200)], k=20_123))
    file, recipe = write("twice.txt", f"{text} {text}"), Recipe("embed", {"epochs": 1})
    trained = train(get_task("embed"), [file], "mine", recipe, monitor)
    assert (trained.card.scores, "has seen all" in trained.summary) == ({}, True)
