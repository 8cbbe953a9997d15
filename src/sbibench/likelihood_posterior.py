"""The posterior of a learned likelihood or ratio, by the sampler."""

from sbibench.arrays import Array, Rng
from sbibench.method import LogDensity, Posterior
from sbibench.priors import Prior
from sbibench.smc import sample_posterior


def posterior_of(log_likelihood: LogDensity, prior: Prior, num_draws: int, rng: Rng) -> Posterior:
    """The sampler's evidence also normalises the density."""
    solution = sample_posterior(log_likelihood, prior, num_draws, rng)

    def log_prob(theta: Array) -> Array:
        return prior.log_prob(theta) + log_likelihood(theta) - solution.log_evidence

    return Posterior(
        solution.draws,
        log_prob=log_prob,
        log_evidence=solution.log_evidence,
        evidence_estimator="the sampler's estimate; uses the learned likelihood",
    )
