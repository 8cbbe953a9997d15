"""Sequential neural ratio estimation (Durkan, Murray and Papamakarios 2020).

Each round simulates from the last round's posterior. NRE's loss needs no correction, since the
proposal only changes the critic's term in x.
"""

from functools import partial

from sbibench.method import Infer, Problem, method
from sbibench.sampling.likelihood_posterior import find_sampler

from ._rounds import in_rounds
from .nre import learn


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
