"""The leaderboard: mean ranks and scores across tasks, and a table per task and budget."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sbibench.io.layout import TEST_PAIRS
from sbibench.report import mean_ranks
from sbibench.report.manifest import observation_sets
from sbibench.report.prose import origin, processors
from sbibench.report.results import SECONDS, Results
from sbibench.report.summary import fullest
from sbibench.report.table import Entry, Table

NOT_RUN = "not run"


def tables(results: Results) -> list[Table]:
    costs = compute_seconds(results)
    boards = [
        _board(results, cells, costs)
        for _, panel in results.summary.groupby("panel", sort=False)
        for _, cells in panel.groupby("budget")
    ]
    return [*mean_ranks.tables(results), *_across_tasks(results), *boards]


def compute_seconds(results: Results) -> pd.DataFrame:
    """By task, method and budget: the mean cost of a fit with one posterior."""
    runs = results.runs
    runs = runs[(runs.status == "ok") & (runs.observation != TEST_PAIRS)]  # that row sums many fits
    runs = runs.assign(
        seconds=runs[SECONDS].sum(axis=1), calls=runs.likelihood_evaluations.astype(float)
    )
    return runs.groupby(["task", "method", "budget"])[["seconds", "calls"]].mean()


def _board(results: Results, cells: pd.DataFrame, costs: pd.DataFrame) -> Table:
    panel, task, budget = cells[["panel", "task", "budget"]].iloc[0]
    metrics = [name for name in results.manifest["metrics"] if name in set(cells.metric)]
    by_method: dict[str, dict[str, Any]] = {}
    for cell in cells.itertuples():
        by_method.setdefault(cell.method, {})[cell.metric] = cell
    ranking = next((m for m in metrics if results.traits("metric", m).get("ranks", True)), None)

    def order(method: str) -> tuple[int, bool, float]:
        if not (cell := by_method[method].get(ranking or "")) or np.isnan(cell.place):
            return _group(results, method), True, np.inf
        return _group(results, method), not cell.competes, cell.place

    methods, rows = sorted(by_method, key=order), []
    for method in methods:
        own = by_method[method]
        seconds, calls = (
            costs.loc[task, method, budget]
            if (task, method, budget) in costs.index
            else (np.nan, 0)
        )
        seeds = max(cell.seeds for cell in own.values())
        rows.append([
            _name(results, method),
            *(_entry(own.get(metric)) for metric in metrics),
            Entry(str(seeds), seeds),
            Entry("" if np.isnan(seconds) else f"{seconds:,.1f}", seconds),
            Entry(f"{calls:,.0f}" if calls > 0 else "", calls),
        ])  # fmt: skip
    header = ["method", *metrics, "seeds", "time (s)", "likelihood calls"]
    width = len(header) - (not any(row[-1].text for row in rows))
    groups = [order(method)[0] for method in methods]
    return Table(
        f"{panel}-{budget}",
        f"{panel}, {budget:,} simulations",
        _caption(results, cells),
        header[:width],
        [row[:width] for row in rows],
        [k for k in range(1, len(groups)) if groups[k] != groups[k - 1]],
    )


def _group(results: Results, method: str) -> int:
    """Competitors, then those that use the true likelihood, then controls."""
    traits = results.traits("method", method)
    return 2 if traits.get("control") else int(traits.get("uses_likelihood", False))


def _name(results: Results, method: str) -> Entry:
    traits = results.traits("method", method)
    marked = f"{method} †" if traits.get("uses_likelihood") else method
    return Entry(marked, italic=traits.get("control", False))


def _entry(cell: Any) -> Entry:
    if not cell:
        return Entry(NOT_RUN)
    value = cell.mean if np.isnan(cell.lowest_p) else cell.lowest_p
    return Entry(f"{cell.text} ≈" if cell.tied else cell.text, value, bool(cell.best))


def _caption(results: Results, cells: pd.DataFrame) -> str:
    file, task, budget = cells[["file", "task", "budget"]].iloc[0]
    sets = observation_sets(results.traits("task", task))
    source = " (sbibm's)" if "sbibm" in sets and not file else ""
    caption = f"Observations: {size}{source}. " if (size := cells.observations.max()) else ""
    caption += "Time is to simulate, train and draw one posterior."
    runs = results.runs[(results.runs.task == task) & (results.runs.budget == budget)]
    if warning := processors(runs[runs.method.isin(cells.method)]):
        caption += f" {warning}"
    elif results.traits("task", task).get("shipped"):
        caption += " The shipped baselines were timed on another machine."
    present = set(cells.method)
    if absent := [name for name in results.manifest["methods"] if name not in present]:
        caption += f" Not run here: {', '.join(absent)}."
    return f"{caption} {origin(results, cells)}".strip()


def _across_tasks(results: Results) -> Iterator[Table]:
    """Each with the most methods, and again if that has cost observations."""
    yield from (first := list(_by_task(results, fullest(results.summary, "methods"))))
    for table in _by_task(results, fullest(results.summary, "observations")):
        if not any(_texts(table) == _texts(other) for other in first):
            yield replace(
                table,
                name=f"{table.name}-complete",
                title=f"{table.title}, of the methods with the most observations",
            )


def _texts(table: Table) -> list[Any]:
    rows = [[entry.text for entry in row] for row in table.rows]
    return [table.name, table.caption, table.header, rows]


def _by_task(results: Results, summary: pd.DataFrame) -> Iterator[Table]:
    """Per budget and ranking metric, a row per task and a column per method."""
    for (budget, metric), cells in summary.groupby(["budget", "metric"]):
        if cells.task.nunique() < 2 or not cells.competes.any():
            continue
        methods = sorted(cells.method.unique(), key=lambda method: _group(results, method))
        controls = {method for method in methods if _name(results, method).italic}
        entries = {
            (cell.task, cell.method): replace(_entry(cell), italic=cell.method in controls)
            for cell in cells.itertuples()
        }
        rows = [
            [Entry(task), *(entries.get((task, method), _entry(None)) for method in methods)]
            for task in cells.task.unique()
        ]
        caption = _on_shared_observations(cells)
        if len(entries) < len(rows) * len(methods):
            caption += f" A method that lacks the task or one of them is marked {NOT_RUN}."
        yield Table(
            f"{metric}-by-task-{budget}",
            f"{metric} by task, {budget:,} simulations",
            f"{caption} {origin(results, cells)}".strip(),
            ["task", *(_name(results, method).text for method in methods)],
            rows,
        )


def _on_shared_observations(cells: pd.DataFrame) -> str:
    sizes = " or ".join(map(str, sorted(set(cells.observations) - {0})))
    if not sizes:
        return "Over the test pairs."
    return f"Only the observations that a task's methods share count here, {sizes} per task."
