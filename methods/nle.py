"""Neural likelihood estimation (Papamakarios, Sterratt and Murray 2019, with one round).

Minimises −log l(x | θ) over pairs from the prior, then samples p(θ)·l(x_o | θ). Departure: the
sampler is tempered SMC, not slice sampling, so separated modes get their right weights.
"""

from sbibench.arrays import Array
from sbibench.likelihood_posterior import posterior_of
from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.neural.likelihood import LikelihoodNetwork
from sbibench.neural.trainer import train
from sbibench.neural.validity import fit_log_success


@method(amortized=True)
def fit(problem: Problem, *, width: int = 64, effort: float = 1.0) -> Infer:
    return learn(problem, *problem.simulate_from_prior(problem.budget), width, effort)


def learn(problem: Problem, theta: Array, x: Array, width: int, effort: float) -> Infer:
    """Trains on simulations from any proposal, the failed ones included."""
    successful = drop_failed(theta, x)
    likelihood = LikelihoodNetwork(problem, *successful, width)
    train(likelihood, likelihood.loss, likelihood.encode(*successful), problem.rng, effort=effort)
    log_success = fit_log_success(problem, theta, x)
    return lambda x_o, num_draws, rng: posterior_of(
        likelihood.given(x_o, log_success), problem.prior, num_draws, rng
    )
