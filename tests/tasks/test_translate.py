"""Training a translator."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqstudio.core.jobs import Monitor
from seqstudio.data.pairs import Pairs
from seqstudio.layers.export import export_graphs
from seqstudio.models.ctranslate import Runtime, TransformerConfig, transformer_spec
from seqstudio.models.onnx import Session
from seqstudio.models.registry import get_task
from seqstudio.models.vocabulary import END, START
from seqstudio.tasks.translate.network import (
    INPUT,
    SOURCE,
    TARGET,
    RecurrentNetwork,
    TransformerNetwork,
)
from seqstudio.tasks.translate.routes import find_route
from seqstudio.tasks.translate.settings import TranslateSettings
from seqstudio.tasks.translate.training import pack
from seqstudio.training.recipes import Recipe
from seqstudio.training.trainer import train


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


PAIRS = [([4, 5, 6], [7, 8]), ([9], [10, 11, 12, 13])]


def test_ctranslate2_scores_each_sentence_as_keras_does_on_packed_rows(tiny, tmp_path):
    settings = TranslateSettings(**tiny("translate", decoder_layers=2))
    network = TransformerNetwork(settings, 20)
    random = np.random.default_rng(0)
    network.load_state_dict(
        {k: v + random.normal(0, 0.1, v.shape) for k, v in network.state_dict().items()}
    )
    config = TransformerConfig(*(getattr(settings, key) for key in TransformerConfig._fields))
    tokens = list(map(str, range(20)))
    spec = transformer_spec(network.state_dict(), config, tokens, start="2", end="3", unknown="1")
    spec.save(str(tmp_path))
    runtime = Runtime(tmp_path, "float32")
    loss = -sum(
        runtime.log_probs(list(map(str, [*source, END])), [list(map(str, target))])[0]
        for source, target in PAIRS
    )
    packed = pack(PAIRS, 12, Monitor())
    assert len(packed) == 1
    assert float(network.compute_loss((packed,), (), training=False).loss) == pytest.approx(
        loss, 1e-4
    )


@pytest.mark.parametrize(
    ("architecture", "reverse"),
    [("attention-lstm", True), ("plain-lstm", True), ("plain-lstm", False)],
)
def test_recurrent_decoding_matches_training_whatever_the_padding(tiny, architecture, reverse):
    values = tiny("translate", architecture=architecture, reverse_source=reverse)
    network = RecurrentNetwork(TranslateSettings(**values), 20)
    source, target = PAIRS[0]
    cache, loss = network.begin(np.array([[*source, END]], np.int32)), 0.0
    for before, after in zip([START, *target], [*target, END], strict=True):
        logits, cache = network.step(np.array([before], np.int32), cache)
        loss += np.logaddexp.reduce(logits[0].numpy()) - float(logits[0, after])
    rows = [*source, END, 0, 0], [START, *target, 0], [*target, END, 0]
    batch = tuple(np.array([row], np.int32) for row in rows)
    assert float(network.compute_loss(batch, (), training=False).loss) == pytest.approx(loss, 1e-4)


@pytest.mark.parametrize("architecture", ["transformer", "attention-gru", "plain-lstm"])
def test_each_architecture_learns_the_phrase_book(tiny, tmp_path, monitor, architecture):
    task = get_task("translate")
    values = tiny(
        "translate", architecture=architecture, steps=400, learning_rate=0.01, warmup_steps=20
    )
    trained = train(task, task.write_sample(tmp_path), "mine", Recipe("translate", values), monitor)
    assert trained.card.scores["bleu"] > 70
    translator = find_route("Spanish", "en", "mine").open(4, {}, monitor)
    sentence = "El médico vende un barco rojo."
    detail = translator.detail(sentence, translator.translate(sentence, monitor), monitor)
    assert detail.alternatives[0].startswith("The doctor sells a")
    assert len(detail.alternatives) > 1
    if architecture == "plain-lstm":
        assert detail.attention is None
    else:
        assert detail.attention.source == sentence.split()
        assert np.sum(detail.attention.weights, axis=1) == pytest.approx(
            [1] * len(detail.attention.target)
        )


def test_dropout_grows_with_how_often_the_data_is_seen(monitor):
    data = Pairs([("Ein Satz.", "A sentence of forty letters, or about so")] * 30_000)

    def dropout(**values):
        return (
            get_task("translate")
            .resolve_settings(data, TranslateSettings(**values), monitor)
            .dropout
        )

    assert dropout(epochs=2) < dropout(epochs=12) < dropout(minutes=45)
    assert dropout(dropout=0) == 0


@pytest.mark.parametrize("architecture", ["attention-lstm", "plain-lstm"])
def test_exported_graphs_equal_keras_on_padded_rows(tiny, tmp_path, architecture):
    values = tiny("translate", architecture=architecture, recurrent_layers=2)
    network = RecurrentNetwork(TranslateSettings(**values), 20)
    export_graphs(network, tmp_path)
    weights, sources = network.state_dict(), np.array([[4, 5, 6, END], [9, END, 0, 0]], np.int32)
    inputs = {
        "begin": [sources],
        "step": [np.array([7, 8], np.int32), *network.graphs()["begin"](sources)],
        "attention_weights": [sources[:1], sources[:1, :3]],
    }
    for name, graph in network.graphs().items():
        names = (tmp_path / f"{name}.txt").read_text().split()
        session = Session(tmp_path / f"{name}.onnx", {key: weights[key] for key in names})
        for ours, theirs in zip(session(*inputs[name]), graph(*inputs[name]), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
