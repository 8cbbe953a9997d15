"""A network for the log ratio f(θ, x) = log p(x | θ), up to a term in x."""

import numpy as np
import torch
from torch import Tensor, nn

from sbibench.arrays import Array
from sbibench.method import LogDensity, Problem
from sbibench.neural.linear import linear_gaussian, whitening_of
from sbibench.neural.networks import (
    Zoom,
    as_tensor,
    evaluate,
    linear_layer,
    residual_network,
    zeroed,
)
from sbibench.neural.screening import DataInput
from sbibench.neural.summaries import summary_network

EMBEDDING_DIM = HEAD_WIDTH = 32


class Critic(nn.Module):
    """f = b(θ) − ‖φ(θ) − ψ(x)‖²/2 + g(φ(θ), ψ(x)), from successful simulations.

    The coarse part, without g, scores all pairs of a batch in one matrix product, and starts as
    the ratio of the best linear-Gaussian fit. The fine part g gives shapes other than a blob.
    """

    def __init__(self, problem: Problem, theta: Array, x: Array, width: int) -> None:
        super().__init__()
        self.scaling, self.input = problem.prior.scaling, DataInput(problem, theta, x)
        z, y = self.scaling.forward(theta), self.input(x)
        dim, size = z.shape[1], max(EMBEDDING_DIM, z.shape[1])
        self.of_theta = nn.Sequential(
            Zoom(z), residual_network(dim, width), nn.Linear(width, size + 1)
        )
        self.of_x = summary_network(self.input.data, size, width)
        for network in (self.of_theta, self.of_x):
            last = network[-1]
            assert isinstance(last, nn.Linear)
            last.load_state_dict({"weight": last.weight / 10, "bias": 0 * last.bias})

        # A set has no linear start: its regression on nothing gives the ratio 1.
        self.is_set = problem.data.structure == "set"
        slope, intercept, whitening = linear_gaussian(z, 0 * y if self.is_set else y)
        embed, marginal = whitening.T @ np.eye(dim, size), whitening_of(z - z.mean(0)).T
        self.linear_theta = linear_layer(embed, np.zeros(size))
        self.linear_x = linear_layer(slope @ embed, intercept @ embed)
        self.standard_theta = linear_layer(marginal, -z.mean(0) @ marginal).requires_grad_(False)

        self.from_difference = nn.Linear(size, HEAD_WIDTH)
        self.from_x = zeroed(nn.Linear(size, HEAD_WIDTH))
        self.head = nn.Sequential(
            nn.SiLU(),
            nn.Linear(HEAD_WIDTH, HEAD_WIDTH),
            nn.SiLU(),
            zeroed(nn.Linear(HEAD_WIDTH, 1)),
        )

    def encode(self, theta: Array, x: Array) -> tuple[Tensor, Tensor]:
        """z (n, dim_theta) and y (n, dim_x)."""
        return as_tensor(self.scaling.forward(theta)), as_tensor(self.input(x))

    def coarse(self, z: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(m, dim_theta) and (n, dim_x) → the coarse part (n, m), φ (m, size) and ψ (n, size)."""
        output = self.of_theta(z)
        phi = output[:, 1:] + self.linear_theta(z)
        psi = self.of_x(y) + (self.linear_x.bias if self.is_set else self.linear_x(y))
        bias = output[:, 0] + (self.standard_theta(z).square().sum(1) - phi.square().sum(1)) / 2
        return bias.addmm(psi, phi.T), phi, psi

    def fine(self, phi: Tensor, psi: Tensor, atoms: Tensor) -> Tensor:
        """g for each x at its `atoms` (n, k), which index the θ; shape (n, k)."""
        of_x = self.from_x(psi) - psi @ self.from_difference.weight.T
        return self.head(self.from_difference(phi)[atoms] + of_x[:, None])[..., 0]

    def given(self, x_o: Array) -> LogDensity:
        """θ ↦ f(θ, x_o)."""
        y = as_tensor(self.input(x_o[None]))

        def log_ratio(z: Tensor) -> Tensor:
            coarse, phi, psi = self.coarse(z, y)
            return (coarse + self.fine(phi, psi, torch.arange(len(z))[None]))[0]

        return lambda theta: evaluate(log_ratio, self.scaling.forward(theta))
