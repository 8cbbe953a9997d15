"""A mixture of Student t distributions, fitted to weighted points by Gaussian EM.

The sampler refits one at every temperature, so this is built for many small fits: on quadratic
features of the points, an EM step is two matrix products.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import gammaln

from sbibench.arrays import Array, Rng, effective_size, resample

# Share of a component twice as wide as all points together, which covers what the others miss.
BROAD_SHARE = 0.1
VARIANCE_FLOOR = 1e-10


@dataclass(frozen=True)
class Mixture:
    """K components, held in coordinates standardised by `centre` and `scale` (D,)."""

    centre: Array
    scale: Array
    weights: Array  # (K,)
    means: Array  # (K, D)
    cholesky: Array  # (K, D, D), of the scale matrices
    degrees_of_freedom: float

    def log_prob(self, points: Array) -> Array:
        """(n, D) → (n,)."""
        dim, df = len(self.centre), self.degrees_of_freedom
        coefficients, log_det = _mahalanobis_form(self.means, self.cholesky)
        distance = (coefficients @ _features((points - self.centre) / self.scale)).clip(0)
        log_parts = (np.log(self.weights) - log_det)[:, None] - (df + dim) / 2 * np.log(
            1 + distance / df
        )
        peak = log_parts.max(0)
        constant = gammaln((df + dim) / 2) - gammaln(df / 2) - dim / 2 * np.log(df * np.pi)
        return peak + np.log(np.exp(log_parts - peak).sum(0)) + constant - np.log(self.scale).sum()

    def sample(self, size: int, rng: Rng) -> Array:
        component, offset = self._offsets(size, rng)
        stretch = np.sqrt(self.degrees_of_freedom / rng.chisquare(self.degrees_of_freedom, size))
        return self.centre + self.scale * (self.means[component] + stretch[:, None] * offset)

    def steps(self, size: int, rng: Rng) -> Array:
        """Symmetric random-walk steps, each shaped like a randomly chosen component."""
        return self.scale * self._offsets(size, rng)[1]

    def blended(self, other: "Mixture | None", share: float) -> "Mixture":
        """With the other's components, if there is one, at this share of the weight."""
        if other is None:
            return self
        means = (other.centre + other.scale * other.means - self.centre) / self.scale
        cholesky = (other.scale / self.scale)[:, None] * other.cholesky
        return replace(
            self,
            weights=np.concatenate([(1 - share) * self.weights, share * other.weights]),
            means=np.concatenate([self.means, means]),
            cholesky=np.concatenate([self.cholesky, cholesky]),
        )

    def _offsets(self, size: int, rng: Rng) -> tuple[Array, Array]:
        component = rng.choice(len(self.weights), size, p=self.weights)
        noise = rng.standard_normal((size, len(self.centre)))
        return component, np.einsum("nij,nj->ni", self.cholesky[component], noise)


def fit_mixture(
    points: Array,
    weights: Array,
    max_components: int,
    degrees_of_freedom: float,
    rng: Rng,
    num_iterations: int = 12,
) -> Mixture:
    """Fits points (n, D) with weights (n,), using as many components as they can support."""
    dim, size = points.shape[1], effective_size(weights)
    weights = weights / weights.sum()
    centre = weights @ points
    scale = np.sqrt(weights @ (points - centre) ** 2).clip(1e-12)
    standard = (points - centre) / scale
    features = _features(standard)  # (F, n)
    num_components = int(np.clip(size / (1.5 * len(features)), 1, max_components))

    seeds = standard[resample(weights, num_components, rng)]
    log_parts = 4 * (seeds @ standard.T - 0.5 * (seeds**2).sum(1, keepdims=True))  # (K, n)
    for _ in range(num_iterations if num_components > 1 else 1):
        # The floor keeps subnormal numbers, which are very slow, out of the products.
        responsibility = np.exp((log_parts - log_parts.max(0)).clip(-40))
        responsibility *= weights / responsibility.sum(0)
        shares, means, cholesky = _components(responsibility @ features.T, dim, size)
        coefficients, log_det = _mahalanobis_form(means, cholesky)
        log_parts = (-0.5 * coefficients) @ features + (np.log(shares) - log_det)[:, None]

    _, overall_mean, overall_cholesky = _components((features @ weights)[None], dim, size)
    return Mixture(
        centre,
        scale,
        np.append((1 - BROAD_SHARE) * shares, BROAD_SHARE),
        np.concatenate([means, overall_mean]),
        np.concatenate([cholesky, 2 * overall_cholesky]),
        degrees_of_freedom,
    )


@cache
def _pairs(dim: int) -> tuple[Array, ...]:
    return np.triu_indices(dim)


def _features(points: Array) -> Array:
    """(n, D) → (F, n): the constant, each coordinate, and each product of two."""
    columns = np.ascontiguousarray(points.T)
    products = [columns[first] * columns[first:] for first in range(len(columns))]
    return np.concatenate([np.ones((1, len(points))), columns, *products])


def _components(sums: Array, dim: int, size: float) -> tuple[Array, Array, Array]:
    """Shares, means and Cholesky factors from weighted sums of the features, (K, F)."""
    sums = sums[sums[:, 0] >= min((dim + 2) / size, sums[:, 0].max())]
    shares, moments = sums[:, 0], sums[:, 1:] / sums[:, :1]
    means, (first, second) = moments[:, :dim], _pairs(dim)
    covariance = np.empty((len(sums), dim, dim))
    covariance[:, first, second] = covariance[:, second, first] = moments[:, dim:]
    covariance -= means[:, :, None] * means[:, None, :]
    # Few points overstate correlations; a wider diagonal makes up for that.
    diagonal, inflation = np.arange(dim), 1 + 0.5 / (size * shares[:, None])
    covariance[:, diagonal, diagonal] *= inflation
    covariance[:, diagonal, diagonal] += VARIANCE_FLOOR
    return shares / shares.sum(), means, np.linalg.cholesky(covariance)


def _mahalanobis_form(means: Array, cholesky: Array) -> tuple[Array, Array]:
    """Coefficients (K, F) of the squared Mahalanobis distances, and log det of the factors."""
    first, second = _pairs(means.shape[1])
    whitening = np.linalg.inv(cholesky)
    precision = whitening.transpose(0, 2, 1) @ whitening
    pulled = (precision @ means[..., None])[..., 0]
    quadratic = precision[:, first, second] * np.where(first == second, 1, 2)
    coefficients = np.hstack([(pulled * means).sum(1, keepdims=True), -2 * pulled, quadratic])
    return coefficients, np.log(cholesky.diagonal(0, 1, 2)).sum(1)
