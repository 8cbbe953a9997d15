"""Expected coverage of highest-density regions, minus their level (Hermans et al. 2022).

Averaged over levels: negative is overconfident, positive is cautious. The range is ±0.5.
"""

from dataclasses import replace

from sbibench.arrays import Array, Rng
from sbibench.diagnostics.ranks import rank_test, with_truth
from sbibench.metric import Score, metric


@metric(ideal=0.0, ranks=False, over_test_pairs=True)
def score(test_theta_log_prob: Array, test_draws_log_prob: Array, rng: Rng) -> Score:
    result = rank_test(-with_truth(test_theta_log_prob, test_draws_log_prob)[..., None], rng)
    assert result.curves is not None
    return replace(result, value=float(result.curves.mean()))
