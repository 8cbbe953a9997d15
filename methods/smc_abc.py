"""Population Monte Carlo ABC (Beaumont et al. 2009).

Each round perturbs the kept parameters by a Gaussian of twice their variance, simulates, keeps the
closest, and weighs them by prior over proposal. Departure: a round has a fixed size and its
tolerance follows from that, so the budget is met exactly. Otherwise as `rej_abc`.
"""

import numpy as np

from sbibench.arrays import Array, normalised_weights
from sbibench.method import Infer, Problem, drop_failed, method
from sbibench.priors.rejection import replace_forbidden
from sbibench.sampling.restriction import keep_to_prior

from ._abc import Kernels, closest, comparable, smoothed

MIN_ROUND_SIZE = 500  # a smaller round keeps too few parameters to smooth


@method(amortized=False, saves=True)
def fit(problem: Problem, *, num_rounds: int = 5, num_kept: int = 100) -> Infer:
    prior, data = problem.prior, problem.data
    first_size, *later_sizes = problem.round_sizes(
        min(num_rounds, problem.budget // MIN_ROUND_SIZE)
    )
    theta, x = drop_failed(*problem.simulate_from_prior(first_size))
    scaled = comparable(data, x)
    z = prior.transform.forward(theta[closest(scaled(x), scaled(problem.x_o), num_kept)])
    weights = np.full(len(z), 1 / len(z))

    def allowed(z: Array) -> Array:
        return prior.contains(prior.transform.inverse(z))

    for size in later_sizes:
        proposal = Kernels(z, weights, np.sqrt(2 * weights @ (z - weights @ z) ** 2))
        z = replace_forbidden(proposal.sample(size, problem.rng), proposal.sample, allowed)
        z, x = drop_failed(z, problem.simulate(prior.transform.inverse(z)))
        z = z[closest(scaled(x), scaled(problem.x_o), num_kept)]
        weights = normalised_weights(prior.log_prob_unbounded(z) - proposal.log_prob(z))
    return keep_to_prior(
        prior, lambda x_o, num_draws, rng: smoothed(prior, z, weights, num_draws, rng)
    )
