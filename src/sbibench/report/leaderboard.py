"""The leaderboard: mean ranks and scores across tasks, and a table per task and budget."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sbibench.jobs import TEST_PAIRS
from sbibench.report.manifest import observation_sets
from sbibench.report.prose import processors
from sbibench.report.results import SECONDS, Results
from sbibench.report.summary import OF_FILES, fullest
from sbibench.report.table import Entry, Table

NOT_RUN = "not run"
# Each is given only if a table has its mark.
NOTES = {
    "": (
        "Values are means over seeds and observations. ± is a 95% interval, which needs three "
        "independent fits."
    ),
    "**": (
        "Bold marks the best, and whatever a paired comparison on shared observations cannot "
        "separate from it."
    ),
    " of ": "A cell with any failure shows no mean, and ranks last.",
    "n/a": "n/a: does not apply; scores.csv gives the reason.",
    "✗": (
        "✗: the calibration test rejects at 5%, as it does one exact method in twenty. Methods "
        "share their test pairs, so read a value beside that of exact."
    ),
    "†": "† uses the true likelihood, and does not compete.",
    "‡": "‡ a value that needs the true likelihood, and does not compete.",
    "*": "Italics are controls: exact shows the noise floor, and prior the score of no inference.",
}


def legend(tables: list[Table]) -> list[str]:
    entries = [entry for table in tables for row in table.rows for entry in row]
    marks = {entry.text for entry in entries} | {entry.stars for entry in entries}
    return [note for mark, note in NOTES.items() if any(mark in text for text in marks)]


def tables(results: Results) -> list[Table]:
    costs = compute_seconds(results)
    boards = [
        _board(results, cells, costs)
        for _, panel in results.summary.groupby("panel", sort=False)
        for _, cells in panel.groupby("budget")
    ]
    return [*_across_tasks(results), *boards]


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

    def order(method: str) -> tuple[int, float]:
        cell = by_method[method].get(ranking or "")
        return _group(results, method), np.nan_to_num(
            cell.shortfall if cell else np.inf, nan=np.inf
        )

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
    marked = method + " †" * traits.get("uses_likelihood", False)
    return Entry(marked, italic=traits.get("control", False))


def _entry(cell: Any) -> Entry:
    return Entry(cell.text, cell.mean, bool(cell.best)) if cell else Entry(NOT_RUN)


def _caption(results: Results, cells: pd.DataFrame) -> str:
    panel, task, budget = cells[["panel", "task", "budget"]].iloc[0]
    sets = observation_sets(results.traits("task", task))
    source = " (sbibm's)" if "sbibm" in sets and OF_FILES not in panel else ""
    caption = f"Observations: {size}{source}. " if (size := cells.observations.max()) else ""
    caption += "Time is to simulate, train and draw one posterior."
    runs = results.runs[(results.runs.task == task) & (results.runs.budget == budget)]
    if warning := processors(runs[runs.method.isin(cells.method)]):
        caption += f" {warning}"
    elif results.traits("task", task).get("shipped"):
        caption += " The shipped baselines were timed on another machine."
    absent = [name for name in results.manifest["methods"] if name not in set(cells.method)]
    return caption + (f" Not run here: {', '.join(absent)}." if absent else "")


def _across_tasks(results: Results) -> Iterator[Table]:
    """Each with the most methods, and again if that has cost tasks or observations."""
    wide, deep = (fullest(results.summary, most) for most in ("methods", "observations"))
    for shared, complete, addition in (
        (_mean_ranks(wide), _mean_ranks(deep, all_tasks=True), "tasks and observations"),
        (_by_task(results, wide), _by_task(results, deep), "observations"),
    ):
        yield from (first := list(shared))
        for table in complete:
            if not any(_texts(table) == _texts(other) for other in first):
                yield replace(
                    table,
                    name=f"{table.name}-complete",
                    title=f"{table.title}, of the methods with the most {addition}",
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
        entries = {(cell.task, cell.method): _entry(cell) for cell in cells.itertuples()}
        rows = [
            [Entry(task), *(entries.get((task, method), _entry(None)) for method in methods)]
            for task in cells.task.unique()
        ]
        has_gaps = len(entries) < len(rows) * len(methods)
        yield Table(
            f"{metric}-by-task-{budget}",
            f"{metric} by task, {budget:,} simulations",
            _on_shared_observations(cells)
            + f" A method that lacks the task or one of them is marked {NOT_RUN}." * has_gaps,
            ["task", *(_name(results, method).text for method in methods)],
            rows,
        )


def _on_shared_observations(cells: pd.DataFrame) -> str:
    sizes = " or ".join(map(str, sorted(set(cells.observations) - {0})))
    if not sizes:
        return "Over the test pairs."
    return f"Only the observations that a task's methods share count here, {sizes} per task."


def _mean_ranks(summary: pd.DataFrame, all_tasks: bool = False) -> Iterator[Table]:
    """Where a method lacks a task, the task is left out or, to keep `all_tasks`, the method."""
    for budget, cells in summary.query("competes").groupby("budget"):
        ranks = {}
        for metric, own in cells.groupby("metric", sort=False):
            table = own.pivot(index="task", columns="method", values="shortfall")
            shared = table.dropna(axis=1, thresh=len(table) if all_tasks else 2).dropna()
            if min(shared.shape) > 1:
                ranks[f"{metric} ({len(shared)} tasks)"] = shared.rank(axis=1).mean()
        if ranks:
            frame = pd.DataFrame(ranks).sort_values(next(iter(ranks)))
            caption = (
                "Over the tasks that all methods of a column share; one with a single task is left "
                "out. 1 is best, and a failure ranks last. "
            ) + _on_shared_observations(cells)
            text = frame.map(lambda rank: "" if np.isnan(rank) else f"{rank:.2f}")
            yield Table.of(f"ranks-{budget}", f"Mean rank, {budget:,} simulations", caption, text)
