"""The posterior of a learned likelihood or ratio, by the sampler that a method's setting names."""

from collections.abc import Callable
from dataclasses import replace

from sbibench.arrays import Array, Rng
from sbibench.errors import choose
from sbibench.method import Infer, LogDensity, Posterior
from sbibench.priors import Prior
from sbibench.sampling import plain_samplers
from sbibench.sampling.smc import sample_posterior
from sbibench.task import Solution

# (log_likelihood, prior, num_draws, rng) → draws with their evidence, or bare draws
Sampler = Callable[[LogDensity, Prior, int, Rng], Solution | Array]
SAMPLERS: dict[str, Sampler] = {
    "smc": sample_posterior,
    "rejection": plain_samplers.by_rejection,
    "importance": plain_samplers.by_importance,
    "mh": plain_samplers.by_metropolis_hastings,
}


def find_sampler(name: str) -> Sampler:
    return SAMPLERS[choose("sampler", name, SAMPLERS)]


def posterior_of(
    log_likelihood: LogDensity,
    prior: Prior,
    num_draws: int,
    rng: Rng,
    sampler: Sampler = sample_posterior,
) -> Posterior:
    """The sampler's evidence also normalises the density."""
    solution = sampler(log_likelihood, prior, num_draws, rng)
    if not isinstance(solution, Solution):
        return Posterior(solution, no_evidence="this sampler gives no evidence")

    def log_prob(theta: Array) -> Array:
        return prior.log_prob(theta) + log_likelihood(theta) - solution.log_evidence

    return Posterior(
        solution.draws,
        log_prob=log_prob,
        log_evidence=solution.log_evidence,
        evidence_estimator="the sampler's estimate; uses the learned likelihood",
    )


def infer_from_ratio(
    log_ratio: Callable[[Array], LogDensity], prior: Prior, sampler: Sampler
) -> Infer:
    """`log_ratio(x_o)` is the log likelihood up to a term in x_o."""

    def infer(x_o: Array, num_draws: int, rng: Rng) -> Posterior:
        posterior = posterior_of(log_ratio(x_o), prior, num_draws, rng, sampler)
        return replace(posterior, log_evidence=None, no_evidence="a ratio carries no evidence")

    return infer
