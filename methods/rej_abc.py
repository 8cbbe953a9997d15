"""Rejection ABC (Pritchard et al. 1999): keep the simulations closest to the observation.

As in Lueckmann et al. (2021), the 100 closest are smoothed by a Gaussian kernel with a
cross-validated bandwidth. Departures: distances are taken on standardised data; the kernel
lives in the prior's unbounded space, so no draw leaves the prior; at most a tenth is kept.
"""

import numpy as np

from sbibench.arrays import Array, Rng
from sbibench.method import Infer, Posterior, Problem, drop_failed, method
from sbibench.sampling.restriction import keep_to_prior

from ._abc import closest, comparable, smoothed


@method(amortized=True, saves=True)
def fit(problem: Problem, *, num_kept: int = 100) -> Infer:
    theta, x = drop_failed(*problem.simulate_from_prior(problem.budget))
    prior, data = problem.prior, problem.data
    scaled = comparable(data, x)
    z, y = prior.transform.forward(theta), scaled(x)

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        kept = z[closest(y, scaled(x_o), num_kept)]  # (num_kept, dim_theta)
        return smoothed(prior, kept, np.full(len(kept), 1 / len(kept)), num_draws, rng)

    return keep_to_prior(prior, infer)
