"""Draws over their reference: one panel, or a corner plot of all pairs of parameters."""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from sbibench.arrays import Array
from sbibench.errors import InputError
from sbibench.report.style import COLOURS, GREY

NUM_SHOWN_DRAWS = 1500
MAX_PARAMETERS = 20


def corner(sets: Mapping[str, Array], reference: Array | None, names: Sequence[str]) -> Figure:
    from matplotlib import pyplot  # which shows the figure in a notebook

    labels = ["reference"] * (reference is not None) + list(sets)
    layers = [] if reference is None else [(reference, GREY)]
    layers += [(draws, COLOURS[k % len(COLOURS)]) for k, draws in enumerate(sets.values())]
    dims = {draws.shape[1] for draws, _ in layers} | ({len(names)} if names else set())
    if len(dims) != 1 or (dim := max(dims)) > MAX_PARAMETERS:
        raise InputError(
            f"The draws and names must agree on at most {MAX_PARAMETERS} parameters, "
            f"but have {' and '.join(map(str, sorted(dims)))}."
        )
    size = max(4.0, 1.7 * dim)
    figure = pyplot.figure(figsize=(size, size), layout="constrained")
    grid = figure.add_gridspec(dim, dim)
    for column, row in combinations_with_replacement(range(dim), 2):
        overlay(figure.add_subplot(grid[row, column]), layers, (column, row), names_of(names, dim))
    handles = [Line2D([], [], color=colour, linewidth=5) for _, colour in layers]
    for text in figure.legend(handles, labels, loc="upper right", frameon=False).get_texts():
        text.set_parse_math(False)
    return figure


def overlay(
    axes: Axes, layers: Sequence[tuple[Array, str]], pair: tuple[int, int], names: Sequence[str]
) -> None:
    """Each layer is draws with their colour. A pair of one parameter gives histograms."""
    for values, colour in layers:
        if pair[0] == pair[1]:
            axes.hist(values[:, pair[0]], 60, density=True, color=colour, alpha=0.5)
        else:
            shown = values[:: max(1, len(values) // NUM_SHOWN_DRAWS), pair]
            axes.plot(
                *shown.T,
                ".",
                color=colour,
                markersize=2,
                markeredgewidth=0,
                alpha=0.5,
                rasterized=True,
            )
    axes.set_xlabel(names[pair[0]], labelpad=0, parse_math=False)
    axes.set_ylabel(
        names[pair[1]] if pair[0] != pair[1] else "density", labelpad=0, parse_math=False
    )
    axes.tick_params(labelsize=7)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(3))


def names_of(names: Sequence[str] | None, dim: int) -> Sequence[str]:
    return names or [f"θ{number}" for number in range(1, dim + 1)]
