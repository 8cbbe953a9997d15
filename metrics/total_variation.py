"""Total variation distance from the true posterior p: the mean of max(0, 1 − q/p) under p.

The best possible C2ST is (1 + this)/2.
"""

import numpy as np

from sbibench.arrays import Array
from sbibench.metric import metric


@metric(ideal=0.0)
def score(reference_log_prob: Array, reference_log_posterior: Array) -> float:
    return distance(reference_log_prob, reference_log_posterior)


def distance(log_q: Array, log_p: Array) -> float:
    return 1 - np.exp((log_q - log_p).clip(max=0)).mean()
