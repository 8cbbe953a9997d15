"""JANA's log evidence, leave-one-out ELPD and Bayes factors, against exact values."""

import numpy as np

from sbibench.report import plots
from sbibench.report.results import Results
from sbibench.report.style import method_styles, panels
from sbibench.report.table import Table

from ._shared import Outputs, spread, with_details

QUANTITIES = {
    "mean_lml_error": "log evidence",
    "loo_error": "leave-one-out ELPD",
    "bayes_factor_error": "log Bayes factor",
}


def report(results: Results) -> Outputs:
    scores = [pair for metric in QUANTITIES for pair in with_details(results, metric)]
    rows = []
    for row, details in scores:
        exact, estimate = details["exact"], details["estimate"]
        rows.append(
            {
                "quantity": QUANTITIES[row.metric],
                "data and model": row.task,
                "method": row.method,
                "budget": row.budget,
                "seed": row.seed,
                "R²": f"{details['r_squared']:.4f}",
                "mean absolute error": f"{row.value:.2f}",
                "bias": f"{np.mean(estimate - exact):.2f}",
                "largest error": f"{np.abs(estimate - exact).max():.1f}",
                "same sign": f"{np.mean(exact * estimate > 0):.0%}"
                if "bayes" in row.metric
                else "",
            }
        )
    caption = (
        "Errors are in nats. A Bayes factor sets the model that made the data against the other."
    )
    yield from Table.of_rows("agreement", "Against exact values", caption, rows, 5)
    frame = spread(results.summary, ["panel", "method", "budget"], "metric")
    yield Table.of("scores", "All scores", "✗: the calibration test rejects at 5%.", frame)

    shown = {(row.task, row.metric): (row, details) for row, details in reversed(scores)}
    if not shown:
        return
    styles = method_styles(results.manifest["methods"])
    figure, grid = panels(len(shown), (3.8, 3.3), len(QUANTITIES))
    for axes, key in zip(
        grid, sorted(shown, key=lambda key: (key[0], list(QUANTITIES).index(key[1]))), strict=True
    ):
        row, details = shown[key]
        plots.against_exact(
            axes, details["exact"], details["estimate"], styles[row.method]["color"]
        )
        axes.set(xlabel=f"exact {QUANTITIES[row.metric]}", ylabel=row.method)
        axes.set_title(
            f"{row.task}\nR² = {details['r_squared']:.4f}, error {row.value:.2f} nats", fontsize=10
        )
    yield "agreement", figure
