"""Stock sbi: sequential NPE with the atomic loss and a spline flow."""

from sbi.inference import NPE
from sbi.neural_nets import NSFConfig

from sbibench.method import Infer, Problem, method

from ._sbi import fit_with_sbi


@method(amortized=False, saves=True)
def fit(problem: Problem, *, num_rounds: int = 10) -> Infer:
    return fit_with_sbi(problem, lambda: (NPE, NSFConfig()), num_rounds)
