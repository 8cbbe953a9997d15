"""NPE with the self-consistency loss (Schmitt et al. 2024). It uses the true likelihood.

    −log q(θ | x) + λ·Var_k [log p(θ_k) + log p(x | θ_k) − log q(θ_k | x)].

`_consistency.py` has the second term, and its departures from the paper.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from sbibench.arrays import Array
from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.neural.networks import as_tensor
from sbibench.neural.posterior import PosteriorNetwork
from sbibench.neural.trainer import train

from ._consistency import Consistency


@method(amortized=True, uses_likelihood=True, any_set_size=True, saves=True)
def fit(
    problem: Problem,
    *,
    num_draws: int = 10,
    weight: float = 3.0,
    warm_up: float = 0.02,
    schedule: str = "step",
    proposal: str = "posterior",
    damped: bool = True,
    width: int = 64,
    effort: float = 1.0,
) -> Infer:
    consistency = Consistency(problem, num_draws, weight, warm_up, schedule, proposal, damped)
    theta, x = drop_failed(*problem.simulate_from_prior(problem.budget))
    q = PosteriorNetwork(problem, theta, x, width)

    def log_likelihood(theta: Array, z: Tensor, x: Tensor) -> Tensor:
        # The task's likelihood need not be defined where its prior forbids.
        values, allowed = np.full(len(theta), -np.inf), problem.prior.contains(theta)
        values[allowed] = problem.log_likelihood(theta[allowed], x.numpy(force=True)[allowed])
        return as_tensor(values).to(z)

    data = *q.encode(theta, x), torch.as_tensor(x)
    penalty = partial(consistency.penalty, q, log_likelihood)
    train(problem, q, lambda z, y, x: q.loss(z, y), data, effort, penalty, upset_at=warm_up)
    return q.infer
