"""A run's stored results as tidy tables."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from sbibench.jobs import TEST_PAIRS, log_file
from sbibench.plan import Job, Plan, Row
from sbibench.storage import DamagedError, Record, load_or_discard
from sbibench.supervisor import TIMEOUT

FAILURES = ["failed", "timeout"]
CELL = ["task", "method", "budget", "seed", "observation"]
SCORE_COLUMNS = [*CELL, "metric", "value", "status", "note"]
RUN_COLUMNS = [
    *CELL, "status", "note", "simulations", "likelihood_evaluations", "simulate_seconds",
    "train_seconds", "sample_seconds", "peak_memory_mb", "observation_set", "settings",
    "task_settings", "versions", "code_fingerprint", "file",
]  # fmt: skip


class Results:
    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan, self.folder = plan, folder
        self._facts = cache(lambda path: load_or_discard(folder / path, facts_only=True).facts)
        self.scores = pd.DataFrame(
            map(self._score_row, plan.rows), columns=[*SCORE_COLUMNS, "passed", "panel"]
        )
        fits = [job for job in plan.jobs.values() if job.spec["kind"] == "fit"]
        self.runs = pd.DataFrame(map(self._run_row, fits), columns=RUN_COLUMNS)
        counts = ["budget", "simulations", "likelihood_evaluations", "peak_memory_mb"]
        self.runs = self.runs.astype(dict.fromkeys(counts, "Int64"))

    def record(self, path: str) -> Record | None:
        with suppress(FileNotFoundError, DamagedError):
            return load_or_discard(self.folder / path)
        return None

    @property
    def has_failures(self) -> bool:
        return any(table.status.isin(FAILURES).any() for table in (self.scores, self.runs))

    def _exists(self, path: str) -> bool:
        with suppress(FileNotFoundError, DamagedError):
            return self._facts(path) is not None
        return False

    def _outcome(self, job: Job) -> dict[str, Any]:
        if not self._exists(job.output):
            reason = self._failure(job) or "the job never started, or its result was damaged"
            timed_out = reason.partition(": ")[2].startswith(f"{TIMEOUT}: ")
            return {"status": "timeout" if timed_out else "failed", "note": reason}
        if "not_applicable" in (facts := self._facts(job.output)):
            return {"status": "not_applicable", "note": _as_text(facts["not_applicable"])}
        return {"status": "ok", "note": ""}

    def _failure(self, job: Job) -> str | None:
        """The reason of the first job that failed on the way to this one."""
        missing = (path for path in job.inputs if not self._exists(path))
        if reason := next(
            filter(None, (self._failure(self.plan.jobs[path]) for path in missing)), None
        ):
            return reason
        if (self.folder / (log := log_file(job.output))).exists():
            return f"{(self.folder / log).read_text('utf-8').splitlines()[0]} (see {log})"
        return None

    def _score_row(self, row: Row) -> dict[str, Any]:
        result = (
            self._outcome(row.job) if row.job else {"status": "not_applicable", "note": row.reason}
        )
        if row.job and result["status"] == "ok":
            result = self._facts(row.job.output)["scores"][row.observation]
        observation = "" if row.observation == TEST_PAIRS else row.observation
        # Users' data is never averaged with the numbered observations.
        of_file = row.observation.startswith("file_") or not self.plan.config["observations"]
        panel = f"{row.task}, your files" if of_file else row.task
        note = _as_text(result["note"])
        return vars(row) | result | {"observation": observation, "note": note, "panel": panel}

    def _run_row(self, job: Job) -> dict[str, Any]:
        spec, outcome = job.spec, self._outcome(job)
        run = self._facts(job.output)["run"] if outcome["status"] == "ok" else {}
        if run and (failed := self._facts(job.output)["failed"]):
            outcome = {"status": "failed", "note": next(iter(failed.values()))}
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


def _as_text(note: str) -> str:
    """Plug-ins write notes, and spreadsheets run a cell that starts like a formula."""
    note = " ".join(note.split())
    return f"'{note}" if note.startswith(("=", "+", "-", "@")) else note
