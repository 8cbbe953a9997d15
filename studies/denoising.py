"""JANA on blurred images: its error beside a linear filter's, and its calibration."""

import numpy as np
from matplotlib.figure import Figure

from sbibench.arrays import Array
from sbibench.report.figures import calibration
from sbibench.report.results import Results
from sbibench.report.style import panels
from sbibench.report.summary import number
from sbibench.report.table import Table

from ._shared import Outputs, first_rows, select, spread, with_details

NUM_SHOWN = 8
MAX_SD = 0.5


def report(results: Results) -> Outputs:
    cells = select(results, panel=results.summary.panel[:1].tolist())
    frame = spread(cells, ["method", "budget"], "metric")
    for row, details in with_details(results, "joint_sbc", seed=results.scores.seed.min()):
        errors = details["calibration_errors"]
        frame.loc[(row.method, row.budget), "joint calibration_error"] = number(errors.mean())
    if arrays := {row.method: results.arrays(row) for row in first_rows(results, ["rmse"])}:
        first = next(iter(arrays.values()))
        clean, blurred = first["test_theta"], 4 * first["test_x"] - 1  # on the scale of θ
        error = np.sqrt(np.mean((blurred - clean) ** 2))
        frame.loc[("the blurred input", ""), "rmse"] = number(error)
        images = {"clean": clean[:NUM_SHOWN], "blurred": blurred[:NUM_SHOWN]}
        for method, own in arrays.items():
            draws = own["test_draws"][:NUM_SHOWN]
            views = {"mean": draws.mean(1), "sd": draws.std(1), "draw": draws[:, 0]}
            images |= {f"{method}\n{name}": view for name, view in views.items()}
        yield "images", _gallery(images, results.task(cells.task.iloc[0]).data.shape)
    caption = "Pixels lie on [−1, 1]. ✗: the calibration test rejects at 5%, over all pixels."
    yield Table.of("scores", "Error and calibration", caption, frame)
    tests = {f"{r.method}, {r.metric}": r for r in first_rows(results, ["sbc", "joint_sbc"])}
    if figure := calibration(results, tests, "Calibration of each pixel", 3):
        yield "calibration", figure


def _gallery(images: dict[str, Array], shape: tuple[int, ...]) -> Figure:
    """A row of flat images per name."""
    size = len(images["clean"])
    figure, grid = panels(size * len(images), (1.05, 1.0), size)
    for row, (name, values) in enumerate(images.items()):
        low, high, colours = (0.0, MAX_SD, "magma") if name.endswith("sd") else (-1.0, 1.0, "gray")
        for axes, image in zip(grid[row * size :], values, strict=False):
            axes.imshow(image.reshape(shape), colours, vmin=low, vmax=high)
            axes.set(xticks=[], yticks=[])
        grid[row * size].set_ylabel(name)
    title = f"Fashion-MNIST test images (Xiao, Rasul and Vollgraf 2017); sd from 0 to {MAX_SD}"
    figure.suptitle(title, fontsize=10)
    return figure
