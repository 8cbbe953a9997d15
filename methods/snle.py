"""Sequential neural likelihood (Papamakarios, Sterratt and Murray 2019).

Each round simulates from the last round's posterior. NLE's loss needs no correction, since the
likelihood is the same under any proposal.
"""

from sbibench.method import Infer, Problem, method

from ._rounds import in_rounds
from .nle import learn


@method(amortized=False)
def fit(problem: Problem, *, num_rounds: int = 5, width: int = 64, effort: float = 1.0) -> Infer:
    return in_rounds(problem, learn, num_rounds, width, effort)
