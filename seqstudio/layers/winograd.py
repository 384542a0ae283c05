"""3 × 3 convolution with a quarter of the multiplications (Lavin and Gray, 2016, F(4×4, 3×3))."""

import numpy as np
from keras import ops

from seqstudio.layers.network import Block, Tensor
from seqstudio.layers.pretrained import Fixed

_TILE, _REACH = 4, 6
# A convolution multiplies polynomials: evaluate both at six points, multiply, and interpolate.
_POINTS = np.array([0, 1, -1, 0.5, -2])


def _evaluation(terms: int) -> np.ndarray:
    """The sixth point is infinity, where a polynomial is its leading coefficient."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _both_ways(matrix: np.ndarray) -> np.ndarray:
    return np.kron(matrix, matrix).astype(np.float32)


_FROM_KERNEL = _both_ways(_evaluation(3))
_FROM_INPUT = _both_ways(np.linalg.inv(_evaluation(_REACH)).T)
_TO_OUTPUT = _both_ways(_evaluation(_TILE).T)


class Convolution(Block):
    """Pretrained and zero-padded, on one square image. `kernel` is (3, 3, inputs, outputs)."""

    def __init__(self, kernel: np.ndarray) -> None:
        super().__init__()
        turned = _FROM_KERNEL @ kernel.reshape(9, -1)
        self.kernel = Fixed(turned.reshape(_REACH**2, *kernel.shape[2:]))

    def run(self, image: Tensor) -> Tensor:
        side, (points, inputs, outputs) = image.shape[0], self.kernel.array.shape
        across = -(-side // _TILE)
        spare = across * _TILE - side
        padded = ops.pad(image, ((1, 1 + spare), (1, 1 + spare), (0, 0)))
        down, right, row, column = np.indices((_REACH, _REACH, across, across))
        places = (row * _TILE + down) * (side + spare + 2) + column * _TILE + right
        tiles = ops.take(ops.reshape(padded, (-1, inputs)), places.ravel(), axis=0)
        tiles = ops.matmul(_FROM_INPUT, ops.reshape(tiles, (points, -1)))
        tiles = ops.matmul(ops.reshape(tiles, (points, -1, inputs)), self.kernel.array)
        tiles = ops.matmul(_TO_OUTPUT, ops.reshape(tiles, (points, -1)))
        (row, column), (down, right) = np.divmod(np.indices((side, side)), _TILE)
        places = ((down * _TILE + right) * across + row) * across + column
        return ops.take(ops.reshape(tiles, (-1, outputs)), places, axis=0)
