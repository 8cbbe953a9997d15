"""Tests whether observed data could have come from the simulator (Schmitt et al. 2023).

The statistic is the MMD between the summaries of the observed data sets and those of simulated
ones. Its null distribution comes from fresh simulations, so the test is exact for any summary.
"""

from collections.abc import Callable

import numpy as np
import torch

from sbibench.arrays import Array, Rng, spread
from sbibench.neural.discrepancy import mean_kernel
from sbibench.neural.networks import as_tensor
from sbibench.task import Task

NUM_REFERENCE, NUM_NULL = 1000, 999
MAX_DATA_SETS = 100  # the null distribution takes 999 simulations for each


class OutOfSimulationTest:
    """For `size` data sets at a time, each of `num_values` values. It simulates off the budget."""

    def __init__(
        self,
        task: Task,
        summarise: Callable[[Array], Array],
        rng: Rng,
        size: int = 1,
        num_values: int | None = None,
    ) -> None:
        self.size = size
        x = task.successful_pairs(NUM_REFERENCE + NUM_NULL * size, rng)[1][:, :num_values]
        # Standardised, since the kernel sees nothing in summaries of another scale.
        reference = summarise(x[:NUM_REFERENCE])
        centre, scale = reference.mean(0), spread(reference)
        self.summarise = lambda x: as_tensor((summarise(x) - centre) / scale)
        self.reference = as_tensor((reference - centre) / scale)
        self.within_reference = mean_kernel(self.reference, self.reference)
        self.null = self.statistics(x[NUM_REFERENCE:])

    def statistics(self, x: Array) -> Array:
        """(k·size, dim_x) → (k,)."""
        squared = [
            mean_kernel(part, part) + self.within_reference - 2 * mean_kernel(part, self.reference)
            for part in self.summarise(x).split(self.size)
        ]
        return torch.stack(squared).double().clamp(0).sqrt().numpy()

    def p_values(self, x: Array) -> Array:
        """(k·size, dim_x) → (k,)."""
        num_as_far = NUM_NULL - np.sort(self.null).searchsorted(self.statistics(x))
        return (1 + num_as_far) / (1 + NUM_NULL)
