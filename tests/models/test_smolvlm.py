from difflib import SequenceMatcher

import numpy as np
import pytest

from seqstudio.core.jobs import Cancelled, Phase
from seqstudio.data.images import read_photo
from seqstudio.models import smolvlm
from seqstudio.models.onnx import Session
from seqstudio.models.onnx_builder import GraphBuilder
from seqstudio.models.pinned import SMOLVLM
from seqstudio.models.smolvlm import SIDE, SmolVlm, _linear
from seqstudio.tasks.caption.sample import sample_photo

# What `transformers` writes, from benchmarks/smolvlm_reference.py.
QUESTION = "Write a short one-sentence caption for this photo."
REFERENCE = {
    "china.jpg": "A building with a pagoda in the background.",
    "flower.jpg": "A flower with many petals is in the foreground.",
}


def captions(monitor):
    network = SmolVlm(SMOLVLM, monitor)
    photos = {name: read_photo(sample_photo().with_name(name), SIDE) for name in REFERENCE}
    return {name: [*network.answers(each, QUESTION, monitor)][-1] for name, each in photos.items()}


def test_in_float32_the_graphs_give_the_reference_captions(smolvlm_weights, monitor, monkeypatch):
    def unrounded(graph, inputs, matrix, bias=None):
        product = graph.op("MatMul", inputs, matrix.astype(np.float32).T)
        return product if bias is None else graph.op("Add", product, bias)

    monkeypatch.setattr(smolvlm, "_linear", unrounded)
    assert captions(monitor) == REFERENCE


def test_in_8_bits_they_give_nearly_the_same_words(smolvlm_weights, monitor):
    for name, caption in captions(monitor).items():
        assert SequenceMatcher(a=caption.split(), b=REFERENCE[name].split()).ratio() > 0.7


def test_a_stopped_conversion_leaves_nothing(smolvlm_weights, recorder, home):
    monitor = recorder(lambda monitor, event: isinstance(event, Phase) and monitor.stop())
    with pytest.raises(Cancelled):
        SmolVlm(SMOLVLM, monitor)
    assert not list(home.glob("cache/smolvlm/*"))


@pytest.mark.parametrize("rows", [1, 11])
def test_the_largest_8_bit_products_do_not_saturate(rows, tmp_path):
    # Without VNNI, a plain product of bytes would overflow on these.
    matrix = np.random.default_rng(0).choice(np.float32([-1, 1]), (40, 768))
    graph = GraphBuilder(file := tmp_path / "linear.onnx")
    graph.save([_linear(graph, graph.input(np.float32, rows, 768), matrix)])
    [found] = Session(file)(matrix[:rows])
    np.testing.assert_allclose(found, matrix[:rows] @ matrix.T, atol=0.01)
