"""Jointly amortized neural approximation (Radev et al. 2023).

A summary network h, a posterior network q and a likelihood network l share one optimiser:

    −log q(θ | h(x)) − log l(x | θ) + λ·MMD²(h(x), N(0, I)).

Together they give the evidence, as log p(θ) + log l(x | θ) − log q(θ | h(x)) at draws from q.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from sbibench.arrays import Array, Rng
from sbibench.method import Infer, Posterior, Problem, drop_failed, method
from sbibench.neural.likelihood import LikelihoodNetwork
from sbibench.neural.posterior import PosteriorNetwork
from sbibench.neural.trainer import train

# The kernel sums Gaussians of these variances: BayesFlow's, less the eight that are flat or zero
# between standardised summaries.
KERNEL_VARIANCES = torch.tensor([0.01, 0.1, 1, 5, 10, 15, 20, 25, 30, 35, 100])
MMD_ROWS = 64  # the paper's largest batch


@method(amortized=True)
def fit(
    problem: Problem, *, mmd_weight: float = 1.0, width: int = 64, effort: float = 1.0
) -> Infer:
    simulations = problem.simulate_from_prior(problem.budget)
    theta, x = drop_failed(*simulations)
    q = PosteriorNetwork(problem, theta, x, width, summary_dim=2 * problem.prior.dim + 2)
    likelihood = LikelihoodNetwork(problem, theta, x, width)

    def loss(z: Tensor, y: Tensor, cells: Tensor) -> Tensor:
        return q.loss(z, y) + likelihood.loss(z, cells)

    def penalty(share_done: float, z: Tensor, y: Tensor, cells: Tensor) -> Tensor:
        summaries = q.summary(y[:MMD_ROWS])
        return mmd_weight * squared_mmd(summaries, torch.randn_like(summaries))

    data = *q.encode(theta, x), likelihood.encode(theta, x)[1]
    train(problem, nn.ModuleList([q, likelihood]), loss, data, effort, penalty)
    likelihood_of = likelihood.completed(problem, *simulations, effort)

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        posterior = q.infer(x_o, num_draws, rng)
        return replace(posterior, log_likelihood=likelihood_of(x_o))

    return infer


def squared_mmd(first: Tensor, second: Tensor) -> Tensor:
    """The biased estimate between two samples (n, dim)."""

    def mean_kernel(a: Tensor, b: Tensor) -> Tensor:
        squared = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T
        exponent = squared / (-2 * KERNEL_VARIANCES.to(a)[:, None, None])
        return exponent.clamp(-30, 0).exp().mean() * len(KERNEL_VARIANCES)

    return mean_kernel(first, first) + mean_kernel(second, second) - 2 * mean_kernel(first, second)
