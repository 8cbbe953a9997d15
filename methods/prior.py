"""Control: the prior, which ignores the data. It shows what a metric gives for no inference."""

from sbibench.method import Infer, Posterior, Problem, method


@method(amortized=True, control=True, any_set_size=True, saves=True)
def fit(problem: Problem) -> Infer:
    prior = problem.prior
    return lambda x_o, num_draws, rng: Posterior(
        prior.sample(num_draws, rng), log_prob=prior.log_prob if prior.has_density else None
    )
