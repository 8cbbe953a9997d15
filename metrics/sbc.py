"""Simulation-based calibration of each parameter (Talts et al. 2018). The prior passes too."""

from sbibench.arrays import Array, Rng
from sbibench.diagnostics.ranks import rank_test, with_truth
from sbibench.metric import Score, metric


@metric(ideal=0.0, ranks=False, over_test_pairs=True)
def score(test_theta: Array, test_draws: Array, rng: Rng) -> Score:
    return rank_test(with_truth(test_theta, test_draws), rng)
