"""Sequential neural posterior estimation with the atomic loss (Greenberg et al. 2019).

Each round simulates from the last round's q(θ | x_o). From the second round on, q must pick each
simulation's θ out of M atoms from the batch, which is right under any proposal:

    −log [ q(θ | x)/p(θ) / Σ_m q(θ_m | x)/p(θ_m) ].

That loss does not see mass where there are no atoms, so pairs from the prior also keep their
−log q(θ | x), as with sbi's `use_combined_loss`. q lives in unbounded space and cannot leak.
"""

import numpy as np
import torch
from torch import Tensor

from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.neural.networks import as_tensor
from sbibench.neural.posterior import PosteriorNetwork
from sbibench.neural.trainer import train
from sbibench.neural.validity import fit_log_success

ROUND_EFFORT = 0.25  # of a full training; twice that in the last round


@method(amortized=False)
def fit(
    problem: Problem,
    *,
    num_rounds: int = 5,
    num_atoms: int = 10,
    width: int = 64,
    effort: float = 1.0,
) -> Infer:
    first_size, *later_sizes = problem.round_sizes(num_rounds)
    theta, x = problem.simulate_from_prior(first_size)
    from_prior = drop_failed(theta, x)
    q = PosteriorNetwork(problem, *from_prior, width)
    train(q, q.loss, q.encode(*from_prior), problem.rng, effort=effort)

    def atomic_loss(z: Tensor, y: Tensor, log_prior: Tensor, from_prior: Tensor) -> Tensor:
        # Batches are shuffled, so the next rows are random atoms. Atom 0 is the row's own θ.
        atoms = (torch.arange(min(num_atoms, len(z)))[:, None] + torch.arange(len(z))) % len(z)
        log_q = q.log_prob(z[atoms], y)  # (num_atoms, batch)
        return -(log_q - log_prior[atoms]).log_softmax(0)[0] - from_prior * log_q[0]

    for number, size in enumerate(later_sizes, 1):
        proposed = q.infer(problem.x_o, size, problem.rng).draws
        theta, x = np.vstack([theta, proposed]), np.vstack([x, problem.simulate(proposed)])
        successful_theta, successful_x = drop_failed(theta, x)
        z, y = q.encode(successful_theta, successful_x)
        # Atoms are successful simulations, so their prior is the one given success.
        log_prior = problem.prior.log_prob_unbounded(z.double().numpy())
        log_prior += fit_log_success(problem, theta, x)(successful_theta)
        data = z, y, as_tensor(log_prior), torch.arange(len(z)) < len(from_prior[0])
        share = ROUND_EFFORT * (2 if number == len(later_sizes) else 1)
        train(q, atomic_loss, data, problem.rng, effort=share * effort)
    return q.infer
