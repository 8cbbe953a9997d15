"""KL(true posterior ‖ q) in nats, averaged over the reference draws. It needs no classifier."""

from sbibench.arrays import Array
from sbibench.metric import metric


@metric(ideal=0.0)
def score(reference_log_prob: Array, reference_log_posterior: Array) -> float:
    return (reference_log_posterior - reference_log_prob).mean()
