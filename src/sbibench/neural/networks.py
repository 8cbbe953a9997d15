"""Feed-forward building blocks, and the passage of arrays into and out of torch."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from zuko.nn import Residual

from sbibench.arrays import Array

# Small enough for a block's activations to stay in the processor's cache.
ROWS_PER_BLOCK = 2048


def as_tensor(values: Array) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32)


@torch.inference_mode()
def evaluate(
    function: Callable[[Tensor], Tensor], rows: Array, block_size: int = ROWS_PER_BLOCK
) -> Array:
    """Applies a network to any number of rows, and returns doubles."""
    blocks = as_tensor(rows).split(block_size)
    return np.concatenate([function(block).numpy() for block in blocks], dtype=float)


def zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def linear_layer(slope: Array, intercept: Array) -> nn.Linear:
    """Starts as x ↦ x @ slope + intercept."""
    layer = nn.Linear(*slope.shape)
    layer.load_state_dict({"weight": as_tensor(slope.T), "bias": as_tensor(intercept)})
    return layer


class Zoom(nn.Module):
    """Standardises by the later half of the rows (n, dim), with logarithmic tails.

    A sequential method's later rounds crowd around the posterior, where detail matters.
    """

    def __init__(self, rows: Array) -> None:
        super().__init__()
        later = rows[len(rows) // 2 :]
        self.centre = nn.Buffer(as_tensor(later.mean(0)))
        self.scale = nn.Buffer(as_tensor(2 * later.std(0).clip(0.01)))

    def forward(self, rows: Tensor) -> Tensor:
        return 2 * ((rows - self.centre) / self.scale).asinh()


class _Gate(nn.Module):
    """Multiplies one half of the features by the other, so that products are easy to learn."""

    def forward(self, features: Tensor) -> Tensor:
        first, second = features.chunk(2, -1)
        return nn.functional.silu(first) * second.tanh()


def residual_network(num_inputs: int, width: int, num_blocks: int = 2) -> nn.Sequential:
    """(..., num_inputs) → (..., width). The first block is gated."""
    gated = Residual(nn.Linear(width, 2 * width), _Gate(), nn.Linear(width, width))
    plain = (
        Residual(nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        for _ in range(num_blocks - 1)
    )
    return nn.Sequential(nn.Linear(num_inputs, width), gated, *plain)


def random_subset(size: int, kept: int, device: torch.device) -> Tensor:
    """Indices from torch's generator, which the trainer fixes during validation."""
    return torch.randperm(size)[:kept].to(device)
