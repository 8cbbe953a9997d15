"""Joint SBC: calibration on data from the method's own likelihood network (Radev et al. 2023).

It tests q and l together, so a failure where `sbc` passes implicates l.
"""

from dataclasses import replace

import numpy as np

from sbibench.arrays import Array, Rng
from sbibench.diagnostics.ranks import calibration_errors, rank_test, with_truth
from sbibench.harness import Fitted
from sbibench.method import JointModel
from sbibench.metric import Score, metric


@metric(ideal=0.0, ranks=False, over_test_pairs=True)
def score(test_theta: Array, test_draws: Array, fit: Fitted, joint: JointModel, rng: Rng) -> Score:
    surrogate, num_draws = joint.simulate(test_theta, rng), test_draws.shape[1]
    draws = np.stack([fit.posterior(x, num_draws, rng).draws for x in surrogate])
    details = {"calibration_errors": calibration_errors(test_theta, draws)}
    return replace(rank_test(with_truth(test_theta, draws), rng), details=details)
