"""Sequential neural posterior estimation with the atomic loss (Greenberg et al. 2019).

Each round simulates from the last round's q(θ | x_o). From the second round on, q must pick each
simulation's θ out of M atoms from the batch, which is right under any proposal:

    −log [ q(θ | x)/p(θ) / Σ_m q(θ_m | x)/p(θ_m) ].

That loss does not see mass where there are no atoms, so pairs from the prior also keep some of
their −log q(θ | x), as with sbi's `use_combined_loss`. q is built on the prior's support and cannot
leak. Departure: each round starts a new q with NPE's loss, which is ten times cheaper per step, and
leaves the atomic loss only the proposal to correct for.
"""

from functools import partial

import torch
from torch import Tensor

from sbibench.arrays import Array, succeeded
from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.neural.networks import as_tensor
from sbibench.neural.trainer import train
from sbibench.neural.validity import fit_log_success

from ._rounds import in_rounds
from .npe import trained_network

ATOMIC_EFFORT = 0.35  # beside that of the plain training
PLAIN_WEIGHT = 0.2


@method(amortized=False, any_set_size=True, saves=True)
def fit(
    problem: Problem,
    *,
    num_rounds: int = 5,
    num_atoms: int = 10,
    width: int = 64,
    effort: float = 1.0,
) -> Infer:
    problem.prior.require_density()
    num_from_prior = problem.round_sizes(num_rounds)[0]
    learn_round = partial(learn, width=width, num_atoms=num_atoms, num_from_prior=num_from_prior)
    return in_rounds(problem, learn_round, num_rounds, effort)


def learn(
    problem: Problem,
    theta: Array,
    x: Array,
    effort: float,
    width: int,
    num_atoms: int,
    num_from_prior: int,
) -> Infer:
    q = trained_network(problem, theta, x, effort, width)
    if len(theta) == num_from_prior:
        return q.infer

    def atomic_loss(z: Tensor, y: Tensor, log_prior: Tensor, from_prior: Tensor) -> Tensor:
        # Batches are shuffled, so the next rows are random atoms. Atom 0 is the row's own θ.
        rows = torch.arange(len(z), device=z.device)
        atoms = (rows[:num_atoms, None] + rows) % len(z)
        log_q = q.log_prob(z[atoms], y)  # (num_atoms, batch)
        return -(log_q - log_prior[atoms]).log_softmax(0)[0] - PLAIN_WEIGHT * from_prior * log_q[0]

    successful_theta, successful_x = drop_failed(theta, x)
    z, y = q.encode(successful_theta, successful_x)
    # Atoms are successful simulations, so their prior is the one given success.
    log_prior = q.log_prior(z.double().numpy()) + fit_log_success(problem, theta, x)(
        successful_theta
    )
    from_prior = torch.as_tensor(succeeded(x).nonzero()[0] < num_from_prior)
    data = z, y, as_tensor(log_prior), from_prior
    train(problem, q, atomic_loss, data, ATOMIC_EFFORT * effort, sound_start=False)
    return q.infer
