"""Absolute error of the leave-one-out ELPD of a set, in nats, averaged over the test pairs."""

import numpy as np

from sbibench.arrays import Array, Rng
from sbibench.diagnostics.predictive import loo
from sbibench.harness import Fitted
from sbibench.method import JointModel
from sbibench.metric import Score, metric
from sbibench.progress import progress

from ._agreement import agreement

NUM_DRAWS = 500  # per point left out


@metric(ideal=0.0, over_test_pairs=True)
def score(test_x: Array, test_true_loo: Array, fit: Fitted, joint: JointModel, rng: Rng) -> Score:
    estimates = [loo(fit, x, NUM_DRAWS, rng).sum() for x in progress(test_x, "leave-one-out")]
    return agreement(np.array(estimates), test_true_loo)
