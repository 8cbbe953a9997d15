"""Simulation-based calibration of a quantity that depends on the data (Modrák et al. 2023).

The quantity is the true log likelihood. Without one, it is the distance of a fresh simulation from
the data. Unlike `sbc`, this rejects a method that ignores the data.
"""

from dataclasses import replace

import numpy as np

from sbibench.arrays import Array, Rng, spread
from sbibench.diagnostics.ranks import rank_test, with_truth
from sbibench.metric import Score, metric
from sbibench.task import Task


@metric(ideal=0.0, ranks=False, over_test_pairs=True)
def score(test_theta: Array, test_x: Array, test_draws: Array, task: Task, rng: Rng) -> Score:
    scale = spread(test_x)

    def fit_to_data(theta: Array, x: Array) -> Array:
        if task.has_likelihood:
            return task.log_likelihood(theta, x[None])
        distance = np.linalg.norm((task.checked_simulate(theta, rng) - x) / scale, axis=1)
        return np.nan_to_num(-distance, nan=-np.inf)

    pairs = zip(with_truth(test_theta, test_draws), test_x, strict=True)
    result = rank_test(np.stack([fit_to_data(theta, x) for theta, x in pairs])[..., None], rng)
    quantity = "log likelihood" if task.has_likelihood else "distance of simulated data"
    return replace(result, note=f"{result.note}, on the {quantity}")
