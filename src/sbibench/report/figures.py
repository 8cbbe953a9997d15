"""A report's figures: accuracy against budget and time, posteriors, calibration and evidence."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sbibench.report import plots
from sbibench.report.corner import names_of, overlay
from sbibench.report.leaderboard import compute_seconds
from sbibench.report.prose import processors
from sbibench.report.results import Results
from sbibench.report.style import COLOURS, GREY, add_legend, method_styles, panels, plain
from sbibench.report.summary import is_file
from sbibench.report.table import file_name

MAX_PAIRS = 5
Named = Iterator[tuple[str, Figure]]


def figures(results: Results, brief: bool = False) -> Named:
    summary = results.summary
    by_metric = {name: _distinct(cells) for name, cells in summary.groupby("metric", sort=False)}
    for metric, cells in by_metric.items():
        if cells["mean"].notna().any():
            yield f"budget/{file_name(metric)}", against_budget(results, cells)
    if metric := next(iter(summary.metric[summary.competes]), None):
        yield f"time/{file_name(metric)}", against_time(results, by_metric[metric])
    if results.has_arrays and not brief:
        yield from _of_arrays(results)


def _distinct(cells: pd.DataFrame) -> pd.DataFrame:
    """One metric's rows, less each panel whose points all stand in its task's fullest one."""
    kept = []
    file = cells.file.where(cells.observations > 0, "")  # files share their task's test pairs
    for _, own in cells.groupby([cells.task, file], sort=False):
        points = {
            panel: set(zip(part.method, part.budget, strict=True))
            for panel, part in own.groupby("panel", sort=False)
        }
        largest = max(reversed(points), key=lambda panel: len(points[panel]))
        kept += [largest, *(panel for panel in points if points[panel] - points[largest])]
    return cells[cells.panel.isin(kept)]


def against_budget(results: Results, cells: pd.DataFrame, num_columns: int = 4) -> Figure:
    """Summary rows, with a panel per task and metric."""
    styles, drawn = method_styles(results.manifest["methods"]), set()
    groups = cells.groupby(["panel", "metric"], sort=False)
    figure, grid = panels(len(groups), (4.2, 3.2), num_columns)
    for axes, ((_, metric), own) in zip(grid, groups, strict=True):
        ideal = results.traits("metric", metric).get("ideal")
        drawn.update(plots.against_budget(axes, own, styles, ideal))
    add_legend(figure, styles, [method for method in styles if method in drawn])
    return figure


def against_time(results: Results, cells: pd.DataFrame) -> Figure:
    """A point per budget. Controls have no cost, and so no point."""
    cells = cells.join(compute_seconds(results).seconds, on=["task", "method", "budget"])
    styles, drawn = method_styles(results.manifest["methods"]), set()
    groups = cells.groupby("panel", sort=False)
    figure, grid = panels(len(groups), (4.2, 3.2))
    for axes, (_, own) in zip(grid, groups, strict=True):
        drawn.update(plots.means_against(axes, own, own.seconds, styles))
        axes.set_xlabel("seconds to simulate, train and draw")
        plots.fit_scale(
            axes,
            own["mean"][own.seconds.notna()],
            results.traits("metric", own.metric.iloc[0]).get("ideal"),
        )
    if warning := processors(results.runs):
        figure.suptitle(textwrap.fill(plain(warning), int(10 * figure.get_figwidth())), fontsize=10)
    add_legend(figure, styles, [method for method in styles if method in drawn])
    return figure


def _of_arrays(results: Results) -> Named:
    """From each method's first seed."""
    scores = results.scores[~results.is_shipped(results.scores)]
    scores = scores[scores.seed == scores.groupby(["task", "method"]).seed.transform("min")]
    for task, rows in scores[scores.observation != ""].groupby("task", sort=False):
        rows = rows.sort_values("file", key=lambda file: file == "", kind="stable")
        rows = rows.drop_duplicates(["method", "budget", "observation"])
        for budget, own in rows.groupby("budget"):
            for suffix, drawn in posteriors_by_observation(results, own):
                yield f"posterior/{file_name(task)}-{budget}{suffix}", drawn
        if figure := evidence(results, rows):
            yield f"evidence/{file_name(task)}", figure
    tests = scores[scores.p_value.notna()]
    for (task, metric), rows in tests.groupby(["task", "metric"], sort=False):
        titled = {
            f"{row.method}, {row.budget:,}, {row.observation}".removesuffix(", "): row
            for row in rows.sort_values("budget", kind="stable").itertuples()
        }
        if figure := calibration(
            results,
            titled,
            f"{metric} on {task}",
            min(rows.method.nunique(), 6) if rows.method.nunique() > 2 else 4,
        ):
            yield f"calibration/{file_name(task)}-{file_name(metric)}", figure


def posteriors_by_observation(results: Results, scores: pd.DataFrame) -> Named:
    """Of one task and budget: for the numbered observation with the most methods, and each file.

    Each figure comes with the ending of its name.
    """
    scores = scores.drop_duplicates(["method", "observation"])
    counts = scores.observation.value_counts(sort=False)
    files = list(filter(is_file, counts.index))
    for observation in [*counts.drop(files).nlargest(1).index, *files]:
        rows = list(scores[scores.observation == observation].itertuples())
        if figure := posteriors(results, rows):
            yield (f"-{file_name(observation)}" if observation in files else ""), figure


def posteriors(results: Results, rows: list[Any]) -> Figure | None:
    """A column per method and a row per pair of parameters, for scores of one observation."""
    arrays = {row.method: results.arrays(row) for row in rows}
    if not (source := next((each for each in arrays.values() if "draws" in each), None)):
        return None
    dim = source["draws"].shape[1]
    names = names_of(source["parameter_names"], dim)
    under = [(source["reference"], GREY)] if "reference" in source else []
    pairs = [(k, (k + 1) % dim) for k in range(0, dim, 2)][:MAX_PAIRS]
    num_columns = min(len(rows), 5)
    num_bands = math.ceil(len(rows) / num_columns)
    figure, grid = panels(num_bands * len(pairs) * num_columns, (2.3, 2.1), num_columns)
    for axes in grid:
        axes.set_axis_off()
    for number, (method, own) in enumerate(arrays.items()):
        band, column = divmod(number, num_columns)
        below = grid[band * len(pairs) * num_columns + column :: num_columns][: len(pairs)]
        below[0].set_title(plain(method if "draws" in own else f"{method}: no draws"))
        for axes, pair in zip(below, pairs if "draws" in own else [], strict=False):
            axes.set_axis_on()
            overlay(axes, [*under, (own["draws"], COLOURS[1])], pair, names)
    title = f"{rows[0].task}, observation {rows[0].observation}, {rows[0].budget:,} simulations"
    if under:
        title += "\ndraws in orange, over the reference in grey"
    figure.suptitle(plain(title))
    return figure


def calibration(
    results: Results, rows: dict[str, Any], title: str, num_columns: int
) -> Figure | None:
    """A panel per score of a rank test, by its title."""
    stored = {name: results.details(row) for name, row in rows.items()}
    tests = {name: details for name, details in stored.items() if "curves" in details}
    if not tests:
        return None
    figure, grid = panels(len(tests), (2.4, 1.9), num_columns)
    for axes, (name, details) in zip(grid, tests.items(), strict=True):
        plots.rank_curves(axes, details, name, rows[name].p_value)
    figure.suptitle(plain(title))
    figure.supylabel("ECDF minus uniform", fontsize=9)
    figure.supxlabel(
        "rank of the true value, as a share; a line per quantity, over the 95% band", fontsize=9
    )
    return figure


def evidence(results: Results, rows: pd.DataFrame) -> Figure | None:
    """A panel per budget, and a point per method and observation."""
    points: dict[int, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    styles = method_styles(results.manifest["methods"])
    for row in rows.itertuples():
        arrays = {} if results.traits("method", row.method).get("control") else results.arrays(row)
        if {"log_evidence", "true_log_evidence"} <= arrays.keys():
            points[row.budget][row.method].append(
                (arrays["true_log_evidence"], arrays["log_evidence"])
            )
    if not points:
        return None
    figure, grid = panels(len(points), (3.6, 3.2))
    for axes, budget in zip(grid, sorted(points), strict=True):
        for method, pairs in points[budget].items():
            exact, estimate = np.array(pairs).T
            (line,) = axes.plot(exact, estimate - exact, label=method, **styles[method])
            line.set_linestyle("none")
        axes.axhline(0, color="0.6", linewidth=0.8, zorder=0)
        axes.set(xlabel="true log evidence", ylabel="estimate − truth")
        axes.set_title(plain(f"{rows.task.iloc[0]}, {budget:,}"))
    add_legend(figure, styles, [m for m in styles if any(m in part for part in points.values())])
    return figure
