"""Feed-forward building blocks, and the passage of arrays into and out of torch."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from zuko.nn import Residual

from sbibench.arrays import Array
from sbibench.neural.linear import ridge_regression
from sbibench.task import Data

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


class DeepSet(nn.Module):
    """The mean of a network over a set's points (Zaheer et al. 2017): (n, dim_x) → (n, width)."""

    def __init__(self, point_dim: int, width: int) -> None:
        super().__init__()
        self.point_dim = point_dim
        self.per_point = nn.Sequential(residual_network(point_dim, width, 1), nn.SiLU())

    def forward(self, x: Tensor) -> Tensor:
        return self.per_point(x.unflatten(-1, (-1, self.point_dim))).mean(-2)


def summary_network(data: Data, num_outputs: int, width: int) -> nn.Sequential:
    """(n, dim_x) → (n, num_outputs), with the symmetry that the data declares."""
    if data.structure == "set":
        body = nn.Sequential(DeepSet(data.point_dim, width), residual_network(width, width, 1))
    else:
        body = residual_network(data.dim, width)
    return nn.Sequential(body, nn.Linear(width, num_outputs))


class LinearStartSummary(nn.Module):
    """A summary of a vector that starts as white linear projections, the most predictive first."""

    def __init__(self, z: Array, y: Array, num_outputs: int, width: int) -> None:
        super().__init__()
        centred = y - y.mean(0)
        directions = np.hstack([ridge_regression(z - z.mean(0), centred), np.eye(y.shape[1])])
        basis = np.linalg.qr(directions)[0][:, :num_outputs]
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((centred @ basis).T)))
        # The floor keeps a direction that hardly varies from being blown up.
        projection = basis @ (axes / np.sqrt(variances.clip(0.05))) @ axes.T
        self.linear = linear_layer(projection, -y.mean(0) @ projection)
        self.correction = nn.Sequential(
            residual_network(y.shape[1], width), zeroed(nn.Linear(width, num_outputs))
        )

    def forward(self, y: Tensor) -> Tensor:
        return self.linear(y) + self.correction(y)
