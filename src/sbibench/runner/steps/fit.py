"""Trains a method, and stores it as a saved fit."""

import resource
import sys
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from sbibench.devices import processor_name
from sbibench.harness import Fitted, Recipe
from sbibench.harness.saved_fits import record_of, restored
from sbibench.io.storage import Record, Status
from sbibench.method import Simulations
from sbibench.plugins import task_identity
from sbibench.plugins.external import Question, fit_external
from sbibench.runner.jobs import Draws, Fit, Pairs
from sbibench.runner.steps import Context

LIBRARIES = ("sbibench", "torch", "numpy", "scipy", "zuko", "sbi")


def run(job: Fit, context: Context) -> Record:
    record = Record(facts={"costs": {}})
    if not isinstance(job.data, Pairs):  # else there is a fit per pair, which its draws make
        fitted = context.fits[job.output] = _trained_once(job, context)
        assert fitted.recipe
        record = record_of(fitted, fitted.recipe, str(job.method.version))
    if job.simulations:
        record.include(task_identity.within(context.load(job.simulations)))
    settings = job.method.plugin.defaults() | job.method.settings
    record.facts |= machine(settings.get("device", "cpu")) | {
        "settings": settings,
        "versions": {"python": sys.version.split()[0]}
        | {name: version(name) for name in LIBRARIES},
    }
    return record


def fitted_of(job: Fit, context: Context) -> Fitted:
    """Restored if the method saves, and else trained at most once in this process."""
    if job.output not in context.fits:
        context.fits[job.output] = (
            restored(context.load(job), context.task(job.task), _simulations(job, context))
            if job.is_saved
            else _trained_once(job, context)
        )
    return context.fits[job.output]


def _trained_once(job: Fit, context: Context) -> Fitted:
    """An external method answers while it trains, so it needs the questions of this process."""
    asked = (
        each for each in context.jobs if isinstance(each, Draws) and job.method.plugin.external
    )
    questions = [question for each in asked for question in questions_of(each, context)]
    x_o = context.load(job.data).arrays["x_o"] if job.data else None
    return trained(job, context, job.observation or None, x_o, questions)


def trained(
    job: Fit, context: Context, name: str | None, x_o: Any, questions: Sequence[Question]
) -> Fitted:
    plugin, source = job.method.plugin, job.simulations.stream if job.simulations else []
    x_o = None if x_o is None else x_o.tolist()
    recipe = Recipe(
        plugin.name, job.method.settings, job.budget, ["fit", *job.cell, name], source, x_o
    )
    external = partial(fit_external, plugin, context.command, questions)
    task, simulations = context.task(job.task), _simulations(job, context)
    return recipe.train(task, simulations, external if plugin.external else None)


def questions_of(job: Draws, context: Context) -> list[Question]:
    if (record := context.load(job.data)).status != Status.OK:
        return []
    data = record.arrays
    if isinstance(job.data, Pairs):
        return [
            Question(x, theta[None], job.num_draws, ("test draws", *job.cell, number))
            for number, (theta, x) in enumerate(
                zip(data["test_theta"], data["test_x"], strict=True)
            )
        ]
    points = data.get("reference", np.empty((0, context.task(job.task).prior.dim)))
    return [Question(data["x_o"], points, job.num_draws, ("draws", *job.cell, job.observation))]


def _simulations(job: Fit, context: Context) -> Simulations | None:
    return Simulations(**context.load(job.simulations).without_parts()) if job.simulations else None


def machine(device: str) -> dict[str, Any]:
    """The memory is that of this process, or of the largest that it has started."""
    users = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(user).ru_maxrss for user in users)
    megabytes = round(peak / (2**20 if sys.platform == "darwin" else 2**10))
    return {"processor": processor_name(device), "peak_memory_mb": megabytes}
