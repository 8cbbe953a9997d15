"""A normalised density that is close to some weighted points, however few or long they are."""

from dataclasses import dataclass, replace

import numpy as np

from sbibench.arrays import Array, Rng, effective_size, log_normal
from sbibench.sampling.mixture import Mixture, fit_mixture

MAX_MIXTURE_DIM = 12
SHRINKAGES = (1e-9, 1e-3, 0.01, 0.1, 0.3, 0.6, 0.9, 1.0)


@dataclass(frozen=True)
class Gaussian:
    mean: Array
    scale: Array
    axes: Array  # the correlation matrix's eigenvectors, in columns
    variances: Array  # and its eigenvalues

    @classmethod
    def fit(cls, points: Array, weights: Array) -> "Gaussian":
        weights = weights / weights.sum()
        centred = points - (mean := weights @ points)
        scale = np.sqrt(weights @ centred**2).clip(1e-12)
        variances, axes = np.linalg.eigh(((centred / scale).T * weights) @ (centred / scale))
        return cls(mean, scale, axes, variances.clip(0))

    def shrunken(self, share: float) -> "Gaussian":
        """Less correlated, by this share."""
        return replace(self, variances=(1 - share) * self.variances + share)

    def sample(self, size: int, rng: Rng) -> Array:
        along_axes = np.sqrt(self.variances) * rng.standard_normal((size, len(self.mean)))
        return self.mean + self.scale * (along_axes @ self.axes.T)

    def log_prob(self, points: Array) -> Array:
        along_axes = (points - self.mean) / self.scale @ self.axes
        return (
            log_normal(along_axes, 0.0, np.sqrt(self.variances)).sum(1) - np.log(self.scale).sum()
        )


def fit_proposal(points: Array, weights: Array, rng: Rng) -> Mixture | Gaussian:
    """A mixture where the points support one, or else a Gaussian. They come in random order."""
    dim = points.shape[1]
    if dim <= MAX_MIXTURE_DIM and effective_size(weights) >= 2 * (dim + 1) * (dim + 2):
        return fit_mixture(points, weights, 12, 30.0, rng)
    split = len(points) // 5
    trial = Gaussian.fit(points[split:], weights[split:])
    share = max(
        SHRINKAGES, key=lambda s: weights[:split] @ trial.shrunken(s).log_prob(points[:split])
    )
    return Gaussian.fit(points, weights).shrunken(share)
