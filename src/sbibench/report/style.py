"""How methods look in figures, and the grid that panels stand in."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sbibench.folders import WORKFLOW
from sbibench.runner.config import DEFAULT_PRESET, preset_file, read_config

# Okabe and Ito's palette, which colour-blind readers can tell apart, with indigo for its yellow.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255"]
MARKERS = "osD^vPX"
GREY = "0.45"
Styles = dict[str, dict[str, Any]]


@cache
def _shipped() -> list[str]:
    """The default preset's methods come first, so that their colours all differ."""
    core = read_config(preset_file(DEFAULT_PRESET))["methods"]
    others = sorted(path.stem for path in (WORKFLOW / "methods").glob("[!_]*.*"))
    return list(dict.fromkeys([*core, *others]))


def method_styles(methods: Mapping[str, Mapping[str, Any]]) -> Styles:
    """A shipped method looks the same in every report. Sequential ones are dashed."""
    order, styles = [*_shipped(), *sorted(methods.keys() - set(_shipped()))], {}
    for label, traits in methods.items():
        bare = label.removeprefix("sbi_")
        twin = bare if {label, bare} <= set(_shipped()) else label
        lap, place = divmod(order.index(twin), len(COLOURS))
        colour = (place + 2 * lap) % len(COLOURS)
        styles[label] = {
            "color": COLOURS[colour],
            "marker": MARKERS[(colour + 3 * lap) % len(MARKERS)],
            "linestyle": "-" if traits.get("amortized", True) else "--",
            "markerfacecolor": "white" if traits.get("uses_likelihood") else None,
            "markersize": 5,
            "linewidth": 1.2,
        }
        if twin != label:  # stock sbi, in the colour of the suite's own version
            line = ":" if traits.get("amortized", True) else "--"
            styles[label] |= {"marker": "*", "markersize": 9, "linestyle": line}
        if traits.get("control"):
            line = ":" if traits.get("uses_likelihood") else "-."
            styles[label] |= {"color": "0.3", "linestyle": line, "marker": "_", "markersize": 9}
    return styles


def plain(text: str) -> str:
    """So that matplotlib takes no part of a name for a formula."""
    return text.replace("$", r"\$")


def panels(
    count: int, size: tuple[float, float], num_columns: int = 4, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows, each of `size` inches."""
    num_columns = min(count, num_columns)
    num_rows = math.ceil(count / num_columns)
    width, height = max(size[0] * num_columns + 0.5, 6.5), size[1] * num_rows + 0.8
    figure = Figure((width, height), layout="constrained")
    grid = list(figure.subplots(num_rows, num_columns, squeeze=False, **shared).flat)
    for axes in grid[count:]:
        axes.remove()
    return figure, grid[:count]


def add_legend(figure: Figure, styles: Styles, methods: Sequence[str]) -> None:
    """Below the panels, which grow to make room for it."""
    width, height = figure.get_size_inches()
    longest = max(map(len, methods), default=0)
    num_columns = max(1, min(len(methods), int(width / (0.7 + 0.085 * longest))))
    figure.set_size_inches(width, height + 0.22 * math.ceil(len(methods) / num_columns))
    handles = [Line2D([], [], **styles[method]) for method in methods]
    labels = list(map(plain, methods))
    figure.legend(handles, labels, loc="outside lower center", ncols=num_columns, frameon=False)
