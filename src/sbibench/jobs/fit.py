"""Fits a method, and stores its draws and densities for observations and test pairs."""

import inspect
import resource
import sys
from importlib.metadata import version

import numpy as np

from sbibench.arrays import Array, stream
from sbibench.errors import InferenceError, InputError
from sbibench.harness import Fitted, Inputs, fit_method
from sbibench.jobs import TEST_PAIRS, Spec
from sbibench.jobs._shared import inputs_of, task_of
from sbibench.method import Simulations
from sbibench.plugins import find
from sbibench.progress import progress
from sbibench.samples import check_normalised
from sbibench.storage import Record

LIBRARIES = ("sbibench", "torch", "numpy", "scipy", "zuko", "sbi")


def run(spec: Spec) -> Record:
    task, method, served = task_of(spec), spec["method"], inputs_of(spec)
    cell = spec["task"]["label"], method["label"], spec["budget"], spec["seed"]
    simulations = Simulations(**served.pop("simulations").arrays) if spec["budget"] else None
    costs: list[dict[str, float]] = []
    fitted: Fitted | None = None

    def fitted_for(name: str, x_o: Array) -> Fitted:
        nonlocal fitted
        if fitted is None or spec["observation"]:
            costs.extend([fitted.costs] if fitted else [])
            rng = stream("fit", *cell, name if spec["observation"] else None)
            fitted = fit_method(method["name"], task, simulations, rng, x_o, **method["settings"])
        return fitted

    def for_observation(name: str, source: dict[str, Array]) -> Inputs:
        x_o, rng = source["x_o"], stream("draws", *cell, name)
        current = fitted_for(name, x_o)
        inputs = current.for_observation(x_o, source.get("reference"), spec["num_draws"], rng)
        if "reference_log_prob" in inputs.values and "reference_log_posterior" in source:
            check_normalised(inputs.values["reference_log_prob"], source["reference_log_posterior"])
        return inputs

    def for_test_pairs(name: str, source: dict[str, Array]) -> Inputs:
        parts = []
        for number in progress(range(len(source["test_x"])), "test pairs"):
            theta, x = source["test_theta"][number], source["test_x"][number]
            current, rng = fitted_for(f"pair {number}", x), stream("test draws", *cell, number)
            parts.append(current.for_test_pair(theta, x, spec["num_test_draws"], rng))
        stacked = {key: np.stack([part.values[key] for part in parts]) for key in parts[0].values}
        return Inputs(stacked, parts[0].notes)

    record = Record(facts={"notes": {}, "failed": {}})
    for name, source in served.items():
        if "failed" in source.facts:
            record.facts["failed"][name] = source.facts["failed"]
            continue
        try:
            inputs = (for_test_pairs if name == TEST_PAIRS else for_observation)(
                name, source.arrays
            )
        except (InferenceError, InputError) as error:
            if fitted is None:
                raise
            # The other observations keep their scores.
            record.facts["failed"][name] = f"fit: {error}"
        else:
            record.add_part(name, inputs.values)
            record.facts["notes"][name] = inputs.notes

    costs += [fitted.costs] if fitted else []
    parameters = inspect.signature(find("method", method["name"]).load()).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in kB; on macOS in bytes
    record.facts["run"] = {
        **{key: sum(cost[key] for cost in costs) for key in (costs[0] if costs else ())},
        "peak_memory_mb": round(peak / (2**20 if sys.platform == "darwin" else 2**10)),
        "settings": defaults | method["settings"],
        "versions": {"python": sys.version.split()[0]}
        | {name: version(name) for name in LIBRARIES},
    }
    return record
