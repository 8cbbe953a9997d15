"""NPE with the self-consistency loss (Schmitt et al. 2024). It uses the true likelihood.

ℓ(θ) = log p(θ) + log p(x | θ) − log q(θ | x) is constant in θ if q is exact, so the loss is

    −log q(θ | x) + λ·Var_k ℓ(θ_k),

over the simulation's own θ and K − 1 detached draws from q. λ is 0 during a warm-up.
Departures: draws of zero likelihood are left out of the variance, which would be NaN. And unless
`damped` is off, a data set's λ is divided by the sd of ℓ where that exceeds 1. The minimum is
the same, and one λ then serves all tasks: undamped, training diverges on sharp likelihoods.
"""

import numpy as np
import torch
from torch import Tensor

from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.neural.networks import as_tensor
from sbibench.neural.posterior import PosteriorNetwork
from sbibench.neural.trainer import train

CONSISTENCY_ROWS = 32  # of each batch; the paper's batch size


@method(amortized=True, uses_likelihood=True)
def fit(
    problem: Problem,
    *,
    num_draws: int = 10,
    weight: float = 3.0,
    warm_up: float = 0.02,
    damped: bool = True,
    width: int = 64,
    effort: float = 1.0,
) -> Infer:
    prior = problem.prior
    theta, x = drop_failed(*problem.simulate_from_prior(problem.budget))
    q = PosteriorNetwork(problem, theta, x, width)

    def inconsistency(share_done: float, z: Tensor, y: Tensor, x: Tensor) -> Tensor | float:
        if share_done < warm_up:
            return 0.0
        z, y, x = z[:CONSISTENCY_ROWS], y[:CONSISTENCY_ROWS], x[:CONSISTENCY_ROWS]
        z = torch.cat([z[None], q.sample(y, num_draws - 1, problem.rng)])  # (K, rows, dim_theta)
        flat = z.flatten(0, 1).double().numpy(force=True)
        log_joint = q.log_prior(flat) + problem.log_likelihood(
            prior.scaling.inverse(flat), np.tile(x.numpy(force=True), (num_draws, 1))
        )
        variance = finite_variance(
            as_tensor(log_joint).to(z).view(num_draws, -1) - q.log_prob(z, y)
        )
        return (
            weight * (variance / variance.detach().clamp(1).sqrt() if damped else variance).mean()
        )

    data = *q.encode(theta, x), torch.as_tensor(x)
    train(problem, q, lambda z, y, x: q.loss(z, y), data, effort, inconsistency)
    return q.infer


def finite_variance(values: Tensor) -> Tensor:
    """(K, rows) → (rows,): the variance of each column's finite values, or 0 if it has none."""
    finite = values.abs() < 1e15  # larger ones would overflow when squared
    values, count = values.where(finite, 0), finite.sum(0).clamp(1)
    return ((values - values.sum(0) / count) * finite).square().sum(0) / count
