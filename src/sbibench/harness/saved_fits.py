"""Fits as files. One holds its recipe, its task's identity and, if the method saves, its state.

A state holds only for the version of the method that made it. Without one that holds, the recipe
trains the fit again.
"""

import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from sbibench.errors import InputError
from sbibench.harness import Fitted, Recipe, format_1
from sbibench.io import layout, state
from sbibench.io.storage import Record, load, save
from sbibench.method import Simulations
from sbibench.plugins import find, task_identity
from sbibench.plugins.module_state import constants
from sbibench.plugins.versions import PLUMBING, closure, is_library
from sbibench.progress import Clock
from sbibench.task import Task

STATE, SIMULATIONS = "state", "simulations"
_LAYERS = ("torch.nn.modules.", "torch.nn.functional", "zuko.")


class RetrainedWarning(UserWarning):
    """A saved fit has been trained again."""


def record_of(fitted: Fitted, recipe: Recipe, version: str) -> Record:
    """All but the task's identity and the simulations."""
    settings = {name: np.asarray(value).tolist() for name, value in recipe.settings.items()}
    recipe = replace(recipe, settings=settings)
    record = Record(facts={"recipe": asdict(recipe), "version": version, "costs": fitted.costs})
    plugin = find("method", recipe.method)
    if plugin.declared.get("saves"):
        writer = state.Writer(_is_code_of(plugin.module), fitted.problem.given)
        try:
            root = writer.add((fitted.unguarded, fitted.problem.spent))
        except InputError as error:
            raise InputError(
                f"{error} Return it as arrays with `FromState`, or leave out `saves=True`."
            ) from error
        record.facts[STATE] = {"root": root, "nodes": writer.nodes, "modules": constants(plugin)}
        record.add_part(STATE, writer.arrays)
    return record


def restored(record: Record, task: Task, simulations: Simulations | None) -> Fitted:
    """From a record that has a state. It draws on the CPU."""
    recipe, stored = Recipe(**record.facts["recipe"]).on_cpu(), record.facts[STATE]
    problem = recipe.pose(task, simulations)[0]
    is_allowed = _is_code_of(find("method", recipe.method).module)
    reader = state.Reader(stored["nodes"], record.part(STATE), is_allowed, problem.given)
    infer, problem.spent = reader.get(stored["root"])
    costs = record.facts["costs"]
    return Fitted(
        task, problem, infer, Clock(costs["train_seconds"], costs["train_cpu_seconds"]), recipe
    )


def save_fit(path: Path, fitted: Fitted) -> None:
    if not fitted.recipe:
        raise InputError("Only a fit from `fit` or `load` can be saved.")
    record = record_of(fitted, fitted.recipe, str(find("method", fitted.recipe.method).version))
    record.include(task_identity.of(fitted.task))
    if len(fitted.problem.shared.theta):
        record.add_part(SIMULATIONS, vars(fitted.problem.shared))
    save(path, record)


def load_fit(path: Path, task: Task) -> Fitted:
    """From `save_fit`, or from a run."""
    record = load(path)
    if not record.facts.get("recipe"):
        raise InputError(f"{path} holds no saved fit.")
    simulations = _simulations(path, record)
    if record.format == 1:
        recipe, fitted = format_1.opened(path, record, task, simulations)
    else:
        recipe, fitted = Recipe(**record.facts["recipe"]), None
        task_identity.require(record, task, path, simulations, partial(recipe.simulate, task))
        plugin = find("method", recipe.method)
        then = record.facts["version"], record.facts.get(STATE, {}).get("modules")
        if then == (str(plugin.version), constants(plugin)):
            fitted = restored(record, task, simulations)
    if fitted:
        return fitted
    saves = find("method", recipe.method).declared.get("saves")
    reason = "it is from another version of the method" if saves else "the method saves no state"
    warnings.warn(f"{path} is trained again, since {reason}.", RetrainedWarning, stacklevel=3)
    fitted = recipe.on_cpu().train(task, simulations or recipe.simulate(task))
    fitted.is_retrained = True
    return fitted


def _simulations(path: Path, record: Record) -> Simulations | None:
    """A run stores them once for all its fits. A fit that has left its run may lack them."""
    arrays, source = record.part(SIMULATIONS), record.facts.get("inputs", {}).get(SIMULATIONS)
    if source and (folder := layout.run_folder(path)) and (folder / source).exists():
        arrays = load(folder / source).without_parts()
    return Simulations(**arrays) if arrays else None


def _is_code_of(method: str) -> Callable[[str], bool]:
    """Networks' layers, this package's numerical code, and the method's own."""
    own = closure(method, with_library=False)

    def is_allowed(module: str) -> bool:
        if is_library(module):
            return not (PLUMBING.match(module) or module.split(".")[1] in ("api", "harness"))
        return module in own or module.startswith(_LAYERS)

    return is_allowed
