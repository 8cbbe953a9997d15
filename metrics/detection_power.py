"""The share of misspecified data sets that the out-of-simulation test rejects at 5%.

The value is the mean over the severities 0.2, 0.4, …, 1. Stored beside each severity's power is
q's total variation distance from the assumed model's exact posterior, if the task has one.
"""

import numpy as np

from sbibench.arrays import Array, Rng, succeeded
from sbibench.diagnostics.out_of_simulation import OutOfSimulationTest
from sbibench.harness import Fitted
from sbibench.method import JointModel
from sbibench.metric import LEVEL, Score, metric
from sbibench.reference import solve

from . import total_variation

SEVERITIES = np.linspace(0, 1, 6)
NUM_SOLVED, NUM_DRAWS = 20, 500  # data sets per severity, and exact draws for each


@metric(ideal=1.0, ranks=False, over_test_pairs=True)
def score(test_theta: Array, fit: Fitted, joint: JointModel, rng: Rng) -> Score:
    task = fit.task
    data = [task.checked_misspecified(test_theta, severity, rng) for severity in SEVERITIES]
    data = [x[succeeded(x)] for x in data]
    test = OutOfSimulationTest(task, joint.summarise, rng)

    def error(x: Array) -> float:
        exact, log_prob = solve(task, x, NUM_DRAWS, rng)[0], fit.posterior(x, 1, rng).log_prob
        assert log_prob is not None
        log_posterior = task.log_joint(exact.draws, x) - exact.log_evidence
        return total_variation.distance(log_prob(exact.draws), log_posterior)

    power = np.array([(test.p_values(x) <= LEVEL).mean() for x in data])
    details = {"severities": SEVERITIES, "power": power}
    if task.has_likelihood:
        details["error"] = np.array([np.mean(list(map(error, x[:NUM_SOLVED]))) for x in data])
    return Score(float(power[1:].mean()), details=details)
