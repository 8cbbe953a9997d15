"""The closed-form classifiers of `c2st`, and their blend. A logit is positive for the draws."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import expit, log_expit

from sbibench.arrays import Array, Rng, effective_size
from sbibench.sampling.mixture import fit_mixture

MAX_LOGIT = 12.0


@dataclass(frozen=True)
class Fold:
    """Whitened points (n, dim), and per point its set, its share in that set, and its role."""

    points: Array
    label: Array
    shares: Array
    training: Array
    validation: Array

    def balanced(self, rows: Array) -> Array:
        """Weights for these rows that give each set one half."""
        label, shares = self.label[rows], self.shares[rows]
        return shares / np.where(label, shares[label].sum(), shares[~label].sum()) / 2

    def training_sets(self) -> list[tuple[Array, Array]]:
        """Points and weights of the reference, then of the draws."""
        masks = (self.training & (self.label == side) for side in (False, True))
        return [(self.points[rows], self.shares[rows] / self.shares[rows].sum()) for rows in masks]


def gaussian_logits(fold: Fold) -> Array:
    """(n, 6): the full Gaussian log ratio, then parts of it that few parameters describe.

    In many dimensions the full ratio drowns a small difference in estimation noise.
    """
    points, dim = fold.points, fold.points.shape[1]
    means, covariances, log_densities, variance = [], [], [], 0.0
    for sample, weights in fold.training_sets():
        means.append(weights @ sample)
        covariances.append(((sample - means[-1]).T * weights) @ (sample - means[-1]))
        variances, axes = np.linalg.eigh(covariances[-1])
        variances = variances.clip(1e-12)
        distance = ((points - means[-1]) @ (axes / np.sqrt(variances))) ** 2
        log_densities.append(-(distance.sum(1) + np.log(variances).sum()) / 2)
        variance += 1 / effective_size(weights)
    noise, change = np.sqrt(variance), covariances[1] - covariances[0]
    sizes, axes = np.linalg.eigh(change)
    # Noise alone gives eigenvalues up to 2√dim, and entries up to √(2 log count), times `noise`.
    changes = [
        np.eye(dim) * np.trace(change) / dim,
        np.diag(np.diag(change)),
        change * (np.abs(change) > noise * np.sqrt(4 * np.log(dim + 1))),
        (axes * sizes * (np.abs(sizes) > 2 * noise * np.sqrt(dim))) @ axes.T,
    ]
    quadratic = [(((points @ part) * points).sum(1) - np.trace(part)) / 2 for part in changes]
    linear = points @ (means[1] - means[0])
    return np.column_stack([log_densities[1] - log_densities[0], linear, *quadratic])


def mixture_logits(fold: Fold, rng: Rng) -> Array:
    """(n, 1): the log ratio of two mixtures, which finds thin and separated modes."""
    dim = fold.points.shape[1]
    if dim > 12:  # a component has too many parameters to add anything
        return np.empty((len(fold.points), 0))
    needed, logits = ~fold.training, np.zeros((len(fold.points), 1))
    first, second = (
        fit_mixture(*sample, min(32, 120 // dim), 30.0, rng, 20).log_prob(fold.points[needed])
        for sample in fold.training_sets()
    )
    logits[needed, 0] = second - first
    return logits


def neighbour_logits(fold: Fold) -> Array:
    """(n, 2): the votes of few and of many nearest points, which follow sharp edges."""
    if fold.points.shape[1] > 3 or fold.training.sum() < 64:  # no point has near neighbours
        return np.empty((len(fold.points), 0))
    needed, logits = ~fold.training, np.zeros((len(fold.points), 2))
    nearest = KDTree(fold.points[fold.training]).query(fold.points[needed], 32)[1]
    weights = fold.balanced(fold.training)
    label, weights = fold.label[fold.training][nearest], (weights / weights.mean())[nearest]
    for_draws, for_reference = ((weights * side).cumsum(1)[:, [7, -1]] for side in (label, ~label))
    logits[needed] = np.log((for_draws + 0.5) / (for_reference + 0.5))
    return logits


def blend(fold: Fold, logits: Array) -> tuple[Array, float]:
    """The logits' (n, m) best non-negative combination (n,), and its validation accuracy."""
    logits = np.column_stack([logits.clip(-MAX_LOGIT, MAX_LOGIT), np.ones(len(logits))])
    signed = logits[fold.validation] * np.where(fold.label[fold.validation], 1, -1)[:, None]
    weights = fold.balanced(fold.validation)
    # The sets are balanced, so the intercept is near 0 and gets the stronger prior.
    penalty = np.append(np.ones(logits.shape[1] - 1), 30) / effective_size(weights)

    def loss(coefficients: Array) -> tuple[float, Array]:
        margin = signed @ coefficients
        value = -weights @ log_expit(margin) + penalty @ coefficients**2
        return value, -(weights * expit(-margin)) @ signed + 2 * penalty * coefficients

    bounds = [(0, None)] * (logits.shape[1] - 1) + [(None, None)]
    best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return logits @ best, float(weights @ (signed @ best > 0))
