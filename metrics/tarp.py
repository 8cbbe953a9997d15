"""Tests of accuracy with random points (Lemos et al. 2023): joint calibration without a density.

Ranks the true θ by its distance from a random point, on standardised parameters. The points do not
depend on the data, so the prior passes.
"""

import numpy as np

from sbibench.arrays import Array, Rng, spread
from sbibench.diagnostics.ranks import rank_test, with_truth
from sbibench.metric import Score, metric


@metric(ideal=0.0, ranks=False, over_test_pairs=True)
def score(test_theta: Array, test_draws: Array, prior_draws: Array, rng: Rng) -> Score:
    points = rng.choice(prior_draws, len(test_theta))
    offsets = (with_truth(test_theta, test_draws) - points[:, None]) / spread(prior_draws)
    return rank_test(np.linalg.norm(offsets, axis=2, keepdims=True), rng)
