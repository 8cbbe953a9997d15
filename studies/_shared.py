"""What the studies' reports share."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from sbibench.report.figures import posteriors_by_observation
from sbibench.report.results import Results
from sbibench.report.table import Table

Outputs = Iterator[Table | tuple[str, Figure]]


def select(results: Results, **allowed: Sequence[object]) -> pd.DataFrame:
    """The summary's rows whose columns have the allowed values."""
    return results.summary[results.summary[list(allowed)].isin(allowed).all(axis=1)]


def spread(cells: pd.DataFrame, rows: list[str], columns: str) -> pd.DataFrame:
    """Summary rows as text, in their order of appearance."""
    frame = cells.set_index([*rows, columns]).text.unstack(sort=False)
    return frame.rename_axis(index={"panel": "task"})


def with_details(
    results: Results, metric: str, **values: object
) -> list[tuple[Any, dict[str, Any]]]:
    """A metric's scores, each with the arrays that it stored."""
    rows = results.rows(metric=metric, **values)
    return [(row, details) for row in rows if (details := results.details(row))]


def first_scores(results: Results, metrics: Sequence[str]) -> pd.DataFrame:
    """Those of each method's first seed, at each task's largest budget."""
    scores = results.scores[results.scores.metric.isin(metrics)]
    scores = scores[scores.budget == scores.groupby("task").budget.transform("max")]
    return scores[scores.seed == scores.groupby(["task", "method"]).seed.transform("min")]


def first_rows(results: Results, metrics: Sequence[str]) -> list[Any]:
    """The same, as far as they succeeded, for metrics over the test pairs."""
    return list(first_scores(results, metrics).query("status == 'ok'").itertuples())


def posteriors(results: Results, task: str, metric: str, name: str) -> Outputs:
    """The draws behind these first scores."""
    scores = first_scores(results, [metric])
    for suffix, figure in posteriors_by_observation(results, scores[scores.task == task]):
        yield name + suffix, figure


def with_panel(cells: pd.DataFrame, rows: list[str]) -> list[str]:
    """The columns that name a row, with the panel if there are several, as with users' files."""
    return ["panel", *rows] if cells.panel.nunique() > 1 else rows
