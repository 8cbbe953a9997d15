"""Kolmogorov–Smirnov distance between surrogate and simulated data at the same θ.

Averaged over the data's values and eight test pairs. An exact surrogate scores about 0.04.
"""

import numpy as np
from scipy.stats import ks_2samp

from sbibench.arrays import Array, Rng, succeeded
from sbibench.method import JointModel
from sbibench.metric import Score, metric
from sbibench.task import Task

NUM_PAIRS, NUM_RUNS = 8, 1000
QUANTILES = [0.05, 0.5, 0.95]


@metric(ideal=0.0, ranks=False, over_test_pairs=True)
def score(test_theta: Array, joint: JointModel, task: Task, rng: Rng) -> Score:
    distances, bands = [], []
    for theta in test_theta[:NUM_PAIRS]:
        repeated = np.tile(theta, (NUM_RUNS, 1))
        simulated = task.checked_simulate(repeated, rng)
        both = simulated[succeeded(simulated)], joint.simulate(repeated, rng)
        distances.append(ks_2samp(*both, method="asymp").statistic.mean())
        bands.append([np.quantile(x, QUANTILES, axis=0) for x in both])
    # (pairs, simulated or surrogate, quantiles, dim_x)
    return Score(float(np.mean(distances)), details={"bands": np.array(bands)})
