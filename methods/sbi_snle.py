"""Stock sbi: sequential NLE with a masked autoregressive flow and slice sampling."""

from sbi.inference import NLE
from sbi.neural_nets import MAFConfig

from sbibench.method import Infer, Problem, method

from ._sbi import fit_with_sbi


@method(amortized=False, saves=True)
def fit(problem: Problem, *, num_rounds: int = 10) -> Infer:
    return fit_with_sbi(problem, lambda: (NLE, MAFConfig()), num_rounds)
