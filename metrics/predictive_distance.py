"""Median Euclidean distance of posterior predictive data from the observation.

As in Lueckmann et al. (2021). A point estimate can beat `exact`. A failed simulation counts as
infinitely far.
"""

import numpy as np

from sbibench.arrays import Array, Rng
from sbibench.metric import metric
from sbibench.samples import thinned
from sbibench.task import Task

MAX_DRAWS = 10_000


@metric(ideal=None, ranks=False)
def score(draws: Array, x_o: Array, task: Task, rng: Rng) -> float:
    x = task.checked_simulate(thinned(draws, MAX_DRAWS, rng), rng)
    distance = np.linalg.norm(x - x_o, axis=1)
    return float(np.median(np.where(np.isnan(distance), np.inf, distance)))
