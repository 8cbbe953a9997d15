"""Summary networks, (n, dim_x) → (n, outputs), with the structure that the data declares."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from sbibench.arrays import Array
from sbibench.data import Data
from sbibench.neural.linear import ridge_regression
from sbibench.neural.networks import linear_layer, residual_network, zeroed

MANY_POINTS = 32  # beyond this, the network per point is most of a step's cost
MAX_POSITIONS = 50  # that the convolutions hand to the dense layers


class DeepSet(nn.Module):
    """The mean of a network over a set's points (Zaheer et al. 2017): (n, dim_x) → (n, width).

    If sets vary in size, it trains on random subsets, which are valid simulations themselves.
    """

    def __init__(self, data: Data, width: int) -> None:
        super().__init__()
        self.data, inner = data, width // 2 if data.num_points > MANY_POINTS else width
        self.per_point = nn.Sequential(residual_network(data.point_dim, inner, 1), nn.SiLU())
        # The largest value of a feature tells where the points end, which a mean hardly does.
        self.pooled = nn.Linear(2 * inner, width) if data.min_points else None
        self.of_size = nn.Linear(1, width, bias=False) if data.min_points else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        data = self.data
        features = self.per_point(x.unflatten(-1, (-1, data.point_dim)))  # (n, points, inner)
        if self.pooled is None:
            return features.mean(1)
        kept = features.new_ones(features.shape[:2])
        if self.training and data.min_points:
            sizes = torch.randint(data.min_points, data.num_points + 1, (len(x), 1))
            kept = (torch.rand(kept.shape).argsort(1) < sizes).to(kept)
        size = kept.sum(1, keepdim=True)
        mean = (kept[:, None] @ features)[:, 0] / size
        largest = features.masked_fill(kept[..., None] == 0, -torch.inf).max(1).values
        return self.pooled(torch.cat([mean, largest], 1)) + self.of_size(
            (size / data.num_points).log()
        )


class Convolutions(nn.Module):
    """Strided, along a series or across an image: (n, dim_x) → (n, width).

    The positions that remain are kept apart, since it matters when or where something happens.
    """

    def __init__(self, data: Data, width: int) -> None:
        super().__init__()
        self.is_series = data.structure == "series"
        self.shape = data.shape if self.is_series else (*data.shape, 1)
        convolution, kernel = (nn.Conv1d, 7) if self.is_series else (nn.Conv2d, 3)
        *sizes, channels = self.shape
        layers: list[nn.Module] = []
        while len(layers) < 4 or math.prod(sizes) > MAX_POSITIONS:
            layers += [convolution(channels, width // 4, kernel, 2, kernel // 2), nn.SiLU()]
            sizes, channels = [math.ceil(size / 2) for size in sizes], width // 4
        self.layers = nn.Sequential(*layers, nn.Flatten())
        self.dense = nn.Linear(channels * math.prod(sizes), width)

    def forward(self, x: Tensor) -> Tensor:
        features = self.layers(x.unflatten(-1, self.shape).movedim(-1, 1))
        # So that a step of the optimiser moves the outputs as far, however many positions remain.
        return self.dense(features) * min(1, 128 / features.shape[1]) ** 0.5


def _features(data: Data, width: int) -> nn.Sequential:
    if data.structure == "vector":
        return residual_network(data.dim, width)
    first = DeepSet(data, width) if data.structure == "set" else Convolutions(data, width)
    return nn.Sequential(first, residual_network(width, width, 1))


def summary_network(data: Data, num_outputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(_features(data, width), nn.Linear(width, num_outputs))


class LinearStartSummary(nn.Module):
    """A summary that starts as white linear projections, the most predictive first."""

    def __init__(self, data: Data, z: Array, y: Array, num_outputs: int, width: int) -> None:
        super().__init__()
        centred = y - y.mean(0)
        directions = np.hstack([ridge_regression(z - z.mean(0), centred), np.eye(y.shape[1])])
        basis = np.linalg.qr(directions)[0][:, :num_outputs]
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((centred @ basis).T)))
        # The floor keeps a direction that hardly varies from being blown up.
        projection = basis @ (axes / np.sqrt(variances.clip(0.05))) @ axes.T
        self.linear = linear_layer(projection, -y.mean(0) @ projection)
        self.correction = nn.Sequential(
            _features(data, width), zeroed(nn.Linear(width, num_outputs))
        )

    def forward(self, y: Tensor) -> Tensor:
        return self.linear(y) + self.correction(y)
