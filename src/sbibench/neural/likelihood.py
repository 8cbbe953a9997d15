"""A network for the likelihood l(x | θ), in the measure of the true one."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor, nn

from sbibench.arrays import Array
from sbibench.method import LogDensity, Problem, drop_failed
from sbibench.neural.density import FAR, ConditionalDensity
from sbibench.neural.networks import ROWS_PER_BLOCK, as_tensor, evaluate
from sbibench.neural.screening import informative_columns
from sbibench.neural.trainer import train
from sbibench.neural.validity import fit_log_success
from sbibench.transforms import DataTransform

NOISE_EFFORT = 0.2  # the noise columns matter to the evidence alone


class LikelihoodNetwork(nn.Module):
    """A density for continuous data and a mass for discrete data; a product over a set's points.

    Built from successful simulations, which fix its scaling. It models the `columns` of a point,
    by default those that are not noise.
    """

    def __init__(
        self, problem: Problem, theta: Array, x: Array, width: int, columns: Array | None = None
    ) -> None:
        super().__init__()
        self.prior, self.data, self.width = problem.prior, problem.data, width
        points = x.reshape(-1, self.data.point_dim)
        # A density on a constant would grow without end, and says nothing about θ.
        self.modelled = self.data.discrete | (np.ptp(points, axis=0) > 0)
        columns = informative_columns(problem, theta, x) if columns is None else columns
        self.noise, self.modelled = self.modelled & ~columns, self.modelled & columns
        points = points[:, self.modelled]
        dim = points.shape[1]
        self.data_transform = DataTransform.fit(self.data.values, points, dim)
        num_components = 1 if self.data.values == "binary" else int(np.clip(80 // dim, 2, 8))
        self.density = ConditionalDensity(dim, self.prior.dim, width, num_components)
        z = self.prior.scaling.forward(theta).repeat(len(points) // len(x), axis=0)
        self.density.start_linear(self.data_transform.forward(points), z)

    def _points(self, x: Array) -> Array:
        return x.reshape(len(x), -1, self.data.point_dim)[..., self.modelled]

    def encode(self, theta: Array, x: Array) -> tuple[Tensor, Tensor]:
        """z (n, dim_theta), and the cells of x: see `_cells`."""
        return as_tensor(self.prior.scaling.forward(theta)), self._cells(x)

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

    def given(self, x_o: Array) -> LogDensity:
        """θ ↦ the log density of x_o's modelled columns, given success, in the task's units."""
        cells = self._cells(x_o[None])
        points = self._points(x_o[None])
        log_det = 0.0 if self.data.discrete else self.data_transform.log_det(points).sum()
        at_x_o, size = (
            partial(self.log_prob, cells=cells),
            max(1, ROWS_PER_BLOCK // points.shape[1]),
        )
        return lambda theta: evaluate(at_x_o, self.prior.scaling.forward(theta), size) + log_det

    def completed(
        self, problem: Problem, theta: Array, x: Array, effort: float
    ) -> Callable[[Array], LogDensity]:
        """x_o ↦ (θ ↦ log l(x_o | θ)), from all simulations, the failed ones included.

        It learns the two factors that this network leaves out: the probability of success, and
        the density of the noise columns.
        """
        log_success, noise = fit_log_success(problem, theta, x), None
        if self.noise.any():
            theta, x = drop_failed(theta, x)
            theta = theta[:1].repeat(len(x), axis=0)  # so that nothing can depend on it
            noise = LikelihoodNetwork(problem, theta, x, self.width, self.noise)
            train(problem, noise, noise.loss, noise.encode(theta, x), NOISE_EFFORT * effort)

        def likelihood_of(x_o: Array) -> LogDensity:
            log_signal = self.given(x_o)
            log_noise = noise.given(x_o)(theta[:1]) if noise else 0.0
            return lambda theta: log_signal(theta) + log_noise + log_success(theta)

        return likelihood_of
