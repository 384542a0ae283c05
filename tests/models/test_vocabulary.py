import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.jobs import Monitor
from seqstudio.models.vocabulary import END, Vocabulary, passages

CORPUS = "The cat's <end> Grüße, 12 猫!\n\tThe  cat. " * 5


@pytest.fixture(scope="module", params=["character", "word", "subword"])
def vocabulary(request):
    return Vocabulary.from_json(Vocabulary.fit([CORPUS], request.param, 100, Monitor()).to_json())


@given(st.lists(st.sampled_from([*sorted(set(CORPUS)), "<end>", " cat"])).map("".join))
def test_text_comes_back_exactly_and_is_never_a_marker(vocabulary, text):
    tokens = vocabulary.encode(text)
    assert vocabulary.decode(tokens) == text
    assert all(token > END for token in tokens)


def test_a_large_set_of_pairs_teaches_both_languages(monkeypatch):
    monkeypatch.setattr("seqstudio.models.vocabulary._SAMPLE_CHARACTERS", 700)
    pieces = Vocabulary.fit([" warum", " why"] * 100, "subword", 100, Monitor()).pieces
    assert {" warum", " why"} <= set(pieces)


def test_common_words_are_one_token_and_rare_ones_are_spelled():
    words = Vocabulary.fit([CORPUS], "word", 100, Monitor())
    assert (len(words.encode(" cat")), len(words.encode(" tac"))) == (1, 4)
    assert words.unseen("cat Ω") == ["Ω"]


@given(st.lists(st.sampled_from(["word ", "\n", "x" * 700]), max_size=200).map("".join))
def test_passages_lose_nothing(text):
    assert "".join(passages(text)) == text
