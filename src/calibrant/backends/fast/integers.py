"""Matrix products in 8-bit integers, which a CPU with VNNI does twice as fast as in bfloat16.

A few of a model's features are far larger than the rest, and would leave the others no bits. So inputs and weights are
first turned by one Hadamard matrix, which spreads each feature over a block and leaves their product as it is.
Each position has a scale of its own, so no row depends on its neighbours.
"""

from functools import cache

import torch
from scipy.linalg import hadamard

from calibrant.backends.hardware import product

BLOCK = 64
_ZERO = 128  # oneDNN is quick on unsigned inputs only
_LARGEST = 126.5  # with room for a scale that bfloat16 rounds down

_ROUNDING = 2.0**23  # a float32 of this size has no bits for a fraction, and its lowest byte is the integer's

Rounded = tuple[torch.Tensor, torch.Tensor]  # the integers, and each position's scale


@cache
def _turn(dtype: torch.dtype) -> torch.Tensor:
    return torch.tensor(hadamard(BLOCK) / BLOCK**0.5, dtype=dtype)


def _scaled(values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The turned values within the range of the integers, and the scale of each line."""
    turned = product(values.reshape(-1, BLOCK), _turn(values.dtype)).view(values.shape).float()
    scales = torch.maximum(turned.amax(-1, True), -turned.amin(-1, True)).div_(_LARGEST).add_(1e-12).to(values.dtype)
    return turned.mul_(scales.float().reciprocal()), scales


def rounded(states: torch.Tensor) -> Rounded:
    scaled, scales = _scaled(states)
    return scaled.add_(_ROUNDING + _ZERO).view(torch.int32).to(torch.uint8), scales


class IntegerMatrix:
    def __init__(self, matrix: torch.Tensor) -> None:
        scaled, scales = _scaled(matrix)
        packed = torch.ops.onednn.qlinear_prepack(scaled.round_().to(torch.int8), [512, matrix.shape[1]])
        self.weights = (packed, scales.float().flatten(), torch.zeros(len(matrix), dtype=torch.long), None)

    def times(self, inputs: Rounded, bias: torch.Tensor | None) -> torch.Tensor:
        integers, scales = inputs
        linear = torch.ops.onednn.qlinear_pointwise
        result = linear(integers, 1.0, _ZERO, *self.weights, 1.0, 0, scales.dtype, "none", [], "")
        return result.mul_(scales) if bias is None else torch.addcmul(bias, result, scales, out=result)
