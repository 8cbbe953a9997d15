"""The kernel with which JANA compares summaries, in its loss and in its test of observations."""

import torch
from torch import Tensor

# It sums Gaussians of these variances: BayesFlow's, less those that are zero or flat between
# standardised summaries. Many summaries lie further apart, and would drift out of its reach.
VARIANCES = torch.tensor([0.01, 0.1, 1, 5, 10, 15, 20, 25, 30, 35, 100])
WIDE_VARIANCES = torch.cat([VARIANCES[2:], torch.tensor([1e3, 1e4, 1e5, 1e6])])
MANY_SUMMARIES = 30


def mean_kernel(a: Tensor, b: Tensor) -> Tensor:
    """Over all pairs from the samples (n, dim) and (m, dim)."""
    squared = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T
    variances = WIDE_VARIANCES if a.shape[1] > MANY_SUMMARIES else VARIANCES
    exponent = squared / (-2 * variances.to(a)[:, None, None])
    return exponent.clamp(-30, 0).exp().mean() * len(variances)


def squared_mmd(first: Tensor, second: Tensor) -> Tensor:
    """The biased estimate."""
    return mean_kernel(first, first) + mean_kernel(second, second) - 2 * mean_kernel(first, second)
