"""MMD under the protocol of Radev et al. (2023), to compare with their two-moons figures.

The root of the biased estimate on 1,000 draws of each set, with the kernel Σ_s s/(s + ‖a − b‖²).
The bias gives exact draws a floor of about 0.13.
"""

import numpy as np
from scipy.spatial.distance import cdist

from sbibench.arrays import Array, Rng
from sbibench.metric import metric
from sbibench.samples import thinned

NUM_DRAWS = 1000
SCALES = [*(10.0 ** np.arange(-6, 7)), 5, 15, 20, 25, 30, 35]


@metric(ideal=0.0)
def score(draws: Array, reference: Array, rng: Rng) -> float:
    def mean_kernel(a: Array, b: Array) -> float:
        squared = cdist(a, b, "sqeuclidean")
        return sum((scale / (scale + squared)).mean() for scale in SCALES)

    first, second = thinned(draws, NUM_DRAWS, rng), thinned(reference, NUM_DRAWS, rng)
    squared = (
        mean_kernel(first, first) + mean_kernel(second, second) - 2 * mean_kernel(first, second)
    )
    return np.sqrt(max(squared, 0))
