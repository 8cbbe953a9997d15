"""How often the out-of-simulation test fires, beside how wrong the posterior is by then."""

import numpy as np
import pandas as pd

from sbibench.diagnostics.out_of_simulation import NUM_NULL
from sbibench.metric import LEVEL
from sbibench.report.results import Results
from sbibench.report.style import COLOURS, GREY, panels
from sbibench.report.table import Table

from ._shared import Outputs, with_details

CURVES = {"power": "share rejected at 5%", "error": "posterior's total variation distance"}


def report(results: Results) -> Outputs:
    alarms = pd.DataFrame(
        results.rows(metric="false_alarm_rate"), columns=["index", *results.scores]
    )
    rows = []
    for (task, method, budget), own in alarms.groupby(["task", "method", "budget"], sort=False):
        num_pairs = len(results.arrays(next(own.itertuples()))["test_x"])
        error = np.sqrt(LEVEL * (1 - LEVEL) * (1 / num_pairs + 1 / NUM_NULL) / len(own))
        rows.append(
            {
                "task": task,
                "method": method,
                "budget": int(budget),
                "seeds": _of_all(results, len(own)),
                "data sets": num_pairs * len(own),
                "false alarms": f"{own.value.mean():.1%}",
                "standard error": f"{error:.1%}",
            }
        )
    caption = "The level is 5%. The standard error covers the test pairs and the null distribution."
    yield from Table.of_rows("false_alarms", "False alarms", caption, rows, 3)

    runs: dict[tuple[str, str, int], list[dict[str, np.ndarray]]] = {}
    for row, details in with_details(results, "detection_power"):
        runs.setdefault((row.task, row.method, row.budget), []).append(details)
    if not runs:
        return
    figure, grid = panels(len(runs), (3.8, 3.0), sharey=True)
    rows = []
    for axes, ((task, method, budget), seeds) in zip(grid, runs.items(), strict=True):
        severities = seeds[0]["severities"]
        for colour, name in zip(
            COLOURS, (name for name in CURVES if name in seeds[0]), strict=False
        ):
            values = np.array([details[name] for details in seeds])
            axes.fill_between(
                severities, values.min(0), values.max(0), color=colour, alpha=0.2, linewidth=0
            )
            axes.plot(severities, values.mean(0), "o-", color=colour, label=CURVES[name])
            means = {
                f"{s:.1f}": f"{v:.2f}" for s, v in zip(severities, values.mean(0), strict=True)
            }
            rows.append(
                {
                    "task": task,
                    "method": method,
                    "budget": budget,
                    "seeds": _of_all(results, len(seeds)),
                    "severity": CURVES[name],
                    **means,
                }
            )
        axes.axhline(LEVEL, color=GREY, linestyle=":")
        axes.set(title=f"{method} on {task}", xlabel="severity", ylim=(0, 1.03))
    figure.legend(
        *grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    caption = (
        "Means over seeds. The distance is from the assumed model's exact posterior for the same "
        "data."
    )
    yield from Table.of_rows("power", "Power and error, by severity", caption, rows, 5)
    yield "power", figure


def _of_all(results: Results, num_seeds: int) -> str:
    """So that a seed that failed does not vanish."""
    return f"{num_seeds} of {results.scores.seed.nunique()}"
