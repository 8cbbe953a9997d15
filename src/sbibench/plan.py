"""The jobs of a run, and the files that they write.

A file's name holds a digest of all that goes into it: coordinates, settings, code and the names of
its inputs. So a file that exists is current, and a change reruns exactly what depends on it.
"""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from sbibench.config import Choice, choices
from sbibench.errors import InputError
from sbibench.jobs import TEST_PAIRS
from sbibench.source import content_digest, digest, fingerprint

CHANGED = "Its code or data changed after the run had started. Run again."


@dataclass(frozen=True)
class Job:
    """`spec` is all that `sbibench.jobs` needs to write `output`, relative to the run's folder."""

    output: str
    spec: dict[str, Any]

    @property
    def inputs(self) -> list[str]:
        return list(self.spec["inputs"].values())


@dataclass(frozen=True)
class Row:
    """One row of `scores.csv`. Without a job, `reason` says why it does not apply."""

    task: str
    method: str
    budget: int
    seed: int
    observation: str
    metric: str
    job: Job | None
    reason: str = ""


class Plan:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = dict(config)
        self.jobs: dict[str, Job] = {}
        self.rows: list[Row] = []
        self.methods, self.metrics = choices(config, "method"), choices(config, "metric")
        self.declared = {
            (choice.plugin.kind, choice.label): choice.plugin.declared
            for choice in self.methods + self.metrics
        }
        self._fingerprint = cache(fingerprint)
        for task in choices(config, "task"):
            self._add_task(task)
        grid = {key: value for key, value in config.items() if key != "out"}
        key = digest([grid, list(self.jobs), fingerprint("sbibench.jobs.report")])
        self.report = f"arrays/report.{key}.done"

    def _add(
        self,
        kind: str,
        name: str,
        inputs: Mapping[str, Job],
        unkeyed: Mapping[str, Any] | None = None,
        family: object = None,
        **spec: Any,
    ) -> Job:
        """`unkeyed` holds paths of this machine, which must not affect the file's name.

        Jobs that agree in `family` and in their plug-ins share the first half of their digest.
        Their results for an observation are the same, so one may copy them from another.
        """
        chosen = {key: value for key, value in spec.items() if isinstance(value, Choice)}
        for key, choice in chosen.items():
            spec[key] = {
                "label": choice.label,
                "name": choice.plugin.name,
                "settings": choice.settings,
            }
        modules = [f"sbibench.jobs.{kind}", *(choice.plugin.module for choice in chosen.values())]
        spec |= {
            "kind": kind,
            "modules": modules,
            "fingerprint": self._fingerprint(*modules),
            "inputs": {role: job.output for role, job in inputs.items()},
        }
        own = digest(spec)
        shared = digest([family, spec["fingerprint"], *map(spec.get, chosen)]) if family else own
        output = f"arrays/{kind}/{name}.{shared}-{own}.npz"
        return self.jobs.setdefault(output, Job(output, spec | dict(unkeyed or {})))

    def _add_task(self, task: Choice) -> None:
        references = self._references(task)
        grid = itertools.product(self.methods, self.config["budgets"], self.config["seeds"])
        for method, budget, seed in grid:
            fits = self._fits(task, method, budget, seed, references)
            for metric in self.metrics:
                over_pairs = self.declared["metric", metric.label].get("over_test_pairs")
                scores: dict[str, Job] = {}  # by fit, which may serve many observations
                for observation in [TEST_PAIRS] if over_pairs else references:
                    cell = task.label, method.label, budget, seed, observation, metric.label
                    if fit := fits.get(observation):
                        if fit.output not in scores:
                            scores[fit.output] = self._score(task, fit, metric)
                        self.rows.append(Row(*cell, scores[fit.output]))
                    elif self.declared["method", method.label]["amortized"]:
                        self.rows.append(Row(*cell, None, "`num_test_pairs` is 0"))
                    else:
                        reason = "needs a fit per test pair: set `num_sequential_test_pairs`"
                        self.rows.append(Row(*cell, None, reason))

    def _references(self, task: Choice) -> dict[str, Job]:
        """By observation. Each file holds the observation too."""
        inputs, frozen = {}, task.plugin.path.parent / "observations" / f"{task.label}.csv"
        if self.config["observation_set"] == "sbibm" and self.config["observations"]:
            inputs["published"] = self._add(
                "published", "sbibm", {}, {"wheel": self.config["sbibm_wheel"]}
            )
        references = {}
        if numbers := self.config["observations"]:
            observations = self._add(
                "observations", task.label, inputs, {"file": str(frozen)},
                task=task, content=content_digest(frozen),
            )  # fmt: skip
            for number in map(str, numbers):
                references[number] = self._add(
                    "reference", f"{task.label}/{number}", {"observations": observations},
                    task=task, observation=number,
                )  # fmt: skip
        for path in map(Path, self.config["observation_files"].get(task.label, [])):
            name = "file_" + re.sub(r"\W+", "_", path.stem)
            if name in references:
                raise InputError(f"Two observation files of {task.label} are both named {name}.")
            references[name] = self._add(
                "reference", f"{task.label}/{name}", {}, {"file": str(path)},
                task=task, observation=name, content=content_digest(path),
            )  # fmt: skip
        return references

    def _fits(
        self, task: Choice, method: Choice, budget: int, seed: int, references: dict[str, Job]
    ) -> dict[str, Job]:
        """The job that serves each observation, and the one for the test pairs if there is one."""
        declared, shared = self.declared["method", method.label], {}
        if declared.get("control"):
            budget = 0  # one fit then serves all budgets
        else:
            name = f"{task.label}/budget{budget}-seed{seed}"
            shared["simulations"] = self._add(
                "simulations", name, {}, task=task, budget=budget, seed=seed
            )
        served = dict(references)
        key = "num_test_pairs" if declared["amortized"] else "num_sequential_test_pairs"
        if size := self.config[key]:
            name = f"{task.label}/seed{seed}-size{size}"
            served[TEST_PAIRS] = self._add("test_pairs", name, {}, task=task, seed=seed, size=size)

        fits: dict[str, Job] = {}
        for group in [list(served)] if declared["amortized"] else [[name] for name in served]:
            observation = "" if declared["amortized"] else group[0]
            name = f"{task.label}/{method.label}/budget{budget}-seed{seed}-{observation or 'all'}"
            job = self._add(
                "fit", name, shared | {role: served[role] for role in group},
                family=declared["amortized"] and [name, *(job.output for job in shared.values())],
                task=task, method=method, budget=budget, seed=seed, observation=observation,
                num_draws=self.config["num_draws"], num_test_draws=self.config["num_test_draws"],
            )  # fmt: skip
            fits |= dict.fromkeys(group, job)
        return fits

    def _score(self, task: Choice, fit: Job, metric: Choice) -> Job:
        over_pairs = self.declared["metric", metric.label].get("over_test_pairs", False)
        inputs = {
            role: self.jobs[path]
            for role, path in fit.spec["inputs"].items()
            if role != "simulations" and (role == TEST_PAIRS) == over_pairs
        }
        name = fit.output.removeprefix("arrays/fit/").rsplit(".", 2)[0]
        cell = [task.label, fit.spec["method"]["label"], fit.spec["budget"], fit.spec["seed"]]
        return self._add(
            "score",
            f"{name}/{metric.label}",
            inputs | {"fit": fit},
            family=cell,
            task=task,
            metric=metric,
            cell=cell,
        )
