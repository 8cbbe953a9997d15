"""Sequential neural likelihood (Papamakarios, Sterratt and Murray 2019).

Each round simulates from the last round's posterior, then continues NLE's training on all
simulations so far. The loss needs no correction, since the likelihood is the same under any
proposal.
"""

import numpy as np

from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.neural.likelihood import LikelihoodNetwork

from .nle import learn

ROUND_EFFORT = 0.4  # of a full training, in all rounds but the last


@method(amortized=False)
def fit(problem: Problem, *, num_rounds: int = 5, width: int = 64, effort: float = 1.0) -> Infer:
    first_size, *later_sizes = problem.round_sizes(num_rounds)
    theta, x = problem.simulate_from_prior(first_size)
    likelihood = LikelihoodNetwork(problem, *drop_failed(theta, x), width)
    for size in later_sizes:
        infer = learn(problem, likelihood, theta, x, ROUND_EFFORT * effort)
        proposed = infer(problem.x_o, size, problem.rng).draws
        theta, x = np.vstack([theta, proposed]), np.vstack([x, problem.simulate(proposed)])
    return learn(problem, likelihood, theta, x, effort)
