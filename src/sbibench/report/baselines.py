"""Merges runs, and sets them beside the shipped leaderboard on the cells that both have."""

import json
import tempfile
from collections.abc import Sequence
from copy import copy
from pathlib import Path

import pandas as pd

from sbibench.errors import InputError
from sbibench.io.layout import TEST_PAIRS
from sbibench.report.collect import collect
from sbibench.report.manifest import Manifest, observation_sets
from sbibench.report.results import Results, has_any, merged, read_run
from sbibench.runner.config import BASELINES
from sbibench.runner.plan import Plan

COMPARABLE = "comparable.json"


def merge_runs(runs: Sequence[Results], add_shipped: bool) -> Results:
    """The runs' own rows, beside today's shipped ones or else those that the runs carry."""
    if len(runs) == 1 and not add_shipped:
        return runs[0]
    own = merged([_rows(run, ~run.is_shipped(run.scores)) for run in runs])
    if add_shipped:
        return _beside(own, read_run(BASELINES))
    carried = [_rows(run, run.is_shipped(run.scores)) for run in runs if run.shipped_methods]
    return _beside(own, merged(carried)) if carried else own


def _beside(own: Results, shipped: Results) -> Results:
    """Adds every seed of the shipped methods, unless `own` has that method on that task."""
    if own.manifest["study"]:
        raise InputError("A study has its own comparisons, and takes no `baselines`.")
    matching = has_any(shipped.scores, own.scores, ["task", "budget", "observation", "metric"])
    if not matching.any():
        offer = "; ".join(
            f"{name}s {', '.join(map(str, shipped.scores[name].unique()))}"
            for name in ("budget", "metric", "task")
        )
        raise InputError(f"The shipped leaderboard has none of this run's cells. It has: {offer}.")
    # A method of another version must not share a name with the run's own.
    replaced = [
        label
        for label, method in own.manifest["methods"].items()
        if method["version"] != shipped.traits("method", label).get("version")
    ]
    matching &= ~shipped.scores.method.isin(replaced)
    added = _rows(shipped, matching & ~has_any(shipped.scores, own.scores, ["task", "method"]))
    for kind in ("task", "metric"):
        for label, entry in added.manifest[f"{kind}s"].items():
            version = own.traits(kind, label)["version"]
            if _own_part(version) in _comparable(kind, label, entry["version"]):
                entry["version"] = version
    try:
        results = merged([own, added])
    except InputError as error:
        raise InputError(f"{error} The second run is the shipped leaderboard.") from error
    for task, methods in added.scores.groupby("task").method.unique().items():
        results.manifest["tasks"][task] = results.traits("task", task) | {"shipped": list(methods)}
    return results


def _comparable(kind: str, label: str, version: str) -> list[str]:
    """The versions of a plug-in's own code under which its shipped rows still hold.

    Such rows are quoted under their release's name, whatever has changed in the shared library.
    """
    path = BASELINES / COMPARABLE
    later = json.loads(path.read_bytes())[f"{kind}s"] if path.exists() else {}
    return [_own_part(version), *later.get(label, [])]


def _own_part(version: str) -> str:
    return version.partition("-")[0]


def _rows(results: Results, chosen: pd.Series) -> Results:
    """These scores, with their fits. A plug-in that they lack is then no reason to refuse."""
    if chosen.all() and not results.shipped_methods:
        return results
    scores, runs = results.scores[chosen], results.runs
    runs = runs[
        has_any(runs, scores, ["task", "method"])
        & runs.observation.isin(["", TEST_PAIRS, *scores.observation])
        & (runs.budget.isin(scores.budget) | runs.budget.isna())  # a control has none
    ]

    def used(entries: Manifest, kind: str) -> Manifest:
        labels = set(scores[kind])
        return {label: entry for label, entry in entries.items() if label in labels}

    manifest = results.manifest | {
        f"{kind}s": used(results.manifest[f"{kind}s"], kind)
        for kind in ("task", "method", "metric")
    }
    manifest["tasks"] = {
        label: task | {"protocols": used(task["protocols"], "metric"), "shipped": []}
        for label, task in manifest["tasks"].items()
    }
    return Results(scores, runs, manifest)


def check_plan(plan: Plan) -> None:
    """Refuses before any training what `merge_runs` would refuse after it."""
    with tempfile.TemporaryDirectory() as empty:
        unrun = copy(plan)
        unrun.folder = Path(empty)
        tasks = merge_runs([collect(unrun)], add_shipped=True).manifest["tasks"]
    for label, task in tasks.items():
        if "sbibm" in observation_sets(task) and plan.observation_sets[label] != "sbibm":
            raise InputError(
                f"The shipped leaderboard scores {label} on sbibm's observations, "
                "so it needs `observation_set: sbibm`."
            )
