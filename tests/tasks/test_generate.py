import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Notice
from seqstudio.data.corpus import Corpus
from seqstudio.models import store
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.generate import ngram, sizing, units
from seqstudio.tasks.generate.copies import hash_runs
from seqstudio.tasks.generate.network import LanguageNetwork
from seqstudio.tasks.generate.repeats import RepeatGuard
from seqstudio.tasks.generate.settings import GenerateRequest, GenerateSettings, Plan
from seqstudio.tasks.generate.streams import Stream
from seqstudio.tasks.generate.writer import Writer
from seqstudio.training import evaluation
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train

TASK = get_task("generate")
NAMES = sorted(a + b + c for a in "BDKLMN" for b in ("al", "en", "ir", "os") for c in "aeio")
VERSE = "The {} is out upon the {} tonight,\nAnd all my {} is gone with the light.\n"
WORDS = ["moon", "sea", "gold", "wind", "hill", "rain", "fire", "song"]


def trained(paths, name="m", monitor=None, **settings):
    return train(TASK, paths, name, Recipe("generate", settings), monitor or Monitor())


def written(name, seed="", **more):
    request = GenerateRequest(seed=seed, random_seed=0, **more)
    return open_model(name, get_task("generate"), Monitor()).predict(request, Monitor())


def verses(count):
    choose = random.Random(0)
    return [VERSE.format(*choose.sample(WORDS, 3)) for _ in range(count)]


@pytest.mark.parametrize("architecture", ["lstm", "bidirectional-lstm", "transformer"])
def test_scoring_in_windows_equals_writing_token_by_token(architecture, tiny):
    """So no position sees a later one, and the chances that are scored add up to one."""
    given = tiny("generate", architecture=architecture, context=4, memory=6, layers=1)
    plan = Plan.of(sizing.settled(Corpus("a" * 300), GenerateSettings(**given)))
    network, stream = LanguageNetwork(plan, 9), Stream([[4, 5, 6, 4, 5, 7, 4, 5, 6, 8, 4]])
    whole, state = 0.0, network.zeros(1)
    for batch in stream.scored(4, 4):
        _, loss, _, state = network.compute_loss(batch, state, training=False)
        whole += float(loss)
    stepped, state = 0.0, network.zeros(1)
    for before, token in zip([4, *stream.tokens], stream.tokens, strict=False):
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
    assert text.startswith("the cat sat on the mat,\nthe dog ran in the fog.")


def test_a_sorted_list_is_learned_a_line_at_a_time(write):
    card = trained([write("names.txt", "\r\n".join(NAMES))], steps=150, width=24).card
    assert (card.settings["unit"], card.settings["tokens"]) == ("line", "character")
    assert card.scores["loss_per_character"] < 1.2
    assert written("m", "K") in NAMES
    names = written("m", examples=5).split("\n")
    assert len(names) == 5
    assert sum(name in NAMES for name in names) >= 4
    model = open_model("m", get_task("generate"), Monitor())
    assert len(model.inspect("\n".join([*NAMES[:20], "Zed"]), False, Monitor()).copied) > 10


def test_training_goes_on_from_a_model_with_new_characters(write, monitor):
    before = store.find("shakespeare").weights()
    file = write("new.txt", "".join(verses(60)).replace("moon", "möon€"))
    card = trained([file], start_from="Shakespeare", steps=12, batch_size=2).card
    model = open_model("m", get_task("generate"), monitor)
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
    model = open_model("m", get_task("generate"), monitor)
    assert not hasattr(model, "course")
    seed = "The moon is out upon the sea tonight,\nAnd all my gold is gone with"
    assert model.options(seed, 3, monitor)[0].text == " the"
    insight = model.inspect(files[0].read_text(), True, monitor)
    assert insight.copied or insight.tokens[-3].probability > 0.1
    assert written("m", seed, length=1, temperature=0) == seed + " the"


@pytest.mark.parametrize(
    ("text", "advised"),
    [("".join(verses(7)), True), ("Der Mond ist aufgegangen, es ist spät.\n" * 14, False)],
)
def test_fine_tuning_is_suggested_for_a_little_english(text, advised):
    corpus = Corpus(text)
    assert bool(TASK.suggestion(corpus, sizing.settled(corpus, GenerateSettings()))) == advised


def test_fourteen_lines_train_with_the_defaults(write, monitor):
    card = trained([write("sonnet.txt", "".join(verses(7)))], monitor=monitor).card
    assert card.scores["loss_per_character"] < math.log(20)
    assert card.scores["ngram_perplexity"] > 1
    assert any("architecture=smollm2" in notice.text for notice in monitor.of(Notice))


def test_larger_texts_and_longer_runs_get_larger_networks():
    text = "".join(verses(200))
    sizes = [
        sizing.settled(Corpus(text * times), GenerateSettings(minutes=minutes))
        for times, minutes in ((1, 30), (100, 1), (100, 30))
    ]
    assert [each.tokens for each in sizes] == ["character", "subword", "subword"]
    assert sizes[0].width < sizes[1].width < sizes[2].width
    assert sizing.settled(Corpus(text), sizes[2]) == sizes[2]


@given(
    st.lists(st.text("ab \n", min_size=1, max_size=30), min_size=30, max_size=60),
    st.sampled_from(["line", "block", "file"]),
)
def test_examples_are_split_whole_and_copies_stay_together(documents, unit):
    corpus = Corpus.of([*documents, *(f"{number} {'x' * 40}" for number in range(5))])
    split = units.split_corpus(corpus, GenerateSettings(unit=unit))
    parts = [units.examples_in(part, unit) for part in vars(split).values()]
    assert sum(map(Counter, parts), Counter()) == Counter(units.examples_in(corpus, unit))
    assert sum(len(set(part)) for part in parts) == len(set().union(*parts))
    assert not any(units.ENDINGS[unit] in example for part in parts for example in part)


@given(st.lists(st.text("ab\n", max_size=4)), st.integers(1, 3))
def test_where_an_example_ends_does_not_depend_on_the_pieces(pieces, count):
    def apply(pieces):
        class Fixed(Writer):
            unit, evaluate = "block", None

            def pieces(self, request, monitor):
                yield from pieces

        return Fixed().predict(GenerateRequest(examples=count), Monitor())

    text = apply(pieces)
    assert text == apply("".join(pieces))
    assert "".join(pieces).startswith(text)
    assert len([block for block in text.split("\n\n") if block.strip()]) <= count


@given(st.text("abc", min_size=1, max_size=40), st.text("abc", max_size=8))
def test_the_ngram_chances_of_the_next_character_add_up_to_one(train, context):
    before = ngram.ngram_nats(train, context, Monitor()) if context else 0
    after = [ngram.ngram_nats(train, context + each, Monitor()) for each in {*train, "?"}]
    assert sum(math.exp(before - each) for each in after) == pytest.approx(1)


@pytest.mark.parametrize(
    "old", [NAMES[::2], [f"{'山水风月'[n % 4]}{chr(0x4E00 + n) * 9}" for n in range(48)]]
)
def test_lines_that_the_starting_model_has_learned_are_not_held_out(old, shelve):
    (shelve("base") / "runs.json").write_text(hash_runs("\n".join(old), Monitor(), by_line=True))
    corpus = Corpus("\n".join([*old, *NAMES[1::2]]))
    split = TASK.split(corpus, GenerateSettings(unit="line", start_from="base"), Monitor())
    assert not {*split.validation.text.split(), *split.test.text.split()} & {*old}
    assert {*old} < {*split.train.text.split()}


def test_punctuation_is_discouraged_only_past_a_few_marks_in_a_row():
    pieces = ["a", ",", " *", " b"]
    guard, penalties = RepeatGuard(1, pieces), []
    for token in (0, 1, 2, 1, 1, 3):
        guard.note(token, pieces[token])
        penalties.append(guard.discourage(np.zeros(4)).tolist())
    assert penalties == [[0, -nats, -nats, 0] for nats in (0, 0, 0, 2, 4, 0)]
