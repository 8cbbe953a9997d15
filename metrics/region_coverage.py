"""The share of the test pairs whose θ lies in the 95% likelihood-ratio confidence region.

The threshold is Wilks's χ², so even `exact` misses 0.95 where that theorem does not hold.
"""

from sbibench.arrays import Array, Rng
from sbibench.diagnostics.frequentist import coverage, statistics_at_truth
from sbibench.harness import Fitted
from sbibench.metric import Score, metric


@metric(ideal=0.95, ranks=False, over_test_pairs=True)
def score(test_theta: Array, test_x: Array, fit: Fitted, rng: Rng) -> Score:
    statistics, dim = statistics_at_truth(fit, test_theta, test_x, rng), test_theta.shape[1]
    note = f"the 68% region covers {coverage(statistics, dim, 0.68):.1%}"
    details = {"statistics": statistics, "theta": test_theta}
    return Score(coverage(statistics, dim, 0.95), note, details=details)
