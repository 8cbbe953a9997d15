"""Lines up the parameters in a table of draws with those in a reference."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from sbibench.arrays import Array, stream
from sbibench.errors import InputError
from sbibench.io import columns
from sbibench.io.tables import Table
from sbibench.samples import thinned

_MAYBE_WEIGHTS = re.compile(r"w|p|prob(ability)?|mass|count|multiplicity|.*weight.*", re.I)


def lined_up(draws: Table, reference: Table) -> tuple[Array, Array]:
    """The values of both, less any index, with the same parameter in each column."""
    draws, reference = _less_indices(draws, reference)
    if order := by_name(draws.names, reference.names):
        return draws.values[:, order], reference.values
    described = f"{_described(draws)} in the draws, but {_described(reference)} in the reference"
    if draws.values.shape[1] != reference.values.shape[1]:
        raise InputError(f"There are {described}. Each row must be one draw.")
    draws, reference = columns.in_numbered_order(draws), columns.in_numbered_order(reference)
    if _names_contradict(draws.names, reference.names):
        raise InputError(
            f"The columns do not match: {described}. Give them the reference's names; or put "
            "them in its order, and name them theta1, theta2, …"
        )
    is_in_doubt = (draws.names or reference.names) and not columns.numbered_order(draws.names)
    if is_in_doubt and (order := _clearly_better_order(draws.values, reference.values)):
        raise InputError(
            f"The columns cannot be matched by name, and seem to be in another order: {described}. "
            f"The reference's columns resemble the draws' {', '.join(str(k + 1) for k in order)}. "
            "Number the draws' columns as theta1, theta2, … in the reference's order."
        )
    return draws.values, reference.values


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


def _names_contradict(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether names that do not match also forbid taking the columns in order."""
    if len(names) < 2 or not others:
        return False
    if not (columns.numbered_order(names) or columns.numbered_order(others)):
        return True
    position = {columns.key(name): k for k, name in enumerate(others)}
    return any(position.get(columns.key(name), k) != k for k, name in enumerate(names))


def by_name(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The column of each wanted name. Empty unless all are there, and no others may matter."""
    found = columns.find(names, wanted)
    stems = {columns.key(name).stem for name in wanted}
    others = (name for column, name in enumerate(names) if column not in found)
    if any(_MAYBE_WEIGHTS.fullmatch(name) or columns.key(name).stem in stems for name in others):
        return []
    return found


def _less_indices(draws: Table, reference: Table) -> tuple[Table, Table]:
    """A rising column is an index if the other file has no parameter for it."""
    if _numbers_its_rows(draws) and _numbers_its_rows(reference):
        return draws.without({0}), reference.without({0})
    if (excess := draws.values.shape[1] - reference.values.shape[1]) > 0:
        return draws.without(_spare_index(draws, reference)), reference
    if excess < 0:
        return draws, reference.without(_spare_index(reference, draws))
    for own, other in ((draws, reference), (reference, draws)):
        partner = (by_name(other.names, own.names) or [0])[0]
        is_index_there = partner == 0 and _may_count_rows(other)
        is_real_there = not columns.is_whole(other.values[:, partner])
        if _may_count_rows(own) and (is_index_there or is_real_there):
            raise InputError(
                f"The first column ({own.name(0)}) rises from row to row, so it may be an "
                "index or a parameter. Name it `index`, or shuffle the rows."
            )
    return draws, reference


def _spare_index(table: Table, other: Table) -> set[int]:
    known = set(map(columns.key, other.names))
    return {k for k in columns.possible_index(table) if columns.key(table.name(k)) not in known}


def _may_count_rows(table: Table) -> bool:
    """Without a header, an index may also have gaps, as after a filter."""
    first = table.values[:, 0]
    rising = columns.rises_evenly(first) or (not table.names and columns.rises(first))
    return rising and columns.is_whole(first) and table.values.shape[1] > 1


def _numbers_its_rows(table: Table) -> bool:
    first = table.values[:, 0]
    return _may_count_rows(table) and first[0] in (0, 1) and np.ptp(first) == len(first) - 1


def _described(table: Table) -> str:
    text = f"{table.values.shape[1]} parameters"
    if table.names:
        text += f" ({listed(table.names)})"
    if table.left_out:
        text += f" besides {listed(table.left_out)}"
    return text


def listed(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 40 else [*names[:40], "…"])
