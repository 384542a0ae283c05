import numpy as np
import pytest
from keras import ops

from seqstudio.data.images import read_photo
from seqstudio.layers.winograd import Convolution
from seqstudio.models.vgg16 import Vgg16, class_names, to_pixels
from seqstudio.tasks.caption.sample import sample_photo

# timm's five likeliest ImageNet classes for each photo, from benchmarks/vgg_reference.py.
REFERENCE = {
    "china.jpg": {442: 0.71486, 698: 0.16263, 663: 0.03975, 449: 0.03467, 975: 0.01382},
    "flower.jpg": {985: 0.5958, 947: 0.21674, 996: 0.08395, 991: 0.03835, 108: 0.02986},
}


def test_the_real_weights_give_the_reference_probabilities(vgg_weights):
    network = Vgg16(vgg_weights)
    for name, expected in REFERENCE.items():
        pixels = to_pixels(read_photo(sample_photo().with_name(name), 224))
        probabilities = network.probabilities(network.features(pixels))
        assert {index: probabilities[index] for index in expected} == pytest.approx(
            expected, abs=1e-3
        )
    assert class_names()[probabilities.argmax()] == "daisy"


@pytest.mark.parametrize("side", [3, 8, 14])
def test_winograd_gives_the_plain_convolution(side):
    random = np.random.default_rng(side)
    kernel, image = (random.random(shape, np.float32) for shape in ((3, 3, 5, 2), (side, side, 5)))
    expected = ops.conv(image[None], kernel, padding="same")[0].numpy()
    assert Convolution(kernel).run(image).numpy() == pytest.approx(expected, abs=1e-3)
