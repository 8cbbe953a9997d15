"""Stock sbi: NLE with a masked autoregressive flow and slice sampling."""

from sbi.inference import NLE
from sbi.neural_nets import MAFConfig

from sbibench.method import Infer, Problem, method

from ._sbi import fit_with_sbi


@method(amortized=True, saves=True)
def fit(problem: Problem) -> Infer:
    return fit_with_sbi(problem, lambda: (NLE, MAFConfig()))
