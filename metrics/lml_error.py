"""Absolute error of the log marginal likelihood, in nats. The note names the estimator."""

from sbibench.metric import metric


@metric(ideal=0.0)
def score(log_evidence: float, true_log_evidence: float) -> float:
    return abs(log_evidence - true_log_evidence)
