"""A network for the posterior q(θ | x), over the prior's unbounded space."""

from functools import partial

from torch import Tensor, nn

from sbibench.arrays import Array, Rng
from sbibench.method import Posterior, Problem
from sbibench.neural.density import ConditionalDensity
from sbibench.neural.networks import (
    DeepSet,
    LinearStartSummary,
    as_tensor,
    evaluate,
    summary_network,
)
from sbibench.transforms import DataTransform

NUM_COMPONENTS = 8


class PosteriorNetwork(nn.Module):
    """Built from successful simulations, which fix its scaling.

    Tensors are in transformed units, z for θ and y for x. Arrays are in the task's units.
    """

    def __init__(
        self, problem: Problem, theta: Array, x: Array, width: int, summary_dim: int | None = None
    ) -> None:
        """With `summary_dim`, q sees the data only through that many learned summaries."""
        super().__init__()
        self.prior, data = problem.prior, problem.data
        self.data_transform = DataTransform.fit(data.values, x, data.point_dim)
        z, y = self.prior.transform.forward(theta), self.data_transform.forward(x)
        self.summary: nn.Module
        if data.structure == "set":
            self.summary = (
                summary_network(data, summary_dim, width)
                if summary_dim
                else DeepSet(data.point_dim, width)
            )
        else:
            self.summary = (
                LinearStartSummary(z, y, summary_dim, width) if summary_dim else nn.Identity()
            )
        context = evaluate(self.summary, y)
        self.density = ConditionalDensity(self.prior.dim, context.shape[1], width, NUM_COMPONENTS)
        if data.structure == "vector":
            self.density.start_linear(z, context)

    def encode(self, theta: Array, x: Array) -> tuple[Tensor, Tensor]:
        """z (n, dim_theta) and y (n, dim_x)."""
        z, y = self.prior.transform.forward(theta), self.data_transform.forward(x)
        return as_tensor(z), as_tensor(y)

    def log_prob(self, z: Tensor, y: Tensor) -> Tensor:
        """(..., n, dim_theta) and (n, dim_x) → (..., n)."""
        return self.density.log_prob(z, self.summary(y))

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return -self.log_prob(z, y)

    def sample(self, y: Tensor, num_draws: int, rng: Rng) -> Tensor:
        """(n, dim_x) → z (num_draws, n, dim_theta), without a gradient."""
        shape = (num_draws, len(y), self.prior.dim)
        uniform, normal = as_tensor(rng.random(shape)), as_tensor(rng.standard_normal(shape))
        return self.density.sample(self.summary(y), uniform, normal)

    def infer(self, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        y = as_tensor(self.data_transform.forward(x_o[None]))
        log_density = partial(evaluate, lambda z: self.log_prob(z, y))
        return Posterior(
            self.prior.transform.inverse(self.sample(y, num_draws, rng)[:, 0].double().numpy()),
            log_prob=partial(self.prior.in_task_units, log_density),
        )
