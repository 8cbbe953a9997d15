"""Estimates against exact values."""

import numpy as np

from sbibench.arrays import Array
from sbibench.metric import Score


def agreement(estimate: Array, exact: Array) -> Score:
    """The mean absolute error. R² is about the diagonal, so that an offset lowers it."""
    with np.errstate(all="ignore"):
        r_squared = 1 - np.mean((estimate - exact) ** 2) / exact.var()
    details = {"estimate": estimate, "exact": exact, "r_squared": r_squared}
    return Score(float(np.abs(estimate - exact).mean()), f"R² = {r_squared:.4f}", details=details)
