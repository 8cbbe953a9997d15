"""Histograms, ABC and networks against the exact posterior, and their confidence regions."""

import numpy as np

from sbibench.diagnostics.frequentist import coverage
from sbibench.report.results import Results
from sbibench.report.style import GREY, add_legend, method_styles, panels
from sbibench.report.table import Table, file_name

from ._shared import Outputs, posteriors, select, spread, with_details

LEVELS = np.linspace(0, 0.999, 100)


def report(results: Results) -> Outputs:
    if len(accuracy := select(results, metric=["c2st", "kl"])):
        frame = spread(accuracy, ["panel", "budget", "method"], "metric")
        yield Table.of("accuracy", "Against the exact posterior", "Means over observations.", frame)
    for task in accuracy.task.unique():
        name = f"posteriors-{file_name(task)}"
        yield from posteriors(results, task, accuracy.metric.iloc[0], name)

    scores, rows = with_details(results, "region_coverage"), []
    if not scores:
        return
    tasks, styles = (
        list(dict.fromkeys(row.task for row, _ in scores)),
        method_styles(results.manifest["methods"]),
    )
    figure, grid = panels(len(tasks), (4.2, 3.6))
    for row, details in scores:
        statistics, theta = details["statistics"], details["theta"]
        dim = theta.shape[1]
        # A frequentist's promise holds at every θ, so a mean over the prior can hide a breach.
        quarters = [
            part for column in theta.T for part in np.array_split(statistics[column.argsort()], 4)
        ]
        rows.append(
            {
                "task": row.task,
                "budget": row.budget,
                "method": row.method,
                "seed": row.seed,
                "pairs": len(theta),
                **{
                    f"{level:.0%}": f"{coverage(statistics, dim, level):.1%}"
                    for level in (0.68, 0.95)
                },
                "95%, worst quarter": f"{min(coverage(part, dim, 0.95) for part in quarters):.1%}",
            }
        )
        if (row.budget, row.seed) == (results.scores.budget.max(), results.scores.seed.min()):
            curve = [coverage(statistics, dim, level) for level in LEVELS]
            grid[tasks.index(row.task)].plot(
                LEVELS, curve, label=row.method, markevery=11, **styles[row.method]
            )
    margin = 1.96 * np.sqrt(LEVELS * (1 - LEVELS) / len(theta))
    for axes, task in zip(grid, tasks, strict=True):
        axes.fill_between(
            LEVELS, LEVELS - margin, LEVELS + margin, color=GREY, alpha=0.2, linewidth=0
        )
        axes.set(title=task, xlabel="confidence level", ylabel="true coverage")
    add_legend(figure, styles, list(dict.fromkeys(row.method for row, _ in scores)))
    caption = (
        "The share of test pairs whose θ lies in Wilks's region. The last column is the lowest "
        "over the quarters of each parameter's range."
    )
    yield from Table.of_rows("coverage", "Coverage of confidence regions", caption, rows, 4)
    yield "coverage", figure
