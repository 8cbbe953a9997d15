"""slcp hidden among 92 heavy-tailed values that do not depend on θ (Lueckmann et al. 2021).

The noise is an equal mixture of 20 Student t distributions with 2 degrees of freedom. Its
constants and the order of the 100 values are sbibm's, regenerated from its seed.
"""

import numpy as np

from sbibench.arrays import Array, Rng
from sbibench.task import Data

from .slcp import Slcp

NUM_COMPONENTS, NOISE_DIM = 20, 92


class SlcpDistractors(Slcp):
    data = Data((100,))
    no_evidence = "the density of the distractors is too ill-conditioned to evaluate"

    def __init__(self) -> None:
        legacy = np.random.RandomState(42)  # NumPy never changes this generator's stream
        self.locations = 15 * legacy.randn(NUM_COMPONENTS, NOISE_DIM)
        self.factors = [
            3
            * (
                np.tril(legacy.randn(NOISE_DIM, NOISE_DIM))
                + np.diag(np.exp(legacy.randn(NOISE_DIM)))
            )
            for _ in range(NUM_COMPONENTS)
        ]
        self.permutation = legacy.permutation(100)
        self.informative = np.argsort(self.permutation)[:8]

    def simulate(self, theta: Array, rng: Rng) -> Array:
        component = rng.integers(NUM_COMPONENTS, size=len(theta))
        noise = rng.standard_normal((len(theta), NOISE_DIM))
        noise /= np.sqrt(rng.chisquare(2, (len(theta), 1)) / 2)
        for k, (location, factor) in enumerate(zip(self.locations, self.factors, strict=True)):
            noise[component == k] = location + noise[component == k] @ factor.T
        return np.hstack([super().simulate(theta, rng), noise])[:, self.permutation]

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        return super().log_likelihood(theta, x[:, self.informative])
