"""Stock sbi: NPE with the spline flow of Lueckmann et al. (2021)."""

from sbi.inference import NPE
from sbi.neural_nets import MAFConfig, NSFConfig

from sbibench.method import Infer, Problem, method

from ._sbi import fit_with_sbi

FLOWS = {"nsf": NSFConfig, "maf": MAFConfig}  # the latter is sbi's own default


@method(amortized=True, saves=True)
def fit(problem: Problem, *, flow: str = "nsf") -> Infer:
    return fit_with_sbi(problem, lambda: (NPE, FLOWS[flow]()))
