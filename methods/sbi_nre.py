"""Stock sbi: NRE with a residual classifier, ten atoms and slice sampling."""

from sbi.inference import NRE
from sbi.neural_nets import ResNetClassifierConfig

from sbibench.method import Infer, Problem, method

from ._sbi import fit_with_sbi


@method(amortized=True, saves=True)
def fit(problem: Problem) -> Infer:
    return fit_with_sbi(problem, lambda: (NRE, ResNetClassifierConfig()))
