"""Neural posterior estimation (Papamakarios and Murray 2016).

Minimises −log q(θ | x) over pairs from the prior.
"""

from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.neural.posterior import PosteriorNetwork
from sbibench.neural.trainer import train


@method(amortized=True)
def fit(problem: Problem, *, width: int = 64, effort: float = 1.0) -> Infer:
    theta, x = drop_failed(*problem.simulate_from_prior(problem.budget))
    q = PosteriorNetwork(problem, theta, x, width)
    train(q, q.loss, q.encode(theta, x), problem.rng, effort=effort)
    return q.infer
