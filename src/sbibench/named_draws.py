"""Draws (n, dim_theta) with their parameters' names, in the forms of other libraries."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sbibench.arrays import Array

if TYPE_CHECKING:  # both load slowly
    import pandas
    import xarray


def names_or_numbers(names: Sequence[str] | None, dim: int) -> list[str]:
    return list(names or (f"theta{number}" for number in range(1, dim + 1)))


def as_pandas(draws: Array, names: Sequence[str] | None) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(draws, columns=names_or_numbers(names, draws.shape[1]), copy=True)


def as_arviz(draws: Array, names: Sequence[str] | None) -> "xarray.Dataset":
    """The group `posterior`, with one chain. In netCDF a name cannot hold `/`."""
    import xarray

    variables = {
        name.replace("/", "∕"): (("chain", "draw"), column[None].copy())
        for name, column in zip(names_or_numbers(names, draws.shape[1]), draws.T, strict=True)
    }
    return xarray.Dataset(variables, {"chain": [0], "draw": range(len(draws))})
