"""Gathers a run's stored results into tidy tables."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from sbibench.io.storage import DamagedError, load_or_discard
from sbibench.jobs import TEST_PAIRS, log_file
from sbibench.plan import Job, Plan, Row
from sbibench.report.manifest import MANIFEST_FORMAT, Manifest, observation_digest, version
from sbibench.report.results import CELL, SCORE_COLUMNS, Results, stored
from sbibench.report.table import as_text
from sbibench.supervisor import TIMEOUT

RUN_COLUMNS = [
    *CELL, "status", "note", "simulations", "likelihood_evaluations", "simulate_seconds",
    "train_seconds", "sample_seconds", "peak_memory_mb", "observation_set", "settings",
    "task_settings", "versions", "code_fingerprint", "file", "posterior_seconds", "processor",
]  # fmt: skip


def collect(plan: Plan, folder: Path) -> Results:
    """Covers the whole plan. What is missing from the run's folder is reported as failed."""
    collector = _Collector(plan, folder)
    scores = pd.DataFrame(map(collector.score_row, plan.rows), columns=SCORE_COLUMNS)
    fits = [job for job in plan.jobs.values() if job.spec["kind"] == "fit"]
    runs = pd.DataFrame(map(collector.run_row, fits), columns=RUN_COLUMNS)
    return Results(scores.assign(folder=folder), runs.assign(folder=folder), collector.manifest())


class _Collector:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan, self.folder = plan, folder
        self._facts = cache(lambda path: load_or_discard(folder / path, facts_only=True).facts)
        self._failure = cache(self._first_failure)  # many rows share their jobs

    def manifest(self) -> Manifest:
        plan = self.plan
        manifest: Manifest = {"format": MANIFEST_FORMAT, "study": plan.config["study"]}
        for kind, chosen in plan.choices.items():
            manifest[f"{kind}s"] = {
                label: {
                    "name": choice.plugin.name,
                    **plan.declared.get((kind, label), {"observations": {}, "protocols": {}}),
                    "settings": {k: v for k, v in choice.settings.items() if k != "device"},
                    "version": version(choice.plugin),
                }
                for label, choice in chosen.items()
            }
        for (task, metric), protocol in plan.protocols.items():
            manifest["tasks"][task]["protocols"][metric] = protocol
        for job in plan.jobs.values():
            if job.spec["kind"] == "reference" and (record := stored(self.folder / job.output)):
                identity = observation_digest(record.arrays["x_o"])
                observations = manifest["tasks"][job.spec["task"]["label"]]["observations"]
                observations[job.spec["observation"]] = [record.facts["observation_set"], identity]
        return manifest

    def _exists(self, path: str) -> bool:
        with suppress(FileNotFoundError, DamagedError):
            return self._facts(path) is not None
        return False

    def _outcome(self, job: Job) -> dict[str, Any]:
        if not self._exists(job.output):
            reason = self._failure(job.output) or "the job never started, or its result was damaged"
            timed_out = reason.partition(": ")[2].startswith(f"{TIMEOUT}: ")
            return {"status": "timeout" if timed_out else "failed", "note": reason}
        if "not_applicable" in (facts := self._facts(job.output)):
            return {"status": "not_applicable", "note": as_text(facts["not_applicable"])}
        return {"status": "ok", "note": ""}

    def _first_failure(self, output: str) -> str | None:
        """The reason of the first job that failed on the way to this one."""
        missing = (path for path in self.plan.jobs[output].inputs if not self._exists(path))
        if reason := next(filter(None, map(self._failure, missing)), None):
            return reason
        if (self.folder / (log := log_file(output))).exists():
            return f"{(self.folder / log).read_text('utf-8').splitlines()[0]} (see {log})"
        return None

    def score_row(self, row: Row) -> dict[str, Any]:
        result = (
            self._outcome(row.job) if row.job else {"status": "not_applicable", "note": row.reason}
        )
        if row.job and result["status"] == "ok":
            result = self._facts(row.job.output)["scores"][row.observation]
            result = result | {"file": row.job.output}
        grid = self.plan.grid_of[row.task, row.method, row.budget, row.seed]
        if row.observation == TEST_PAIRS:
            sequential = not self.plan.declared["method", row.method]["amortized"]
            sizes = {grid["num_test_pairs"], grid["num_sequential_test_pairs"]} - {0}
            protocol = {"observation": "", "own_test_pairs": sequential and len(sizes) > 1}
        else:
            protocol = {"num_draws": grid["num_draws"]}
        return vars(row) | result | protocol | {"note": as_text(result["note"])}

    def run_row(self, job: Job) -> dict[str, Any]:
        spec, outcome = job.spec, self._outcome(job)
        run = self._facts(job.output)["run"] if outcome["status"] == "ok" else {}
        if run and (failed := self._facts(job.output)["failed"]):
            outcome = {"status": "failed", "note": next(iter(failed.values()))}
        parts = self._facts(job.output)["parts"] if run else {}
        if seconds := [
            p["costs"]["sample_seconds"] for name, p in parts.items() if name != TEST_PAIRS
        ]:
            run = run | {"posterior_seconds": sum(seconds) / len(seconds)}
        if not spec["budget"]:
            run = run | {"likelihood_evaluations": None}  # a control's are not counted
        sources = (
            path for role, path in spec["inputs"].items() if role not in ("simulations", TEST_PAIRS)
        )
        sets = {self._facts(path)["observation_set"] for path in sources if self._exists(path)}
        return {
            "task": spec["task"]["label"],
            "method": spec["method"]["label"],
            "budget": spec["budget"] or None,
            "seed": spec["seed"],
            "observation": spec["observation"],
            **outcome,
            **{
                key: json.dumps(value) if isinstance(value, dict) else value
                for key, value in run.items()
            },
            "observation_set": "+".join(sorted(sets)),
            "task_settings": json.dumps(spec["task"]["settings"]),
            # Prefixed, or a spreadsheet would read a digest such as 1234e5 as a number.
            "code_fingerprint": f"sha256:{spec['fingerprint']}",
            "file": job.output,
        }
