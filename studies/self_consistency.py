"""Does the self-consistency loss help, and does the gain last (Schmitt et al. 2024)?"""

import pandas as pd

from sbibench.report.figures import against_budget, calibration
from sbibench.report.results import Results
from sbibench.report.table import Table

from ._shared import Outputs, select, spread

# The paper's mean widths on two moons, without and with the loss, from one run.
PUBLISHED = pd.DataFrame(
    {"published without": [6.51, 7.28, 9.07, 10.21], "published with": [1.70, 1.37, 1.21, 1.14]},
    index=pd.Index([512, 1024, 2048, 4096], name="budget"),
)


def report(results: Results) -> Outputs:
    summary = results.summary
    for panel, cells in summary.groupby("panel", sort=False):
        caption = "Means with 95% intervals. ‡ needs the true likelihood; ✗ SBC rejects."
        yield Table.of(panel, panel, caption, spread(cells, ["budget", "method"], "metric"))
    widths = select(results, task=["two_moons_wide_prior"], metric=["mean_lml_width"])
    widths = widths.drop_duplicates(["budget", "method"])  # panels share their test pairs
    if len(widths):
        beside = spread(widths, ["budget"], "method").join(PUBLISHED.map("{:.2f}".format))
        caption = "The mean over the test pairs, beside the one run of Schmitt et al. (2024)."
        yield Table.of("widths", "Width of the log evidence on two moons", caption, beside)
    if len(errors := summary[summary.metric != "sbc"]):
        yield "accuracy", against_budget(results, errors, num_columns=3)
    tests = {
        f"{row.method}, {row.budget:,}": row
        for row in results.rows(task="hes1", metric="sbc", seed=results.scores.seed.min())
    }
    if figure := calibration(results, tests, "SBC on hes1, first seed", max(1, len(tests) // 2)):
        yield "calibration", figure
