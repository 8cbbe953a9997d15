"""Neural posterior estimation (Papamakarios and Murray 2016).

Minimises −log q(θ | x) over pairs from the prior.
"""

from sbibench.arrays import Array
from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.neural.posterior import PosteriorNetwork
from sbibench.neural.trainer import train


@method(amortized=True, any_set_size=True, saves=True)
def fit(problem: Problem, *, width: int = 64, effort: float = 1.0) -> Infer:
    theta, x = problem.simulate_from_prior(problem.budget)
    return trained_network(problem, theta, x, effort, width).infer


def trained_network(
    problem: Problem, theta: Array, x: Array, effort: float, width: int
) -> PosteriorNetwork:
    theta, x = drop_failed(theta, x)
    q = PosteriorNetwork(problem, theta, x, width)
    train(problem, q, q.loss, q.encode(theta, x), effort)
    return q
