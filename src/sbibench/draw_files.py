"""Reads posterior draws from users' files, and lines up their parameters with a reference's."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from sbibench import columns, file_formats
from sbibench.arrays import Array, stream
from sbibench.errors import InputError
from sbibench.samples import checked_draws, thinned
from sbibench.tables import Table, parse_table

MAX_DRAWS_BYTES = 500_000_000
_MAYBE_WEIGHTS = re.compile(r"w|p|prob(ability)?|mass|count|multiplicity|.*weight.*", re.I)
_STAN_WARM_UP = re.compile(r"^(lp__,.*\n)((?:[^#\n].*\n)++)(?=# Adaptation terminated)", re.M)
_ARVIZ_COLUMN = re.compile(r"\(('(?P<group>\w+)', )?'(?P<name>[^']+)'.*\)")


@dataclass(frozen=True)
class Draws:
    table: Table  # (n, dim)
    weights: Array | None = None
    task: str = ""  # of a reference that leaves the names of its parameters to its task

    @property
    def values(self) -> Array:
        return self.table.values


def read_draws(path: Path, reference: Draws | None = None) -> Draws:
    """One draw per row. Whatever the `reference` has as a parameter is one here too."""
    parameters = reference.table.names if reference else ()

    def fits(table: Table) -> bool:
        width = _less_bookkeeping(table, parameters).values.shape[1]
        needed = reference.values.shape[1] if reference else width
        return needed in (width, width - len(columns.possible_index(table)))

    with file_formats.naming(path):
        suffix = path.suffix.lower()
        if suffix in file_formats.ARRAYS:
            draws = _from_arrays(file_formats.read_arrays(path, MAX_DRAWS_BYTES))
        elif suffix in file_formats.NETCDF:
            posterior = file_formats.read_netcdf(path, MAX_DRAWS_BYTES, "posterior")
            table = file_formats.posterior_columns(posterior)
            # ArviZ keeps a sampler's statistics in other groups, but not all that Stan derives.
            derived = (re.fullmatch(r"(.*__|log_lik|lprior)(\[.*)?", name) for name in table.names)
            draws = Draws(table.without({column for column, match in enumerate(derived) if match}))
        elif suffix in file_formats.PARQUET:
            frame = file_formats.read_parquet(path, MAX_DRAWS_BYTES)
            draws = _less_bookkeeping(file_formats.numeric_columns(frame), parameters)
        else:
            text = _less_warm_up(file_formats.read_text(path, MAX_DRAWS_BYTES))
            draws = _less_bookkeeping(parse_table(text, fits), parameters)
    table = draws.table
    if reference and (found := _by_name(table.names, parameters)) and len(found) < len(table.names):
        table = table.take(found)
    if table.left_out:
        logging.getLogger(__name__).warning("Left out of %s: %s", path, _listed(table.left_out))
    values = checked_draws(table.values, f"draws in {path}")
    return replace(draws, table=replace(table, values=values))


def _less_warm_up(text: str) -> str:
    """CmdStan can save its warm-up above the draws. Blank lines keep the others' numbers."""
    if "# Adaptation terminated" not in text:
        return text
    return _STAN_WARM_UP.sub(lambda match: match[1] + re.sub(".+", "", match[2]), text)


def _from_arrays(archive: file_formats.Archive) -> Draws:
    values = archive.numbers(
        archive.name_of_main(("samples", "draws", "reference"), columns.WEIGHTS)
    )
    if values.ndim == 3:  # (chains, draws, parameters)
        values = values.reshape(-1, values.shape[2])
    stated = archive.arrays.get("parameter_names", archive.facts.get("parameter_names", ()))
    names = tuple(np.ravel(stated).astype(str).tolist())
    if names and len(names) != (values.shape[1] if values.ndim > 1 else 1):
        raise InputError(f"it has {len(names)} parameter_names for draws of shape {values.shape}.")
    weights = {
        name: archive.numbers(name)
        for name in archive.arrays
        # As a column, w is more often a parameter.
        if columns.WEIGHTS.fullmatch(name) or name == "w"
    }
    task = "" if "parameter_names" in archive.arrays else archive.facts.get("task", "")
    return Draws(Table(values, names), _only_weights(weights), task)


def _less_bookkeeping(table: Table, parameters: Sequence[str]) -> Draws:
    table = _with_plain_names(table)
    known = set(map(columns.key, parameters))
    others = {k: name for k, name in enumerate(table.names) if columns.key(name) not in known}
    weighing = {k for k, name in others.items() if columns.WEIGHTS.fullmatch(name)}
    if "lp__" in table.names:  # Stan weighs no draws, but R's `posterior` adds `.log_weight`
        weighing = {k for k in weighing if others[k].startswith(".")}
    own = (columns.named_indices(table) | columns.samplers_own(table)) & others.keys()
    weights = _only_weights({others[k]: table.values[:, k] for k in weighing})
    return Draws(table.without(own | weighing), weights)


def _with_plain_names(table: Table) -> Table:
    """ArviZ's data frames have names such as `('posterior', 'theta[0]', 'label')`."""
    groups = [match and match["group"] for match in map(_ARVIZ_COLUMN.fullmatch, table.names)]
    table = table.without({k for k, group in enumerate(groups) if group not in (None, "posterior")})
    return replace(table, names=tuple(_ARVIZ_COLUMN.sub(r"\g<name>", name) for name in table.names))


def _only_weights(candidates: dict[str, Array]) -> Array | None:
    if len(candidates) > 1:
        raise InputError(f"it holds more than one set of weights: {', '.join(candidates)}.")
    if not candidates:
        return None
    [(name, weights)] = candidates.items()
    match = columns.WEIGHTS.fullmatch(name)
    return np.exp(weights - weights.max()) if match and match["log"] else weights


def lined_up(draws: Draws, reference: Draws) -> tuple[Array, Array]:
    """The values of both, less any index, with the same parameter in each column."""
    first, second = _less_indices(draws, reference)
    if order := _by_name(first.names, second.names):
        return first.values[:, order], second.values
    described = f"{_described(first)} in the draws, but {_described(second)} in the reference"
    if first.values.shape[1] != second.values.shape[1]:
        raise InputError(f"There are {described}. Each row must be one draw.")
    if len(first.names) > 1 and _names_mean_something(first) and _names_mean_something(second):
        raise InputError(
            f"The columns do not match: {described}. Give them the reference's names; or put "
            "them in its order, and name them theta1, theta2, …"
        )
    values = columns.in_numbered_order(first).values, columns.in_numbered_order(second).values
    is_in_doubt = (first.names or second.names) and not columns.numbered_order(first.names)
    if is_in_doubt and (order := _clearly_better_order(*values)):
        raise InputError(
            f"The columns cannot be matched by name, and seem to be in another order: {described}. "
            f"The reference's columns resemble the draws' {', '.join(str(k + 1) for k in order)}. "
            "Number the draws' columns as theta1, theta2, … in the reference's order."
        )
    return values


def _clearly_better_order(draws: Array, reference: Array) -> list[int]:
    """An order of the draws' columns in which all agree with the reference, if theirs does not."""
    draws, reference = (thinned(values, 2000, stream("order")) for values in (draws, reference))
    grid = np.quantile(reference, np.linspace(0.05, 0.95, 19), axis=0)
    levels = (reference[:, None] <= grid).mean(0)
    # The largest gap between the distribution functions of each pair of columns.
    gaps = np.column_stack([
        np.abs(np.sort(column).searchsorted(grid, "right") / len(column) - levels).max(0)
        for column in draws.T
    ])  # fmt: skip
    rows, order = linear_sum_assignment(gaps)
    best = gaps[rows, order]
    return order.tolist() if best.max() < 0.3 < (gaps.diagonal() - 2 * best).max() else []


def _names_mean_something(table: Table) -> bool:
    return bool(table.names) and not columns.numbered_order(table.names)


def _by_name(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The column of each wanted name. Empty unless all are there, and no others may matter."""
    found = columns.find(names, wanted)
    stems = {columns.key(name).stem for name in wanted}
    others = (name for column, name in enumerate(names) if column not in found)
    if any(_MAYBE_WEIGHTS.fullmatch(name) or columns.key(name).stem in stems for name in others):
        return []
    return found


def _less_indices(draws: Draws, reference: Draws) -> tuple[Table, Table]:
    """A rising column is an index if the other file has no parameter for it."""
    first, second = draws.table, reference.table
    if _numbers_its_rows(draws) and _numbers_its_rows(reference):
        return first.without({0}), second.without({0})
    if (excess := first.values.shape[1] - second.values.shape[1]) == 1:
        return first.without(_spare_index(first, second)), second
    if excess == -1:
        return first, second.without(_spare_index(second, first))
    for own, other in ((draws, reference), (reference, draws)):
        partner = (_by_name(other.table.names, own.table.names) or [0])[0]
        is_index_there = partner == 0 and _may_count_rows(other)
        is_real_there = not columns.is_whole(other.values[:, partner])
        if not excess and _may_count_rows(own) and (is_index_there or is_real_there):
            raise InputError(
                f"The first column ({own.table.name(0)}) rises from row to row, so it may be an "
                "index or a parameter. Name it `index`, or shuffle the rows."
            )
    return first, second


def _spare_index(table: Table, other: Table) -> set[int]:
    known = set(map(columns.key, other.names))
    return {k for k in columns.possible_index(table) if columns.key(table.name(k)) not in known}


def _may_count_rows(draws: Draws) -> bool:
    """Weighted draws may be a grid. Without a header, an index may have gaps, as after a filter."""
    first = draws.values[:, 0]
    rising = columns.rises_evenly(first) or (not draws.table.names and columns.rises(first))
    alone = draws.values.shape[1] == 1
    return rising and columns.is_whole(first) and draws.weights is None and not alone


def _numbers_its_rows(draws: Draws) -> bool:
    first = draws.values[:, 0]
    return _may_count_rows(draws) and first[0] in (0, 1) and np.ptp(first) == len(first) - 1


def _described(table: Table) -> str:
    text = f"{table.values.shape[1]} parameters"
    if table.names:
        text += f" ({_listed(table.names)})"
    if table.left_out:
        text += f" besides {_listed(table.left_out)}"
    return text


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 40 else [*names[:40], "…"])
