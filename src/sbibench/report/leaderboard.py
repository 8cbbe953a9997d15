"""The leaderboard in Markdown: one table per task and budget."""

import numpy as np
import pandas as pd
from tabulate import tabulate

from sbibench.jobs import TEST_PAIRS
from sbibench.method import TRUE_LIKELIHOOD
from sbibench.report.results import FAILURES, Results

LEGEND = """\
- Values are means over observations and seeds, without intervals. `scores.csv` has each one.
- n/a: does not apply; `scores.csv` gives the reason. A cell with any failure shows no mean.
- ✗: the calibration test rejects at 5%, as it does one exact method in twenty. Methods share
  their test pairs, so read a value beside that of `exact`.
- † uses the true likelihood. ‡ an evidence that needs the true likelihood.
- *Italics* are controls: `exact` shows the noise floor, and `prior` the score of no inference.
- The suite's own neural methods keep their papers' losses, which `npe_sc` damps, and share the
  suite's networks and training. The `sbi_*` methods are sbi's stock implementations.
"""


def leaderboard(results: Results) -> str:
    sections = ["# Leaderboard"]
    for panel, in_panel in results.scores.groupby("panel", sort=False):
        runs = results.runs[results.runs.task == in_panel.task.iloc[0]]
        source = "sbibm's" if runs.observation_set.str.contains("sbibm").any() else "own"
        size = in_panel.observation[in_panel.observation != ""].nunique()
        about = f"Observations: {size}" + (f" ({source})" if panel in set(runs.task) else "")
        for budget, scores in in_panel.groupby("budget"):
            sections += [
                f"## {panel}, {budget:,} simulations",
                f"{about}. Seeds: {scores.seed.nunique()}.",
                _table(results, scores, runs[runs.budget == budget]),
            ]
    return "\n\n".join([*sections, LEGEND])


def _table(results: Results, scores: pd.DataFrame, runs: pd.DataFrame) -> str:
    metrics, rows = list(scores.metric.unique()), []
    for method in _ranked(results, scores):
        declared, own = results.plan.declared["method", method], scores[scores.method == method]
        name = f"*{method}*" if declared.get("control") else method
        fits = runs[(runs.method == method) & (runs.status == "ok")]
        fits = fits[fits.observation != TEST_PAIRS]  # that row sums many fits
        rows.append([
            name + (" †" if declared.get("uses_likelihood") else ""),
            *(_cell(own[own.metric == metric]) for metric in metrics),
            f"{fits.train_seconds.mean():.1f}" if len(fits) else "",
            f"{calls.mean():,.0f}" if (calls := fits.likelihood_evaluations).any() else "",
        ])  # fmt: skip
    headers = ["method", *metrics, "train (s)", "likelihood calls"]
    alignment = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(rows, headers, "pipe", disable_numparse=True, colalign=alignment)


def _ranked(results: Results, scores: pd.DataFrame) -> list[str]:
    """By the first metric that may rank. Users of the true likelihood and controls come last."""
    declared, config = results.plan.declared, results.plan.config
    ranking = next((m for m in scores.metric if declared["metric", m].get("ranks", True)), None)

    def order(method: str) -> tuple[bool, bool, float]:
        shortfall, traits = 0.0, declared["method", method]
        if ranking:
            values = scores.value[(scores.method == method) & (scores.metric == ranking)]
            mean, ideal = (
                values.astype(float).mean(skipna=False),
                declared["metric", ranking]["ideal"],
            )
            shortfall = np.nan_to_num(-mean if ideal is None else abs(mean - ideal), nan=np.inf)
        return traits.get("control", False), traits.get("uses_likelihood", False), shortfall

    return sorted(config["methods"], key=order)


def _cell(scores: pd.DataFrame) -> str:
    if num_failed := scores.status.isin(FAILURES).sum():
        word = "failed" if (scores.status == "failed").any() else "timed out"
        return f"{word} {num_failed} of {len(scores)}"
    if (scores.status != "ok").any():
        return "n/a"
    mean = scores.value.mean()
    decimals = 4 if abs(mean) < 0.01 else 3
    text = f"{mean:z.{decimals}f}" if abs(mean) < 100 else f"{mean:,.0f}".replace("inf", "∞")
    if num_rejected := scores.passed.eq(False).sum():
        text += " ✗" if len(scores) == 1 else f" ✗ {num_rejected} of {len(scores)}"
    return text + (" ‡" if scores.note.str.contains(TRUE_LIKELIHOOD).any() else "")
