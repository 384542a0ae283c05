import json
from difflib import SequenceMatcher

import numpy as np
import pytest

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Cancelled, Monitor, Phase
from seqstudio.data.images import read_photo
from seqstudio.models import smolvlm_graphs
from seqstudio.models.answers import Prompt
from seqstudio.models.checkpoint import checkpoint_in
from seqstudio.models.onnx import Session
from seqstudio.models.onnx_builder import GraphBuilder
from seqstudio.models.pinned import SMOLVLM_CHECKPOINT
from seqstudio.models.smolvlm import SmolVlm, _overflows
from seqstudio.models.smolvlm_config import MODEL_TYPES
from seqstudio.tasks.caption.sample import sample_photo
from tests.models.tiny_smolvlm import CONFIG, write_checkpoint

# What `transformers` writes, from benchmarks/smolvlm_reference.py.
PROMPT = Prompt("Write a short one-sentence caption for this photo.", 64)
REFERENCE = {
    "china.jpg": "A building with a pagoda in the background.",
    "flower.jpg": "A flower with many petals is in the foreground.",
}
TINY_PROMPT, TINY_TEXT = Prompt("What?", 8), "U-Uy>y>y"
TINY_PROBABILITIES = [0.0771, 0.1107, 0.4031, 0.1164, 0.163, 0.2346, 0.0998, 0.2379]


def encoded(network, names=tuple(REFERENCE)):
    photos = [read_photo(sample_photo().with_name(name), network.side) for name in names]
    return network.encode(photos, Monitor())


def answers(checkpoint, prompt):
    network = SmolVlm(checkpoint, Monitor())
    return network.answer(encoded(network), prompt, lambda *_: False, Monitor())


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "tiny")


@pytest.fixture
def in_float32(monkeypatch):
    def linear(graph, inputs, matrix):
        return graph.op("MatMul", inputs, matrix.astype(np.float32).T)

    def with_biases(graph, inputs, *layers, **_):
        return [graph.op("Add", linear(graph, inputs, matrix), bias) for matrix, bias in layers]

    monkeypatch.setattr(smolvlm_graphs, "_linear", linear)
    monkeypatch.setattr(smolvlm_graphs, "_rotated_linear", with_biases)


def test_in_float32_the_graphs_give_the_reference_captions(smolvlm_weights, in_float32):
    assert [each.text for each in answers(SMOLVLM_CHECKPOINT, PROMPT)] == [*REFERENCE.values()]


def test_in_8_bits_they_give_nearly_the_same_words(smolvlm_weights):
    for answer, text in zip(answers(SMOLVLM_CHECKPOINT, PROMPT), REFERENCE.values(), strict=True):
        assert SequenceMatcher(a=answer.text.split(), b=text.split()).ratio() > 0.7


def test_in_float32_another_shape_gives_the_reference_probabilities(folder, in_float32):
    answer = answers(checkpoint_in(folder, MODEL_TYPES), TINY_PROMPT)[0]
    assert answer.text == TINY_TEXT
    assert [p for _, p in answer.tokens] == pytest.approx(TINY_PROBABILITIES, abs=1e-3)


def test_in_8_bits_it_gives_nearly_the_same(folder):
    answer = answers(checkpoint_in(folder, MODEL_TYPES), TINY_PROMPT)[0]
    assert [p for _, p in answer.tokens[:3]] == pytest.approx(TINY_PROBABILITIES[:3], rel=0.15)


def test_an_answer_does_not_depend_on_its_batch(folder, monitor):
    network = SmolVlm(checkpoint_in(folder, MODEL_TYPES), monitor)
    photos, lengths = encoded(network, [*REFERENCE, "china.jpg"]), (2, 8, 5)
    together = network.answer(
        photos, TINY_PROMPT, lambda row, answer: len(answer.tokens) == lengths[row], monitor
    )
    for photo, length, answer in zip(photos, lengths, together, strict=True):
        [alone] = network.answer([photo], Prompt("What?", length), lambda *_: False, monitor)
        assert answer.text == alone.text
        np.testing.assert_allclose(answer.tokens, alone.tokens, atol=0.01)


@pytest.mark.parametrize(
    ("part", "change", "said"),
    [
        (None, {"model_type": "paligemma"}, "of the type “paligemma”"),
        (None, {"quantization_config": {"bits": 4}}, "quantised"),
        (None, {"scale_factor": 4}, "heads or tiles"),
        ("text_config", {"model_type": "qwen2"}, "text_config.model_type is qwen2"),
        ("text_config", {"rope_scaling": {"rope_type": "llama3"}}, "rope_type is llama3"),
        ("text_config", {"num_key_value_heads": 4}, "k_proj.weight does not fit"),
        ("text_config", {"num_hidden_layers": 1}, "more layers"),
        ("text_config", {"vocab_size": 10}, "its tokenizer"),
        ("vision_config", {"num_hidden_layers": 3}, "its weights lack"),
        ("vision_config", {"hidden_act": "relu"}, "hidden_act is relu"),
    ],
)
def test_an_unsupported_config_is_refused_by_name(folder, monitor, part, change, said):
    config = CONFIG | ({part: CONFIG[part] | change} if part else change)
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=f"“tiny” cannot be used: .*{said}"):
        SmolVlm(checkpoint_in(folder, MODEL_TYPES), monitor)


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("model-00002-of-00003.safetensors", None, "lacks model-00002"),
        ("model-00002-of-00003.safetensors", 20_000, "cut short"),
        ("model-00002-of-00003.safetensors", 0, "cut short"),
        ("model-00002-of-00003.safetensors", "version https://git-lfs.github.com", "git lfs pull"),
        ("model.safetensors.index.json", '{"weight_map": {"a": "../x"}}', "index.json is damaged"),
        ("tokenizer.json", None, "lacks tokenizer.json"),
        ("tokenizer.json", 100, "tokenizer.json is damaged"),
        ("config.json", 100, "config.json is damaged"),
    ],
)
def test_a_missing_or_damaged_file_is_named(folder, monitor, file, content, said):
    whole = (path := folder / file).read_bytes()
    path.unlink()
    if content is not None:
        path.write_bytes(whole[:content] if isinstance(content, int) else content.encode())
    with pytest.raises(UserError, match=said):
        SmolVlm(checkpoint_in(folder, MODEL_TYPES), monitor)


def test_a_stopped_conversion_leaves_nothing(folder, recorder, home):
    monitor = recorder(lambda monitor, event: isinstance(event, Phase) and monitor.stop())
    with pytest.raises(Cancelled):
        SmolVlm(checkpoint_in(folder, MODEL_TYPES), monitor)
    assert not list(home.glob("cache/smolvlm/*"))


@pytest.mark.parametrize("rows", [1, 11])
def test_the_largest_8_bit_products_do_not_saturate(rows, tmp_path):
    # Without VNNI, a plain product of bytes would overflow on these.
    matrix = np.random.default_rng(0).choice(np.float32([-1, 1]), (40, 768))
    turned = (matrix.reshape(-1, 32) @ smolvlm_graphs._ROTATION).reshape(matrix.shape)
    graph = GraphBuilder(file := tmp_path / "linear.onnx")
    plain, rotated = (graph.input(np.float32, 1, rows, 768) for _ in range(2))
    layer = [turned, np.zeros(40, np.float32)]
    outputs = smolvlm_graphs._rotated_linear(graph, rotated, layer)
    graph.save([smolvlm_graphs._linear(graph, plain, matrix), *outputs])
    smolvlm_graphs._build_overflow_test(GraphBuilder(test := tmp_path / "overflow.onnx"))
    found = Session(file, unsigned=_overflows(test))(matrix[None, :rows], turned[None, :rows])
    np.testing.assert_allclose(found[0][0], matrix[:rows] @ matrix.T, atol=0.01)
    np.testing.assert_allclose(found[1][0], matrix[:rows] @ matrix.T, atol=4)
