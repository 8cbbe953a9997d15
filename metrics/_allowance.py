"""What a classifier's accuracy gains for the differences that few distinct draws hide from it."""

import numpy as np

from sbibench.arrays import Array
from sbibench.samples import effective_draws


def with_allowance(accuracy: float, draws: Array, num_wanted: int) -> float:
    """That many distinct draws get nothing. `benchmarks/c2st_few_draws.py` tests the size."""
    dim, sizes = draws.shape[1], (effective_draws(draws), max(len(draws), num_wanted))
    hidden, hidden_anyway = (np.sqrt(dim / (dim + size)) / 2 for size in sizes)
    return min(1.0, float(accuracy + (hidden - hidden_anyway)))
