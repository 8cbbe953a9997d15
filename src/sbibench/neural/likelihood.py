"""A network for the likelihood l(x | θ), in the measure of the true one."""

import numpy as np
from torch import Tensor, nn

from sbibench.arrays import Array
from sbibench.method import LogDensity, Problem
from sbibench.neural.density import ConditionalDensity
from sbibench.neural.networks import as_tensor, evaluate
from sbibench.transforms import DataTransform

# Stands for an unbounded cell, since gradients through ∞ are NaN.
FAR = 1e4


class LikelihoodNetwork(nn.Module):
    """A density for continuous data and a mass for discrete data; a product over a set's points.

    Built from successful simulations, which fix its scaling.
    """

    def __init__(self, problem: Problem, theta: Array, x: Array, width: int) -> None:
        super().__init__()
        self.prior, self.data = problem.prior, problem.data
        points = x.reshape(-1, self.data.point_dim)
        # A density on a constant would grow without end, and says nothing about θ.
        self.modelled = self.data.discrete | (np.ptp(points, axis=0) > 0)
        points = points[:, self.modelled]
        dim = points.shape[1]
        self.data_transform = DataTransform.fit(self.data.values, points, dim)
        num_components = 1 if self.data.values == "binary" else int(np.clip(80 // dim, 2, 8))
        self.density = ConditionalDensity(dim, self.prior.dim, width, num_components)
        z = self.prior.transform.forward(theta).repeat(len(points) // len(x), axis=0)
        self.density.start_linear(self.data_transform.forward(points), z)

    def _points(self, x: Array) -> Array:
        return x.reshape(len(x), -1, self.data.point_dim)[..., self.modelled]

    def encode(self, theta: Array, x: Array) -> tuple[Tensor, Tensor]:
        """z (n, dim_theta), and the cells of x: see `_cells`."""
        return as_tensor(self.prior.transform.forward(theta)), self._cells(x)

    def _cells(self, x: Array) -> Tensor:
        """(n, 1, points, dim) of transformed data y; if discrete, (n, 3, …) with its margins."""
        points = self._points(x)
        y = self.data_transform.forward(points)
        if not self.data.discrete:
            return as_tensor(y[:, None])
        low, high = self.data_transform.cell(points)
        return as_tensor(np.stack([y, (y - low).clip(max=FAR), (high - y).clip(max=FAR)], axis=1))

    def log_prob(self, z: Tensor, cells: Tensor) -> Tensor:
        """Shape (n,), without the Jacobian of the data's transform."""
        y, context = cells[:, 0], z[:, None]
        if self.data.discrete:
            return self.density.log_mass(y, cells[:, 1], cells[:, 2], context).sum(1)
        return self.density.log_prob(y, context).sum(1)

    def loss(self, z: Tensor, cells: Tensor) -> Tensor:
        return -self.log_prob(z, cells)

    def given(self, x_o: Array, log_success: LogDensity) -> LogDensity:
        """θ ↦ log l(x_o | θ), in the task's units. `log_success` comes from `neural.validity`."""
        cells = self._cells(x_o[None])
        points = self._points(x_o[None])
        log_det = 0.0 if self.data.discrete else self.data_transform.log_det(points).sum()

        def log_likelihood(theta: Array) -> Array:
            z = self.prior.transform.forward(theta)
            learned = evaluate(lambda block: self.log_prob(block, cells), z)
            return learned + log_det + log_success(theta)

        return log_likelihood
