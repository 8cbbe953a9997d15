"""Turns a stored fit into a working one, without unpickling anything.

The method's `fit` runs again on the same simulations and random stream, and the trainer hands it
the stored weights. A method that does not use the trainer is simply fitted again.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sbibench.arrays import Array, stream
from sbibench.errors import InputError
from sbibench.harness import Fitted, pose_problem, run_fit
from sbibench.io.storage import Record, load, save
from sbibench.method import Simulations
from sbibench.plugins import find
from sbibench.task import Task

WEIGHTS, SIMULATIONS, RETRAINED = "trained weights", "simulations", "retrained"
RUN_DEPTH = 4  # of a workflow's fit, below the run's folder


def identity(task: Task) -> str:
    """Its class, its data's shape, and the numbers that it holds, such as its settings."""
    numbers = {key: float(v) for key, v in sorted(vars(task).items()) if isinstance(v, int | float)}
    return f"{type(task).__name__}, from {task.prior.dim} to {task.data.dim} values, with {numbers}"


def recipe_of(
    method: str,
    settings: dict[str, Any],
    coordinates: Sequence[Any],
    simulations: Simulations,
    x_o: Array | None,
) -> dict[str, Any]:
    return {
        "name": method,
        "settings": {key: np.asarray(value).tolist() for key, value in settings.items()},
        "coordinates": coordinates,
        "x_o": None if x_o is None else x_o.tolist(),
        SIMULATIONS: vars(simulations),
    }


def save_fit(path: Path, fitted: Fitted) -> None:
    recipe = dict(fitted.recipe)
    if not recipe:
        raise InputError("Only a fit from `fit` or `load` can be saved.")
    simulations = recipe.pop(SIMULATIONS)
    record = Record(facts={"recipe": recipe | {"task": identity(fitted.task)}})
    record.add_part(WEIGHTS, fitted.problem.trained)
    record.add_part(SIMULATIONS, simulations)
    save(path, record)


def load_fit(path: Path, task: Task, may_train: bool = False) -> Fitted:
    """From `save_fit`, or from a run. Weights that do not fit are an error unless `may_train`."""
    record = load(path)
    if not (recipe := record.facts.get("recipe")):
        raise InputError(f"{path} holds no saved fit. Runs save amortized ones, since version 0.3.")
    if recipe["task"] != identity(task):
        raise InputError(f"{path} was fitted to {recipe['task']}, not to {identity(task)}.")
    arrays = record.part(SIMULATIONS)
    if source := record.facts.get("inputs", {}).get(SIMULATIONS):
        arrays = load(path.absolute().parents[RUN_DEPTH] / source).arrays
    simulations = Simulations(**arrays) if arrays else None
    plugin, settings = find("method", recipe["name"]), dict(recipe["settings"])
    if "device" not in plugin.settings:
        settings.pop("device", None)  # it only matters to training
    rng = stream(*recipe["coordinates"])
    x_o = np.array(recipe["x_o"]) if recipe.get("x_o") else None
    problem = pose_problem(plugin, task, simulations, rng, x_o, settings)
    problem.trained, problem.may_train = record.part(WEIGHTS), may_train
    fitted = run_fit(task, problem, plugin.load(), rng, settings)
    fitted.recipe = recipe | {
        SIMULATIONS: arrays,
        RETRAINED: problem.trained.keys() != record.part(WEIGHTS).keys(),
    }
    return fitted
