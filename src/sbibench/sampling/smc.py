"""The sampler: adaptive tempered sequential Monte Carlo with Metropolis–Hastings moves.

Particles pass through p(θ)·L(θ)^β as β rises from 0 to 1 (Del Moral, Doucet and Jasra 2006), in
the prior's unbounded space. They move by independent proposals from a mixture fitted to them,
which carry mass between separated modes, and by random-walk steps where those do poorly.
At β = 1 the mixture is refined as in population Monte Carlo (Cappé et al. 2008). The last moves'
proposals double as an importance sample, which gives the evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sbibench.arrays import (
    Array,
    Rng,
    effective_size,
    log_mean_exp,
    normalised_weights,
    resample,
)
from sbibench.errors import InferenceError
from sbibench.priors import Prior
from sbibench.sampling.mixture import Mixture, fit_mixture
from sbibench.task import Solution

LogLikelihood = Callable[[Array], Array]  # (n, dim_theta) → (n,)

KEPT_EFFECTIVE_SHARE = 0.5
TARGET_EFFICIENCY = 0.4
GUIDE_SHARE = 0.5
MAX_STAGES = 200
MAX_PRIOR_DRAWS = 2_000_000


class ZeroLikelihoodError(InferenceError):
    """No parameter that the sampler tried can have produced the observation."""


def sample_posterior(
    log_likelihood: LogLikelihood,
    prior: Prior,
    num_draws: int,
    rng: Rng,
    num_particles: int | None = None,
    effort: int = 1,
) -> Solution:
    """Draws from p(θ)·L(θ), in random order. `effort` multiplies the particles and the moves."""
    run = final_particles(log_likelihood, prior, num_draws, rng, num_particles, effort)
    return replace(run, draws=run.draws[:num_draws])


def final_particles(
    log_likelihood: LogLikelihood,
    prior: Prior,
    num_draws: int,
    rng: Rng,
    num_particles: int | None = None,
    effort: int = 1,
    guide: Mixture | None = None,
) -> Solution:
    """All particles, of which the first `num_draws` are meant as draws.

    A `guide` over the prior's unbounded space is a part of every proposal at β = 1.
    """
    num_particles = effort * (num_particles or int(np.clip(num_draws // 4, 500, 2500)))
    target = _Target(log_likelihood, prior)
    particles = target.initial_particles(num_particles, rng)

    beta = 0.0
    for _ in range(MAX_STAGES):
        step = _temperature_step(particles.log_likelihood, 1 - beta)
        beta = 1.0 if step == 1 - beta else beta + step
        weights = normalised_weights(step * particles.log_likelihood)
        proposal = _fit_proposal(particles.z, weights, 12, rng)
        particles = particles.take(resample(weights, num_particles, rng))
        target.move(particles, beta, proposal, rng, stale_share=0.25, max_sweeps=4 * effort)
        if beta == 1:
            break
    else:
        raise InferenceError(f"The sampler reached only β = {beta:.2g} in {MAX_STAGES} stages.")

    size = max(num_particles, num_draws)
    particles, proposal = target.refine(particles, size, guide, rng, max_rounds=6 * effort)
    # Few draws are picked from many particles, so they tolerate more that have not moved.
    stale_share = 0.02 * size / num_draws / effort
    # Only independent proposals move mass between the guide's modes, so it waits longer for them.
    max_sweeps = (12 if guide is None else 48) * effort
    log_weights = target.move(particles, 1.0, proposal, rng, stale_share, max_sweeps)
    if not np.isfinite(log_weights).any():
        raise InferenceError("The sampler's particles collapsed: no proposal has any likelihood.")
    weights = normalised_weights(log_weights)
    return Solution(
        draws=prior.transform.inverse(particles.z),
        log_evidence=log_mean_exp(log_weights),
        log_evidence_se=float(weights.std() * np.sqrt(len(weights))),
    )


def checked_log_likelihood(log_likelihood: LogLikelihood, theta: Array) -> Array:
    values = np.asarray(log_likelihood(theta), dtype=float)
    for culprit in theta[~(values < np.inf)][:1]:
        raise InferenceError(f"The log likelihood is NaN or +∞ at θ = {culprit}.")
    return values


@dataclass
class _Particles:
    z: Array  # (n, dim_theta), in unbounded space
    log_prior: Array  # (n,), the density of z
    log_likelihood: Array  # (n,)

    def log_target(self, beta: float) -> Array:
        return self.log_prior + beta * self.log_likelihood

    def take(self, index: Array) -> "_Particles":
        return _Particles(self.z[index], self.log_prior[index], self.log_likelihood[index])

    def accept(self, proposed: "_Particles", log_ratio: Array, rng: Rng) -> Array:
        """The Metropolis–Hastings decision, in place. Returns which particles moved."""
        moved = -rng.standard_exponential(len(log_ratio)) < log_ratio
        self.z[moved] = proposed.z[moved]
        self.log_prior[moved] = proposed.log_prior[moved]
        self.log_likelihood[moved] = proposed.log_likelihood[moved]
        return moved


@dataclass(frozen=True)
class _Target:
    log_likelihood: LogLikelihood
    prior: Prior

    def evaluate(self, z: Array) -> _Particles:
        theta = self.prior.transform.inverse(z)
        log_prior = self.prior.log_prob(theta) - self.prior.transform.log_det(z)
        if not self.prior.restricted:
            return _Particles(z, log_prior, checked_log_likelihood(self.log_likelihood, theta))
        # A likelihood need not be defined where the prior forbids.
        log_likelihood = np.full(len(z), -np.inf)
        if (allowed := log_prior > -np.inf).any():
            log_likelihood[allowed] = checked_log_likelihood(self.log_likelihood, theta[allowed])
        return _Particles(z, log_prior, log_likelihood)

    def initial_particles(self, size: int, rng: Rng) -> _Particles:
        """Prior draws that have a positive likelihood: at least half of `size`, if possible."""
        found, num_tried = np.empty((0, self.prior.dim)), 0
        while num_tried < MAX_PRIOR_DRAWS and len(found) < size / 2:
            theta = self.prior.sample(max(size, num_tried), rng)
            particles = self.evaluate(self.prior.transform.forward(theta))
            possible = np.isfinite(particles.log_target(1.0))
            if num_tried == 0 and possible.mean() >= 0.5:
                return particles.take(possible)
            found, num_tried = (
                np.concatenate([found, particles.z[possible]]),
                num_tried + len(theta),
            )
        if len(found) == 0:
            raise ZeroLikelihoodError(f"the likelihood is zero at all of {num_tried:,} prior draws")
        return self.evaluate(found)

    def refine(
        self, particles: _Particles, size: int, guide: Mixture | None, rng: Rng, max_rounds: int
    ) -> tuple[_Particles, Mixture]:
        """Adapts the proposal to its own importance sample, and returns `size` particles.

        A thin region that gains its mass late in the tempering has too few particles. Proposals
        that land in it get large weights, and so draw the next proposal there.
        """
        own = np.full(len(particles.z), 1 / len(particles.z))
        proposal = _fit_proposal(particles.z, own, 24, rng).blended(guide, GUIDE_SHARE)
        for _ in range(max_rounds):
            trial = self.evaluate(proposal.sample(2 * size, rng))
            weights = normalised_weights(trial.log_target(1.0) - proposal.log_prob(trial.z))
            if effective_size(weights) >= TARGET_EFFICIENCY * len(weights):
                return trial.take(resample(weights, size, rng)), proposal
            self.move(particles, 1.0, proposal, rng, stale_share=0.0, max_sweeps=2)
            # Capped, since no component can be fitted to one heavy point (Ionides 2008).
            capped = weights.clip(max=0.25 / np.sqrt(len(weights)))
            pooled = np.concatenate([particles.z, trial.z]), np.concatenate([own / 4, capped])
            proposal = _fit_proposal(*pooled, 64, rng, num_iterations=24).blended(
                guide, GUIDE_SHARE
            )
        if effective_size(weights) >= len(particles.z) / 4:
            return trial.take(resample(weights, size, rng)), proposal
        return particles.take(resample(own, size, rng)), proposal

    def move(
        self,
        particles: _Particles,
        beta: float,
        proposal: Mixture,
        rng: Rng,
        stale_share: float,
        max_sweeps: int,
    ) -> Array:
        """Moves particles in place until at most `stale_share` of them never took a fresh draw.

        Returns the log importance weights of all independent proposals.
        """
        size, dim = particles.z.shape
        stale = np.ones(size, dtype=bool)
        log_weight = particles.log_target(beta) - proposal.log_prob(particles.z)
        proposed_log_weights = []
        for sweep in range(max_sweeps):
            fresh = self.evaluate(proposal.sample(size, rng))
            fresh_log_weight = fresh.log_target(beta) - proposal.log_prob(fresh.z)
            proposed_log_weights.append(fresh_log_weight)
            moved = particles.accept(fresh, fresh_log_weight - log_weight, rng)
            log_weight[moved] = fresh_log_weight[moved]
            stale &= ~moved
            if stale.mean() <= stale_share:
                break
            if moved.mean() < 0.25 or sweep >= max_sweeps / 2:
                # Lengths spread over a decade and a half, since the right one varies by place.
                length = 2.4 / np.sqrt(dim) * 10 ** rng.uniform(-1.5, 0, (size, 1))
                nearby = self.evaluate(particles.z + length * proposal.steps(size, rng))
                particles.accept(nearby, nearby.log_target(beta) - particles.log_target(beta), rng)
                log_weight = particles.log_target(beta) - proposal.log_prob(particles.z)
        return np.concatenate(proposed_log_weights)


def _fit_proposal(
    z: Array, weights: Array, max_components: int, rng: Rng, num_iterations: int = 12
) -> Mixture:
    # Polynomial tails bound the importance weights. More dimensions can afford less of them.
    return fit_mixture(z, weights, max_components, 2.0 + z.shape[1], rng, num_iterations)


def _temperature_step(log_likelihood: Array, remaining: float) -> float:
    """The largest rise in β that keeps enough effective particles, by bisection on its log."""
    centred = log_likelihood - log_likelihood.max()

    def keeps_enough(step: float) -> bool:
        return effective_size(np.exp(step * centred)) >= KEPT_EFFECTIVE_SHARE * len(centred)

    if keeps_enough(remaining):
        return remaining
    low, high = np.log(remaining) - 80, np.log(remaining)
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if keeps_enough(np.exp(middle)) else (low, middle)
    return float(np.exp(low))
