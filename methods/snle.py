"""Sequential neural likelihood (Papamakarios, Sterratt and Murray 2019).

Each round simulates from the last round's posterior, then trains NLE on all simulations so far.
The loss needs no correction, since the likelihood is the same under any proposal. Each round
starts a new network, whose scaling and linear start then suit the region that matters.
"""

import numpy as np

from sbibench.method import Infer, Problem, method

from .nle import learn

ROUND_EFFORT = 0.4  # of a full training, in all rounds but the last


@method(amortized=False)
def fit(problem: Problem, *, num_rounds: int = 5, width: int = 64, effort: float = 1.0) -> Infer:
    first_size, *later_sizes = problem.round_sizes(num_rounds)
    theta, x = problem.simulate_from_prior(first_size)
    for size in later_sizes:
        infer = learn(problem, theta, x, width, ROUND_EFFORT * effort)
        proposed = infer(problem.x_o, size, problem.rng).draws
        theta, x = np.vstack([theta, proposed]), np.vstack([x, problem.simulate(proposed)])
    return learn(problem, theta, x, width, effort)
