"""C2ST under the protocol of Lueckmann et al. (2021), to compare with published numbers.

Both sets are standardised by the reference. scikit-learn's MLP, with two ReLU layers of 10·dim
units, is scored over five shuffled folds, all with seed 1. The protocol assumes equal sets of
distinct draws. Draws with copies are thinned to their effective number, and get the allowance of
`c2st`. The larger set is thinned, and the copies that remain stay in one fold.
"""

import numpy as np
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier

from sbibench.arrays import Array, Rng, effective_size, resample
from sbibench.metric import metric
from sbibench.samples import group_copies, merge_copies, thinned

from ._allowance import with_allowance

MAX_DRAWS = 10_000


@metric(ideal=0.5)
def score(draws: Array, reference: Array, rng: Rng) -> float:
    distinct, shares = merge_copies(draws, "draws")
    kept = draws
    if len(distinct) < len(draws):  # the network would learn the copies by heart, and nothing else
        kept = distinct[resample(shares, round(effective_size(shares)), rng)]
    accuracy = fold_accuracies(kept, reference, rng, slice(None)).mean()
    return with_allowance(accuracy, draws, len(reference))


def fold_accuracies(draws: Array, reference: Array, rng: Rng, which: slice) -> Array:
    size = min(len(draws), len(reference), MAX_DRAWS)
    draws, reference = thinned(draws, size, rng), thinned(reference, size, rng)
    merge_copies(draws, "draws")  # refuses sets that cannot fill the folds
    merge_copies(reference, "reference draws")
    pooled = np.concatenate([reference, draws])
    sd = np.where(np.ptp(reference, axis=0) > 0, reference.std(0, ddof=1), pooled.std(0))
    standard = (pooled - reference.mean(0)) / np.where(np.ptp(pooled, axis=0) > 0, sd, np.inf)

    group = group_copies(pooled)
    folds = [
        tuple(np.flatnonzero(np.isin(group, part)) for part in split)
        for split in KFold(5, shuffle=True, random_state=1).split(np.unique(group))
    ]
    classifier = MLPClassifier((10 * draws.shape[1],) * 2, max_iter=10_000, random_state=1)
    labels = np.repeat([0, 1], size)
    return cross_val_score(
        classifier, standard.astype(np.float32), labels, cv=folds[which], error_score="raise"
    )
