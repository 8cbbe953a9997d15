"""Mean log q(true θ | x) over the test pairs. Higher is better, and `exact` shows the best.

A proper score: its gap to `exact` is the KL from the true posterior, averaged over data sets.
"""

from sbibench.arrays import Array
from sbibench.metric import metric


@metric(ideal=None, over_test_pairs=True)
def score(test_theta_log_prob: Array) -> float:
    return test_theta_log_prob.mean()
