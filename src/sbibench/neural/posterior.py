"""A network for the posterior q(θ | x), on the prior's support."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from sbibench.arrays import Array, Rng
from sbibench.method import Posterior, Problem
from sbibench.neural.density import ConditionalDensity
from sbibench.neural.image import ImageDensity
from sbibench.neural.networks import as_tensor, evaluate
from sbibench.neural.screening import DataInput
from sbibench.neural.summaries import DeepSet, LinearStartSummary, summary_network
from sbibench.sampling.restriction import keep_to_prior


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
        self.input = DataInput(problem, theta, x)
        z, y = self.prior.scaling.forward(theta), self.input(x)
        self.summary: nn.Module = nn.Identity()
        self.density: ConditionalDensity | ImageDensity
        if self.prior.image_shape:  # a few summaries would lose the picture
            self.density = ImageDensity(self.prior.image_shape, z, y, width)
            return
        if data.structure in ("series", "image"):
            summary_dim = summary_dim or 2 * self.prior.dim + 2
        # More summaries than data values could not be Gaussian.
        summary_dim = summary_dim and min(summary_dim, y.shape[1])
        if data.structure == "set":
            self.summary = (
                summary_network(data, summary_dim, width) if summary_dim else DeepSet(data, width)
            )
        elif summary_dim:
            self.summary = LinearStartSummary(self.input.data, z, y, summary_dim, width)
        context = evaluate(self.summary, y[:1] if data.structure == "set" else y)
        num_components = int(np.clip(48 // self.prior.dim, 8, 16))
        self.density = ConditionalDensity(
            self.prior.dim, context.shape[1], width, num_components, self.prior.scaling.straight
        )
        if data.structure != "set":
            self.density.start_linear(z, context)

    def summarise(self, x: Array) -> Array:
        return evaluate(self.summary, self.input(x))

    def log_prior(self, z: Array) -> Array:
        """The prior's density of z (n, dim_theta)."""
        return self.prior.log_prob(self.prior.scaling.inverse(z)) - self.prior.scaling.log_det(z)

    def encode(self, theta: Array, x: Array) -> tuple[Tensor, Tensor]:
        """z (n, dim_theta) and y (n, dim_x)."""
        z, y = self.prior.scaling.forward(theta), self.input(x)
        return as_tensor(z), as_tensor(y)

    def log_prob(self, z: Tensor, y: Tensor) -> Tensor:
        """(..., n, dim_theta) and (n, dim_x) → (..., n)."""
        return self.density.log_prob(z, self.summary(y))

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return -self.log_prob(z, y)

    def sample(self, summaries: Tensor, num_draws: int, rng: Rng) -> Tensor:
        """(n, size) → z (num_draws, n, dim_theta), without a gradient."""
        uniform = rng.random((2, num_draws, len(summaries), self.prior.dim))
        return self.density.sample(summaries, torch.as_tensor(uniform, device=summaries.device))

    def infer(self, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        return keep_to_prior(self.prior, self._within_bounds)(x_o, num_draws, rng)

    def _within_bounds(self, x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        summary = as_tensor(self.summarise(x_o[None]))
        log_density = partial(evaluate, lambda z: self.density.log_prob(z, summary))
        return Posterior(
            self.prior.scaling.inverse(self.sample(summary, num_draws, rng)[:, 0].double().numpy()),
            log_prob=partial(self.prior.in_task_units, self.prior.scaling, log_density),
        )
