"""Posterior contraction: 1 − posterior variance / prior variance (Schad et al. 2021).

Averaged over parameters and test pairs. `exact` shows the right value; more is overconfident.
"""

from sbibench.arrays import Array
from sbibench.metric import metric


@metric(ideal=None, ranks=False, over_test_pairs=True)
def score(test_draws: Array, prior_draws: Array) -> float:
    return 1 - (test_draws.var(1, ddof=1) / prior_draws.var(0, ddof=1)).mean()
