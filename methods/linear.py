"""The best linear-Gaussian posterior: a ridge regression of θ on the data, in unbounded space.

For images it is the Wiener filter. It shows how much a network adds.
"""

from functools import partial

import numpy as np

from sbibench.arrays import Array, Rng, log_normal
from sbibench.method import Infer, Posterior, Problem, drop_failed, method
from sbibench.neural.linear import linear_gaussian
from sbibench.sampling.restriction import keep_to_prior
from sbibench.transforms import DataTransform


@method(amortized=True, saves=True)
def fit(problem: Problem) -> Infer:
    prior = problem.prior
    theta, x = drop_failed(*problem.simulate_from_prior(problem.budget))
    scaled = DataTransform.of(problem.data, x).forward
    slope, intercept, whitening = linear_gaussian(prior.transform.forward(theta), scaled(x))
    colouring, log_det = np.linalg.inv(whitening), np.log(whitening.diagonal()).sum()

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        mean = scaled(x_o) @ slope + intercept

        def log_density(z: Array) -> Array:
            return log_normal((z - mean) @ whitening.T, 0.0, 1.0).sum(1) + log_det

        z = mean + rng.standard_normal((num_draws, prior.dim)) @ colouring.T
        return Posterior(
            prior.transform.inverse(z),
            log_prob=partial(prior.in_task_units, prior.transform, log_density),
        )

    return keep_to_prior(prior, infer)
