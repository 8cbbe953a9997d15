"""The textbook samplers of p(θ)·L(θ), to compare with `sbibench.sampling.smc`."""

import numpy as np

from sbibench.arrays import Array, Rng, resample
from sbibench.errors import InferenceError
from sbibench.method import LogDensity
from sbibench.priors import Prior
from sbibench.sampling.smc import checked_log_likelihood
from sbibench.task import Solution

BLOCK_SIZE, MAX_PRIOR_DRAWS = 50_000, 20_000_000
MIN_EFFECTIVE_DRAWS = 100
NUM_CHAINS, NUM_WARM_UP_STEPS, THINNING = 200, 1000, 20
TARGET_ACCEPTANCE = 0.3


def by_rejection(log_likelihood: LogDensity, prior: Prior, num_draws: int, rng: Rng) -> Solution:
    """Proposes from the prior, with the largest L so far as the bound (Caffo et al. 2002)."""
    stream = _PriorStream(log_likelihood, prior)
    kept, keys = np.empty((0, prior.dim)), np.empty(0)
    while len(kept) < num_draws:
        if stream.is_hopeless(len(kept), num_draws):
            raise InferenceError(
                f"Rejection sampling cannot finish: it kept {len(kept):,} of {stream.size:,} "
                f"prior draws, and needs {num_draws:,} from at most {MAX_PRIOR_DRAWS:,}."
            )
        theta, log_weight = stream.next_block(rng)
        kept = np.vstack([kept, theta])
        keys = np.hstack([keys, log_weight + rng.standard_exponential(BLOCK_SIZE)])
        kept, keys = kept[keys > stream.peak], keys[keys > stream.peak]
    return Solution(rng.permutation(kept)[:num_draws], stream.log_evidence)


def by_importance(log_likelihood: LogDensity, prior: Prior, num_draws: int, rng: Rng) -> Solution:
    """Resamples prior draws by their likelihood, until they are worth `num_draws` or run out."""
    stream, draws = _PriorStream(log_likelihood, prior), np.empty((num_draws, prior.dim))
    while stream.effective_size < num_draws and stream.size < MAX_PRIOR_DRAWS / 4:
        theta, log_weight = stream.next_block(rng)
        if (weights := np.exp(log_weight - stream.safe_peak)).any():
            # Each draw moves to this block with the block's share of all weight so far.
            moved = rng.random(num_draws) < weights.sum() / stream.total
            draws[moved] = theta[resample(weights, moved.sum(), rng)]
    if stream.effective_size < min(MIN_EFFECTIVE_DRAWS, num_draws):
        raise InferenceError(
            f"Importance sampling cannot finish: {stream.size:,} prior draws are worth only "
            f"{stream.effective_size:.0f} from the posterior."
        )
    return Solution(draws, stream.log_evidence)


def by_metropolis_hastings(
    log_likelihood: LogDensity, prior: Prior, num_draws: int, rng: Rng
) -> Array:
    """Random walks in unbounded space. A chain seldom leaves its mode, so modes weigh wrongly."""

    def log_target(z: Array) -> Array:
        return prior.log_prob_unbounded(z) + checked_log_likelihood(
            log_likelihood, prior.transform.inverse(z)
        )

    theta, log_weight = _PriorStream(log_likelihood, prior).next_block(rng)
    if log_weight.max() == -np.inf:
        raise InferenceError(f"The likelihood is zero at all of {BLOCK_SIZE:,} prior draws.")
    starts = resample(np.exp(log_weight - log_weight.max()), NUM_CHAINS, rng)
    z = prior.transform.forward(theta[starts])
    current, shape, length, kept = log_target(z), np.eye(prior.dim), np.full(NUM_CHAINS, 0.3), []
    for step in range(1, 1 + NUM_WARM_UP_STEPS + THINNING * -(-num_draws // NUM_CHAINS)):
        proposed = z + length[:, None] * rng.standard_normal(z.shape) @ shape.T
        candidate = log_target(proposed)
        moved = -rng.standard_exponential(NUM_CHAINS) < candidate - current
        z[moved], current[moved] = proposed[moved], candidate[moved]
        if step <= NUM_WARM_UP_STEPS:
            length *= np.exp(0.1 * (moved - TARGET_ACCEPTANCE))
            if step in (NUM_WARM_UP_STEPS // 4, NUM_WARM_UP_STEPS // 2):
                shape = np.linalg.cholesky(np.cov(z.T) + 1e-12 * np.eye(prior.dim))
        elif (step - NUM_WARM_UP_STEPS) % THINNING == 0:
            kept.append(z.copy())
    return prior.transform.inverse(rng.permutation(np.vstack(kept))[:num_draws])


class _PriorStream:
    """Blocks of prior draws with their log likelihoods, and the sums of all likelihoods so far."""

    def __init__(self, log_likelihood: LogDensity, prior: Prior) -> None:
        self.log_likelihood, self.prior = log_likelihood, prior
        self.size, self.peak = 0, -np.inf
        self.total = self.total_square = 0.0  # in units of the peak

    def next_block(self, rng: Rng) -> tuple[Array, Array]:
        theta = self.prior.sample(BLOCK_SIZE, rng)
        log_weight = checked_log_likelihood(self.log_likelihood, theta)
        earlier, self.peak = self.peak, max(self.peak, log_weight.max())
        weights, shrink = np.exp(log_weight - self.safe_peak), np.exp(earlier - self.safe_peak)
        self.total = self.total * shrink + weights.sum()
        self.total_square = self.total_square * shrink**2 + (weights**2).sum()
        self.size += BLOCK_SIZE
        return theta, log_weight

    def is_hopeless(self, num_kept: int, num_wanted: int) -> bool:
        """Even if the share kept is underestimated by several standard errors."""
        likely_most = num_kept + 4 * np.sqrt(num_kept) + 5
        return (
            self.size >= MAX_PRIOR_DRAWS or likely_most * MAX_PRIOR_DRAWS < num_wanted * self.size
        )

    @property
    def safe_peak(self) -> float:
        return self.peak if self.peak > -np.inf else 0.0

    @property
    def effective_size(self) -> float:
        return self.total**2 / self.total_square if self.total else 0.0

    @property
    def log_evidence(self) -> float:
        return float(self.peak + np.log(self.total / self.size))
