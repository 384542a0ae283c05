"""Layout, markup and the guards round an engine, with an engine that only shouts."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.jobs import Cancelled, Monitor
from seqstudio.data.documents.reader import text_document
from seqstudio.models.translation import TAUGHT_PLACEHOLDERS, Engine, Hypothesis
from seqstudio.tasks.translate.translator import Translation, Translator


class Shouter(Engine):
    source, target, reads_numbers, max_tokens = "en", "de", True, 30
    placeholders = TAUGHT_PLACEHOLDERS

    def __init__(self):
        self.seen = []

    def unseen(self, text):
        return [c for c in dict.fromkeys(text) if ord(c) > 255 and not "\ue000" <= c <= "\ue007"]

    def count_tokens(self, sentence):
        return len(sentence.split())

    def decode(self, sentences, beam, monitor):
        self.seen += sentences
        return [[Hypothesis(sentence.upper(), 0.0)] for sentence in sentences]


def shout(text, engine=None):
    return Translator([engine or Shouter()]).translate(text, Monitor())


def sentences(text):
    return [piece.sentence for piece in text_document(text).pieces("en") if piece.sentence]


FRAGMENTS = [
    *(
        "This is good",
        "and so on until the line is nearly full",
        ". ",
        ", ",
        "?",
        " ",
        "\n",
        "\n\n",
    ),
    *(
        "- ",
        "\t",
        "😀",
        "1. ",
        "# ",
        "> ",
        "|",
        "**",
        "_",
        "[",
        "](u)",
        "<i>",
        "</i>",
        "東京",
        "42",
    ),
    "00:00:01,000 --> 00:00:02,000\n",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)


@given(st.one_of(TEXTS, st.text()))
def test_pieces_rejoin_to_the_text(text):
    assert "".join(piece.text for piece in text_document(text).pieces("en")) == text


@given(TEXTS)
def test_no_word_line_or_foreign_matter_is_lost(text):
    result = shout(text)
    for part in ("this", "full", "\n", "😀", "東京", "42", "-->"):
        assert result.lower().count(part) == text.lower().count(part)


def test_markdown_keeps_its_code_links_and_tables():
    text = (
        "---\ntitle: keep\n---\n# {}\n\n```sh\nkeep this\n```\n\n"
        "> - [x] {} **{}** {} [{}](https://a.org/keep_(it)) `keep`.\n\n"
        "| {} | 12 |\n|---|:-:|\n\n[keep]: https://a.org\n"
    )
    words = "A heading", "Read the", "bold words", "and", "the link", "A cell"
    assert shout(text.format(*words)) == text.format(*map(str.upper, words))


def test_wrapped_sentences_are_joined_and_broken_again_but_lists_of_sentences_are_not():
    wrapped = (
        "  The committee met on a rainy day in the town hall, and the\n"
        "  mayor spoke for an hour. Nobody listened to him, or to the\n  Bishop.\n"
    )
    assert [len(each.split()) for each in sentences(wrapped)] == [18, 8]
    assert shout(wrapped) == wrapped.upper()
    for apart in (
        "A man in a blue shirt is standing on a ladder to clean it\nTwo dogs play in the snow.",
        "a man in a blue shirt is standing on a ladder to clean it\ntwo dogs play in the snow.",
        "Roses are red\nand violets blue.",
    ):
        assert sentences(apart) == apart.split("\n")


def test_subtitles_keep_their_cues_and_sentences_run_across_them():
    text = (
        "1\n00:00:01,000 --> 00:00:02,000\n{{\\an8}}<i>{}</i>\n<i>{}</i>\n\n"
        "2\n00:00:03,000 --> 00:00:04,000\n{}\n\n3\n00:00:05,000 --> 00:00:06,000\n- {}\n- {}\n"
    )
    lines = "I never thought", "that we would", "meet again.", "Hello", "Go away."
    assert sentences(text.format(*lines)) == [" ".join(lines[:3]), *lines[3:]]
    assert shout(text.format(*lines)) == text.format(*map(str.upper, lines))


def test_known_sentences_are_not_translated_again_and_a_stop_keeps_what_came(monitor):
    engine, text = (
        Shouter(),
        "Known. Привет there. " + " ".join(f"Line {i} ends." for i in range(99)),
    )
    chunks = Translator([engine]).stream(
        text_document(text), {"Known.": Translation("Mine.")}, monitor
    )
    first = "".join(segment.text for segment in next(chunks))
    assert re.match(r"Mine\. Привет THERE\. LINE 0", first)
    assert "Known." not in engine.seen
    monitor.stop()
    with pytest.raises(Cancelled):
        next(chunks)


@pytest.mark.parametrize(
    "text",
    [
        "1. ```sh\n   red house\n   ```\n\n{}",
        "{0}\n~~~~~\n\n{0}\n~~~~~\n\n~~~\ncode\n~~~\n",
        "{0}\n\n    for item in items:\n        print(item)\n\n    {0}",
        "+++\ntitle = 'x'\n+++\n<script>\nvar a;\n</script>\n<!-- a\nb -->\n$$\nx\n$$\n{}",
        "{0} `a | b | c` https://a.org/?q=One.Two example.com/help {{{{ a.b }}}} {0} %(n)s my_name",
        "WEBVTT\nLanguage: en\n\nNOTE a\nb\n\nsecond\n00:01.000 --> 00:02.000 align:start\n{}\n",
    ],
    ids=range(6),
)
def test_code_and_structure_are_left_alone(text):
    assert shout(text.format("Some words")) == text.format("SOME WORDS")
