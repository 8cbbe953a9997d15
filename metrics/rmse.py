"""Root mean squared error of the posterior mean over the test pairs, in the task's own units."""

import numpy as np

from sbibench.arrays import Array
from sbibench.metric import metric


@metric(ideal=0.0, ranks=False, over_test_pairs=True)
def score(test_theta: Array, test_draws: Array) -> float:
    return np.sqrt(np.mean((test_draws.mean(1) - test_theta) ** 2))
