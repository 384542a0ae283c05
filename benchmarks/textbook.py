"""What a user would otherwise paste from a Keras tutorial.

Unless a benchmark trains them the weights are random, which changes the output and not the time.
"""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
from keras import layers


def word_model(vocabulary: int) -> keras.Model:
    """For windows of 50 words, with one target each."""
    model = keras.Sequential(
        [
            keras.Input((50,), dtype="int32"),
            layers.Embedding(vocabulary, 50),
            layers.LSTM(100, return_sequences=True),
            layers.LSTM(100),
            layers.Dense(100, "relu"),
            layers.Dense(vocabulary, "softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy")
    return model


def generator(vocabulary: int, window: int = 50) -> Callable[[int], object]:
    """`predict` on the whole window, for every token."""
    model = word_model(vocabulary)

    def generate(length: int) -> list[int]:
        tokens = [1] * window
        for _ in range(length):
            tokens.append(int(model.predict(np.array([tokens[-window:]]), verbose=0).argmax()))
        return tokens

    return generate


def captioner(vocabulary: int = 7579, longest: int = 34) -> Callable[[Path, int], object]:
    """VGG16's fc2 merged with an LSTM 256. Greedy, with one `predict` a word."""
    vgg = keras.applications.VGG16(weights=None)
    encoder = keras.Model(vgg.input, vgg.layers[-2].output)
    photo, words = keras.Input((4096,)), keras.Input((longest,))
    read = layers.LSTM(256)(layers.Embedding(vocabulary, 256, mask_zero=True)(words))
    merged = layers.Dense(256, "relu")(layers.Dense(256, "relu")(photo) + read)
    decoder = keras.Model([photo, words], layers.Dense(vocabulary, "softmax")(merged))

    def caption(path: Path, length: int) -> list[int]:
        pixels = keras.utils.img_to_array(keras.utils.load_img(path, target_size=(224, 224)))
        features, tokens = encoder.predict(pixels[None], verbose=0), [1]
        for _ in range(length):
            so_far = keras.utils.pad_sequences([tokens], longest)
            tokens.append(int(decoder.predict([features, so_far], verbose=0).argmax()))
        return tokens

    return caption


def translator(vocabulary: int = 6000, length: int = 12) -> Callable[[int], object]:
    """An LSTM encoder, RepeatVector and an LSTM decoder, with one `predict` a sentence."""
    model = keras.Sequential(
        [
            layers.Embedding(vocabulary, 256),
            layers.LSTM(256),
            layers.RepeatVector(length),
            layers.LSTM(256, return_sequences=True),
            layers.Dense(vocabulary, "softmax"),
        ]
    )
    source = np.ones((1, length), np.int32)
    return lambda sentences: [model.predict(source, verbose=0).argmax(-1) for _ in range(sentences)]
