"""Fits a method, and stores its draws and densities for observations and test pairs.

A stored fit has a part per observation, and one for the test pairs. Where the grid has changed only
in those, the parts and the trained weights of the earlier fit are reused.
"""

import resource
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np

from sbibench.arrays import stream
from sbibench.devices import processor_name
from sbibench.errors import InferenceError, InputError
from sbibench.harness import Fitted, Inputs, pose_problem, run_fit, stacked
from sbibench.io.storage import Record
from sbibench.jobs import TEST_PAIRS, Spec
from sbibench.jobs._shared import earlier_results, inputs_of, task_of
from sbibench.method import JointModel, Simulations
from sbibench.plugins import find
from sbibench.plugins.external import CommandError, Question, fit_external
from sbibench.progress import progress
from sbibench.saved_fits import WEIGHTS, identity

LIBRARIES = ("sbibench", "torch", "numpy", "scipy", "zuko", "sbi")
Costs = dict[str, float]


def run(spec: Spec) -> Record:
    served = inputs_of(spec)
    simulations = Simulations(**served.pop("simulations").arrays) if spec["budget"] else None
    record = Record(facts={"notes": {}, "failed": {}, "parts": {}, "training": {}})
    origins = {
        name: [spec["inputs"][name], spec["num_test_draws" if name == TEST_PAIRS else "num_draws"]]
        for name in served
    }
    earlier_runs = _reuse(record, spec, origins)
    for name, source in served.items():
        if "failed" in source.facts:
            record.facts["failed"][name] = source.facts["failed"]
    lacking = {
        name: source
        for name, source in served.items()
        if name not in record.facts["parts"] and name not in record.facts["failed"]
    }
    fit = _Fit(spec, simulations, lacking, record)
    for name in lacking:
        try:
            inputs, costs = fit.serve(name)
        except (InferenceError, InputError) as error:
            if not fit.has_trained or isinstance(error, CommandError):
                raise
            record.facts["failed"][name] = f"fit: {error}"  # the other parts keep their scores
        else:
            record.add_part(name, inputs.values)
            record.facts["notes"][name] = inputs.notes
            record.facts["parts"][name] = {"origin": origins[name], "costs": costs} | inputs.facts

    record.facts["inputs"] = spec["inputs"]
    if not spec["observation"]:
        record.facts["recipe"] = spec["method"] | {
            "coordinates": ["fit", *fit.cell, None],
            "task": identity(fit.task),
        }
    parts = (part["costs"] for part in record.facts["parts"].values())
    settings = find("method", spec["method"]["name"]).defaults() | spec["method"]["settings"]
    processors = {name for run in earlier_runs for name in run["processor"].split(" + ")}
    if lacking:
        processors.add(processor_name(settings.get("device", "cpu")))
    record.facts["run"] = {
        **_total(record.facts["training"], *parts),
        "peak_memory_mb": max(
            [_peak_megabytes(), *(run["peak_memory_mb"] for run in earlier_runs)]
        ),
        "processor": " + ".join(sorted(processors - {""})),
        "settings": settings,
        "versions": {"python": sys.version.split()[0]}
        | {name: version(name) for name in LIBRARIES},
    }
    return record


def _reuse(record: Record, spec: Spec, origins: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Copies what still holds from earlier fits, and returns their run records."""
    runs = []
    for earlier in earlier_results(spec):
        record.add_part(WEIGHTS, earlier.part(WEIGHTS))
        record.facts["training"] = record.facts["training"] or earlier.facts["training"]
        record.facts["is_joint"] = earlier.facts.get("is_joint", False)
        runs.append(earlier.facts["run"])
        for name, part in earlier.facts["parts"].items():
            if part["origin"] == origins.get(name):
                record.add_part(name, earlier.part(name))
                record.facts["notes"][name] = earlier.facts["notes"][name]
                record.facts["parts"][name] = part
    return runs


class _Fit:
    """Trains when first asked: once if the method is amortized, and else for each data set."""

    def __init__(
        self, spec: Spec, simulations: Simulations | None, served: dict[str, Record], record: Record
    ) -> None:
        self.spec, self.simulations, self.served, self.record = spec, simulations, served, record
        self.task, self.plugin = task_of(spec), find("method", spec["method"]["name"])
        self.cell = spec["task"]["label"], spec["method"]["label"], spec["budget"], spec["seed"]
        self.questions = {name: self._questions(name) for name in served}
        self.amortized = cache(self._amortized)
        self.has_trained = False

    def serve(self, name: str) -> tuple[Inputs, Costs]:
        source, answers, costs = self.served[name].arrays, [], []
        for number, question in enumerate(progress(self.questions[name], name)):
            if self.spec["observation"]:
                fitted = self._train(f"pair {number}" if name == TEST_PAIRS else name, [question])
                before = {}
            else:
                fitted = self.amortized()
                before = {key: -value for key, value in fitted.costs.items()}
            answer: Callable[..., Inputs] = (
                fitted.for_test_pair
                if name == TEST_PAIRS
                else partial(
                    fitted.for_observation,
                    reference_log_posterior=source.get("reference_log_posterior"),
                )
            )
            rng = stream(*question.coordinates)
            answers.append(answer(question.x_o, question.points, question.num_draws, rng))
            costs += [fitted.costs, before]
        inputs = stacked(answers) if name == TEST_PAIRS else answers[0]
        return inputs, _total(*costs)

    def _questions(self, name: str) -> list[Question]:
        spec, source = self.spec, self.served[name].arrays
        if name != TEST_PAIRS:
            coordinates = "draws", *self.cell, name
            return [
                Question(
                    source["x_o"],
                    source.get("reference", np.empty((0, self.task.prior.dim))),
                    spec["num_draws"],
                    coordinates,
                )
            ]
        return [
            Question(x, theta[None], spec["num_test_draws"], ("test draws", *self.cell, number))
            for number, (theta, x) in enumerate(
                zip(source["test_theta"], source["test_x"], strict=True)
            )
        ]

    def _amortized(self) -> Fitted:
        known = self.record.part(WEIGHTS)
        fitted = self._train(None, [q for part in self.questions.values() for q in part], known)
        if not self.record.facts["training"]:  # else the first training's costs stand
            self.record.facts["training"] = fitted.costs
        self.record.add_part(WEIGHTS, fitted.problem.trained)
        self.record.facts["is_joint"] = isinstance(fitted.infer, JointModel)
        return fitted

    def _train(
        self, name: str | None, questions: list[Question], known: dict[str, Any] | None = None
    ) -> Fitted:
        rng, settings = stream("fit", *self.cell, name), dict(self.spec["method"]["settings"])
        problem = pose_problem(
            self.plugin, self.task, self.simulations, rng, questions[0].x_o, settings
        )
        problem.trained |= known or {}
        fit: Callable[..., Any] = (
            partial(fit_external, self.plugin, self.spec["command"], questions)
            if self.plugin.external
            else self.plugin.load()
        )
        fitted = run_fit(self.task, problem, fit, rng, settings)
        self.has_trained = True
        return fitted


def _total(*parts: Costs) -> Costs:
    keys = dict.fromkeys(key for part in parts for key in part)
    return {key: sum(part.get(key, 0) for part in parts) for key in keys}


def _peak_megabytes() -> int:
    """Of this process or the largest that it has started."""
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return round(peak / (2**20 if sys.platform == "darwin" else 2**10))
