"""Neural ratio estimation with the contrastive loss (Durkan, Murray and Papamakarios 2020).

A critic f picks each simulation's θ out of a set of atoms, −log [exp f(θ, x) / Σ_m exp f(θ_m, x)],
and so learns log p(x | θ) up to a term in x. Departure: most atoms are the batch's θ that the
critic's coarse part finds plausible, since random ones are too easy to tell apart. Subtracting
their log probability of being drawn keeps the minimum (Bengio and Senécal 2008).
"""

import torch
from torch import Tensor

from sbibench.arrays import Array
from sbibench.method import Infer, LogDensity, Problem, drop_failed, method
from sbibench.neural.critic import Critic
from sbibench.neural.trainer import train
from sbibench.neural.validity import fit_log_success
from sbibench.sampling.likelihood_posterior import Sampler, find_sampler, infer_from_ratio

NUM_RIVALS = 8
# Drawn from the whole batch. Where no rival ever falls, the fine part can grow a false mode.
BLIND_SHARE = 0.125
COARSE_WEIGHT = 0.5  # of the coarse part's own loss, with the whole batch as atoms


@method(amortized=True, any_set_size=True, saves=True)
def fit(problem: Problem, *, sampler: str = "smc", width: int = 64, effort: float = 1.0) -> Infer:
    theta, x = problem.simulate_from_prior(problem.budget)
    return learn(problem, theta, x, effort, width, find_sampler(sampler))


def learn(
    problem: Problem, theta: Array, x: Array, effort: float, width: int, sampler: Sampler
) -> Infer:
    """Trains on simulations from any proposal, the failed ones included."""
    problem.prior.require_density()
    successful = drop_failed(theta, x)
    critic = Critic(problem, *successful, width)

    def loss(z: Tensor, y: Tensor) -> Tensor:
        coarse, phi, psi = critic.coarse(z, y)
        log_chance = coarse.log_softmax(1)  # (batch, batch)
        chance = (1 - BLIND_SHARE) * log_chance.detach().exp() + BLIND_SHARE / len(z)
        cumulative = chance.cumsum(1)[:, :-1].contiguous()
        rivals = torch.searchsorted(cumulative, torch.rand(len(z), NUM_RIVALS, device=z.device))
        atoms = torch.hstack([torch.arange(len(z), device=z.device)[:, None], rivals])
        logits = (coarse - chance.log()).gather(1, atoms) + critic.fine(phi, psi, atoms)
        return -logits.log_softmax(1)[:, 0] - COARSE_WEIGHT * log_chance.diagonal()

    train(problem, critic, loss, critic.encode(*successful), effort)
    log_success = fit_log_success(problem, theta, x)

    def log_ratio(x_o: Array) -> LogDensity:
        given_success = critic.given(x_o)
        return lambda theta: given_success(theta) + log_success(theta)

    return infer_from_ratio(log_ratio, problem.prior, sampler)
