"""A broad and a narrow Gaussian around the same mean (Sisson et al. 2007).

θ ~ U[−10, 10]² and x ~ ½N(θ, I) + ½N(θ, 0.01·I), with the component drawn per simulation.
"""

import numpy as np

from sbibench import priors
from sbibench.arrays import Array, Rng, log_mean_exp, log_normal, normalised_weights
from sbibench.task import Data, Solution, Task

from . import _truncated_normal

BOUND = 10.0
SDS = np.array([1.0, 0.1])


class GaussianMixture(Task):
    prior = priors.uniform([-BOUND] * 2, [BOUND] * 2)
    data = Data((2,))

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return rng.normal(theta, rng.choice(SDS, (len(theta), 1)))

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        broad, narrow = (log_normal(x, theta, sd).sum(1) for sd in SDS)
        return np.logaddexp(broad, narrow) - np.log(2)

    def closed_form(self, x_o: Array, num_draws: int, rng: Rng) -> Solution:
        log_masses = _truncated_normal.log_mass(x_o, SDS[:, None], BOUND).sum(1)
        sd = rng.choice(SDS, (num_draws, 1), p=normalised_weights(log_masses))
        draws = _truncated_normal.sample(x_o, sd, BOUND, num_draws, rng)
        return Solution(draws, log_mean_exp(log_masses) - 2 * np.log(2 * BOUND))
