"""Mean ranks across tasks, in which one method's failure or absence moves no other."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from sbibench.report.prose import origin
from sbibench.report.results import Results
from sbibench.report.table import Entry, Table

CAPTION = (
    "1 is best. The methods with a score on all of a column's tasks and observations are ranked "
    "among themselves."
)
OF_GUESTS = (
    "Any other method moves none of their ranks. In brackets is its mean place between them, on "
    "the tasks and observations that it has: 0.5 is ahead of all, and a failure is behind all."
)


@dataclass(frozen=True)
class _Column:
    num_tasks: int
    entries: dict[str, Entry]
    guests: set[str]  # the methods that are only placed among the ranked ones


def tables(results: Results) -> Iterator[Table]:
    for budget, cells in results.summary.query("competes and file == ''").groupby("budget"):
        columns = {
            f"{metric} ({column.num_tasks} tasks)": column
            for metric, own in cells.groupby("metric", sort=False)
            if (column := _column(own))
        }
        if not columns:
            continue
        order = _order(list(columns.values()))
        rows = [
            [Entry(method), *(each.entries.get(method, Entry("")) for each in columns.values())]
            for method in order
        ]
        first = next(iter(columns.values()))
        num_ranked = len(first.entries) - len(first.guests)
        caption = [CAPTION, origin(results, cells)]
        if any(column.guests for column in columns.values()):
            caption.insert(1, OF_GUESTS)
        yield Table(
            f"ranks-{budget}",
            f"Mean rank, {budget:,} simulations",
            " ".join(filter(None, caption)),
            ["method", *columns],
            rows,
            [num_ranked],
        )


def _order(columns: list[_Column]) -> list[str]:
    """By the first column that has a method, with that column's ranked methods first."""
    return list(
        dict.fromkeys(
            method
            for column in columns
            for _, _, method in sorted(
                (method in column.guests, np.inf if entry.value is None else entry.value, method)
                for method, entry in column.entries.items()
            )
        )
    )


def _column(cells: pd.DataFrame) -> _Column | None:
    """From the competing cells of one budget and metric."""
    scored = cells[cells["mean"].notna()]
    # A method that fails where a metric would not apply to it has no say in the tasks.
    usable = cells[cells.method.isin(scored.method) & cells.task.isin(scored.task)]
    main = _main_panels(usable)
    tasks_of = main.groupby("method", sort=False).task.agg(frozenset)
    shared: list[frozenset[str]] = [a & b for a, b in combinations(tasks_of, 2)]
    tasks = max([frozenset[str](), *shared], key=_size)
    if len(tasks) < 2:
        return None
    main = main[main.task.isin(tasks)]
    ranked = [method for method, own in tasks_of.items() if own >= tasks]
    with_gaps = set(main.method[main["mean"].isna()])
    whole = [method for method in ranked if method not in with_gaps]
    if len(whole) > 1:  # or none would be left to place the others among
        ranked = whole
    places = main.pivot(index="task", columns="method", values="place")[ranked]
    entries = {
        method: Entry(f"{rank:.2f}", rank) for method, rank in places.rank(axis=1).mean().items()
    }
    guests = _guests(cells[cells.task.isin(tasks)], ranked, len(tasks))
    return _Column(len(tasks), entries | guests, set(guests))


def _size(tasks: frozenset[str]) -> tuple[int, list[str]]:
    return len(tasks), sorted(tasks)


def _main_panels(cells: pd.DataFrame) -> pd.DataFrame:
    """Per task, the cells on the most observations that two methods have."""
    shared = cells[cells.groupby("panel").method.transform("size") > 1]
    deepest = shared.sort_values("observations", kind="stable").drop_duplicates("task", keep="last")
    return shared[shared.panel.isin(deepest.panel)]


def _guests(cells: pd.DataFrame, ranked: list[str], num_tasks: int) -> dict[str, Entry]:
    is_ranked = cells.method.isin(ranked)
    places = cells[is_ranked].pivot(index="panel", columns="method", values="place").dropna()
    beside = cells[~is_ranked & cells.panel.isin(places.index)]
    beside = beside.sort_values("observations", kind="stable")
    entries = {}
    for method, own in beside.drop_duplicates(["task", "method"], keep="last").groupby("method"):
        if own["mean"].isna().all():
            entries[method] = Entry("failed" if own.failed.any() else "n/a")
            continue
        behind = np.sign(own.place.to_numpy()[:, None] - places.loc[own.panel].to_numpy())
        behind[own["mean"].isna().to_numpy()] = 1
        place = 0.5 + ((behind + 1) / 2).sum(1).mean()
        extent = f" on {len(own)} of {num_tasks}" if len(own) < num_tasks else ""
        entries[method] = Entry(f"({place:.2f}{extent})", place)
    return entries
