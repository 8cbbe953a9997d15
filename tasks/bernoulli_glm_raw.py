"""A neuron's 100 binary spikes in response to white noise (Lueckmann et al. 2021).

θ is an offset and a filter over 9 lags, under a Gaussian prior that favours smooth filters.
With the design matrix X of the fixed stimulus, x_t ~ Bernoulli(sigmoid((Xθ)_t)).
"""

import numpy as np
from scipy.linalg import block_diag, toeplitz
from scipy.special import expit

from sbibench import priors
from sbibench.arrays import Array, Rng
from sbibench.task import Data, Task

NUM_BINS, NUM_LAGS = 100, 9
# sbibm's stimulus. NumPy never changes the stream of its legacy generator.
STIMULUS = np.random.RandomState(42).randn(NUM_BINS).astype(np.float32)
DESIGN = np.column_stack([np.ones(NUM_BINS), toeplitz(STIMULUS, np.zeros(NUM_LAGS))])
ROUGHNESS = (
    np.diag(1 + np.sqrt(np.arange(NUM_LAGS) / NUM_LAGS))
    - 2 * np.eye(NUM_LAGS, k=-1)
    + np.eye(NUM_LAGS, k=-2)
)


class BernoulliGlmRaw(Task):
    prior = priors.normal(np.zeros(10), block_diag(2, np.linalg.inv(ROUGHNESS.T @ ROUGHNESS)))
    data = Data((NUM_BINS,), "binary")
    parameter_names = ("offset", *(f"lag {lag}" for lag in range(NUM_LAGS)))

    def simulate(self, theta: Array, rng: Rng) -> Array:
        return (rng.random((len(theta), NUM_BINS)) < expit(theta @ DESIGN.T)).astype(float)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        return log_likelihood_of_summary(theta, x @ DESIGN)


def log_likelihood_of_summary(theta: Array, summary: Array) -> Array:
    """The log probability of one spike train y with Xᵀy = summary."""
    drive = theta @ DESIGN.T
    # Σ log(1 + e^drive), with one logarithm per row: the product is at most 2¹⁰⁰.
    log_partition = drive.clip(0).sum(1) + np.log((1 + np.exp(-np.abs(drive))).prod(1))
    return (theta * summary).sum(1) - log_partition
