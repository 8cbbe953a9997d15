"""The jobs of a run. Only those are planned that some score needs.

A job's file is named by a digest of all that goes into it: coordinates, settings, versions and the
names of its inputs. That is the only cache. A file that exists is current, and a change reruns
exactly what depends on it.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from sbibench.io import layout
from sbibench.io.digests import content_digest, digest
from sbibench.io.layout import TEST_PAIRS
from sbibench.plugins import inputs
from sbibench.plugins.reads import Reads, changed
from sbibench.plugins.versions import version
from sbibench.runner import jobs
from sbibench.runner.config import Choice
from sbibench.runner.grid import Cell, Grids
from sbibench.runner.jobs import STEPS, Draws, Fit, Job, Pairs, Reference, Score

J = TypeVar("J", bound=Job)


@dataclass(slots=True)
class Row:
    """One row of `scores.csv`. Without a job, `reason` says why it does not apply."""

    cell: Cell
    observation: str
    metric: str
    job: Score | None
    reason: str = ""


class Plan(Grids):
    def __init__(self, config: Mapping[str, Any], only: tuple[str, str] | None = None) -> None:
        """With `only`, just that task and method are planned."""
        super().__init__(config)
        self.folder = Path(config["out"])
        self.jobs: dict[str, Job] = {}  # by output; a job comes after its inputs
        self.reads: dict[str, Reads] = {}  # the same, for those that have read further files
        self._recorded = {path.stem for path in (self.folder / layout.READS).glob("*.json")}
        self._kind: Any = cache(self._describe)
        self._reference = cache(self._add_reference)
        self.rows = [
            row
            for cell, grid in self.grid_of.items()
            if only in (None, cell[:2])
            for row in self._rows(cell, grid)
        ]

    def _rows(self, cell: Cell, grid: dict[str, Any]) -> Iterator[Row]:
        task, method = self.choices["task"][cell[0]], self.choices["method"][cell[1]]
        budget = 0 if method.declared.get("control") else cell[2]  # one fit serves all budgets
        where: dict[str, Any] = {"task": task, "method": method, "budget": budget, "seed": cell[3]}
        size = grid["num_test_pairs" if method.is_amortized else "num_sequential_test_pairs"]

        @cache
        def pairs() -> Pairs:
            return self._add(Pairs(task=task, seed=cell[3], size=size))

        @cache
        def draws(name: str) -> Draws:
            data = pairs() if name == TEST_PAIRS else self._reference(task, name)
            fit = amortized(task) if method.is_amortized else self._fit(where, name, data)
            count = grid["num_test_draws" if name == TEST_PAIRS else "num_draws"]
            job = self._add(Draws(**where, observation=name, fit=fit, data=data, num_draws=count))
            if not fit.is_saved and job not in fit.draws:
                fit.draws.append(job)
            return job

        amortized = cache(lambda task: self._fit(where | {"task": task}, "", None))
        rival = self.choices["task"].get(grid["rivals"].get(task.label), task)
        names = [*map(str, grid["observations"]), *self.files_of(task)]
        for metric in (self.choices["metric"][label] for label in grid["metrics"]):
            sources, reason = set(metric.needs.values()), _obstacle(metric, method, task, grid)
            for name in [TEST_PAIRS] if metric.is_over_test_pairs else names:
                if reason:
                    yield Row(cell, name, metric.label, None, reason)
                    continue
                truths = tuple(
                    self._add(jobs.Truths(task=of, seed=cell[3], quantity=need, pairs=pairs()))
                    for need, source in metric.needs.items()
                    if source in inputs.TRUTHS
                    for of in [rival if source in inputs.OF_RIVALS else task]
                )
                score = Score(
                    **where, observation=name, metric=metric, draws=draws(name), truths=truths,
                    fit=amortized(task) if inputs.Source.FIT in sources else None,
                    rival_fit=amortized(rival) if inputs.Source.RIVAL_FIT in sources else None,
                )  # fmt: skip
                yield Row(cell, name, metric.label, self._add(score))

    def _fit(self, where: dict[str, Any], name: str, data: Reference | Pairs | None) -> Fit:
        shared = {key: where[key] for key in ("task", "budget", "seed")}
        simulations = self._add(jobs.Simulations(**shared)) if where["budget"] else None
        kind = jobs.SequentialFit if data else Fit
        return self._add(kind(**where, observation=name, simulations=simulations, data=data))

    def _add_reference(self, task: Choice, name: str) -> Reference:
        if not name.isdigit():
            return self._add(Reference(task=task, observation=name, source=self.read(task, name)))
        published, frozen = None, task.plugin.path.parent / "observations" / f"{task.label}.csv"
        if self.observation_sets[task.label] == "sbibm":
            published = self._add(jobs.Published(wheel=self.config["sbibm_wheel"]))
        numbered = jobs.Observations(
            task=task, published=published, frozen=frozen, content=content_digest(frozen)
        )
        return self._add(Reference(task=task, observation=name, source=self._add(numbered)))

    def _describe(self, kind: type[Job]) -> tuple[str, list[str]]:
        code = version(f"{STEPS}.{kind.step}")
        return str(code), [field.name for field in fields(kind) if field.compare]

    def _add(self, job: J) -> J:
        """Names the job. Returns the equal one if it is planned already."""
        (code, names), values, reads = self._kind(type(job)), vars(job), None
        name = digest(repr([code, *(values[name] for name in names)]))
        # What a job reads shows only once it has run. If that has changed since, so does its name.
        while name in self._recorded:
            reads = json.loads((self.folder / layout.reads_file(name)).read_bytes())
            if not (news := changed(reads)):
                break
            name, reads = digest([name, news]), None
        job.output = job.pattern.format(version=name, **values)
        if reads:
            self.reads[job.output] = reads
        planned: Any = self.jobs.setdefault(job.output, job)
        return planned


def _obstacle(metric: Choice, method: Choice, task: Choice, grid: dict[str, Any]) -> str:
    sources = set(metric.needs.values())
    if sources & inputs.OF_FITS and (method.plugin.external or not method.is_amortized):
        return "needs an amortized method in Python"
    if sources & inputs.OF_RIVALS and task.label not in grid["rivals"]:
        return "needs a rival task: set `rivals`"
    if not metric.is_over_test_pairs:
        return ""
    if method.is_amortized:
        return "" if grid["num_test_pairs"] else "`num_test_pairs` is 0"
    if grid["num_sequential_test_pairs"]:
        return ""
    return "needs a fit per test pair: set `num_sequential_test_pairs`"
