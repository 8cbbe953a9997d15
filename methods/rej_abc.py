"""Rejection ABC (Pritchard et al. 1999): keep the simulations closest to the observation.

As in Lueckmann et al. (2021), the 100 closest are smoothed by a Gaussian kernel with a
cross-validated bandwidth. Departures: distances are taken on standardised data; the kernel
lives in the prior's unbounded space, so no draw leaves the prior; at most a tenth is kept.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from sbibench.arrays import Array, Rng
from sbibench.method import Infer, Posterior, Problem, drop_failed, method
from sbibench.transforms import DataTransform

BANDWIDTHS = np.geomspace(0.02, 1.5, 16)  # in standard deviations of the kept parameters


@method(amortized=True)
def fit(problem: Problem, *, num_kept: int = 100) -> Infer:
    theta, x = drop_failed(*problem.simulate_from_prior(problem.budget))
    prior, data = problem.prior, problem.data
    data_transform = DataTransform.fit(data.values, x, data.point_dim)
    z, y = prior.transform.forward(theta), data_transform.forward(x)
    num_kept = max(2, min(num_kept, len(x) // 10))

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        distance = cdist(data_transform.forward(x_o[None]), y)[0]  # (num_simulations,)
        kept = z[np.argsort(distance, kind="stable")[:num_kept]]  # (num_kept, dim_theta)
        sd = _bandwidth(kept / kept.std(0)) * kept.std(0)

        def log_prob(theta: Array) -> Array:
            points = prior.transform.forward(theta)
            log_sum = logsumexp(-cdist(points / sd, kept / sd, "sqeuclidean") / 2, axis=1)
            log_density = log_sum - np.log(num_kept) - np.log(np.sqrt(2 * np.pi) * sd).sum()
            log_density += prior.transform.log_det(points)
            return np.where(prior.contains(theta), log_density, -np.inf)

        draws = prior.transform.inverse(rng.normal(rng.choice(kept, num_draws), sd))
        return Posterior(draws, log_prob=log_prob, no_evidence="ABC does not estimate the evidence")

    return infer


def _bandwidth(points: Array) -> float:
    """The one with the highest leave-one-out likelihood."""
    squared = cdist(points, points, "sqeuclidean")
    np.fill_diagonal(squared, np.inf)
    log_sums = logsumexp(-squared / (2 * BANDWIDTHS[:, None, None] ** 2), axis=2)
    return float(BANDWIDTHS[(log_sums.mean(1) - points.shape[1] * np.log(BANDWIDTHS)).argmax()])
