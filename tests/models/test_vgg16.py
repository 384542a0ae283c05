import pytest

from seqstudio.data.images import read_photo
from seqstudio.models.pinned import VGG16
from seqstudio.models.vgg16 import Vgg16, to_pixels
from seqstudio.tasks.caption.sample import sample_photo

# timm's five likeliest ImageNet classes for each photo, from benchmarks/vgg_reference.py.
REFERENCE = {
    "china.jpg": {442: 0.71486, 698: 0.16263, 663: 0.03975, 449: 0.03467, 975: 0.01382},
    "flower.jpg": {985: 0.5958, 947: 0.21674, 996: 0.08395, 991: 0.03835, 108: 0.02986},
}


def test_the_real_weights_give_the_reference_probabilities(vgg_weights, monitor):
    network = Vgg16(VGG16, monitor)
    pixels = [to_pixels(read_photo(sample_photo().with_name(name), 224)) for name in REFERENCE]
    together = network.features(pixels, monitor)
    for probs, expected in zip(network.class_probs(together), REFERENCE.values(), strict=True):
        assert {index: probs[index] for index in expected} == pytest.approx(expected, abs=1e-3)
    assert network.features(pixels[1:], monitor)[0] == pytest.approx(together[1], abs=1e-3)
