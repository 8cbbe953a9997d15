"""Classifier two-sample test: how well draws can be told from the reference. 0.5 is ideal.

The balanced accuracy over five folds (Lopez-Paz and Oquab 2017). In each fold, Gaussian models,
mixtures, nearest neighbours and a neural network learn from 68% of the points. A further 12% stops
the network and weighs the classifiers against each other. The remaining 20% is only scored.
Few distinct draws teach the classifiers less, so they get an allowance on top.
"""

import numpy as np

from sbibench.arrays import Array, Rng
from sbibench.metric import metric
from sbibench.samples import group_copies, merge_copies, thinned
from sbibench.transforms import DataTransform

from ._allowance import with_allowance
from ._classifiers import Fold, blend, gaussian_logits, mixture_logits, neighbour_logits
from ._network_classifier import network_logits

MAX_DRAWS = 10_000
NUM_FOLDS = 5
VALIDATION_SHARE = 0.15  # of the points outside the scored fold
SEPARATED = 0.997  # a validation accuracy that leaves the network nothing to add


@metric(ideal=0.5)
def score(draws: Array, reference: Array, rng: Rng) -> float:
    first, first_shares = merge_copies(thinned(reference, MAX_DRAWS, rng), "reference draws")
    draws = thinned(draws, MAX_DRAWS, rng)
    second, second_shares = merge_copies(draws, "draws")
    pooled, shares = np.concatenate([first, second]), np.concatenate([first_shares, second_shares])
    label = np.arange(len(pooled)) >= len(first)
    points, position = _whitened(pooled), _positions(group_copies(pooled), label, rng)

    folds, scored = [], []
    for number in range(NUM_FOLDS):
        place = (position * NUM_FOLDS - number) % NUM_FOLDS
        held_out = place < 1 + VALIDATION_SHARE * (NUM_FOLDS - 1)
        folds.append(Fold(points, label, shares, ~held_out, held_out & (place >= 1)))
        scored.append(place < 1)

    logits = [
        np.hstack([gaussian_logits(fold), mixture_logits(fold, rng), neighbour_logits(fold)])
        for fold in folds
    ]
    unsettled = [k for k, fold in enumerate(folds) if blend(fold, logits[k])[1] < SEPARATED]
    for k, extra in zip(unsettled, network_logits([folds[k] for k in unsettled], rng), strict=True):
        logits[k] = np.hstack([logits[k], extra])

    accuracies = [
        fold.balanced(rows) @ ((blend(fold, fold_logits)[0][rows] > 0) == label[rows])
        for fold, fold_logits, rows in zip(folds, logits, scored, strict=True)
    ]
    return with_allowance(float(np.mean(accuracies)), draws, len(reference))


def _whitened(points: Array) -> Array:
    """Uncorrelated, of unit variance, and as close to the original axes as that allows."""
    points = points[:, np.ptp(points, axis=0) > 0]
    points = DataTransform.fit("real", points, points.shape[1]).forward(points)
    points = (points - points.mean(0)) / points.std(0)
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    return points @ (axes / np.sqrt(variances.clip(1e-10))) @ axes.T


def _positions(group: Array, label: Array, rng: Rng) -> Array:
    """A random place in [0, 1) per point, spread evenly within each set, and shared by copies."""
    membership = np.bincount(group, weights=1 + label)  # 1, 2, or 3 for a point in both sets
    position = np.empty(len(membership))
    for kind in np.unique(membership):
        size = (membership == kind).sum()
        position[membership == kind] = (rng.permutation(size) + 0.5) / size
    return position[group]
