"""Absolute error of the log Bayes factor against a rival task, averaged over the test pairs."""

import numpy as np

from sbibench.arrays import Array, Rng
from sbibench.errors import NotApplicable
from sbibench.harness import Fitted, evidence_of
from sbibench.metric import Score, metric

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
    def rival_log_evidence(x: Array) -> float:
        evidence = evidence_of(rival_fit.task, x, rival_fit.posterior(x, test_draws.shape[1], rng))
        if "log_evidence" not in evidence.values:
            raise NotApplicable(evidence.notes["log_evidence"])
        return evidence.values["log_evidence"]

    estimate = test_log_evidence - np.array([rival_log_evidence(x) for x in test_x])
    return agreement(estimate, test_true_log_evidence - rival_true_log_evidence)
