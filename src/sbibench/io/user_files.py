"""Reads a task's data from users' files: observations, and tables of simulations."""

from pathlib import Path
from typing import TYPE_CHECKING

from sbibench.arrays import Array
from sbibench.errors import InputError
from sbibench.io import columns, file_formats
from sbibench.io.sheets import DATE
from sbibench.io.tables import Fits, Table, parse_table
from sbibench.samples import checked_draws

if TYPE_CHECKING:
    from sbibench.task import Task

MAX_OBSERVATION_BYTES = 10_000_000
MAX_SIMULATIONS_BYTES = 500_000_000


def read_observation(path: Path, task: "Task") -> Array:
    """One checked data set (dim_x,), from a row, a column or a table of the data's shape."""
    data = task.data

    def has_shape(table: Table) -> bool:
        return data.holds(table.values.squeeze().shape)

    def fits(table: Table) -> bool:
        table = _less_index(table, has_shape)
        return has_shape(table) and (columns.is_whole(table.values) or not data.discrete)

    with file_formats.naming(path):
        content = _observed(path)
        array = task.parse_observation(content) if isinstance(content, str) else content
        if array is None:
            table = _less_index(parse_table(str(content), fits), has_shape)
        else:
            table = Table(array)
        if not has_shape(table):
            found = table.values.squeeze()
            held = f"a table of shape {found.shape}" if found.ndim > 1 else f"{found.size} values"
            held += f", leaving out {' and '.join(table.left_out[:3])}" if table.left_out else ""
            needed = f"{data.sizes_in_words} in one row or column"
            needed += f", or {data.shape}" if len(data.shape) > 1 else ""
            raise InputError(f"it holds {held}; the task needs {needed}.")
        if columns.is_only_an_axis(table):
            raise InputError(f"it has no values beside its index, {table.names[0]!r}.")
        if data.structure != "set":
            _check_dates(table.labels)
        values = columns.in_numbered_order(table).values
        if order := columns.numbered_order(table.labels):
            values = values[order]
        x_o = values.reshape(-1).astype(float)
        task.check_observation(x_o)
    return x_o


def _observed(path: Path) -> str | Array:
    """A table becomes text, which a task may want to read in its own way."""
    suffix = path.suffix.lower()
    if suffix in file_formats.PARQUET:
        frame = file_formats.read_parquet(path, MAX_OBSERVATION_BYTES)
        return frame.to_csv(index=frame.index.dtype.kind not in "iuf", sep="\t", na_rep="nan")
    if suffix in file_formats.NETCDF:
        dataset = file_formats.read_netcdf(path, MAX_OBSERVATION_BYTES, "observed_data")
        archive = file_formats.Archive({str(k): v.to_numpy() for k, v in dataset.items()})
    elif suffix in file_formats.ARRAYS:
        archive = file_formats.read_arrays(path, MAX_OBSERVATION_BYTES)
    else:
        return file_formats.read_text(path, MAX_OBSERVATION_BYTES)
    return archive.numbers(archive.name_of_main(("x_o", "x", "observation")))


def _less_index(table: Table, has_shape: Fits) -> Table:
    """A rising column is data, unless only the rest of the table has the right shape."""
    table = table.without(columns.named_indices(table))
    rest = table.without(columns.possible_index(table))
    return rest if has_shape(rest) and not has_shape(table) else table


def _check_dates(labels: tuple[str, ...]) -> None:
    if not labels or not all(map(DATE.fullmatch, labels)):
        return
    import pandas as pd

    readings = (
        pd.to_datetime(labels, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
        for day_first in (False, True)
    )
    if not any(dates.is_monotonic_increasing for dates in readings):
        raise InputError(f"its dates, {labels[0]} to {labels[-1]}, do not rise. Sort the rows.")


def read_frozen_observations(path: Path, task: "Task", num_observations: int) -> Array:
    """A task's numbered observations (num_observations, dim_x), each checked, one in each row."""

    def has_shape(table: Table) -> bool:
        return len(table.values) == num_observations and table.values.shape[1] in task.data.sizes

    with file_formats.naming(path):
        text = file_formats.read_text(path, num_observations * MAX_OBSERVATION_BYTES)
        table = parse_table(text, lambda table: has_shape(_less_index(table, has_shape)))
        x = columns.in_numbered_order(_less_index(table, has_shape)).values
        if len(x) != num_observations:
            raise InputError(f"it has {len(x)} rows, not {num_observations}.")
        for number, x_o in enumerate(x, 1):
            try:
                task.check_observation(x_o.copy())
            except InputError as error:
                raise InputError(f"in row {number}: {error}") from error
    return x


def read_simulations(path: Path, parameter_names: tuple[str, ...]) -> tuple[Array, Array]:
    """θ (n, dim_theta) and x (n, dim_x): the arrays `theta` and `x`, or columns under a header."""
    with file_formats.naming(path):
        if path.suffix == ".npz":
            archive = file_formats.read_arrays(path, MAX_SIMULATIONS_BYTES)
            if not {"theta", "x"} <= archive.arrays.keys():
                raise InputError("it needs the arrays `theta` and `x`.")
            theta, x = archive.numbers("theta"), archive.numbers("x")
        else:
            text = file_formats.read_text(path, MAX_SIMULATIONS_BYTES)
            table = parse_table(text, lambda table: table.values.shape[1] > 1)
            theta, x = _split_columns(table, parameter_names)
        if len(theta) != len(x):
            raise InputError(f"it has {len(theta):,} rows of parameters, but {len(x):,} of data.")
        return checked_draws(theta, "parameters"), x.reshape(len(x), -1).astype(float)


def _split_columns(table: Table, parameter_names: tuple[str, ...]) -> tuple[Array, Array]:
    names = table.names
    if of_theta := columns.find(names, parameter_names):
        theta = table.take(of_theta)
    else:
        of_theta = [k for k, name in enumerate(names) if columns.key(name).stem == "theta"]
        theta = columns.in_numbered_order(table.take(of_theta))
    # Simulations are independent, so data that count the rows are an index.
    counters = {
        column
        for column, values in enumerate(table.values.T)
        if columns.is_whole(values) and columns.rises_evenly(values)
    }
    x = table.without({*of_theta, *counters, *columns.named_indices(table)})
    if not (of_theta and x.names) or len(set(names)) < len(names):
        raise InputError(
            "it needs a header of distinct names, with the parameters named as in "
            "`parameter_names` or theta1, theta2, …, and the data under any other names."
        )
    return theta.values, columns.in_numbered_order(x).values
