"""How far central intervals' coverage is from their level, averaged over parameters.

Per parameter it is the median over 20 levels (Radev et al. 2023).
"""

from sbibench.arrays import Array
from sbibench.diagnostics.ranks import calibration_errors
from sbibench.metric import Score, metric


@metric(ideal=0.0, ranks=False, over_test_pairs=True)
def score(test_theta: Array, test_draws: Array) -> Score:
    errors = calibration_errors(test_theta, test_draws)
    return Score(float(errors.mean()), details={"calibration_errors": errors})
