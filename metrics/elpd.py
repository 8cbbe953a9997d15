"""Expected log predictive density of a second data set from each test pair's θ. Higher is better.

It uses a jointly learned likelihood, or else the true one. A set's points are scored one by one.
"""

import numpy as np

from sbibench.arrays import Array, stream, succeeded
from sbibench.diagnostics import predictive
from sbibench.harness import Fitted
from sbibench.method import JointModel
from sbibench.metric import Score, metric


@metric(ideal=None, over_test_pairs=True)
def score(test_theta: Array, test_draws: Array, fit: Fitted) -> Score:
    pointwise, note = predictive.pointwise_likelihood(fit)
    new = fit.task.checked_simulate(test_theta, stream("new data"))  # the same for all methods
    pairs = zip(test_draws[succeeded(new)], new[succeeded(new)], strict=True)
    value = np.mean([predictive.elpd(pointwise, *pair).sum() for pair in pairs])
    return Score(float(value), note, uses_true_likelihood=not isinstance(fit.infer, JointModel))
