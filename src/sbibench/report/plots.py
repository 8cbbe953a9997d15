"""Single panels, of which the report's and the studies' figures are made."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from sbibench.arrays import Array
from sbibench.metric import LEVEL
from sbibench.report.style import COLOURS, Styles, plain

DODGE = 0.12  # the share of the budgets' spacing over which methods are spread


def means_against(axes: Axes, cells: pd.DataFrame, x: pd.Series, styles: Styles) -> list[str]:
    """Summary rows of one panel and metric, with their intervals. Returns the methods drawn.

    One that has failed, is infinite or has few draws somewhere is named under the axis.
    """
    cells = cells.assign(x=x).sort_values("budget", kind="stable")
    drawn, bars, colours = [], [], []
    for method, own in cells.groupby("method", sort=False):
        at, mean, margin = own[["x", "mean", "margin"]].to_numpy(float).T
        if (np.isfinite(mean) & np.isfinite(at)).any():
            axes.plot(at, mean, label=method, **styles[method])
            drawn.append(method)
            bars += [[(a, m - e), (a, m + e)] for a, m, e in zip(at, mean, margin, strict=True)]
            colours += [styles[method]["color"]] * len(at)
    axes.add_collection(
        LineCollection(bars, colors=colours, linewidths=0.8, alpha=0.6), autolim=False
    )
    title = (cells.panel if cells.observations.any() else cells.task).iloc[0]
    axes.set(title=textwrap.fill(plain(title), 38), ylabel=plain(cells.metric.iloc[0]))
    axes.set_xscale("log" if drawn else "linear")
    axes.minorticks_off()
    cautions = {
        "failed or infinite": (cells.failed > 0) | np.isinf(cells["mean"]),
        "few distinct draws": cells.few_draws,
    }
    if note := "\n".join(
        textwrap.fill(plain(f"{caution}: {', '.join(cells.method[applies].unique())}"), 50)
        for caution, applies in cautions.items()
        if applies.any()
    ):
        axes.annotate(note, (0.5, 0), xycoords=axes.xaxis.label, ha="center", va="top", fontsize=8)
    elif not drawn:
        axes.text(0.5, 0.5, "nothing to show", transform=axes.transAxes, ha="center")
    return drawn


def against_budget(
    axes: Axes, cells: pd.DataFrame, styles: Styles, ideal: float | None
) -> list[str]:
    budgets, (codes, methods) = np.unique(cells.budget), pd.factorize(cells.method)
    # A little apart, so that the methods' intervals do not hide each other.
    spacing = np.diff(np.log(budgets)).min() if len(budgets) > 1 else 1.0
    offset = (codes - (len(methods) - 1) / 2) / max(len(methods) - 1, 1) * DODGE * spacing
    drawn = means_against(axes, cells, cells.budget * np.exp(offset), styles)
    axes.set_xlabel("simulations")
    axes.set_xticks(budgets, [f"{budget:,}" for budget in budgets], fontsize=8)
    fit_scale(axes, cells["mean"], ideal)
    return drawn


def fit_scale(axes: Axes, means: pd.Series, ideal: float | None) -> None:
    """Errors that span decades get a logarithmic axis, which stays linear near 0."""
    means = means[np.isfinite(means)]
    if ideal != 0 or means.empty:
        return
    typical = means.abs().median()
    if means.min() > 1e-5 * typical and means.max() > 10 * means.min():  # less is rounding error
        axes.set_yscale("log")
    elif means.max() > 30 * typical > 0:
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(typical)))
        axes.autoscale_view()  # or the linear axis's margins stay


def rank_curves(axes: Axes, details: Mapping[str, Any], title: str, p_value: float) -> None:
    """The ranks' ECDF minus the uniform one, a line per quantity, over the 95% band."""
    curves = details["curves"]
    levels = np.linspace(0, 1, curves.shape[1] + 2)[1:-1]
    axes.fill_between(levels, *details["band"], color="0.85", linewidth=0)
    if len(curves) <= len(COLOURS) * 2:
        axes.set_prop_cycle(color=COLOURS)
        axes.plot(levels, curves.T, linewidth=0.9)
    else:
        alpha = max(0.03, 10 / len(curves))
        axes.plot(levels, curves.T, color=COLOURS[0], linewidth=0.6, alpha=alpha, rasterized=True)
    axes.set_title(f"{plain(title)}: {'fails' if p_value <= LEVEL else 'passes'}", fontsize=9)
    axes.tick_params(labelsize=7)


def against_exact(axes: Axes, exact: Array, estimate: Array, colour: str) -> None:
    """Points over the diagonal that they should lie on."""
    axes.plot(exact, estimate, "o", markersize=3, color=colour)
    ends = [exact.min(), exact.max()]
    axes.plot(ends, ends, color="0.6", linewidth=0.8, zorder=0)
