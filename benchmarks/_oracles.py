"""Posteriors by methods that use neither the sampler nor the closed forms.

Each returns points (n, dim) and log weights (n,) whose mean exp is the evidence.
"""

import numpy as np
from scipy.stats import invwishart, multivariate_t

from sbibench.arrays import effective_size, normalised_weights


def on_a_grid(task, x_o, size):
    """For two parameters: the midpoint rule, zoomed twice onto the mass."""
    transform = task.prior.transform
    bounded = np.isfinite(task.prior.high).all()
    low, high = (task.prior.low, task.prior.high) if bounded else np.array([[-7, -7], [7, 7]])
    for points_per_side in (size // 2, size // 2, size):
        step = (high - low) / points_per_side
        axes = low[:, None] + step[:, None] * (np.arange(points_per_side) + 0.5)
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        theta = points if bounded else transform.inverse(points)
        log_weights = task.log_joint(theta, x_o) + np.log((high - low).prod())
        log_weights -= 0 if bounded else transform.log_det(points)
        kept = points[log_weights > log_weights.max() - 30]
        low, high = (
            np.maximum(low, kept.min(0) - 4 * step),
            np.minimum(high, kept.max(0) + 4 * step),
        )
    return theta, log_weights


def around(task, x_o, true_theta, rng, size=20_000):
    """Adaptive Student t importance sampling that starts at the true parameters."""
    transform, dim = task.prior.transform, task.prior.dim
    mean, covariance = transform.forward(true_theta), 0.02**2 * np.eye(dim)
    for num_points in [size // 10] * 10 + [size]:
        proposal = multivariate_t(mean, covariance, df=5, seed=rng)
        z = proposal.rvs(num_points)
        theta = transform.inverse(z)
        log_weights = task.log_joint(theta, x_o) - transform.log_det(z) - proposal.logpdf(z)
        flattened = (normalised_weights(log_weights * 0.7**power) for power in range(200))
        weights = next(w for w in flattened if effective_size(w) > num_points / 20)
        mean, covariance = weights @ z, np.cov(z.T, aweights=weights)
    return theta, log_weights


def of_slcp(task, x_o, true_theta, rng, size=400_000):
    """Importance sampling of one of the four mirror modes, θ₃ and θ₄ positive."""
    points = x_o[getattr(task, "informative", slice(None))].reshape(4, 2)
    scatter = 3 * np.cov(points.T)
    if scatter.diagonal().min() < 1e-4:  # the jitter dominates, which the Wishart ignores
        theta, log_weights = around(task, x_o, true_theta, rng, size)
        # The proposal may straddle a mirror, so only its own quadrant counts.
        own = (np.sign(theta[:, 2:4]) == np.sign(true_theta[2:4])).all(1)
        return theta, np.where(own, log_weights + np.log(4), -np.inf)
    covariance = invwishart(2.5, scatter, seed=rng).rvs(size)
    first, second = covariance[:, 0, 0], covariance[:, 1, 1]
    correlation = (covariance[:, 0, 1] / np.sqrt(first * second)).clip(-0.999, 0.999)
    noise = rng.standard_normal((2, size)) / 2
    noise[1] = correlation * noise[0] + np.sqrt(1 - correlation**2) * noise[1]
    mean = points.mean(0) + (np.sqrt([first, second]) * noise).T
    theta = np.column_stack([mean, first**0.25, second**0.25, np.arctanh(correlation)])
    constant = -1.25 * np.log(np.linalg.det(scatter)) - 14.834775
    # Rejection with the chance (1 − c²)^¼ is exact without the jitter; the ratio puts it back.
    u, v = ((points[:, None] - mean) / theta[:, 2:4] ** 2).transpose(2, 0, 1)
    free = 1 - correlation**2
    distance = ((u**2 - 2 * correlation * u * v + v**2) / free).sum(0)
    without_jitter = -distance / 2 - 2 * np.log(first * second * free) - 4 * np.log(2 * np.pi)
    ratio = task.log_joint(theta, x_o) + 5 * np.log(6) - without_jitter
    return theta, 0.25 * np.log(free) + constant + ratio
