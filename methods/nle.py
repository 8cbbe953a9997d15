"""Neural likelihood estimation (Papamakarios, Sterratt and Murray 2019, with one round).

Minimises −log l(x | θ) over pairs from the prior, then samples p(θ)·l(x_o | θ). Departure: the
default sampler is tempered SMC, not slice sampling, so separated modes get their right weights.
"""

from dataclasses import replace

from sbibench.arrays import Array, Rng
from sbibench.method import Infer, Posterior, Problem, drop_failed, method
from sbibench.neural.likelihood import likelihood_network
from sbibench.neural.trainer import train
from sbibench.neural.whole_likelihood import WholeLikelihood
from sbibench.sampling.likelihood_posterior import Sampler, find_sampler, posterior_of


@method(amortized=True, any_set_size=True, saves=True)
def fit(problem: Problem, *, sampler: str = "smc", width: int = 64, effort: float = 1.0) -> Infer:
    theta, x = problem.simulate_from_prior(problem.budget)
    return learn(problem, theta, x, effort, width, find_sampler(sampler))


def learn(
    problem: Problem, theta: Array, x: Array, effort: float, width: int, sampler: Sampler
) -> Infer:
    likelihood = trained_likelihood(problem, theta, x, effort, width)

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        posterior = posterior_of(likelihood.given(x_o), problem.prior, num_draws, rng, sampler)
        if reason := likelihood.why_no_evidence(x_o):
            return replace(posterior, log_evidence=None, no_evidence=reason)
        return posterior

    return infer


def trained_likelihood(
    problem: Problem, theta: Array, x: Array, effort: float, width: int
) -> WholeLikelihood:
    """Trains on simulations from any proposal, the failed ones included."""
    problem.prior.require_density()
    successful = drop_failed(theta, x)
    network = likelihood_network(problem, *successful, width)
    train(problem, network, network.loss, network.encode(*successful), effort)
    return WholeLikelihood(problem, network, theta, x, effort)
