"""JANA on blurred images: its error beside a linear filter's, and its calibration."""

from typing import Any

import numpy as np

from sbibench.report.figures import calibration
from sbibench.report.results import Results
from sbibench.report.style import panels
from sbibench.report.summary import number
from sbibench.report.table import Table

from ._shared import Outputs, first_rows, select, spread, with_details

NUM_SHOWN = 8


def report(results: Results) -> Outputs:
    frame = spread(
        select(results, panel=results.summary.panel[:1].tolist()), ["method", "budget"], "metric"
    )
    for row, details in with_details(results, "joint_sbc", seed=results.scores.seed.min()):
        errors = details["calibration_errors"]
        frame.loc[(row.method, row.budget), "joint calibration_error"] = number(errors.mean())
    if arrays := {row.method: results.arrays(row) for row in first_rows(results, ["rmse"])}:
        first = next(iter(arrays.values()))
        clean, blurred = first["test_theta"], 4 * first["test_x"] - 1  # on the scale of θ
        frame.loc[("the blurred input", ""), "rmse"] = number(
            np.sqrt(np.mean((blurred - clean) ** 2))
        )
        images = {"clean": clean, "blurred": blurred}
        for method, own in arrays.items():
            draws = own["test_draws"][:NUM_SHOWN]
            images |= {
                f"{method}\nmean": draws.mean(1),
                f"{method}\nsd": draws.std(1),
                f"{method}\ndraw": draws[:, 0],
            }
        size, shape = (
            min(NUM_SHOWN, len(clean)),
            results.task(results.scores.task.iloc[0]).data.shape,
        )
        figure, grid = panels(size * len(images), (1.05, 1.0), size)
        for row_number, (name, values) in enumerate(images.items()):
            scale: dict[str, Any] = (
                {"vmin": 0, "vmax": 0.5, "cmap": "magma"}
                if name.endswith("sd")
                else {"vmin": -1, "vmax": 1, "cmap": "gray"}
            )
            for axes, image in zip(grid[row_number * size :], values[:size], strict=False):
                axes.imshow(image.reshape(shape), **scale)
                axes.set(xticks=[], yticks=[])
            grid[row_number * size].set_ylabel(name)
        figure.suptitle(
            "Fashion-MNIST test images (Xiao, Rasul and Vollgraf 2017); sd from 0 to 0.5",
            fontsize=10,
        )
        yield "images", figure
    caption = (
        "Pixels lie on [−1, 1]. ✗: the calibration test rejects at 5%, jointly over all pixels."
    )
    yield Table.of("scores", "Error and calibration", caption, frame)
    tests = {
        f"{row.method}, {row.metric}": row for row in first_rows(results, ["sbc", "joint_sbc"])
    }
    if ranks := calibration(results, tests, "Calibration of each pixel", 3):
        yield "calibration", ranks
