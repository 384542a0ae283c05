"""What pretrained translators read, the repairs to what they write, and their language tokens."""

import io

import pytest
import sentencepiece
from hypothesis import given, settings
from hypothesis import strategies as st

from seqstudio.models.letter_repair import fill_gaps_from_source, standardise_spelling
from seqstudio.models.subwords import GAP, MosesTokenizer, SentencePieceTokenizer, respell
from seqstudio.tasks.translate.importers.language_tokens import language_tokens

THAI, PERSIAN, CHINESE = "ฉันทำงานและดื่มน้ำ", "من می\u200cخواهم آب بخورم", "你好，是吗？好！"


@pytest.fixture(scope="module")
def tokenizer():
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([THAI, PERSIAN, CHINESE, "かき и cafe 102."]),
        model_writer=file,
        model_type="char",
        character_coverage=1.0,
        minloglevel=2,
    )
    return SentencePieceTokenizer(file.getvalue())


@pytest.mark.parametrize(("text", "language"), [(THAI, "th"), (PERSIAN, "fa"), (CHINESE, "zh")])
def test_what_sentencepiece_normalises_is_read_as_in_training(tokenizer, text, language):
    assert all(map(tokenizer.knows, text))
    assert tokenizer.can_spell(text)
    written = standardise_spelling(tokenizer.decode(tokenizer.encode(text)), language, "")
    assert written == text.replace("\u200c", " ")


def test_only_spellings_that_keep_the_meaning_are_used(tokenizer):
    assert respell("Café。 يـ\u200f", tokenizer.knows).startswith("cafe. ی")
    assert respell("10² が й", tokenizer.knows) == "10² が й"
    assert not tokenizer.knows("²")


def test_moses_escapes_splits_and_joins_as_argos_does():
    vocabulary = ["&quot;", "&apos;s", "It", "lo@@", "w", "low", "e@@", "r", ",", "@-@", "!"]
    codes = "#version: 0.2\nl o\nlo w</w>\nI t</w>\ne r</w>\n"
    for token in ("&quot;", "&apos;s", "@-@"):
        codes += "".join(f"{token[:n]} {token[n]}\n" for n in range(1, len(token) - 1))
        codes += f"{token[:-1]} {token[-1]}</w>\n"
    moses = MosesTokenizer(codes.encode(), [*vocabulary, "w@@"], "en")
    tokens = moses.encode("“It’s low，low-lower！”")
    assert " ".join(tokens) == "&quot; It &apos;s low , low @-@ lo@@ w@@ e@@ r ! &quot;"
    assert moses.decode(tokens) == '"It\'s low, low-lower!"'
    assert moses.decode(["lo@@", "<unk>", "lo@@"]) == f"lo{GAP} lo"
    assert not moses.knows("z")


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("Hier wohnt Dvořák.", "Dvo_k lives here.", "Dvořák lives here."),
        ("Hier wohnt Øyvind mit uns.", "_ lives with us.", "Øyvind lives with us."),
        ("Ich sah Øyvind und Åse hier.", "I saw _ and _se.", "I saw _ and Åse."),
        ("Ich sah Øyvind und Åse hier.", "I saw _.", "I saw _."),
        ("Ich sah ein Tier.", "I saw a __.", "I saw a _."),
        ("Привет", "_ there", "_ there"),
    ],
)
def test_a_gap_takes_the_sources_word_only_where_that_is_plain(source, written, expected):
    filled = fill_gaps_from_source(written.replace("_", GAP), source, str.isascii)
    assert filled == expected.replace("_", GAP)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.text("abØñ ,*"), st.text(f"abØ .*({GAP}"))
def test_filling_gaps_invents_no_letter(source, written):
    assert set(fill_gaps_from_source(written, source, str.isascii)) <= set(source + written)


@pytest.mark.parametrize(
    ("tags", "typed", "expected"),
    [
        ("srp_Latn hrv", "sr", "srp_Latn"),
        ("srp_Latn srp_Cyrl hbs", "Serbian", "srp_Latn srp_Cyrl"),
        ("srp_Latn srp_Cyrl", "sr_cyrl", "srp_Cyrl"),
        ("srp_Cyrl", "sr-Latn", ""),
        ("ara ara_Latn arq", "ar", "ara"),
        ("cmn cmn_Hans cmn_Hant yue", "zho", "cmn_Hans"),
        ("cmn_Hans cmn_Hant", "zh-TW", "cmn_Hant"),
        ("por pob", "pt", "por"),
        ("por pob", "pt-BR", "pob"),
        ("pt pt_BR pt_PT", "pt-PT", "pt_PT"),
        ("fr_CA fr_BE", "French", "fr_CA fr_BE"),
        ("de fr", "de-AT", "de"),
        ("swh_Latn kaz_Cyrl", "Swahili", "swh_Latn"),
        ("swh_Latn kaz_Cyrl", "Kazakh", "kaz_Cyrl"),
    ],
)
def test_a_language_picks_its_tokens_by_script_and_region(tags, typed, expected):
    tokens = language_tokens(["</s>", *(f">>{tag}<<" for tag in tags.split())])
    assert tokens.fitting(typed) == expected.split()
