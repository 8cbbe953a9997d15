"""JANA against the sequential methods, and what joint SBC adds to SBC (Radev et al. 2023)."""

import pandas as pd

from sbibench.report.figures import against_budget, calibration
from sbibench.report.results import Results
from sbibench.report.table import Table

from ._shared import Outputs, first_rows, posteriors, select, spread, with_panel

# `mmd_jana` in the authors' repository of March 2023, a mean of ten seeds.
PUBLISHED = pd.DataFrame.from_dict(
    {
        "jana": [0.189, 0.163, 0.157],
        "snpe": [0.304, 0.226, 0.207],
        "snpla": [0.315, 0.273, 0.410],
        "smc_abc": [0.327, 0.321, 0.317],
        "snre": [0.992, 0.704, 0.923],
        "snle": [0.840, 1.075, 1.171],
    },
    orient="index",
    columns=[f"published, {budget:,}" for budget in (2000, 6000, 10_000)],
)
TESTS = ["sbc", "joint_sbc"]


def report(results: Results) -> Outputs:
    accuracy = select(results, task=["wide_moons"], metric=["mmd_jana", "c2st"])
    for metric, cells in accuracy.groupby("metric", sort=False):
        frame = spread(cells, with_panel(cells, ["method"]), "budget")
        if metric == "mmd_jana" and cells.panel.nunique() == 1 and cells.file.iloc[0] == "":
            frame = frame.join(PUBLISHED.map("{:.3f}".format))
        caption = "By simulations, with 95% intervals. Observation 1 is the paper's (0, 0)."
        yield Table.of(metric, f"{metric} on the wide two moons", caption, frame)
    if len(accuracy):
        yield "accuracy", against_budget(results, accuracy)
        yield from posteriors(results, "wide_moons", accuracy.metric.iloc[0], "posteriors")
    if len(tests := select(results, metric=TESTS)):
        caption = "The largest gap of the ranks' ECDF; ✗ the test rejects at 5%."
        frame = spread(tests, ["panel", "method", "budget"], "metric")
        yield Table.of("calibration", "Posterior and joint SBC", caption, frame)
    for method in tests.method.unique():
        rows = {
            f"{r.task}\n{r.metric}": r for r in first_rows(results, TESTS) if r.method == method
        }
        if figure := calibration(
            results, rows, f"Posterior and joint SBC of {method}", 4 if len(rows) > 6 else 2
        ):
            yield f"calibration-{method}", figure
