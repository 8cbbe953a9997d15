"""Fits a method under the benchmark's rules."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sbibench.arrays import Array, Rng, stream
from sbibench.devices import checked_device, seeded_globals
from sbibench.errors import InferenceError, InputError
from sbibench.harness.evidence import NO_DENSITY, evidence_of
from sbibench.harness.fitted import Fitted
from sbibench.harness.inputs import Inputs, stacked
from sbibench.method import Infer, Problem, Simulations
from sbibench.plugins import Plugin, find
from sbibench.plugins.module_state import module_state
from sbibench.progress import Clock
from sbibench.task import Task

__all__ = [
    "NO_DENSITY", "Fitted", "Inputs", "Recipe", "evidence_of", "fit_method", "pose_problem",
    "run_fit", "stacked",
]  # fmt: skip


@dataclass(frozen=True)
class Recipe:
    """All that makes a fit from a task."""

    method: str
    settings: dict[str, Any]
    budget: int  # 0 for a control
    stream: Sequence[Any]  # the coordinates of the fit's random stream
    simulations_stream: Sequence[Any]
    x_o: list[float] | None = None

    def simulate(self, task: Task) -> Simulations | None:
        rng = stream(*self.simulations_stream)
        return Simulations.from_prior(task, self.budget, rng) if self.budget else None

    def pose(
        self, task: Task, simulations: Simulations | None
    ) -> tuple[Problem, Rng, dict[str, Any]]:
        plugin, rng, settings = find("method", self.method), stream(*self.stream), {**self.settings}
        x_o = None if self.x_o is None else np.array(self.x_o)
        return pose_problem(plugin, task, simulations, rng, x_o, settings), rng, settings

    def train(
        self, task: Task, simulations: Simulations | None, fit: Callable[..., Infer] | None = None
    ) -> Fitted:
        """An external method needs its `fit`."""
        problem, rng, settings = self.pose(task, simulations)
        plugin = find("method", self.method)
        saves = plugin.declared.get("saves")
        before = module_state(plugin) if saves else {}
        fitted = run_fit(task, problem, fit or plugin.load(), rng, settings)
        after = module_state(plugin) if saves else {}
        if changed := [name for name in after if before.get(name) != after[name]]:
            raise InferenceError(
                f"`fit` changes the global variable `{changed[0]}`, which a saved fit would lack. "
                "Keep it inside `fit`, or leave out `saves=True`."
            )
        fitted.recipe = self
        return fitted

    def on_cpu(self) -> "Recipe":
        if "device" in find("method", self.method).settings:
            return self
        return replace(self, settings={k: v for k, v in self.settings.items() if k != "device"})


def fit_method(
    name: str,
    task: Task,
    simulations: Simulations | None,
    rng: Rng,
    x_o: Array | None = None,
    **settings: Any,
) -> Fitted:
    """`simulations` sets the budget; a control needs none. A sequential method needs `x_o`.

    Every method takes the setting `device`, and finds it as `problem.device`.
    """
    plugin = find("method", name)
    problem = pose_problem(plugin, task, simulations, rng, x_o, settings)
    return run_fit(task, problem, plugin.load(), rng, settings)


def pose_problem(
    plugin: Plugin,
    task: Task,
    simulations: Simulations | None,
    rng: Rng,
    x_o: Array | None,
    settings: dict[str, Any],
) -> Problem:
    """Takes `device` out of `settings`, unless the method has a setting of that name itself."""
    declared, device = plugin.declared, "cpu"
    if not declared["amortized"] and x_o is None:
        raise InputError(f"{plugin.name} is fitted to one observation, so it needs `x_o`.")
    if "device" not in plugin.settings:
        device = settings.pop("device", "cpu")
    return Problem(
        task,
        simulations or Simulations(*np.empty((2, 0, 0))),
        rng,
        None if declared["amortized"] else x_o,
        uses_likelihood=declared.get("uses_likelihood", False),
        control=declared.get("control", False),
        any_set_size=declared.get("any_set_size", False),
        # An external method may reach a device that this torch cannot.
        device=str(device if plugin.external else checked_device(device)),
    )


def run_fit(
    task: Task, problem: Problem, fit: Callable[..., Infer], rng: Rng, settings: dict[str, Any]
) -> Fitted:
    with Clock() as clock, seeded_globals(rng, problem.device):
        infer = fit(problem, **deepcopy(settings))
    problem.check_budget()  # the method may have caught the error
    if not callable(infer):
        raise InferenceError("`fit` must return a function `infer(x_o, num_draws, rng)`.")
    return Fitted(task, problem, infer, clock - problem.simulator_clock)
