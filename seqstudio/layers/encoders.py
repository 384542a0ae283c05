"""Networks that read a window, to forecast or classify. A new one is a class and a table entry."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import keras
from keras import ops

from seqstudio.layers.network import Block, LayerFactory, Tensor
from seqstudio.layers.recurrent import RecurrentStack

_KERNEL = 3
_HEAD_KERNELS = (3, 7, 13)
_MAX_POOLED_STEPS = 16
_SEGMENTS = 4


class EncoderSettings(Protocol):
    """The settings that shape an encoder."""

    @property
    def width(self) -> int: ...
    @property
    def layers(self) -> int: ...
    @property
    def bidirectional(self) -> bool: ...
    @property
    def dropout(self) -> float: ...
    @property
    def recurrent_dropout(self) -> float: ...


class Encoder(Block):
    """A block that turns (rows, window, channels) into (rows, `size`)."""

    size: int

    def read(self, windows: Tensor, training: bool) -> Tensor:
        raise NotImplementedError


class Dense(Encoder):
    """Dense layers over the flat window. With none, it is the window itself: a linear model."""

    def __init__(
        self,
        factory: LayerFactory,
        settings: EncoderSettings,
        window: int,
        channels: int,
        linear: bool = False,
    ) -> None:
        super().__init__()
        sizes = [window * channels, *[settings.width] * (0 if linear else settings.layers)]
        self.stack = [factory.dense(inputs, settings.width) for inputs in sizes[:-1]]
        self.dropout = factory.dropout(settings.dropout)
        self.size = sizes[-1]

    def read(self, windows: Tensor, training: bool) -> Tensor:
        hidden = _flat(windows)
        for layer in self.stack:
            hidden = self.dropout(ops.relu(layer(hidden)), training=training)
        return hidden


class Convolutions(Block):
    """Causal convolutions, pooled so that the last pool ends with the window."""

    def __init__(
        self,
        factory: LayerFactory,
        settings: EncoderSettings,
        window: int,
        channels: int,
        kernel: int,
    ) -> None:
        super().__init__()
        self.kernel = kernel
        widths = [channels, *[settings.width] * (settings.layers - 1)]
        self.stack = [factory.dense(kernel * inputs, settings.width) for inputs in widths]
        self.pool = max(2, -(-window // _MAX_POOLED_STEPS))
        self.steps = window // self.pool

    def each_step(self, hidden: Tensor) -> Tensor:
        length = hidden.shape[1]
        for layer in self.stack:
            # As one matrix product over shifted copies, which XLA trains many times faster.
            padded = ops.pad(hidden, ((0, 0), (self.kernel - 1, 0), (0, 0)))
            shifted = [padded[:, shift : shift + length] for shift in range(self.kernel)]
            hidden = ops.relu(layer(ops.concatenate(shifted, axis=-1)))
        return hidden

    def run(self, hidden: Tensor) -> Tensor:
        hidden = self.each_step(hidden)
        pools = (-1, self.steps, self.pool, hidden.shape[-1])
        return ops.max(ops.reshape(hidden[:, -self.steps * self.pool :], pools), axis=2)


class Convolutional(Encoder):
    """Pooled convolutions, with one head for each kernel size."""

    def __init__(
        self,
        factory: LayerFactory,
        settings: EncoderSettings,
        window: int,
        channels: int,
        kernels: tuple[int, ...] = (_KERNEL,),
    ) -> None:
        super().__init__()
        self.heads = [Convolutions(factory, settings, window, channels, each) for each in kernels]
        self.size = settings.width
        self.merge = factory.dense(len(kernels) * self.heads[0].steps * self.size, self.size)
        self.dropout = factory.dropout(settings.dropout)

    def read(self, windows: Tensor, training: bool) -> Tensor:
        found = ops.concatenate([_flat(head.run(windows)) for head in self.heads], axis=-1)
        return ops.relu(self.merge(self.dropout(found, training=training)))


class Recurrent(Encoder):
    """Stacked recurrent layers, in one direction or both."""

    def __init__(
        self,
        factory: LayerFactory,
        settings: EncoderSettings,
        window: int,
        channels: int,
        cell: str = "lstm",
    ) -> None:
        super().__init__()
        self.size = settings.width * (2 if settings.bidirectional else 1)
        widths = [channels, *[self.size] * (settings.layers - 1)]
        self.forwards = [recurrent(factory, settings, cell, inputs) for inputs in widths]
        self.backwards = [
            recurrent(factory, settings, cell, n) for n in widths if settings.bidirectional
        ]

    def read(self, windows: Tensor, training: bool) -> Tensor:
        """Each direction's output once it has read the whole window."""
        directions = ops.split(
            self.each_step(windows, training), 2 if self.backwards else 1, axis=-1
        )
        return ops.concatenate(
            [directions[0][:, -1], *(direction[:, 0] for direction in directions[1:])], axis=-1
        )

    def each_step(self, windows: Tensor, training: bool) -> Tensor:
        for level, layer in enumerate(self.forwards):
            passes = [layer.run(windows, None, training)[0]]
            if self.backwards:
                passes.append(self.backwards[level].run(windows[:, ::-1], None, training)[0])
            windows = ops.concatenate([passes[0], *(each[:, ::-1] for each in passes[1:])], axis=-1)
        return windows


class CnnLstm(Encoder):
    """An LSTM over pooled convolutions."""

    def __init__(
        self, factory: LayerFactory, settings: EncoderSettings, window: int, channels: int
    ) -> None:
        super().__init__()
        self.convolutions = Convolutions(factory, settings, window, channels, _KERNEL)
        self.recurrent = Recurrent(factory, settings, self.convolutions.steps, settings.width)
        self.size = self.recurrent.size

    def read(self, windows: Tensor, training: bool) -> Tensor:
        return self.recurrent.read(self.convolutions.run(windows), training)


class ConvLstm(Encoder):
    """An LSTM over a few segments of the window, whose gates are convolutions along each."""

    def __init__(
        self, factory: LayerFactory, settings: EncoderSettings, window: int, channels: int
    ) -> None:
        super().__init__()
        self.segments = min(_SEGMENTS, window)
        self.length, self.size = window // self.segments, settings.width
        filters = max(4, settings.width // 2)
        self.stack = []
        for inputs in [channels, *[filters] * (settings.layers - 1)]:
            layer = keras.layers.ConvLSTM1D(
                filters,
                _KERNEL,
                padding="same",
                return_sequences=True,
                recurrent_dropout=settings.recurrent_dropout,
                kernel_initializer=factory.glorot(),
                recurrent_initializer=factory.glorot(),
                seed=factory.seed(),
                unroll=True,
            )
            layer.build((None, self.segments, self.length, inputs))
            self.stack.append(layer)
        self.merge = factory.dense(self.length * filters, self.size)
        self.dropout = factory.dropout(settings.dropout)

    def read(self, windows: Tensor, training: bool) -> Tensor:
        shape = (-1, self.segments, self.length, windows.shape[-1])
        hidden = ops.reshape(windows[:, -self.segments * self.length :], shape)
        for layer in self.stack:
            hidden = self.dropout(layer(hidden, training=training), training=training)
        return ops.relu(self.merge(_flat(hidden[:, -1])))


def recurrent(
    factory: LayerFactory, settings: EncoderSettings, cell: str, inputs: int
) -> RecurrentStack:
    """One recurrent layer with the width and dropout of these settings."""
    return RecurrentStack(
        factory, cell, inputs, settings.width, 1, settings.dropout, settings.recurrent_dropout
    )


def _flat(inputs: Tensor) -> Tensor:
    return ops.reshape(inputs, (-1, inputs.shape[1] * inputs.shape[2]))


ENCODERS: dict[str, Callable[[LayerFactory, EncoderSettings, int, int], Encoder]] = {
    "linear": partial(Dense, linear=True),
    "mlp": Dense,
    "cnn": Convolutional,
    "multi-cnn": partial(Convolutional, kernels=_HEAD_KERNELS),
    "rnn": partial(Recurrent, cell="rnn"),
    "gru": partial(Recurrent, cell="gru"),
    "lstm": Recurrent,
    "cnn-lstm": CnnLstm,
    "conv-lstm": ConvLstm,
    "encoder-decoder": Recurrent,
}
