"""What Snakemake sees of a plan: batches of jobs, each under the file of one of them.

Mostly a batch is one job. A fit that cannot be saved is batched with its draws. On a cluster, and
in a grid too large for Snakemake to plan quickly, so are the short jobs of a task or a cell.
"""

import json
import math
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from sbibench.errors import InputError
from sbibench.io import layout
from sbibench.runner.config import Choice
from sbibench.runner.execute import run_batch
from sbibench.runner.jobs import Draws, Fit, Job, OfCell, Reference, Score
from sbibench.runner.plan import Plan

MAX_SINGLE_JOBS = 5000
MAX_SHORT_BUDGET = 10_000
_RULES = {"draws": "draw"}  # where a rule is not named after its step


class Batch:
    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs  # in the order in which they run
        self.head = next((job for job in jobs if isinstance(job, Score)), jobs[0])

    @cached_property
    def output(self) -> str:
        """A file that is missing, if any is, since Snakemake then runs the batch."""
        candidates = (job.output for job in [self.head, *self.jobs] if len(self.jobs) > 1)
        return next((path for path in candidates if not Path(path).exists()), self.head.output)


class Schedule:
    def __init__(self, plan: Plan, workflow: Any, ancient: Callable[[Any], Any]) -> None:
        self.plan, self._workflow, self._ancient = plan, workflow, ancient
        self.fit_rules: dict[str, list[Choice]] = defaultdict(list)  # the methods of each
        for method in plan.choices["method"].values():
            self.fit_rules[_fit_rule(method)].append(method)

    @cached_property
    def batch_of(self) -> dict[str, Batch]:
        """By each job's output. The executor is not yet known while the Snakefile is parsed."""
        on_cluster = self._workflow.remote_exec or self._workflow.non_local_exec
        pooled = on_cluster or len(self.plan.jobs) > MAX_SINGLE_JOBS
        groups: dict[object, list[Job]] = defaultdict(list)
        for job in self.plan.jobs.values():
            groups[_batch_key(job, pooled)].append(job)
        return {job.output: batch for batch in map(Batch, groups.values()) for job in batch.jobs}

    @cached_property
    def forced(self) -> set[Job]:
        """The jobs that the options name, and all that derive from them."""
        settings, jobs = self._workflow.dag_settings, set[Job]()
        named = set(map(str, settings.forcerun))
        for job in self.plan.jobs.values() if settings.forceall or named else []:
            rule = _fit_rule(job.method) if isinstance(job, Fit) else _RULES.get(job.step, job.step)
            is_named = settings.forceall or named & {rule, job.output}
            if (
                is_named
                or jobs.intersection(job.inputs)
                or self.batch_of[job.output].jobs[0] in jobs
            ):
                jobs.add(job)
        return jobs

    def files(self, needed: list[Job] | None = None) -> Any:
        """What Snakemake must wait for so that these jobs, by default all, are done."""
        files: dict[str, bool] = {}
        for job in self.plan.jobs.values() if needed is None else needed:
            batch, is_forced = self.batch_of[job.output], job in self.forced
            # What is done must not wait for the rest of its batch, or its users would run again.
            waits = is_forced or needed is None or batch.output == batch.head.output
            path = batch.output if waits or not Path(job.output).exists() else batch.head.output
            files[path] = files.get(path, False) or is_forced
        # Names say whether a file is current, so time stamps have nothing to add.
        return [path if is_forced else self._ancient(path) for path, is_forced in files.items()]

    def rule(self, pattern: str) -> "Directives":
        return Directives(self, pattern, pattern)

    def draw_rule(self) -> "Directives":
        methods = self.plan.choices["method"].values()
        return self._of(layout.DRAWS, [each for each in methods if each.declared.get("saves")])

    def fit_rule(self, methods: list[Choice]) -> "Directives":
        rule, code = self._of(layout.FIT_OR_DRAWS, methods), methods[0].plugin.path.with_suffix("")
        # The rule `draw` makes the draws of a saved fit, unless they need a fit per test pair.
        if methods[0].declared.get("saves"):
            rule.output = rule.output.replace("{step}", "{step,([^/]+/)?fit}")
            rule.log = layout.log_file(rule.output)
        rule.params["code"] = lambda wildcards: str(code)
        if self.plan.config["device"] != "cpu":
            rule.resources["gpu"] = 1
        return rule

    def _of(self, pattern: str, methods: list[Choice]) -> "Directives":
        labels = "|".join(method.label for method in methods) or "-"
        return Directives(self, pattern, pattern.replace("{method}", f"{{method,{labels}}}"))

    def run(self, output: str, threads: int) -> None:
        run_batch(self.batch_of[output].jobs, output, self.plan.config, threads)


def _fit_rule(method: Choice) -> str:
    return f"fit_{method.plugin.name if method.plugin.external else method.label}"


def _batch_key(job: Job, pooled: bool) -> object:
    if isinstance(job, Draws) and not job.fit.is_saved:
        job = job.fit
    if pooled and isinstance(job, Reference):
        return "reference", job.task
    if pooled and isinstance(job, Draws | Score):
        return "score", job.cell
    if pooled and isinstance(job, Fit) and job.budget <= MAX_SHORT_BUDGET and job.num_fits == 1:
        return "fit", job.cell
    return job


class Directives:
    """Those of one Snakemake rule, by their names."""

    def __init__(self, schedule: Schedule, pattern: str, output: str) -> None:
        self._schedule, self._pattern, self._config = schedule, pattern, schedule.plan.config
        self.output, self.log = output, layout.log_file(output)
        self.params: dict[str, Any] = {"harness": self._command}
        self.resources: dict[str, Any] = {"runtime": self._minutes, "mem_mb": self._megabytes}

    def _jobs(self, wildcards: Any) -> list[Job]:
        if (output := self._pattern.format(**wildcards)) not in self._schedule.batch_of:
            raise InputError(f"{output} is no result of this config under the present code.")
        return self._schedule.batch_of[output].jobs

    def input(self, wildcards: Any) -> Any:
        own, output = dict.fromkeys(self._jobs(wildcards)), self._pattern.format(**wildcards)
        if output != self._schedule.batch_of[output].output and Path(output).exists():
            own = {self._schedule.plan.jobs[output]: None}  # it is done, unlike the rest
        return self._schedule.files([each for job in own for each in job.inputs if each not in own])

    def _command(self, wildcards: Any) -> str:
        """For a method that is a rule. -P keeps the working folder off the import path."""
        outputs = [self._pattern.format(**wildcards), *(j.output for j in self._jobs(wildcards))]
        order = json.dumps([self._config, wildcards.task, wildcards.method, *outputs])
        return shlex.join([sys.executable, "-P", "-m", "sbibench.runner", order])

    def _minutes(self, wildcards: Any) -> int:
        jobs, limit = self._jobs(wildcards), self._config["timeout_seconds"]
        if limit:
            return 5 + math.ceil(sum(job.num_fits for job in jobs) * limit / 60)
        return 20 + sum(map(most_minutes, jobs))

    def _megabytes(self, wildcards: Any) -> int:
        if limit := self._config["memory_mb"]:
            return limit + 500
        return 2000 + int(wildcards.get("budget", 0)) // 50


def most_minutes(job: Job) -> int:
    """Room for the stock baselines, which are the slowest."""
    if isinstance(job, Fit):
        return job.num_fits * (4 if job.data else 1) * (1 + job.budget // 500)
    if isinstance(job, Draws):
        return 60 if job.observation == layout.TEST_PAIRS else 5
    return 3 if isinstance(job, OfCell | Reference) else 0
