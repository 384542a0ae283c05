import numpy as np
import pytest

from seqstudio.core.jobs import Cancelled, Phase
from seqstudio.data.images import read_photo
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


def test_the_real_weights_give_the_reference_captions(smolvlm_weights, monitor):
    network = SmolVlm(SMOLVLM, monitor)
    for name, expected in REFERENCE.items():
        photo = read_photo(sample_photo().with_name(name), SIDE)
        assert list(network.answers(photo, QUESTION, monitor))[-1] == expected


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
