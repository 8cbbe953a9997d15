"""Sequential neural likelihood (Papamakarios, Sterratt and Murray 2019).

Each round simulates from the last round's posterior. NLE's loss needs no correction, since the
likelihood is the same under any proposal.
"""

from functools import partial

from sbibench.method import Infer, Problem, method
from sbibench.sampling.likelihood_posterior import find_sampler

from ._rounds import in_rounds
from .nle import learn


@method(amortized=False, any_set_size=True, saves=True)
def fit(
    problem: Problem,
    *,
    num_rounds: int = 5,
    sampler: str = "smc",
    width: int = 64,
    effort: float = 1.0,
) -> Infer:
    learn_round = partial(learn, width=width, sampler=find_sampler(sampler))
    return in_rounds(problem, learn_round, num_rounds, effort)
