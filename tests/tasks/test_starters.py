"""The shipped models, as a new user meets them."""

import re
import socket
from pathlib import Path

import pytest

from seqstudio.core.jobs import Notice, Partial
from seqstudio.models import store
from seqstudio.models.registry import get_task, open_model
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.tasks.translate.settings import TranslateRequest
from seqstudio.training.recipes import read_recipe

RECIPES = Path(__file__).parents[2] / "recipes"


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It used the network."))


@pytest.fixture
def generate(monitor):
    model = open_model("shakespeare", get_task("generate"), monitor)
    return lambda seed, **more: model.predict(GenerateRequest(seed=seed, **more), monitor)


@pytest.fixture
def translate(monitor):
    model = open_model("tatoeba-de-en", get_task("translate"), monitor)
    return lambda text: model.predict(TranslateRequest(text=text), monitor)


@pytest.mark.parametrize("name", ["shakespeare", "vgg16-flickr8k", "tatoeba-de-en", "sentiment"])
def test_each_has_a_full_card_that_matches_its_recipe(name):
    model = store.find(name)
    card = model.card()
    recipe, task = read_recipe(RECIPES / f"{name}.toml", card.task), get_task(card.task)
    assert card.about == recipe.about
    assert all(card.about.model_dump().values())
    assert recipe.settings.items() <= card.settings.items()
    assert task.describe_scores(card.scores)
    assert model.size < 15e6


def test_shakespeare_streams_english_and_repeats_for_a_random_seed(generate, monitor):
    text = generate("ROMEO:", length=600, random_seed=1)
    assert text == "ROMEO:" + "".join(piece.value for piece in monitor.of(Partial))
    assert len(monitor.of(Partial)) == 600
    assert (
        len({"the", "and", "to", "of", "my", "you", "i"} & set(re.findall(r"\w+", text.lower())))
        >= 5
    )
    words = re.findall(r"\w+", text.lower())
    assert len({tuple(words[at : at + 4]) for at in range(len(words))}) > 0.97 * len(words)
    speakers = re.findall(r"\n\n(.+):\n", text)
    assert sum(map(str.__eq__, speakers, speakers[1:])) < len(speakers) / 3
    assert text == generate("ROMEO:", length=600, random_seed=1)
    assert text != generate("ROMEO:", length=600, random_seed=2)


def test_greedy_text_loops_only_if_allowed_and_a_stop_string_ends_it(generate):
    def distinct_share(**more):
        text = generate("ROMEO:", length=700, temperature=0, **more)
        return len({text[at : at + 60] for at in range(640)}) / 640

    assert distinct_share(repetition=0) < 0.6 < 0.9 < distinct_share()
    whole = generate("ROMEO:", length=300, random_seed=2)
    assert generate("ROMEO:", length=300, random_seed=2, stop="\\n\\n") == whole.split("\n\n")[0]


def test_a_text_is_shown_with_its_probabilities_and_copied_passages(monitor):
    copied = "Before we proceed any further, hear me speak"
    text = f"😀 Purple cows say: {copied}. Xq"
    insight = open_model("shakespeare", get_task("generate"), monitor).inspect(text, True, monitor)
    assert [text[start:end] for start, end in insight.copied] == [copied]
    shares = {token.start: token.probability for token in insight.tokens}
    assert shares[text.index(" speak")] > 0.01 > shares[text.index("Xq")]


def test_a_seed_may_end_inside_a_word_or_after_a_space(generate):
    assert generate("O my gracious lor", length=1, temperature=0) == "O my gracious lord"
    assert re.fullmatch(r"O my gracious \w+", generate("O my gracious ", length=1, temperature=0))


@pytest.mark.parametrize("seed", ["", "  spaced \n", "long " * 3000, "日本語 😀"])
def test_any_seed_is_kept_as_typed(generate, monitor, seed):
    text = generate(seed, length=20)
    assert (text[: len(seed)], len(monitor.of(Partial))) == (seed, 20)
    assert bool(monitor.of(Notice)) == ("😀" in seed)


@pytest.mark.parametrize(
    ("german", "english"),
    [
        ("Wo ist der Bahnhof?", r"Where('s| is) the (train |railroad )?station\?"),
        ("Meine Schwester hat zwei Katzen.", r"My sister has two cats\."),
        ("Milch", "Milk"),
        ("ICH HABE HUNGER", r"I('M| AM) HUNGRY"),
        ("ich bin müde", r"I('m| am) tired"),
        ("Ich habe 3 Hunde.", r"I( have|'ve got) 3 dogs\."),
        ("Er ist 87 Jahre alt.", r"He('s| is) 87 years old\."),
    ],
)
def test_simple_sentences_are_translated(translate, german, english):
    assert re.fullmatch(english, translate(german))


def test_layout_and_foreign_matter_come_through(translate):
    text = "# Danke!\n\n  - Ich mag Hunde. Sie mag Katzen. 😀\n\t2. Frag a.b@example.org!\n東京\n"
    assert re.fullmatch(
        r"# Thank.*\n\n  - I .*dogs\. She .*cats\. 😀\n\t2\. .*a\.b@example\.org.*\n東京\n",
        translate(text),
    )


def test_no_part_of_a_long_sentence_is_lost(translate):
    clause = "wir haben gestern in der großen Stadt ein neues {} gekauft"
    things = ("Buch", "Auto", "Haus", "Fahrrad", "Hemd")
    assert translate(", und ".join(map(clause.format, things)) + ".").count("bought") == len(things)
