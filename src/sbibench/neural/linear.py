"""Linear-Gaussian fits, which networks start from: on few simulations they are hard to beat."""

import numpy as np

from sbibench.arrays import Array


def ridge_regression(y: Array, x: Array) -> Array:
    """Slopes (dim_x, dim_y) for centred data, each output's penalty by generalised CV."""
    if not x.any():
        return np.zeros((x.shape[1], y.shape[1]))
    variances, directions = np.linalg.eigh(x.T @ x)
    projected = directions.T @ (x.T @ y)
    penalties = len(x) * np.logspace(-6, 3, 19)[:, None]
    slopes = projected / (variances + penalties)[..., None]  # (penalties, dim_x, dim_y)
    residual = (y**2).sum(0) - (slopes * (2 * projected - variances[:, None] * slopes)).sum(1)
    free = len(x) - 1 - 1.4 * (variances / (variances + penalties)).sum(1, keepdims=True)
    best = np.where(free > 1, residual / free**2, np.inf).argmin(0)
    return directions @ slopes[best, :, np.arange(y.shape[1])].T


def shrunk_covariance(residuals: Array) -> Array:
    """Correlations are shrunk by the share that is noise (Schäfer and Strimmer 2005)."""
    size, dim = residuals.shape
    sd = residuals.std(0).clip(1e-3)
    standard, off_diagonal = residuals / sd, 1 - np.eye(dim)
    correlation = standard.T @ standard / size * off_diagonal
    noise = (((standard**2).T @ standard**2 / size - correlation**2) * off_diagonal).sum() / size
    kept = np.clip(1 - noise / max((correlation**2).sum(), 1e-12), 0, 0.999)
    return (kept * correlation + np.eye(dim)) * np.outer(sd, sd)


def whitening_of(residuals: Array) -> Array:
    """The lower-triangular W (dim, dim) that makes `residuals @ W.T` white."""
    return np.tril(np.linalg.inv(np.linalg.cholesky(shrunk_covariance(residuals))))


def linear_gaussian(y: Array, x: Array) -> tuple[Array, Array, Array]:
    """Slope, intercept and W, such that (y − x @ slope − intercept) @ W.T is white."""
    slope = ridge_regression(y - y.mean(0), x - x.mean(0))
    intercept = y.mean(0) - x.mean(0) @ slope
    return slope, intercept, whitening_of(y - x @ slope - intercept)
