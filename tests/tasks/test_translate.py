import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.jobs import Monitor
from seqstudio.nn.vocabulary import END, START
from seqstudio.readers.pairs import Pairs
from seqstudio.tasks.registry import get_task
from seqstudio.tasks.translate.carrying import MARKERS, conceal, reveal
from seqstudio.tasks.translate.layout import take_apart
from seqstudio.tasks.translate.network import TranslationNetwork
from seqstudio.tasks.translate.packing import INPUT, SOURCE, TARGET, pack
from seqstudio.tasks.translate.settings import TranslateSettings

FRAGMENTS = ["Das ist gut", ". ", ", ", "\n", "  ", "- ", "\t", "😀", "1. ", "?", "„Ja“", "x" * 30]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_pieces_rejoin_to_the_text_and_all_words_are_translated(text):
    pieces = list(take_apart(text, "de", fits=lambda part: len(part) <= 20))
    assert "".join(piece.text for piece in pieces) == text
    for piece in pieces:
        assert piece.translate == any(map(str.isalpha, piece.text))
        assert not piece.translate or len(piece.text) <= 20


def test_foreign_matter_is_hidden_and_comes_back_even_if_the_model_loses_it():
    def unseen(text):
        return [letter for letter in text if ord(letter) > 255]

    marked, carried = conceal("Am 3.10. zeigt https://a.org/x „東京“.", unseen)
    assert marked == 'Am {}. zeigt {} "{}".'.format(*MARKERS)
    assert (
        reveal("{1} shows {0} {0}{3}.".format(*MARKERS), carried)
        == "https://a.org/x shows 3.10. 東京"
    )


def test_no_sentence_is_on_two_sides_of_the_split(monitor):
    pairs = [
        (f"Satz {i // 2}{'.!'[i % 2]}", f"Sentence {(i + 1) // 2 if i % 4 else -i}")
        for i in range(400)
    ]
    split = get_task("translate").split(Pairs(pairs), TranslateSettings(), monitor)
    sides = [
        {side.strip(".!") for pair in part.pairs for side in pair} for part in vars(split).values()
    ]
    assert sum(map(len, sides)) == len(set().union(*sides))


SENTENCES = st.lists(st.integers(4, 19), min_size=1, max_size=7)


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=30))
def test_packing_keeps_every_token(pairs):
    packed = pack(pairs, 8, Monitor())
    for plane, side in ((SOURCE, 0), (INPUT, 1), (TARGET, 1)):
        tokens = packed[:, plane][packed[:, plane] > END]
        assert sorted(tokens) == sorted(token for pair in pairs for token in pair[side])


def test_cached_decoding_of_each_sentence_matches_training_on_packed_rows(tiny):
    network = TranslationNetwork(TranslateSettings(**tiny("translate", decoder_layers=2)), 20)
    pairs = [([4, 5, 6], [7, 8]), ([9], [10, 11, 12, 13])]
    loss = 0.0
    for source, target in pairs:
        cache = network.begin(np.array([[*source, END, 0, 0]], np.int32))
        for before, after in zip([START, *target], [*target, END], strict=True):
            logits, cache = network.step(np.array([before], np.int32), cache)
            loss += np.logaddexp.reduce(logits[0].numpy()) - float(logits[0, after])
    packed = pack(pairs, 12, Monitor())
    assert len(packed) == 1
    assert float(network.measure((packed,), (), training=False).loss) == pytest.approx(loss, 1e-4)
