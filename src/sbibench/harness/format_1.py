"""Opens a fit that sbibench 0.6.0 has saved.

It holds only the trainer's weights. So the method's `fit` runs again on the same simulations and
random stream, and is handed those weights in place of each training.
"""

import json
from functools import partial
from pathlib import Path

from sbibench.folders import WORKFLOW
from sbibench.harness import Fitted, Recipe, run_fit
from sbibench.io.storage import Record
from sbibench.method import OtherNetwork, Simulations, Training
from sbibench.plugins import find, task_identity
from sbibench.task import Task

MAX_CHECK_SECONDS = 30  # of simulating again, to recognise the task


def opened(
    path: Path, record: Record, task: Task, simulations: Simulations | None
) -> tuple[Recipe, Fitted | None]:
    """Without the fit if its weights are not those of today's networks."""
    then = record.facts["recipe"]
    _, *cell = coordinates = then["coordinates"]
    if len(cell) == 2:  # from Python: the method and the seed
        budget, source = len(simulations.theta) if simulations else 0, ["simulations", cell[1]]
    else:  # from a run: the task, the method, the budget, the seed, and no observation
        budget, source = cell[2], ["simulations", cell[0], *cell[2:4]]
    recipe = Recipe(then["name"], then["settings"], budget, coordinates, source, then.get("x_o"))
    recipe, same = recipe.on_cpu(), None
    if simulations and simulations.seconds < MAX_CHECK_SECONDS:
        same = task_identity.simulates(
            partial(recipe.simulate, task), task_identity.rows(simulations)
        )
    if not (then["task"] == task_identity.description(task) if same is None else same):
        raise task_identity.refusal(path, then["task"], task)

    weights, plugin = record.part("trained weights"), find("method", recipe.method)
    if not plugin.path.is_relative_to(WORKFLOW):  # nothing tells whether a user's has changed
        return recipe, None
    problem, rng, settings = recipe.pose(task, simulations or recipe.simulate(task))
    problem.recalled = [
        Training(weights[key], json.loads(str(weights[f"{key} numpy"])), weights[f"{key} torch"])
        for key in weights
        if " " not in key
    ]
    try:
        fitted = run_fit(task, problem, plugin.load(), rng, settings)
    except OtherNetwork:
        return recipe, None
    if problem.recalled or not (weights or plugin.declared.get("control")):
        return recipe, None
    fitted.recipe, problem.recalled = recipe, None
    return recipe, fitted
