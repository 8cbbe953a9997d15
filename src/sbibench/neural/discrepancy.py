"""The kernel with which JANA compares summaries, in its loss and in its test of observations."""

import torch
from torch import Tensor

# It sums Gaussians of these variances: BayesFlow's, less the eight that are flat or zero between
# standardised summaries.
KERNEL_VARIANCES = torch.tensor([0.01, 0.1, 1, 5, 10, 15, 20, 25, 30, 35, 100])


def mean_kernel(a: Tensor, b: Tensor) -> Tensor:
    """Over all pairs from the samples (n, dim) and (m, dim)."""
    squared = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T
    exponent = squared / (-2 * KERNEL_VARIANCES.to(a)[:, None, None])
    return exponent.clamp(-30, 0).exp().mean() * len(KERNEL_VARIANCES)


def squared_mmd(first: Tensor, second: Tensor) -> Tensor:
    """The biased estimate."""
    return mean_kernel(first, first) + mean_kernel(second, second) - 2 * mean_kernel(first, second)
