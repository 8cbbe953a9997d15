"""What the studies' reports share."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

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


def first_rows(results: Results, metrics: Sequence[str]) -> list[Any]:
    """Per task, method and metric, the score of the first seed at the largest budget."""
    scores = results.scores[results.scores.metric.isin(metrics) & (results.scores.status == "ok")]
    scores = scores[scores.budget == scores.groupby("task").budget.transform("max")]
    return list(scores.drop_duplicates(["task", "method", "metric"]).itertuples())
