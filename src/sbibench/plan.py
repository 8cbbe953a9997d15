"""The jobs of a run, and the files that they write.

A file's name holds a digest of all that goes into it: coordinates, settings, code and the names of
its inputs. So a file that exists is current, and a change reruns exactly what depends on it.
"""

import itertools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from sbibench.errors import InputError
from sbibench.jobs import OF_FITS, OF_RIVALS, SCORES, TEST_PAIRS, TRUTHS
from sbibench.runner.config import BASELINES, Choice, choices, grids
from sbibench.source import content_digest, digest, fingerprint

CHANGED = "Its code or data changed after the run had started. Run again."
Cell = tuple[str, str, int, int]  # task, method, budget and seed


@dataclass(frozen=True)
class Job:
    """`spec` is all that `sbibench.jobs` needs to write `output`, relative to the run's folder."""

    output: str
    spec: dict[str, Any]
    cell: Cell  # the first that needs it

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
    """With `only`, just those cells are planned. A cell belongs to the first grid that has it."""

    def __init__(self, config: Mapping[str, Any], only: Collection[Cell] | None = None) -> None:
        self.config = dict(config)
        self.jobs: dict[str, Job] = {}
        self.rows: list[Row] = []
        self.choices: dict[str, dict[str, Choice]] = {"task": {}, "method": {}, "metric": {}}
        self.grid_of: dict[Cell, dict[str, Any]] = {}
        self.fingerprint = cache(fingerprint)
        for grid in grids(config):
            for kind, chosen in self.choices.items():
                chosen |= {choice.label: choice for choice in choices(grid, kind)}
            cells = itertools.product(
                *(grid[key] for key in ("tasks", "methods", "budgets", "seeds"))
            )
            for cell in cells:
                owner = self.grid_of.setdefault(cell, grid)
                if owner is not grid and any(
                    set(grid[key]) - set(owner[key]) for key in ("metrics", "observations")
                ):
                    raise InputError(
                        f"Two grids ask for {cell[1]} on {cell[0]} at {cell[2]:,} simulations, "
                        "and the later has metrics or observations that the first lacks."
                    )
        self.methods = list(self.choices["method"].values())
        self.declared = {
            (kind, label): choice.plugin.declared
            for kind in ("method", "metric")
            for label, choice in self.choices[kind].items()
        }
        self.needs = {
            label: set(choice.plugin.input_names)
            for label, choice in self.choices["metric"].items()
        }
        self.protocols: dict[tuple[str, str], str] = {}  # by task and metric
        self.observation_sets: dict[str, str] = {}
        self.references: dict[tuple[int, str], dict[str, Job]] = {}  # by grid and task
        for cell, grid in self.grid_of.items():
            if only is None or cell in only:
                _CellPlanner(self, grid, cell).add_rows()
        modules = ["sbibench.jobs.report", f"sbibench.studies.{config['study']}"]
        settings = {key: value for key, value in config.items() if key != "out"}
        if config["baselines"]:
            settings["baselines"] = content_digest(BASELINES / SCORES)
        self.report = (
            f"arrays/report.{digest([settings, list(self.jobs), fingerprint(*modules)])}.done"
        )


class _CellPlanner:
    def __init__(self, plan: Plan, grid: dict[str, Any], cell: Cell) -> None:
        self.plan, self.grid, self.cell = plan, grid, cell
        self.task, self.method = plan.choices["task"][cell[0]], plan.choices["method"][cell[1]]
        self.declared = plan.declared["method", cell[1]]
        self.budget = 0 if self.declared.get("control") else cell[2]  # one fit serves all budgets
        self.seed = cell[3]

    def add_rows(self) -> None:
        task, chosen = self.task.label, self.grid["observation_set"]
        if self.plan.observation_sets.setdefault(task, chosen) != chosen:
            raise InputError(f"The grids of {task} differ in their `observation_set`.")
        fits = self._fits(self.task)
        for metric in self.grid["metrics"]:
            over_pairs = self.plan.declared["metric", metric].get("over_test_pairs", False)
            self._note_protocol(metric, over_pairs)
            scores: dict[str, Job] = {}  # by fit, which may serve many observations
            for observation in [TEST_PAIRS] if over_pairs else self._references(self.task):
                job, fit = None, fits.get(observation)
                if not (reason := self._obstacle(metric, fit)) and fit:
                    job = scores.get(fit.output) or self._score(fit, metric, over_pairs)
                    scores[fit.output] = job
                self.plan.rows.append(Row(*self.cell, observation, metric, job, reason))

    def _note_protocol(self, metric: str, over_pairs: bool) -> None:
        """Scores of one task stand in one table, so its grids must agree in how they are made."""
        protocol = "{num_draws:,} draws"
        if over_pairs:
            if not (self.grid["num_test_pairs"] or self.grid["num_sequential_test_pairs"]):
                return  # this grid has no such scores
            protocol = "{num_test_pairs:,} test pairs of {num_test_draws:,} draws"
            if self.grid["num_sequential_test_pairs"] not in (0, self.grid["num_test_pairs"]):
                protocol += ", and {num_sequential_test_pairs:,} for sequential methods"
        protocol, task = protocol.format(**self.grid), self.task.label
        if self.plan.needs[metric] & OF_RIVALS:
            protocol += f", against {self.grid['rivals'].get(task, 'no rival')}"
        if (first := self.plan.protocols.setdefault((task, metric), protocol)) != protocol:
            raise InputError(
                f"One grid scores {metric} on {task} with {first}, another with {protocol}."
            )

    def _obstacle(self, metric: str, fit: Job | None) -> str:
        needs, amortized = self.plan.needs[metric], self.declared["amortized"]
        if needs & OF_FITS and (self.method.plugin.external or not amortized):
            return "needs an amortized method in Python"
        if needs & OF_RIVALS and self.task.label not in self.grid["rivals"]:
            return "needs a rival task: set `rivals`"
        if fit is None and amortized:
            return "`num_test_pairs` is 0"
        return "" if fit else "needs a fit per test pair: set `num_sequential_test_pairs`"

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
            "fingerprint": self.plan.fingerprint(*modules),
            "inputs": {role: job.output for role, job in inputs.items()},
        }
        own = digest(spec)
        shared = digest([family, spec["fingerprint"], *map(spec.get, chosen)]) if family else own
        output = f"arrays/{kind}/{name}.{shared}-{own}.npz"
        return self.plan.jobs.setdefault(output, Job(output, spec | dict(unkeyed or {}), self.cell))

    def _references(self, task: Choice) -> dict[str, Job]:
        """By observation. Each file holds the observation too."""
        key = id(self.grid), task.label
        if key not in self.plan.references:
            self.plan.references[key] = self._numbered(task) | self._of_files(task)
        return self.plan.references[key]

    def _numbered(self, task: Choice) -> dict[str, Job]:
        if not self.grid["observations"]:
            return {}
        inputs, frozen = {}, task.plugin.path.parent / "observations" / f"{task.label}.csv"
        if self.grid["observation_set"] == "sbibm":
            wheel = {"wheel": self.grid["sbibm_wheel"]}
            inputs["published"] = self._add("published", "sbibm", {}, wheel)
        observations = self._add(
            "observations", task.label, inputs, {"file": str(frozen)},
            task=task, content=content_digest(frozen),
        )  # fmt: skip
        return {
            number: self._add(
                "reference", f"{task.label}/{number}", {"observations": observations},
                task=task, observation=number,
            )
            for number in map(str, self.grid["observations"])
        }  # fmt: skip

    def _of_files(self, task: Choice) -> dict[str, Job]:
        references = {}
        for path in map(Path, self.grid["observation_files"].get(task.label, [])):
            name = "file_" + re.sub(r"\W+", "_", path.stem)
            if name in references:
                raise InputError(f"Two observation files of {task.label} are both named {name}.")
            references[name] = self._add(
                "reference", f"{task.label}/{name}", {}, {"file": str(path)},
                task=task, observation=name, content=content_digest(path),
            )  # fmt: skip
        return references

    def _fits(self, task: Choice) -> dict[str, Job]:
        """The job that serves each observation, and the one for the test pairs if there is one."""
        budget, seed, amortized, shared = self.budget, self.seed, self.declared["amortized"], {}
        served = dict(self._references(task))
        if budget:
            name = f"{task.label}/budget{budget}-seed{seed}"
            shared["simulations"] = self._add(
                "simulations", name, {}, task=task, budget=budget, seed=seed
            )
        if size := self.grid["num_test_pairs" if amortized else "num_sequential_test_pairs"]:
            name = f"{task.label}/seed{seed}-size{size}"
            served[TEST_PAIRS] = self._add("test_pairs", name, {}, task=task, seed=seed, size=size)

        fits: dict[str, Job] = {}
        for group in [list(served)] if amortized else [[name] for name in served]:
            observation = "" if amortized else group[0]
            name = (
                f"{task.label}/{self.method.label}/budget{budget}-seed{seed}-{observation or 'all'}"
            )
            job = self._add(
                "fit", name, shared | {role: served[role] for role in group},
                {"num_fits": size if observation == TEST_PAIRS else 1},
                family=amortized and [name, *(job.output for job in shared.values())],
                task=task, method=self.method, budget=budget, seed=seed, observation=observation,
                num_draws=self.grid["num_draws"], num_test_draws=self.grid["num_test_draws"],
            )  # fmt: skip
            fits |= dict.fromkeys(group, job)
        return fits

    def _score(self, fit: Job, metric: str, over_pairs: bool) -> Job:
        needs, further = self.plan.needs[metric], {}
        served = {
            role: self.plan.jobs[path]
            for role, path in fit.spec["inputs"].items()
            if role != "simulations" and (role == TEST_PAIRS) == over_pairs
        }
        inputs = served | {"fit": fit}
        if needs & OF_FITS:
            further["method"] = self.method
        if needs & OF_RIVALS:
            further["rival"] = self.plan.choices["task"][self.grid["rivals"][self.task.label]]
            inputs["rival_fit"] = next(iter(self._fits(further["rival"]).values()))
        for name in sorted(needs & TRUTHS) if over_pairs else []:
            inputs[name] = self._add(
                "truths", f"{self.task.label}/seed{self.seed}-{name}", served,
                task=further["rival"] if name in OF_RIVALS else self.task, quantity=name,
            )  # fmt: skip
        name = fit.output.removeprefix("arrays/fit/").rsplit(".", 2)[0]
        cell = [self.task.label, self.method.label, self.budget, self.seed]
        return self._add(
            "score", f"{name}/{metric}", inputs, {"loads_task": bool(needs & {"task", *OF_FITS})},
            family=cell, task=self.task, metric=self.plan.choices["metric"][metric], cell=cell,
            served=list(served), **further,
        )  # fmt: skip
