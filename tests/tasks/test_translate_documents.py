"""The layout of pasted text, and the marks inside its sentences."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.jobs import Cancelled, Monitor
from seqstudio.data.documents.document import Piece
from seqstudio.data.documents.reader import text_document
from seqstudio.tasks.translate.markup import InlineMarkup
from seqstudio.tasks.translate.segments import Translation
from seqstudio.tasks.translate.translator import Translator
from tests.tasks.shouting import Shouter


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


@pytest.mark.parametrize(
    ("sentence", "translation", "phrases", "marked"),
    [
        (
            "Es ist <b>nicht</b> erlaubt.",
            "It is not allowed.",
            ["Not"],
            "It is <b>not</b> allowed.",
        ),
        (
            "Lies [die **neuen** Regeln](a_(1).md) heute.",
            "Today read the new rules.",
            ["The new rules", "New"],
            "Today read [the **new** rules](a_(1).md).",
        ),
        (
            "Der Hund<note/> bellt laut.",
            "Loudly the dog barks.",
            ["Dog"],
            "Loudly the dog<note/> barks.",
        ),
        (
            "Ja,[^1] er bellt[^2].",
            "Yes, he barks loudly.",
            ["Yes", "Barks"],
            "Yes,[^1] he barks loudly[^2].",
        ),
        ("Es misst 5 m<sup>2</sup>.", "It is 5 m2 large.", ["m2"], "It is 5 m<sup>2</sup> large."),
        ("On the 1<sup>st</sup> day.", "Am ersten Tag.", ["1."], "Am ersten Tag."),
        ("**Achtung:** heiß.", "Caution: hot.", ["Caution"], "**Caution:** hot."),
        (
            "Open the <a>settings</a> now.",
            "今すぐ設定を開いてください。",
            ["設定"],
            "今すぐ<a>設定</a>を開いてください。",
        ),
        ("T&uuml;r &amp; *Tor*.", "Door & gate.", ["Gate"], "Door &amp; *gate*."),
        ("[Ja](a) [bitte](b)", "Please", ["Please", "Do"], "[Please](a) [Do](b)"),
    ],
)
def test_marks_follow_their_words(sentence, translation, phrases, marked):
    markup = InlineMarkup(sentence)
    assert not re.search(r"[<*\[;]", markup.plain)
    assert markup.apply(translation, [[phrase] for phrase in phrases]) == marked


@given(
    st.lists(
        st.sampled_from(["one ", "two, ", "<a>three</a> ", "[x *y*](u) ", "<note/>"]), min_size=1
    ),
    st.text("ab ,.", max_size=20),
)
def test_no_link_or_note_is_lost_whatever_the_translation(parts, translation):
    markup = InlineMarkup(sentence := "Go " + "".join(parts).strip())
    marked = markup.apply(translation, [["b"]] * len(markup.phrases))
    for mark in ("<a>", "</a>", "](u)", "<note/>"):
        assert marked.count(mark) == sentence.count(mark)
    assert not re.search("<a>[^/]*<a>", marked.replace("<note/>", ""))


def test_a_model_is_given_the_same_sentence_with_marks_as_without():
    marked, bare = Shouter(), Shouter()
    shout("Read **the** [new rules](a.md)[^1] <i>today</i> :smile: please.", marked)
    shout("Read the new rules today please.", bare)
    assert bare.seen[0] in marked.seen


def test_sentences_that_came_without_spaces_get_them():
    pieces = list(text_document("你好。再见。").pieces("zh"))
    assert "".join(map(Piece.filled, pieces, ["Hello.", "Bye."])) == "Hello. Bye."
    assert "".join(map(Piece.filled, pieces, ["やあ。", "またね。"])) == "やあ。またね。"
