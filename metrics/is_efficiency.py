"""The share of q's draws that importance sampling of the true posterior p keeps: 1/E_p[p/q].

This is the limit of effective sample size over sample size. Averaging under p, not under q, is
what lets it see a mode that q never visits.
"""

import numpy as np

from sbibench.arrays import Array, log_mean_exp
from sbibench.metric import metric


@metric(ideal=1.0)
def score(reference_log_prob: Array, reference_log_posterior: Array) -> float:
    log_weights = reference_log_posterior - reference_log_prob
    return 0.0 if np.isinf(log_weights).any() else np.exp(-max(log_mean_exp(log_weights), 0))
