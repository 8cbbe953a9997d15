"""Absolute error of the log Bayes factor against a rival task, averaged over the test pairs."""

from sbibench.arrays import Array, Rng, stream
from sbibench.errors import NotApplicable
from sbibench.harness import Fitted, stacked
from sbibench.metric import Score, metric, refuse_failed

from ._agreement import agreement


@metric(ideal=0.0, over_test_pairs=True)
def score(
    test_x: Array,
    test_draws: Array,
    test_log_evidence: Array,
    test_true_log_evidence: Array,
    rival_fit: Fitted,
    rival_true_log_evidence: Array,
    rng: Rng,
) -> Score:
    stand_in = rival_fit.task.prior.sample(1, stream("rival"))  # these data have no θ of its own
    rival = stacked(
        [rival_fit.for_test_pair(x, stand_in, test_draws.shape[1], rng) for x in test_x]
    )
    refuse_failed(["test_log_evidence"], rival.facts)
    if "test_log_evidence" not in rival.values:
        raise NotApplicable(rival.notes["test_log_evidence"])
    estimate = test_log_evidence - rival.values["test_log_evidence"]
    return agreement(estimate, test_true_log_evidence - rival_true_log_evidence)
