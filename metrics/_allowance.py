"""What a classifier's accuracy gains for the differences that few distinct draws hide from it."""

import numpy as np

from sbibench.arrays import Array
from sbibench.samples import effective_draws

ENOUGH_DRAWS = 1000  # a shorter set gets an allowance even without copies


def with_allowance(accuracy: float, draws: Array, reference_size: int) -> float:
    """`benchmarks/c2st_few_draws.py` tests its size."""
    dim, wanted = draws.shape[1], max(len(draws), min(reference_size, ENOUGH_DRAWS))
    sizes = effective_draws(draws), wanted
    hidden, hidden_anyway = (np.sqrt(dim / (dim + size)) / 2 for size in sizes)
    return min(1.0, float(accuracy + (hidden - hidden_anyway)))
