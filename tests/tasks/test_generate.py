import math
import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Notice
from seqstudio.data.corpus import Corpus
from seqstudio.layers.export import export_graphs
from seqstudio.models import store
from seqstudio.models.onnx import Session, open_graphs
from seqstudio.models.registry import find_model, open_model
from seqstudio.tasks.generate import copies
from seqstudio.tasks.generate.copies import Runs, corpus_ids
from seqstudio.tasks.generate.inference import WINDOW, RepetitionPenalty, scoring_windows
from seqstudio.tasks.generate.metrics import ngram_loss
from seqstudio.tasks.generate.model import ENDINGS, LanguageModel
from seqstudio.tasks.generate.network import LanguageNetwork
from seqstudio.tasks.generate.settings import (
    GenerateRequest,
    GenerateSettings,
    ResolvedSettings,
    resolve,
)
from seqstudio.tasks.generate.task import TASK
from seqstudio.training import evaluation, leakage
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

NAMES = sorted(a + b + c for a in "BDKLMN" for b in ("al", "en", "ir", "os") for c in "aeio")
VERSE = "The {} is out upon the {} tonight,\nAnd all my {} is gone with the light.\n"
WORDS = ["moon", "sea", "gold", "wind", "hill", "rain", "fire", "song"]


def trained(paths, name="m", monitor=None, **settings):
    return train(TASK, paths, name, Recipe("generate", settings), monitor or Monitor())


def written(name, seed="", **more):
    request = GenerateRequest(seed=seed, random_seed=0, **more)
    return open_model(name, TASK, Monitor()).predict(request, Monitor())


def prose(lines, seed=0):
    """Running text in which no run of words comes twice."""
    choose, words = random.Random(seed), [name.lower() for name in NAMES]
    return "".join(" ".join(choose.choices(words, k=9)) + ".\n" for _ in range(lines))


def notices(monitor):
    return " ".join(notice.text for notice in monitor.of(Notice))


def verses(count):
    choose = random.Random(0)
    return [VERSE.format(*choose.sample(WORDS, 3)) for _ in range(count)]


@pytest.mark.parametrize("architecture", ["lstm", "bidirectional-lstm", "transformer"])
def test_scoring_in_windows_equals_writing_token_by_token(architecture, tiny):
    """So no position sees a later one, and the probabilities that are scored add up to one."""
    given = tiny("generate", architecture=architecture, context=4, memory=6, layers=1)
    plan = ResolvedSettings.of(resolve(Corpus("a" * 300), GenerateSettings(**given)))
    network, tokens = LanguageNetwork(plan, 9), np.array([4, 5, 6, 4, 5, 7, 4, 5, 6, 8, 4])
    whole, state = 0.0, network.zeros(1)
    for batch in scoring_windows(tokens, 4, 4):
        _, loss, _, state = network.compute_loss(batch, state, training=False)
        whole += float(loss)
    stepped, state = 0.0, network.zeros(1)
    for before, token in zip([4, *tokens], tokens, strict=False):
        logits, state = network.step(np.array([before], np.int32), np.ones(1), state)
        assert np.exp(logits).sum() == pytest.approx(1, abs=1e-4)
        stepped -= float(logits[token])
    assert whole == pytest.approx(stepped, rel=1e-4)


@pytest.mark.parametrize(
    ("architecture", "tokens"), [("transformer", "subword"), ("bidirectional-lstm", "word")]
)
def test_other_networks_learn_to_write_naturally_spaced_text(architecture, tokens, poem, tiny):
    settings = tiny("generate", architecture=architecture, tokens=tokens, context=4, layers=1)
    trained([poem], **settings | {"steps": 100, "learning_rate": 0.01, "dropout": 0})
    text = written("m", "the cat ", length=13, temperature=0)
    assert text.startswith("the cat sat on the mat,\nthe ")
    served = evaluation.evaluate("m", [poem], {}, Monitor(), held_out=True).scores
    assert served["perplexity"] == pytest.approx(store.find("m").card().scores["perplexity"], 1e-4)


def test_a_sorted_list_is_learned_a_line_at_a_time(write, monitor):
    card = trained([write("names.txt", "\r\n".join(NAMES))], steps=150, width=24).card
    assert (card.settings["unit"], card.settings["tokens"]) == ("line", "character")
    assert card.scores["loss_per_character"] < 1.2
    assert written("m", "K") in NAMES
    names = written("m", examples=5).split("\n")
    assert len(names) == 5
    assert sum(name in NAMES for name in names) >= 4
    model = open_model("m", TASK, Monitor())
    assert len(model.inspect("\n".join([*NAMES[:20], "Zed"]), False, Monitor()).copied) > 10
    scores = evaluation.evaluate("m", [write("all.txt", "\n".join(NAMES))], {}, monitor).scores
    assert scores["characters"] == card.scores["characters"]
    assert "has seen 86 of these 96" in notices(monitor)


def test_training_goes_on_from_a_model_with_new_characters(write, monitor):
    before = store.find("shakespeare").weights()
    file = write("new.txt", "".join(verses(60)).replace("moon", "möon€"))
    card = trained([file], start_from="Shakespeare", steps=12, batch_size=2).card
    model = open_model("m", TASK, monitor)
    assert not model.vocabulary.unseen("ö€ROMEO")
    assert card.settings["width"] == store.find("shakespeare").card().settings["width"]
    assert card.scores["loss_per_character"] < 1.2
    assert all((store.find("shakespeare").weights()[k] == v).all() for k, v in before.items())
    lines = file.read_text("utf-8").splitlines(keepends=True)
    with pytest.raises(UserError, match="no test would be fair"):
        trained([write("seen.txt", "".join(lines[:80]))], "again", start_from="m")


def test_fine_tuning_beats_untouched_smollm2_and_is_used_without_keras(write, monitor):
    files = [write(f"poems/{number}.txt", verse) for number, verse in enumerate(verses(14))]
    quick = {"steps": 8, "context": 32, "batch_size": 1, "learning_rate": 0.004, "warmup_steps": 0}
    card = trained([files[0].parent], architecture="smollm2", **quick).card
    assert card.settings["unit"] == "file"
    assert card.scores["loss_per_character"] < 0.8 * card.scores["untouched_loss_per_character"]
    again = evaluation.evaluate("m", [files[0].parent], {}, monitor, held_out=True).scores
    assert again["loss_per_character"] == pytest.approx(card.scores["loss_per_character"])
    model = open_model("m", TASK, monitor)
    assert find_model("m").capabilities == {"writes-text", "writes-examples"}
    seed = "The moon is out upon the sea tonight,\nAnd all my gold is gone with"
    assert model.next_tokens(seed, 3, monitor)[0].text == " the"
    insight = model.inspect(files[0].read_text(), True, monitor)
    assert insight.copied or insight.tokens[-3].probability > 0.1
    assert written("m", seed, length=1, temperature=0) == seed + " the"


@pytest.mark.parametrize(
    ("text", "advised"),
    [("".join(verses(7)), True), ("Der Mond ist aufgegangen, es ist spät.\n" * 14, False)],
)
def test_fine_tuning_is_suggested_for_a_little_english(text, advised):
    corpus = Corpus(text)
    assert bool(TASK.suggestion(corpus, resolve(corpus, GenerateSettings()))) == advised


def test_fourteen_lines_train_with_the_defaults(write, monitor):
    card = trained([write("sonnet.txt", "".join(verses(7)))], monitor=monitor).card
    assert card.scores["loss_per_character"] < math.log(20)
    assert card.scores["ngram_perplexity"] > 1
    assert any("architecture=smollm2" in notice.text for notice in monitor.of(Notice))


def test_larger_texts_and_longer_runs_get_larger_networks():
    text = "".join(verses(200))
    sizes = [
        resolve(Corpus(text * times), GenerateSettings(minutes=minutes))
        for times, minutes in ((1, 30), (100, 1), (100, 30))
    ]
    assert [each.tokens for each in sizes] == ["character", "subword", "subword"]
    assert sizes[0].width < sizes[1].width < sizes[2].width
    assert resolve(Corpus(text), sizes[2]) == sizes[2]


@given(
    st.lists(st.text("ab \n", min_size=1, max_size=30), min_size=30, max_size=60),
    st.sampled_from(["line", "block", "file"]),
)
def test_examples_are_split_whole_and_copies_stay_together(documents, unit):
    corpus = Corpus.of([*(f"{number} {'x' * 40}" for number in range(5)), *documents])
    split = TASK.split(corpus, GenerateSettings(unit=unit), Monitor())
    parts = [part.examples(unit) for part in vars(split).values()]
    assert sum(map(Counter, parts), Counter()) == Counter(corpus.examples(unit))
    assert sum(len(set(part)) for part in parts) == len(set().union(*parts))
    assert not any(ENDINGS[unit] in example for part in parts for example in part)


@given(st.lists(st.text("ab\n", max_size=4)), st.integers(1, 3))
def test_where_an_example_ends_does_not_depend_on_the_pieces(pieces, count):
    def apply(pieces):
        class Fixed(LanguageModel):
            unit, next_tokens, inspect = "block", None, None

            def pieces(self, request, monitor):
                yield from pieces

        return Fixed().predict(GenerateRequest(examples=count), Monitor())

    text = apply(pieces)
    assert text == apply("".join(pieces))
    assert "".join(pieces).startswith(text)
    assert len([block for block in text.split("\n\n") if block.strip()]) <= count


@given(st.text("abc", min_size=1, max_size=40), st.text("abc", max_size=8))
def test_the_ngram_probabilities_of_the_next_character_add_up_to_one(train, context):
    before = ngram_loss(train, context, Monitor()) if context else 0
    after = [ngram_loss(train, context + each, Monitor()) for each in {*train, "?"}]
    assert sum(math.exp(before - each) for each in after) == pytest.approx(1)


@pytest.mark.parametrize(
    "old", [NAMES[::2], [f"{'山水风月'[n % 4]}{chr(0x4E00 + n) * 9}" for n in range(48)]]
)
def test_lines_that_the_starting_model_has_learned_are_not_held_out(old, shelve):
    runs = Runs(hashes="").extended(Corpus("\n".join(old), unit="line"), Monitor())
    (shelve("base") / "runs.json").write_text(runs.model_dump_json())
    corpus = Corpus("\n".join([*old, *NAMES[1::2]]))
    split = TASK.split(corpus, GenerateSettings(unit="line", start_from="base"), Monitor())
    assert not {*split.validation.text.split(), *split.test.text.split()} & {*old}
    assert {*old} < {*split.train.text.split()}


def test_punctuation_is_discouraged_only_past_a_few_marks_in_a_row():
    pieces = ["a", ",", " *", " b"]
    guard, penalties = RepetitionPenalty(1, pieces), []
    for token in (0, 1, 2, 1, 1, 3):
        guard.record(token, pieces[token])
        penalties.append(guard.apply(np.zeros(4)).tolist())
    assert penalties == [[0, -nats, -nats, 0] for nats in (0, 0, 0, 2, 4, 0)]


def assert_equal_graphs(served, network):
    tokens = np.random.default_rng(0).integers(4, 12, (3, WINDOW + 1), np.int32)
    inputs, targets = tokens[:, :-1], tokens[:, 1:]

    def outputs(graphs):
        scores, *state = graphs["score"](inputs, targets, *graphs["start"](inputs))
        first_row = (each[:1] for each in state)
        return scores, *graphs["step"](tokens[0, -1:], np.ones(1, np.int32), *first_row)

    for exported, defined in zip(outputs(served), outputs(network.graphs()), strict=True):
        np.testing.assert_allclose(exported, defined, atol=1e-3)


def test_the_shipped_graphs_equal_the_keras_network(monitor):
    model = store.find("shakespeare")
    network = TASK.network_of(model)
    network.load_state_dict(model.weights())
    assert_equal_graphs(open_graphs(model, TASK.network_of, monitor), network)


@pytest.mark.parametrize("architecture", ["gru", "rnn", "bidirectional-lstm", "transformer"])
def test_exported_graphs_equal_the_keras_network(architecture, tiny, tmp_path):
    given = tiny("generate", architecture=architecture, width=64, context=4, memory=6, layers=2)
    settings = resolve(Corpus("a" * 300), GenerateSettings(**given))
    network = LanguageNetwork(ResolvedSettings.of(settings), 12)
    export_graphs(network, tmp_path)
    weights, served = network.state_dict(), {}
    for file in tmp_path.glob("*.onnx"):
        names = file.with_suffix(".txt").read_text().split()
        served[file.stem] = Session(file, {name: weights[name] for name in names})
    assert_equal_graphs(served, network)


def test_the_command_imports_no_training_library():
    code = (
        "import sys; from seqstudio.__main__ import main; main(['generate', 'O', '--length=3']);"
        "sys.exit(' '.join({'tensorflow', 'keras', 'pandas', 'scipy'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr, done.stdout[0]) == (0, "", "O")


def test_the_starter_is_not_scored_on_its_own_opening(write, monitor):
    opening = (
        "First Citizen:\nBefore we proceed any further, hear me speak.\n\nAll:\nSpeak, speak.\n\n"
        "First Citizen:\nYou are all resolved rather to die than to famish?\n\n"
        "All:\nResolved. resolved.\n\n"
        "First Citizen:\nFirst, you know Caius Marcius is chief enemy to the people.\n"
    )
    with pytest.raises(UserError, match="has seen all of this data"):
        evaluation.evaluate("shakespeare", [write("a.txt", opening)], {}, monitor)
    mixed = write("b.txt", opening + prose(20))
    scores = evaluation.evaluate("shakespeare", [mixed], {}, monitor).scores
    assert scores["characters"] == pytest.approx(len(prose(20)), abs=80)
    assert "has seen 1 of these" in notices(monitor)


def test_a_text_pasted_twice_gets_a_fair_test_score(write, tiny, monitor):
    file = write("twice.txt", prose(120) * 2)
    card = trained([file], monitor=monitor, **tiny("generate", steps=5)).card
    assert "repeat earlier text" in notices(monitor)
    assert card.scores["characters"] == pytest.approx(len(prose(120)) / 10, rel=0.1)
    again = evaluation.evaluate("m", [file], {}, monitor, held_out=True).scores
    assert again["perplexity"] == pytest.approx(card.scores["perplexity"], rel=1e-4)


@pytest.mark.parametrize("most_runs", [250_000, 2000])
def test_repeats_are_found_in_a_corpus_whose_ids_are_sampled_too(most_runs, monkeypatch, monitor):
    monkeypatch.setattr(copies, "_MOST_RUNS", most_runs)
    text = prose(1000)
    corpus = Corpus(text + text.upper())
    assert len(corpus_ids(corpus, monitor).ids) < 1.2 * most_runs
    split = TASK.split(corpus, GenerateSettings(unit="text"), monitor)
    assert len(split.test.text) > len(text) / 12
    assert split.test.text in text
    runs = Runs(hashes="").extended(split.train, monitor)
    assert np.mean(runs.mostly_copied(text.splitlines()[:500])) > 0.85


def test_a_repeated_passage_leaves_the_split_alone_and_is_not_scored(monitor):
    text, settings = prose(300) + prose(12), GenerateSettings(unit="text")
    split = TASK.split(Corpus(text), settings, monitor)
    assert split.train.text + split.validation.text + split.test.text == text
    test = leakage.remove_leaks(TASK, split, settings, monitor).split.test
    assert sum(line in test.text for line in prose(12).splitlines()) <= 3
    assert "The test part leaves out" in notices(monitor)


def test_each_block_of_a_large_corpus_is_recognised_at_any_stride(monitor):
    def ids(seeds, stride):
        blocks = Corpus.of([prose(3, seed) for seed in seeds])
        return corpus_ids(replace(blocks, unit="block", id_stride=stride), monitor)

    known = ids(range(100), 5).ids
    for stride in (5, 40):
        assert ids(range(100), stride).among(known).all()
        assert not ids(range(100, 200), stride).among(known).any()


def test_formulaic_text_is_not_taken_for_a_repeat(monitor):
    text, settings = "".join(verses(300)), GenerateSettings(unit="text")
    split = TASK.split(Corpus(text), settings, monitor)
    assert text.endswith(leakage.remove_leaks(TASK, split, settings, monitor).split.test.text[-50:])
    assert split.train.text + split.validation.text + split.test.text == text


def test_a_model_of_lines_that_was_stored_without_ids_knows_its_lines(shelve, monitor):
    runs = Runs(hashes="").extended(Corpus("\n".join(NAMES[:40]), unit="line"), monitor)
    (shelve("old") / "runs.json").write_text(runs.model_dump_json())
    known = leakage.seen_by(store.find("old"), monitor)
    seen = corpus_ids(Corpus("\n".join(NAMES), unit="line"), monitor).among(known)
    assert np.flatnonzero(seen).tolist() == list(range(40))
