"""Tests whether observed data could have come from the simulator (Schmitt et al. 2023).

The statistic is the MMD between the summaries of the observed data sets and those of simulated
ones. Its null distribution comes from fresh simulations, so the test is exact for any summary.
"""

from collections.abc import Callable

import numpy as np
import torch

from sbibench.arrays import Array, Rng
from sbibench.neural.discrepancy import mean_kernel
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
        self.summarise, self.size = summarise, size
        x = task.successful_pairs(NUM_REFERENCE + NUM_NULL * size, rng)[1][:, :num_values]
        self.reference = torch.as_tensor(summarise(x[:NUM_REFERENCE])).float()
        self.within_reference = mean_kernel(self.reference, self.reference)
        self.null = self.statistics(x[NUM_REFERENCE:])

    def statistics(self, x: Array) -> Array:
        """(k·size, dim_x) → (k,)."""
        squared = [
            mean_kernel(part, part) + self.within_reference - 2 * mean_kernel(part, self.reference)
            for part in torch.as_tensor(self.summarise(x)).float().split(self.size)
        ]
        return torch.stack(squared).double().clamp(0).sqrt().numpy()

    def p_values(self, x: Array) -> Array:
        """(k·size, dim_x) → (k,)."""
        num_as_far = NUM_NULL - np.sort(self.null).searchsorted(self.statistics(x))
        return (1 + num_as_far) / (1 + NUM_NULL)
