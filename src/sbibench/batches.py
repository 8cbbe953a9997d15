"""Groups a plan's jobs into the batches that Snakemake schedules.

Snakemake sees only a batch's mark, which says that each of its jobs has been tried. So one failure
holds up nothing else, and a large grid stays quick to plan. `launch` removes the mark of a batch
that lacks a result, and the batch then runs only what is missing.
"""

import json
import math
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sbibench.plan import Job, Plan
from sbibench.source import digest

# Up to here each sequential fit is a batch of its own, which keeps many cores busy.
MAX_SINGLE_FITS = 2000
SIMULATIONS_PER_BATCH = 100_000
MAX_SHORT_BUDGET = 2000


@dataclass(frozen=True)
class Batch:
    rule: str
    jobs: list[Job]

    @property
    def mark(self) -> str:
        return f"arrays/tried/{self.rule}/{digest([job.output for job in self.jobs])}"


class Schedule:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.rules = {
            choice.label: f"fit_{choice.plugin.name if choice.plugin.external else choice.label}"
            for choice in plan.methods
        }
        fits = [job for job in plan.jobs.values() if job.spec["kind"] == "fit"]
        self._pooled = sum(bool(job.spec["observation"]) for job in fits) > MAX_SINGLE_FITS
        groups: dict[tuple[str, Any], list[Job]] = defaultdict(list)
        for job in plan.jobs.values():
            groups[self._key(job)].append(job)
        batches = (Batch(rule, jobs) for (rule, _), jobs in groups.items())
        self.batches = {batch.mark: batch for batch in batches}
        self.mark_of = {job.output: mark for mark, b in self.batches.items() for job in b.jobs}

    def _key(self, job: Job) -> tuple[str, Any]:
        spec = job.spec
        if spec["kind"] == "score":
            return "score", self._key(self.plan.jobs[spec["inputs"]["fit"]])
        if spec["kind"] != "fit":
            return spec["kind"], job.output
        label, size = spec["method"]["label"], len(self.plan.grid_of[job.cell]["observations"])
        pooled = self._pooled and spec["observation"].isdigit()
        if pooled and size * spec["budget"] <= SIMULATIONS_PER_BATCH:
            return self.rules[label], (spec["task"]["label"], label, spec["budget"], spec["seed"])
        return self.rules[label], job.output

    def inputs(self, batch: Batch) -> list[str]:
        return sorted({self.mark_of[path] for job in batch.jobs for path in job.inputs})

    def command(self, batch: Batch) -> str:
        """Carries the cells from which the batch's jobs are planned again."""
        return job_command({
            "config": self.plan.config,
            "cells": sorted({job.cell for job in batch.jobs}),
            "outputs": [job.output for job in batch.jobs],
            "mark": batch.mark,
        })  # fmt: skip

    def minutes(self, batch: Batch) -> int:
        """What a cluster should reserve: room for the stock baselines, which are the slowest."""
        config = self.plan.config
        if config["timeout_seconds"]:
            return 5 + math.ceil(sum(time_limit(config, job) or 0 for job in batch.jobs) / 60)
        if batch.rule == "score":
            scored = {
                (job.spec["inputs"]["fit"], role)
                for job in batch.jobs
                for role in job.spec["inputs"]
            }
            return 5 + 3 * len(scored)
        return 20 + sum(
            job.spec.get("num_fits", 1)
            * (4 if job.spec.get("observation") else 1)
            * (1 + job.spec.get("budget", 0) // 500)
            for job in batch.jobs
        )

    def megabytes(self, batch: Batch) -> int:
        if limit := self.plan.config["memory_mb"]:
            return limit + 500
        return 2000 + batch.jobs[0].spec.get("budget", 0) // 50


def job_command(order: dict[str, Any]) -> str:
    # -P keeps the working directory off the import path.
    return shlex.join([sys.executable, "-P", "-m", "sbibench.jobs", json.dumps(order)])


def time_limit(config: dict[str, Any], job: Job) -> int | None:
    return config["timeout_seconds"] and config["timeout_seconds"] * job.spec.get("num_fits", 1)


class Directives:
    """The directives of one Snakemake rule, by their names."""

    def __init__(self, schedule: Schedule, name: str, timeless: Callable[[Any], Any]) -> None:
        def of_batch(function: Callable[[Batch], Any]) -> Callable[[Any], Any]:
            return lambda wildcards: function(schedule.batches[self.output.format(**wildcards)])

        def group(batch: Batch) -> str | None:
            is_short = batch.jobs[0].spec.get("budget", 0) <= MAX_SHORT_BUDGET
            return ("short_fits" if name.startswith("fit_") else name) if is_short else None

        self.output = f"arrays/tried/{name}/{{batch}}"
        self.input = of_batch(lambda batch: timeless(schedule.inputs(batch)))
        self.params = {"harness": of_batch(schedule.command)}
        self.group = of_batch(group)
        self.resources: dict[str, Any] = {
            "runtime": of_batch(schedule.minutes),
            "mem_mb": of_batch(schedule.megabytes),
        }
        if name.startswith("fit_") and schedule.plan.config["device"] != "cpu":
            self.resources["gpu"] = 1
