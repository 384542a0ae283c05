from seqstudio.data.images import read_photo
from seqstudio.models.smolvlm import SIDE, to_pixels
from seqstudio.tasks.caption.general import NETWORK
from seqstudio.tasks.caption.sample import sample_photo

# What `transformers` writes, from benchmarks/smolvlm_reference.py.
QUESTION = "Write a short one-sentence caption for this photo."
REFERENCE = {
    "china.jpg": "A building with a pagoda in the background.",
    "flower.jpg": "A flower with many petals is in the foreground.",
}


def test_the_real_weights_give_the_reference_captions(smolvlm_weights, monitor):
    network = NETWORK.get(monitor)
    for name, expected in REFERENCE.items():
        seen = network.look(to_pixels(read_photo(sample_photo().with_name(name), SIDE)), monitor)
        assert list(network.answers(seen, QUESTION, monitor))[-1] == expected
