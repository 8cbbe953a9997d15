"""What the ABC methods share: the distance, and the smoothing of the parameters they keep."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from sbibench.arrays import Array, Rng
from sbibench.data import Data
from sbibench.method import Posterior
from sbibench.priors import Prior
from sbibench.transforms import DataTransform

BANDWIDTHS = np.geomspace(0.02, 1.5, 16)  # in standard deviations of the kept parameters


def closest(y: Array, y_o: Array, num_kept: int) -> Array:
    """The rows of y (n, dim_x) nearest to y_o (dim_x,); at most a tenth of them."""
    order = np.argsort(cdist(y_o[None], y)[0], kind="stable")
    return order[: max(2, min(num_kept, len(y) // 10))]


@dataclass(frozen=True)
class Kernels:
    """A Gaussian of sd (dim,) on each centre (n, dim), in the prior's unbounded space."""

    centres: Array
    weights: Array
    sd: Array

    def sample(self, size: int, rng: Rng) -> Array:
        return rng.normal(rng.choice(self.centres, size, p=self.weights), self.sd)

    def log_prob(self, z: Array) -> Array:
        squared = cdist(z / self.sd, self.centres / self.sd, "sqeuclidean")
        log_sum = logsumexp(-squared / 2, axis=1, b=self.weights)
        return log_sum - np.log(np.sqrt(2 * np.pi) * self.sd).sum()


def smoothed(prior: Prior, z: Array, weights: Array, num_draws: int, rng: Rng) -> Posterior:
    """A kernel density estimate, with the bandwidth of the highest leave-one-out likelihood."""
    squared = cdist(z / z.std(0), z / z.std(0), "sqeuclidean")
    np.fill_diagonal(squared, np.inf)
    log_sums = logsumexp(-squared / (2 * BANDWIDTHS[:, None, None] ** 2), axis=2, b=weights)
    bandwidth = BANDWIDTHS[(log_sums @ weights - prior.dim * np.log(BANDWIDTHS)).argmax()]
    kernels = Kernels(z, weights, bandwidth * z.std(0))
    return Posterior(
        prior.transform.inverse(kernels.sample(num_draws, rng)),
        log_prob=lambda theta: prior.in_task_units(prior.transform, kernels.log_prob, theta),
        no_evidence="ABC does not estimate the evidence",
    )


def comparable(data: Data, x: Array) -> Callable[[Array], Array]:
    """Scales data for distances. Single values of a set are sorted, since their order is noise."""
    scaled = DataTransform.of(data, x).forward
    if data.structure == "set" and data.point_dim == 1:
        return lambda x: np.sort(scaled(x))
    return scaled
