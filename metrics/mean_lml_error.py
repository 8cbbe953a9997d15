"""`lml_error`, averaged over the test pairs. Each needs a reference, which is made once."""

from sbibench.arrays import Array
from sbibench.metric import Score, metric

from ._agreement import agreement


@metric(ideal=0.0, over_test_pairs=True)
def score(test_log_evidence: Array, test_true_log_evidence: Array) -> Score:
    return agreement(test_log_evidence, test_true_log_evidence)
