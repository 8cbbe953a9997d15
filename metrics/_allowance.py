"""What a classifier's accuracy gains for the differences that copied draws hide from it."""

import numpy as np

from sbibench.arrays import Array
from sbibench.samples import effective_draws


def with_allowance(accuracy: float, draws: Array) -> float:
    """Draws without copies keep their accuracy. `benchmarks/c2st_few_draws.py` tests the size."""
    dim = draws.shape[1]
    hidden, hidden_anyway = (
        np.sqrt(dim / (dim + size)) / 2 for size in (effective_draws(draws), len(draws))
    )
    return min(1.0, float(accuracy + (hidden - hidden_anyway)))
