"""The parameters of the nearest simulations, with a little noise."""

import numpy as np

from sbibench.arrays import Array, Rng, spread
from sbibench.method import Infer, Posterior, Problem, drop_failed, method
from sbibench.sampling.restriction import keep_to_prior


# With amortized=False, `fit` runs once per observation and may read `problem.x_o`.
# With saves=True, what `fit` returns is stored, so that a larger grid trains nothing again.
@method(amortized=True, saves=True)
def fit(problem: Problem, *, num_kept: int = 30) -> Infer:
    """Keyword-only arguments are settings, which a config's variants can change."""
    theta, x = drop_failed(*problem.simulate_from_prior(problem.budget))
    transform = problem.prior.transform  # to unbounded space, where noise stays within bounds
    z, scale = transform.forward(theta), spread(x)

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        """x_o is (dim_x,), and the draws are (num_draws, dim_theta)."""
        nearest = z[np.linalg.norm((x - x_o) / scale, axis=1).argsort()[:num_kept]]
        draws = rng.normal(rng.choice(nearest, num_draws), 0.3 * nearest.std(0))
        return Posterior(transform.inverse(draws))

    return keep_to_prior(problem.prior, infer)  # a prior may forbid some values within its bounds
