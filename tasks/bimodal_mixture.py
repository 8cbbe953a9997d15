"""Ten points from two mirrored Gaussians, so ±θ are equally likely (Schmitt et al. 2024).

θ ~ N(0, I₂), and each point comes from ½N(θ, v·I) + ½N(−θ, v·I). The variance v is ¼ in the
paper's code and ½ in a 2023 talk by Radev.
"""

import itertools

import numpy as np

from sbibench import priors
from sbibench.arrays import Array, Rng, log_mean_exp, log_normal, normalised_weights
from sbibench.task import Data, Solution, Task

NUM_POINTS = 10
SIGNS = np.array(list(itertools.product([-1.0, 1.0], repeat=NUM_POINTS)))


class BimodalMixture(Task):
    prior = priors.normal(np.zeros(2), np.eye(2))
    data = Data((NUM_POINTS, 2), structure="set")

    def __init__(self, variance: float = 0.25) -> None:
        self.variance, self.sd = variance, np.sqrt(variance)

    def simulate(self, theta: Array, rng: Rng) -> Array:
        signs = rng.choice([-1.0, 1.0], (len(theta), NUM_POINTS, 1))
        return rng.normal(signs * theta[:, None], self.sd).reshape(len(theta), -1)

    def simulate_misspecified(self, theta: Array, severity: float, rng: Rng) -> Array:
        """Up to half of the points are outliers from N(0, 2²·I)."""
        points = self.simulate(theta, rng).reshape(len(theta), NUM_POINTS, 2)
        outlying = rng.random((len(theta), NUM_POINTS, 1)) < severity / 2
        return np.where(outlying, rng.normal(0, 2, points.shape), points).reshape(len(theta), -1)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        points = x.reshape(-1, NUM_POINTS, 2)
        plus, minus = (log_normal(points, s * theta[:, None], self.sd).sum(2) for s in (1, -1))
        return (np.logaddexp(plus, minus) - np.log(2)).sum(1)

    def closed_form(self, x_o: Array, num_draws: int, rng: Rng) -> Solution:
        """Given each point's sign the model is conjugate, so the posterior mixes 2¹⁰ Gaussians."""
        precision = 1 + NUM_POINTS / self.variance
        means = SIGNS @ x_o.reshape(NUM_POINTS, 2) / (self.variance * precision)
        log_weights = precision * (means**2).sum(1) / 2
        chosen = rng.choice(means, num_draws, p=normalised_weights(log_weights))
        log_evidence = (
            log_normal(x_o, 0.0, self.sd).sum() - np.log(precision) + log_mean_exp(log_weights)
        )
        return Solution(rng.normal(chosen, 1 / np.sqrt(precision)), log_evidence)
