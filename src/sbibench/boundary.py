"""Calls into a plug-in's code, which may edit what it is given and reuse what it returns."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from sbibench.arrays import Array
from sbibench.errors import BenchmarkError


def call_isolated(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The function gets copies of the arrays among its arguments, the caller one of its result."""
    own_kwargs = {name: _own(value) for name, value in kwargs.items()}
    return deepcopy(function(*map(_own, args), **own_kwargs))


def _own(value: Any) -> Any:
    return value.copy(order="K") if isinstance(value, np.ndarray) else value


def one_per_row(values: Any, num_rows: int, name: str, error: type[BenchmarkError]) -> Array:
    """A vector of doubles. A column or a single number would broadcast into wrong sums."""
    vector = np.atleast_1d(np.asarray(values, dtype=float))  # SciPy gives one row a scalar
    if vector.shape != (num_rows,):
        raise error(f"{name} returned the shape {tuple(np.shape(values))}, not {(num_rows,)}.")
    return vector
