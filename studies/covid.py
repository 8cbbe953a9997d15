"""JANA on the epidemic: its surrogate, its calibration, and its fit to observed counts."""

import numpy as np
from matplotlib.axes import Axes

from sbibench.arrays import Array, stream
from sbibench.metrics.surrogate_distance import QUANTILES
from sbibench.report.figures import calibration
from sbibench.report.results import Results
from sbibench.report.style import COLOURS, GREY, panels
from sbibench.report.table import Table
from sbibench.tasks._case_counts import CHANNELS

from ._shared import Outputs, first_rows, spread, with_details

NUM_SHOWN = 3


def report(results: Results) -> Outputs:
    caption = "✗: the test rejects at 5%. out_of_simulation is a p-value."
    yield Table.of(
        "scores",
        "Scores",
        caption,
        spread(results.summary, ["metric", "panel", "budget"], "method"),
    )
    yield from _calibration(results)
    yield from _surrogate(results)
    yield from _predictive_fit(results)


def _calibration(results: Results) -> Outputs:
    tests = first_rows(results, ["sbc", "joint_sbc"])
    if figure := calibration(results, {f"{r.method}, {r.metric}": r for r in tests}, "covid", 3):
        yield "calibration", figure
    rows = []
    for row in tests:
        names, details = results.task(row.task).parameter_names, results.details(row)
        outside = (
            (details["curves"] < details["band"][0]) | (details["curves"] > details["band"][1])
        ).any(1)
        rows.append(
            {
                "method": row.method,
                "test": row.metric,
                "parameters": f"{outside.sum()} of {len(names)}",
                "which": " ".join(np.array(names)[outside]),
            }
        )
    yield from Table.of_rows("rejected", "Parameters outside the band", "First seed.", rows, 2)


def _surrogate(results: Results) -> Outputs:
    for _, details in with_details(results, "surrogate_distance")[:1]:
        bands = details["bands"][:NUM_SHOWN].reshape(
            -1, 2, len(QUANTILES), details["bands"].shape[-1] // 3, 3
        )
        figure, grid = panels(3 * len(bands), (3.8, 2.2), 3)
        for axes, (pair, channel) in zip(grid, np.ndindex(len(bands), 3), strict=True):
            _band(axes, bands[pair, 0, ..., channel], GREY, "simulator")
            _band(axes, bands[pair, 1, ..., channel], COLOURS[1], "surrogate")
            axes.set(title=f"{list(CHANNELS)[channel]}, θ number {pair + 1}", xlabel="day")
        grid[0].legend(frameon=False)
        figure.suptitle("Medians and 90% bands at the same parameters")
        yield "surrogate", figure


def _predictive_fit(results: Results) -> Outputs:
    fits, rows = list(results.rows(metric="out_of_simulation", seed=results.scores.seed.min())), []
    if not fits:
        return
    figure, grid = panels(4 * len(fits), (3.4, 2.5))
    for number, row in enumerate(fits):
        arrays, task, test = results.arrays(row), results.task(row.task), results.details(row)
        x_o = arrays["x_o"].reshape(task.data.shape)
        predicted = task.checked_simulate(arrays["draws"], stream("predictive"))
        band = np.quantile(predicted, QUANTILES, axis=0).reshape(-1, *x_o.shape)
        *series, null = grid[4 * number : 4 * number + 4]
        for channel, (axes, name) in enumerate(zip(series, CHANNELS, strict=True)):
            _band(axes, band[..., channel], COLOURS[1], "predictive")
            axes.plot(x_o[:, channel], ".", color="black", markersize=3, label="observed")
            axes.set(title=f"{name}, {row.observation}\n{row.method}, {row.budget:,}", xlabel="day")
        null.hist(test["null"], 40, color=GREY)
        null.axvline(test["statistic"][0], color="black")
        null.set(
            title=f"out of simulation: p = {row.value:.3f}",
            xlabel="MMD, over its null distribution",
        )
        inside = ((band[0] <= x_o) & (x_o <= band[-1])).mean(0)
        rows.append(
            {
                "observation": row.observation,
                "method": row.method,
                "budget": row.budget,
                **{name: f"{share:.0%}" for name, share in zip(CHANNELS, inside, strict=True)},
                "p-value": f"{row.value:.3f}",
            }
        )
    grid[0].legend(frameon=False)
    caption = "The share of days inside the 90% predictive band, and the out-of-simulation test."
    yield from Table.of_rows("predictive", "Predictive fit", caption, rows, 3)
    yield "predictive", figure


def _band(axes: Axes, quantiles: Array, colour: str, label: str) -> None:
    low, median, high = quantiles
    axes.fill_between(np.arange(len(median)), low, high, color=colour, alpha=0.3, linewidth=0)
    axes.plot(median, color=colour, label=label, linewidth=1)
