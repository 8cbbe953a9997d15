"""Gathers a run's stored results into tidy tables."""

import json
from collections import Counter, defaultdict
from functools import cache
from typing import Any

import pandas as pd

from sbibench.io import layout
from sbibench.io.layout import TEST_PAIRS
from sbibench.io.storage import Record, Status, stored
from sbibench.report.manifest import MANIFEST_FORMAT, Manifest, observation_digest
from sbibench.report.results import CELL, SCORE_COLUMNS, Results
from sbibench.report.table import as_text
from sbibench.runner.execute import outcome_of
from sbibench.runner.jobs import Draws, Fit, Job, Published, Reference, Score
from sbibench.runner.plan import Plan, Row

RUN_COLUMNS = [
    *CELL, "status", "note", "simulations", "likelihood_evaluations", "simulate_seconds",
    "train_seconds", "sample_seconds", "peak_memory_mb", "observation_set", "settings",
    "task_settings", "versions", "code_fingerprint", "file", "posterior_seconds", "processor",
    "simulate_cpu_seconds", "train_cpu_seconds", "sample_cpu_seconds",
]  # fmt: skip
NOT_RUN = "the job did not run, or its code or data changed during the run"
KILLED = "it was killed, as by a cluster's limits or pre-emption"


def collect(plan: Plan) -> Results:
    """Covers the whole plan. What is missing from the run's folder is reported as failed."""
    collector = _Collector(plan)
    scores = pd.DataFrame(map(collector.score_row, plan.rows), columns=SCORE_COLUMNS)
    fits = [job for job in plan.jobs.values() if isinstance(job, Fit)]
    runs = pd.DataFrame(map(collector.run_row, fits), columns=RUN_COLUMNS)
    folder = plan.folder
    return Results(scores.assign(folder=folder), runs.assign(folder=folder), collector.manifest())


class _Collector:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.outcome = plan, cache(self._outcome)
        self.draws_of: dict[Fit, list[Draws]] = defaultdict(list)
        for job in plan.jobs.values():
            if isinstance(job, Draws):
                self.draws_of[job.fit].append(job)

    def manifest(self) -> Manifest:
        plan = self.plan
        manifest: Manifest = {"format": MANIFEST_FORMAT, "study": plan.config["study"]}
        for kind, chosen in plan.choices.items():
            manifest[f"{kind}s"] = {
                label: {
                    "name": choice.plugin.name,
                    **(
                        {"observations": {}, "protocols": {}} if kind == "task" else choice.declared
                    ),
                    "settings": {k: v for k, v in choice.settings.items() if k != "device"},
                    "version": str(choice.version),
                    "files": {},
                }
                for label, choice in chosen.items()
            }
        for (task, metric), protocol in plan.protocols.items():
            manifest["tasks"][task]["protocols"][metric] = protocol
        for job in plan.jobs.values():
            if isinstance(job, Published):
                continue
            task = manifest["tasks"][vars(job)["task"].label]
            if isinstance(job, Reference) and (record := stored(plan.folder / job.output)):
                identity = observation_digest(record.arrays["x_o"])
                task["observations"][job.observation] = [record.facts["observation_set"], identity]
            # A method's and a metric's jobs load the task too, and so read its files.
            owner = manifest["methods"][job.method.label] if isinstance(job, Fit | Draws) else task
            owner = manifest["metrics"][job.metric.label] if isinstance(job, Score) else owner
            reads = plan.reads.get(job.output, {})
            owner["files"] |= {name: reads[name] for name in reads if name not in task["files"]}
        return manifest

    def _outcome(self, job: Job) -> Record:
        """If it has not run, that of the first job that failed on the way to it."""
        if outcome := outcome_of(job, self.plan.folder):
            return outcome
        for source in map(self.outcome, job.inputs):
            if source.status in (Status.FAILED, Status.TIMEOUT) and source.note != NOT_RUN:
                return Record.without_result(source.status, source.note)
        if (self.plan.folder / (log := layout.log_file(job.output))).exists():
            return Record.without_result(Status.FAILED, f"{job.step}: {KILLED} (see {log})")
        return Record.without_result(Status.FAILED, NOT_RUN)

    def score_row(self, row: Row) -> dict[str, Any]:
        outcome = Record.without_result(Status.NOT_APPLICABLE, row.reason)
        if row.job:
            outcome = self.outcome(row.job)
        values = dict(zip(CELL, [*row.cell, row.observation], strict=True)) | outcome.facts
        values |= {"metric": row.metric, **_status(outcome)}
        if row.job and "inputs" in outcome.facts:  # it is stored
            values["file"] = row.job.output
        grid = self.plan.grid_of[row.cell]
        if row.observation != TEST_PAIRS:
            return values | {"num_draws": grid["num_draws"]}
        sequential = not self.plan.choices["method"][row.cell[1]].is_amortized
        sizes = {grid["num_test_pairs"], grid["num_sequential_test_pairs"]} - {0}
        return values | {"observation": "", "own_test_pairs": sequential and len(sizes) > 1}

    def run_row(self, job: Fit) -> dict[str, Any]:
        fit, draws = self.outcome(job), {each: self.outcome(each) for each in self.draws_of[job]}
        failed = [each for each in draws.values() if each.status in (Status.FAILED, Status.TIMEOUT)]
        references = (each.data for each in draws if isinstance(each.data, Reference))
        sets = {self.outcome(each).facts.get("observation_set", "") for each in references} - {""}
        values = dict(zip(CELL, [*job.cell, job.observation], strict=True)) | {
            **_status(failed[0] if failed and fit.status == Status.OK else fit),
            "budget": job.budget or None,
            "observation_set": "+".join(sorted(sets)),
            "task_settings": json.dumps(job.task.settings),
            # Prefixed, or a spreadsheet would read a digest such as 1234e5 as a number.
            "code_fingerprint": f"sha256:{job.method.version}",
            "file": job.output,
        }
        if fit.status != Status.OK:
            return values
        made = {each: record.facts for each, record in draws.items() if record.status == Status.OK}
        parts, costs = [fit.facts, *made.values()], Counter[str]()
        for part in parts:
            costs.update(part["costs"])
        if seconds := [
            facts["costs"]["sample_seconds"]
            for each, facts in made.items()
            if each.observation != TEST_PAIRS
        ]:
            values["posterior_seconds"] = sum(seconds) / len(seconds)
        if not job.budget:
            del costs["likelihood_evaluations"]  # a control's are not counted
        return values | {
            **costs,
            **{key: json.dumps(fit.facts[key]) for key in ("settings", "versions")},
            "peak_memory_mb": max(part["peak_memory_mb"] for part in parts),
            "processor": " + ".join(sorted({part["processor"] for part in parts})),
        }


def _status(outcome: Record) -> dict[str, str]:
    return {"status": outcome.status.value, "note": as_text(outcome.note)}
