"""The 2-Wasserstein distance from the reference, in the task's own units.

Exact optimal transport (POT) between at most 2,000 draws of each set. Equal distributions do not
give 0: the floor grows with the dimension, and the `exact` control shows it. In many dimensions
draws that are a little too narrow get below that floor, so this metric does not rank.
"""

import numpy as np
import ot
from scipy.spatial.distance import cdist

from sbibench.arrays import Array, Rng
from sbibench.errors import InferenceError
from sbibench.metric import metric
from sbibench.samples import thinned

MAX_DRAWS = 2000
MAX_ITERATIONS = 100_000_000


@metric(ideal=0.0, ranks=False)
def score(draws: Array, reference: Array, rng: Rng) -> float:
    cost = cdist(thinned(draws, MAX_DRAWS, rng), thinned(reference, MAX_DRAWS, rng), "sqeuclidean")
    unit = cost.mean() or 1.0  # the solver's tolerances are absolute
    mean_cost, log = ot.emd2([], [], cost / unit, numItermax=MAX_ITERATIONS, log=True)
    if log["result_code"] != 1:
        raise InferenceError(f"Optimal transport did not converge: {log['warning']}")
    return np.sqrt(mean_cost * unit)
