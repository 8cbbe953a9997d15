"""Neural posterior estimation (Papamakarios and Murray 2016).

Minimises −log q(θ | x) over pairs from the prior.
"""

from sbibench.arrays import Array
from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.neural.posterior import PosteriorNetwork
from sbibench.neural.trainer import train


@method(amortized=True)
def fit(problem: Problem, *, width: int = 64, effort: float = 1.0) -> Infer:
    return learn(problem, *problem.simulate_from_prior(problem.budget), width, effort)


def learn(problem: Problem, theta: Array, x: Array, width: int, effort: float) -> Infer:
    theta, x = drop_failed(theta, x)
    q = PosteriorNetwork(problem, theta, x, width)
    train(q, q.loss, q.encode(theta, x), problem.rng, effort=effort)
    return q.infer
