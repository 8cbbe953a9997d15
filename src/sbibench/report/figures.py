"""Figures: each metric against the budget, posteriors over the reference, and calibration."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sbibench.arrays import Array
from sbibench.jobs import FIGURE_LIST, TEST_PAIRS
from sbibench.plan import Row
from sbibench.report.corner import COLOURS, GREY, names_of, overlay
from sbibench.report.results import Results
from sbibench.storage import atomically

MARKERS = "osD^v"
MAX_PAIRS = 5


def write_figures(results: Results, folder: Path) -> None:
    with (folder / FIGURE_LIST).open("a", encoding="utf-8") as written:
        for name, figure in figures(results):
            print(path := f"figures/{name}.png", file=written, flush=True)
            with atomically(folder / path) as partial:
                figure.savefig(partial, dpi=110)


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    config = results.plan.config
    for metric in config["metrics"]:
        if (results.scores.status[results.scores.metric == metric] == "ok").any():
            yield f"budget/{metric}", against_budget(results, metric)
    panels: dict[tuple[str, str, int], dict[Any, Row]] = defaultdict(dict)
    for row in results.plan.rows:
        if row.job and row.seed == config["seeds"][0]:
            if row.observation == TEST_PAIRS:
                panels[row.metric, row.task, 0][row.budget, row.method] = row
            else:
                panels["", row.task, row.budget].setdefault(row.method, row)
    for (metric, task, budget), rows in panels.items():
        figure = calibration(results, rows) if metric else posteriors(results, rows)
        if figure is not None:
            yield f"calibration/{task}-{metric}" if metric else f"posterior/{task}-{budget}", figure


def _grid(
    num_rows: int, num_columns: int, size: tuple[float, float], **shared: Any
) -> tuple[Figure, Array]:
    width, height = max(size[0] * num_columns + 0.5, 6.5), size[1] * num_rows + 0.8
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(num_rows, num_columns, squeeze=False, **shared)


def against_budget(results: Results, metric: str) -> Figure:
    """A panel per task. A point is a mean, left out if any of its scores is missing."""
    config, declared = results.plan.config, results.plan.declared
    scores = results.scores[results.scores.metric == metric].astype({"value": float})
    tasks, budgets = scores.panel.unique(), sorted(config["budgets"])
    num_columns = min(len(tasks), 4)
    figure, grid = _grid(math.ceil(len(tasks) / num_columns), num_columns, (4.2, 3.2))
    means = scores.groupby(["panel", "method", "budget"]).value.mean(skipna=False)
    legend = {}
    for axes, task in itertools.zip_longest(grid.flat, tasks):
        if task is None:
            axes.remove()
            continue
        styles, infinite = itertools.cycle(["--", ":"]), []
        for number, method in enumerate(config["methods"]):
            values = means[task, method].loc[budgets].to_numpy()
            style = {"color": COLOURS[number % 8], "marker": MARKERS[number % 5], "markersize": 5}
            if declared["method", method].get("control"):
                style = {"color": "0.3", "linestyle": next(styles), "marker": "_", "markersize": 9}
            infinite += [method] if np.isinf(values).any() else []
            if np.isfinite(values).any():
                (legend[method],) = axes.plot(budgets, values, label=method, **style)
        shown = means[task][np.isfinite(means[task])]
        if declared["metric", metric]["ideal"] == 0 and shown.max() > 30 * shown.abs().median() > 0:
            axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(shown.abs().median())))
        axes.set(title=task, xscale="log", xlabel="simulations", ylabel=metric)
        axes.set_xticks(budgets, [f"{budget:,}" for budget in budgets])
        axes.minorticks_off()
        if infinite:
            axes.set_xlabel(f"simulations (infinite, so not drawn: {', '.join(infinite)})")
    figure.legend(legend.values(), legend.keys(), loc="outside right center", frameon=False)
    return figure


def posteriors(results: Results, rows: dict[str, Row]) -> Figure | None:
    """A column per method and a row per pair of parameters, for the first observation."""
    first = next(iter(rows.values()))
    assert first.job is not None
    source = results.record(first.job.spec["inputs"][first.observation])
    draws: dict[str, Any] = {}
    for method, row in rows.items():
        fit = results.record(row.job.spec["inputs"]["fit"]) if row.job else None
        draws[method] = fit.part(row.observation).get("draws") if fit else None
    dim = next((values.shape[1] for values in draws.values() if values is not None), 0)
    if source is None or dim == 0:
        return None
    names = names_of(source.facts.get("parameter_names"), dim)
    under = [(source.arrays["reference"], GREY)] if "reference" in source.arrays else []
    pairs = [(k, (k + 1) % dim) for k in range(0, dim, 2)][:MAX_PAIRS]
    num_columns = min(len(draws), 5)
    num_bands = math.ceil(len(draws) / num_columns)
    figure, grid = _grid(num_bands * len(pairs), num_columns, (2.3, 2.1))
    panels = (
        grid.reshape(num_bands, len(pairs), num_columns).transpose(0, 2, 1).reshape(-1, len(pairs))
    )
    for column, method in itertools.zip_longest(panels, draws):
        for axes, pair in zip(column, pairs, strict=True):
            if method is None or draws[method] is None:
                axes.set_axis_off()
            else:
                overlay(axes, [*under, (draws[method], COLOURS[1])], pair, names)
        if method is not None:
            column[0].set_title(method if draws[method] is not None else f"{method}: no draws")
    figure.suptitle(
        f"{first.task}, observation {first.observation}, {first.budget:,} simulations\n"
        + ("draws in orange, over the reference in grey" if "reference" in source.arrays else "")
    )
    return figure


def calibration(results: Results, rows: dict[tuple[int, str], Row]) -> Figure | None:
    """A row per budget and a column per method: the ranks' ECDF minus the uniform one."""
    tests = {}
    for key, row in rows.items():
        record = results.record(row.job.output) if row.job else None
        if record and (arrays := record.part(TEST_PAIRS)):
            tests[key] = arrays, record.facts["scores"][TEST_PAIRS]["passed"]
    if not tests:
        return None
    budgets, methods = (list(dict.fromkeys(part)) for part in zip(*rows, strict=True))
    figure, grid = _grid(len(budgets), len(methods), (1.9, 1.9), sharex=True)
    for axes, (budget, method) in zip(grid.flat, itertools.product(budgets, methods), strict=True):
        if (budget, method) not in tests:
            axes.set(frame_on=False, yticks=[])  # not off, since it may carry the row's label
            axes.xaxis.set_visible(False)
            axes.set_title(f"{method}: no result", fontsize=9)
            continue
        arrays, passed = tests[budget, method]
        levels = np.linspace(0, 1, arrays["band"].shape[1] + 2)[1:-1]
        axes.fill_between(levels, *arrays["band"], color="0.85", linewidth=0)
        axes.set_prop_cycle(color=COLOURS)
        axes.plot(levels, arrays["curves"].T, linewidth=0.9)
        axes.set_title(f"{method}: {'passes' if passed else 'fails'}", fontsize=9)
        axes.tick_params(labelsize=7)
    for axes, budget in zip(grid[:, 0], budgets, strict=True):
        axes.set_ylabel(f"{budget:,} simulations")
    first = next(iter(rows.values()))
    figure.suptitle(
        f"{first.metric} on {first.task}: ECDF of ranks minus uniform, with the 95% band"
    )
    figure.supxlabel(
        "rank of the true value, as a share; a line per parameter or quantity", fontsize=9
    )
    return figure
